"""The fixes for conversations. Each mends its kind of finding throughout, and keeps every word."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import groupby
from typing import Any, TypeVar

from playground import syntax
from playground.checks.finding import ConversationFix
from playground.conversation import (
    SYSTEM_ROLES,
    Conversation,
    Media,
    Message,
    Text,
    ToolCall,
    ToolResult,
    pair_results,
    standard_role,
    steps,
)
from playground.conversation.document import BUDGETS

Result = TypeVar("Result", Message, ToolResult)

# One sentence runs through both tags, as in "<think> and </think> wrap the reasoning".
_MAY_MENTION_TAGS = re.compile(r"\s*+<think(?:ing)?> [a-z][^\n.<]*+(?<=\w )</think(?:ing)?>(?: [a-z]|[.,])")
_THOUGHT = re.compile(
    r"\s*+(?:<\|channel>(?:thought\b)?(.*?)<channel\|>|<think(?:ing)?>(.*?)</think(?:ing)?>"
    r"|((?:(?!<think>|```).)*?)\n</think>(?=\n))",  # DeepSeek's template writes the opener into the prompt.
    re.S,
)
_WRAPPED = re.compile(
    rf"(?:<bos>)?{syntax.TURN_OPENER_PATTERN}user\n(.*?){syntax.TURN_CLOSER_PATTERN}\s*+"
    rf"(?:{syntax.TURN_OPENER_PATTERN}model\s*+(?:{re.escape(syntax.EMPTY_THOUGHT)})?)?",
    re.S,
)


def _switch(label: str, **switches: bool | int | None) -> ConversationFix:
    return ConversationFix(label, lambda conversation: conversation.replace(**switches))


def _of_messages(label: str, edit: Callable[[list[Message]], Iterator[Message]]) -> ConversationFix:
    return ConversationFix(label, lambda conversation: conversation.replace(messages=list(edit(conversation.messages))))


def _of_each(label: str, edit: Callable[[Message], Message]) -> ConversationFix:
    return _of_messages(label, lambda messages: map(edit, messages))


def split_thought(text: str) -> tuple[str, str] | None:
    """The thought that opens an answer's text, in Gemma's tags or another model's, and the rest."""
    found = _THOUGHT.match(text)
    return ((found[1] or found[2] or found[3] or "").strip(), _without_gap(text[found.end() :])) if found else None


def _without_gap(text: str) -> str:
    """The text without the blank lines or the one space before it. Its first line keeps an indent."""
    return re.sub(r"\A(?:\s*\n|\s*+\Z| (?=\S))", "", text)


def as_object(text: str) -> dict[str, Any] | None:
    """The JSON object that a text spells, or None if it is anything else."""
    try:
        value = json.loads(text) if text.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _move_thought(message: Message) -> Message:
    found = split_thought(message.text) if message.role == "assistant" and not message.media else None
    if not found or _MAY_MENTION_TAGS.match(message.text):
        return message
    thought = "\n\n".join(filter(None, [message.reasoning_content, found[0]]))
    return message.replace(reasoning_content=thought or None, content=found[1])


def _text_before_calls(messages: list[Message]) -> Iterator[Message]:
    for message in messages:
        if message.tool_calls and not message.tool_responses and message.text.strip():
            yield message.replace(tool_calls=None)
            yield message.replace(content="", reasoning_content=None)
        else:
            yield message


def _link_results(messages: list[Message]) -> Iterator[Message]:
    for index, message, results in steps(messages):
        calls = message.tool_calls or []
        if responses := message.tool_responses:
            pairs = zip(responses, pair_results(calls, responses), strict=True)
            named = [r if r.name or n is None else r.replace(name=calls[n].function.name) for r, n in pairs]
            message = message.replace(tool_responses=named)
        elif calls and results:
            ids = [call.id for call in calls]
            if not all(ids) or len(set(ids)) < len(ids):
                ids = [f"call_{index}_{number}" for number in range(len(calls))]
            pairs_by_id = zip(results, pair_results(calls, results), strict=True)
            results = [result if n is None else result.replace(tool_call_id=ids[n]) for result, n in pairs_by_id]
            message = message.replace(tool_calls=[call.replace(id=id_) for call, id_ in zip(calls, ids, strict=True)])
        yield from (message, *results)


def _order_results(messages: list[Message]) -> Iterator[Message]:
    for _, message, results in steps(messages):
        calls = message.tool_calls or []
        if message.tool_responses:
            message = message.replace(tool_responses=_in_order(calls, message.tool_responses))
        yield from (message, *_in_order(calls, results))


def _in_order(calls: Sequence[ToolCall], results: Sequence[Result]) -> list[Result]:
    """The results in the order of their calls, and then those that answer none."""
    pairs = zip(pair_results(calls, results), results, strict=True)
    return [result for _, result in sorted(pairs, key=lambda pair: len(calls) if pair[0] is None else pair[0])]


def _native_results(messages: list[Message]) -> Iterator[Message]:
    # The text moves first: beside `tool_responses` it would become the final answer.
    for _, message, results in steps(messages):
        numbers = pair_results(message.tool_calls or [], results)
        if not results or None in numbers or message.tool_responses or any(result.media for result in results):
            yield from (message, *results)
            continue
        *before, message = _text_before_calls([message])
        answers = dict(zip(numbers, results, strict=True))
        responses = [
            ToolResult(name=call.function.name, tool_call_id=call.id, response=as_object(answer.text) or answer.text)
            for number, call in enumerate(message.tool_calls or ())
            if (answer := answers.get(number))
        ]
        yield from (*before, message.replace(tool_responses=responses))


