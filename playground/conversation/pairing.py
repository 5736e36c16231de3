"""Which tool result answers which call."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from playground.conversation.document import Message, ToolCall, ToolResult


class Step(NamedTuple):
    """A message at `position` in a conversation, with the `role: "tool"` messages that directly follow it."""

    position: int
    message: Message
    tool_messages: Sequence[Message]


def steps(messages: Sequence[Message]) -> Iterator[Step]:
    """Group each message with the tool messages after it. Tool messages at the very start each stand alone."""
    start = 0
    while start < len(messages):
        end = start + 1
        if messages[start].role != "tool":
            while end < len(messages) and messages[end].role == "tool":
                end += 1
        yield Step(start, messages[start], messages[start + 1 : end])
        start = end


def pair_results(calls: Sequence[ToolCall], results: Sequence[Message | ToolResult]) -> list[int | None]:
    """For each result, the index of the call that it answers, or None if that cannot be told.

    Results are matched by ID, then by the tool's name. The rest are matched in order, but only if as many calls as
    results are left, and none of those has the ID of an answered call. No call is answered twice.
    """
    paired: list[int | None] = [None] * len(results)
    free = dict.fromkeys(range(len(calls)))

    def match(call_keys: Sequence[str | None], result_keys: Sequence[str | None]) -> None:
        waiting: dict[str | None, list[int]] = {}
        for index in reversed(free):
            waiting.setdefault(call_keys[index], []).append(index)
        for position, key in enumerate(result_keys):
            if paired[position] is None and key and waiting.get(key):
                paired[position] = index = waiting[key].pop()
                del free[index]

    match([call.id for call in calls], [result.tool_call_id for result in results])
    match([call.function.name for call in calls], [result.name for result in results])
    taken = {calls[index].id for index in paired if index is not None} - {None, ""}
    left = [result for result, index in zip(results, paired, strict=True) if index is None]
    if len(free) != len(left) or any(result.tool_call_id in taken for result in left):
        return paired
    remaining = iter(free)
    return [next(remaining) if index is None else index for index in paired]


def unanswered_calls(message: Message) -> list[ToolCall]:
    """The calls of a message that none of its `tool_responses` answers."""
    calls = message.tool_calls or []
    answered = set(pair_results(calls, message.tool_responses or []))
    return [call for index, call in enumerate(calls) if index not in answered]
