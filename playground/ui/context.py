"""One request from the page: who sent it, and the editor's state with its cards and media filled in.

A card or a media file travels once. After that the page sends only its key, which is called packed here.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from pydantic import BaseModel, Field, NonNegativeInt

from playground import limits
from playground.caching import cached_property
from playground.checkpoint import Checkpoint, load
from playground.conversation import Document, Media, Text
from playground.conversation.document import ContentPart
from playground.conversation.media import check_limits
from playground.engines import Engine
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.prompt.training import with_empty_thought
from playground.traffic.completions import OwnCompletions
from playground.traffic.proxy import ClientApi, Upstream
from playground.traffic.recorder import Recorder
from playground.traffic.worker import WorkerSettings
from playground.ui.cards import Card, fingerprint
from playground.ui.config import ServerConfig
from playground.ui.editor_state import EditorOptions, EditorState
from playground.ui.guard import is_operator
from playground.ui.jobs import Jobs
from playground.ui.listing import Listings
from playground.ui.sessions import SessionExpired, Sessions

_CARD_OVERHEAD = 2000  # The bytes that a card takes beside its text

Key = Annotated[str, Field(max_length=100)]


class PackedState(EditorOptions):
    """An `EditorState` as it travels: a card may be only its key, and a media part's `url` is always a key."""

    system: str | Card
    draft: str | Card
    cards: list[str | Card] = Field(max_length=limits.MAX_MESSAGES)


class CardEdit(BaseModel):
    """A card that came before as `base`, and of whose long text only the changed stretch travels."""

    base: Key
    card: Card  # Its text at `part` is what stands between the ends that are kept.
    part: NonNegativeInt
    kept_start: NonNegativeInt  # Both count as JavaScript does, in UTF-16.
    kept_end: NonNegativeInt

    def applied(self, base: Card) -> Card:
        """The whole card. If the edit does not fit `base`, the page must send everything again."""
        match base.parts[self.part :], self.card.parts[self.part :]:
            case [Text(text=text), *_], [Text() as changed, *later]:
                old = text.encode("utf-16-le")
                start, end = 2 * self.kept_start, len(old) - 2 * self.kept_end
                if start <= end:
                    with suppress(UnicodeError):
                        text = old[:start].decode("utf-16-le") + changed.text + old[end:].decode("utf-16-le")
                        parts = [*self.card.parts[: self.part], changed.replace(text=text), *later]
                        return self.card.replace(parts=parts)
        raise SessionExpired


class PageRequest(BaseModel):
    """What the page sends with every call."""

    tab: Key
    model: str | None = None
    media: dict[Key, str] = {}  # The data URLs that the server has not seen yet, by key
    edit: CardEdit | None = None  # The state names this card by its key.
    state: PackedState | None = Field(default=None, validation_alias="desk")


class StateResponse(BaseModel):
    """A new state for the editor, with the data URLs of its media by key."""

    state: PackedState = Field(serialization_alias="desk")
    media: dict[str, str]


class ServerState:
    """All that one running server holds between requests."""

    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.jobs = Jobs()
        self.operator_sessions = Sessions(4 * limits.MAX_FILE_BYTES)
        self.visitor_sessions = Sessions(6 * config.max_upload_bytes)
        self.operator_listings = Listings(2 * limits.MAX_FILE_BYTES)
        self.visitor_listings = Listings(6 * config.max_upload_bytes)
        url, model = config.engines.server_url, config.default_model
        self.recorder = Recorder(WorkerSettings(model, url, config.engines.server_model, config.record))
        backend = Upstream(url) if url else OwnCompletions(config.shown(model, is_operator=False), self._own_model)
        self.clients = ClientApi(backend, self.recorder.add)

    def _own_model(self) -> tuple[Checkpoint, Engine]:
        checkpoint = load(self.config.default_model)
        return checkpoint, self.config.engine(checkpoint)


@dataclass(frozen=True)
class _Caller:
    server: ServerState
    is_operator: bool  # Whether this is the operator, on the operator's own machine
    request_bytes: int


async def _caller(request: Request) -> _Caller:
    server: ServerState = request.app.state.server
    return _Caller(server, is_operator(request.scope, server.config), int(request.headers.get("content-length", 0)))


