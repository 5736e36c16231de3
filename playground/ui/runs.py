"""Jobs for the model. A request checks and prepares one, and Gradio's queue then runs it."""

import json
import secrets
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from playground.caching import Cache
from playground.chat import experiments, history
from playground.chat.generation import Generation, GenerationOptions, Token, opening
from playground.chat.phrases import CARRIED_OVER
from playground.chat.turn import Turn, runnable
from playground.conversation import Conversation
from playground.engines import Engine, Progress, Requirements, Sampling
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.ui import reply
from playground.ui.cards import Form, as_text
from playground.ui.context import Json, RequestContext, route
from playground.ui.tools import toolbox

_VISITOR_ROUNDS, _VISITOR_SEEDS = 8, 3


class Opening(Form):
    kind: Literal["thought", "answer"]
    text: str


@dataclass(frozen=True)
class _Job:
    stop: threading.Event
    waiting: list[Iterator[Json]]  # Its updates, until the queue takes them


_JOBS: Cache[_Job] = Cache(capacity=1000)


@route
def start(
    visit: RequestContext,
    kind: Literal["reply", "summary", "thinking"],
    confirmed: bool = False,
    ids: list[NonNegativeInt] | None = None,
    opening: Opening | None = None,
    thought: str = "",
    seeds: Annotated[int, Field(ge=1, le=20)] = 1,
) -> Json:
    engine, stop = visit.host.engine(visit.checkpoint), threading.Event()
    if kind == "reply":
        updates = _reply(visit, engine, stop, ids or [], opening)
    elif kind == "summary":
        updates = _summary(
            _allowed(visit, experiments.summary_prompt(thought, visit.checkpoint)), engine, _options(visit), stop
        )
    else:
        updates = _thinking(
            _levels(visit), seeds if visit.trusted else min(seeds, _VISITOR_SEEDS), engine, _options(visit), stop
        )
    if not confirmed and (question := _question(visit, engine.requirements())):
        return question
    job = secrets.token_urlsafe()
    _JOBS.put(job, _Job(stop, [updates]))
    return {"job": job}


@route
def stop(visit: RequestContext, job: str) -> Json:
    halt(job)
    return {}


def halt(job: str) -> None:
    if found := _JOBS.get(job):
        found.stop.set()


def perform(job: str) -> Iterator[str]:
    """What Gradio's queue runs."""
    found = _JOBS.get(job)
    if not found or not found.waiting:
        return
    # Gradio sends only what changed between values, so a number keeps any two of them apart.
    for number, update in enumerate(found.waiting.pop()):
        yield json.dumps({"number": number} | update)


def _question(visit: RequestContext, requirements: Requirements) -> Json | None:
    name = visit.checkpoint.name
    size = (
        "The Hub does not tell their size."
        if requirements.download_bytes is None
        else f"They take {requirements.download_bytes / 1e9:.2f} GB."
    )
    facts = [f"The weights of {name} have to be downloaded, once. {size}"] if requirements.download_bytes != 0 else []
    if requirements.shortage and not visit.trusted:
        raise PlaygroundError(requirements.shortage)
    if requirements.shortage:
        return {"confirm": [*facts, requirements.shortage], "agree": "Try anyway"}
    return {"confirm": facts, "agree": "Download and run"} if facts else None


def _options(visit: RequestContext) -> GenerationOptions:
    settings = visit.desk.settings
    sampling = Sampling.of(visit.checkpoint, **settings.model_dump(include=set(Sampling.model_fields)))
    if not visit.trusted:
        sampling = sampling.model_copy(update={"max_tokens": min(sampling.max_tokens, visit.host.max_new_tokens)})
    visitor = "" if visit.trusted else f"tab {visit.tab}"
    return GenerationOptions(sampling=sampling, thought_budget=settings.thought_budget, visitor=visitor)


def _allowed(visit: RequestContext, prompt: Prompt, extra: int = 0) -> Prompt:
    if not visit.trusted and len(prompt) + extra > visit.host.max_prompt_tokens:
        raise PlaygroundError(
            f"This playground runs prompts of up to {visit.host.max_prompt_tokens:,} tokens, "
            f"and this one has {len(prompt) + extra:,}. Shorten it, or run the playground on your own machine."
        )
    return runnable(prompt)


