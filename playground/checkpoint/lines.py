"""Encoding each line and each word only once.

A merge makes a token of the vocabulary, so none can cross a place that no token spans. In Google's Gemma 4 file no
token mixes a newline with another character, and a space (or ▁, its sign) follows only a space or `>`.
Text is cut at the other places.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from playground.caching import Cache

_LINE = re.compile(r"[^\n]+\n*|\n+")
_SPANS_A_CUT = re.compile(r"[^\n]\n|\n[^\n]|[^>▁]▁| ")
_BATCH = 128

# In characters, with this many more for each entry
_ENTRY, _LINES_KEPT, _WORDS_KEPT = 100, 8_000_000, 16_000_000


def can_be_cut(tokens: Collection[str]) -> bool:
    """Whether text can be cut at lines and words without changing its IDs, in this vocabulary.

    It also needs a token for every byte, or unknown characters would fuse across a cut.
    """
    return all(f"<0x{byte:02X}>" in tokens for byte in range(256)) and not any(map(_SPANS_A_CUT.search, tokens))


def _words(line: str) -> list[str]:
    """Split a line at the spaces that no token spans. A regular expression is several times slower."""
    text = line.rstrip("\n")
    marked = text.replace(" ", "\n ").replace(" \n", " ").replace("▁\n", "▁").replace(">\n", ">")
    return [*marked.split("\n"), line[len(text) :]]


class LineEncoder:
    """Tokenises text line by line and word by word, and remembers both, so that an edit costs only what changed."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._lines: Cache[bytes] = Cache(capacity=_LINES_KEPT)
        self._words: dict[str, bytes] = {}  # A plain dictionary, because a look-up is most of a word's cost
        self._size = 0

    def encode(self, texts: Sequence[str]) -> list[bytes]:
        """The IDs of each text, as 32-bit integers."""
        lines = [_LINE.findall(text) for text in texts]
        known = {line: self._lines.get(line) or b"" for group in lines for line in group}
        missing = {line: _words(line) for line, ids in known.items() if not ids}
        ids_of = self._knowing(set(chain.from_iterable(missing.values()))).__getitem__
        for line, words in missing.items():
            known[line] = self._lines.put(line, b"".join(map(ids_of, words)), len(line) + _ENTRY)
        return [b"".join(map(known.__getitem__, group)) for group in lines]

    def _knowing(self, words: set[str]) -> dict[str, bytes]:
        if self._size > _WORDS_KEPT:
            self._words, self._size = {}, 0  # Not cleared: another thread may be reading it.
        known = self._words
        if new := list(words.difference(known)):
            known.update(dict(self._encoded(new)))
            self._size += sum(map(len, new)) + _ENTRY * len(new)
        return known

    def _encoded(self, words: list[str]) -> Iterator[tuple[str, bytes]]:
        """The tokenizer's price is mostly per text, so words go to it many at a time, with a newline after each."""
        yield from ((word, self._ids([word]).tobytes()) for word in words if not word.strip("\n"))
        words = [word for word in words if word.strip("\n")]
        ids = self._ids(["\n".join(words[at : at + _BATCH]) + "\n" for at in range(0, len(words), _BATCH)])
        packed, start = ids.tobytes(), 0
        for word, end in zip(words, (4 * np.flatnonzero(ids == ids[-1:])).tolist(), strict=True):
            yield word, packed[start:end]
            start = end + 4

    def _ids(self, texts: list[str]) -> NDArray[np.int32]:
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return np.fromiter(chain.from_iterable(each.ids for each in encodings), np.int32)
