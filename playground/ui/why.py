"""Score and Why in the page: the probabilities of a model message, and the parts of the prompt that it rests on."""

import re
import threading
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from playground import limits, syntax
from playground.attribution import Explanation, WeighedPart, WrittenReply, first_unlikely, written_replies
from playground.attribution.explanation import chance, percent, strength
from playground.attribution.parts import Given, parts_before
from playground.chat.generation import Generation
from playground.conversation import Conversation
from playground.engines import Engine, Influence, Progress, Sampled, Scored, ScoreRequest
from playground.errors import PlaygroundError
from playground.ui import runs, tokens
from playground.ui.context import Caller, PageRequest, RequestContext, StateResponse
from playground.ui.editor_state import BLANK_DRAFT
from playground.ui.loading import with_document
from playground.ui.reply import GeneratedToken, ProgressStatus, RoundPrompt, Status, StatusUpdate
from playground.ui.routing import page_router
from playground.ui.tokens import Label

router = page_router()

_ESTIMATED_SHOWN = 3
_HEAT = (0.1, 0.3, 0.6)  # The shares of the highest estimate at which a token is lit one step more
_SIDES = {"thought": syntax.Part.THOUGHT, "answer": syntax.Part.TEXT, "call": syntax.Part.TOOL}
_LONGEST_TEXT = 400


class ReplySpan(BaseModel):
    """Tokens of one of the replies that the chosen cards hold."""

    reply: NonNegativeInt
    start: NonNegativeInt
    end: NonNegativeInt


class Selection(BaseModel):
    """Words that were selected, and how often they stand again after that place, in the same kind of content."""

    text: str = Field(max_length=100_000)
    side: Literal["thought", "answer", "call"]
    later: NonNegativeInt = 0
    card: NonNegativeInt | None = None  # Its position, if they were selected in one card and not in the Reply pane


class EarlierScores(BaseModel):
    """A reply's tokens and their probabilities, as they were before an edit."""

    ids: list[int]
    probabilities: list[float]


class CardsRequest(PageRequest):
    """Model messages, by their positions among the cards."""

    cards: list[NonNegativeInt] = Field(min_length=1, max_length=100)


class WhyRequest(CardsRequest, runs.JobRequest):
    """Score the messages unless a `span` shows that the page has done so, and `explain` all or some of them."""

    explain: bool = False
    span: ReplySpan | None = None
    selection: Selection | None = None
    measure: int | None = Field(default=None, ge=1)
    earlier: list[EarlierScores] = []


class BeforeRequest(CardsRequest):
    """Where a reply begins or, with a `part`, that place without this part of the prompt."""

    span: ReplySpan
    part: NonNegativeInt | None = None


class Before(StateResponse):
    """The editor as it stands before a reply, and the tokens with which the new reply has to begin."""

    ids: list[int]


class ScoredReply(BaseModel):
    """A reply with each token's probability. `unlikely` is the first token that the model would hardly write."""

    round: RoundPrompt
    tokens: list[GeneratedToken]
    labels: dict[int, Label]
    unlikely: int | None
    remark: str


class ShownPart(BaseModel):
    """One line of the list. `change` is what was measured, and None for a part that was only estimated."""

    index: int
    kind: str
    text: str
    change: str | None
    matters: bool
    positions: list[int]
    picture: str | None  # The key of the picture that it is a region of
    box: tuple[float, float, float, float] | None


class ShownExplanation(BaseModel):
    """An explanation so far."""

    span: ReplySpan
    probability: str
    heat: list[int]  # From 0 to 3, for each token before the span
    parts: list[ShownPart]
    measured: int
    more: bool  # Whether the caller could have more parts measured
    verdict: str


class WhyUpdate(StatusUpdate):
    """One more scored reply, or the explanation as it now stands."""

    scored: ScoredReply | None = None
    explanation: ShownExplanation | None = None


