"""What opening gives: the document, and an account of all that was changed on the way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from playground.conversation.document import Document

_PLACES_NAMED = 4


@dataclass(frozen=True, kw_only=True)
class Conversion:
    code: str
    message: str
    warning: bool = False  # Given the same file, transformers would refuse it or render it differently.


@dataclass(frozen=True, kw_only=True)
class Opened:
    document: Document
    conversions: Sequence[Conversion] = ()
    request: Mapping[str, Any] = field(default_factory=dict)  # What else the file said: model, stops, sampling


class ConversionLog:
    """Gathers conversions. One that recurs is listed once, with its places."""

    def __init__(self) -> None:
        self.own_shape = True  # Whether the file is one that somebody would hand to transformers as it is
        self.for_server = False  # Whether it has settings that only a request to a server has
        self._places: dict[tuple[str, str, bool], dict[str, None]] = {}

    def note(self, code: str, message: str, place: str = "") -> None:
        self._places.setdefault((code, message, False), {})[place] = None

    def warn(self, code: str, message: str, otherwise: str, place: str = "") -> None:
        """`otherwise` says what transformers does with the unconverted file."""
        text = f"{message} {otherwise}" if self.own_shape else message
        self._places.setdefault((code, text, self.own_shape), {})[place] = None

    def conversions(self) -> list[Conversion]:
        return [
            Conversion(code=code, message=_listed([place for place in places if place]) + message, warning=warning)
            for (code, message, warning), places in self._places.items()
        ]


def _listed(places: list[str]) -> str:
    more = f" and {len(places) - _PLACES_NAMED:,} more" if len(places) > _PLACES_NAMED else ""
    text = "; ".join(places[:_PLACES_NAMED]) + more
    return f"{text[:1].upper()}{text[1:]}: " if places else ""
