"""Finding a set whose rows nearly all have one question, or one answer, as when an export's loop reuses a variable."""

from collections.abc import Iterator
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from playground.checks.registry import Code, RawFinding
from playground.prompt import Prompt

_FEWEST_ROWS = 5  # Fewer may be alike by chance.
_NEARLY_ALL = 0.9


def sides_of(prompt: Prompt, trained: NDArray[np.bool_]) -> tuple[int, int]:
    """A checksum of what a row gives the model, media included, and one of what it trains."""
    media = "".join(each.media.url or "" for each in prompt.attachments)
    return crc32(prompt.ids[~trained].tobytes() + media.encode()), crc32(prompt.ids[trained].tobytes())


class _Majority:
    """Boyer and Moore's vote, which needs no memory: its `lead` is at most the count of the commonest value."""

    def __init__(self) -> None:
        self._value, self.lead = 0, 0

    def add(self, value: int) -> None:
        self._value = self._value if self.lead else value
        self.lead += 1 if value == self._value else -1


class ConstantChecker:
    """Follows the two sides of a set's rows."""

    def __init__(self) -> None:
        self._rows, self._questions, self._answers = 0, _Majority(), _Majority()

    def add(self, sides: tuple[int, int] | None) -> None:
        """Take one more row into account, if it has what `sides_of` gives."""
        if sides:
            self._rows += 1
            self._questions.add(sides[0])
            self._answers.add(sides[1])

    def check(self) -> Iterator[RawFinding]:
        """What is wrong with the whole set. Where neither side varies, each row is reported as a duplicate."""
        rows, questions, answers = self._rows, self._questions.lead, self._answers.lead
        lead, side = max((questions, "question"), (answers, "answer"))
        if rows >= _FEWEST_ROWS and lead >= _NEARLY_ALL * rows and questions != answers:
            detail = f"{'All' if lead == rows else f'At least {lead:,} of the'} {rows:,} answered rows have the same "
            detail += f"{side}, so the model learns to answer without reading. Look for a column that was left out, "
            yield RawFinding(Code.SAME_IN_ALL_ROWS, detail + "or a fault in the export.", mild=lead < rows)
