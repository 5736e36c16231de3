"""One run of an experiment, and what many add up to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from playground.chat.turn import Turn
from playground.checks.finding import counted
from playground.conversation import Json
from playground.experiments import statistics
from playground.experiments.statistics import Count


class RunFigures(NamedTuple):
    """As much of a run as the summary needs."""

    row: int
    variant: str | None
    passed: bool | None  # None if nothing was expected of it
    error: bool = False
    greedy: bool = False  # If so, every seed gives the same reply.
    tokens: int = 0
    thought_tokens: int = 0
    cut: bool = False  # Whether a limit ended its thought or its answer
    seconds: float = 0


@dataclass(frozen=True, kw_only=True)
class ExperimentRun:
    """One question, under one variant, with one seed."""

    row: int
    variant: str | None
    seed: int | None
    turn: Turn | None = None  # None if it could not be started
    expected: bool = False  # Whether anything was expected of it
    failures: Sequence[str] = ()  # A sentence for each expectation that it did not meet
    error: str | None = None

    @property
    def passed(self) -> bool | None:
        """Whether it met all its expectations. None if there were none."""
        return not (self.failures or self.error) if self.expected else None

    @property
    def outcome(self) -> RunFigures:
        if self.error or not self.turn:
            return RunFigures(self.row, self.variant, self.passed, error=True)
        rounds = self.turn.rounds
        return RunFigures(
            self.row,
            self.variant,
            self.passed,
            greedy=not self.turn.options.sampling.temperature or self.turn.options.sampling.top_k == 1,
            tokens=sum(len(each.tokens) for each in rounds),
            thought_tokens=sum(each.thought_tokens for each in rounds),
            cut=any(each.thought_was_cut or each.ending in ("length", "context") for each in rounds),
            seconds=sum(each.seconds for each in rounds),
        )


@dataclass(kw_only=True)
class VariantSummary:
    """The totals of one variant. A run that failed with an error counts in `errors` and nowhere else."""

    name: str | None
    errors: int = 0
    outcomes: list[RunFigures] = field(default_factory=list)

    @property
    def count(self) -> Count:
        """The passes among the runs of which something was expected."""
        judged = [each.passed for each in self.outcomes if each.passed is not None]
        return Count(sum(judged), len(judged))

    @property
    def evidence(self) -> dict[int, Count]:
        """The same for each row. Greedy runs of a row are all alike, so only one of them counts."""
        judged = [each for each in self.outcomes if each.passed is not None]
        distinct = [*(each for each in judged if not each.greedy), *{e.row: e for e in judged if e.greedy}.values()]
        runs, passes = Counter(each.row for each in distinct), Counter(each.row for each in distinct if each.passed)
        return {row: Count(passes[row], count) for row, count in runs.items()}

    @property
    def interval(self) -> tuple[float, float] | None:
        """The range in which its true pass rate on these questions lies, at 95%."""
        counts = self.evidence.values()
        return statistics.interval(Count(*map(sum, zip(*counts, strict=True)))) if counts else None

    def mean(self, figure: str) -> float:
        """The mean of `tokens`, `thought_tokens` or `seconds`."""
        return sum(getattr(each, figure) for each in self.outcomes) / len(self.outcomes) if self.outcomes else 0.0

    @property
    def sentences(self) -> list[str]:
        """Its pass rate, its cost, and whatever makes those figures less than they seem."""
        (passed, judged), said = self.count, []
        if bounds := self.interval:
            low, high = bounds
            said.append(
                f"{passed:,} of {judged:,} passed: {passed / judged:.0%} (95% interval {low:.0%} to {high:.0%})."
            )
        if self.outcomes:
            cost = f"{self.mean('tokens'):,.1f} tokens, {self.mean('thought_tokens'):,.1f} of them thought"
            said.append(f"Mean of {counted(len(self.outcomes), 'run')}: {cost}, in {self.mean('seconds'):.2f} s.")
        if judged and (unjudged := len(self.outcomes) - judged):
            said.append(f"{counted(unjudged, 'run')} had no expectation.")
        if cut := sum(each.cut for each in self.outcomes):
            said.append(f"{cut:,} cut short by the thought budget or the length limit.")
        if self.errors:
            said.append(f"{counted(self.errors, 'run')} ended in an error.")
        return said

    def as_json(self) -> Json:
        passed, judged = self.count
        return {
            "variant": self.name,
            "runs": len(self.outcomes) + self.errors,
            "passed": passed,
            "failed": judged - passed,
            "errors": self.errors,
            "pass_rate": passed / judged if judged else None,
            "interval": self.interval,
            **{f"mean_{figure}": self.mean(figure) for figure in ("tokens", "thought_tokens", "seconds")},
        }


class Difference(NamedTuple):
    """Two variants on the questions that both have run. It is `real` if chance is an unlikely explanation."""

    ahead: str | None
    behind: str | None
    p_value: float
    real: bool


@dataclass
class ExperimentSummary:
    """The totals of each variant, and which of their differences the samples can show."""

    variants: dict[str | None, VariantSummary] = field(default_factory=dict)

    def add(self, outcome: RunFigures) -> None:
        """Count one more run."""
        variant = self.variants.setdefault(outcome.variant, VariantSummary(name=outcome.variant))
        if outcome.error:
            variant.errors += 1
        else:
            variant.outcomes.append(outcome)

    @property
    def failed(self) -> int:
        """How many runs did not meet an expectation."""
        return sum(each.count.runs - each.count.passed for each in self.variants.values())

    @property
    def errors(self) -> int:
        return sum(each.errors for each in self.variants.values())

    @property
    def differences(self) -> list[Difference]:
        """Every pair of variants. More pairs give chance more tries, so each then needs a smaller p-value."""
        evidence = {name: counts for name, each in self.variants.items() if (counts := each.evidence)}
        pairs, found = list(combinations(evidence, 2)), []
        for first, second in pairs:
            shared = [
                (count, evidence[second][row]) for row, count in evidence[first].items() if row in evidence[second]
            ]
            surplus, p_value = statistics.compare(shared)
            ahead, behind = (first, second) if surplus >= 0 else (second, first)
            found.append(Difference(ahead, behind, p_value, p_value < statistics.LEVEL / len(pairs)))
        return found

    @property
    def conclusions(self) -> list[str]:
        """What can be said of the variants' pass rates, a sentence each."""
        differences = self.differences
        said = [
            f"On these questions, {each.ahead} passes more often than {each.behind} (p = {each.p_value:.1g})."
            for each in differences
            if each.real
        ]
        if len(said) < len(differences):
            said.append(f"Any {'other ' if said else ''}difference in these samples may be chance.")
        greedy = Counter((e.variant, e.row) for each in self.variants.values() for e in each.outcomes if e.greedy)
        if max(greedy.values(), default=0) > 1:
            said.append("Greedy decoding gives every seed the same reply, so such samples count as one.")
        return said

    def as_json(self) -> Json:
        """The `summary` of `run --json`."""
        variants = [each.as_json() for each in self.variants.values()]
        totals = {key: sum(each[key] for each in variants) for key in ("runs", "passed", "failed", "errors")}
        return totals | {"variants": variants, "differences": [each._asdict() for each in self.differences]}

    def __str__(self) -> str:
        lines = [
            " ".join([f"{name}:", *each.sentences] if name else each.sentences) for name, each in self.variants.items()
        ]
        return "\n".join([*lines, *self.conclusions])
