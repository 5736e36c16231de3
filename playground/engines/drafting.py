"""Guessing a reply's next tokens from text that the model may be copying, so that one pass can verify several."""

from collections.abc import Sequence

import numpy as np

MAX_DRAFT = 47
_LONGEST_MATCH = 16  # Longer ones are counted as this long.
# How often a guess is expected to be right after a match of each length, until the reply shows otherwise
_EXPECTED = [0, 0.15, 0.3, 0.45, 0.55, 0.65, 0.72, 0.78, 0.82, 0.85, 0.88, 0.9, 0.91, 0.92, 0.93, 0.94, 0.96]
_EXPECTED_WEIGHT = 6  # As how many guesses that counts
_MEMORY = 0.98  # The weight of each older guess against the next
_GAP = -1  # Between texts


class Drafter:
    """Finds the longest match for the end of a reply, and proposes what followed it there.

    It searches the prompt, earlier versions of the reply, and the reply itself. Every token tells whether the guess
    for it was right, proposed or not, and drafts shrink to nothing while guesses fail. No clock is consulted, so the
    same reply always gets the same drafts.
    """

    def __init__(
        self, prompt: Sequence[int], earlier: Sequence[Sequence[int]], vocabulary_size: int, min_chance: float
    ) -> None:
        """A token is drafted only if it and all before it are right with at least `min_chance`."""
        self._min_chance = min_chance
        texts = np.concatenate([[*text, _GAP] for text in (prompt, *earlier)])
        self._source = np.where((texts >= 0) & (texts < vocabulary_size), texts, _GAP).astype(np.int32)
        self._matches = np.zeros_like(self._source)  # For each position, how many tokens before it match our last ones
        self._right = [chance * _EXPECTED_WEIGHT for chance in _EXPECTED]
        self._tried = [float(_EXPECTED_WEIGHT)] * len(_EXPECTED)
        for token in prompt[-_LONGEST_MATCH:]:
            self._match(token)

    def add(self, token: int) -> None:
        """Take note of the reply's next token."""
        length = min(self._length, _LONGEST_MATCH)
        self._right[length] = self._right[length] * _MEMORY + (token == self._source[self._position])
        self._tried[length] = self._tried[length] * _MEMORY + 1
        self._source, self._matches = np.append(self._source, np.int32(token)), np.append(self._matches, np.int32(0))
        self._match(token)

    def draft(self, most: int) -> list[int]:
        """As many of the next tokens, up to `most`, as are together likely enough to be right."""
        draft: list[int] = []
        chance = 1.0
        for token in self._source[self._position :][: min(most, MAX_DRAFT) if self._length else 0].tolist():
            length = min(self._length + len(draft), _LONGEST_MATCH)
            chance *= self._right[length] / self._tried[length]
            if token == _GAP or chance < self._min_chance:
                break
            draft.append(token)
        return draft

    def _match(self, token: int) -> None:
        """Extend the matches that `token` continues, and choose the longest. Of equal ones, the latest is taken."""
        self._matches[1:] = (self._matches[:-1] + 1) * ((self._source[:-1] == token) & (self._source[1:] != _GAP))
        self._position = len(self._matches) - 1 - int(self._matches[::-1].argmax())
        self._length = int(self._matches[self._position])
