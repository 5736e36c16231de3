"""Where TRL, given a dataset's file as it is, would not train on what was checked."""

from collections.abc import Iterator

from playground.checks.loading import ADVICE, SWITCHES_COLUMN
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation
from playground.reading import Opened, Row
from playground.reading.values import is_finite


def check_json(opened: Opened, row: Row) -> Iterator[RawFinding]:
    """Report what the playground reads in a file of JSON, and `load_dataset` does not."""
    if row.text and row.encoding != "UTF-8":
        yield RawFinding(Code.CONVERTED_ROWS, f"The file is {row.encoding}, and `load_dataset` expects UTF-8.{ADVICE}")
    if fault := row.text and _json_fault(opened, row):
        yield RawFinding(Code.TRAINER_COLUMN, f"Row {row.number:,} {fault}. `load_dataset` can fail on that.{ADVICE}")


def _json_fault(opened: Opened, row: Row) -> str | None:
    if not row.is_strict:
        return "has something beside it that JSON does not allow: a comma too many or too few, a fence or an odd space"
    if row.collection and row.text.startswith("["):
        return 'is a bare list, with no {"messages": …} round it'
    if ("NaN" in row.text or "Infinity" in row.text) and not is_finite(row.original()):
        return "has a bare NaN or Infinity, which is not JSON"
    return "has a key twice" if any(each.code == "repeated-key" for each in opened.conversions) else None


def check_columns(opened: Opened, row: Row) -> Iterator[RawFinding]:
    """Compare the columns that a training row was read from with those that TRL reads."""
    document, used, number = opened.document, opened.used_keys, row.number
    if not isinstance(document, Conversation):
        return
    has_own_columns = used & {"messages", "chosen"} or ("prompt" in used and opened.prompt_size is not None)
    if not opened.own_shape and "messages" in used:
        detail = f"Row {number:,} is written as {opened.format}. TRL takes its messages for transformers' own, and "
        yield RawFinding(Code.TRAINER_COLUMN, f"{detail}loses parts of them, misreads them or fails.{ADVICE}")
    elif not (has_own_columns or used & {"text", "conversations"}) and _has_text_column(row):
        detail = f"Row {number:,} was checked without its column `text`, which is the only one that TRL trains on."
        yield RawFinding(Code.TRAINER_COLUMN, detail + ADVICE)
    elif not row.from_table and has_own_columns and _mixes_texts_and_messages(opened, row):
        detail = f"Row {number:,} has its prompt and its answer as text on one side and messages on the other. "
        yield RawFinding(Code.TRAINER_COLUMN, f"{detail}TRL fails on that.{ADVICE}")
    elif row.from_table or not has_own_columns or any(role != name for role, name in (row.columns or {}).items()):
        detail = f"Rows such as row {number:,} were turned into messages to be checked. TRL may misread them or fail."
        yield RawFinding(Code.CONVERTED_ROWS, detail + ADVICE)
    elif (document.enable_thinking or document.preserve_thinking) and SWITCHES_COLUMN not in used:
        detail = f"Row {number:,} was checked with a thinking switch on. TRL reads those only in `{SWITCHES_COLUMN}`."
        yield RawFinding(Code.TRAINER_COLUMN, detail + ADVICE)
    if SWITCHES_COLUMN not in used and _has_null_switches(row):
        detail = f"Row {number:,} has null as its `{SWITCHES_COLUMN}`. TRL fails on that."
        yield RawFinding(Code.TRAINER_COLUMN, detail + ADVICE)
    if used >= {"messages", "prompt"} and opened.prompt_size is None:
        detail = f"Row {number:,} has `prompt` beside `messages`. TRL then looks for a `completion`, and fails."
        yield RawFinding(Code.TRAINER_COLUMN, detail + ADVICE)
    if opened.request.get("labels") is not None:
        detail = f"Row {number:,} has `labels` beside its messages. TRL takes those for the IDs to train, and fails."
        yield RawFinding(Code.TRAINER_COLUMN, detail + ADVICE)
    if has_false_label(opened, row):
        detail = f"Row {number:,} has a false `label`. That is for KTOTrainer: SFTTrainer would train its bad answer."
        yield RawFinding(Code.FALSE_LABEL, detail)


def has_false_label(opened: Opened, row: Row) -> bool:
    """Whether a row is one of KTO's, whose completion is an example of what not to write."""
    if (row.text and '"label"' not in row.text) or "label" in opened.used_keys:
        return False
    spellings = ("false", "0") if "completion" in opened.used_keys else ("false",)  # Elsewhere 0 may be a class.
    return isinstance(columns := row.original(), dict) and str(columns.get("label")).lower() in spellings


def _has_null_switches(row: Row) -> bool:
    if row.text and SWITCHES_COLUMN not in row.text:
        return False
    return isinstance(columns := row.original(), dict) and columns.get(SWITCHES_COLUMN, {}) is None


def _has_text_column(row: Row) -> bool:
    return isinstance(columns := row.original(), dict) and isinstance(columns.get("text"), str)


def _mixes_texts_and_messages(opened: Opened, row: Row) -> bool:
    """TRL joins a prompt to its answers as they are, and so fails if only one side is a list."""
    if opened.prompt_size is None or not isinstance(columns := row.original(), dict):
        return False
    sides = [columns.get(key) for key in ("prompt", "completion", "chosen", "rejected")]
    return len({isinstance(each, str) for each in sides if each is not None}) > 1
