"""What a notebook holds: a dataset, a trainer's batch, tensors and pictures. No library of theirs is imported."""

import base64
import datetime
import decimal
import io
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any

from pydantic import BaseModel

from playground.conversation import Json
from playground.errors import PlaygroundError

# Beside `input_ids`, a batch's columns that have an entry for each token, and that say what is trained
_TOKEN_COLUMNS = ("input_ids", "labels", "attention_mask", "position_ids", "completion_mask", "assistant_masks")
_LEFT_OUT = ("NotGiven", "Omit")  # OpenAI's client does not send an argument of these types.


def examples(source: Any) -> Iterable[Any] | None:
    """The rows of a `datasets.Dataset`, a data frame or another iterable. None for a single input, such as a dict."""
    if isinstance(source, Mapping):
        if any(hasattr(each, "features") for each in source.values()):
            raise PlaygroundError(f"This holds several datasets. Choose one of: {', '.join(map(str, source))}.")
        return _sliced_rows(source)
    if hasattr(source, "features") and getattr(source, "format", {"type": "custom"})["type"] != "custom":
        from playground.reading.datasets import arrow  # Slow to import

        return arrow.rows_of(source.with_format("arrow").iter(arrow.BATCH))
    if hasattr(source, "get_train_dataloader"):
        raise PlaygroundError("This is a trainer. Give one of its batches: next(iter(trainer.get_train_dataloader())).")
    if hasattr(source, "iterrows"):
        return (row.astype(object).where(row.notna(), None).to_dict() for _, row in source.iterrows())
    if isinstance(source, list | tuple | BaseModel) or hasattr(source, "tolist"):
        return None
    return source if isinstance(source, Iterable) or hasattr(source, "__getitem__") else None


def _sliced_rows(columns: Mapping[str, Any]) -> list[Json] | None:
    """The rows of `dataset[:3]`, a list for each column. It is known by a list of conversations or answers."""
    key = next((key for key in ("messages", "conversations", "completion", "chosen") if key in columns), "messages")
    cells, kinds = columns.get(key), (list,) if key in ("messages", "conversations") else (list, str)
    if (
        not (isinstance(cells, list) and cells and all(isinstance(each, kinds) for each in cells))
        or "input_ids" in columns
    ):
        return None
    if not all(isinstance(each, list) and len(each) == len(cells) for each in columns.values()):
        return None
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def as_json(value: Any) -> Any:
    """A value with tensors as lists, pydantic's models as dicts, and files and pictures as data URLs. Others stay."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {key: as_json(each) for key, each in value.items() if type(each).__name__ not in _LEFT_OUT}
    if isinstance(value, list | tuple):
        return [each if isinstance(each, int | str) else as_json(each) for each in value]
    if isinstance(value, BaseModel):  # Such as a response or a message of OpenAI's client
        return as_json(value.model_dump(warnings=False))
    if hasattr(value, "tolist"):
        return as_json(value.tolist()) if value.dtype == object else value.tolist()
    if hasattr(value, "getpixel"):
        picture = io.BytesIO()
        value.convert("RGB").save(picture, "PNG", compress_level=1)
        value = picture.getvalue()
    if isinstance(value, bytes):
        return f"data:application/octet-stream;base64,{base64.b64encode(value).decode()}"
    return str(value) if isinstance(value, datetime.date | datetime.time | decimal.Decimal) else value


def unbatched(row: Any) -> list[Json] | None:
    """The sequences of a batch, or of a row in which several are packed. None for any other row."""
    if not isinstance(row, Mapping) or "input_ids" not in row:
        return None
    columns = {key: as_json(row[key]) for key in (*_TOKEN_COLUMNS, "seq_lengths") if row.get(key) is not None}
    ids = columns.get("input_ids")
    if not (isinstance(ids, list) and ids and all(isinstance(each, list) for each in columns.values())):
        return None
    if not isinstance(ids[0], list):
        return found if len(found := list(_unpacked(columns))) > 1 else None
    # Some models count positions along several axes.
    columns = {key: each for key, each in columns.items() if key != "position_ids" or len(each) == len(ids)}
    if any(len(each) != len(ids) for each in columns.values()):
        return None  # Reading it as one row says what is wrong.
    rows = (dict(zip(columns, each, strict=True)) for each in zip(*columns.values(), strict=True))
    return [sequence for each in rows for sequence in _unpacked(each)]


def _unpacked(row: Json) -> Iterator[Json]:
    """Packing marks its sequences with their lengths, or with positions that start again from 0."""
    lengths, positions = row.pop("seq_lengths", None), row.pop("position_ids", None)
    if not all(isinstance(each, list) for each in row.values()):
        yield row
        return
    starts = [0]
    if isinstance(lengths, list) and all(type(each) is int for each in lengths):
        starts = [0, *accumulate(lengths[:-1])]
    elif isinstance(positions, list) and "attention_mask" not in row:
        starts += [index for index, position in enumerate(positions) if index and position == 0]
    for start, end in pairwise([*starts, None]):
        sequence = {key: each[start:end] for key, each in row.items()}
        is_padding = start and len(set(map(str, sequence["input_ids"]))) == 1
        if not (is_padding and all(label == -100 for label in sequence.get("labels", ()))):
            yield sequence
