"""The pocket model in a process of its own, for the page.

So small a model spends its time in Python, and importing torch takes seconds. In the server's process, both would take
turns with every key press.
"""

import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from playground import memory, workers
from playground.checkpoint import POCKET, load
from playground.engines.job import ReplyJob, ScoreJob
from playground.engines.local import explain_model_errors
from playground.engines.protocol import Event, Progress, Request, Requirements, Sampling, ScoreRequest
from playground.engines.weights import POLL_SECONDS
from playground.errors import PlaygroundError

if TYPE_CHECKING:
    from playground.engines.decoder import Decoder

Order = tuple[int, ReplyJob | ScoreJob | None]  # A run's number, and its job or None to end it
Answer = Event | PlaygroundError | None  # None ends a run.


class PocketProcess:
    """An engine for the pocket model. Its process starts on demand, again if it died, and ends with this one."""

    label = "CPU, float32"
    scoring_obstacle = None

    def __init__(self) -> None:
        self._child: _Child | None = None
        self._lock = threading.Lock()

    def start(self) -> "_Child":
        """Have the model loaded, without waiting for it."""
        with self._lock:
            if not self._child or self._child.process.poll() is not None:
                self._child = _Child()
            return self._child

    def requirements(self) -> Requirements:
        return Requirements()

    def generate(self, request: Request, stop: threading.Event) -> Iterator[Event]:
        yield from self._run(ReplyJob.of(request), stop)

    def score(self, request: ScoreRequest, stop: threading.Event) -> Iterator[Event]:
        yield from self._run(ScoreJob.of(request), stop)

    def _run(self, job: ReplyJob | ScoreJob, stop: threading.Event) -> Iterator[Event]:
        child = self.start()
        if not child.loaded:
            yield Progress(stage="load", done=0, total=0)
        with explain_model_errors(POCKET):
            yield from child.run(job.portable(), stop)


class _Child:
    """The process, as its parent sees it. Orders and answers travel as pickles, each with the number of its run."""

    def __init__(self) -> None:
        self.process = workers.start(_serve)
        self.loaded = False
        self._numbers = count(1)
        self._runs: dict[int, SimpleQueue[Answer]] = {}
        self._sending = threading.Lock()
        threading.Thread(target=self._receive, daemon=True).start()

    def run(self, job: ReplyJob | ScoreJob, stop: threading.Event) -> Iterator[Event]:
        number = next(self._numbers)
        answers = self._runs[number] = SimpleQueue()
        self._send((number, job))
        try:
            while not stop.is_set():
                try:
                    answer = answers.get(timeout=POLL_SECONDS)
                except Empty:
                    if self.process.poll() is None:
                        continue
                    raise PlaygroundError("The pocket model's process ended. Run again to restart it.") from None
                if isinstance(answer, PlaygroundError):
                    raise answer
                if answer is None:
                    return
                yield answer
        finally:
            del self._runs[number]
            self._send((number, None))

    def _send(self, order: Order) -> None:
        with self._sending, suppress(OSError):  # If the process has ended, `run` says so.
            workers.send(self.process.stdin, order)

    def _receive(self) -> None:
        for number, answer in workers.received(self.process.stdout):
            self.loaded = True
            if answers := self._runs.get(number):
                answers.put(answer)


def _serve() -> None:
    """The process itself. Its runs take turns, step by step."""
    output, sys.stdout = sys.stdout.buffer, sys.stderr
    orders: SimpleQueue[Order | None] = SimpleQueue()

    def listen() -> None:
        for order in workers.received(sys.stdin.buffer):
            orders.put(order)
        orders.put(None)

    threading.Thread(target=listen, daemon=True).start()
    # The first run of a model is slow in itself, so it is one that nobody waits for.
    runs = {0: _answers(ReplyJob(ids=[0, 0], samples=[Sampling(max_tokens=2)], visitor="warm-up"))}
    while True:
        while not runs or not orders.empty():
            if (order := orders.get()) is None:
                return
            number, job = order
            if job:
                runs[number] = _answers(job)
            elif number in runs:
                runs.pop(number).close()
        for number, answers in list(runs.items()):
            workers.send(output, (number, answer := next(answers, None)))
            if answer is None:
                del runs[number]


def _answers(job: ReplyJob | ScoreJob) -> Generator[Answer]:
    try:
        with explain_model_errors(POCKET):
            yield from _decoder().run(job)
    except PlaygroundError as error:
        yield error


@cache
def _decoder() -> "Decoder":
    with memory.importing():
        from playground.engines.decoder import Decoder
        from playground.engines.network import load_model

        return Decoder(load_model(load(POCKET)))
