"""Other processes: starting one, talking to it in pickles, and ending a function there that takes too long.

A thread cannot be stopped in the middle of `9 ** 9 ** 9` or of a regular expression, and all that time it holds the
interpreter's lock against every other request.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from playground.errors import PlaygroundError

Result = TypeVar("Result")
Process = subprocess.Popen[bytes]

NICENESS = 10  # When all cores are busy, work of this priority gets a tenth as much time as other work.


def start(main: Callable[..., None], *arguments: int, quiet: bool = True) -> Process:
    """Run a module-level function in a new interpreter, with pipes to its standard input and output.

    Unlike multiprocessing, this neither forks nor imports the caller's script. `quiet` discards its standard error.
    It has a low priority, except on Windows, so that key presses come first.
    """
    code = f"from {main.__module__} import {main.__name__} as main; main(*{arguments})"
    if sys.platform != "win32":
        code = f"import os; os.nice({NICENESS}); {code}"
    # -P keeps the working directory's files from being imported, and the package is found where this one was.
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if quiet else None,
        env=os.environ | {"PYTHONPATH": path},
    )


def send(pipe: IO[bytes] | None, message: object) -> None:
    """Write one message to a pipe. Nothing is written if it cannot be pickled."""
    assert pipe
    pipe.write(pickle.dumps(message))
    pipe.flush()


def received(pipe: IO[bytes] | None) -> Iterator[Any]:
    """The messages that come through a pipe, until its other end closes."""
    assert pipe
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


class Workers:
    """At most `places` worker processes, started on demand and kept. On Linux each may take `memory` bytes."""

    def __init__(self, places: int, memory: int) -> None:
        self._places = threading.Semaphore(places)
        self._memory = memory
        # By parent, because a fork must not share them.
        self._idle: defaultdict[int, list[Process]] = defaultdict(list)

    def run(self, function: Callable[..., Result], *arguments: Any, seconds: float) -> Result:
        """Call a module-level function in a worker. Its PlaygroundError is raised here; TimeoutError if it is ended."""
        request = pickle.dumps((seconds, function, arguments))
        with self._places:
            worker = self._worker()
            assert worker.stdin and worker.stdout
            try:
                worker.stdin.write(request)
                worker.stdin.flush()
                result: Result | PlaygroundError = pickle.load(worker.stdout)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
                worker.communicate()
                raise TimeoutError from error
            self._idle[os.getpid()].append(worker)
        if isinstance(result, PlaygroundError):
            raise result
        return result

    def _worker(self) -> Process:
        with suppress(IndexError):
            while (idle := self._idle[os.getpid()].pop()).poll() is not None:
                idle.communicate()
            return idle
        return start(_serve, self._memory)


def _serve(memory: int) -> None:
    """The worker. It ends when its parent does, because its input then closes."""
    request = pickle.load(sys.stdin.buffer)  # This imports the function's module, which no limit should count.
    if sys.platform == "linux":
        import resource

        import psutil

        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + memory,) * 2)
    while True:
        seconds, function, arguments = request
        faulthandler.dump_traceback_later(seconds, exit=True)  # Its thread needs no lock of the interpreter's.
        try:
            result = function(*arguments)
        except PlaygroundError as error:
            result = error
        faulthandler.cancel_dump_traceback_later()
        send(sys.stdout.buffer, result)
        del result  # An error's traceback holds all that the function made.
        request = pickle.load(sys.stdin.buffer)
