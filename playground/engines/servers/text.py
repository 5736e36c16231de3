"""What running on a server involves when it takes and returns text, and not IDs."""

import math
from collections.abc import Generator, Sequence

from playground import syntax
from playground.conversation import Json
from playground.engines.protocol import ALTERNATIVES, Choice, Notice, Sampled
from playground.engines.servers.server import Server
from playground.errors import PlaygroundError

_LOST = "\ufffd"  # What JSON makes of a token that is only part of a character


class TextServer(Server):
    """A server that tokenizes the prompt itself, so that the IDs of its reply have to be found from their text."""

    _start: Sequence[int] = ()  # What it puts before every prompt: <bos>, or nothing

    def _spell(self, ids: Sequence[int]) -> str:
        try:
            return b"".join(map(self._checkpoint.vocabulary.to_bytes, ids)).decode()
        except UnicodeDecodeError:
            raise PlaygroundError(
                f"{self.label} takes text, and this prompt holds only part of a character. "
                "Fork at a whole character, or use llama.cpp or vLLM, which take IDs."
            ) from None

    def _without_start(self, ids: list[int]) -> list[int]:
        return ids[len(self._start) :] if ids[: len(self._start)] == list(self._start) else ids

    def _read_tokens(self, text: str, entries: Sequence[Json], reply: list[int]) -> Generator[Sampled | Notice]:
        """The tokens of one piece of the reply, whose IDs are also added to `reply`.

        `entries` are the server's log-probabilities for them, in OpenAI's form. Without those, IDs are a guess.
        """
        ids = self._identify(text, [entry["token"] for entry in entries])
        if ids is None:
            yield Notice(
                text=f"Unverified: {self.label} did not say which tokens make up some of the reply. "
                "Their IDs are those that the checkpoint's tokenizer gives the text."
            )
            tokens = [Sampled(id=token, probability=None) for token in self._checkpoint.vocabulary.ids(text)]
        else:
            tokens = [
                Sampled(id=token, probability=math.exp(entry["logprob"]), alternatives=self._alternatives(entry))
                for token, entry in zip(ids, entries, strict=True)
            ]
        reply += [token.id for token in tokens]
        yield from tokens

    def _identify(self, text: str, pieces: Sequence[str]) -> list[int] | None:
        """The IDs of the pieces, if they spell `text`. A piece that JSON lost is taken for one byte of it."""
        rest, ids = text.encode(), []
        for piece in pieces:
            lost = piece == _LOST and not rest.startswith(_LOST.encode())
            raw = rest[:1] if lost else piece.encode()
            token = self._spellings.byte_ids.get(raw[0]) if lost and raw else self._spellings.ids.get(piece)
            if token is None or not rest.startswith(raw):
                return None
            ids.append(token)
            rest = rest[len(raw) :]
        return None if rest else ids

    def _alternatives(self, entry: Json) -> list[Choice]:
        """Those that can be told by their text, best first."""
        chances: dict[int, float] = {}
        for each in sorted(entry.get("top_logprobs") or (), key=lambda each: -each["logprob"]):
            if _LOST not in each["token"] and each["token"] in self._spellings.ids:
                chances.setdefault(self._spellings.ids[each["token"]], math.exp(each["logprob"]))
        return [Choice(*each) for each in chances.items()][:ALTERNATIVES]

    def _assume_stop(self, ids: Sequence[int]) -> Generator[Sampled | Notice]:
        """End a reply whose stop token the server kept back, with the one that the format has after `ids`."""
        checkpoint = self._checkpoint
        usual = syntax.TURNS[checkpoint.format].closer if checkpoint.format in syntax.TURNS else ""
        if checkpoint.vocabulary.piece(ids[-1]) == syntax.CALL_CLOSE:
            usual = syntax.RESULT_OPEN
        token = checkpoint.controls.get(usual, min(checkpoint.stop_ids, default=None))
        if token is not None:
            label = checkpoint.vocabulary.label(token)
            yield Notice(text=f"Unverified: {self.label} does not say which token ended the reply. {label} is assumed.")
            yield Sampled(id=token, probability=None)
