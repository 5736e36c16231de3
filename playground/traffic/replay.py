"""What a server makes of a request, and how that differs from the checkpoint's prompt."""

import json
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from playground import checks
from playground.checkpoint import Checkpoint
from playground.checks.finding import counted
from playground.conversation import Conversation, Document, Json, RawPrompt
from playground.engines import EngineChooser
from playground.errors import PlaygroundError, UnknownModelError, VocabularyError
from playground.prompt import Prompt, render
from playground.reading import Opened
from playground.traffic.metadata import Metadata

if TYPE_CHECKING:
    from playground.engines.servers import Server

_RETRY_SECONDS = 30
_MEDIA_TYPES = ("image_url", "input_audio", "audio_url", "video_url")


class ServerRenderer:
    """Asks a server how it renders requests, without having it generate anything. It connects once for each model."""

    def __init__(self, url: str, model: str | None, checkpoint: Checkpoint) -> None:
        self._url, self._model, self._checkpoint = url, model, checkpoint
        self._servers: dict[str | None, Server] = {}
        self._failures: dict[str | None, tuple[float, PlaygroundError]] = {}

    def of_request(self, path: str, body: Json) -> Metadata:
        """The server's prompt for a body that was sent to `path`, or why it is not known."""
        named = body.get("model") if isinstance(body.get("model"), str) else None
        try:
            server = self._server(named)
            if _has_media(body):
                raise PlaygroundError("To count media it would have to run, and would lose its cache.")
            if str(body.get("keep_alive")) in ("0", "0s", "0m"):
                raise PlaygroundError("The request unloads the model, and asking would load it again.")
            if (ids := server.render_request(path, body | {"model": server.model})) is None:
                raise PlaygroundError(f"The server does not show how it renders requests to {path}.")
        except PlaygroundError as error:
            return Metadata(caveats=[str(error)], other_model=isinstance(error, VocabularyError))
        vocabulary = self._checkpoint.vocabulary
        text = vocabulary.decode(ids)[0]
        return Metadata(server_prompt=text if vocabulary.ids(text) == ids else ids, caveats=server.rendering_caveats)

    def of_conversation(self, conversation: Conversation) -> Metadata:
        """The server's prompt for a conversation's ordinary chat request, or why it is not known."""
        try:
            server = self._server(None)
            caveats = ["The server was given the conversation as an OpenAI chat request.", *server.rendering_caveats]
            return Metadata(server_prompt=server.rendering(conversation), caveats=caveats)
        except PlaygroundError as error:
            return Metadata(caveats=[str(error)])

    def _server(self, named: str | None) -> "Server":
        """The server with the model that a request names, or else with the playground's own."""
        if named in self._servers:
            return self._servers[named]
        when, failure = self._failures.get(named, (0.0, None))
        if failure and time.monotonic() < when + _RETRY_SECONDS:
            raise failure.with_traceback(None)
        try:
            self._servers[named] = self._connect(named)
        except PlaygroundError as error:
            self._failures = {named: (time.monotonic(), error)}
            raise
        return self._servers[named]

    def _connect(self, named: str | None) -> "Server":
        def connect(model: str | None) -> "Server":
            return EngineChooser(server_url=self._url, server_model=model).server(self._checkpoint)

        try:
            return connect(named or self._model)
        except UnknownModelError:  # llama.cpp answers whatever a request calls its model.
            return connect(self._model)


def _has_media(body: Json) -> bool:
    messages = body.get("messages")
    for message in [body, *(messages if isinstance(messages, list) else ())]:
        match message:
            case {"images": [_, *_]}:
                return True
            case {"content": [*parts]} if any(isinstance(p, dict) and p.get("type") in _MEDIA_TYPES for p in parts):
                return True
    return False


def server_prompt(metadata: Metadata, ours: Prompt) -> Prompt | None:
    """The server's rendering as a Prompt, if it is known. It is `ours` itself if the two have the same IDs."""
    if metadata.server_prompt is None:
        return None
    given = metadata.server_prompt
    ids = ours.checkpoint.vocabulary.ids(given) if isinstance(given, str) else given
    return ours if ids == ours.ids.tolist() else render(RawPrompt(prompt=given), ours.checkpoint)


def difference(ours: Prompt, theirs: Prompt) -> str:
    """Sentences that say how a server's prompt departs from the checkpoint's."""
    comparison = checks.compare(ours, theirs, names=("checkpoint's prompt", "server's prompt"))
    others = sum(not each.equal for each in comparison.hunks) - 1
    more = f" They differ in {counted(others, 'more place')}." if others else ""
    return (
        f"The server's prompt ({len(theirs):,} tokens) is not the checkpoint's ({len(ours):,}). "
        f"{comparison.explanation}{more}"
    )


class Replay(NamedTuple):
    """How an opened request compares with a server's rendering of it."""

    same: bool | None  # None if they could not be compared
    explanation: str
    document: Document | None = None  # What gives the server's prompt, if that differs


def replay(opened: Opened, text: str, checkpoint: Checkpoint, engines: EngineChooser) -> Replay | None:
    """Compare a request with the rendering that its row's `text` records, or else with that of the server, if any."""
    rendering = Metadata.of(text)
    if rendering.server_prompt is None:
        if not (engines.server_url and isinstance(opened.document, Conversation)):
            return None
        renderer = ServerRenderer(engines.server_url, engines.server_model, checkpoint)
        sent = _request_in(text, opened.format)
        if sent and not _has_media(sent[1]):
            rendering = renderer.of_request(*sent)
        else:
            rendering = renderer.of_conversation(opened.document)
    try:
        return _compared(render(opened.document, checkpoint), rendering)
    except PlaygroundError as error:
        return Replay(None, f"This request was not compared with the server's rendering. {error}")


def _compared(ours: Prompt, rendering: Metadata) -> Replay:
    """Where they differ, the switch for thinking is tried first, since the conversation can then still be edited."""
    caveats = "".join(f" {each}" for each in rendering.caveats)
    if (theirs := server_prompt(rendering, ours)) is None:
        raise PlaygroundError(caveats.strip())
    if theirs is ours:
        return Replay(True, f"The server renders this request as it is shown.{caveats}")
    document = theirs.document
    if isinstance(ours.document, Conversation):
        switched = ours.document.replace(enable_thinking=not ours.document.enable_thinking)
        with suppress(PlaygroundError):
            if render(switched, ours.checkpoint).ids.tolist() == theirs.ids.tolist():
                document = switched
    return Replay(False, difference(ours, theirs) + caveats, document)


def _request_in(text: str, format: str) -> tuple[str, Json] | None:
    """The path and the body of the chat request that a row's text is, if it is one as a client sends it."""
    with suppress(ValueError, RecursionError):
        match json.loads(text):
            case {"request": {"messages": list()} as body, "path": str(path)}:
                return path, body
            case {"request": {"messages": list()} as body} | ({"messages": list()} as body):
                paths = {"an OpenAI chat request": "/v1/chat/completions", "an Ollama request": "/api/chat"}
                return next(((path, body) for name, path in paths.items() if format.startswith(name)), None)
    return None
