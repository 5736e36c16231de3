"""Where input comes from on the command line and in Python: a file, standard input, a text or JSON data."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from difflib import get_close_matches
from pathlib import Path
from typing import IO, Any

from playground import limits
from playground.conversation import Document
from playground.errors import PlaygroundError
from playground.reading.opened import Opened
from playground.reading.reader import Row, first_row, rows

Source = Document | Opened | Iterator[Row] | os.PathLike[str] | str | dict[str, Any] | list[Any]

_ENDS_IN_EXTENSION = re.compile(r"""[^\n<>{"|?*]{1,1000}\.[A-Za-z][A-Za-z0-9]{0,7}""")


def open_source(source: Source) -> Opened:
    """Open a source, or its first row."""
    return first_row(rows_of(source))


def rows_of(source: Source) -> Iterator[Row]:
    """The rows of any source. Media paths are relative to the file, or else to the working directory."""
    if isinstance(source, Document):
        source = Opened(document=source)
    if isinstance(source, Opened):
        yield Row(number=1, data=source)
    elif isinstance(source, Iterator):
        yield from source
    elif isinstance(source, os.PathLike) or (isinstance(source, str) and is_file_name(source)):
        with open_file(Path(source)) as file:
            yield from rows(file, folder=Path(source).parent)
    else:
        yield from rows(source, folder=Path())


def is_file_name(text: str) -> bool:
    """Whether a string is meant as a path, even a mistyped one, and not as a sentence that ends in a file's name."""
    if not _ENDS_IN_EXTENSION.fullmatch(text):
        return False
    first, *others = text.split()
    if not others or "/" in first or "\\" in first or _is_near_a_file(Path(text)):
        return True
    return len(others) == 1 and not first[0].isupper()  # "my chat.json", but not "Summarise notes.txt"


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
        content = file.read(limits.MAX_FILE_BYTES + 1)
    limits.refuse_above(len(content), limits.MAX_FILE_BYTES, "bytes")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise PlaygroundError(f"{path} is not UTF-8 text (byte {error.start:,}). Save it as UTF-8.") from error
