"""Opening and exporting: files, pastes, examples and links."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from playground import checks
from playground.checkpoint import TOY_NOTICE
from playground.checkpoint.hub import is_local
from playground.conversation import RawPrompt, save
from playground.errors import PlaygroundError
from playground.exports import EXPORTS, openai
from playground.lessons import examples
from playground.prompt.recover import to_conversation
from playground.reading import Opened, Row, rows
from playground.traffic import replay
from playground.ui import dataset, links
from playground.ui.context import Caller, PackedState, PageRequest, RequestContext, StateResponse
from playground.ui.editor_state import BLANK_DRAFT, EditorState
from playground.ui.loading import state_of, with_document
from playground.ui.models import model_fingerprint
from playground.ui.routing import Upload, page_router
from playground.ui.tools import with_samples_running

router = page_router()


class OpenQuery(PageRequest):
    """The parameters of an uploaded file. `row` counts from 1."""

    row: int | None = None


class ShownReplay(BaseModel):
    """How an opened request compares with the server's rendering. If it differs, `state` gives that prompt."""

    same: bool | None  # None if the two could not be compared
    explanation: str
    state: PackedState | None = Field(serialization_alias="desk")


class OpenedState(StateResponse):
    """A document in the editor, with what was changed to open it, and which of its file's rows it is."""

    conversions: list[str]
    rows: int = 1
    row: int = 1
    replay: ShownReplay | None = None


class ExampleRequest(PageRequest):
    """An example by its ID. None stands for the file from the command line."""

    id: str | None


class ExportRequest(PageRequest):
    """One of `EXPORTS` by its key."""

    key: str


class ExportedFile(BaseModel):
    """A file to download, with a remark if it alone does not give the prompt."""

    name: str
    type: str
    text: str
    remark: str = ""


class Link(BaseModel):
    """The fragment of a link, and the names of the media that were too large to go in it."""

    fragment: str
    left_out: list[str]


class FollowRequest(PageRequest):
    """The fragment of a link to open."""

    fragment: str


class LinkedState(StateResponse):
    """What a link holds: a state, and the model that it was made with."""

    made_with: links.MadeWith


@router.post("/open")
def open_file(query: Annotated[OpenQuery, Query()], data: Upload, caller: Caller) -> OpenedState | dataset.Overview:
    """Open a file or a paste. Of several rows, open the one asked for, or else list them."""
    context = RequestContext(caller, query)
    wanted, count = None, 0
    for count, row in enumerate(rows(data, media_limits=context.media_limits), 1):
        if count == (query.row or 1):
            wanted = row
    if count > 1 and not query.row:
        found = rows(data, media_limits=context.media_limits)
        return dataset.overview(found, count, context.checkpoint, is_operator=context.is_operator)
    if not wanted:
        raise PlaygroundError(f"There is no row {query.row}. The file has {count:,}.")
    return open_row(context, wanted).model_copy(update={"rows": count, "row": wanted.number})


def open_row(context: RequestContext, row: Row) -> OpenedState:
    """Put a row into the editor. A request is compared with a server's rendering: the recorded one, or one made now."""
    opened, engines = row.open(), context.config.engines
    state, compared = state_of(opened), None
    if opened.kind in ("request", "exchange") and context.is_operator:
        compared = replay.replay(opened, row.text, context.checkpoint, engines)
    if compared is None:
        return _opened_state(context, state, opened)
    server_state = compared.document and context.pack_state(with_document(state, compared.document))
    response = _opened_state(context, state, opened)
    response.conversions.append(compared.explanation)
    response.replay = ShownReplay(same=compared.same, explanation=compared.explanation, state=server_state)
    return response


@router.post("/example")
def example(body: ExampleRequest, caller: Caller) -> OpenedState:
    """Open an example, or the file from the command line."""
    context = RequestContext(caller, body)
    if body.id is None and (file := context.config.shown_file(is_operator=context.is_operator)):
        return _opened_state(context, state_of(file), file)
    if body.id not in examples():
        raise PlaygroundError(f"There is no example {body.id}.")
    opened = examples()[body.id].open()
    return _opened_state(context, ready_to_run(opened), opened)


