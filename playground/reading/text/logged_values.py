"""Which of the JSON values in a log's text are inputs, and which of them belong together."""

from itertools import zip_longest
from typing import Any, NamedTuple

from playground.conversation.roles import ROLES, SYSTEM_ROLES
from playground.reading import bodies, events, formats, records
from playground.reading.formats.base import first_object

_DELTA_KEYS = {"role", "content", "reasoning", "reasoning_content", "tool_calls", "function_call", "refusal", "audio"}


class Value(NamedTuple):
    """JSON data, and where it stands in the text."""

    start: int
    end: int
    data: Any  # None if it is broken


def as_list(values: list[Value]) -> Value:
    """Several values as one that lists them. A single one stays as it is."""
    return Value(values[0].start, values[-1].end, [each.data for each in values]) if values[1:] else values[0]


def is_later_delta(data: Any) -> bool:
    """Whether this is the `delta` of one of OpenAI's chunks after the first. Unlike a message, it has no role."""
    if not isinstance(data, dict) or data.get("role") or not data.keys() <= _DELTA_KEYS:
        return False
    return not data.get("tool_calls") or "index" in first_object(data["tool_calls"])


def _deltas_as_chunks(found: list[Value]) -> list[Value]:
    """Deltas that were logged alone, put back into chunks. A stream of them opens with one that has only the role."""
    wrapped, is_streaming = [], False
    for value, following in zip_longest(found, found[1:]):
        filled = {key: each for key, each in first_object([value.data]).items() if each}
        opens = filled == {"role": "assistant"} and following is not None and is_later_delta(following.data)
        is_streaming = opens or (is_streaming and is_later_delta(value.data))
        wrapped.append(value._replace(data={"choices": [{"delta": value.data}]}) if is_streaming else value)
    return wrapped


def inputs_among(text: str, found: list[Value]) -> list[Value]:
    """The values without the application's own data, and with the parts of a request put together."""

    def line_of(value: Value) -> str:
        label = text[max(value.start - bodies.LONGEST_LABEL, 0) : value.start].rpartition("\n")[2]
        return label + text[value.start : value.end]

    found = _deltas_as_chunks(found)
    sides = {side for each in found for side in records.sides(each.data)}
    classified = records.classified(found, lambda each: each.data, line_of)
    if "request" in sides:
        return _with_tools(text, [each for each, is_own in classified if not is_own])
    if any(_role(each) == "user" for each in found) and sum(map(_is_message, found)) > 1:
        return _messages_joined([each for each, is_own in classified if not is_own or _is_message(each)])
    # With no request to go by, anything may be what was sent, but an error of no API's is not what came back.
    return [each for each, is_own in classified if not (is_own and sides and events.is_error(each.data))]


def _with_tools(text: str, found: list[Value]) -> list[Value]:
    """A list of messages and a list of tools that share a line, as in `messages=[…] tools=[…]`, are one request."""
    joined: list[Value] = []
    for value in found:
        parts = {_list_key(each): each.data for each in (*joined[-1:], value)}
        if parts.keys() == {"messages", "tools"} and "\n" not in text[joined[-1].end : value.start]:
            value = Value(joined.pop().start, value.end, parts)
        joined.append(value)
    return joined


def _list_key(value: Value) -> str | None:
    return formats.list_key(first_object(value.data)) if isinstance(value.data, list) else None


def _messages_joined(found: list[Value]) -> list[Value]:
    """Messages that were logged one by one make a conversation. A system message begins the next."""
    runs: list[list[Value]] = []
    for value in found:
        if runs and _is_message(runs[-1][0]) and _is_message(value) and _role(value) not in SYSTEM_ROLES:
            runs[-1].append(value)
        else:
            runs.append([value])
    return list(map(as_list, runs))


def _role(value: Value) -> Any:
    return first_object([value.data]).get("role")


def _is_message(value: Value) -> bool:
    return _role(value) in ROLES