@router.post("/why")
def why(body: WhyRequest, caller: Caller) -> runs.JobId | runs.Confirmation:
    """Prepare the job."""
    context, stop = RequestContext(caller, body), threading.Event()
    engine, replies = context.config.engine(context.checkpoint), _replies(context, body.cards)
    if engine.scoring_obstacle:
        raise PlaygroundError(engine.scoring_obstacle)
    for reply in replies:
        runs.allowed(context, reply.prompt, len(reply.ids))
    visitor = runs.options_of(context).visitor

    def updates() -> Iterator[BaseModel]:
        for reply in () if body.span else replies:
            yield from _score(reply, engine, visitor, body.earlier, stop)
        if body.explain and not stop.is_set():
            span = body.span or _selected(context, replies, body.selection)
            most = limits.MAX_PARTS if context.is_operator else limits.VISITOR_MEASURED_PARTS
            explanation = Explanation(
                reply=_reply_at(replies, span),
                span=range(span.start, span.end),
                engine=engine,
                measure=body.measure and min(body.measure, most),
                visitor=visitor,
                stop=stop,
            )
            yield from _explain(context, explanation, span, most)

    return runs.queued(context, caller, updates(), stop, [] if body.confirmed else [(context.checkpoint, engine)])


@router.post("/before")
def before(body: BeforeRequest, caller: Caller) -> Before:
    """The conversation from which a new branch is run."""
    context = RequestContext(caller, body)
    reply = _reply_at(_replies(context, body.cards), body.span)
    given, ids = Given(reply.conversation, "".join(reply.texts[: body.span.start])), []
    if body.part is not None:
        parts = parts_before(reply, range(body.span.start, body.span.end))
        if body.part >= len(parts):
            raise PlaygroundError("That part is no longer in the conversation. Ask again.")
        whole, given = given, parts[body.part].remove(given)
        ids = [] if given.reply == whole.reply else context.checkpoint.vocabulary.ids(given.reply)
    state = with_document(context.state.replace(draft=BLANK_DRAFT), given.conversation)
    return Before(state=context.pack_state(state), media=context.new_media, ids=ids)


def _replies(context: RequestContext, cards: Sequence[int]) -> list[WrittenReply]:
    document, first = context.document, _first_card(context)
    if not context.is_operator:
        limits.refuse_above(len(cards), 2 * limits.VISITOR_ROUNDS, "messages to score at once")
    return [reply for card in cards for reply in written_replies(document, context.checkpoint, first + card)]


def _first_card(context: RequestContext) -> int:
    """The index of the first card's message."""
    return context.state.first_card_index(context.document) if isinstance(context.document, Conversation) else 0


def _reply_at(replies: Sequence[WrittenReply], span: ReplySpan) -> WrittenReply:
    if span.reply >= len(replies):
        raise PlaygroundError("That reply is no longer in the conversation. Ask again.")
    return replies[span.reply]


def _selected(context: RequestContext, replies: Sequence[WrittenReply], selection: Selection | None) -> ReplySpan:
    """The tokens of a selection, or without one, all of the last reply."""
    if selection is None:
        return ReplySpan(reply=len(replies) - 1, start=0, end=len(replies[-1].ids))
    # An answer is shown as Markdown and a call as JSON, so the marks between the words may differ.
    loosely = r"[\W_]+".join(re.findall(r"[^\W_]+", selection.text))
    texts = {
        number: _words_of(reply, _SIDES[selection.side])
        for number, reply in enumerate(replies)
        if selection.card in (None, reply.index - _first_card(context))
    }
    for pattern in filter(None, [re.escape(selection.text), loosely]):
        places = [(number, found.span()) for number, text in texts.items() for found in re.finditer(pattern, text)]
        if selection.later < len(places):
            number, characters = places[-1 - selection.later]
            found_tokens = replies[number].tokens_at(*characters)
            return ReplySpan(reply=number, start=found_tokens.start, end=found_tokens.stop)
    raise PlaygroundError("The selection was not found among the reply's tokens. Select it in the text below.")


def _words_of(reply: WrittenReply, part: syntax.Part) -> str:
    """Its text with all blanked that could not have been selected: control tokens, and other kinds of content."""
    generation, is_control = Generation(reply.prompt), reply.prompt.checkpoint.is_control
    read = [generation.add(id, "scored") for id in reply.ids]
    return "".join(
        each.text if each.part == part and not is_control[each.id] else "\0" * len(each.text) for each in read
    )


