"""CSV as spreadsheets save it: a line of names, then rows, with commas, semicolons or tabs between the cells."""

import ast
import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from playground import limits
from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.reading import values
from playground.reading.formats import instruction

_EXCELS_HINT = re.compile(r'"?sep=(.)"?\r?\n')
_LOGGED_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:")  # Python's logging writes a comma after it.
_NAME = re.compile(r"(?:\w[\w .:()/-]{0,39})?")
_TEXT_OR_LIST = ("prompt", "completion", "chosen", "rejected")
_LIST_COLUMNS = {
    *_TEXT_OR_LIST,
    *("messages", "conversations", "conversation", "history", "tools", "chat_template_kwargs"),
    *("images", "audios", "videos", "input_ids", "labels", "attention_mask"),
}
_KNOWN_COLUMNS = {*_LIST_COLUMNS, *instruction.QUESTION_KEYS, *instruction.ANSWER_KEYS, "text"}
_PRINTED_DATA = re.compile(r"""\[\s*\{\s*["'](?:role|content|from|value|type|name|function)["']""")
_SAMPLE = 5  # Rows


class Record(NamedTuple):
    """One row's cells by name, or else why they cannot be told, and the line on which it starts."""

    line: int
    cells: Json
    error: str = ""


def delimiter_of(start: str, *, is_table: bool = False) -> str | None:
    """What stands between the cells, if the start of a text is that of a table, or is said to be."""
    if values.looks_like_json(start):
        return None
    if hint := _EXCELS_HINT.match(start):
        return hint[1]
    header = start.lstrip("\r\n").partition("\n")[0]
    delimiter = max(",;\t", key=header.count)
    if is_table:
        return delimiter
    if _LOGGED_TIME.match(header):
        return None
    with suppress(csv.Error, ValueError):
        names, *rows = islice(filter(None, csv.reader(io.StringIO(start, newline=None), delimiter=delimiter)), _SAMPLE)
        known = any(name.strip().lower() in _KNOWN_COLUMNS for name in names)
        even = all(len(row) == len(names) for row in rows)
        if len(names) > 1 and rows and all(_NAME.fullmatch(name.strip() if known else name) for name in names):
            return delimiter if (known and len(rows[0]) == len(names)) or (even and len(rows) > 1) else None
    return None


def records(chunks: Iterator[str], delimiter: str) -> Iterator[Record]:
    """The rows under the line of names. Blank rows are passed over, and a broken one keeps its text."""
    names: list[str] = []
    for line, text, cells in split(_lines(chunks), delimiter):
        if cells is None and delimiter == "\t":  # Most programs write tabs with no quoting at all.
            cells = text.rstrip("\n").split(delimiter)
        if cells is None:
            cause = "A quotation mark is not closed, or text follows it. One inside a cell is written twice."
            yield Record(line, {"unread_line": text.rstrip("\n")}, cause)
        elif not any(map(str.strip, cells)) or (line == 1 and cells[0].startswith("sep=")):
            continue
        elif not names:
            names = _names(cells)
        elif [cell.strip(" \ufeff") for cell in cells] == names:
            cause = "It repeats the names of the columns, as when files were joined. Delete it."
            yield Record(line, {"unread_line": text.rstrip("\n")}, cause)
        elif len(cells) < len(names) or any(cells[len(names) :]):
            cause = f"The first line has {len(names)} cells, and this one {len(cells)}. "
            cause += f"A cell with {delimiter!r} in it needs quotes."
            yield Record(line, {"unread_line": text.rstrip("\n")}, cause)
        else:
            yield Record(line, {name: _value(name, cell) for name, cell in zip(names, cells, strict=False)})


def split(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, str, list[str] | None]]:
    """Each row's line number, text and cells. A stray quote would swallow the rows after it, so they are read again."""
    csv.field_size_limit(limits.MAX_CHARACTERS)
    again: deque[str] = deque()
    taken: list[str] = []

    def next_line() -> str:
        taken.append(again.popleft() if again else next(lines, ""))
        return taken[-1]

    number, reread = 1, 0
    while True:
        taken.clear()
        try:
            cells = next(csv.reader(iter(next_line, ""), delimiter=delimiter, strict=True))
        except StopIteration:
            return
        except csv.Error:
            reread += sum(map(len, taken[1:]))
            limits.refuse_above(reread, 4 * limits.MAX_CHARACTERS, "characters after quotation marks that never close")
            again.extendleft(reversed(taken[1:]))
            yield number, taken[0], None
            number += 1
        else:
            yield number, "".join(taken), cells
            number += len(taken)


def _names(cells: list[str]) -> list[str]:
    names = [cell.strip() or f"column_{number}" for number, cell in enumerate(cells, 1)]
    if len(set(names)) < len(names):
        raise PlaygroundError(f"Two columns have the same name. The first line must name each: {', '.join(names[:8])}.")
    return names


def _value(name: str, cell: str) -> Any:
    """A cell is text, unless its column holds lists. Those are JSON, or as Python prints them, which pandas saves."""
    if name not in _LIST_COLUMNS:
        return cell
    if name in _TEXT_OR_LIST and not _PRINTED_DATA.match(cell):
        return cell
    if (data := values.decoded(cell)) is cell and cell.startswith(("[", "{")):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            data = ast.literal_eval(cell)
    return data if cell else None


def _lines(chunks: Iterator[str]) -> Iterator[str]:
    rest = ""
    for chunk in chunks:
        limits.refuse_above(len(rest), limits.MAX_CHARACTERS, "characters in one line")
        end = max(chunk.rfind("\n"), chunk.rfind("\r", 0, -1)) + 1  # A last \r may be half of \r\n.
        if end:
            yield from io.StringIO(rest + chunk[:end], newline=None)
            rest = ""
        rest += chunk[end:]
    yield from io.StringIO(rest, newline=None)
