"""Finding where the rows of JSON Lines or of a JSON array begin and end, with one row in memory at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

from playground import limits
from playground.reading import formats, literals, records, streams, values
from playground.reading.decoding import CHUNK
from playground.reading.text import fences

_GAP = re.compile(r"[\s,\ufeff]*")
_ARRAY_OF_ROWS = re.compile(r"\s*+\[(?=\s*+[{\[])")
_ROW = r"""\{\s*+["'](?:messages|conversations|contents)["']"""
_TITLED_ROWS = re.compile(rf"\s*+[^`~<\s].*+\s*+(?:{_ROW}.*+\s*+){{2}}")
_PYTHON = re.compile(r"\s*+[\[{\s]++'")
_JUNK = re.compile(r"[ \t]*+[^\s,\]{\[]")
_LOG_SAMPLE = 50  # So many first rows decide whether a file is a log.
_DECODER = json.JSONDecoder()


class RowText(NamedTuple):
    """The text of one row, and the line of the file on which it starts."""

    text: str
    line: int
    value: Any = None  # None if it is not valid JSON
    is_json: bool = True  # If not, it is the whole text, and may hold anything.
    in_array: bool = False  # Whether it is an item of one JSON array
    is_strict: bool = True  # Whether JSON allows what stands round it, unlike a spare comma or a code fence
    beside: tuple["RowText", ...] = ()  # In a log, the application's own records that stand next to it
    request_id: str | None = None  # In a log, what ties a response to its request


def is_row(value: Any) -> bool:
    """Whether an item of a list is an input of its own, and not a message, an event or a tool."""
    return isinstance(value, dict | list) and formats.list_key(value) is None


def split(chunks: Iterator[str]) -> Iterator[RowText]:
    """The rows of a text, at least one. Messages, tools or events that stand one a line make one row, as a list."""
    window = Window("", chunks)
    window.grow()
    if not _starts_rows(window.text):
        text, line = fences.unfenced(window.everything())
        if not _starts_rows(text):
            yield RowText(text, line, is_json=False)
            return
        window = Window(text, line=line)
        window.is_fenced = True
    if array := _ARRAY_OF_ROWS.match(window.text):
        rows = window.pieces(array.end(), in_array=True)
        if _is_row(first := next(rows)):
            window.forgets = True
            yield from chain([first], rows)
            return
    rows = window.pieces(0, in_array=False)
    head = list(islice(rows, 3))
    key = formats.list_key(head[0].value)
    if len(head) > 1 and key not in (None, "events") and all(formats.list_key(each.value) == key for each in head):
        yield _listed([*head, *islice(rows, limits.MAX_MESSAGES)])
    elif _PYTHON.match(head[0].text) and any(map(_is_printed_response, head)):
        yield RowText(window.everything(), window.line, is_json=False)  # A printed request, and then its response
    elif any(map(_is_row, head[1:])) or (
        head[0].value is not None and head[1:] and values.looks_like_json(head[1].text)
    ):
        window.forgets = True
        yield from _with_streams_joined(_own_records_set_aside(map(_unwrapped, chain(head, rows))))
    else:  # One document, one whose broken inside only looked like rows, or JSON with words after it
        text = window.everything()
        is_python, has_words = (
            _PYTHON.match(text),
            head[1:] and head[0].value and re.match(r"\s*+[\w`#*\"]", head[1].text),
        )
        yield RowText(text, window.line, None if head[1:] else head[0].value, is_json=not (is_python or has_words))


def _starts_rows(text: str) -> bool:
    return (text.lstrip().startswith(("{", "[")) and values.looks_like_json(text)) or bool(_TITLED_ROWS.match(text))


def _is_row(piece: RowText) -> bool:
    return bool(re.match(rf"\s*+{_ROW}", piece.text)) if piece.value is None else is_row(piece.value)


def _is_printed_response(piece: RowText) -> bool:
    return records.sides(piece.value or literals.value_of(piece.text)) == {"response"}


def _listed(pieces: list[RowText]) -> RowText:
    text = "[" + ",\n".join(piece.text for piece in pieces) + "]"
    return RowText(text, pieces[0].line, beside=tuple(each for piece in pieces for each in piece.beside))


def _unwrapped(row: RowText) -> RowText:
    return row._replace(text=json.dumps(event), value=event) if (event := records.event_in(row.value)) else row


def _own_records_set_aside(rows: Iterator[RowText]) -> Iterator[RowText]:
    """In a log of requests and responses, each other record goes `beside` the one before it, or the first."""
    head = list(islice(rows, _LOG_SAMPLE))
    if not {"request", "response"} <= {side for row in head for side in records.sides(row.value)}:
        yield from chain(head, rows)
        return
    last, beside = None, list[RowText]()
    for row, is_own in records.classified(chain(head, rows), attrgetter("value"), attrgetter("text")):
        if is_own:
            beside.append(row._replace(value=None))
            continue
        if last:
            yield last._replace(beside=tuple(beside))
            beside = []
        last = row._replace(request_id=records.request_id(row.value))
    if last:
        yield last._replace(beside=tuple(beside))


def _with_streams_joined(rows: Iterator[RowText]) -> Iterator[RowText]:
    """A broken event ends its stream and is a row of its own, so that the events before it are still read."""
    return (_listed(group) if group[1:] else group[0] for group in streams.grouped(rows, lambda row: row.value))


class Window:
    """The part of a file that is in memory. It keeps the whole start of the file until it is told to forget."""

    def __init__(self, text: str, chunks: Iterator[str] | None = None, line: int = 1) -> None:
        self.text, self.line, self.forgets, self.is_fenced = text, line, False, False
        self._chunks = chunks or iter(())

    def grow(self) -> bool:
        """Read more, and return whether there was any. Doubling keeps the cost of a long row linear."""
        more = list(islice(self._chunks, 1 + min(len(self.text), limits.MAX_FILE_BYTES // 8) // CHUNK))
        limits.refuse_above(len(self.text) + sum(map(len, more)), limits.MAX_FILE_BYTES, "bytes in one conversation")
        self.text = "".join([self.text, *more])
        return bool(more)

    def everything(self) -> str:
        """Read to the end, and return the whole text."""
        while self.grow():
            pass
        return self.text

    def pieces(self, position: int, *, in_array: bool) -> Iterator[RowText]:
        """The JSON values from `position` on, broken ones too."""
        line = self.line + self.text.count("\n", 0, position)
        column = position - self.text.rfind("\n", 0, position) - 1
        one_line = False  # Whether the last whole row stood on one line, as in JSON Lines
        while True:
            if self.forgets and position > CHUNK:
                self.text, position = self.text[position:], 0
            start = self._skip(position)
            line, column = self._moved(line, column, position, start)
            if start == len(self.text):
                if in_array:
                    yield RowText("[", line)  # Its error says that the file is cut short.
                return
            if in_array and self.text[start] == "]":
                in_array, position, column = False, start + 1, column + 1
                continue
            value, position = self._value(start, column, one_line=one_line)
            if value is not None and not in_array:
                one_line = self.text.find("\n", start, position) < 0
            indent = " " * (column if value is None else 0)  # It keeps the columns of errors true.
            is_strict = not self.is_fenced and self._is_parted_as_json(position, in_array=in_array)
            yield RowText(indent + self.text[start:position], line, value, in_array=in_array, is_strict=is_strict)
            line, column = self._moved(line, column, start, position)
            if value is None and position == len(self.text):
                return

    def _is_parted_as_json(self, end: int, *, in_array: bool) -> bool:
        """Whether a comma follows the row that ends at `end` just if an array goes on, and otherwise plain space."""
        following = self._skip(end)
        goes_on = in_array and self.text[following : following + 1] != "]"
        return self.text[end:following].strip(" \t\r\n") == ("," if goes_on else "")

    def _moved(self, line: int, column: int, start: int, end: int) -> tuple[int, int]:
        breaks = self.text.count("\n", start, end)
        return line + breaks, end - self.text.rfind("\n", start, end) - 1 if breaks else column + end - start

    def _skip(self, position: int) -> int:
        while True:
            gap = _GAP.match(self.text, position)
            position = gap.end() if gap else position
            if position < len(self.text) or not self.grow():
                return position

    def _value(self, start: int, column: int, *, one_line: bool) -> tuple[Any, int]:
        """The value at `start`, or None if it is broken, and where it ends."""
        with suppress(RecursionError, ValueError):
            while True:
                try:
                    value, end = _DECODER.raw_decode(self.text, start)
                except json.JSONDecodeError as error:
                    cut_short = error.msg.startswith("Unterminated") or error.pos > len(self.text) - 16
                    if not cut_short or not self.grow():
                        break
                else:
                    if _JUNK.match(self.text, end):
                        break
                    return value, end
        # A broken row reaches to the next line that opens a bracket and is indented no deeper, or plainly is a row.
        following = re.compile("\n" if one_line else rf"\n(?:[ \t]{{0,{column}}}[{{\[]|[ \t]*+{_ROW})")
        while not (found := following.search(self.text, start)) and self.grow():
            pass
        return None, found.start() if found else len(self.text)
