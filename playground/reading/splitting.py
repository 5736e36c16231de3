"""Finding where the rows of JSON Lines or of a JSON array begin and end, with one row in memory at a time."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from playground import limits
from playground.errors import PlaygroundError
from playground.reading import pasted

_CHUNK = 1 << 16
_GAP = re.compile(r"[\s,\ufeff]*")
_ARRAY_OF_ROWS = re.compile(r"\s*+\[(?=\s*+[{\[])")
_ROW = r"""\{\s*+["'](?:messages|conversations|contents)["']"""
_TITLED_ROWS = re.compile(rf"\s*+[^`~<\s].*+\s*+(?:{_ROW}.*+\s*+){{2}}")
_JUNK = re.compile(r"[ \t]*+[^\s,\]{\[]")
_DECODER = json.JSONDecoder()


class RowText(NamedTuple):
    """The text of one row, and the line of the file on which it starts."""

    text: str
    line: int
    value: Any = None  # None if it is not valid JSON
    of_dataset: bool = True


def is_message(value: Any) -> bool:
    return (
        isinstance(value, dict) and "messages" not in value and not value.keys().isdisjoint(("role", "from", "parts"))
    )


def is_row(value: Any) -> bool:
    """Whether an item of a list is a conversation of its own, and not a message with a key missing."""
    if isinstance(value, dict) and value.keys().isdisjoint(("messages", "conversations", "contents")):
        return not is_message(value) and not {key.lower() for key in value} & {"role", "content"}
    return isinstance(value, dict | list)


def split(source: IO[bytes] | bytes | str) -> Iterator[RowText]:
    """The text of each row. Whatever is not a dataset is one row."""
    if isinstance(source, str):
        yield from _split(_Window(source.removeprefix("\ufeff")))
        return
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    yield from _split(_Window("", _decoded(file)))


def _decoded(file: IO[bytes]) -> Iterator[str]:
    head = file.read(_CHUNK)
    # A bad byte is kept for its row to report, so that the other rows are still read.
    decoder = codecs.getincrementaldecoder(json.detect_encoding(head))("surrogateescape")
    try:
        yield from map(decoder.decode, chain([head], iter(lambda: file.read(_CHUNK), b"")))
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise PlaygroundError(
            "This is not UTF-8 text. If it is a conversation or a prompt, save it as UTF-8."
        ) from error


def _split(window: "_Window") -> Iterator[RowText]:
    window.grow()
    if not _starts_rows(window.text):
        text, line = pasted.unfenced(window.everything())
        if not _starts_rows(text):
            yield RowText(text, line, of_dataset=False)
            return
        window = _Window(text, line=line)
    if array := _ARRAY_OF_ROWS.match(window.text):
        rows = window.pieces(array.end(), in_array=True)
        if _is_row(first := next(rows)):
            window.forgets = True
            yield from chain([first], rows)
            return
    rows = window.pieces(0, in_array=False)
    head = list(islice(rows, 3))
    if len(head) > 1 and all(is_message(piece.value) for piece in head):
        messages = [piece.text for piece in chain(head, islice(rows, limits.MAX_MESSAGES))]
        yield RowText("[" + ",\n".join(messages) + "]", window.line)
    elif any(map(_is_row, head[1:])) or (head[0].value is not None and head[1:] and pasted.is_json(head[1].text)):
        window.forgets = True
        yield from chain(head, rows)
    else:  # One document, or one whose broken inside only looked like rows
        yield RowText(window.everything(), window.line, of_dataset=False)


def _starts_rows(text: str) -> bool:
    return (text.lstrip().startswith(("{", "[")) and pasted.is_json(text)) or bool(_TITLED_ROWS.match(text))


def _is_row(piece: RowText) -> bool:
    return bool(re.match(rf"\s*+{_ROW}", piece.text)) if piece.value is None else is_row(piece.value)


class _Window:
    """The part of a file that is in memory. It keeps the whole start of the file until it is told to forget."""

    def __init__(self, text: str, chunks: Iterator[str] | None = None, line: int = 1) -> None:
        self.text, self.line, self.forgets = text, line, False
        self._chunks = chunks or iter(())

    def grow(self) -> bool:
        """Doubling keeps the cost of parsing a long row again and again in proportion to its length."""
        more = list(islice(self._chunks, 1 + min(len(self.text), limits.MAX_FILE_BYTES // 8) // _CHUNK))
        limits.refuse_above(len(self.text) + sum(map(len, more)), limits.MAX_FILE_BYTES, "bytes in one conversation")
        self.text = "".join([self.text, *more])
        return bool(more)

    def everything(self) -> str:
        while self.grow():
            pass
        return self.text

    def pieces(self, position: int, *, in_array: bool) -> Iterator[RowText]:
        line = self.line + self.text.count("\n", 0, position)
        column = position - self.text.rfind("\n", 0, position) - 1
        one_line = False  # Whether the last whole row stood on one line, as in JSON Lines
        while True:
            if self.forgets and position > _CHUNK:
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
            # The indent keeps the columns of errors true.
            yield RowText(" " * (column if value is None else 0) + self.text[start:position], line, value)
            line, column = self._moved(line, column, start, position)
            if value is None and position == len(self.text):
                return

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
