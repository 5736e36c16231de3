"""Cutting a text into sentences, and taking one out."""

import re
from collections.abc import Iterator

# A line break, or the space after a sentence's last mark. Chinese and Japanese need no space.
_BREAK = re.compile(r"""\n|(?<=[。！？])|(?<=[.!?…]) |(?<=[.!?…]["'”’)\]]) """)
_UNFINISHED = re.compile(r"(?:^\d+|\b(?:[A-Z]|Dr|Mrs?|Ms|Prof|St|No|vs|e\.g|i\.e))\.$")
_LONGEST_ABBREVIATION = 8


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """Where each sentence or line starts and ends, without the space around it."""
    start = 0
    for found in _BREAK.finditer(text + "\n"):
        end = found.start()
        if found[0] == " " and _UNFINISHED.search(text[max(start, end - _LONGEST_ABBREVIATION) : end].lstrip()):
            continue
        piece = text[start:end]
        if piece.strip():
            yield end - len(piece.lstrip()), start + len(piece.rstrip())
        start = found.end()


def without(text: str, start: int, end: int) -> str:
    """The text with a range taken out. Of the two spaces around it, the one with more line breaks stays."""
    before, after = text[:start].rstrip(), text[end:].lstrip()
    spaces = text[len(before) : start], text[end : len(text) - len(after)]
    return before + (max(spaces, key=lambda space: space.count("\n")) if before and after else "") + after
