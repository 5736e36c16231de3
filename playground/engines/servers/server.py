"""What running on any server involves."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from playground.checkpoint import Checkpoint
from playground.conversation import Conversation, Document, Json, RawPrompt
from playground.engines.protocol import Event, Notice, Request, Requirements, Sampled, ScoreRequest
from playground.engines.samples import in_parallel
from playground.engines.servers.connection import Connection
from playground.engines.servers.spellings import Spellings
from playground.errors import PlaygroundError
from playground.exports import openai
from playground.prompt import render

CHAT_ROUTE = "/v1/chat/completions"


class Server(ABC):
    """An engine that runs on a server. `model` is its entry in the server's list of models."""

    label: str
    scoring_obstacle = (
        "Scoring given tokens needs the model's weights in the playground itself: a server is asked only for the "
        "probabilities of the tokens that it writes. Start the playground without --server."
    )
    context_length: int
    context_option: str  # The server's own name for that setting
    rendered_routes: tuple[str, ...] = ()  # Those whose requests it can render without running them
    rendering_caveats: tuple[str, ...] = ()  # What is not verified in a rendering, to be shown beside it

    def __init__(self, connection: Connection, checkpoint: Checkpoint, model: Json) -> None:
        self._connection = connection
        self._checkpoint = checkpoint
        self.model: str = model["id"]
        self._spellings = checkpoint.derived(Spellings)
        self._read_properties(model)

    def requirements(self) -> Requirements:
        return Requirements()

    def rendering(self, conversation: Conversation) -> list[int]:
        """The IDs that the server itself feeds the model for this conversation's ordinary chat request."""
        ids = self.render_request(CHAT_ROUTE, self._chat_request(conversation))
        if ids is None:
            raise PlaygroundError("This server does not show how it renders a request. llama.cpp, vLLM and Ollama do.")
        return ids

    def rendered(self, document: Document) -> RawPrompt:
        """`rendering` as a document, to compare with. Only a conversation has one."""
        if not isinstance(document, Conversation):
            raise PlaygroundError("A server renders conversations, and this is a raw prompt.")
        return RawPrompt(prompt=self.rendering(document))

    def render_request(self, route: str, body: Json) -> list[int] | None:
        """The IDs that the server feeds the model when a client posts `body` to `route`. No reply is generated.

        None if the server has no way to tell for that route. `rendering_caveats` says what is unverified.
        """
        with explain_malformed_answers():
            return self._render(body, route) if route in self.rendered_routes else None

    def score(self, request: ScoreRequest, stop: threading.Event) -> Iterator[Event]:
        raise PlaygroundError(self.scoring_obstacle)

    def generate(self, request: Request, stop: threading.Event) -> Iterator[Event]:
        return in_parallel(self._reply, request, stop) if request.seeds else self._reply(request, stop)

    def _reply(self, request: Request, stop: threading.Event) -> Generator[Event]:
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
            yield Notice(text=f"The server ended the reply after token {count:,}, by a stop token or limit of its own.")

    @abstractmethod
    def check_vocabulary(self) -> None:
        """Refuse a server whose vocabulary is not the checkpoint's."""

    @abstractmethod
    def _read_properties(self, model: Json) -> None:
        """Ask the server for its label, its context length and whatever else runs depend on."""

    def _chat_request(self, conversation: Conversation) -> Json:
        return openai.request_body(render(conversation, self._checkpoint)) | {"model": self.model}

    def _render(self, body: Json, route: str) -> list[int]:
        """Needed by a server that has `rendered_routes`."""
        raise NotImplementedError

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
            "The server's answer is not in the form that was expected. Check its URL and its version."
        ) from None
