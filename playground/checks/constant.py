"""Finding a set whose rows all have one question, or one answer, as when an export's loop reuses a variable."""

from collections.abc import Iterator
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from playground.checks.registry import Code, RawFinding
from playground.prompt import Prompt

_FEWEST_ROWS = 5  # Fewer may be alike by chance.


def sides_of(prompt: Prompt, trained: NDArray[np.bool_]) -> tuple[int, int]:
    """A checksum of what a row gives the model, media included, and one of what it trains."""
    media = "".join(each.media.url or "" for each in prompt.attachments)
    return crc32(prompt.ids[~trained].tobytes() + media.encode()), crc32(prompt.ids[trained].tobytes())


class ConstantChecker:
    """Follows the two sides of a set's rows."""

    def __init__(self) -> None:
        self._first: tuple[int, int] | None = None
        self._rows, self._question_varies, self._answer_varies = 0, False, False

    def add(self, sides: tuple[int, int] | None) -> None:
        """Take one more row into account, if it has what `sides_of` gives."""
        if sides:
            self._first = self._first or sides
            self._rows += 1
            self._question_varies |= sides[0] != self._first[0]
            self._answer_varies |= sides[1] != self._first[1]

    def check(self) -> Iterator[RawFinding]:
        """What is wrong with the whole set. Where neither side varies, each row is reported as a duplicate."""
        if self._rows >= _FEWEST_ROWS and self._question_varies != self._answer_varies:
            detail = f"All {self._rows:,} answered rows have the same {'question' if self._answer_varies else 'answer'}"
            detail += ", so the model learns to answer without reading. Look for a column that was left out, or a "
            yield RawFinding(Code.SAME_IN_ALL_ROWS, detail + "variable that the export reused.")
