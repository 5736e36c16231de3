"""The rows of a dataset to pick from, the worst first."""

from collections.abc import Iterator
from heapq import nsmallest
from itertools import islice, tee

from playground.checkpoint import Checkpoint
from playground.checks import CheckedRow, Summary, check_rows
from playground.checks.finding import SEVERITIES
from playground.reading import Row
from playground.ui.context import Json

_LISTED, _CHECKED, _CHECKED_FOR_A_VISITOR = 200, 5_000, 500


def overview(rows: Iterator[Row], checkpoint: Checkpoint, *, trusted: bool) -> Json:
    summary = Summary()

    def entry(row: Row, checked: CheckedRow) -> tuple[list[int], int, str, list[str]]:
        summary.add(checked)
        rank = [-sum(each.severity == severity for each in checked.findings) for severity in SEVERITIES]
        codes = list(dict.fromkeys(each.code for each in checked.findings))
        return rank, row.number, " ".join(row.text[:400].split())[:160], codes

    previewed, checked = tee(islice(rows, _CHECKED if trusted else _CHECKED_FOR_A_VISITOR))
    worst = nsmallest(_LISTED, map(entry, previewed, check_rows(checked, checkpoint)))
    return {"previews": [shown for _, *shown in worst], "summary": str(summary), "checked": summary.rows}
