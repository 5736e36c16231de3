"""The recorder's own process. One thread writes each step down, and another checks it, so a slow check loses nothing.

It reads pickled `WorkerSettings` and then `Exchange`s. It writes a `RecordedStep` for each, or the text of a problem.
It ends when its input closes, so it finishes the file even if the playground is killed.
"""

import lzma
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import psutil

from playground import limits, workers
from playground.checkpoint import Checkpoint, load
from playground.errors import PlaygroundError
from playground.traffic import recording
from playground.traffic.recording import Exchange
from playground.traffic.replay import ServerRenderer
from playground.traffic.steps import CheckedStep, StepChecker, unchecked_step


class WorkerSettings(NamedTuple):
    """The model that steps are checked against, the server that is asked for its rendering, and the file."""

    model: str
    server_url: str | None = None
    server_model: str | None = None
    file: Path | None = None


class RecordedStep(NamedTuple):
    """A checked step, and its line of the recording, compressed."""

    step: CheckedStep
    packed_line: bytes


def main() -> None:
    """Record and check exchanges until there are no more."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches both processes, and this one has to finish first.
    with suppress(psutil.AccessDenied):
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))  # The model and the proxy come first.
    output, lock = sys.stdout.buffer, threading.Lock()
    sys.stdout = sys.stderr

    def send(result: RecordedStep | str) -> None:
        with lock, suppress(OSError):
            workers.send(output, result)

    incoming = workers.received(sys.stdin.buffer)
    settings: WorkerSettings = next(incoming)
    checkpoint: Checkpoint | PlaygroundError
    try:
        checkpoint = load(settings.model)
    except PlaygroundError as error:
        checkpoint = error
    backlog = _Backlog(checkpoint, send)
    threading.Thread(target=backlog.check_all, daemon=True).start()
    renderer = None
    if settings.server_url and isinstance(checkpoint, Checkpoint):
        renderer = ServerRenderer(settings.server_url, settings.server_model, checkpoint)
    for exchange in incoming:
        line = _line(exchange, renderer)
        try:
            if settings.file:
                recording.append(settings.file, line)
        except PlaygroundError as error:
            send(f"{error} Steps are missing from it.")
        backlog.add(line)
    os._exit(0)  # Nobody is left to read what the other thread is checking.


def _line(exchange: Exchange, renderer: ServerRenderer | None) -> bytes:
    request = recording.request_data(exchange)
    if renderer and isinstance(request, dict) and exchange.metadata.status == 200:
        rendering = renderer.of_request(exchange.path, request)
        exchange.metadata = exchange.metadata.model_copy(update=rendering.model_dump(exclude_defaults=True))
    return recording.line_of(exchange, request)


class _Backlog:
    """The lines that wait to be checked. While they take too much memory, the oldest are listed unchecked."""

    def __init__(self, checkpoint: Checkpoint | PlaygroundError, send: Callable[[RecordedStep], None]) -> None:
        self._checker = StepChecker(checkpoint) if isinstance(checkpoint, Checkpoint) else checkpoint
        self._send = send
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._added_bytes = self._taken_bytes = 0  # Each is changed by one thread only.

    def add(self, line: bytes) -> None:
        packed = lzma.compress(line, preset=1)  # Its window is wide enough to find the server's prompt in the request.
        self._added_bytes += len(packed)
        self._lines.put(packed)

    def check_all(self) -> None:
        for number in count(1):
            packed = self._lines.get()
            self._taken_bytes += len(packed)
            self._send(RecordedStep(self._check(number, packed), packed))

    def _check(self, number: int, packed: bytes) -> CheckedStep:
        if isinstance(self._checker, PlaygroundError):
            return unchecked_step(number, str(self._checker))
        if self._added_bytes - self._taken_bytes > limits.UNCHECKED_STEPS_BYTES:
            return unchecked_step(number, "Steps came faster than they could be checked. Open it to check it.")
        try:
            return self._checker.check(recording.row_of(number, lzma.decompress(packed)))
        except Exception as error:  # Whatever one step does, the steps after it must still be listed.
            return unchecked_step(number, f"The check failed with {type(error).__name__}.")
