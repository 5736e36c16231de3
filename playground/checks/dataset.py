"""Checking every row of a file, in flat memory."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from math import ceil
from typing import NamedTuple

from playground.checkpoint import Checkpoint
from playground.checks import compatibility
from playground.checks.finding import SEVERITIES, Finding, Severity, counted
from playground.checks.registry import Code, RawFinding
from playground.checks.report import as_finding, build_report
from playground.conversation import Conversation, Message
from playground.errors import PlaygroundError
from playground.reading import Row

_SPREAD = {"min": 0, "median": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}


class CheckedRow(NamedTuple):
    """One row's findings and length."""

    number: int
    findings: list[Finding]
    tokens: int | None  # None if it gives no prompt


def check_rows(rows: Iterable[Row], checkpoint: Checkpoint, *, fixes: bool = False) -> Iterator[CheckedRow]:
    """Check each row as it is read. A finding about the checkpoint comes once, with the first row that it concerns."""
    told: set[str] = set()
    answered = 0  # How many more rows have ended with the model than with somebody else
    for row in rows:
        try:
            opened = row.open()
        except PlaygroundError as error:
            unreadable = as_finding(RawFinding(Code.UNREADABLE_ROW, f"This row cannot be read. {error}"))
            yield CheckedRow(row.number, [replace(unreadable, row=row.number)], None)
            continue
        general = compatibility.check_checkpoint(checkpoint, templated=isinstance(opened.document, Conversation))
        extra = [finding for finding in general if finding.code not in told]
        told.update(finding.code for finding in extra)
        if isinstance(opened.document, Conversation) and (messages := opened.document.messages):
            extra += _for_training(messages, expects_answer=answered > 0)
            answered += 1 if messages[-1].role == "assistant" else -1
        report = build_report(opened.document, checkpoint, opened, extra, fixes=fixes)
        findings = [replace(finding, row=row.number) for finding in report.findings]
        yield CheckedRow(row.number, findings, None if report.prompt is None else len(report.prompt))


def _for_training(messages: list[Message], *, expects_answer: bool) -> Iterator[RawFinding]:
    """A file of prompts alone is as good as a file of answers, so a row is held to what the others do."""
    if expects_answer and messages[-1].role != "assistant":
        detail = "This row does not end with the model, unlike most before it. Its last message teaches nothing."
        yield RawFinding(Code.NO_ANSWER, detail, message_index=len(messages) - 1)
    for index, message in enumerate(messages):
        followed = index + 1 < len(messages) and messages[index + 1].role == "assistant"
        if message.role == "assistant" and not (followed or message.text.strip() or message.tool_calls):
            detail = f"The answer in message {index + 1} is empty. It teaches the model to stop without a word."
            yield RawFinding(Code.EMPTY_ANSWER, detail, message_index=index)


@dataclass(kw_only=True)
class FindingCount:
    """How many rows have one kind of finding, and the first of them."""

    code: str
    severity: Severity
    first_row: int
    rows: int = 0


@dataclass
class Summary:
    """Counts of findings and the spread of lengths, over the rows that were given to `add`."""

    rows: int = 0
    failed: int = 0  # Rows with a warning or an error
    _kinds: dict[tuple[str, Severity], FindingCount] = field(default_factory=dict)
    _lengths: Counter[int] = field(default_factory=Counter)

    def add(self, row: CheckedRow) -> None:
        """Count one more row."""
        self.rows += 1
        if any(finding.severity != "note" for finding in row.findings):
            self.failed += 1
        for code, severity in dict.fromkeys((finding.code, finding.severity) for finding in row.findings):
            self._kinds.setdefault(
                (code, severity), FindingCount(code=code, severity=severity, first_row=row.number)
            ).rows += 1
        if row.tokens is not None:
            self._lengths[row.tokens] += 1

    @property
    def kinds(self) -> list[FindingCount]:
        """The count of each kind of finding: the most severe first, and then the most common."""
        return sorted(self._kinds.values(), key=lambda kind: (SEVERITIES.index(kind.severity), -kind.rows))

    @property
    def lengths(self) -> dict[str, int]:
        """Percentiles of the rows' lengths in tokens, by nearest rank. Empty if no row gave a prompt."""
        sizes = sorted(self._lengths)
        ranks = list(accumulate(self._lengths[size] for size in sizes))
        return {name: sizes[bisect_left(ranks, ceil(share * ranks[-1]))] for name, share in _SPREAD.items() if sizes}

    def __str__(self) -> str:
        lines = [f"{counted(self.rows, 'row')}, {self.failed:,} with a warning or an error."]
        for kind in self.kinds:
            lines.append(f"  {kind.severity:<8}{kind.code:<24}{counted(kind.rows, 'row')}, from row {kind.first_row}")
        if lengths := self.lengths:
            lines.append("Tokens: " + ", ".join(f"{name} {size:,}" for name, size in lengths.items()))
        return "\n".join(lines)
