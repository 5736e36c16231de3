"""The rows of a dataset to pick from, the worst first."""

from collections.abc import Iterator
from heapq import nsmallest
from itertools import chain, islice, tee

from pydantic import BaseModel

from playground.checkpoint import Checkpoint
from playground.checks import CheckedRow, Summary, check_rows
from playground.checks.finding import SEVERITIES
from playground.limits import VISITOR_ROWS
from playground.reading import Row
from playground.traffic.steps import check_steps

_LISTED, _CHECKED = 200, 5_000


class Overview(BaseModel):
    """A file of several rows. Each preview is a row's number, the start of its text, and its findings' codes."""

    rows: int
    checked: int
    summary: str
    previews: list[tuple[int, str, list[str]]]


def overview(rows: Iterator[Row], count: int, checkpoint: Checkpoint, *, is_operator: bool) -> Overview:
    """Check the first of a file's `count` rows, and list those with the worst findings."""
    summary = Summary()

    def ranked(row: Row, checked: CheckedRow) -> tuple[list[int], tuple[int, str, list[str]]]:
        summary.add(checked)
        rank = [-sum(each.severity == severity for each in checked.findings) for severity in SEVERITIES]
        codes = list(dict.fromkeys(each.code for each in checked.findings))
        return rank, (row.number, " ".join(row.text[:400].split())[:160], codes)

    previewed, checked = tee(islice(rows, _CHECKED if is_operator else VISITOR_ROWS))
    first = next(checked)
    check = check_steps if first.collection == "recording" else check_rows
    worst = nsmallest(_LISTED, map(ranked, previewed, check(chain([first], checked), checkpoint)))
    return Overview(rows=count, checked=summary.rows, summary=str(summary), previews=[each for _, each in worst])
