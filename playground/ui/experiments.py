"""Experiments in the page: setting one up from pinned states, and sending each run as it ends."""

import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Literal

from pydantic import BaseModel, Field, NonNegativeInt

from playground import limits
from playground.checks.finding import counted
from playground.checks.rows import preview_of
from playground.conversation import Conversation, Json, Message
from playground.engines import Progress
from playground.errors import PlaygroundError
from playground.experiments import (
    Arm,
    Expectation,
    Experiment,
    ExperimentRun,
    Question,
    Variant,
    questions_of,
    up_to_last_question,
)
from playground.experiments.variants import SETTINGS
from playground.prompt import render
from playground.reading import rows
from playground.ui import runs
from playground.ui.cards import Card, json_text
from playground.ui.context import Caller, PackedState, PageRequest, RequestContext
from playground.ui.editor_state import EditorState
from playground.ui.loading import with_document
from playground.ui.reply import ProgressStatus, Status, StatusUpdate
from playground.ui.routing import page_router
from playground.ui.tools import toolbox

router = page_router()

_SUMMARY_SHARE = 0.05  # Of the time. Summing up takes longer with every run.

Source = Literal["conversation", "lines", "file"]


class PinnedState(BaseModel):
    """A variant: the editor without its messages, a model, and perhaps another template."""

    name: str = Field(min_length=1, max_length=200)
    desk: PackedState
    model: str | None = None
    template: str | None = None


class ExperimentRequest(runs.JobRequest):
    """The questions are the editor's conversation, or the lines or rows of `text`."""

    variants: list[PinnedState] = Field(min_length=1, max_length=limits.MAX_VARIANTS)
    source: Source
    text: str = ""
    given: NonNegativeInt = 0  # How many of the editor's cards stay when its last answer is written again
    expect: list[str] = Field(default=[], max_length=100)
    samples: int
    functions: bool = False  # Whether calls are answered by running functions, again and again


class Cell(BaseModel):
    """One run. With `cards` after those of its start, it can be opened in the editor."""

    row: int
    question: str
    variant: str | None
    seed: int | None
    passed: bool | None
    failures: list[str]
    error: str | None
    thought: str = ""
    content: str = ""
    malformed: str = ""  # What the model wrote that is neither thought, answer nor call
    calls: list[str] = []
    tokens: int = 0
    thought_tokens: int = 0
    seconds: float = 0
    ending: str = ""
    cards: list[str | Card] = []


class Totals(BaseModel):
    """The summary so far: as `run --json` has it, and in sentences."""

    data: Json
    sentences: dict[str | None, list[str]]
    conclusions: list[str]
    remarks: list[str]
    planned: int


class ExperimentUpdate(StatusUpdate):
    """A run that has ended. The first of its question and variant brings the `start` that they all share."""

    cell: Cell | None = None
    start: PackedState | None = None
    media: dict[str, str] = {}
    totals: Totals | None = None


@router.post("/experiment")
def experiment(body: ExperimentRequest, caller: Caller) -> runs.JobId | runs.Confirmation:
    """Prepare the job."""
    context = RequestContext(caller, body)
    pinned = [RequestContext(caller, PageRequest(tab=body.tab, model=v.model, desk=v.desk)) for v in body.variants]
    most = limits.MAX_PAGE_RUNS if context.is_operator else limits.VISITOR_RUNS
    planned = Experiment(
        arms=[_arm(own, variant, body) for own, variant in zip(pinned, body.variants, strict=True)],
        questions=list(islice(_questions(context, body), most + 1)),
        samples=body.samples,
        expect=[Expectation.parse(each) for each in body.expect if each.strip()],
        keep=False,
        stop=threading.Event(),
    )
    if not planned.questions:
        raise PlaygroundError("Type at least one question.")
    if planned.size > most:
        raise PlaygroundError(
            f"An experiment here has at most {most:,} runs (variants × questions × samples). "
            "Make it smaller, or use `gemma-playground run` on your own machine."
        )
    if not context.is_operator or len(planned.questions) == 1:
        for arm in planned.arms:
            for document in filter(None, (each.document for each in planned.questions)):
                runs.allowed(context, render(arm.variant.apply(document), arm.checkpoint))
    states = {variant.name: own.state for own, variant in zip(pinned, body.variants, strict=True)}
    models = [] if body.confirmed else [(arm.checkpoint, arm.engine) for arm in planned.arms]
    return runs.queued(context, caller, _updates(context, planned, states), planned.stop, models)


def _questions(context: RequestContext, body: ExperimentRequest) -> Iterator[Question]:
    if body.source == "file":
        yield from questions_of(rows(body.text, media_limits=context.media_limits, unpack=False))
    elif body.source == "lines":
        for number, line in enumerate(filter(str.strip, body.text.splitlines()), 1):
            text, arrow, expected = line.rpartition("=>")
            asked = Conversation(messages=[Message(role="user", content=(text if arrow else line).strip())])
            own = expected.strip() if arrow else ""
            yield Question(row=number, document=asked, expect=Expectation.all_of(own or None))
    else:
        state = context.state.replace(think="off")  # Each variant adds its own instruction to think briefly.
        if not (state.raw_on or state.cards) and state.draft.is_blank:
            raise PlaygroundError("Type a message first.")
        document = state.document(context.checkpoint)
        given = state.first_card_index(document) + body.given if isinstance(document, Conversation) else 0
        yield Question(row=1, document=up_to_last_question(document, given))


