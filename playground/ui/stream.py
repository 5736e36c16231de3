"""The token stream's pane: the tokens of the next prompt, sent as changes while a person types."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from playground.alignment import common_prefix
from playground.checkpoint.vocabulary import Numbers
from playground.conversation import Conversation, RawPrompt
from playground.prompt.training import should_train, trained
from playground.ui import tokens
from playground.ui.context import Caller, PageRequest, RequestContext
from playground.ui.explanations import explain
from playground.ui.routing import page_router
from playground.ui.sessions import ShownStream

router = page_router()


class StreamRequest(PageRequest):
    """What the pane shows, and the version of the stream that it has now."""

    base: str | None = None
    text: bool = False  # Whether the prompt's text is wanted too
    training: bool = False  # Whether to mark the tokens that would be trained on


class StreamUpdate(tokens.PackedTokens):
    """The prompt's tokens. With a `base`, they are only those that replace `removed` tokens at `start` in it."""

    base: str | None = None
    start: int = 0
    removed: int = 0
    changed: int | None = None  # The first position whose ID differs from the base's
    first: int = 0  # The index of the first card's message
    finished: bool = False  # Whether the conversation ends in an answer
    counts: list[int] | None = None  # The tokens of each message


class TokenRequest(PageRequest):
    """A token of the prompt by its position."""

    position: int


class TokenExplanation(BaseModel):
    """Why a token is there. It is empty for a position outside the prompt."""

    about: str


@router.post("/stream")
def stream(body: StreamRequest, caller: Caller) -> StreamUpdate:
    """Render the editor's state. This is what every key press calls."""
    context = RequestContext(caller, body)
    prompt = context.prompt
    marks, text = tokens.marks_of(prompt), prompt.text if body.text else None
    if body.training:
        mask = trained(prompt)
        marks[mask] |= tokens.TRAINED
        if isinstance(prompt.document, RawPrompt) and prompt.document.is_labelled:
            marks[mask != should_train(prompt)] |= tokens.MISLABELLED
    old = context.session.stream
    if old and (old.version, old.model) == (body.base, prompt.checkpoint.name):
        start, kept_at_end = _unchanged_ends(old, prompt.ids, marks)
        window, removed = slice(start, len(prompt) - kept_at_end), len(old.ids) - start - kept_at_end
        update = StreamUpdate.of(prompt, marks, window, text=text, base=body.base, start=start, removed=removed)
        update.changed = _first_difference(old.ids, prompt.ids)
    else:
        update = StreamUpdate.of(prompt, marks, text=text)
    context.session.set_stream(ShownStream(update.version, prompt.checkpoint.name, prompt.ids, marks))
    if isinstance(conversation := prompt.document, Conversation):
        update.first = context.state.first_card_index(conversation)
        update.finished = not conversation.asks_for_reply and conversation.messages[-1].is_answer
        if prompt.traced:
            update.counts = np.bincount(prompt.messages + 1, minlength=len(conversation.messages) + 1)[1:].tolist()
    context.config.warm_up(prompt.checkpoint)
    return update


@router.post("/token")
def token(body: TokenRequest, caller: Caller) -> TokenExplanation:
    """Explain one token."""
    prompt = RequestContext(caller, body).prompt
    return TokenExplanation(about=explain(prompt, body.position) if 0 <= body.position < len(prompt) else "")


def _unchanged_ends(old: ShownStream, ids: Numbers, marks: Numbers) -> tuple[int, int]:
    """How many tokens at the start, and how many others at the end, have kept their IDs and marks."""
    shared = min(len(old.ids), len(ids))
    start = _leading_trues((old.ids[:shared] == ids[:shared]) & (old.marks[:shared] == marks[:shared]))
    old_end, new_end = slice(len(old.ids) - shared + start, None), slice(len(ids) - shared + start, None)
    return start, _leading_trues(((old.ids[old_end] == ids[new_end]) & (old.marks[old_end] == marks[new_end]))[::-1])


def _first_difference(old: Numbers, new: Numbers) -> int | None:
    same = common_prefix(old, new)
    return None if same == len(old) == len(new) else same


def _leading_trues(equal: NDArray[np.bool_]) -> int:
    return len(equal) if equal.all() else int(equal.argmin())
