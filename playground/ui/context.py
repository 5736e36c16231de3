"""One request from the page. The browser holds the work; the server keeps only what saves sending it again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from playground import limits
from playground.caching import Cache
from playground.checkpoint import Checkpoint
from playground.conversation import Document, Media
from playground.conversation.document import ContentPart
from playground.prompt import Prompt, render
from playground.ui.cards import Card, fingerprint
from playground.ui.config import ServerConfig
from playground.ui.editor_state import EditorState

Json = dict[str, Any]
Handler = TypeVar("Handler", bound=Callable[..., Json])

ROUTES: dict[str, Callable[..., Json]] = {}

# Both by tab and key, in characters. Nothing is written to disk, and no tab can name another's entries.
_CARDS: Cache[Card] = Cache(capacity=4 * limits.MAX_CHARACTERS)
_MEDIA: Cache[str] = Cache(capacity=2 * limits.MAX_FILE_BYTES)


class SessionExpired(Exception):
    """The page named a card or file that the server no longer has, and must send everything again."""


def route(handler: Handler) -> Handler:
    """Offer a function to the page under its own name. Its parameters after the first come from the request."""
    ROUTES[handler.__name__.removesuffix("_")] = handler
    return handler


@dataclass(kw_only=True)
class RequestContext:
    host: ServerConfig
    trusted: bool  # Whether this is the operator, on the operator's own machine
    tab: str
    body: Json

    def __post_init__(self) -> None:
        for key, url in self.body.get("media", {}).items():
            _MEDIA.put((self.tab, key), url, len(url))
        self.new_media: dict[str, str] = {}  # Goes back with the answer
        # At once, since the page counts its cards as delivered even if the route never looks at them.
        self.desk, self.other = (self._desk(self.body.get(name)) for name in ("desk", "other"))

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return self.model(self.body.get("model") or self.host.default_model)

    @cached_property
    def document(self) -> Document:
        return self.desk.document(self.checkpoint)

    @cached_property
    def prompt(self) -> Prompt:
        return render(self.document, self.checkpoint)

    def model(self, name: str) -> Checkpoint:
        return self.host.checkpoint(name, trusted=self.trusted)

    def with_data(self, part: Media) -> Media:
        if part.url is None:
            return part
        if (url := _MEDIA.get((self.tab, part.url))) is None:
            raise SessionExpired
        return part.replace(url=url)

    def sent_part(self, part: ContentPart) -> Json:
        if not isinstance(part, Media) or part.url is None:
            return part.plain()
        key = fingerprint(part.url)
        self.new_media[key] = _MEDIA.put((self.tab, key), part.url, len(part.url))
        return part.plain() | {"url": key}

    def sent_card(self, card: Card) -> Json | str:
        return card.key or card.model_dump() | {"parts": [self.sent_part(part) for part in card.parts]}

    def sent_desk(self, desk: EditorState) -> Json:
        cards = {"system": self.sent_card(desk.system), "draft": self.sent_card(desk.draft)}
        rest = desk.model_dump(exclude={"system", "draft", "cards"})
        return rest | cards | {"cards": [self.sent_card(card) for card in desk.cards]}

    def _desk(self, data: Json | None) -> EditorState:
        if data is None:
            return EditorState()
        limits.refuse_above(len(data["cards"]), limits.MAX_MESSAGES, "messages")
        cards = {name: self._card(data[name]) for name in ("system", "draft")}
        return EditorState.model_validate(data | cards | {"cards": [self._card(each) for each in data["cards"]]})

    def _card(self, data: Json | str) -> Card:
        if isinstance(data, str):
            if (known := _CARDS.get((self.tab, data))) is None:
                raise SessionExpired
            return known
        card = Card.model_validate(data)
        parts = [self.with_data(part) if isinstance(part, Media) else part for part in card.parts]
        # A card keeps its media alive, so that counts too, but less: its copies share one string.
        size = 2000 + len(str(data)) + sum(len(part.url or "") for part in parts if isinstance(part, Media)) // 20
        return _CARDS.put((self.tab, card.key), card.model_copy(update={"parts": parts}), size)
