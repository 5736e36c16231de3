"""A chat template, and what can be told from it."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from jinja2 import nodes

from playground import limits
from playground.caching import cached_property
from playground.checkpoint import jinja, linear
from playground.checkpoint.hub import POCKET_FOLDER
from playground.checkpoint.jinja import TemplateError
from playground.checkpoint.revisions import BY_DIGEST, CURRENT, Revision
from playground.conversation import Json


@dataclass(frozen=True)
class Template:
    """A Jinja chat template, and what can be learnt by reading it or by trying it on small conversations."""

    source: str
    special_tokens: Mapping[str, str] = field(hash=False)  # bos_token and the like, which templates print by name

    def __post_init__(self) -> None:
        limits.refuse_above(len(self.source), limits.MAX_TEMPLATE_CHARACTERS, "characters in a template")

    @cached_property
    def digest(self) -> str:
        """The start of its source's SHA-256."""
        return hashlib.sha256(self.source.encode(errors="replace")).hexdigest()[:12]

    @property
    def revision(self) -> Revision | None:
        """Which of Google's Gemma 4 templates this is, to the byte."""
        return BY_DIGEST.get(self.digest)

    @cached_property
    def is_pockets(self) -> bool:
        """Whether this is the pocket model's template, to the byte."""
        return self.source == (POCKET_FOLDER / "chat_template.jinja").read_text(encoding="utf-8")

    @property
    def label(self) -> str:
        if not self.revision:
            return f"template {self.digest}"
        return f"template of {self.revision.date}, {'current' if self.revision is CURRENT else 'outdated'}"

    @cached_property
    def variables(self) -> frozenset[str]:
        """The names that it reads, such as `tools` and `enable_thinking`."""
        return frozenset(node.name for node in self._nodes if isinstance(node, nodes.Name))

    @cached_property
    def literal_text(self) -> str:
        """All the text and constants that are written in it."""
        written = [node.data for node in self._nodes if isinstance(node, nodes.TemplateData)]
        return "\0".join(written + [str(node.value) for node in self._nodes if isinstance(node, nodes.Const)])

    @cached_property
    def takes_system(self) -> bool:
        """Whether it prints a system message. Gemma 1 and 2's refuses one."""
        return "\x01" in self._attempt([{"role": "system", "content": "\x01"}, {"role": "user", "content": "?"}])

    @cached_property
    def takes_parts(self) -> bool:
        """Whether content may be a list. Other templates raise, or print it as Python would."""
        return "\x01" in self._attempt([{"role": "user", "content": [{"type": "text", "text": "\x01"}]}])

    @cached_property
    def reply_header(self) -> str:
        """The first line that it adds to ask for a reply, or "". The rest may open a thought, which history lacks."""
        question = [{"role": "user", "content": "?"}]
        without, asking = (self._attempt(question, add_generation_prompt=flag) for flag in (False, True))
        line = re.match(r"\s*(\S[^\n]*\n*)", asking[len(without) :]) if asking.startswith(without) else None
        return line[1] if line else ""

    def render(self, messages: list[Json], **variables: Any) -> str:
        """The template's output. One that is not Google's or the pocket model's runs in a bounded worker process."""
        variables = dict(self.special_tokens) | variables
        if self.revision:
            return jinja.render(self._linear_source, linear.annotated(messages), variables)
        return (jinja.render if self.is_pockets else jinja.render_apart)(self.source, messages, variables)

    @cached_property
    def _linear_source(self) -> str:
        return linear.rewritten(self.source)

    @cached_property
    def _nodes(self) -> list[nodes.Node]:
        return jinja.nodes(self.source)

    def _attempt(self, messages: list[Json], **variables: Any) -> str:
        try:
            return self.render(messages, **variables)
        except TemplateError:
            return ""
