"""What `load_dataset` and TRL do to a column because of what all its rows hold together."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation, Message
from playground.reading import Opened, Row

SWITCHES_COLUMN = "chat_template_kwargs"
ADVICE = " Write the set with `fix`, and train on that."
_PARQUET_ADVICE = "Give your file to `fix` with an output that ends in .parquet."
_QUESTION = "the question"
_LONGEST_ROW = 1_000_000  # In bytes of JSON. pyarrow 27 reads no more, where 26 had no such limit.
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d(?::\d\d){0,2}(?:Z|[+-]\d\d:?\d\d)?)?")  # As Arrow reads them
_JSON_VALUE = re.compile(r'(?s)-|-?\d++(?:\.\d*+)?(?:[eE][+-]?\d++)?|true|false|null|NaN|-?Infinity|\{.*\}|\[.*\]|".*"')
_LIST_OF_PARTS = re.compile(r'"content"\s*+:\s*+\[')


class Traits(NamedTuple):
    """What a row adds to its columns. None of it is a fault in one row alone."""

    has_switches: bool | None = None  # Whether it has their column. None unless it goes to a trainer as it is.
    dated: Mapping[str, bool] = {}  # What `dates_in_columns` gives, unless its dates will stay text
    has_parts: bool = False  # Whether a file of JSON gives any of its contents as a list
    has_json_text: bool = False  # Whether any that is a text could be decoded as JSON
    has_other_keys: bool = False  # If messages differ in their keys, each is kept whole.
    format: str = ""  # How it is written, for a person. Empty if that is not known.
    has_pictures: bool | None = None  # In a column of theirs. None if it has no such column.
    unloadable: str = ""  # What `why_unloadable` gives for its line in a file of JSON

    @classmethod
    def of(cls, opened: Opened, row: Row) -> Self:
        """The traits of a training row as its file has it."""
        document, dated = opened.document, dates_in_columns(opened)
        messages = document.messages[: opened.prompt_size] if isinstance(document, Conversation) else []
        return cls(
            has_switches=SWITCHES_COLUMN in opened.used_keys,
            # Parquet and Python keep a date as text, unless loading JSON has already made an object of it.
            dated=dated if row.text or (any(dated.values()) and "datetime." in repr(row.data)) else {},
            has_parts=bool(_LIST_OF_PARTS.search(row.text)),
            has_json_text=any(may_be_decoded(each.content) for each in messages),
            has_other_keys=any(map(_has_other_keys, messages)),
            format="chat JSON" if opened.own_shape else opened.format,
            has_pictures=_has_pictures(row),
            unloadable=why_unloadable(row.text.encode(errors="replace")),
        )


def _has_pictures(row: Row) -> bool | None:
    if (row.text and '"image' not in row.text) or not isinstance(columns := row.original(), dict):
        return None
    cells = [columns[key] for key in ("image", "images") if key in columns]
    return any(not isinstance(each, str | list | None) or bool(each) for each in cells) if cells else None


def why_unloadable(line: bytes) -> str:
    """The rest of a sentence about a row of valid JSON that stops `load_dataset`, or else an empty text."""
    if len(line) > _LONGEST_ROW:
        return f"is over 1 MB of JSON. `load_dataset` fails on that with pyarrow 27. {_PARQUET_ADVICE}"
    numbers: list[str] = []
    if b"0" * 19 in line.translate(_DIGITS_AS_ZERO):  # Far quicker than a pattern
        with suppress(ValueError, RecursionError):
            json.loads(line, parse_int=numbers.append)
    huge = next((each for each in numbers if not -(2**63) <= int(each) < 2**64), None)
    return f"has the number {huge[:30]}, which is too large for `load_dataset`. Write it as text." if huge else ""


def may_be_decoded(content: object) -> bool:
    """Whether this is a text such as "42", which `load_dataset` decodes in a column that also holds lists of parts."""
    return isinstance(content, str) and bool(_JSON_VALUE.fullmatch(content.strip()))


def dates_in_columns(opened: Opened) -> dict[str, bool]:
    """For a question or an answer that has a column of its own: whether its text, and each argument, is a date."""
    if opened.prompt_size is None or not isinstance(opened.document, Conversation):
        return {}
    prompt, completion = opened.document.messages[: opened.prompt_size], opened.document.messages[opened.prompt_size :]
    values: dict[str, object] = {_QUESTION: prompt[0].text} if len(prompt) == 1 else {}
    if len(completion) == 1:
        values["the answer"] = completion[0].text
        for call in completion[0].tool_calls or ():
            values |= {f"the argument `{name}`": value for name, value in call.function.arguments.items()}
    return {place: is_date(value) for place, value in values.items()}


def is_date(value: object) -> bool:
    """Whether this is a text that `load_dataset` takes for a date, in a column that holds no others."""
    return isinstance(value, str) and bool(_DATE.fullmatch(value))


def _has_other_keys(message: Message) -> bool:
    return bool(message.tool_calls or message.reasoning_content or message.is_excluded)


class ColumnChecker:
    """Follows the traits of a set's rows. `sample` holds those of its first sound rows."""

    def __init__(self, sample: Sequence[Traits]) -> None:
        # Where answers differ in their keys, each of their values is kept as it is.
        are_alike = len({frozenset(each.dated) - {_QUESTION} for each in sample}) == 1
        places = sample[0].dated if are_alike else [_QUESTION] if sample else []
        self._dated = next((place for place in places if all(each.dated.get(place) for each in sample)), None)
        self._is_kept_whole = any(each.has_other_keys for each in sample)
        self._first_with: dict[str, int] = {}
        self._first_format = next((each.format for each in sample if each.format), "")

    def check(self, number: int, traits: Traits) -> Iterator[RawFinding]:
        """What is wrong with the rows so far, which end in row `number`."""
        first, switches = self._first_with, traits.has_switches
        has = {"switches": switches, "none": switches is False, "parts": traits.has_parts, "JSON": traits.has_json_text}
        has |= {"pictures": traits.has_pictures, "blank": traits.has_pictures is False}
        first |= {key: number for key, value in has.items() if value and key not in first}
        if "switches" in first and "none" in first:
            detail = f"Row {first['switches']:,} has `{SWITCHES_COLUMN}`, and row {first['none']:,} does not. "
            yield RawFinding(Code.TRAINER_COLUMN, f"{detail}TRL fails on that.{ADVICE}")
        if "parts" in first and "JSON" in first and not self._is_kept_whole:
            detail = f"Row {first['parts']:,} has a list as `content`, and row {first['JSON']:,} a text like a number "
            detail += "or JSON. `load_dataset` then decodes such texts, and TRL loses them or fails."
            yield RawFinding(Code.TRAINER_COLUMN, detail + ADVICE)
        if self._first_format and traits.format not in ("", self._first_format):
            detail = f"Row {number:,} is written as {traits.format}, and others as {self._first_format}. "
            yield RawFinding(Code.TRAINER_COLUMN, f"{detail}A trainer takes one shape.{ADVICE}")
        if traits.unloadable:
            yield RawFinding(Code.TRAINER_COLUMN, f"Row {number:,} {traits.unloadable}")
        if self._dated:
            detail = f"In the first rows, {self._dated} is always a date. From JSON, `load_dataset` makes objects of "
            yield RawFinding(Code.TRAINER_COLUMN, f"{detail}those, and TRL trains other text. {_PARQUET_ADVICE}")

    def check_whole(self) -> Iterator[RawFinding]:
        """What is wrong only if no further row comes."""
        if "blank" in self._first_with and "pictures" not in self._first_with:
            detail = "The set has a column for pictures, and no picture. TRL then takes it for a vision set, and "
            yield RawFinding(Code.TRAINER_COLUMN, f"{detail}refuses a plain tokenizer.{ADVICE}")
