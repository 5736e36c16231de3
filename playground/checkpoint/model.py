"""What is known of a model without its weights."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from playground import syntax
from playground.caching import cached_property
from playground.checkpoint.hub import POCKET_FOLDER
from playground.checkpoint.template import Template
from playground.checkpoint.vocabulary import Vocabulary
from playground.conversation import MediaKind
from playground.conversation.media import MediaHandler
from playground.syntax import Format

Value = TypeVar("Value")

TOY_NOTICE = "The pocket model is a toy with its own vocabulary. It is not Google's model, and its IDs are not Gemma's."


@dataclass(frozen=True, kw_only=True, eq=False)
class Checkpoint:
    """A model without its weights: its tokenizer, chat template, configuration and media handlers. `load` makes one."""

    name: str
    path: Path  # A folder, or a GGUF file
    vocabulary: Vocabulary
    special_tokens: Mapping[str, str]
    template: Template | None  # A base model has none.
    config: Mapping[str, Any]
    generation_config: Mapping[str, Any]
    media: Mapping[MediaKind, MediaHandler[Any]]
    base: "Checkpoint | None" = None  # If this is an adapter, the model that it applies to
    _derived: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False, repr=False)

    def derived(self, make: Callable[["Checkpoint"], Value]) -> Value:
        """`make(self)`, worked out once and freed with this checkpoint. `make` is the key, so give a named function.

        This is how later layers keep what they know of a checkpoint, a whole cache included.
        """
        if make not in self._derived:
            self._derived.setdefault(make, make(self))
        value: Value = self._derived[make]
        return value

    def with_template(self, source: str) -> "Checkpoint":
        """The same model with another chat template."""
        return replace(self, template=Template(source, self.special_tokens))

    @cached_property
    def is_toy(self) -> bool:
        """Whether this is the pocket model, or an adapter for it."""
        return (self.base or self).path.resolve() == POCKET_FOLDER.resolve()

    @property
    def template_label(self) -> str:
        if not self.template:
            return "no template"
        return "the pocket model's own template" if self.is_toy and not self.template.revision else self.template.label

    @cached_property
    def format(self) -> Format:
        """Which generation of Gemma's turn markers its vocabulary has, if any."""
        return next((key for key, turn in syntax.TURNS.items() if turn.opener in self.vocabulary.added), Format.OTHER)

    @cached_property
    def controls(self) -> dict[str, int]:
        """Control tokens as transformers defines them: special ones, and other added ones that the template writes."""
        ordinary = {text for text in self.vocabulary.added if text not in self.vocabulary.special and text.strip()}
        written = {text for text in ordinary if self.template and text in self.template.literal_text}
        return {
            text: index for text, index in self.vocabulary.added.items() if text in self.vocabulary.special | written
        }

    @cached_property
    def control_pattern(self) -> re.Pattern[str]:
        """Matches the spelling of any of its control tokens."""
        return re.compile("|".join(map(re.escape, sorted(self.controls, key=len, reverse=True))) or "(?!)")

    @cached_property
    def is_control(self) -> NDArray[np.bool_]:
        """For each ID, whether it is a control token."""
        table = np.zeros(self.vocabulary.size, np.bool_)
        table[list(self.controls.values())] = True
        return table

    @property
    def context_length(self) -> int | None:
        length: int | None = (self.config.get("text_config") or self.config).get("max_position_embeddings")
        # Gemma 3's files leave out what equals the default of transformers' config class.
        return length or (131_072 if self.config.get("model_type") in ("gemma3", "gemma4") else None)

    @property
    def declared_stop_ids(self) -> frozenset[int]:
        """The IDs at which the model's own files say that generation stops."""
        declared = (self.generation_config or self.config).get("eos_token_id")
        if declared is None:
            declared = self.vocabulary.added.get(self.special_tokens.get("eos_token", ""), [])
        return frozenset([declared] if isinstance(declared, int) else declared)

    @cached_property
    def stop_ids(self) -> frozenset[int]:
        """The declared stops, and those of the format, which a merge or a conversion often loses."""
        stops = syntax.TURNS[self.format].stops if self.format in syntax.TURNS else ()
        return self.declared_stop_ids | {self.controls[text] for text in stops if text in self.controls}

    def unsupported_reason(self, switch: str) -> str | None:
        """Why `tools`, `enable_thinking` or `preserve_thinking` would do nothing here, if so."""
        if not self.template:
            return "This is a base model: it has no chat template."
        if switch in self.template.variables:
            return None
        feature = {"tools": "tool tokens", "enable_thinking": "thinking"}.get(switch, switch)
        if self.format is Format.GEMMA3:
            return f"The format of Gemma 1 to 3 has no {feature}."
        return f"This model's template has no {feature}."
