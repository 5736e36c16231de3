"""A row as a trainer gets it: `input_ids`, with `labels` or with the masks that TRL makes them from."""

from playground.conversation import IGNORED_LABEL, Json
from playground.reading import values
from playground.reading.chat import saved
from playground.reading.contents import Contents, ids_of
from playground.reading.fields import Fields
from playground.reading.formats.base import InputFormat

NO_LABELS = "It has no `labels`, so only its IDs were checked, and not what is trained."
_MASKS = ("completion_mask", "assistant_masks")
_SOURCES = ("messages", "conversations", "prompt", "completion", "text", "tools", "chat_template_kwargs")


def _ids_key(data: Json) -> str | None:
    """The playground's own file has its IDs under `prompt`."""
    return next((key for key in ("input_ids", "prompt") if isinstance(data.get(key), list)), None)


def _is_tokenized(data: Json) -> bool:
    if not (key := _ids_key(data)) or any(isinstance(each, dict) for each in data[key][:1]):
        return False
    is_padded = isinstance(mask := data.get("attention_mask"), list) and 0 in mask
    return is_padded or any(isinstance(data.get(each), list) for each in ("labels", *_MASKS))


def _read(fields: Fields) -> Contents:
    saved.check_version(fields.data)
    key = _ids_key(fields.data) or "input_ids"
    ids = ids_of(fields.take(key), key)
    columns = {
        name: _column(fields, name, len(ids)) for name in ("labels", "attention_mask", *_MASKS) if name in fields
    }
    labels, masks = columns.get("labels"), [columns[name] for name in _MASKS if name in columns]
    if labels is None and masks:
        labels = [id if all(bits) else IGNORED_LABEL for id, *bits in zip(ids, *masks, strict=True)]
    if labels is None:
        fields.report.note("columns", NO_LABELS)
    if 0 in (seen := columns.get("attention_mask", [])):
        if count := sum(label != IGNORED_LABEL and not bit for label, bit in zip(labels or (), seen, strict=False)):
            fields.report.loss("trained-padding", f"The padding is trained: {count:,} of its labels are not -100.")
        ids = [id for id, bit in zip(ids, seen, strict=True) if bit]
        labels = labels and [label for label, bit in zip(labels, seen, strict=True) if bit]
    fields.skip("token_type_ids", "mm_token_type_ids", "position_ids", "seq_lengths", "notice")
    if sources := [f"`{name}`" for name in _SOURCES if fields.data.pop(name, None)]:
        fields.report.note("columns", f"A trainer reads `input_ids`, and not {' or '.join(sources)} beside them.")
    return Contents(prompt=ids, labels=labels)


def _column(fields: Fields, name: str, size: int) -> list[int]:
    column = values.expect(fields.take(name), list, name)
    if len(column) != size:
        raise values.error_at(f"`{name}`", f"it has {len(column):,} entries for {size:,} tokens.")
    if wrong := [each for each in column if not isinstance(each, int)]:
        raise values.error_at(f"`{name}`", f"expected whole numbers, but got {values.shown(wrong[0])}.")
    return column


ROW = InputFormat(name="a tokenised row", kind="prompt", recognises=_is_tokenized, read=_read, own_shape=True)
