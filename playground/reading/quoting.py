"""A request body as a shell command or a Python log wrote it."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any

_LONGEST_LITERAL = 2_000_000  # Python's parser takes several hundred times the memory of its text.
_ANSI_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))")


def without_shell_quotes(text: str, start: int) -> str:
    """If a quoted argument opens at `start`, the text as the shell would pass it on."""
    head, rest = text[:start], text[start:]
    if head.endswith("$'"):
        return head + _ANSI_ESCAPE.sub(_character, rest)
    return head + rest.replace("'\\''", "'").replace("'\"'\"'", "'") if head.endswith("'") else text


def python_literal(text: str) -> Any:
    """None if it is not one. Nothing is executed."""
    failures = ValueError, SyntaxError, TypeError, MemoryError, RecursionError
    with suppress(*failures), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text) if len(text) <= _LONGEST_LITERAL else None
    return None


def _character(escape: re.Match[str]) -> str:
    if number := escape[1] or escape[2]:
        return chr(int(number, 16))
    return {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'", '"': '"'}.get(escape[3], escape[0])
