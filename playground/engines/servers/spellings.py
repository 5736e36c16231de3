"""What a checkpoint's IDs spell, to check a server's vocabulary and to find the IDs of the text that it sends."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from playground.caching import cached_property
from playground.checkpoint import Checkpoint
from playground.errors import VocabularyError


class Spellings:
    """Tables of a whole vocabulary. They take a while to list, so get them by `checkpoint.derived(Spellings)`."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        vocabulary = checkpoint.vocabulary
        self._name = checkpoint.name
        self.texts: dict[int, str] = {}  # Of the tokens that are whole characters
        self.byte_ids: dict[int, int] = {}  # The ID that stands for each raw byte
        for token in range(vocabulary.size):
            raw = vocabulary.to_bytes(token)
            if not vocabulary.is_bytes(token):
                self.texts[token] = raw.decode()
            elif len(raw) == 1:
                self.byte_ids[raw[0]] = token

    @cached_property
    def ids(self) -> dict[str, int]:
        """The ID that spells each text. An ordinary token wins over the token for the same raw byte."""
        ascii_bytes = {chr(byte): token for byte, token in self.byte_ids.items() if byte < 0x80}
        return ascii_bytes | {text: token for token, text in self.texts.items() if text}

    def check(self, detokenize: Callable[[Sequence[int]], str], size: int) -> None:
        """Refuse a server that spells any of its first `size` IDs differently. JSON cannot carry raw bytes."""
        ids = [token for token in self.texts if token < size]
        texts = [self.texts[token] for token in ids]
        theirs = detokenize(ids)
        if theirs.startswith("".join(texts)):
            return
        for token, ours, position in zip(ids, texts, accumulate(map(len, texts), initial=0), strict=False):
            if not theirs.startswith(ours, position):
                raise self.mismatch(token, ours, detokenize([token]))

    def mismatch(self, token: int, ours: str, theirs: str) -> VocabularyError:
        """The error for a server that has another vocabulary."""
        return VocabularyError(
            f"The server's vocabulary is not that of {self._name}: ID {token} should be {ours!r}, "
            f"and there it is {theirs!r}. Choose the model that the server runs."
        )
