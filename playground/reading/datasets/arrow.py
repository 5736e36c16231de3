"""The rows of Parquet files and of `datasets.Dataset`s, as a trainer gets them: with the nulls that Arrow pads in."""

import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from playground import limits
from playground.conversation import Json
from playground.errors import PlaygroundError

BATCH = 64  # Rows in memory at a time. Each may hold pictures.


def parquet_rows(file: IO[bytes]) -> Iterator[Json]:
    """The rows of a Parquet file, a few at a time."""
    if not file.seekable():
        raise PlaygroundError("Parquet cannot be read from a pipe, since its index is at its end. Name the file.")
    try:
        table = pq.ParquetFile(file, arrow_extensions_enabled=True, buffer_size=1 << 20)
        # Given all its row groups at once, the reader keeps each one until the end.
        for group in range(table.num_row_groups):
            about = table.metadata.row_group(group)
            limits.refuse_above(about.total_byte_size / max(about.num_rows, 1), limits.MAX_FILE_BYTES, "bytes in a row")
            yield from rows_of(table.iter_batches(BATCH, row_groups=[group]))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise PlaygroundError(f"The Parquet file is damaged or cut short. {error}") from error


def rows_of(batches: Iterable[Any]) -> Iterator[Json]:
    """The rows of Arrow's tables or record batches. A file of media stays `{"bytes", "path"}`."""
    for batch in batches:
        with_json = [field for field in batch.schema if "json" in str(field.type)]
        for row in batch.to_pylist():
            yield row | {field.name: _decoded(row[field.name], field.type) for field in with_json}


def _decoded(value: Any, kind: Any) -> Any:
    """`datasets` stores values of varying shape in Arrow's JSON type, which pyarrow hands over as text."""
    if value is None:
        return None
    if isinstance(kind, pa.JsonType):
        return json.loads(value)
    if isinstance(value, dict):
        return {field.name: _decoded(value[field.name], field.type) for field in kind}
    if isinstance(value, list) and hasattr(kind, "value_type"):
        return [_decoded(each, kind.value_type) for each in value]
    return value
