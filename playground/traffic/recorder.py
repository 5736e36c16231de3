"""The steps that a running playground has seen, in bounded memory."""

import lzma
import secrets
import sys
import threading
from collections import deque
from contextlib import suppress
from itertools import islice
from queue import SimpleQueue

from cachetools import FIFOCache

from playground import limits, workers
from playground.checks import Summary
from playground.errors import PlaygroundError
from playground.reading import Row
from playground.traffic import recording, worker
from playground.traffic.recording import Exchange
from playground.traffic.steps import CheckedStep
from playground.traffic.worker import RecordedStep, WorkerSettings

_STOPPED = "The recorder has stopped, and requests are only answered. Restart the playground."


class Recorder:
    """Takes exchanges without ever waiting, and lists them once they are checked.

    All the work is done by another process. In this one it would hold the interpreter's lock against the next request.
    """

    def __init__(self, settings: WorkerSettings) -> None:
        if settings.file:
            recording.prepare(settings.file)
        self._settings = settings
        self._lock = threading.Lock()
        self._outbox: SimpleQueue[Exchange | None] = SimpleQueue()
        self._outbox_bytes = 0
        self._sender: threading.Thread | None = None
        self._added = 0
        self._steps: deque[CheckedStep] = deque(maxlen=limits.MAX_STEPS)
        self._lines = FIFOCache[int, bytes](limits.STEPS_BYTES, len)  # Compressed, by the step's number
        self.id = secrets.token_hex(8)
        self.summary = Summary()
        self.problems: dict[str, None] = {}  # Why steps are missing from the list or the file

    @property
    def waiting(self) -> int:
        """How many steps have ended and are not listed yet."""
        return self._added - self.summary.rows

    def start(self) -> None:
        """Start the worker, which otherwise waits for the first step."""
        with self._lock:
            if not self._sender:
                self._sender = threading.Thread(target=self._run, daemon=True, name="traffic")
                self._sender.start()

    def close(self) -> None:
        """Return once every step that has ended is in the file."""
        if self._sender:
            self._outbox.put(None)
            self._sender.join()

    def add(self, exchange: Exchange) -> None:
        """Have an exchange recorded and checked."""
        self.start()
        if (size := _size(exchange)) > limits.MAX_STEP_BYTES:
            most = limits.megabytes(limits.MAX_STEP_BYTES)
            return self._report(f"A step of over {most} was answered but not recorded.")
        if self._outbox_bytes + size > limits.STEPS_BYTES:
            return self._report("Steps came faster than they could be recorded. Some were answered but not recorded.")
        with self._lock:
            self._outbox_bytes += size
            self._added += 1
        return self._outbox.put(exchange)

    def steps(self, after: int, count: int) -> list[CheckedStep]:
        """At most `count` steps, from the first whose number is above `after`."""
        with self._lock:
            start = max(after - (self.summary.rows - len(self._steps)), 0)
            return list(islice(self._steps, start, start + count))

    def totals(self) -> list[str]:
        """The counts of steps and tokens, a sentence each."""
        with self._lock:
            return self.summary.totals

    def row(self, number: int) -> Row:
        """A step, ready to be opened."""
        with self._lock:
            packed = self._lines.get(number)
        if packed:
            return recording.row_of(number, lzma.decompress(packed))
        if not 0 < number <= self.summary.rows:
            raise PlaygroundError(f"There is no step {number:,}.")
        where = f"Open {self._settings.file.name}." if self._settings.file else "--record FILE keeps every step."
        raise PlaygroundError(f"Step {number:,} has made room in memory for newer ones. {where}")

    def _run(self) -> None:
        try:
            self._send()
        except OSError:
            self._report(_STOPPED)

    def _send(self) -> None:
        with workers.start(worker.main, quiet=False) as process:
            assert process.stdin
            receiver = threading.Thread(target=self._receive, args=[process], daemon=True)
            receiver.start()
            workers.send(process.stdin, self._settings)
            while exchange := self._outbox.get():
                workers.send(process.stdin, exchange)
                with self._lock:
                    self._outbox_bytes -= _size(exchange)
            process.stdin.close()
            receiver.join()

    def _receive(self, process: workers.Process) -> None:
        with suppress(ValueError):  # The pipe is closed under it if sending fails.
            for result in workers.received(process.stdout):
                if isinstance(result, str):
                    self._report(result)
                else:
                    self._keep(result)
        if process.wait():
            self._report(_STOPPED)

    def _keep(self, result: RecordedStep) -> None:
        with self._lock:
            if len(result.packed_line) <= self._lines.maxsize:
                self._lines[result.step.row.number] = result.packed_line
            self._steps.append(result.step)
            self.summary.add(result.step.row)

    def _report(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems[problem] = None
            print(f"warning: {problem}", file=sys.stderr, flush=True)


def _size(exchange: Exchange) -> int:
    return len(exchange.request.content) + len(exchange.response.content)
