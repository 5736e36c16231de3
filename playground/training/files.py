"""Writing rows as JSON Lines or Parquet. A file appears whole or not at all."""

import filecmp
import json
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import IO

from playground.checkpoint import Checkpoint
from playground.checks.shapes import LEARNED_BYTES, Shape
from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.prompt import render
from playground.reading import Row
from playground.reading.datasets.objects import as_json
from playground.syntax import Format
from playground.training.columns import Layout

SUFFIXES = (".jsonl", ".json", ".parquet")
_GROUP = 500  # Rows in one of Parquet's row groups, which is in memory whole


@contextmanager
def atomically(path: Path, before_replacing: Callable[[Path], None]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` if the block ends without an error, and something was written."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with unfinished.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if unfinished.stat().st_size:
            before_replacing(unfinished)
            unfinished.replace(path)
    except OSError as error:
        raise PlaygroundError(f"{path} cannot be written: {error.strerror}.") from error
    finally:
        unfinished.unlink(missing_ok=True)


def move_aside(path: Path, *, unless_like: Path) -> Path | None:
    """Give the file at `path` a numbered name and return it, unless there is none or it has the other's bytes."""
    if not path.exists() or filecmp.cmp(path, unless_like, shallow=False):
        return None
    names = (path.with_suffix(f".{number}{path.suffix}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def json_line(row: Json) -> bytes:
    """One line of JSON Lines. Half a character, which only an unmended row has, is written as its escape."""
    return json.dumps(row, ensure_ascii=False, default=_as_json).encode(errors="backslashreplace") + b"\n"


def _as_json(value: object) -> object:
    return str(value) if (plain := as_json(value)) is value else plain


class Spool:
    """The rows to write, kept in a temporary file until the last has shown what columns there are."""

    def __init__(self, folder: Path, checkpoint: Checkpoint) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  Whoever makes the spool closes it.
        self._checkpoint, self._layout = checkpoint, Layout()
        self.count = 0
        self.put_first: list[int] = []  # The numbers of the rows that `write` took out of their order

    def add(self, number: int, row: Json) -> None:
        """Keep the row that had this number in the input."""
        pickle.dump((number, row), self.file)
        self._layout.add(row)
        self.count += 1

    def write(self, file: IO[bytes], suffix: str) -> None:
        """Write all the rows in the format that a file's suffix stands for."""
        if suffix != ".parquet":
            self._write_json(file)
        elif self.count:
            self._write_parquet(file)

    def _rows(self) -> Iterator[tuple[int, Json]]:
        # To Gemma's templates false is the same as unset, and unlike null it gives Arrow the column's type.
        unset = None if self._checkpoint.format is Format.OTHER else False
        self.file.seek(0)
        for _ in range(self.count):
            number, row = pickle.load(self.file)
            yield number, self._layout.filled(row, unset)

    def _json_rows(self) -> Iterator[tuple[int, Json]]:
        return ((number, self._layout.for_json(row)) for number, row in self._rows())

    def _write_json(self, file: IO[bytes]) -> None:
        """If a row shows something new too late for `load_dataset`, all the rows that show something new go first."""
        shape, firsts, is_late = Shape(is_row=True), {}, False
        for number, row in self._json_rows():
            line = json_line(row)
            if shape.add([row]):
                firsts[number], is_late = line, file.tell() >= LEARNED_BYTES
            file.write(line)
        if is_late:
            self.put_first = list(firsts)
            file.seek(0)
            file.writelines(firsts.values())
            file.writelines(json_line(row) for number, row in self._json_rows() if number not in firsts)

    def _groups(self) -> Iterator[list[tuple[int, Json]]]:
        rows = self._rows()
        return iter(lambda: list(islice(rows, _GROUP)), [])

    def _write_parquet(self, file: IO[bytes]) -> None:
        import pyarrow as pa  # Slow to import
        import pyarrow.parquet as pq

        try:
            schema = pa.schema([])
            for group in self._groups():
                own = pa.schema(pa.array([self._layout.for_parquet(row) for _, row in group]).type)
                schema = pa.unify_schemas([schema, own], promote_options="permissive")
            with pq.ParquetWriter(file, schema) as writer:
                for group in self._groups():
                    table = pa.Table.from_pylist([self._layout.for_parquet(row) for _, row in group], schema)
                    for (number, row), stored in zip(group, table.to_pylist(), strict=True):
                        self._refuse_changed(number, row, stored)
                    writer.write_table(table)
        except (pa.ArrowException, OverflowError) as error:
            cause = "Parquet gives each key one type in every row, and these rows do not fit that"
            raise PlaygroundError(f"{cause} ({error}). Write a .jsonl file.") from error

    def _refuse_changed(self, number: int, row: Json, stored: Json) -> None:
        if "input_ids" not in row and json_line(row) != json_line(stored) and self._texts(row) != self._texts(stored):
            raise PlaygroundError(
                f"Parquet would change the prompt of row {number:,}. It gives every call the arguments of all the "
                "others, as nulls, and each key one type. Write a .jsonl file."
            )

    def _texts(self, row: Json) -> list[str]:
        opened = Row(number=1, data=row, collection="dataset").open()
        return [render(side.document, self._checkpoint, keep=False).text for side in (opened, opened.rejected) if side]
