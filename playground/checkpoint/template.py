"""A chat template, and what can be told from it."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from jinja2 import nodes

from playground import limits
from playground.caching import cached_property
from playground.checkpoint import jinja
from playground.checkpoint.hub import POCKET_FOLDER
from playground.checkpoint.jinja import TemplateError
from playground.checkpoint.revisions import BY_DIGEST, CURRENT, Revision


@dataclass(frozen=True)
class Template:
    source: str
    special_tokens: Mapping[str, str] = field(hash=False)  # bos_token and the like, which templates print by name

    def __post_init__(self) -> None:
        limits.refuse_above(len(self.source), limits.MAX_TEMPLATE_CHARACTERS, "characters in a template")

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.source.encode(errors="replace")).hexdigest()[:12]

    @property
    def revision(self) -> Revision | None:
        """Which of Google's Gemma 4 templates this is, to the byte."""
        return BY_DIGEST.get(self.digest)

    @cached_property
    def is_pockets(self) -> bool:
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
        written = [node.data for node in self._nodes if isinstance(node, nodes.TemplateData)]
        return "\0".join(written + [str(node.value) for node in self._nodes if isinstance(node, nodes.Const)])

    @cached_property
    def takes_system(self) -> bool:
        return "\x01" in self._attempt([{"role": "system", "content": "\x01"}, {"role": "user", "content": "?"}])

    @cached_property
    def takes_parts(self) -> bool:
        """Whether content may be a list. Other templates raise, or print it as Python would."""
        return "\x01" in self._attempt([{"role": "user", "content": [{"type": "text", "text": "\x01"}]}])

    def render(self, messages: list[dict[str, Any]], **variables: Any) -> str:
        variables = dict(self.special_tokens) | variables
        if self.revision:
            return jinja.render(self._linear_source, messages, variables | {"reach": _reach(messages)})
        return (jinja.render if self.is_pockets else jinja.render_apart)(self.source, messages, variables)

    @cached_property
    def _linear_source(self) -> str:
        """Google's templates scan from each message for one that is not a tool's, then idle through all the rest."""
        return re.sub(r"range\(loop\.index0 [^)]*\)", r"\g<0>[:reach]", self.source)

    @cached_property
    def _nodes(self) -> list[nodes.Node]:
        return jinja.nodes(self.source)

    def _attempt(self, messages: list[dict[str, Any]]) -> str:
        try:
            return self.render(messages)
        except TemplateError:
            return ""


def _reach(messages: list[dict[str, Any]]) -> int:
    """The furthest that any message lies from the nearest one that is not a tool's."""
    runs = groupby(message["role"] == "tool" for message in messages)
    return 1 + max((len(list(run)) for of_tools, run in runs if of_tools), default=0)
