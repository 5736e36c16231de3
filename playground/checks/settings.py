"""Settings of a request whose values OpenAI's API does not allow."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from playground.checks.registry import Code, RawFinding

_RANGES = {"temperature": (0, 2), "top_p": (0, 1), "presence_penalty": (-2, 2), "frequency_penalty": (-2, 2)}
_TOOL_CHOICES = ("none", "auto", "required")


def check_settings(request: Mapping[str, Any]) -> Iterator[RawFinding]:
    """Report each number that is out of its range, and a `tool_choice` that is neither a known word nor an object."""
    for key, (low, high) in _RANGES.items():
        if (value := request.get(key)) is not None and not (isinstance(value, int | float) and low <= value <= high):
            yield _invalid(key, value, f"a number from {low} to {high}")
    if (choice := request.get("tool_choice")) is not None and not (isinstance(choice, dict) or choice in _TOOL_CHOICES):
        one_tool = json.dumps({"type": "function", "function": {"name": "NAME"}})
        yield _invalid("tool_choice", choice, f"{', '.join(_TOOL_CHOICES)} or {one_tool}")


def _invalid(key: str, value: object, allowed: str) -> RawFinding:
    return RawFinding(Code.INVALID_SETTING, f"`{key}` is {value!r:.40}, but OpenAI's API takes {allowed}.", field=key)
