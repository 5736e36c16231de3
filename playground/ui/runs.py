"""Running the model from the page: `start` checks and prepares a job, `updates` runs it, and `stop` ends it."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Literal

from fastapi import Request
from pydantic import BaseModel, Field, NonNegativeInt
from starlette.responses import StreamingResponse

from playground import limits
from playground.chat.experiments import summary_prompt
from playground.chat.generation import GenerationOptions, opening
from playground.chat.turn import MAX_ROUNDS, Turn, runnable
from playground.conversation import Conversation, Media, unanswered_calls
from playground.engines import Engine, Requirements, Sampling
from playground.errors import PlaygroundError
from playground.prompt import Prompt
from playground.traffic.settings import unapplied_notices
from playground.ui import experiments, gradio_queue
from playground.ui.cards import Card
from playground.ui.context import Caller, PageRequest, RequestContext
from playground.ui.editor_state import Opening
from playground.ui.jobs import QueuedJob
from playground.ui.reply import TurnStreamer
from playground.ui.routing import Done, page_router
from playground.ui.tools import toolbox

router = page_router()

_JOB_OVERHEAD = 1_000_000  # The bytes that a job is allowed for its prompt and its reply


class StartRequest(PageRequest):
    """A job: the model's next reply, a summary of `thought`, or the last question at each level of thinking."""

    kind: Literal["reply", "summary", "thinking"]
    confirmed: bool = False  # Whether the person has agreed to a `Confirmation`
    ids: list[NonNegativeInt] = []  # The tokens with which the reply begins, for a fork
    opening: Opening | None = None
    thought: str = ""
    seeds: int = Field(default=1, ge=1, le=20)


class JobId(BaseModel):
    """Names a job. Only the tab that started it knows this."""

    job: str


class Confirmation(BaseModel):
    """What a person must agree to before the job starts, and the label of the button that does."""

    confirm: list[str]
    agree: str


@router.post("/start")
def start(body: StartRequest, caller: Caller) -> JobId | Confirmation:
    """Prepare a job. Nothing runs until its updates are asked for."""
    context, stop = RequestContext(caller, body), threading.Event()
    engine, options = context.config.engine(context.checkpoint), _options(context)
    updates: Iterator[BaseModel]
    if body.kind == "reply":
        ids = opening(context.prompt, body.opening.kind, body.opening.text) if body.opening else body.ids
        updates = TurnStreamer(context, _turn(context, engine, replace(options, opening=ids), stop)).updates()
    elif body.kind == "summary":
        prompt = _allowed(context, summary_prompt(body.thought, context.checkpoint))
        updates = experiments.summarise(prompt, engine, options, stop)
    else:
        levels = experiments.thinking_prompts(context.state, context.checkpoint)
        prompts = {level: _allowed(context, prompt) for level, prompt in levels.items()}
        seeds = body.seeds if context.is_operator else min(body.seeds, limits.VISITOR_SEEDS)
        updates = experiments.compare_thinking(prompts, seeds, engine, options, stop)
    if not body.confirmed and (confirmation := _confirmation(context, engine.requirements())):
        return confirmation
    updates = (_shown(context, update) for update in updates)
    job = QueuedJob(tab=context.tab, size=_job_size(context), updates=updates, stop=stop)
    caller.server.jobs.add(job, is_operator=context.is_operator)
    return JobId(job=job.id)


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


def _shown(context: RequestContext, update: BaseModel) -> BaseModel:
    if isinstance(update, experiments.Outcome) and update.error:
        update.error = context.shown(update.error)
    return update


def _job_size(context: RequestContext) -> int:
    state = context.state
    parts = [part for card in (state.system, state.draft, *state.cards) for part in card.parts]
    return _JOB_OVERHEAD + context.size + sum(len(part.url or "") for part in parts if isinstance(part, Media))


def _confirmation(context: RequestContext, requirements: Requirements) -> Confirmation | None:
    facts = []
    if (size := requirements.download_bytes) != 0:
        amount = "The Hub does not tell their size." if size is None else f"They take {size / 1e9:.2f} GB."
        facts.append(f"The weights of {context.checkpoint.name} have to be downloaded, once. {amount}")
    if requirements.shortage and not context.is_operator:
        raise PlaygroundError(requirements.shortage)
    if requirements.shortage:
        return Confirmation(confirm=[*facts, requirements.shortage], agree="Try anyway")
    return Confirmation(confirm=facts, agree="Download and run") if facts else None


def _options(context: RequestContext) -> GenerationOptions:
    settings = context.state.settings
    sampling = Sampling.of(context.checkpoint, **settings.sampling)
    return GenerationOptions(
        sampling=context.config.capped(sampling, is_operator=context.is_operator),
        thought_budget=settings.thought_budget,
        notices=unapplied_notices(context.state.opened(context.document).request),
        visitor="" if context.is_operator else f"tab {context.tab}",
    )


def _allowed(context: RequestContext, prompt: Prompt, opening_tokens: int = 0) -> Prompt:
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
    _allowed(context, context.prompt, len(options.opening))
    rounds = context.state.settings.max_rounds or MAX_ROUNDS
    return Turn(
        document=document,
        checkpoint=context.checkpoint,
        engine=engine,
        options=options,
        toolbox=tools,
        max_rounds=rounds if context.is_operator else min(rounds, limits.VISITOR_ROUNDS),
        stop=stop,
    )