def _score(
    reply: WrittenReply, engine: Engine, visitor: str, earlier: Sequence[EarlierScores], stop: threading.Event
) -> Iterator[StatusUpdate]:
    generation, prompt = Generation(reply.prompt), reply.prompt
    for event in engine.score(ScoreRequest(prompt=prompt, continuation=reply.ids, visitor=visitor), stop):
        if isinstance(event, Progress):
            yield StatusUpdate(status=ProgressStatus.of(event))
        elif isinstance(event, Scored):
            token = Sampled(id=event.id, probability=event.probability, alternatives=event.alternatives)
            generation.add(event.id, "scored", token)
    if stop.is_set():
        return
    now = [token.probability or 0.0 for token in generation.tokens]
    then = max((_shared(each, reply.ids) for each in earlier), key=len, default=[])
    place = first_unlikely(now, then)
    remark = (
        "No token is below 10%."
        if first_unlikely(now) is None
        else "No token has become unlikely since it was written."
    )
    if place is not None:
        was = f" When it was written, that was {chance(then[place])}." if place < len(then) else ""
        label = prompt.checkpoint.vocabulary.label(reply.ids[place])
        remark = f"The first unlikely token is the boxed “{label}”. Its probability is {chance(now[place])}.{was}"
    ids = [id for token in generation.tokens for id in (token.id, *(choice.id for choice in token.alternatives))]
    scored = ScoredReply(
        round=RoundPrompt.of(prompt, tokens.marks_of(prompt), text=prompt.text, divider="scored from here"),
        tokens=[GeneratedToken.of(token) for token in generation.tokens],
        labels=tokens.labels(prompt.checkpoint, ids),
        unlikely=place,
        remark=remark,
    )
    yield WhyUpdate(status=Status(text="Scoring"), scored=scored)


def _shared(earlier: EarlierScores, ids: Sequence[int]) -> list[float]:
    """The earlier probabilities, for as long as the tokens were the same."""
    triples = zip(ids, earlier.ids, earlier.probabilities, strict=False)
    return [probability for *_, probability in takewhile(lambda each: each[0] == each[1], triples)]


def _explain(context: RequestContext, explanation: Explanation, span: ReplySpan, most: int) -> Iterator[StatusUpdate]:
    heat: list[int] | None = None

    def update(verdict: str) -> WhyUpdate:
        measured = sum(each.logprob_without is not None for each in explanation.in_order)
        shown = ShownExplanation(
            span=span,
            probability=percent(explanation.logprob),
            heat=heat or [],
            parts=[_shown(context, explanation, each) for each in explanation.parts[: measured + _ESTIMATED_SHOWN]],
            measured=measured,
            more=measured < min(len(explanation.in_order), most),
            verdict=verdict,
        )
        return WhyUpdate(status=Status(text=f"Removing parts: {measured} measured"), explanation=shown)

    for event in explanation:
        if isinstance(event, Influence):
            heat = _heat(explanation)
        if not isinstance(event, Progress):
            yield update("")
        elif heat is None:
            yield StatusUpdate(status=ProgressStatus.of(event))
    if heat is not None:
        yield update(" ".join([explanation.verdict, *explanation.notices]).strip())


def _heat(explanation: Explanation) -> list[int]:
    """Only the tokens of parts are lit. The template's own draw much attention, whatever is asked."""
    if not explanation.influence:
        return []
    values = np.zeros(len(explanation.influence))
    positions = [position for each in explanation.in_order for position in each.part.positions]
    values[positions] = [strength(explanation.influence[position]) for position in positions]
    for each in explanation.in_order:
        if each.part.media and not each.part.whole:  # A region is lit as one: its influence is spread thinly.
            values[list(each.part.positions)] = each.estimate
    levels: list[int] = np.digitize(values / max(values.max(), 1e-9), _HEAT).tolist()
    return levels


def _shown(context: RequestContext, explanation: Explanation, weighed: WeighedPart) -> ShownPart:
    part, logprob = weighed.part, weighed.logprob_without
    picture = context.pack_part(part.media) if part.media and part.media.type == "image" else None
    return ShownPart(
        index=explanation.in_order.index(weighed),
        kind=part.kind,
        text=part.label[:_LONGEST_TEXT],
        change=None if logprob is None else explanation.change(logprob),
        matters=explanation.matters(logprob),
        positions=list(part.positions),
        picture=getattr(picture, "url", None),
        box=part.box,
    )
