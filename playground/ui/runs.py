"""Running the model from the page: `start` checks and prepares a job, `updates` runs it, and `stop` ends it."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Literal

from fastapi import Request
from pydantic import BaseModel, NonNegativeInt
from starlette.responses import StreamingResponse

from playground import limits
from playground.chat.generation import Generation, GenerationOptions, opening
from playground.chat.settings import unapplied_notices
from playground.chat.summary import carried_over, summary_prompt
from playground.chat.turn import MAX_ROUNDS, Turn, runnable
from playground.checkpoint import Checkpoint
from playground.conversation import Conversation, Media, unanswered_calls
from playground.engines import Engine, Progress, Requirements, Sampling
from playground.errors import PlaygroundError
from playground.prompt import Prompt
from playground.ui import gradio_queue
from playground.ui.cards import Card
from playground.ui.context import Caller, PageRequest, RequestContext
from playground.ui.editor_state import Opening
from playground.ui.jobs import QueuedJob
from playground.ui.reply import ProgressStatus, Status, StatusUpdate, TurnStreamer
from playground.ui.routing import Done, page_router
from playground.ui.tools import toolbox

router = page_router()

_JOB_OVERHEAD = 1_000_000  # The bytes that a job is allowed for its prompt and its reply


class JobRequest(PageRequest):
    """Asks for work by the model."""

    confirmed: bool = False  # Whether the person has agreed to a `Confirmation`


class StartRequest(JobRequest):
    """The model's next reply, or a summary of `thought`."""

    kind: Literal["reply", "summary"]
    ids: list[NonNegativeInt] = []  # The tokens with which the reply begins, for a fork
    opening: Opening | None = None
    thought: str = ""


class JobId(BaseModel):
    """Names a job. Only the tab that started it knows this."""

    job: str


class Outcome(BaseModel):
    """The summary of a thought, or why a job failed."""

    error: str | None = None
    text: str = ""


class Confirmation(BaseModel):
    """What a person must agree to before the job starts, and the label of the button that does."""

    confirm: list[str]
    agree: str


@router.post("/start")
def start(body: StartRequest, caller: Caller) -> JobId | Confirmation:
    """Prepare a job. Nothing runs until its updates are asked for."""
    context, stop = RequestContext(caller, body), threading.Event()
    engine, options = context.config.engine(context.checkpoint), options_of(context)
    updates: Iterator[BaseModel]
    if body.kind == "reply":
        ids = opening(context.prompt, body.opening.kind, body.opening.text) if body.opening else body.ids
        updates = TurnStreamer(context, _turn(context, engine, replace(options, opening=ids), stop)).updates()
    else:
        updates = _summarise(allowed(context, summary_prompt(body.thought, context.checkpoint)), engine, options, stop)
    return queued(context, caller, updates, stop, [] if body.confirmed else [(context.checkpoint, engine)])


@router.post("/updates")
async def follow_updates(body: JobId, caller: Caller, request: Request) -> StreamingResponse:
    """Run a job when its turn comes, and stream its updates. Hanging up stops it."""
    events = caller.server.jobs.follow(body.job, partial(gradio_queue.submit, request))
    return StreamingResponse(events, media_type="text/event-stream")


@router.post("/stop")
async def stop_job(body: JobId, caller: Caller) -> Done:
    """End a job early, keeping what it has made."""
    caller.server.jobs.stop(body.job)
    return Done()


def queued(
    context: RequestContext,
    caller: Caller,
    updates: Iterator[BaseModel],
    stop: threading.Event,
    unconfirmed: Sequence[tuple[Checkpoint, Engine]],
) -> JobId | Confirmation:
    """Add a job, unless the person first has to agree to what one of the `unconfirmed` models needs."""
    engines = {checkpoint.name: engine for checkpoint, engine in unconfirmed}
    if needs := [need for name, each in engines.items() if (need := _confirmation(context, name, each.requirements()))]:
        return Confirmation(confirm=[fact for need in needs for fact in need.confirm], agree=needs[0].agree)
    job = QueuedJob(tab=context.tab, size=_job_size(context), updates=_with_failure(context, updates), stop=stop)
    caller.server.jobs.add(job, is_operator=context.is_operator)
    return JobId(job=job.id)


