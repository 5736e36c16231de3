"""A step reduced to what the next one is compared with, and finding the step that a request continues."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from operator import attrgetter
from typing import Any, Literal

from playground import syntax
from playground.caching import cached_property
from playground.checkpoint.vocabulary import Numbers
from playground.checks.repeats import call_text
from playground.conversation import SYSTEM_ROLES, Conversation, Message
from playground.reading import RecordedReply


@dataclass(frozen=True, slots=True)
class Item:
    """One thing that was said. Items are equal whatever their place and whatever thought led to them."""

    kind: Literal["question", "answer", "call", "result"]
    text: str
    message: int | None = field(default=None, compare=False)  # Its index, or None in the reply
    thought: str = field(default="", compare=False)  # Of the first call of a round
    id: str | None = field(default=None, compare=False)  # Of a call or a result that was sent


@dataclass(frozen=True, kw_only=True)
class Outline:
    """What a step sent and got back. Its texts are interned, so a growing conversation is in memory once."""

    number: int
    group: str = ""
    model: str = ""  # As the request names it
    thought: str = ""  # Of the reply
    system: str  # Of the messages before all others
    reminders: Sequence[tuple[int, str]]  # Each later system message, after its index
    tools: Sequence[str]  # Each declaration as JSON, with its keys in the order in which they were sent
    sent: Sequence[Item]
    reply: Sequence[Item]
    sent_ids: frozenset[str]  # Of the calls in the request
    call_ids: frozenset[str]  # Of those and of the calls in the reply
    is_finished: bool  # Whether the reply came to its end
    ids: Numbers  # What the model got: the server's prompt if that is known, and otherwise the checkpoint's
    from_server: bool

    @cached_property
    def items(self) -> list[Item]:
        """What a client that keeps its history sends next, before it adds a result or a question."""
        return [*self.sent, *self.reply]

    @cached_property
    def turn_start(self) -> int:
        """The index in `sent` of the last question, or -1."""
        return next((n for n in reversed(range(len(self.sent))) if self.sent[n].kind == "question"), -1)

    @cached_property
    def distinct(self) -> frozenset[Item]:
        return frozenset(self.items)

    @cached_property
    def thoughts(self) -> frozenset[str]:
        return frozenset(each.thought for each in self.items if each.thought)


def outline(
    number: int,
    conversation: Conversation,
    recorded: RecordedReply,
    reply: syntax.Reply | None,
    ids: Numbers,
    *,
    from_server: bool,
) -> Outline:
    """The outline of a request and its reply."""
    messages = conversation.messages
    first = next((n for n, each in enumerate(messages) if each.role not in SYSTEM_ROLES), len(messages))
    answered = [] if reply is None else _said(reply.content, reply.thought or "", reply.tool_calls, None)
    sent_ids = frozenset(sys.intern(call.id) for each in messages for call in each.tool_calls or () if call.id)
    return Outline(
        number=number,
        system=sys.intern("\n".join(each.text for each in messages[:first])),
        reminders=[
            (n, sys.intern(each.text)) for n, each in enumerate(messages) if n > first and each.role in SYSTEM_ROLES
        ],
        tools=[sys.intern(json.dumps(each.root, ensure_ascii=False)) for each in conversation.tools or ()],
        sent=list(_items(messages)),
        reply=list(answered),
        thought=sys.intern((reply and reply.thought) or ""),
        sent_ids=sent_ids,
        call_ids=sent_ids | recorded.call_ids,
        is_finished=bool(recorded.finish_reason),
        ids=ids,
        from_server=from_server,
    )


def _items(messages: Sequence[Message]) -> Iterator[Item]:
    thought = ""  # Some APIs put the thought in a message of its own, before the one with the calls.
    for index, message in enumerate(messages):
        if message.role == "assistant":
            calls = [syntax.Call(each.function.name, each.function.arguments) for each in message.tool_calls or ()]
            thought = message.reasoning_content or thought
            yield from _said(message.text, thought, calls, index, [each.id for each in message.tool_calls or ()])
            if not (message.text.strip() or thought or calls or message.tool_responses):
                yield Item("answer", "", index)  # What is left of a call when a client keeps only the content
            yield from (Item("result", _json(each.response), index) for each in message.tool_responses or ())
        elif message.role not in SYSTEM_ROLES:
            text = sys.intern(message.text)
            yield Item("result" if message.role == "tool" else "question", text, index, id=message.tool_call_id)
        if message.role != "assistant" or message.tool_calls:
            thought = ""


def _said(
    text: str, thought: str, calls: Iterable[syntax.Call], index: int | None, ids: Sequence[str | None] = ()
) -> Iterator[Item]:
    if text.strip():
        yield Item("answer", sys.intern(text.strip()), index)
    for position, (call, id) in enumerate(zip(calls, chain(ids, repeat(None)), strict=False)):
        yield Item("call", sys.intern(call_text(call)), index, "" if position else sys.intern(thought.strip()), id)


def _json(value: Any) -> str:
    return sys.intern(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True))


def predecessor(step: Outline, earlier: Sequence[Outline]) -> Outline | None:
    """The step that `step` continues: of those whose question or reply it repeats, the most like it, then the latest.

    The system message and the tools do not count, since changing them is one of the faults to be found. A retry
    continues the same request that got no reply.
    """
    request_of = attrgetter("sent", "sent_ids", "system", "tools")
    tried = next((each for each in reversed(earlier) if request_of(each) == request_of(step)), None)
    if tried and not tried.reply:
        return tried
    history = list(step.sent)  # Without the results or the question that the client has just added
    while history and history[-1].kind in ("question", "result") and history[-1].kind == step.sent[-1].kind:
        history.pop()
    history = history or list(step.sent[:-1])  # A client may send nothing of what the model said.
    distinct = frozenset(history)

    def is_continued(other: Outline) -> bool:
        has_question = other.turn_start >= 0 and other.sent[other.turn_start] in distinct
        return has_question or any(each in distinct and each not in other.sent for each in other.reply)

    def likeness(other: Outline) -> tuple[int, ...]:
        return (
            # A call's ID is no proof by itself, since some servers give every call the same one.
            len(step.sent_ids & other.call_ids),
            len(distinct & other.distinct),
            history[-1] in other.reply,
            len(other.sent) == len(step.sent) - 1,  # Only one message was added.
            -abs(len(other.items) - len(history)),
            len(step.thoughts & other.thoughts),  # Runs of one question may differ in nothing else.
            other.number,
        )

    return max(filter(is_continued, earlier), key=likeness, default=None)
