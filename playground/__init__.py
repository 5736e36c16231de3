"""See the exact tokens of a Gemma prompt, check it, run it and read the reply."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from playground.errors import PlaygroundError

if TYPE_CHECKING:
    from playground.api import check, check_row, diff, fix, parse, render, run, serve, why

__all__ = ["PlaygroundError", "check", "check_row", "diff", "fix", "parse", "render", "run", "serve", "why"]


def __getattr__(name: str) -> Any:
    """The verbs load on first use, so that importing one part of the package does not import all."""
    if name in __all__:
        return getattr(import_module("playground.api"), name)
    raise AttributeError(name)
