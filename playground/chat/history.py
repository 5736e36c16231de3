"""Writing a reply into the conversation, in a shape that the template renders as it was generated."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from playground import alignment, syntax
from playground.checkpoint import Checkpoint
from playground.conversation import (
    Conversation,
    FunctionCall,
    Message,
    ToolCall,
    ToolResult,
    pair_results,
    unanswered_calls,
)
from playground.errors import PlaygroundError
from playground.prompt import render


def with_reply(conversation: Conversation, reply: syntax.Reply, checkpoint: Checkpoint) -> Conversation:
    """Add a reply. If two shapes of message could hold it, the one that the template renders better is used."""
    shapes = _shapes(conversation.messages, reply)

    def count_flaws(messages: list[Message]) -> int:
        *earlier, last = messages
        results = [ToolResult(name=call.function.name, response="") for call in last.tool_calls or ()]
        tried = [*earlier, last.replace(tool_responses=results) if results else last]
        try:
            prompt = render(conversation.replace(messages=tried, add_generation_prompt=None), checkpoint)
        except PlaygroundError:
            return sys.maxsize
        turns = sum(isinstance(node, syntax.TurnOpenNode) for node in prompt.stream.nodes)
        closed_early = bool(results) and prompt.state.role != "model"
        return len(prompt.stream.problems) + turns + int(closed_early)

    best = min(shapes, key=count_flaws) if len(shapes) > 1 else shapes[0]
    return conversation.replace(messages=best, add_generation_prompt=None)


def _shapes(messages: list[Message], reply: syntax.Reply) -> list[list[Message]]:
    calls = [ToolCall(function=FunctionCall(name=name, arguments=arguments)) for name, arguments in reply.tool_calls]
    if not (reply.thought or reply.content or calls or reply.problems):
        return [messages]
    answer = Message(role="assistant", content=reply.content, reasoning_content=reply.thought or None)
    if reply.problems:
        answer = answer.replace(malformed=[describe(problem) for problem in reply.problems])
    whole = answer.replace(tool_calls=calls or None)
    if calls and reply.content:  # A message's text is rendered after its calls, but this was written before them.
        return [[*messages, answer, Message(role="assistant", tool_calls=calls)], [*messages, whole]]
    last = messages[-1]
    if last.tool_responses and not last.text and not calls and not reply.problems:
        # The launch template opens a new turn for each message, so there the answer must sit beside its results.
        thought = "\n\n".join(filter(None, [last.reasoning_content, reply.thought])) or None
        return [[*messages, whole], [*messages[:-1], last.replace(content=reply.content, reasoning_content=thought)]]
    return [[*messages, whole]]


def describe(problem: syntax.Problem) -> dict[str, Any]:
    """A problem of a reply as JSON, in which `position` counts characters from the start of `raw`."""
    repair = problem.repair._asdict() if isinstance(problem.repair, syntax.Call) else problem.repair
    position = problem.position - problem.start
    return {
        "code": problem.code,
        "message": problem.message,
        "raw": problem.raw,
        "position": position,
        "repair": repair,
    }


def unanswered(conversation: Conversation) -> list[FunctionCall]:
    """The last message's calls that have no result yet."""
    return [call.function for last in conversation.messages[-1:] for call in unanswered_calls(last)]


def with_results(conversation: Conversation, results: Sequence[ToolResult]) -> Conversation:
    """Add results to the last message. All of its results then stand in the order of their calls."""
    last = conversation.messages[-1]
    calls, results = last.tool_calls or [], [*(last.tool_responses or ()), *results]
    places = [len(calls) if index is None else index for index in pair_results(calls, results)]
    ordered = [results[index] for index in sorted(range(len(results)), key=places.__getitem__)]
    return conversation.with_message(len(conversation.messages) - 1, last.replace(tool_responses=ordered))


def rewritten(generated: list[int], rendered: list[int]) -> list[int]:
    """The positions at which a prompt departs from the earlier prompt and reply that it replays."""
    positions: list[int] = []
    old = new = 0
    runs = alignment.shared(np.array(generated, np.int64), np.array(rendered, np.int64))
    for left, right, length in [*runs, (len(generated), len(rendered), 0)]:
        # What follows the replayed part is new, not changed. Where tokens were only removed, the next one is marked.
        if (left, right) != (old, new) and old < len(generated):
            positions += range(new, min(max(right, new + 1), len(rendered)))
        old, new = left + length, right + length
    return positions
