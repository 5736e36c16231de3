"""A desk inside a URL's fragment, which no server stores."""

import base64
import json
import zlib

from pydantic import ValidationError

from playground import limits
from playground.conversation import Media
from playground.conversation.document import ContentPart
from playground.errors import PlaygroundError
from playground.ui.cards import Card, parse_object
from playground.ui.editor_state import EditorState

VERSION = 1


def write(desk: EditorState, model: str | None) -> tuple[str, list[str]]:
    """The fragment, and the names of the media that were too large to go along."""
    left_out = []
    room = limits.LINK_MEDIA_BYTES

    def fitted(part: ContentPart) -> ContentPart:
        nonlocal room
        if not isinstance(part, Media) or not part.url:
            return part
        if len(part.url) < 20 * room and (size := len(zlib.compress(part.url.encode()))) <= room:
            room -= size
            return part
        left_out.append(part.name or f"an {part.type}")
        return part.replace(url=None)

    def card(each: Card) -> Card:
        return each.model_copy(update={"parts": [fitted(part) for part in each.parts]})

    # What is switched off is out of sight, so a sender would not expect to be sharing it.
    hidden = {"system": not desk.system_on, "tools": not desk.tools_on, "raw": not desk.raw_on, "request": True}
    left = {"cards", "draft", "system", "tools"} if desk.raw_on else set()
    cards = {"system": card(desk.system), "cards": [card(each) for each in desk.cards], "draft": card(desk.draft)}
    data = desk.model_copy(update=cards).model_dump(exclude=left | {name for name, off in hidden.items() if off})
    text = json.dumps({"version": VERSION, "model": model, "desk": data}, ensure_ascii=False, separators=(",", ":"))
    fragment = base64.urlsafe_b64encode(zlib.compress(text.encode(), 9)).decode().rstrip("=")
    limits.refuse_above(len(fragment), limits.MAX_LINK_CHARACTERS, "characters for a link")
    return fragment, left_out


def read(fragment: str) -> tuple[EditorState, str | None]:
    limits.refuse_above(len(fragment), limits.MAX_LINK_CHARACTERS, "characters for a link")
    damaged = PlaygroundError("This link is damaged or was cut short. Ask for it again, or for an exported file.")
    try:
        inflater = zlib.decompressobj()
        text = inflater.decompress(base64.urlsafe_b64decode(fragment + "=="), limits.MAX_CHARACTERS).decode()
    except (ValueError, zlib.error) as error:
        raise damaged from error
    if not inflater.eof:
        raise damaged
    match parse_object(text, "the link"):
        case {"version": int(version)} if version > VERSION:
            raise PlaygroundError("This link was made by a newer playground. Upgrade this one.")
        case {"desk": dict(data), "model": str() | None as model}:
            try:
                desk = EditorState.model_validate(data)
            except ValidationError as error:
                raise damaged from error
            limits.refuse_above(len(desk.cards), limits.MAX_MESSAGES, "messages")
            system, draft, *cards = (
                each.model_copy(update={"key": None}) for each in (desk.system, desk.draft, *desk.cards)
            )
            # Whether the reader's own functions run is not for a sender to decide.
            tools = [
                form.model_copy(update={"answer": "ask"}) if form.answer == "function" else form for form in desk.tools
            ]
            return desk.model_copy(update={"system": system, "draft": draft, "cards": cards, "tools": tools}), model
    raise damaged
