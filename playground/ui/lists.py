"""A dataset or a recording as a list: its rows with their findings, opening one, and the mended set."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from playground import limits
from playground.checkpoint import TOY_NOTICE
from playground.checks import Summary
from playground.checks.finding import counted
from playground.errors import PlaygroundError
from playground.reading import AmbiguousColumnsError, Kind
from playground.reading.datasets.columns import ROLES
from playground.traffic.steps import CheckedStep
from playground.training import FixOptions, fix_rows
from playground.ui.context import Caller, Key, PageRequest, RequestContext
from playground.ui.opening import OpenedState, OpenedTemplate, Opening, open_file, open_row
from playground.ui.review import ShownFinding
from playground.ui.routing import page_router

router = page_router()

_PAGE_SIZE = 2000


class ListRequest(PageRequest):
    """A list by its ID."""

    list: Key


class MendRequest(ListRequest):
    """A list to mend, perhaps into IDs and labels."""

    tokenize: bool = False


class RowsRequest(ListRequest):
    """Asks for the rows whose number is above `after`."""

    after: NonNegativeInt = 0


class RowRequest(ListRequest):
    """A row by its number."""

    number: PositiveInt


class ReopenRequest(ListRequest):
    """Asks for a list's file to be read again, as `kind` or with a column for each role, and cut at `max_length`."""

    kind: Kind | None = None
    columns: dict[Key, str] | None = None
    max_length: PositiveInt | None = None


class ShownRow(BaseModel):
    """A row of the list. It has the fields of `CheckedRow`, and for a step those of `traffic.steps.Details`."""

    number: int
    group: str
    preview: str
    tokens: int | None
    trained: int | None
    findings: list[ShownFinding]
    time: str | None
    first_byte_seconds: float | None
    seconds: float | None
    prompt_tokens: int | None
    reply_tokens: int | None
    thought: str | None
    answer: str
    calls: list[str]
    finish_reason: str | None
    context: list[tuple[str, int]]

    @classmethod
    def of(cls, step: CheckedStep, context: RequestContext) -> Self:
        findings = [ShownFinding.of(each, context) for each in step.row.findings]
        return cls.model_validate(step.row._asdict() | step.details._asdict() | {"findings": findings})


class UnnamedColumns(BaseModel):
    """Why the user has to say which of the `columns` has each of the `roles`."""

    cause: str
    columns: list[str]
    roles: tuple[str, ...] = ROLES


class Rows(BaseModel):
    """The next rows, and the state of the whole list. While `more` is set, ask again at once."""

    name: str
    kind: Kind
    model: str  # What the rows are checked against
    max_length: int | None
    rows: list[ShownRow]
    more: bool
    totals: list[str]
    general: list[ShownFinding]  # About the file or the checkpoint
    problems: list[str]  # Why rows are missing
    changed: bool  # Whether the file on disk is no longer the one that is listed
    unnamed: UnnamedColumns | None


class MendedFile(BaseModel):
    """A file that mending wrote."""

    name: str
    text: str
    rows: int


class Mended(BaseModel):
    """What `fix` says, the mended set, and the side file. A file without rows is None."""

    report: dict[str, list[str]]  # Lines, by their heading
    mended: MendedFile | None
    unmended: MendedFile | None