def _joined(first: Message, second: Message) -> str | list[Text | Media]:
    if first.media or second.media:
        return _merged_parts([*first.parts, Text(text="\n\n"), *second.parts])
    return "\n\n".join(text for text in (first.text.rstrip(), _without_gap(second.text)) if text)


def _merged_parts(parts: list[Text | Media]) -> list[Text | Media]:
    merged: list[Text | Media] = []
    for part in parts:
        if merged and isinstance(part, Text) and isinstance(before := merged[-1], Text):
            merged[-1] = before.replace(text=before.text + part.text)
        else:
            merged.append(part)
    return merged


def _merge_parts(message: Message) -> Message:
    return message.replace(content=_merged_parts(message.parts) if message.media else message.text)


def _join_neighbours(messages: list[Message], roles: tuple[str, ...]) -> Iterator[Message]:
    for role, group in groupby(messages, key=lambda message: message.role):
        held, *rest = group
        for message in rest:
            calling = held.tool_calls and not held.is_answer
            if (
                role not in roles
                or calling
                or message.is_excluded != held.is_excluded
                or message.reasoning_content
                or message.tool_calls
                or message.tool_responses
            ):
                yield held
                held = message
            else:
                held = held.replace(content=_joined(held, message))
        yield held


def _merge_system(messages: list[Message]) -> Iterator[Message]:
    if system := [message for message in messages if message.role in SYSTEM_ROLES]:
        yield reduce(lambda first, second: first.replace(content=_joined(first, second)), system)
    yield from (message for message in messages if message.role not in SYSTEM_ROLES)


def _fold_system(messages: list[Message]) -> Iterator[Message]:
    if len(messages) > 1 and (messages[0].role, messages[1].role) == ("system", "user"):
        return iter([messages[1].replace(content=_joined(messages[0], messages[1])), *messages[2:]])
    return iter(messages)


def _system_media(messages: list[Message]) -> Iterator[Message]:
    if len(messages) > 1 and messages[0].role in SYSTEM_ROLES and messages[1].role == "user":
        system, user, *rest = messages
        return iter([system.replace(content=system.text), user.replace(content=[*system.media, *user.parts]), *rest])
    return iter(messages)


def _rename_role(message: Message) -> Message:
    return message.replace(role=standard_role(message.role))


def _unwrap(message: Message) -> Message:
    found = _WRAPPED.fullmatch(message.text.strip()) if message.role == "user" and not message.media else None
    return message.replace(content=found[1]) if found else message


def _audio_last(message: Message) -> Message:
    kinds = [part.type for part in message.parts]
    if kinds.count("text") != 1 or "audio" not in kinds:
        return message  # Between several texts, the places of the clips carry meaning.
    return message.replace(content=sorted(message.parts, key=lambda part: part.type == "audio"))


def _think_by_switch(conversation: Conversation) -> Conversation:
    system = conversation.messages[0]
    if not system.media:
        system = system.replace(content=system.text.lstrip().removeprefix(syntax.THINK))
    return conversation.with_message(0, system).replace(enable_thinking=True)


PLAIN_TEXT = _switch("Keep as plain text", sanitize_control_tokens=True)
THINK = _switch("Switch thinking on", enable_thinking=True)
RESET_GENERATION_PROMPT = _switch("Reset add_generation_prompt", add_generation_prompt=None)
UNSET_THINKING = _switch("Switch it off", enable_thinking=None)
UNSET_PRESERVING = _switch("Switch it off", preserve_thinking=None)
LARGEST_BUDGET = _switch(f"Use a budget of {max(BUDGETS)}", max_soft_tokens=max(BUDGETS))
THINK_BY_SWITCH = ConversationFix("Use the thinking switch", _think_by_switch)
MOVE_THOUGHT = _of_each("Move it to the thought", _move_thought)
MERGE_PARTS = _of_each("Make it one text", _merge_parts)
RENAME_ROLES = _of_each("Use the standard role", _rename_role)
UNWRAP = _of_each("Remove the inner markers", _unwrap)
AUDIO_LAST = _of_each("Put the audio last", _audio_last)
TEXT_BEFORE_CALLS = _of_messages("Put the text before the call", _text_before_calls)
LINK_RESULTS = _of_messages("Link results to their calls", _link_results)
ORDER_RESULTS = _of_messages("Put results in the order of their calls", _order_results)
NATIVE_RESULTS = _of_messages("Use tool_responses", _native_results)
JOIN_ANSWERS = _of_messages("Join with a blank line", partial(_join_neighbours, roles=("assistant",)))
JOIN_NEIGHBOURS = _of_messages(
    "Join messages of one role", partial(_join_neighbours, roles=("system", "user", "assistant"))
)
MERGE_SYSTEM = _of_messages("Merge into one system message", _merge_system)
FOLD_SYSTEM = _of_messages("Move it into the first user message", _fold_system)
MOVE_SYSTEM_MEDIA = _of_messages("Move it into the first user message", _system_media)
