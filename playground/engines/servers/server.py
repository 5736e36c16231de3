"""What running on any server involves."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import accumulate
from typing import Any

from playground.checkpoint import Checkpoint
from playground.conversation import Conversation
from playground.engines.protocol import Event, Notice, Request, Requirements, Sampled
from playground.engines.servers.connection import Connection
from playground.errors import PlaygroundError
from playground.exports import openai
from playground.prompt import render

Json = dict[str, Any]


class Spellings:
    """What each ID of a vocabulary spells. It takes a while to list, so the checkpoint keeps it."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        vocabulary = checkpoint.vocabulary
        self.texts: dict[int, str] = {}  # Of the tokens that are whole characters
        self.byte_ids: dict[int, int] = {}  # The ID of each byte that is only part of a character
        for token in range(vocabulary.size):
            raw = vocabulary.to_bytes(token)
            if not vocabulary.is_bytes(token):
                self.texts[token] = raw.decode()
            elif len(raw) == 1 and not raw.isascii():
                self.byte_ids[raw[0]] = token


class Server(ABC):
    """An engine that runs on a server. `model` is its entry in the server's list of models."""

    label: str
    context_length: int
    context_option: str  # What sets it on the server's command line
    rendering_caveats: tuple[str, ...] = ()  # What is not verified in `rendering`, to be shown beside it

    def __init__(self, connection: Connection, checkpoint: Checkpoint, model: Json) -> None:
        self._connection = connection
        self._checkpoint = checkpoint
        self._model: str = model["id"]
        self._spellings = checkpoint.derived(Spellings)
        self._vocabulary_size = checkpoint.vocabulary.size
        self._read_properties(model)

    def requirements(self) -> Requirements:
        return Requirements()

    def rendering(self, conversation: Conversation) -> list[int]:
        """The IDs that the server itself feeds the model for this conversation's ordinary chat request."""
        body = openai.request_body(render(conversation, self._checkpoint)) | {"model": self._model}
        with explain_malformed_answers():
            return self._render(body)

    def generate(self, request: Request, stop: threading.Event) -> Iterator[Event]:
        length = len(request.prompt) + len(request.continuation)
        budget = min(request.sampling.max_tokens, self.context_length - length)
        full = PlaygroundError(
            f"The server's context of {self.context_length:,} tokens is full, and the prompt takes {length:,}. "
            f"Shorten the conversation, or start the server with a larger {self.context_option}."
        )
        if budget < 1:
            raise full
        fitted = replace(request, sampling=request.sampling.model_copy(update={"max_tokens": budget}))
        count = 0
        with explain_malformed_answers(), closing(self._run(fitted, stop)) as events:
            for event in events:
                yield event
                if isinstance(event, Sampled):
                    count += 1
                    if event.id in self._checkpoint.stop_ids or count == request.sampling.max_tokens:
                        return
                    if count == budget:
                        raise full
        if not stop.is_set():
            yield Notice(
                text=f"The server ended the reply after {count:,} tokens, by a stop token or limit of its own."
            )

    def check_vocabulary(self) -> None:
        """Refuse a server that spells any ID differently. Parts of a character are left out: JSON cannot carry them."""
        ids = [token for token in self._spellings.texts if token < self._vocabulary_size]
        texts = [self._spellings.texts[token] for token in ids]
        theirs = self._detokenize(ids)
        if theirs.startswith("".join(texts)):
            return
        for token, ours, position in zip(ids, texts, accumulate(map(len, texts), initial=0), strict=False):
            if not theirs.startswith(ours, position):
                raise PlaygroundError(
                    f"The server's vocabulary is not that of {self._checkpoint.name}: ID {token} should be {ours!r}, "
                    f"and there it is {self._detokenize([token])!r}. Choose the model that the server runs."
                )

    @abstractmethod
    def _read_properties(self, model: Json) -> None:
        """Ask the server for its label, its context length and whatever else runs depend on."""

    @abstractmethod
    def _detokenize(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def _render(self, body: Json) -> list[int]: ...

    @abstractmethod
    def _run(self, request: Request, stop: threading.Event) -> Generator[Event]:
        """Returns only if the server says that the reply is over, or `stop` is set."""


def incomplete_reply() -> PlaygroundError:
    """The error for a stream that ends without saying that the reply is over."""
    return PlaygroundError("The server's stream ended before its reply was complete. Check its log.")


@contextmanager
def explain_malformed_answers() -> Iterator[None]:
    """Turn what goes wrong in reading an answer of an unexpected shape into a PlaygroundError."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        # Without its cause, which may quote an answer that repeats the key.
        raise PlaygroundError(
            "The server's answer is not in the form of llama-server or vLLM. Check its URL and its version."
        ) from None
