"""The page's front door: a file, a paste or an example becomes the editor's state, a list, or a template's findings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Self

from fastapi import Query
from pydantic import BaseModel, Field, PositiveInt

from playground import checks
from playground.chat import history
from playground.checks.registry import Code
from playground.conversation import Conversation
from playground.errors import PlaygroundError
from playground.lessons import examples
from playground.reading import AmbiguousColumnsError, Conversion, Kind, NotTextError, Opened, Row
from playground.reading.text.transcript import is_transcript
from playground.traffic import replay
from playground.ui import link_lists
from playground.ui.context import Caller, PackedState, PageRequest, RequestContext, StateResponse
from playground.ui.editor_state import EditorState, ListedFinding, ListedFindings
from playground.ui.input_file import InputFile
from playground.ui.link_lists import LinkList
from playground.ui.listing import Listing
from playground.ui.loading import state_of, with_document
from playground.ui.opened_reply import OpenedReply, opened_reply
from playground.ui.review import ShownFinding
from playground.ui.routing import Upload, page_router
from playground.ui.tools import with_samples_running

router = page_router()

# It takes the step before to find these. They hold until their own message is edited.
_ABOUT_ONE_MESSAGE = (Code.DROPPED_THOUGHT, Code.ALTERED_ANSWER, Code.ALTERED_CALL, Code.ALTERED_RESULT)


class OpenQuery(PageRequest):
    """The parameters of an uploaded file. `kind` overrules what it is taken for."""

    name: str = Field(default="the file", max_length=1000)
    kind: Kind | None = None
    max_length: PositiveInt | None = None  # If it is a dataset, where the trainer cuts its rows


class ServedRequest(PageRequest):
    """Asks for the file from the command line. `kind` overrules what it is taken for."""

    kind: Kind | None = None


class ExampleRequest(PageRequest):
    """An example by its ID."""

    id: str


class ShownReplay(BaseModel):
    """How an opened request compares with the server's rendering. If it differs, `state` gives that prompt."""

    same: bool | None  # None if the two could not be compared
    explanation: str
    state: PackedState | None = Field(serialization_alias="desk")


class TakenFor(BaseModel):
    """What an input was taken for: its kind, and the same for a person."""

    kind: Kind
    format: str


class OpenedState(StateResponse, TakenFor):
    """An input in the editor, with what was changed to open it."""

    conversions: list[str]
    is_prose: bool  # Whether it is ordinary text, which is a raw prompt only for want of anything better
    reply: OpenedReply | None = None
    replay: ShownReplay | None = None

    @classmethod
    def of(cls, context: RequestContext, state: EditorState, opened: Opened) -> Self:
        conversions = [context.shown(each.message) for each in opened.conversions if each.code != "taken-for"]
        packed, media = context.pack_state(state), context.new_media
        return cls(
            state=packed,
            media=media,
            kind=opened.kind,
            format=opened.format,
            conversions=conversions,
            is_prose=_is_prose(opened),
        )


class OpenedTemplate(TakenFor):
    """A chat template, and what trying it on probing conversations found."""

    template: str
    findings: list[ShownFinding]


class OpenedList(BaseModel):
    """A file of several rows. /page/rows lists them by this ID."""

    list: str


class NotText(BaseModel):
    """Why a file is not text."""

    not_text: str
    may_be_media: bool


class Recognised(BaseModel):
    """What a text is, unless it is only words."""

    taken_for: TakenFor | None


Opening = OpenedState | OpenedTemplate | OpenedList


@router.post("/open")
def open_upload(query: Annotated[OpenQuery, Query()], data: Upload, caller: Caller) -> Opening | LinkList | NotText:
    """Open a file or a paste. If it is a list of links, the page opens each of those."""
    if not query.kind and (links := link_lists.find(data)):
        return links
    try:
        file = InputFile(name=query.name, content=data, kind=query.kind, max_length=query.max_length)
        return open_file(RequestContext(caller, query), file)
    except NotTextError as error:
        return NotText(not_text=str(error), may_be_media=error.may_be_media)


@router.post("/served")
def served(body: ServedRequest, caller: Caller) -> Opening:
    """Open the file from the command line."""
    context = RequestContext(caller, body)
    if not (file := context.config.shown_file(is_operator=context.is_operator)):
        raise PlaygroundError("This playground serves no file.")
    return open_file(context, replace(file, kind=body.kind))


@router.post("/example")
def example(body: ExampleRequest, caller: Caller) -> OpenedState:
    """Open an example."""
    context = RequestContext(caller, body)
    if body.id not in examples():
        raise PlaygroundError(f"There is no example {body.id}.")
    opened = examples()[body.id].open()
    state = ready_to_run(opened).with_warnings(checks.lasting_warnings(opened, context.checkpoint), opened.document)
    return OpenedState.of(context, state, opened)


