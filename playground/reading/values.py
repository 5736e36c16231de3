"""JSON data, with errors that name the place."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any, TypeVar

from playground import limits
from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.reading.opened import ConversionLog

T = TypeVar("T")

_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", int: "a number", float: "a number"}
_HINTS = {
    ("'", "“", "”", "‘"): 'JSON needs straight double quotes (").',
    ("True", "False", "None"): "JSON spells these true, false and null.",
    ("//", "/*", "#"): "JSON has no comments.",
    ("...", "…"): "Part of it was left out.",
}
_JSON_START = re.compile(r"""(?:\s*+(?://|#).*+)*+\s*+(?:\{(?![{%#])|\[\s*+(?:[{\["'“\]/]|\Z))""")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_NUMBER_LIST = re.compile(r"\s*+\[\s*+-?\d++\s*+(?:,|\.\d|\]|\Z)")


def looks_like_json(text: str) -> bool:
    """Whether a text is plainly meant as a JSON object or list, valid or not."""
    return bool(_JSON_START.match(text) or _NUMBER_LIST.match(text))


def decoded(value: Any, report: ConversionLog | None = None) -> Any:
    """What a text holds if it is valid JSON. Any other text, and any other value, is returned as it is."""
    if not isinstance(value, str):
        return value
    try:
        return parse(value, report or ConversionLog())
    except PlaygroundError:
        return value


def is_finite(data: Any) -> bool:
    """Whether data is free of NaN and Infinity, which Python reads as JSON and other languages do not."""
    try:
        return bool(json.dumps(data, allow_nan=False))
    except ValueError:
        return False


def error_at(place: str, cause: str) -> PlaygroundError:
    """An error that begins with its place, such as "message 2, role" or the path `choices[0].message`."""
    is_key = bool(re.search(r"[_.\[]", place.partition(",")[0]))
    return PlaygroundError(f"{place if is_key else place[:1].upper() + place[1:]}: {cause}")


def shown(value: Any) -> str:
    """The start of a value, as JSON, for a message."""
    text = json.dumps(value[:80] if isinstance(value, str) else value, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:60]}…"


def expect(value: Any, kind: type[T], place: str) -> T:
    """`value`, if it is a `kind`. Otherwise raise an error that names `place`."""
    if not isinstance(value, kind):
        got = "it is missing or null" if value is None else f"got {shown(value)}"
        raise error_at(place, f"expected {_KINDS[kind]}, but {got}.")
    return value


def record(value: Any, place: str) -> Json:
    """A copy of an object without its nulls and NaNs, with which tables fill the columns that a row lacks."""
    return {key: item for key, item in expect(value, dict, place).items() if item is not None and item == item}


def take(data: Json, *keys: str) -> Any:
    """Remove and give the value of the first of `keys` that `data` has."""
    return next((data.pop(key) for key in keys if key in data), None)


def parse(text: str, report: ConversionLog, *, place: str = "", line: int = 1) -> Any:
    """Decode JSON. For errors, `line` is where `text` starts in its file, and `place` the field that holds it."""

    def unique(pairs: list[tuple[str, Any]]) -> Json:
        data = dict(pairs)
        if len(data) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            report.note("repeated-key", f"The key {key!r} stands twice in one object. Its last value is used.", place)
        return data

    # Parsing takes a hundred times the memory of these characters, so they are counted first.
    limits.refuse_above(sum(map(text.count, ",[{")), 4 * limits.MAX_TOKENS, "commas and brackets")
    try:
        data = json.loads(text, object_pairs_hook=unique)
        if _SURROGATE_ESCAPE.search(text) or not is_whole(text):
            return checked(data, place)
        _refuse_deep(data)  # Nothing else can be wrong with it, and this is ten times quicker.
        return data
    except json.JSONDecodeError as error:
        where = f"line {line + error.lineno - 1}, column {error.colno}"
        raise error_at(f"{place}, {where}" if place else where, f"this is not valid JSON. {_cause(error)}") from error
    except RecursionError as error:
        raise _too_deep() from error
    except ValueError as error:
        raise error_at(place or "the JSON", "a number has thousands of digits. Write it as text.") from error


def checked(value: Any, place: str = "") -> Any:
    """`value`, if it is JSON data within the limit on nesting."""

    def check(item: Any, path: tuple[str | int, ...]) -> None:
        cause = ""
        if isinstance(item, str):
            cause = "" if is_whole(item) else "the text holds half of a character (a lone surrogate)."
        elif not isinstance(item, dict | list):
            cause = "" if isinstance(item, int | float | None) else f"a {type(item).__name__} is not JSON data."
            cause += " Give list() of it." if isinstance(item, Iterator) else ""
        elif len(path) >= limits.MAX_NESTING:
            raise _too_deep()
        elif isinstance(item, list):
            for index, each in enumerate(item):
                if type(each) is not int:
                    check(each, (*path, index))
        elif all(isinstance(key, str) and is_whole(key) for key in item):
            for key, each in item.items():
                if type(each) is not str or not each.isascii():
                    check(each, (*path, key))
        else:
            cause = "a key is not text."
        if cause:
            raise error_at(place_of(path, place), cause)

    check(value, ())
    return value


def _refuse_deep(data: Any) -> None:
    level = [data] if isinstance(data, dict | list) else []
    for _ in range(limits.MAX_NESTING):
        items = chain.from_iterable([each.values() if type(each) is dict else each for each in level])
        if not (level := [each for each in items if type(each) is dict or type(each) is list]):
            return
    raise _too_deep()


def is_whole(text: str) -> bool:
    """Whether a text is free of lone surrogates, which stand for half a character or for a bad byte."""
    return text.isascii() or text.encode(errors="ignore").decode() == text


def place_of(path: tuple[str | int, ...], start: str = "") -> str:
    """("messages", 1, "role") is `message 2, role`."""
    words = [start] if start else []
    for step in path:
        if isinstance(step, str):
            words.append(step)
        elif words and words[-1] in ("messages", "tools"):
            words[-1] = f"{words[-1][:-1]} {step + 1}"
        else:
            words.append(f"item {step + 1}")
    return ", ".join(words) or "the file"


def _too_deep() -> PlaygroundError:
    return PlaygroundError(f"The JSON is nested more than {limits.MAX_NESTING} deep, which is the limit.")


def _cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :].lstrip()
    if not rest or error.msg.startswith("Unterminated"):
        return "It ends before its last bracket or quote is closed."
    if error.msg.startswith("Invalid control"):
        return r"A text holds a real line break or tab. Close its quote, or write \n or \t."
    if error.msg.startswith("Invalid \\"):
        return r"A backslash starts no valid escape. Write \\ for a backslash."
    if "trailing comma" in error.msg or (before.endswith(",") and rest[0] in "]}"):
        return "Remove the comma before the closing bracket."
    hint = next((hint for starts, hint in _HINTS.items() if rest.startswith(starts)), None)
    if not hint and error.msg.startswith("Expecting property name"):
        hint = f'A key needs double quotes ("), at {rest[:20].splitlines()[0]!r}.'
    return hint or f"{error.msg}, at {rest[:20].splitlines()[0]!r}."
