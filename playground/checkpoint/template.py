"""A chat template, rendered by transformers' own Jinja environment."""

import ctypes
import hashlib
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jinja2
from transformers.utils import chat_template_utils

from playground import limits
from playground.checkpoint.revisions import BY_DIGEST, CURRENT, Revision
from playground.errors import PlaygroundError


class TemplateError(PlaygroundError):
    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(f"The template failed{f' at line {line}' if line else ''}: {cause}")
        self.cause, self.line = cause, line


@dataclass(frozen=True)
class Template:
    source: str
    special_tokens: Mapping[str, str] = field(hash=False)  # bos_token and the like, which templates print by name

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()[:12]

    @property
    def revision(self) -> Revision | None:
        """Which of Google's Gemma 4 templates this is, to the byte."""
        return BY_DIGEST.get(self.digest)

    @property
    def label(self) -> str:
        if not self.revision:
            return f"template {self.digest}"
        return f"template of {self.revision.date}, {'current' if self.revision is CURRENT else 'outdated'}"

    @cached_property
    def variables(self) -> frozenset[str]:
        """The names that it reads, such as `tools` and `enable_thinking`."""
        return frozenset(node.name for node in self._tree.find_all(jinja2.nodes.Name))

    @cached_property
    def literal_text(self) -> str:
        written = [node.data for node in self._tree.find_all(jinja2.nodes.TemplateData)]
        return "\0".join(written + [str(node.value) for node in self._tree.find_all(jinja2.nodes.Const)])

    @cached_property
    def takes_system(self) -> bool:
        return "\x01" in self._attempt([{"role": "system", "content": "\x01"}, {"role": "user", "content": "?"}])

    @cached_property
    def takes_parts(self) -> bool:
        """Whether content may be a list. Other templates raise, or print it as Python would."""
        return "\x01" in self._attempt([{"role": "user", "content": [{"type": "text", "text": "\x01"}]}])

    def render(self, messages: list[dict[str, Any]], **variables: Any) -> str:
        with _reported(), nullcontext() if self.revision else _deadline(limits.TEMPLATE_SECONDS):
            texts: list[str] = chat_template_utils.render_jinja_template(  # type: ignore[assignment]
                [messages], chat_template=self.source, **(dict(self.special_tokens) | variables)
            )[0]
        return texts[0]

    @cached_property
    def _tree(self) -> jinja2.nodes.Template:
        with _reported():
            environment: jinja2.Environment = chat_template_utils._compile_jinja_template(self.source).environment
            return environment.parse(self.source)

    def _attempt(self, messages: list[dict[str, Any]]) -> str:
        try:
            return self.render(messages)
        except TemplateError:
            return ""


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except jinja2.TemplateSyntaxError as error:
        raise TemplateError(str(error.message), error.lineno) from error
    except TimeoutError as error:
        raise PlaygroundError(f"The template did not finish within {limits.TEMPLATE_SECONDS} seconds.") from error
    except Exception as error:  # A template is a program, and can raise anything.
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
        raise TemplateError(str(error) or type(error).__name__, lines[-1] if lines else None) from error


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """Raise TimeoutError in this thread. Jinja has no limit of its own, and signals reach only the main thread."""
    target = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(TimeoutError)
    timer = threading.Timer(seconds, ctypes.pythonapi.PyThreadState_SetAsyncExc, target)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