def _with_failure(context: RequestContext, updates: Iterator[BaseModel]) -> Iterator[BaseModel]:
    try:
        yield from updates
    except PlaygroundError as error:
        yield Outcome(error=context.shown(str(error)))


def _summarise(
    prompt: Prompt, engine: Engine, options: GenerationOptions, stop: threading.Event
) -> Iterator[BaseModel]:
    generation = Generation(prompt)
    for event in generation.run(engine, options, stop):
        if isinstance(event, Progress):
            yield StatusUpdate(status=ProgressStatus.of(event))
        elif len(generation.tokens) == 1:
            yield StatusUpdate(status=Status(text="Summarising"))
    yield Outcome(text=carried_over(generation))


def _job_size(context: RequestContext) -> int:
    state = context.state
    parts = [part for card in (state.system, state.draft, *state.cards) for part in card.parts]
    return _JOB_OVERHEAD + context.size + sum(len(part.url or "") for part in parts if isinstance(part, Media))


def _confirmation(context: RequestContext, name: str, requirements: Requirements) -> Confirmation | None:
    facts = []
    if (size := requirements.download_bytes) != 0:
        amount = "The Hub does not tell their size." if size is None else f"They take {size / 1e9:.2f} GB."
        facts.append(f"The weights of {name} have to be downloaded, once. {amount}")
    if requirements.shortage and not context.is_operator:
        raise PlaygroundError(requirements.shortage)
    if requirements.shortage:
        return Confirmation(confirm=[*facts, requirements.shortage], agree="Try anyway")
    return Confirmation(confirm=facts, agree="Download and run") if facts else None


def options_of(context: RequestContext) -> GenerationOptions:
    """The editor's settings, within what the caller may ask for."""
    settings = context.state.settings
    requested = Sampling.requested(context.state.request_settings())
    sampling = Sampling.model_validate(dict(Sampling.of(context.checkpoint)) | requested | settings.sampling)
    return GenerationOptions(
        sampling=context.config.capped(sampling, is_operator=context.is_operator),
        thought_budget=settings.thought_budget,
        notices=unapplied_notices(context.state.request_settings()),
        earlier=context.session.last_reply,
        visitor="" if context.is_operator else f"tab {context.tab}",
    )


def rounds_of(context: RequestContext) -> int:
    """The editor's limit on tool rounds, within what the caller may ask for."""
    rounds = context.state.settings.max_rounds or MAX_ROUNDS
    return rounds if context.is_operator else min(rounds, limits.VISITOR_ROUNDS)


def allowed(context: RequestContext, prompt: Prompt, opening_tokens: int = 0) -> Prompt:
    """`prompt`, if the model can run it and the caller may."""
    length, most = len(prompt) + opening_tokens, context.config.max_prompt_tokens
    if not context.is_operator and length > most:
        raise PlaygroundError(
            f"This playground runs prompts of up to {most:,} tokens, and this one has {length:,}. "
            "Shorten it, or run the playground on your own machine."
        )
    return runnable(prompt)


def _refuse_skipped_results(card: Card) -> None:
    """Results are matched to calls in order, so one that follows a blank one would be taken for the earlier call's."""
    for number, (result, following) in enumerate(pairwise(card.results), 1):
        if not result.text.strip() and following.text.strip():
            raise PlaygroundError(f"Give the result of call {number} first, or remove that call and its result.")


def _turn(context: RequestContext, engine: Engine, options: GenerationOptions, stop: threading.Event) -> Turn:
    document, tools = context.document, toolbox(context)
    if isinstance(document, Conversation):
        if context.state.includes_draft:
            raise PlaygroundError("Add the composer's text to the conversation first.")
        for card in context.state.cards[-1:]:
            _refuse_skipped_results(card)
        for call in unanswered_calls(document.messages[-1]):
            if not tools.can_answer(call.function, document.tools or []):
                raise PlaygroundError(f"Type the result of {call.function.name} first.")
    if max(options.opening, default=0) >= context.checkpoint.vocabulary.size:
        raise PlaygroundError("That token is not in this model's vocabulary.")
    allowed(context, context.prompt, len(options.opening))
    return Turn(
        document=document,
        checkpoint=context.checkpoint,
        engine=engine,
        options=options,
        toolbox=tools,
        max_rounds=rounds_of(context),
        stop=stop,
    )
