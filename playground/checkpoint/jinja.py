"""Running a template in transformers' own Jinja environment, in this process or in one that is bounded.

A template is a program. Jinja's sandbox keeps it from files and the network, but not from looping or filling the
memory.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import jinja2
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from transformers.utils import chat_template_utils

from playground import limits
from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.workers import Workers

_WORKERS = Workers(places=4, memory=limits.TEMPLATE_BYTES)


class TemplateError(PlaygroundError):
    """A chat template failed, at `line` of its source if that is known."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause, line)
        self.cause, self.line = cause, line

    def __str__(self) -> str:
        return f"The template failed{f' at line {self.line}' if self.line else ''}: {self.cause}"


class _GenerationTag(Extension):
    """Lets a template with transformers' `{% generation %}` blocks be parsed."""

    tags = {"generation"}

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
    try:
        return _WORKERS.run(render, source, messages, variables, seconds=limits.TEMPLATE_SECONDS)
    except TimeoutError as error:
        raise PlaygroundError(f"The template did not finish within {limits.TEMPLATE_SECONDS} seconds.") from error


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
