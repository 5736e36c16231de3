"""The editor's state in other forms: as a raw prompt, an exported file or a link."""

from collections.abc import Iterator
from itertools import takewhile

from pydantic import BaseModel

from playground.checkpoint import TOY_NOTICE
from playground.checkpoint.hub import is_local
from playground.conversation import Conversation, RawPrompt, save
from playground.errors import PlaygroundError
from playground.exports import EXPORTS, openai
from playground.prompt import Prompt, render
from playground.prompt.recover import to_conversation
from playground.ui import links
from playground.ui.context import Caller, PageRequest, RequestContext, StateResponse
from playground.ui.editor_state import BLANK_DRAFT, EditorState
from playground.ui.loading import with_document
from playground.ui.models import model_fingerprint
from playground.ui.opening import OpenedState
from playground.ui.routing import page_router
from playground.ui.training_row import TrainingRow

router = page_router()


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
    state = with_document(context.state.replace(draft=BLANK_DRAFT), opened.document)
    added = state.with_warnings(opened.conversions, opened.document).warnings
    state = state.replace(warnings=[*(each for each in state.warnings if each not in added), *added])
    return OpenedState.of(context, state, opened)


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
    prompt = _before_last_reply(prompt) if key == "openai" else prompt
    toy = TOY_NOTICE if context.checkpoint.is_toy and key not in ("conversation", "openai") else None
    text = openai.write(prompt, context.state.request_settings()) if key == "openai" else kind.write(prompt)
    if context.shown(prompt.text) == prompt.text:  # Otherwise the path is the visitor's own text, which must stay.
        text = context.shown(text)
    unlike = list(_request_remarks(context.state, is_shortened=prompt is not context.prompt)) if key == "openai" else []
    if TrainingRow.parse(context.state.training).rejected:
        unlike.append("It holds only the chosen side. The rejected answer is in the box Training row.")
    has_video = kind.holds_media and any(each.kind == "video" for each in prompt.attachments)
    whole = "Each video goes along whole, with its sound and with what was trimmed away." if has_video else None
    remark = context.shown(" ".join(filter(None, [whole, toy, kind.caveat(prompt), *unlike])))
    return ExportedFile(name=kind.file_name, type=kind.media_type, text=text, remark=remark)


def _before_last_reply(prompt: Prompt) -> Prompt:
    """A request that ends with the model's reply asks for nothing, and servers disagree about what it means."""
    document = prompt.document
    if not isinstance(document, Conversation) or document.add_generation_prompt is not None:
        return prompt
    replies = takewhile(lambda each: each.role == "assistant" and not each.tool_responses, reversed(document.messages))
    kept = document.messages[: len(document.messages) - len(list(replies))]
    return render(document.replace(messages=kept), prompt.checkpoint) if kept and kept != document.messages else prompt


def _request_remarks(state: EditorState, *, is_shortened: bool) -> Iterator[str]:
    """How sending the exported request would differ from pressing Run."""
    if state.opening.text or state.settings.thought_budget is not None:
        yield "A request has no place for a begun reply or a thought budget."
    if state.think == "off" and not state.raw_on:
        yield 'Ollama ignores its thinking switch. For that server, add "reasoning_effort": "none".'
    if is_shortened:
        yield "It is the request that leads to the last reply, so that reply is not in it."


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
