"""The two jobs that add no reply to the conversation: summarising a thought, and comparing the levels of thinking."""

import threading
from collections.abc import Iterator
from typing import TypeVar

from pydantic import BaseModel

from playground.chat import experiments
from playground.chat.generation import Generation, GenerationOptions, Token
from playground.checkpoint import Checkpoint
from playground.engines import Engine, Progress
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.ui.cards import json_text
from playground.ui.editor_state import EditorState
from playground.ui.reply import ProgressStatus, Status

Result = TypeVar("Result")


class StatusUpdate(BaseModel):
    """What the job is doing now."""

    status: ProgressStatus | Status


class Outcome(BaseModel):
    """The summary of a thought, or why a job failed."""

    error: str | None
    text: str = ""


class Cell(BaseModel):
    """One reply in the table of thinking levels."""

    level: str
    figures: str
    thought: str | None
    answer: str


class CellUpdate(BaseModel):
    """A new cell, with each level's averages so far."""

    cell: Cell
    summary: dict[str, str]
    remark: str


def summarise(prompt: Prompt, engine: Engine, options: GenerationOptions, stop: threading.Event) -> Iterator[BaseModel]:
    """Run a prompt that asks for a summary, and yield the job's updates."""
    generation = Generation(prompt)
    yield from _with_statuses(generation.run(engine, options, stop), "Summarising")
    try:
        yield Outcome(error=None, text=experiments.carried_over(generation))
    except PlaygroundError as error:
        yield Outcome(error=str(error))


def thinking_prompts(state: EditorState, checkpoint: Checkpoint) -> dict[str, Prompt]:
    """The last question at each level of thinking. If it has been answered, that answer is left out."""
    if state.draft.is_blank:
        questions = [index for index, card in enumerate(state.cards) if card.role == "user"]
        if not questions:
            raise PlaygroundError("Type a message first.")
        state = state.replace(cards=state.cards[: questions[-1] + 1])
    return {
        level: render(state.replace(think=level, add_generation_prompt=None).document(checkpoint), checkpoint)
        for level in ("off", "low", "on")
    }


def compare_thinking(
    prompts: dict[str, Prompt], seeds: int, engine: Engine, options: GenerationOptions, stop: threading.Event
) -> Iterator[BaseModel]:
    """Run each level's prompt with each seed, and yield the job's updates."""
    done: dict[str, list[Generation]] = {level: [] for level in prompts}
    is_pointless = seeds > 1 and not options.sampling.temperature
    remark = "The temperature is 0, so every seed gives the same reply. " if is_pointless else ""
    try:
        for event in _with_statuses(experiments.trials(prompts, seeds, engine, options, stop), "Generating"):
            if isinstance(event, StatusUpdate):
                yield event
            else:
                level, seed, generation = event
                done[level].append(generation)
                yield CellUpdate(cell=_cell(level, seed, generation), summary=experiments.averages(done), remark=remark)
    except PlaygroundError as error:
        yield Outcome(error=str(error))


def _with_statuses(events: Iterator[Progress | Token | Result], text: str) -> Iterator[StatusUpdate | Result]:
    """Progress, and the first token after it, become updates of the status. Other tokens are left out."""
    generating = False
    for event in events:
        if isinstance(event, Progress):
            yield StatusUpdate(status=ProgressStatus.of(event))
        elif not isinstance(event, Token):
            yield event
        elif not generating:
            yield StatusUpdate(status=Status(text=text))
        generating = isinstance(event, Token)


def _cell(level: str, seed: int, generation: Generation) -> Cell:
    reply = generation.reader.finish()
    calls = [f"→ {call.name} {json_text(call.arguments)}" for call in reply.tool_calls]
    facts = f"seed {seed} · {generation.thought_tokens} thought tokens · {generation.seconds:.2f} s"
    answer = "\n".join([reply.content, *calls]).strip()
    return Cell(level=level, figures=f"{facts} · {generation.why_it_ended}", thought=reply.thought, answer=answer)
