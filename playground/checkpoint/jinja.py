"""Running a template in transformers' own Jinja environment, in this process or in one that is bounded.

A template is a program. Jinja's sandbox keeps it from files and the network, but not from looping or filling the
memory, and a thread cannot be stopped in the middle of `9 ** 9 ** 9`.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import jinja2
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from transformers.utils import chat_template_utils

from playground import limits
from playground.conversation import Json
from playground.errors import PlaygroundError

_PLACES = threading.Semaphore(4)
_IDLE: defaultdict[int, list["subprocess.Popen[bytes]"]] = defaultdict(list)  # By parent: a fork must not share them.


class TemplateError(PlaygroundError):
    """A chat template failed, at `line` of its source if that is known."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause, line)
        self.cause, self.line = cause, line

    def __str__(self) -> str:
        return f"The template failed{f' at line {self.line}' if self.line else ''}: {self.cause}"


class _GenerationTag(Extension):
    """Lets a template with transformers' `{% generation %}` blocks be parsed."""

    tags = {"generation"}  # noqa: RUF012  Jinja declares it as an instance's.

    def parse(self, parser: Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def nodes(source: str) -> list[jinja2.nodes.Node]:
    """Every node of a template's syntax tree. Parsing runs nothing, where compiling would work out the constants."""
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, loopcontrols])
    with _reported():
        return list(environment.parse(source).find_all(jinja2.nodes.Node))


def render(source: str, messages: list[Json], variables: Json) -> str:
    """Render a template in this process, exactly as transformers does."""
    with _reported():
        texts: list[str] = chat_template_utils.render_jinja_template(  # type: ignore[assignment]
            [messages], chat_template=source, **variables
        )[0]
    limits.refuse_above(len(texts[0]), limits.MAX_CHARACTERS, "characters")
    return texts[0]


def render_apart(source: str, messages: list[Json], variables: Json) -> str:
    """`render` in a worker, which is kept for the next call unless the template ends it."""
    request = pickle.dumps((limits.TEMPLATE_SECONDS, source, messages, variables))
    with _PLACES:
        worker = _worker()
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(request)
            worker.stdin.flush()
            result: str | PlaygroundError = pickle.load(worker.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            worker.communicate()
            raise PlaygroundError(f"The template did not finish within {limits.TEMPLATE_SECONDS} seconds.") from error
        _IDLE[os.getpid()].append(worker)
    if isinstance(result, PlaygroundError):
        raise result
    return result


def _worker() -> "subprocess.Popen[bytes]":
    with suppress(IndexError):
        while (idle := _IDLE[os.getpid()].pop()).poll() is not None:
            idle.communicate()
        return idle
    command = [sys.executable, "-c", f"from {__name__} import _serve; _serve()"]
    pipe, root = subprocess.PIPE, Path(__file__).parents[2]
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=root)


def _serve() -> None:
    """The worker. It ends when its parent does, because its input then closes."""
    if sys.platform == "linux":
        import resource

        import psutil

        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + limits.TEMPLATE_BYTES,) * 2)
    while True:
        seconds, *arguments = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(seconds, exit=True)  # Its thread needs no lock of the interpreter's.
        try:
            result: str | PlaygroundError = render(*arguments)
        except PlaygroundError as error:
            result = error
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        del result  # An error's traceback holds all that the template made.


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except jinja2.TemplateSyntaxError as error:
        raise TemplateError(str(error.message), error.lineno) from error
    except MemoryError as error:
        raise PlaygroundError("The template ran out of memory.") from error
    except Exception as error:  # A template can raise anything.
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
        raise TemplateError((str(error) or type(error).__name__)[:1000], lines[-1] if lines else None) from error
