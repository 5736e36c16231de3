"""What running on any server involves."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from typing import Any

from playground.checkpoint import Checkpoint, Vocabulary
from playground.conversation import Conversation
from playground.engines.protocol import Event, Notice, Request, Requirements, Sampled
from playground.engines.servers.connection import Connection
from playground.errors import PlaygroundError
from playground.exports import openai
from playground.prompt import render


class Server(ABC):
    label: str
    context_length: int
    context_option: str  # What sets it on the server's command line

    def __init__(self, connection: Connection, checkpoint: Checkpoint, model: dict[str, Any]) -> None:
        self._connection = connection
        self._checkpoint = checkpoint
        self._model: str = model["id"]
        self._rows = checkpoint.vocabulary.size

    def requirements(self) -> Requirements:
        return Requirements()

    def rendering(self, conversation: Conversation) -> list[int]:
        """The IDs that the server itself feeds the model for this conversation's ordinary chat request."""
        body = openai.request_body(render(conversation, self._checkpoint)) | {"model": self._model}
        with understood():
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
        with understood(), closing(self._run(fitted, stop)) as events:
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
        """Every ID must spell the same text. Parts of a character are left out, because JSON cannot carry them."""
        vocabulary = self._checkpoint.vocabulary
        ids, texts = _spellings(vocabulary, min(self._rows, vocabulary.size))
        theirs = self._spell(ids)
        if theirs.startswith("".join(texts)):
            return
        for token, ours, position in zip(ids, texts, accumulate(map(len, texts), initial=0), strict=False):
            if not theirs.startswith(ours, position):
                raise PlaygroundError(
                    f"The server's vocabulary is not that of {self._checkpoint.name}: ID {token} should be {ours!r}, "
                    f"and there it is {self._spell([token])!r}. Choose the model that the server runs."
                )

    @abstractmethod
    def _spell(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def _render(self, body: dict[str, Any]) -> list[int]: ...

    @abstractmethod
    def _run(self, request: Request, stop: threading.Event) -> Generator[Event]:
        """Returns only if the server says that the reply is over, or `stop` is set."""


@lru_cache(2)
def _spellings(vocabulary: Vocabulary, rows: int) -> tuple[list[int], list[str]]:
    """Kept, because the page connects anew for every run."""
    ids = [token for token in range(rows) if not vocabulary.is_bytes(token)]
    return ids, [vocabulary.to_bytes(token).decode() for token in ids]


def cut_short() -> PlaygroundError:
    return PlaygroundError("The server's stream ended before its reply was complete. Check its log.")


@contextmanager
def understood() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        # Without its cause, which may quote an answer that repeats the key.
        raise PlaygroundError(
            "The server's answer is not in the form of llama-server or vLLM. Check its URL and its version."
        ) from None
