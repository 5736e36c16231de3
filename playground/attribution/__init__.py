"""How likely a model message is, and which parts of its prompt make it so."""

from playground.attribution.explanation import Explanation, WeighedPart, explain
from playground.attribution.parts import Given, PromptPart
from playground.attribution.written import WrittenReply, find_span, first_unlikely, written_replies

__all__ = [
    "Explanation",
    "Given",
    "PromptPart",
    "WeighedPart",
    "WrittenReply",
    "explain",
    "find_span",
    "first_unlikely",
    "written_replies",
]
