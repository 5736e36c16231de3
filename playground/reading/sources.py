"""Where input comes from on the command line and in Python: a file, standard input, a text or JSON data."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain, islice, zip_longest
from pathlib import Path, PurePath
from typing import IO, Any, get_args

from playground.conversation import Document
from playground.errors import PlaygroundError
from playground.reading.decoding import decode
from playground.reading.opened import Kind, Opened
from playground.reading.reader import Row, first_row, rows
from playground.reading.splitting import Window

Source = Document | Opened | os.PathLike[str] | str | Mapping[str, Any] | Iterable[Any]
Columns = Mapping[str, str] | None

_ENDS_IN_EXTENSION = re.compile(r"""[^\n<>{"|?*]{1,1000}\.[A-Za-z][A-Za-z0-9]{0,7}""")


def open_prompt(source: Source, kind: Kind | None = None, row: int | None = None, columns: Columns = None) -> Opened:
    """Open a source. Of several rows that is number `row`, or else the first that holds a prompt."""
    return first_row(rows_of(source, kind, row, columns), lambda opened: opened.has_prompt)


def open_reply(source: Source, row: int | None = None) -> Opened:
    """Open a source as a reply. A string is never a path here, since a model may answer with a file's name."""
    return first_row(rows_of(rows(source, kind="reply") if isinstance(source, str) else source, "reply", row))


def rows_of(source: Source, kind: Kind | None = None, row: int | None = None, columns: Columns = None) -> Iterator[Row]:
    """The rows of any source, or only number `row`. Media paths are relative to the file or the working directory."""
    if kind not in (None, *get_args(Kind)):
        raise PlaygroundError(f"There is no kind {kind!r}. Choose from {', '.join(get_args(Kind))}.")
    found = _all_rows(source, kind, columns)
    if row is None:
        yield from found
    elif chosen := next((each for each in found if each.number == row), None):
        yield replace(chosen, collection=None, in_dataset=chosen.in_dataset or chosen.collection == "dataset")
    else:
        raise PlaygroundError(f"There is no row {row:,}{f' that can be opened as `{kind}`' if kind else ''}.")


def _all_rows(source: Source, kind: Kind | None, columns: Columns) -> Iterator[Row]:
    if isinstance(source, Document):
        source = Opened(document=source)
    if isinstance(source, Opened):
        yield Row(number=1, opened=source)
    elif isinstance(source, os.PathLike) or (isinstance(source, str) and is_file_name(source)):
        path = Path(source)
        with open_file(path) as file:
            yield from named_rows(path.name, file, folder=path.parent, kind=kind, columns=columns)
    elif isinstance(source, Iterator):
        head = list(islice(source, 1))
        items = chain(head, source)
        yield from (
            items if head and isinstance(head[0], Row) else rows(items, folder=Path(), kind=kind, columns=columns)
        )
    else:
        yield from rows(source, folder=Path(), kind=kind, columns=columns)


def named_rows(name: str, file: IO[bytes] | bytes, *, kind: Kind | None, **options: Any) -> Iterator[Row]:
    """`rows` of a file with a name, which settles what its content leaves open.

    A `.csv` is a table even if its first line does not look like names, and the only row of a `.jsonl` is a dataset's.
    """
    suffixes = PurePath(name.lower()).suffixes
    found = rows(file, kind=kind or ("dataset" if suffixes[-1:] in ([".csv"], [".tsv"]) else None), **options)
    first = next(found)
    yield first if first.collection or ".jsonl" not in suffixes else replace(first, in_dataset=True)
    yield from found


def prompt_pairs(
    left: Source, right: Source | None, row: int | None, other_row: int | None = None
) -> Iterator[tuple[Opened, Opened | None]]:
    """The prompts of two sources side by side, to compare. `row` picks that row of each that has several.

    `other_row` picks another for the right side, which is then the left source again unless one is given.
    """
    if other_row is not None:
        left_rows, left_has_rows = _peeked(left)
        if left_has_rows and row is None:
            raise PlaygroundError("The left side has several rows too. Name the one to compare.")
        yield open_prompt(left_rows, row=row), open_prompt(left if right is None else right, row=other_row)
        return
    if right is None:
        yield from ((opened, None) for opened in _prompts(left, row))
        return
    (left, left_has_rows), (right, right_has_rows) = _peeked(left), _peeked(right)
    left_row, right_row = row if left_has_rows else None, row if right_has_rows or not left_has_rows else None
    for count, (ours, theirs) in enumerate(zip_longest(_prompts(left, left_row), _prompts(right, right_row))):
        if ours is None or theirs is None:
            shorter = "left" if ours is None else "right"
            raise PlaygroundError(
                f"The two are the same up to row {count:,}, but there the {shorter} one ends and the other goes on. "
                "To compare a single row, name it."
            )
        yield ours, theirs


def _peeked(source: Source) -> tuple[Iterator[Row], bool]:
    """A source's rows, and whether it is a dataset, a recording or a log of several."""
    found = rows_of(source)
    first = next(found)
    return chain([first], found), bool(first.collection)


def _prompts(source: Source, row: int | None) -> Iterator[Opened]:
    """The rows that hold a prompt, since a log has its replies between them. A single reply is compared as it is."""
    count = 0
    for each in rows_of(source, row=row):
        opened = each.open()
        if opened.has_prompt or (opened.reply and not each.collection):
            count += 1
            yield opened
    if not count:
        raise PlaygroundError("There is no prompt to compare. To compare templates, give one as the other template.")


def is_file_name(text: str) -> bool:
    """Whether a string is meant as a path, even a mistyped one, and not as a sentence that ends in a file's name."""
    if not _ENDS_IN_EXTENSION.fullmatch(text):
        return False
    first, *others = text.split()
    if not others or "/" in first or "\\" in first or _is_near_a_file(Path(text)):
        return True
    return len(others) == 1 and not first[0].isupper()  # "my chat.json", but not "Summarise notes.txt"


def is_same_file(source: Source, path: Path) -> bool:
    """Whether a source is read from `path`, under any name or as standard input."""
    if not isinstance(source, os.PathLike | str):
        return False
    try:
        status = os.fstat(sys.stdin.fileno()) if str(source) == "-" else Path(source).expanduser().stat()
        return os.path.samestat(status, path.stat())
    except (OSError, ValueError):
        return False


def _is_near_a_file(path: Path) -> bool:
    """Whether its folder exists, or for a bare name, whether a file of about that name does."""
    try:
        names = [each.name for each in path.parent.iterdir()]
    except (OSError, ValueError):
        return False
    return path.parent != Path() or bool(get_close_matches(path.name, names, cutoff=0.8))


@contextmanager
def open_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, or standard input for `-`. A failure to open or to read it becomes a PlaygroundError."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.expanduser().open("rb") as file:
            yield file
    except OSError as error:
        raise PlaygroundError(f"{path} cannot be read: {error.strerror}.") from error


def text_of(path: Path) -> str:
    """The whole of a text file."""
    with open_file(path) as file:
        return Window("", decode(file).chunks).everything()
