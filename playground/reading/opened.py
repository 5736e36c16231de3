"""What opening gives: the document, and an account of all that was changed on the way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from playground.conversation.document import Document
from playground.reading.reply import RecordedReply

Kind = Literal["conversation", "request", "prompt", "reply", "exchange", "recording", "dataset", "tools", "template"]

_PLACES_NAMED = 4


@dataclass(frozen=True, kw_only=True)
class Conversion:
    """One thing that opening changed, left out or had to assume."""

    code: str
    message: str
    warning: bool = False  # Given the same file, transformers would refuse it or render it differently.


@dataclass(frozen=True, kw_only=True)
class Opened:
    """One input, or one row of a file, once it is read."""

    document: Document  # Without `has_prompt`, only something to show: the reply itself, or a sample for the template
    kind: Kind = "conversation"  # What it was taken for. Only a whole file is a "dataset" or a "recording".
    format: str = "a conversation"  # The same for a person, such as "an Ollama request"
    conversions: Sequence[Conversion] = ()
    request: Mapping[str, Any] = field(default_factory=dict)  # What else the file said: model, stops, sampling
    reply: RecordedReply | None = None
    template: str | None = None  # The source of a pasted chat template

    @property
    def has_prompt(self) -> bool:
        """Whether `document` is something that a model was, or would be, given."""
        return self.kind not in ("reply", "template")


class ConversionLog:
    """Gathers conversions. One that recurs is listed once, with its places."""

    def __init__(self) -> None:
        self.own_shape = True  # Whether the file is one that somebody would hand to transformers as it is
        self.for_server = False  # Whether it has settings that only a request to a server has
        self._places: dict[tuple[str, str, bool], dict[str, None]] = {}

    def note(self, code: str, message: str, place: str = "") -> None:
        """Record a change that makes no difference to the model."""
        self._places.setdefault((code, message, False), {})[place] = None

    def warn(self, code: str, message: str, otherwise: str, place: str = "") -> None:
        """Record a change that a file in transformers' shape needs. `otherwise` says what it does without."""
        text = f"{message} {otherwise}" if self.own_shape else message
        self._places.setdefault((code, text, self.own_shape), {})[place] = None

    def conversions(self) -> list[Conversion]:
        """All that was recorded, in order."""
        return [
            Conversion(code=code, message=_listed([place for place in places if place]) + message, warning=warning)
            for (code, message, warning), places in self._places.items()
        ]


def _listed(places: list[str]) -> str:
    more = f" and {len(places) - _PLACES_NAMED:,} more" if len(places) > _PLACES_NAMED else ""
    text = "; ".join(places[:_PLACES_NAMED]) + more
    return f"{text[:1].upper()}{text[1:]}: " if places else ""
