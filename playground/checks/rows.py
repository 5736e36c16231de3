"""Many conversations as one list: the rows of a dataset or the steps of a recording."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from math import ceil
from typing import NamedTuple

from playground.checks.finding import SEVERITIES, Finding, Severity, counted
from playground.conversation import Document, Json, Message, RawPrompt

_SPREAD = {"min": 0, "median": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}
_EXAMPLES, _PREVIEW = 3, 80


class CheckedRow(NamedTuple):
    """One row of the list, with what is wrong with it."""

    number: int  # From 1
    findings: list[Finding]
    tokens: int | None  # None if it gives no prompt
    trained: int | None = None  # How many of the tokens a trainer learns from. None outside a dataset.
    preview: str = ""
    group: str = ""  # Rows that belong together share it, such as the steps of one conversation.
    general: Sequence[Finding] = ()  # About the whole file or the checkpoint, so no row is to blame. Each comes once.

    @property
    def failed(self) -> bool:
        """Whether it has a warning or an error of its own."""
        return any(finding.severity != "note" for finding in self.findings)


def preview_of(document: Document) -> str:
    """A line that tells a row from its neighbours. They often begin alike, so it shows the last question and answer."""
    if isinstance(document, RawPrompt):
        return _line(document.prompt[-2 * _PREVIEW :], 2 * _PREVIEW) if isinstance(document.prompt, str) else ""
    question = next((each for each in reversed(document.messages) if each.role == "user"), None)
    shown = [each for each in [question, *document.messages[-1:]] if each]
    return " → ".join(dict.fromkeys(_line(_gist(each), _PREVIEW) for each in shown))


def _gist(message: Message) -> str:
    calls = [f"{call.function.name}(…)" for call in message.tool_calls or ()]
    return " ".join([*(f"[{part.name or part.type}]" for part in message.media), *calls, message.text[: 4 * _PREVIEW]])


def _line(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


@dataclass(kw_only=True)
class FindingCount:
    """How many rows have one kind of finding, and the first few of them."""

    code: str
    severity: Severity
    rows: int = 0
    examples: list[Finding] = field(default_factory=list)

    def as_json(self) -> Json:
        """The count, with the number of the first row in place of the examples."""
        return {"code": self.code, "severity": self.severity, "first_row": self.examples[0].row, "rows": self.rows}


@dataclass
class Summary:
    """Counts of findings and of tokens, over the rows that were given to `add`. Its size does not grow with theirs."""

    rows: int = 0
    failed: int = 0  # Rows with a warning or an error
    trained: int | None = None  # Tokens, if these are rows of a dataset
    general: list[Finding] = field(default_factory=list)
    _kinds: dict[tuple[str, Severity], FindingCount] = field(default_factory=dict)
    _lengths: Counter[int] = field(default_factory=Counter)

    def add(self, row: CheckedRow) -> None:
        """Count one more row."""
        self.rows += 1
        self.failed += row.failed
        self.general += row.general
        for (code, severity), finding in {(each.code, each.severity): each for each in row.findings[::-1]}.items():
            kind = self._kinds.setdefault((code, severity), FindingCount(code=code, severity=severity))
            kind.rows += 1
            if len(kind.examples) < _EXAMPLES:
                others = sum((each.code, each.severity) == (code, severity) for each in row.findings) - 1
                more = f" The row has {others:,} more of this kind." if others and severity != "note" else ""
                kind.examples.append(replace(finding, message=finding.message + more))
        if row.tokens is not None:
            self._lengths[row.tokens] += 1
        if row.trained is not None:
            self.trained = (self.trained or 0) + row.trained

    @property
    def passed(self) -> bool:
        """Whether there is no warning and no error, in a row or about the whole."""
        return not self.failed and all(finding.severity == "note" for finding in self.general)

    @property
    def kinds(self) -> list[FindingCount]:
        """The count of each kind of finding: the most severe first, and then the most common."""
        return sorted(self._kinds.values(), key=lambda kind: (SEVERITIES.index(kind.severity), -kind.rows))

    @property
    def tokens(self) -> int:
        """The length of all the rows together."""
        return sum(size * rows for size, rows in self._lengths.items())

    @property
    def lengths(self) -> dict[str, int]:
        """Percentiles of the rows' lengths in tokens, by nearest rank. Empty if no row gave a prompt."""
        sizes = sorted(self._lengths)
        ranks = list(accumulate(self._lengths[size] for size in sizes))
        return {name: sizes[bisect_left(ranks, ceil(share * ranks[-1]))] for name, share in _SPREAD.items() if sizes}

    @property
    def totals(self) -> list[str]:
        """The counts of rows and tokens, a sentence each."""
        lines = [f"{counted(self.rows, 'row')}, {self.failed:,} with a warning or an error."]
        if any(each.severity != "note" for each in self.general):
            lines[0] += " The file as a whole has a warning."
        elif any(each.code == "converted-rows" for each in self.general):
            lines[0] += " That holds once `fix` has written them: TRL would misread the file as it is, or fail."
        if lengths := self.lengths:
            lines.append("Tokens a row: " + ", ".join(f"{name} {size:,}" for name, size in lengths.items()) + ".")
        if self.trained is not None:
            long = [kind for kind in self.kinds if kind.code == "truncated"]
            has_limit = any(kind.examples[0].field == "max_length" for kind in long)
            cut = " or cut off at the greatest length" if has_limit else ""
            lines.append(
                f"{self.trained:,} of {counted(self.tokens, 'token')} are trained, if the rest is masked{cut}."
            )
            lines[-1] += " TRL trains all of a `text`, and all of `messages` unless `assistant_only_loss=True`."
            if whole := sum(kind.rows for kind in long if not kind.examples[0].field):
                lines[-1] += f" That counts all of {counted(whole, 'long row')}, which TRL cuts by default."
            lines.append("The format was checked, and not whether the answers are true or good.")
        return lines

    @property
    def findings_text(self) -> list[str]:
        """Each kind of finding with its count and its examples, as lines."""
        lines = [str(each) for each in self.general]
        for kind in self.kinds:
            lines.append(f"{kind.severity} [{kind.code}] in {counted(kind.rows, 'row')}")
            rows: dict[str, list[str]] = {}
            for each in kind.examples[: 1 if kind.severity == "note" else None]:
                rows.setdefault(each.message, []).append(str(each.row))
            lines += [f"  row {', '.join(numbers)}: {message}" for message, numbers in rows.items()]
            if kind.severity != "note" and (more := kind.rows - len(kind.examples)):
                lines.append(f"  And {counted(more, 'more row')} with this code. `check --all` lists each.")
        return lines

    def __str__(self) -> str:
        return "\n".join([*self.findings_text, *self.totals])