def _reply(
    visit: RequestContext, engine: Engine, stop: threading.Event, ids: list[int], begun: Opening | None
) -> Iterator[Json]:
    document, box = visit.document, toolbox(visit)
    if isinstance(document, Conversation) and visit.desk.draft_counts:
        raise PlaygroundError("Add the composer's text to the conversation first.")
    ids = opening(visit.prompt, begun.kind, begun.text) if begun else ids
    if max(ids, default=0) >= visit.checkpoint.vocabulary.size:
        raise PlaygroundError("That token is not in this model's vocabulary.")
    _allowed(visit, visit.prompt, len(ids))
    for call in history.unanswered(document) if isinstance(document, Conversation) else ():
        if not box.can_answer(call, getattr(document, "tools", None) or []):
            raise PlaygroundError(f"Type the result of {call.name} first.")
    rounds = visit.desk.settings.rounds
    turn = Turn(
        document=document,
        checkpoint=visit.checkpoint,
        engine=engine,
        options=replace(_options(visit), opening=ids),
        toolbox=box,
        max_rounds=rounds if visit.trusted else min(rounds, _VISITOR_ROUNDS),
        stop=stop,
    )
    return reply.TurnStreamer(visit, turn).updates()


def _statuses(events: Iterator[object], text: str) -> Iterator[object]:
    """Progress, and the first token after it, become updates of the status. Other tokens are left out."""
    said = False
    for event in events:
        if isinstance(event, Progress):
            yield {"status": reply.status(event)}
        elif not isinstance(event, Token):
            yield event
        elif not said:
            yield {"status": {"text": text}}
        said = isinstance(event, Token)


def _summary(prompt: Prompt, engine: Engine, options: GenerationOptions, stop: threading.Event) -> Iterator[Json]:
    generation = Generation(prompt)
    yield from (
        each for each in _statuses(generation.run(engine, options, stop), "Summarising") if isinstance(each, dict)
    )
    summary = generation.reader.finish().content
    yield {"error": generation.error, "text": summary and CARRIED_OVER.format(summary=summary)}


def _levels(visit: RequestContext) -> dict[str, Prompt]:
    """The last question at each level of thinking. If it has been answered, that answer is left out."""
    desk = visit.desk
    if desk.draft.is_blank:
        questions = [index for index, card in enumerate(desk.cards) if card.role == "user"]
        if not questions:
            raise PlaygroundError("Type a message first.")
        desk = desk.model_copy(update={"cards": desk.cards[: questions[-1] + 1]})
    desks = {
        level: desk.model_copy(update={"think": level, "add_generation_prompt": None}) for level in ("off", "low", "on")
    }
    return {
        level: _allowed(visit, render(each.document(visit.checkpoint), visit.checkpoint))
        for level, each in desks.items()
    }


def _thinking(
    prompts: dict[str, Prompt], seeds: int, engine: Engine, options: GenerationOptions, stop: threading.Event
) -> Iterator[Json]:
    done: dict[str, list[Generation]] = {level: [] for level in prompts}
    greedy = "The temperature is 0, so every seed gives the same reply. " * (
        seeds > 1 and not options.sampling.temperature
    )
    try:
        for event in _statuses(experiments.trials(prompts, seeds, engine, options, stop), "Generating"):
            if isinstance(event, dict):
                yield event
            elif isinstance(event, tuple):
                level, seed, generation = event
                done[level].append(generation)
                yield {"cell": _cell(level, seed, generation), "summary": experiments.averages(done), "remark": greedy}
    except PlaygroundError as error:
        yield {"error": str(error)}


def _cell(level: str, seed: int, generation: Generation) -> Json:
    read = generation.reader.finish()
    calls = [f"→ {call.name} {as_text(call.arguments)}" for call in read.tool_calls]
    facts = f"seed {seed} · {generation.thought_tokens} thought tokens · {generation.seconds:.2f} s"
    return {
        "level": level,
        "figures": f"{facts} · {generation.why_it_ended}",
        "thought": read.thought,
        "answer": "\n".join([read.content, *calls]).strip(),
    }
