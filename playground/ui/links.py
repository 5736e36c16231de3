"""The editor's state inside a URL's fragment, which no server stores."""

import base64
import json
import zlib

from pydantic import BaseModel, ValidationError

from playground import limits
from playground.conversation import Media
from playground.conversation.document import ContentPart
from playground.errors import PlaygroundError
from playground.ui.cards import Card, parse_object
from playground.ui.editor_state import EditorState

VERSION = 1


class MadeWith(BaseModel):
    """The model of a link's sender. One from a folder has no name, and the first release wrote no fingerprint."""

    name: str | None = None
    fingerprint: str | None = None


def write(state: EditorState, model: MadeWith) -> tuple[str, list[str]]:
    """The fragment of a link to `state`, and the names of the media that were too large to go along."""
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
        return each.replace(parts=[fitted(part) for part in each.parts])

    shown = _without_hidden(state)
    fitting = shown.replace(system=card(shown.system), cards=list(map(card, shown.cards)), draft=card(shown.draft))
    data = {"version": VERSION, "model": model.name, "fingerprint": model.fingerprint, "desk": fitting.model_dump()}
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    fragment = base64.urlsafe_b64encode(zlib.compress(text.encode(), 9)).decode().rstrip("=")
    limits.refuse_above(len(fragment), limits.MAX_LINK_CHARACTERS, "characters for a link")
    return fragment, left_out


def read(fragment: str) -> tuple[EditorState, MadeWith]:
    """The state in a link's fragment, and the model that it was made with."""
    limits.refuse_above(len(fragment), limits.MAX_LINK_CHARACTERS, "characters for a link")
    damaged = PlaygroundError("This link is damaged or was cut short. Ask for it again.")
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
        case {"desk": dict(data), "model": name, **others}:
            try:
                state = EditorState.model_validate(data)
                model = MadeWith(name=name, fingerprint=others.get("fingerprint"))
            except ValidationError as error:
                raise damaged from error
            limits.refuse_above(len(state.cards), limits.MAX_MESSAGES, "messages")
            system, draft, *cards = (each.replace(key=None) for each in (state.system, state.draft, *state.cards))
            # Whether the reader's own functions run is not for a sender to decide.
            tools = [each.replace(answer="ask") if each.answer == "function" else each for each in state.tools]
            return state.replace(system=system, draft=draft, cards=cards, tools=tools), model
    raise damaged


def _without_hidden(state: EditorState) -> EditorState:
    """What is switched off is out of sight, so a sender would not expect to be sharing it."""
    blank = EditorState()
    state = state.replace(warnings=state.current_warnings)
    if state.raw_on:
        shown = ("raw_on", "raw", "raw_is_ids", "settings", "opening", "empty_thought", "request", "warnings")
        return blank.replace(training=state.training, **{name: getattr(state, name) for name in shown})
    return state.replace(
        raw=blank.raw,
        logged=None,
        listed=None,  # They can quote other rows.
        system=state.system if state.system_on else blank.system,
        low_instruction=state.low_instruction if state.think == "low" else blank.low_instruction,
        tools=[each if each.answer == "saved" else each.replace(saved="") for each in state.tools if state.tools_on],
    )
