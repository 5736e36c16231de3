"""Encoding each line and each word only once.

A merge makes a token of the vocabulary, so none can cross a place that no token spans. In Google's Gemma 4 file no
token mixes a newline with another character, and a space (or ▁, its sign) follows only a space or `>`.
Text is cut at the other places, and round the control tokens that most often touch a word.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from playground.syntax import QUOTE, TURN_CLOSE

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


def _stands_alone(control: str, tokenizer: Tokenizer) -> bool:
    """Whether the tokenizer always takes this spelling as one added token, whatever is beside it."""
    added = {token.content: token for token in tokenizer.get_added_tokens_decoder().values()}
    token = added.pop(control, None)
    if not token or token.lstrip or token.rstrip or token.single_word or token.normalized:
        return False
    return not any(control[0] in other[1:] or other.startswith(control) for other in added)


def _words(line: str, controls: Sequence[str]) -> list[str]:
    """Split a line at the spaces that no token spans, and round `controls`. A regular expression is far slower."""
    text = line.rstrip("\n")
    marked = text.replace(" ", "\n ").replace(" \n", " ").replace("▁\n", "▁").replace(">\n", ">")
    for control in controls:
        marked = marked.replace(control, f"\n{control}\n")
    return [*marked.split("\n"), line[len(text) :]]


class _Known:
    """The IDs of texts, all forgotten at once when they fill `capacity`. A `Cache` costs more than a short line."""

    def __init__(self, encode: Callable[[list[str]], Iterable[tuple[str, bytes]]], capacity: int) -> None:
        self._encode, self._capacity = encode, capacity
        self._ids: dict[str, bytes] = {}
        self._size = 0

    def joined(self, groups: list[list[str]]) -> list[bytes]:
        """The IDs of each group of texts. Only the new texts are encoded."""
        if self._size > self._capacity:
            self._ids, self._size = {}, 0  # Not cleared: another thread may be reading it.
        known = self._ids
        if new := list(set(chain.from_iterable(groups)).difference(known)):
            known.update(dict(self._encode(new)))
            self._size += sum(map(len, new)) + _ENTRY * len(new)
        return [b"".join(map(known.__getitem__, group)) for group in groups]


class LineEncoder:
    """Tokenises text line by line and word by word, and remembers both, so that an edit costs only what changed."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._controls = [each for each in (QUOTE, TURN_CLOSE) if _stands_alone(each, tokenizer)]
        self._lines = _Known(self._encoded_lines, _LINES_KEPT)
        self._words = _Known(self._encoded_words, _WORDS_KEPT)

    def encode(self, texts: Sequence[str]) -> list[bytes]:
        """The IDs of each text, as 32-bit integers."""
        return self._lines.joined([_LINE.findall(text) for text in texts])

    def _encoded_lines(self, lines: list[str]) -> Iterator[tuple[str, bytes]]:
        return zip(lines, self._words.joined([_words(line, self._controls) for line in lines]), strict=True)

    def _encoded_words(self, words: list[str]) -> Iterator[tuple[str, bytes]]:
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
