"""Bodies, IDs and quoted prompts that stand among other words, as in any program's log or in JavaScript."""

import json
import re
from collections.abc import Iterator
from typing import Any

from playground.errors import PlaygroundError
from playground.reading import bodies, events, formats, values
from playground.reading.contents import Contents
from playground.reading.opened import ConversionLog
from playground.reading.text import literals, plain
from playground.reading.text.found import Found

# Without one of these, JSON in a text is only something that the text talks about.
_KEY = re.compile(
    r"""\b(?:messages|contents|conversations|choices|candidates)\\?["']?\s*+[:=]\s*+\[|[{,]\s*+\\?["']?role\\?["']?\s*+:"""
    r"""|["'](?:done|prompt|input|input_ids)["']\s*+:"""
)
_OPENER = re.compile(r"""\{\s*+(?:["']|\w++\s*+:)|\[\s*+(?:\{|[A-Z]\w*+\()|\b[A-Z]\w*+\(\s*+\w++=|"\{\s*+\\\"""")
_MEMBERS = re.compile(r"""\s*+["']\w++["']\s*+:""")
_QUOTED = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_BRACKETS = re.compile(rf"{_QUOTED}|[\[\](){{}}]")
_LABELLED_IDS = re.compile(r"(?i)(?:tokens?|ids)\b[^\n\[\]]{0,24}\[++\s*+(\d++(?:[\s,]++\d++){2,}+)[\s,]*+\]")
_ESCAPED_PROMPT = re.compile(rf"(?:{plain.MARKER.pattern})[^\n<]{{0,40}}?\\n|<\|tool_call>call:")
_STRINGS = re.compile(rf"""(?<![^\s=:(\[,b])(?:{_QUOTED}|(["']))""")
_DECODER = json.JSONDecoder()


def objects(text: str) -> list[Found]:
    """JSON, or the same in Python's or JavaScript's spelling. The events of a stream make one row."""
    if not _KEY.search(text):
        return []
    if _MEMBERS.match(text):  # Taking only its messages would lose the tools and the switches beside them.
        raise PlaygroundError("This looks like part of a JSON object. Put { before it and } after it.")
    groups: list[tuple[int, int, Any]] = []
    in_stream = False
    for start, end, value in _values(text):
        if in_stream and isinstance(value, dict):
            groups[-1][2].append(value)
            groups[-1] = (groups[-1][0], end, groups[-1][2])
        elif in_stream := formats.list_key(value) == "events":
            groups.append((start, end, [value]))
        elif _KEY.search(text, start, end) and (value is None or bodies.is_recognised(value)):
            groups.append((start, end, value))
        in_stream = in_stream and not events.is_last(value)
    return [_object(text, *group) for group in groups]


def _values(text: str) -> Iterator[tuple[int, int, Any]]:
    """Each outermost bracketed value, with its start and end. A value that is broken is None."""
    position = 0
    while opener := _OPENER.search(text, position):
        start = opener.start()
        position = _closing(text, start)
        source = text[start:position]
        value = values.decoded(values.decoded(source)) if source[0] == '"' else values.decoded(source)
        if isinstance(value, str):
            value = literals.value_of(source)
        inner = _OPENER.search(text, opener.end(), position)
        if inner and source[0] != '"' and _is_wrapper(source, value):
            position = inner.start()
        else:
            yield start, position, value if isinstance(value, dict | list) else None


def _is_wrapper(source: str, value: Any) -> bool:
    """Whether this is code or a log's record round what matters, as the options of JavaScript's `fetch` are."""
    if len(source) > 100_000:  # Searching inside reads it again.
        return False
    if value is not None:
        return not bodies.is_recognised(value) and formats.list_key(value) is None
    return bool(re.search(r"""\bbody["']?\s*+:\s*+(?:`|JSON)""", source))


def _closing(text: str, start: int) -> int:
    """Where the bracket or the quote that opens at or after `start` is closed, or else the end of the text."""
    depth = 0
    for token in _BRACKETS.finditer(text, start):
        depth += (token[0] in "[({") - (token[0] in "])}")
        if depth <= 0:
            return token.end()
    return len(text)


def _object(text: str, start: int, end: int, value: Any) -> Found:
    def read(report: ConversionLog) -> Contents:
        data = literals.reported(values.checked(value), report)
        if value is None:  # Parsing it again gives the error. The indent keeps its column true.
            indent = " " * (start - text.rfind("\n", 0, start) - 1)
            data = values.parse(indent + text[start:end], report, line=text.count("\n", 0, start) + 1)
        if text[:start].strip() or text[end:].strip():
            report.note("surrounding-text", "It was taken out of the text round it.")
        return bodies.read_data(data, report)

    return Found(start, end, read)


def labelled_ids(text: str) -> list[Found]:
    """A list of numbers after a word such as "IDs" or "tokens". It wins over a quoted prompt on its line."""

    def row(found: re.Match[str]) -> Found:
        def read(report: ConversionLog) -> Contents:
            report.note("surrounding-text", "The IDs were taken out of the text round them.")
            return plain.prompt_contents([int(each[:20]) for each in found[1].replace(",", " ").split()])

        return Found(max(found.start() - len(text[: found.start()].rpartition("\n")[2]), 0), found.end(), read)

    rows: list[Found] = []
    for found in _LABELLED_IDS.finditer(text):
        each = row(found)
        rows.append(each._replace(start=max(each.start, rows[-1].end)) if rows else each)
    return rows


def quoted_prompts(text: str) -> list[Found]:
    r"""Prompts and replies as a log prints them: in quotes, with \n for a newline. The quotes may be missing."""
    stripped = text.strip()
    if re.fullmatch(_QUOTED, stripped) and ("\\" in stripped or plain.MARKER.search(stripped)):
        return [_string(stripped, 0, len(text))]
    if not (first := _ESCAPED_PROMPT.search(text)):
        return []
    found = []
    for string in _STRINGS.finditer(text):
        if string[1] and string.start() < first.start() < text.find("\n", string.start()) % (len(text) + 1):
            raise PlaygroundError("The logged prompt has no closing quote. Copy the whole line.")
        if _ESCAPED_PROMPT.search(string[0]) and not plain.MARKER.match(stripped):
            found.append(_string(string[0], *string.span()))
    if found or "\\n" not in first[0]:
        return found
    return [_string('"' + re.sub(r'(\\.)|"', lambda each: each[1] or '\\"', stripped) + '"', 0, len(text))]


def _string(source: str, start: int, end: int) -> Found:
    def read(report: ConversionLog) -> Contents:
        text = unquoted(source)
        report.note("escaped-string", r"Read as a string from a log: its quotes are gone, and \n is a newline.")
        if values.looks_like_json(text):
            return bodies.read_data(values.parse(text, report), report)
        return (plain.template(text) or [plain.whole(text)])[0].read(report)

    return Found(start, end, read)


def unquoted(source: str) -> str:
    """The text of a quoted string, as JSON, Python or Go escapes it."""
    try:
        text = _DECODER.decode(source)
    except ValueError:
        text = literals.value_of(source)
    if not isinstance(text, str):
        raise PlaygroundError("This looks like a prompt from a log, but it has a broken escape or a line break in it.")
    return str(values.checked(text))
