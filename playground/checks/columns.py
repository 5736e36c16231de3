"""Where TRL, given a dataset's file as it is, would not train on what was checked."""

import re
from collections.abc import Iterator

from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation
from playground.reading import Opened, Row

SWITCHES_COLUMN = "chat_template_kwargs"
_ADVICE = " Write the set with `fix`, and train on that."
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d(?::\d\d){0,2}(?:Z|[+-]\d\d:?\d\d)?)?")  # As Arrow reads them
ONLY_DATES = RawFinding(
    Code.TRAINER_COLUMN,
    "The first rows' answers are all dates. From JSON, `load_dataset` makes objects of such a column, and TRL then "
    "trains other text. Give your file to `fix` with an output that ends in .parquet.",
)


def check_columns(opened: Opened, row: Row) -> Iterator[RawFinding]:
    """Compare the columns that a training row was read from with those that TRL reads."""
    document, used, number = opened.document, opened.used_keys, row.number
    if not isinstance(document, Conversation):
        return
    has_own_columns = used & {"messages", "chosen"} or ("prompt" in used and opened.prompt_size is not None)
    if row.from_table or not has_own_columns:
        detail = f"Rows such as row {number:,} were turned into messages to be checked. TRL may read them otherwise."
        yield RawFinding(Code.CONVERTED_ROWS, detail + _ADVICE)
    elif (document.enable_thinking or document.preserve_thinking) and SWITCHES_COLUMN not in used:
        detail = f"Row {number:,} was checked with a thinking switch on. TRL reads those only in `{SWITCHES_COLUMN}`."
        yield RawFinding(Code.TRAINER_COLUMN, detail + _ADVICE)
    if used >= {"messages", "prompt"} and opened.prompt_size is None:
        detail = f"Row {number:,} has `prompt` beside `messages`. TRL then looks for a `completion`, and fails."
        yield RawFinding(Code.TRAINER_COLUMN, detail + _ADVICE)
    if opened.request.get("labels") is not None:
        detail = f"Row {number:,} has `labels` beside its messages. TRL takes those for the IDs to train, and fails."
        yield RawFinding(Code.TRAINER_COLUMN, detail + _ADVICE)


def answers_with_a_date(opened: Opened) -> bool:
    """Whether a row has its answer in a column of its own, and that is a date and nothing more."""
    if opened.prompt_size is None or not isinstance(opened.document, Conversation):
        return False
    return [bool(_DATE.fullmatch(each.text)) for each in opened.document.messages[opened.prompt_size :]] == [True]


def uneven_switches(with_column: int, without: int) -> RawFinding:
    """The finding for two rows, by number, of which only one has the column of switches."""
    detail = f"Row {with_column:,} has `{SWITCHES_COLUMN}`, and row {without:,} does not. TRL fails on that."
    return RawFinding(Code.TRAINER_COLUMN, detail + _ADVICE)