def ready_to_run(opened: Opened) -> EditorState:
    """The state of an example: its last question is in the composer, and sample tools answer by themselves."""
    state = with_samples_running(state_of(opened))
    if state.cards and state.cards[-1].role == "user":
        return state.replace(cards=state.cards[:-1], draft=state.cards[-1])
    return state


@router.post("/to_raw")
def to_raw(body: PageRequest, caller: Caller) -> StateResponse:
    """Switch to Raw, starting from the conversation's prompt."""
    context = RequestContext(caller, body)
    context.state = context.state.replace(raw_on=False)
    prompt = context.prompt
    ids = prompt.ids.tolist()
    # Text cannot say that a spelt control token is to stay plain, but IDs can.
    raw = RawPrompt(prompt=prompt.text if context.checkpoint.vocabulary.ids(prompt.text) == ids else ids)
    return StateResponse(state=context.pack_state(with_document(context.state, raw)), media=context.new_media)


@router.post("/from_raw")
def from_raw(body: PageRequest, caller: Caller) -> OpenedState:
    """Turn the raw prompt back into a conversation."""
    context = RequestContext(caller, body)
    opened = to_conversation(context.prompt)
    return _opened_state(context, with_document(context.state.replace(draft=BLANK_DRAFT), opened.document), opened)


@router.post("/export")
def export(body: ExportRequest, caller: Caller) -> ExportedFile:
    """Write the prompt as a file for another program."""
    context, key = RequestContext(caller, body), body.key
    if not (kind := EXPORTS.get(key)):
        raise PlaygroundError(f"There is no export {key}. Choose from {', '.join(EXPORTS)}.")
    try:
        prompt = context.prompt
    except PlaygroundError:
        if key != "conversation":
            raise
        # Work can be saved even while the template refuses it, or while arguments are half typed.
        state = context.state.replace(cards=[card.with_broken_calls_aside() for card in context.state.cards])
        return ExportedFile(name=kind.file_name, type=kind.media_type, text=save(state.document(context.checkpoint)))
    toy = TOY_NOTICE if context.checkpoint.is_toy and key not in ("conversation", "openai") else None
    text = openai.write(prompt, context.state.request_settings()) if key == "openai" else kind.write(prompt)
    if context.shown(prompt.text) == prompt.text:  # Otherwise the path is the visitor's own text, which must stay.
        text = context.shown(text)
    state = context.state
    is_steered = key == "openai" and (state.opening.text or state.settings.thought_budget is not None)
    unsent = "A request has no place for a begun reply or a thought budget." if is_steered else None
    remark = context.shown(" ".join(filter(None, [toy, kind.caveat(prompt), unsent])))
    return ExportedFile(name=kind.file_name, type=kind.media_type, text=text, remark=remark)


@router.post("/link")
def link(body: PageRequest, caller: Caller) -> Link:
    """Make a link to the editor's state."""
    context = RequestContext(caller, body)
    checkpoint = context.checkpoint
    state = context.state if checkpoint.template else context.state.replace(raw_on=True)
    # A folder's path means nothing elsewhere, and is private.
    name = checkpoint.name if checkpoint.is_toy or not is_local(checkpoint.name) else None
    fragment, left_out = links.write(state, links.MadeWith(name=name, fingerprint=model_fingerprint(checkpoint)))
    return Link(fragment=fragment, left_out=left_out)


@router.post("/follow")
def follow(body: FollowRequest, caller: Caller) -> LinkedState:
    """Open a link."""
    context = RequestContext(caller, body)
    state, made_with = links.read(body.fragment)
    return LinkedState(state=context.pack_state(state), media=context.new_media, made_with=made_with)


def _opened_state(context: RequestContext, state: EditorState, opened: Opened) -> OpenedState:
    state = state.replace(warnings=checks.lasting_warnings(opened, context.checkpoint))
    if opened.kind == "reply" and opened.reply and opened.reply.thought:
        state = state.replace(think="on")  # Its request is not here, but the thought shows what that asked for.
    conversions = [context.shown(each.message) for each in opened.conversions]
    return OpenedState(state=context.pack_state(state), media=context.new_media, conversions=conversions)