def _arm(context: RequestContext, pinned: PinnedState, body: ExperimentRequest) -> Arm:
    options, tools = runs.options_of(context), toolbox(context)
    capped = {} if context.is_operator else {"max_tokens": options.sampling.max_tokens}
    return Arm(
        variant=_variant(context, pinned.name, body.source),
        checkpoint=context.with_template(context.checkpoint, pinned.template),
        engine=context.config.engine(context.checkpoint),
        toolbox=tools if body.functions else replace(tools, functions={}),
        sampling=context.state.settings.sampling | capped,
        thought_budget=options.thought_budget,
        max_rounds=runs.rounds_of(context),
        visitor=options.visitor,
    )


def _variant(context: RequestContext, name: str, source: Source) -> Variant:
    """A file's rows keep their own system text and tools where the pinned state has none."""
    state, document = context.state, context.document
    if not isinstance(document, Conversation):
        return Variant(name=name)
    settings = {key: getattr(document, key) for key in SETTINGS}
    return Variant(
        name=name,
        system=state.system.message.text if state.system_on else None if source == "file" else "",
        instruction=state.low_instruction if state.think == "low" and document.enable_thinking else "",
        settings={key: value for key, value in settings.items() if value is not None or source != "file"},
    )


def _updates(context: RequestContext, planned: Experiment, states: dict[str, EditorState]) -> Iterator[BaseModel]:
    previews = {each.row: preview_of(each.document) if each.document else "" for each in planned.questions}
    warnings = {c.code: c.message for each in reversed(planned.questions) for c in each.conversions if c.warning}
    remarks = dict.fromkeys(warnings.values())
    started: set[tuple[str | None, int]] = set()
    done, sum_up_at = 0, 0.0

    def status() -> Status:
        return ProgressStatus(text=f"{done:,} of {counted(planned.size, 'run')}", done=done, total=planned.size)

    def totals() -> Totals:
        summary = planned.summary
        return Totals(
            data=summary.as_json(),
            sentences={name: each.sentences for name, each in summary.variants.items()},
            conclusions=summary.conclusions,
            remarks=[context.shown(each) for each in remarks],
            planned=planned.size,
        )

    yield ExperimentUpdate(status=status(), totals=totals())
    for event in planned:
        if isinstance(event, Progress):
            yield StatusUpdate(status=status() if event.stage == "read" else ProgressStatus.of(event))
            continue
        done += 1
        update = ExperimentUpdate(status=status(), cell=_cell(context, event, previews[event.row]))
        if event.turn and update.cell:
            remarks |= dict.fromkeys(notice for each in event.turn.rounds for notice in each.notices)
            start, update.cell.cards = _split(context, states[str(event.variant)], event)
            if (event.variant, event.row) not in started:
                started.add((event.variant, event.row))
                update.start, update.media, context.new_media = start, context.new_media, {}
        if (began := time.monotonic()) >= sum_up_at:
            update.totals = totals()
            sum_up_at = began + (time.monotonic() - began) / _SUMMARY_SHARE
        yield update
    yield ExperimentUpdate(status=status(), totals=totals())


def _split(context: RequestContext, pinned: EditorState, run: ExperimentRun) -> tuple[PackedState, list[str | Card]]:
    """The editor's state after a run: what all samples share, and this one's cards from the question on."""
    assert run.turn
    asked, answered = run.turn.rounds[0].prompt.document, run.turn.document
    packed = context.pack_state(with_document(pinned, answered))
    if not (isinstance(asked, Conversation) and isinstance(answered, Conversation)):
        return packed, []
    own = len(answered.messages) - len(asked.messages) + 1  # A reply can change the message before it.
    return packed.replace(cards=packed.cards[:-own]), packed.cards[-own:]


def _cell(context: RequestContext, run: ExperimentRun, question: str) -> Cell:
    cell = Cell(
        row=run.row,
        question=question,
        variant=run.variant,
        seed=run.seed,
        passed=run.passed,
        failures=list(run.failures),
        error=run.error and context.shown(run.error),
    )
    if not run.turn:
        return cell
    replies, outcome, last = run.turn.replies, run.outcome, run.turn.rounds[-1]
    written = {
        "thought": "\n\n".join(filter(None, (reply.thought for reply in replies))),
        "content": replies[-1].content.strip(),
        "malformed": "\n".join(each.raw for each in replies[-1].problems if each.raw not in replies[-1].content),
        "calls": [f"{name} {json_text(arguments)}" for reply in replies for name, arguments in reply.tool_calls],
        "ending": "" if last.ending == "stop-token" else last.why_it_ended,
    }
    costs = {name: getattr(outcome, name) for name in ("tokens", "thought_tokens", "seconds")}
    return cell.model_copy(update=written | costs)
