"""Runs that are about thinking: summarising a thought, and measuring how much the model thinks."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from statistics import mean

from playground.chat.generation import Generation, GenerationOptions, Token
from playground.chat.phrases import CARRIED_OVER, SUMMARISE
from playground.chat.turn import runnable
from playground.checkpoint import Checkpoint
from playground.conversation import Conversation, Message
from playground.engines import Engine, Progress
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render


def summary_prompt(thought: str, checkpoint: Checkpoint) -> Prompt:
    """The prompt that asks the model to summarise a thought."""
    question = Message(role="user", content=SUMMARISE.format(thought=thought))
    return runnable(
        render(Conversation(messages=[question], enable_thinking=False, sanitize_control_tokens=True), checkpoint)
    )


def carried_over(generation: Generation) -> str:
    """The text that carries a finished summary into the conversation. A PlaygroundError if it is not whole."""
    if generation.error:
        raise PlaygroundError(generation.error)
    if generation.ending == "stopped":
        return ""
    if generation.ending != "stop-token":
        raise PlaygroundError(f"The summary {generation.why_it_ended}, so it was not used. Raise Length and try again.")
    summary = generation.reader.finish().content
    return CARRIED_OVER.format(summary=summary) if summary else ""


def trials(
    prompts: Mapping[str, Prompt], seeds: int, engine: Engine, options: GenerationOptions, stop: threading.Event
) -> Iterator[tuple[str, int, Generation] | Token | Progress]:
    """Run each prompt once for each seed, counting up from the one that is set. A stopped run is not reported."""
    first = options.sampling.seed or 0
    for seed in range(first, first + seeds):
        seeded = replace(options, sampling=options.sampling.model_copy(update={"seed": seed}))
        for level, prompt in prompts.items():
            generation = Generation(prompt)
            yield from generation.run(engine, seeded, stop)
            if generation.error:
                raise PlaygroundError(generation.error)
            if stop.is_set():
                return
            yield level, seed, generation


def averages(done: Mapping[str, list[Generation]]) -> dict[str, str]:
    """A line for each level of thinking, with the mean length of its thoughts and the mean time of its runs."""
    thoughts = {level: mean(each.thought_tokens for each in runs) for level, runs in done.items() if runs}
    lines = {
        level: f"Mean: {count:.1f} thought tokens, {mean(each.seconds for each in done[level]):.2f} s"
        for level, count in thoughts.items()
    }
    cut = {level: count for level, runs in done.items() if (count := sum(each.thought_was_cut for each in runs))}
    for level, count in cut.items():
        lines[level] += f" · {count} of {len(done[level])} cut short by the thought budget or Length"
    # A thought that was cut shows the limit, and not how much the model would think.
    if thoughts.get("on") and len(done["low"]) == len(done["on"]) and not cut.keys() & {"low", "on"}:
        change = thoughts["low"] / thoughts["on"] - 1
        lines["low"] += f" · {abs(change):.0%} {'more' if change > 0 else 'fewer'} than On"
    return lines
