"""Running every question under every variant, several times."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from playground import limits
from playground.chat.generation import GenerationOptions
from playground.chat.tools import Toolbox
from playground.chat.turn import MAX_ROUNDS, Turn
from playground.checkpoint import Checkpoint
from playground.engines import Engine, Progress, Sampling, run_samples
from playground.errors import PlaygroundError
from playground.experiments.expectations import Expectation
from playground.experiments.questions import Question, up_to_last_question
from playground.experiments.results import ExperimentRun, ExperimentSummary
from playground.experiments.variants import Variant

_PARALLEL_REQUESTS = 32


@dataclass(frozen=True, kw_only=True)
class Arm:
    """A variant, with what runs it."""

    variant: Variant
    checkpoint: Checkpoint
    engine: Engine
    toolbox: Toolbox = field(default_factory=Toolbox)  # Without an answer here, a run ends at the call.
    sampling: Mapping[str, Any] = field(default_factory=dict)  # These overrule a question's own.
    thought_budget: int | None = None
    max_rounds: int = MAX_ROUNDS
    visitor: str = ""

    def turn(self, question: Question, stop: threading.Event) -> Turn:
        """The question under this variant, ready to run."""
        if question.document is None:
            raise PlaygroundError(question.error)
        sampling = Sampling.of(self.checkpoint, **{**question.sampling, **self.sampling})
        return Turn(
            document=self.variant.apply(question.document),
            checkpoint=self.checkpoint,
            engine=self.engine,
            options=GenerationOptions(
                sampling=sampling, thought_budget=self.thought_budget, visitor=self.visitor, notices=question.notices
            ),
            toolbox=self.toolbox,
            max_rounds=self.max_rounds,
            stop=stop,
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Experiment:
    """Variants × questions × samples. Iterate over it to run it: each run comes as it ends, in a fixed order.

    Seeds count up through the rows from the one that is set, or from 0, so the same experiment repeats.
    """

    arms: Sequence[Arm]
    questions: Sequence[Question]
    samples: int = 1
    expect: Sequence[Expectation] = ()
    keep: bool = True  # Whether to keep each run in `runs`, with all its tokens
    stop: threading.Event = field(default_factory=threading.Event)
    runs: list[ExperimentRun] = field(default_factory=list, init=False)
    summary: ExperimentSummary = field(default_factory=ExperimentSummary, init=False)

    def __post_init__(self) -> None:
        if self.samples < 1:
            raise PlaygroundError(f"samples cannot be {self.samples}: it must be at least 1.")
        limits.refuse_above(self.samples, limits.MAX_SAMPLES, "samples")
        limits.refuse_above(len(self.arms), limits.MAX_VARIANTS, "variants")
        limits.refuse_above(self.size, limits.MAX_RUNS, "runs (variants × questions × samples)")
        names = [arm.variant.name for arm in self.arms]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise PlaygroundError(f"Two variants are called {repeated[0]}. Give each a name of its own.")
        for arm in self.arms:
            Sampling.of(arm.checkpoint, **arm.sampling)  # A bad setting is an error now, and not one in every run.

    @property
    def size(self) -> int:
        """How many runs there are in all."""
        return len(self.arms) * len(self.questions) * self.samples

    @property
    def passed(self) -> bool:
        """Whether no run failed an expectation or ended in an error."""
        return not (self.summary.failed or self.summary.errors)

    def only_turn(self) -> Turn | None:
        """If this is just one conversation, run once and without a variant: that turn, ready to run."""
        is_plain = self.size == 1 and self.arms[0].variant.name is None
        return self.arms[0].turn(self.questions[0], self.stop) if is_plain else None

    def failures(self, question: Question, turn: Turn) -> list[str]:
        """A sentence for each expectation that a finished turn does not meet."""
        return [failure for each in question.expect or self.expect if (failure := each.failure(turn))]

    def __repr__(self) -> str:
        return str(self.summary)

    def __iter__(self) -> Iterator[ExperimentRun | Progress]:
        from playground.engines.servers import Server  # Slow to import

        # A variant at a time, since its questions share a model and often the start of their prompts.
        for arm in self.arms:
            for event in self._in_parallel(arm) if isinstance(arm.engine, Server) else self._in_batches(arm):
                if self.stop.is_set():  # A run that was cut short has neither passed nor failed.
                    return
                if isinstance(event, ExperimentRun):
                    self.summary.add(event.outcome)
                    self.runs += [event] if self.keep else []
                yield event

    def _in_batches(self, arm: Arm) -> Iterator[ExperimentRun | Progress]:
        for question in self.questions:
            seeds, runs = self._seeds(arm, question), {}
            for seed, event in run_samples(arm.engine, seeds, partial(self._run, arm, question)):
                if isinstance(event, ExperimentRun):
                    runs[seed] = event
                    while seeds and seeds[0] in runs:
                        yield runs.pop(seeds[0])
                        seeds = seeds[1:]
                elif isinstance(event, Progress) and seed == seeds[0]:
                    yield event

    def _in_parallel(self, arm: Arm) -> Iterator[ExperimentRun]:
        """A server makes its own batches, so it is kept busy with requests, whichever question they belong to."""

        def finish(question: Question, seed: int) -> ExperimentRun:
            return next(each for each in self._run(arm, question, arm.engine, seed) if isinstance(each, ExperimentRun))

        waiting: deque[Future[ExperimentRun]] = deque()
        threads = ThreadPoolExecutor(_PARALLEL_REQUESTS)
        try:
            for question in self.questions:
                for seed in self._seeds(arm, question):
                    waiting.append(threads.submit(finish, question, seed))
                    if len(waiting) >= 8 * _PARALLEL_REQUESTS:  # One long reply must not leave the others idle.
                        yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        except BaseException:
            self.stop.set()
            raise
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _seeds(self, arm: Arm, question: Question) -> Sequence[int]:
        """Each row has seeds of its own. With the same draws, like questions would pass or fail together."""
        first = (arm.sampling.get("seed") or 0) + (question.row - 1) * self.samples
        if "seed" not in arm.sampling:
            first = question.sampling.get("seed", first)
        return range(first, first + self.samples)

    def _run(self, arm: Arm, question: Question, engine: Engine, seed: int) -> Iterable[object]:
        """Yield the events of one turn, and last of all its `ExperimentRun`."""
        turn, error = None, None
        failures: list[str] = []
        try:
            turn = arm.turn(question, self.stop)
            turn.document, turn.engine = up_to_last_question(turn.document), engine
            turn.options = replace(turn.options, sampling=turn.options.sampling.with_seed(seed))
            yield from turn
            if not (error := turn.rounds[-1].error):
                failures = self.failures(question, turn)
        except PlaygroundError as raised:
            error = str(raised)
        yield ExperimentRun(
            row=question.row,
            variant=arm.variant.name,
            seed=seed,
            turn=turn if turn and turn.replies else None,
            expected=bool(question.expect or self.expect),
            failures=failures,
            error=error,
        )
