"""Text to IDs and back, with the place of every token in the text."""

import codecs
import re
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, decoders

from playground.checkpoint.lines import LineEncoder

Numbers = NDArray[np.int32]

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


class Encoded(NamedTuple):
    """A text's token IDs, and the character at which each token starts."""

    ids: Numbers
    starts: Numbers  # In characters. The bytes of one character all start where it does.


class Vocabulary:
    """A checkpoint's tokenizer. It adds no `<bos>` or other token of its own."""

    def __init__(self, tokenizer: Tokenizer, *, cuts_at_lines: bool = False) -> None:
        """`cuts_at_lines` is for Gemma 4's tokenizer, with a vocabulary that `lines.can_be_cut`."""
        tokenizer.no_truncation()  # A trainer's settings are often saved with its tokenizer.
        tokenizer.no_padding()
        self._tokenizer = tokenizer
        self.added = {token.content: index for index, token in tokenizer.get_added_tokens_decoder().items()}
        self.special = {token.content for token in tokenizer.get_added_tokens_decoder().values() if token.special}
        self.size: int = max(tokenizer.get_vocab_size(with_added_tokens=False), max(self.added.values(), default=0) + 1)
        self.cuts_at_lines = cuts_at_lines
        self._byte_level = isinstance(tokenizer.decoder, decoders.ByteLevel)
        self._lines = LineEncoder(tokenizer)
        self._lengths = np.full(self.size, -1, np.int32)

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        """Tokenise several texts at once. A spelt control token becomes the real one."""
        if self.cuts_at_lines:
            return self._encode_by_line(texts)
        return [
            Encoded(np.array(each.ids, np.int32), np.array([start for start, _ in each.offsets], np.int32))
            for each in self._tokenizer.encode_batch(list(texts), add_special_tokens=False)
        ]

    def ids(self, text: str) -> list[int]:
        """The token IDs of one text."""
        ids: list[int] = self.encode([text])[0].ids.tolist()
        return ids

    def count(self, text: str) -> int:
        """How many tokens a text has."""
        if self.cuts_at_lines:
            return len(self.encode([text])[0].ids)
        return len(self._tokenizer.encode_batch_fast([text], add_special_tokens=False)[0])

    def spell(self, text: str) -> Encoded:
        """Tokenise `text` as ordinary characters, even if it spells a control token."""
        normalizer, splitter = self._tokenizer.normalizer, self._tokenizer.pre_tokenizer
        text = normalizer.normalize_str(text) if normalizer else text
        words = [word for word, _ in splitter.pre_tokenize_str(text)] if splitter else [text]
        return self.decode([token.id for word in words for token in self._tokenizer.model.tokenize(word)])[1]

    def decode(self, ids: Sequence[int]) -> tuple[str, Encoded]:
        """The text of these IDs, and where each token starts in it."""
        texts = list(map(self.decoder(), ids))
        starts = np.cumsum([0, *map(len, texts)], dtype=np.int32)[:-1]
        return "".join(texts), Encoded(np.array(ids, np.int32), starts)

    def piece(self, token: int) -> str:
        """A token as the vocabulary spells it, with ▁ for a space. A model's spare rows give ""."""
        return self._tokenizer.id_to_token(token) or ""

    def to_bytes(self, token: int) -> bytes:
        """The UTF-8 bytes that a token stands for."""
        piece = self.piece(token)
        # Gemma 3's runs of spaces are added tokens too, but not special ones, and are spelt with ▁ like any other.
        if piece in (self.added if self._byte_level else self.special):
            return piece.encode()
        if self._byte_level:
            return bytes(_BYTE_ALPHABET[character] for character in piece)
        return bytes.fromhex(byte[1]) if (byte := _BYTE_TOKEN.fullmatch(piece)) else piece.replace("▁", " ").encode()

    def is_bytes(self, token: int) -> bool:
        """Whether it stands for raw bytes, which are usually part of a character."""
        raw = self.to_bytes(token)
        return bool(_BYTE_TOKEN.fullmatch(self.piece(token))) or raw.decode(errors="ignore").encode() != raw

    def label(self, token: int) -> str:
        """A token's text for a person to read. Part of a character is shown as bytes, such as "<0xE2>"."""
        raw = self.to_bytes(token)
        return "".join(f"<0x{byte:02X}>" for byte in raw) if self.is_bytes(token) else raw.decode()

    def decoder(self) -> Callable[[int], str]:
        """Gives each next token's text, holding back the first bytes of a character until it is whole."""
        utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        return lambda token: utf8.decode(self.to_bytes(token))

    def _encode_by_line(self, texts: Sequence[str]) -> list[Encoded]:
        packed = self._lines.encode(texts)
        ids = np.frombuffer(b"".join(packed), np.int32)
        lengths = self._lengths_of(ids)
        # A continuation byte has no length, and belongs to the character before it.
        starts = lengths.cumsum(dtype=np.int32) - np.maximum(lengths, 1)
        bounds = [0, *accumulate(len(each) // 4 for each in packed)]
        return [Encoded(ids[a:b].copy(), starts[a:b] - starts[a : a + 1]) for a, b in pairwise(bounds)]

    def _lengths_of(self, ids: Numbers) -> Numbers:
        if new := list(set(ids[self._lengths[ids] < 0].tolist())):
            self._lengths[new] = [
                int(byte[1], 16) & 0xC0 != 0x80 if (byte := _BYTE_TOKEN.fullmatch(piece)) else len(piece)
                for piece in map(self.piece, new)
            ]
        return self._lengths[ids]


def _byte_alphabet() -> dict[str, int]:
    """Byte-level vocabularies keep printable bytes as they are, and number the others from U+0100."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(0x100) if byte not in printable]
    return {chr(byte): byte for byte in printable} | {chr(0x100 + index): byte for index, byte in enumerate(others)}


_BYTE_ALPHABET = _byte_alphabet()
