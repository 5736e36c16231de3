"""Checking every row of a file: each by itself, and then against the others."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from hashlib import blake2b
from itertools import chain, islice, pairwise, tee
from typing import NamedTuple

from playground.checkpoint import Checkpoint
from playground.checks import columns, compatibility, constant, training
from playground.checks.finding import Report
from playground.checks.loading import ColumnChecker, Traits
from playground.checks.parallel import map_rows
from playground.checks.registry import Code, RawFinding
from playground.checks.report import as_finding, build_report
from playground.checks.rows import CheckedRow, preview_of
from playground.checks.shapes import LateRowChecker
from playground.checks.training_texts import check_empty_answers, check_texts
from playground.conversation import Conversation, RawPrompt
from playground.errors import PlaygroundError
from playground.prompt import Prompt
from playground.prompt.training import trained
from playground.reading import AmbiguousColumnsError, Opened, Row

_ABOUT_THE_FILE = ("encoding", "taken-for", Code.UNTRACED, Code.NO_EMPTY_THOUGHT)
_SAMPLE = 100  # So many rows decide whether this is a set of answers, or of prompts alone.


class RowFacts(NamedTuple):
    """A row that was checked by itself, with what it takes to compare it with the others."""

    row: CheckedRow
    is_templated: bool = False
    is_answered: bool | None = None  # None unless it is a training row that gave a prompt
    digest: bytes = b""  # Equal for rows that teach the same
    shape: str = ""  # Of a training row: the columns in which a trainer would get it
    traits: Traits = Traits()
    answers_itself: bool = False  # Whether it ends in two messages of the user's, as when an answer has the wrong role
    sides: tuple[int, int] | None = None  # Of an answered conversation: checksums of what is given, and what is trained


_END = RowFacts(CheckedRow(0, [], None))  # It stands after the last row.


def check_rows(
    rows: Iterable[Row],
    checkpoint: Checkpoint,
    *,
    max_length: int | None = None,
    needs_answers: bool = False,
    fixes: bool = False,
    parallel: bool = False,
) -> Iterator[CheckedRow]:
    """Check each row as it is read. `max_length` is where the trainer cuts rows, and `parallel` uses every core."""
    rows, again = tee(rows)
    facts = map_rows(partial(check_row, max_length=max_length, fixes=fixes), rows, checkpoint, parallel=parallel)
    facts = map(partial(_with_misfit, LateRowChecker()), facts, again)
    return compared(facts, checkpoint, needs_answers=needs_answers or bool(max_length))


def _with_misfit(checker: LateRowChecker, facts: RowFacts, row: Row) -> RowFacts:
    """The facts, with a finding if this is a training row that `load_dataset` would meet too late."""
    found = list(map(as_finding, checker.check(row))) if facts.shape else []
    return facts._replace(row=facts.row._replace(general=[*facts.row.general, *found])) if found else facts


def check_row(row: Row, checkpoint: Checkpoint, *, max_length: int | None = None, fixes: bool = False) -> RowFacts:
    """Check one row by itself. One that cannot be read gets a finding that says why."""
    try:
        opened = row.open().cut_at(max_length)
    except PlaygroundError as error:
        return unreadable(row, error)
    extra: Iterable[RawFinding] = ()
    if opened.kind == "conversation" and not opened.in_dataset and isinstance(opened.document, Conversation):
        # One that ends in an answer may be a training row by itself.
        is_answered = any(each.role == "assistant" for each in opened.document.messages[-1:])
        extra = check_texts(opened.document, checkpoint) if is_answered else check_empty_answers(opened.document)
    facts = facts_of(row, opened, build_report(opened.document, checkpoint, opened, extra, fixes=fixes))
    if not facts.shape:
        return facts
    found = chain(columns.check_columns(opened, row), columns.check_json(opened, row))
    general = [*facts.row.general, *map(as_finding, found)]
    traits = Traits.of(opened, row) if facts.is_templated else Traits()
    return facts._replace(row=facts.row._replace(general=general), traits=traits)


def unreadable(row: Row, error: PlaygroundError) -> RowFacts:
    """The facts of a row that failed to open. Unclear columns in the first row concern all, and are raised."""
    if isinstance(error, AmbiguousColumnsError) and row.number == 1:
        raise error
    cause = error.cause if isinstance(error, AmbiguousColumnsError) else error  # Naming columns would undo the others.
    finding = as_finding(RawFinding(Code.UNREADABLE_ROW, f"This row cannot be read. {cause}"))
    preview = " ".join((row.text or str(row.data or ""))[:160].encode(errors="replace").decode().split())
    return RowFacts(CheckedRow(row.number, [replace(finding, row=row.number)], None, preview=preview))


def facts_of(row: Row, opened: Opened, report: Report) -> RowFacts:
    """What is kept of a checked row, which is little enough to send between processes."""
    prompt, document = report.prompt, opened.document
    is_general = [bool(row.collection) and f.code in _ABOUT_THE_FILE and f.severity == "note" for f in report.findings]
    checked = CheckedRow(
        number=row.number,
        findings=[replace(each, row=row.number) for each, g in zip(report.findings, is_general, strict=True) if not g],
        tokens=None if prompt is None else len(prompt),
        preview=preview_of(document) or preview_of(RawPrompt(prompt=prompt.text if prompt else "")),
        general=[each for each, general in zip(report.findings, is_general, strict=True) if general],
    )
    is_templated = opened.has_prompt and isinstance(document, Conversation)
    if prompt is None or not opened.is_training_row:
        return RowFacts(checked, is_templated)
    mask, limit = trained(prompt), opened.request.get("max_length")
    # Of a preference pair the longer side counts, since that is the one that a limit cuts.
    longest = trained(report.rejected) if report.rejected and len(report.rejected) > len(prompt) else mask
    kept = longest[: limit if isinstance(limit, int) else None]
    checked = checked._replace(tokens=len(longest), trained=int(kept.sum()))
    is_answered = training.ends_with_answer(prompt)
    last_roles = [each.role for each in document.messages[-2:]] if isinstance(document, Conversation) else []
    digest, answers_itself = _digest(prompt, mask.tobytes(), opened), last_roles == ["user", "user"]
    facts = RowFacts(checked, is_templated, is_answered, digest, _shape(opened), answers_itself=answers_itself)
    return facts._replace(sides=constant.sides_of(prompt, mask)) if is_templated and is_answered else facts


def _shape(opened: Opened) -> str:
    """The columns in which a trainer gets a row, in words."""
    document = opened.document
    split = "`prompt`, `chosen` and `rejected`" if opened.rejected else "`prompt` and `completion`"
    if isinstance(document, Conversation):
        return "`messages`" if opened.prompt_size is None else split
    if not isinstance(document.prompt, str):
        return "`input_ids`"
    return f"{split} as text" if document.completion_start or opened.rejected else "`text`"


def _digest(prompt: Prompt, mask: bytes, opened: Opened) -> bytes:
    digest = blake2b(prompt.ids.tobytes() + mask, digest_size=12)
    for attachment in prompt.attachments:
        digest.update((attachment.media.url or "").encode())
    if opened.rejected:
        digest.update(opened.rejected.document.model_dump_json().encode())
    return digest.digest()


def compared(
    rows: Iterable[RowFacts], checkpoint: Checkpoint, *, needs_answers: bool = False, needs_one_shape: bool = True
) -> Iterator[CheckedRow]:
    """The rows with what only the whole set shows: duplicates, odd shapes, missing answers, the checkpoint's faults.

    A file of prompts alone is as good as one of answers, unless the caller `needs_answers`.
    """
    rows = iter(rows)
    sample = list(islice(rows, _SAMPLE))
    answered = [each.is_answered for each in sample if each.is_answered is not None]
    # Rows whose roles are swapped, or that end in the user's thanks, hold answers without ending in one.
    hold_answers = 2 * sum(bool(each.row.trained) or each.answers_itself for each in sample) > len(answered)
    expects_answers = needs_answers or any(answered) or hold_answers or not answered
    column_checker = ColumnChecker([each.traits for each in sample if not each.row.failed])
    told: set[str] = set()
    first_with: dict[bytes, int] = {}
    sound_first = sorted(sample, key=lambda each: each.row.failed)  # A faulty row may never reach the trainer.
    first_shape = next((each.shape for each in sound_first if each.shape), "") if needs_one_shape else ""
    constant_checker = constant.ConstantChecker()
    for facts, following in pairwise(chain(sample, rows, [_END])):
        row, is_templated, is_answered, digest, shape, traits, _, sides = facts
        own, general = [], compatibility.check_checkpoint(checkpoint, templated=is_templated)
        if first_shape and shape not in ("", first_shape):
            detail = f"A trainer would get this row as {shape} and others as {first_shape}, but takes one shape. "
            own.append(RawFinding(Code.OTHER_SHAPE, detail + "Split the file, or write it with `fix --tokenize`."))
        general += column_checker.check(row.number, traits)
        constant_checker.add(sides)
        if following is _END:
            general += [*constant_checker.check(), *column_checker.check_whole()]
        if is_answered is False and expects_answers:
            own.append(RawFinding(Code.NO_ANSWER, "This row does not end with the model. Its end teaches nothing."))
        elif is_answered is False:
            detail = "No answer ends these rows, so they are taken for a set of prompts. For training, add them."
            general.append(RawFinding(Code.ONLY_PROMPTS, detail))
        if (is_answered or row.trained) and (first := first_with.setdefault(digest, row.number)) != row.number:
            own.append(RawFinding(Code.DUPLICATE_ROW, f"It repeats row {first:,}, token for token."))
        new = [each for each in row.general if each.code not in told]
        new += [as_finding(each) for each in general if each.code not in told]
        told.update(each.code for each in new)
        findings = [*(replace(as_finding(each), row=row.number) for each in own), *row.findings]
        yield row._replace(findings=findings, general=new)
