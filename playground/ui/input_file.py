"""A file that the page opens: an upload, a paste, or the one from the command line. It can be read again and again."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn, Self

from playground import limits
from playground.errors import PlaygroundError
from playground.reading import Kind, Row
from playground.reading.opened import ConversionLog
from playground.reading.sources import Columns, Source, is_file_name, named_rows, rows_of


@dataclass(frozen=True, kw_only=True, eq=False)
class InputFile:
    """An input, with what the user says that it is."""

    name: str
    content: bytes | Path | tuple[Row, ...]  # An upload, a file on disk, or the rows of what can be read only once
    kind: Kind | None = None
    columns: Columns = None
    max_length: int | None = None  # Where the trainer cuts its rows
    has_rows: bool = False  # Whether it opens as a list. That is known only of a served file.

    @classmethod
    def served(cls, source: Source) -> Self:
        """The source that `serve` was given. If it cannot be opened, that is raised at once."""
        is_path = isinstance(source, os.PathLike) or (isinstance(source, str) and is_file_name(source))
        if is_path and (path := Path(str(source)).expanduser()).is_file():
            file = cls(name=path.name, content=path.absolute())
        else:
            file = cls(name="the served input", content=tuple(rows_of(source)))
        if not (first := next(file.rows(is_operator=True))).collection:
            first.open()
        return replace(file, has_rows=bool(first.collection))

    @property
    def version(self) -> str:
        """Differs when a file on disk has changed, and between runs that serve other rows."""
        if isinstance(self.content, tuple):
            return f"{len(self.content)} {self.content[0]!r}"
        with suppress(OSError):
            if isinstance(self.content, Path):
                status = self.content.stat()
                return f"{self.content} {status.st_size} {status.st_mtime_ns}"
        return ""

    def rows(self, *, is_operator: bool) -> Iterator[Row]:
        """Its rows, from the start. A visitor's upload is read within their limits."""
        if isinstance(self.content, Path):
            return rows_of(self.content, self.kind, columns=self.columns)
        if isinstance(self.content, tuple):
            return (replace(row, kind=self.kind, columns=self.columns) for row in self.content)
        media_limits = limits.MEDIA_LIMITS if is_operator else limits.VISITOR_MEDIA_LIMITS
        found = named_rows(
            self.name, self.content, kind=self.kind, columns=self.columns, media_limits=media_limits, unpack=is_operator
        )
        return found if is_operator else map(without_template, found)


def without_template(row: Row) -> Row:
    """The row, which refuses to open if it is a template. Checking one runs it, and only the operator may do that."""
    with suppress(PlaygroundError):
        if row.contents(ConversionLog()).template is not None:
            return replace(row, read=_refuse_template)
    return row


def _refuse_template(_: ConversionLog) -> NoReturn:
    raise PlaygroundError("This is a chat template, and visitors cannot submit templates.")
