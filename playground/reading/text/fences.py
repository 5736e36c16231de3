"""Markdown's code fences, which come along when something is copied from a chat or an issue."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_OPENER = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+)[\w +#-]*+\r?\n", re.MULTILINE)


class Fence(NamedTuple):
    """A fenced block of a text: where it starts and ends with its fences, and what it holds."""

    start: int
    end: int
    inside: str


def fences(text: str) -> Iterator[Fence]:
    """Every fenced block. One that is never closed reaches to the end."""
    position = 0
    while opener := _OPENER.search(text, position):
        closer = re.compile(rf"^[ \t]*+{opener[1]}[ \t\r]*+$", re.MULTILINE).search(text, opener.end())
        end, position = closer.span() if closer else (len(text), len(text))
        yield Fence(opener.start(), position, text[opener.end() : end])


def unfenced(text: str) -> tuple[str, int]:
    """If the whole text is one fenced block, what that holds and its first line. Otherwise the text, and 1."""
    fence = next(fences(text), None)
    if fence and not text[: fence.start].strip() and not text[fence.end :].strip():
        return fence.inside, text.count("\n", 0, fence.start) + 2
    return text, 1
