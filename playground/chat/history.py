"""Writing a reply into the conversation, in a shape that the template renders as it was generated."""

import sys
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import Any

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.conversation import Conversation, FunctionCall, Message, ToolCall, ToolResult, unanswered_calls
from playground.errors import PlaygroundError
from playground.prompt import render

_LONGEST_ALIGNMENT = 4_000_000  # difflib's work is the product of the two lengths.


def with_reply(conversation: Conversation, reply: syntax.Reply, checkpoint: Checkpoint) -> Conversation:
    """Where there are two shapes, the template decides: the one that renders with fewer faults and turns is kept."""
    shapes = _shapes(conversation.messages, reply)

    def faults(messages: list[Message]) -> int:
        *earlier, last = messages
        results = [ToolResult(name=call.function.name, response="") for call in last.tool_calls or ()]
        tried = [*earlier, last.replace(tool_responses=results) if results else last]
        try:
            prompt = render(conversation.replace(messages=tried, add_generation_prompt=None), checkpoint)
        except PlaygroundError:
            return sys.maxsize
        turns = sum(isinstance(node, syntax.TurnOpenNode) for node in prompt.stream.nodes)
        return len(prompt.stream.problems) + turns + (bool(results) and prompt.state.role != "model")

    best = min(shapes, key=faults) if len(shapes) > 1 else shapes[0]
    return conversation.replace(messages=best, add_generation_prompt=None)


def _shapes(messages: list[Message], reply: syntax.Reply) -> list[list[Message]]:
    calls = [ToolCall(function=FunctionCall(name=name, arguments=arguments)) for name, arguments in reply.tool_calls]
    if not (reply.thought or reply.content or calls or reply.problems):
        return [messages]
    said = Message(role="assistant", content=reply.content, reasoning_content=reply.thought or None)
    if reply.problems:
        said = said.replace(malformed=[describe(problem) for problem in reply.problems])
    whole = said.replace(tool_calls=calls or None)
    if calls and reply.content:  # A message's text is rendered after its calls, but this was written before them.
        return [[*messages, said, Message(role="assistant", tool_calls=calls)], [*messages, whole]]
    last = messages[-1]
    if last.tool_responses and not last.text and not calls and not reply.problems:
        # The launch template opens a new turn for each message, so there the answer must sit beside its results.
        thought = "\n\n".join(filter(None, [last.reasoning_content, reply.thought])) or None
        return [[*messages, whole], [*messages[:-1], last.replace(content=reply.content, reasoning_content=thought)]]
    return [[*messages, whole]]


def describe(problem: syntax.Problem) -> dict[str, Any]:
    """As JSON. `position` counts characters from the start of `raw`."""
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
    last = conversation.messages[-1]
    return conversation.with_message(
        len(conversation.messages) - 1, last.replace(tool_responses=[*(last.tool_responses or ()), *results])
    )


def rewritten(generated: list[int], rendered: list[int]) -> list[int]:
    """The positions at which a prompt departs from the earlier prompt and reply that it replays."""
    same = sum(takewhile(bool, map(eq, generated, rendered)))
    before, after = generated[same:], rendered[same:]
    if len(before) * len(after) > _LONGEST_ALIGNMENT:
        return [same]
    return [
        same + position
        for tag, old, _, start, end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        if tag != "equal" and old < len(before)  # What follows the replayed part is new, not changed.
        for position in range(start, max(end, start + 1))
        if position < len(after)
    ]
