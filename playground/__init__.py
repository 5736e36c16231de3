"""See the exact tokens of a Gemma prompt, check it, run it and read the reply."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from playground.errors import PlaygroundError

if TYPE_CHECKING:
    from playground.api import check, check_row, diff, fix, parse, render, run, why
    from playground.ui.component import TokenStream
    from playground.ui.serving import serve

__all__ = [
    "PlaygroundError",
    "TokenStream",
    "check",
    "check_row",
    "diff",
    "fix",
    "parse",
    "render",
    "run",
    "serve",
    "why",
]

_OUTSIDE_API = {"TokenStream": "ui.component", "serve": "ui.serving"}


def __getattr__(name: str) -> Any:
    """The verbs load on first use, so that importing one part of the package does not import all."""
    if name in __all__:
        return getattr(import_module(f"playground.{_OUTSIDE_API.get(name, 'api')}"), name)
    raise AttributeError(name)