@router.post("/recognise")
def recognise(data: Upload, caller: Caller) -> Recognised:
    """Say what a text that was pasted into the composer would open as."""
    try:
        first = next(InputFile(name="", content=data).rows(is_operator=caller.is_operator))
        opened = first.open()
    except PlaygroundError:
        return Recognised(taken_for=None)
    if _is_prose(opened):
        chat = TakenFor(kind="conversation", format="a transcript")
        return Recognised(taken_for=chat if is_transcript(first.text) else None)
    kind = first.collection or opened.kind
    return Recognised(taken_for=TakenFor(kind=kind, format=f"a {kind}" if first.collection else opened.format))


def open_file(context: RequestContext, file: InputFile) -> Opening:
    """Open a file's only row. It becomes a list if it has several, or if its columns have to be named."""
    first = next(file.rows(is_operator=context.is_operator))
    try:
        if not first.collection:
            is_chat = file.kind is None and is_transcript(first.text) and _is_prose(first.open())
            return open_file(context, replace(file, kind="conversation")) if is_chat else open_row(context, first)
    except AmbiguousColumnsError:
        pass  # The list asks for them.
    listing = Listing(file, first.collection or "dataset", context.checkpoint, is_operator=context.is_operator)
    context.listings.add(listing)
    return OpenedList(list=listing.id)


def _is_prose(opened: Opened) -> bool:
    return any(each.code == "plain-text" for each in opened.conversions)


def open_row(
    context: RequestContext, row: Row, listed: checks.CheckedRow | None = None
) -> OpenedState | OpenedTemplate:
    """Put a row into the editor, with its reply. `listed` is how a list has it, checked against the same model."""
    opened, checkpoint = row.open(), context.checkpoint
    if opened.template is not None:
        found = checks.check(opened.document, checkpoint, opened=opened).findings
        findings = [ShownFinding.of(each, context) for each in found if each.code != "taken-for"]
        return OpenedTemplate(kind=opened.kind, format=opened.format, template=opened.template, findings=findings)
    asked = (ready_to_run if opened.kind == "tools" else state_of)(opened) if opened.has_prompt else EditorState()
    state, reply = asked, None
    if opened.reply:
        reply, parsed = opened_reply(context, opened, opened.reply)
        if opened.has_prompt and isinstance(opened.document, Conversation):
            state = with_document(asked, history.with_reply(opened.document, parsed, checkpoint))
            reply.cards = len(state.cards) - len(asked.cards)
    warnings = checks.lasting_warnings(replace(opened, reply=None), checkpoint)
    warnings += [
        Conversion(code=each.code, message=each.message, warning=True, subjects=(("message", each.message_index),))
        for each in (listed.findings if listed else ())
        if each.code in _ABOUT_ONE_MESSAGE and each.message_index is not None
    ]
    state = state.with_warnings(warnings, opened.document)
    if listed:
        state = state.replace(listed=_only_listed(context, state, listed.findings, reply))
    elif opened.logged_prompt is not None:
        found = checks.check(opened.document, checkpoint, opened=opened).findings
        state = state.replace(listed=_only_listed(context, state, [f for f in found if f.field == "prompt"], reply))
    response = OpenedState.of(context, state, opened)
    response.reply = reply
    if opened.kind in ("request", "exchange") and context.is_operator:
        response.replay = _replay(context, asked, opened, row)
        response.media = context.new_media
    return response


def ready_to_run(opened: Opened) -> EditorState:
    """The state of an example: its last question is in the composer, and sample tools answer by themselves."""
    state = with_samples_running(state_of(opened))
    if state.cards and state.cards[-1].role == "user":
        return state.replace(cards=state.cards[:-1], draft=state.cards[-1])
    return state


def _only_listed(
    context: RequestContext, state: EditorState, found: Sequence[checks.Finding], reply: OpenedReply | None
) -> ListedFindings | None:
    """Those of a row's findings that the editor would not make by itself, such as that it repeats another."""
    document = state.document(context.checkpoint)
    found_again = checks.check(document, context.checkpoint, opened=state.opened(document)).findings
    codes = {each.code for each in found_again} | {each.code for each in (reply.findings if reply else ())}
    said = {each.message for each in found_again}
    findings = [
        ListedFinding(code=each.code, severity=each.severity, message=context.shown(each.message))
        for each in found
        if each.code not in codes or (each.code in _ABOUT_ONE_MESSAGE and each.message not in said)
    ]
    return ListedFindings.about(document, context.checkpoint, findings) if findings else None


def _replay(context: RequestContext, state: EditorState, opened: Opened, row: Row) -> ShownReplay | None:
    """A request compared with a server's rendering: the recorded one, or one made now."""
    if not (compared := replay.replay(opened, row.text, context.checkpoint, context.config.engines)):
        return None
    server_state = compared.document and context.pack_state(with_document(state, compared.document))
    return ShownReplay(same=compared.same, explanation=compared.explanation, state=server_state)