Caller = Annotated[_Caller, Depends(_caller)]  # A route's parameter for who is asking which server


class RequestContext:
    """What a route works on. Making one stores the request's new cards and media in its tab's session."""

    def __init__(self, caller: Caller, body: PageRequest) -> None:
        server = caller.server
        self.config, self.is_operator = server.config, caller.is_operator
        self.media_limits = limits.MEDIA_LIMITS if self.is_operator else limits.VISITOR_MEDIA_LIMITS
        self.tab, self.requested_model = body.tab, body.model
        self.session = (server.operator_sessions if self.is_operator else server.visitor_sessions).open(body.tab)
        self.listings = server.operator_listings if self.is_operator else server.visitor_listings
        for key, url in body.media.items():
            self.session.add_media(key, url)
        self.new_media: dict[str, str] = {}  # The data URLs of the parts packed so far, for the response
        self.size = caller.request_bytes  # Roughly the bytes that this object keeps alive
        if edit := body.edit:
            base, _ = self.session.cards([edit.base])[edit.base]
            self._unpack_card(edit.applied(base))
        self.state = self.unpack_state(body.state) if body.state else EditorState()

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return self.load(self.requested_model)

    @cached_property
    def document(self) -> Document:
        return self.state.document(self.checkpoint)

    @cached_property
    def prompt(self) -> Prompt:
        """The prompt that the page shows, and that every export and comparison starts from."""
        prompt = render(self.document, self.checkpoint)
        return with_empty_thought(prompt) if self.state.empty_thought else prompt

    def load(self, model: str | None) -> Checkpoint:
        """The checkpoint with this name, if the caller may use it."""
        return self.config.checkpoint(model, is_operator=self.is_operator)

    def with_template(self, checkpoint: Checkpoint, source: str | None) -> Checkpoint:
        """`checkpoint` with the template that the caller sent, if any. That is a program, so a visitor may not."""
        if source is None:
            return checkpoint
        if not self.is_operator:
            raise PlaygroundError("Visitors cannot submit templates.")
        return checkpoint.with_template(source)

    def shown(self, text: str) -> str:
        """A model's name or a message, without the paths that the caller may not see."""
        return self.config.shown(text, is_operator=self.is_operator)

    def unpack_media(self, part: Media) -> Media:
        """The part with its data URL in place of its key. A visitor's file is checked against their limits once."""
        if part.url is None:
            return part
        file = self.session.media(part.url)
        part = part.replace(url=file.url)
        if not self.is_operator and part.type not in file.checked_as:
            check_limits(part, self.media_limits)
            file.checked_as.add(part.type)
        return part

    def unpack_state(self, packed: PackedState) -> EditorState:
        """The state with whole cards in place of their keys."""
        received = [packed.system, packed.draft, *packed.cards]
        known = self.session.cards([each for each in received if isinstance(each, str)])
        sized = [known[each] if isinstance(each, str) else self._unpack_card(each) for each in received]
        self.size += sum(size for _, size in sized)
        system, draft, *cards = (card for card, _ in sized)
        return EditorState.model_validate(dict(packed) | {"system": system, "draft": draft, "cards": cards})

    def pack_part(self, part: ContentPart) -> ContentPart:
        """The part with a key in place of its data URL, which is added to `new_media`."""
        if not isinstance(part, Media) or part.url is None:
            return part
        key = fingerprint(part.url)
        self.session.add_media(key, part.url)
        self.new_media[key] = part.url
        return part.replace(url=key)

    def pack_card(self, card: Card) -> str | Card:
        """The key of a card that came from the page, and otherwise the card with its media packed."""
        return card.key or card.replace(parts=[self.pack_part(part) for part in card.parts])

    def pack_state(self, state: EditorState) -> PackedState:
        """The state with all of its cards packed."""
        system, draft, *cards = map(self.pack_card, [state.system, state.draft, *state.cards])
        return PackedState.model_validate(dict(state) | {"system": system, "draft": draft, "cards": cards})

    def _unpack_card(self, packed: Card) -> tuple[Card, int]:
        card = packed.replace(parts=[self.unpack_media(p) if isinstance(p, Media) else p for p in packed.parts])
        size = _CARD_OVERHEAD + len(packed.model_dump_json())
        if card.key:
            self.session.add_card(card.key, card, size)
        return card, size
