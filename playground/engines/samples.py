"""Several replies to one prompt, side by side."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import islice
from queue import Empty, SimpleQueue
from typing import TypeVar

from playground.engines.protocol import MAX_BATCH, Engine, Event, Notice, Request, Requirements, Sampled, ScoreRequest
from playground.engines.weights import POLL_SECONDS
from playground.errors import PlaygroundError

Step = TypeVar("Step")


def run_samples(
    engine: Engine, seeds: Sequence[int], run: Callable[[Engine, int], Iterable[Step]]
) -> Iterator[tuple[int, Step]]:
    """Do `run(engine, seed)` for each seed, taking turns, and yield each of their steps with its seed.

    A run is written as if it were alone, such as `Turn(engine=engine, …)` with that seed. The runs must begin with the
    same request but for the seed, and those first replies are written as one batch. What a run asks for later, as after
    a tool's result, is written afterwards, one run at a time, so that each finds its prefix in the cache.
    """
    for first in range(0, len(seeds), MAX_BATCH):
        group = seeds[first : first + MAX_BATCH]
        with closing(_Batch(engine, group)) as batch:
            runs = [iter(run(_Member(batch, sample), seed)) for sample, seed in enumerate(group)]
            turns = deque(range(len(group)))
            while turns:
                sample = turns.popleft()
                for step in islice(runs[sample], 1):
                    yield group[sample], step
                    if sample not in batch.finished:
                        turns.append(sample)
        for seed, steps in zip(group, runs, strict=True):
            yield from ((seed, step) for step in steps)


class _Batch:
    """One request for several seeds, whose events are dealt out to a queue for each."""

    def __init__(self, engine: Engine, seeds: Sequence[int]) -> None:
        self.engine, self._seeds = engine, seeds
        self.finished: set[int] = set()  # The samples that have stopped reading
        self._queues: list[deque[Event]] = [deque() for _ in seeds]
        self._events: Generator[Event] | None = None
        self._error: PlaygroundError | None = None

    def reply(self, sample: int, request: Request, stop: threading.Event) -> Iterator[Event]:
        """The events of one sample. Whichever asks first starts them all."""
        self._events = self._events or self._generate(request, stop)
        queue, remaining = self._queues[sample], request.sampling.max_tokens
        while remaining:
            while not queue and (event := next(self._events, None)):
                owner = event.sample if isinstance(event, Sampled | Notice) else None
                for each in self._queues if owner is None else [self._queues[owner]]:
                    each.append(event)
            if not queue:
                if self._error:
                    raise self._error
                return
            yield (event := queue.popleft())
            if isinstance(event, Sampled):
                remaining = 0 if event.id in request.prompt.checkpoint.stop_ids else remaining - 1

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _generate(self, request: Request, stop: threading.Event) -> Generator[Event]:
        try:
            yield from self.engine.generate(replace(request, seeds=self._seeds), stop)
        except PlaygroundError as error:
            self._error = error  # For every sample that is not finished


class _Member:
    """The engine as one sample sees it: its first reply comes from the batch."""

    def __init__(self, batch: _Batch, sample: int) -> None:
        self._batch, self._sample, self._begun = batch, sample, False
        self.scoring_obstacle = batch.engine.scoring_obstacle

    @property
    def label(self) -> str:
        return self._batch.engine.label

    def requirements(self) -> Requirements:
        return self._batch.engine.requirements()

    def score(self, request: ScoreRequest, stop: threading.Event) -> Iterator[Event]:
        return self._batch.engine.score(request, stop)

    def generate(self, request: Request, stop: threading.Event) -> Iterator[Event]:
        begun, self._begun = self._begun, True
        try:
            yield from (
                self._batch.engine.generate(request, stop) if begun else self._batch.reply(self._sample, request, stop)
            )
        finally:
            self._batch.finished.add(self._sample)


def in_parallel(
    generate: Callable[[Request, threading.Event], Iterable[Event]], request: Request, stop: threading.Event
) -> Iterator[Event]:
    """Do `generate` for each of a request's seeds, in threads, and merge the events. The first failure ends all."""
    events: SimpleQueue[Event | Exception | None] = SimpleQueue()
    ended = threading.Event()

    def work(sample: int, single: Request) -> None:
        try:
            for event in generate(single, ended):
                events.put(replace(event, sample=sample) if isinstance(event, Sampled | Notice) else event)
        except Exception as error:  # It is raised again below.
            events.put(error)
        events.put(None)

    threads = ThreadPoolExecutor(MAX_BATCH)
    for sample, sampling in enumerate(request.samples):
        threads.submit(work, sample, replace(request, sampling=sampling, seeds=()))
    try:
        running = len(request.samples)
        while running and not stop.is_set():
            try:
                event = events.get(timeout=POLL_SECONDS)
            except Empty:
                continue
            if isinstance(event, Exception):
                raise event
            if event is None:
                running -= 1
            else:
                yield event
    finally:
        ended.set()
        threads.shutdown(wait=False, cancel_futures=True)