@router.post("/rows")
def rows(body: RowsRequest, caller: Caller) -> Rows:
    """List rows, and check the next ones if the page has all that are checked."""
    context = RequestContext(caller, body)
    listing = context.listings.get(body.list)
    if body.after >= len(listing.checked) and not listing.has_changed:
        listing.check_more()
    steps, problems, unnamed = listing.checked[body.after : body.after + _PAGE_SIZE], [], None
    if isinstance(failure := listing.failure, AmbiguousColumnsError):
        unnamed = UnnamedColumns(cause=failure.cause, columns=failure.columns)
    elif failure:
        problems.append(context.shown(f"Reading stopped after {counted(len(listing.checked), 'row')}. {failure}"))
    elif listing.kind == "dataset" and _has_unread_column(listing.summary):
        unnamed = UnnamedColumns(cause="A column that seems to be content was not read.", columns=listing.column_names)
    if listing.is_partial:
        listed = f"Only the first {listing.most_rows:,} rows are listed and checked."
        problems.append(f"{listed} `gemma-playground check` reads them all.")
    return Rows(
        name=listing.file.name,
        kind=listing.kind,
        model=context.shown(listing.checkpoint.name),
        max_length=listing.max_length,
        rows=[ShownRow.of(each, context) for each in steps],
        more=body.after + len(steps) < len(listing.checked) or not (listing.is_done or listing.has_changed),
        totals=listing.summary.totals,
        general=[ShownFinding.of(each, context) for each in listing.summary.general if each.code != "taken-for"],
        problems=problems,
        changed=listing.has_changed,
        unnamed=unnamed,
    )


def _has_unread_column(summary: Summary) -> bool:
    """A key inside a message has a path with a dot, and naming the columns would not reach it."""
    kinds = [each for each in summary.kinds if (each.code, each.severity) == ("unused-field", "warning")]
    return any("." not in (finding.field or "") for kind in kinds for finding in kind.examples)


@router.post("/row")
def row(body: RowRequest, caller: Caller) -> OpenedState | OpenedTemplate:
    """Open a row in the editor, also one past those that are listed."""
    context = RequestContext(caller, body)
    listing = context.listings.get(body.list)
    is_checked = body.number <= len(listing.checked) and listing.checkpoint.name == context.checkpoint.name
    found = listing.row(body.number)
    found = replace(found, opened=found.open().cut_at(listing.max_length))
    return open_row(context, found, listing.checked[body.number - 1].row if is_checked else None)


@router.post("/reopen")
def reopen(body: ReopenRequest, caller: Caller) -> Opening:
    """Read a list's file again, and check it against the present model."""
    context = RequestContext(caller, body)
    file = replace(context.listings.get(body.list).file, max_length=body.max_length)
    if body.kind or body.columns:
        file = replace(file, kind=body.kind, columns=body.columns)
    return open_file(context, file)


@router.post("/mend")
def mend(body: MendRequest, caller: Caller) -> Mended:
    """Mend the whole file, as `fix` does. Nothing stays on the server's disk."""
    context = RequestContext(caller, body)
    listing = context.listings.get(body.list)
    if not context.is_operator and next(islice(listing.rows(), listing.most_rows, None), None):
        raise PlaygroundError(f"This playground mends up to {listing.most_rows:,} rows. Use `gemma-playground fix`.")
    stem = "".join(each for each in listing.file.name.partition(".")[0][:80] if each.isalnum() or each in " -_")
    with TemporaryDirectory() as folder:
        output = Path(folder, f"{stem.strip().replace(' ', '-') or 'rows'}.mended.jsonl")
        options = FixOptions(max_length=listing.max_length, tokenize=body.tokenize)
        report = fix_rows(listing.rows(), context.checkpoint, output, options, parallel=context.is_operator)
        sections = {
            "The tokens": [TOY_NOTICE] if context.checkpoint.is_toy else [],
            "Left out, for you to correct": report.unmended.findings_text,
            "Changed": report.changes_text,
            "Kept": str(report.written).splitlines() if report.written.rows else [],
        }
        return Mended(
            report={heading: list(map(context.shown, lines)) for heading, lines in sections.items() if lines},
            mended=_mended_file(output, report.written.rows),
            unmended=_mended_file(report.side_file, report.unmended.rows),
        )


def _mended_file(path: Path, rows: int) -> MendedFile | None:
    if not rows:
        return None
    if path.stat().st_size > limits.MENDED_BYTES:
        raise PlaygroundError(
            f"The page downloads up to {limits.megabytes(limits.MENDED_BYTES)}. Use `gemma-playground fix`."
        )
    return MendedFile(name=path.name, text=path.read_text(encoding="utf-8", errors="replace"), rows=rows)
