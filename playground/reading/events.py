"""The events of a streamed response, from server-sent events or from one JSON object a line."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from playground.reading import formats, values
from playground.reading.formats.base import first_object, objects
from playground.reading.opened import ConversionLog

T = TypeVar("T")

DONE = "[DONE]"
_LINE = re.compile(r"^(?:data: ?)?(\{.*|\[DONE\])", re.MULTILINE)
_UNSEPARATED = re.compile(r"^data: ?\{.*\}\r?\ndata:", re.MULTILINE)
LAST_EVENTS = 2  # The one with the finish reason, and perhaps one with the usage
_LAST_TYPES = ("message_stop", "response.completed", "response.incomplete", "response.failed")


def payloads_in(text: str) -> list[str]:
    """The text of each event in the body of a streamed response."""
    return [found[1].strip() for found in _LINE.finditer(text)]


def response_in(text: str, report: ConversionLog) -> Any:
    """`response_of` a stream's recorded body, with warnings of what a client would miss. None if it has no events."""
    if not (payloads := payloads_in(text)):
        return None
    if _UNSEPARATED.search(text):
        said = "The stream has no blank line between its events. Unless the log dropped those, a client gets none."
        report.loss("off-spec", said)
    if DONE in payloads and set(payloads[payloads.index(DONE) :]) != {DONE}:
        report.loss("off-spec", f"The stream goes on after {DONE}. That part is shown, but a client stops before it.")
    return response_of(payloads, report)


def response_of(payloads: Iterable[str], report: ConversionLog) -> Any:
    """One stream's events as data for `read_data`. One that is broken or cut short is reported, and stops no other."""
    events = []
    for number, payload in enumerate(payloads, 1):
        if isinstance(event := values.decoded(payload), dict):
            events.append(event)
        elif payload != DONE:
            report.loss("unfinished-stream", "It is not valid JSON, and was left out.", f"event {number}")
    return events[0] if len(events) == 1 else {"events": events}


def is_last(event: Any) -> bool:
    """Whether an event closes its stream, so that whatever follows belongs to another."""
    if not isinstance(event, dict):
        return bool(event == DONE)
    if event.get("done") is True or event.get("stop") is True or is_error(event):
        return True
    candidate = first_object(event.get("candidates"))
    return event.get("type") in _LAST_TYPES or bool(candidate.get("finishReason") or candidate.get("finish_reason"))


def begins_another(event: Any, last_events: Iterable[Any]) -> bool:
    """Whether one of OpenAI's chunks has a new ID after a finish reason. Its client hides the `[DONE]` between them.

    Deltas that were logged alone have neither, so there it is one that has the role after one that has not.
    """
    if not (isinstance(event, dict) and first_object(event.get("choices"))):
        return False
    earlier = list(objects(list(last_events)))
    if "id" not in event and _role(event) and earlier and not _role(earlier[-1]):
        return True
    finished = (each for each in earlier if first_object(each.get("choices")).get("finish_reason"))
    return any(each.get("id") != event.get("id") for each in finished)


def _role(chunk: dict[str, Any]) -> Any:
    return first_object([first_object(chunk.get("choices")).get("delta")]).get("role")


def is_error(event: Any) -> bool:
    """Whether an event is a server's error, which ends its stream early."""
    return isinstance(event, dict) and bool(event.get("error") or str(event.get("type")).endswith("error"))


def split_by_id(stream: list[T], value_of: Callable[[T], Any]) -> list[list[T]]:
    """The chunks of streams that broke off, and of the one that followed them, told apart by their IDs.

    They stay together if an ID comes back, or if none is kept for two chunks, as some servers number each one.
    """
    parts: list[list[T]] = [[]]
    ids: list[str] = []
    count = 0
    for item in stream:
        chunk = first_object([value_of(item)])
        if chunk.get("choices") and isinstance(id := chunk.get("id"), str) and id:
            count += 1
            if ids[-1:] != [id]:
                parts += [[]] if ids else []
                ids.append(id)
        parts[-1].append(item)
    return parts if len(set(ids)) == len(ids) < count else [stream]


def grouped(items: Iterable[T], value_of: Callable[[T], Any]) -> Iterator[list[T]]:
    """The items one to a list, except that the events of one stream share a list."""
    for group in _up_to_each_end(items, value_of):
        yield from split_by_id(group, value_of) if group[1:] else [group]


def _up_to_each_end(items: Iterable[T], value_of: Callable[[T], Any]) -> Iterator[list[T]]:
    stream: list[T] = []
    for item in items:
        value = value_of(item)
        if begins_another(value, map(value_of, stream[-LAST_EVENTS:])):
            yield stream
            stream = []
        if formats.list_key(value) == "events" or (stream and _may_follow_events(value)):
            stream.append(item)
            if is_last(value):
                yield stream
                stream = []
        else:
            yield from filter(None, [stream, [item]])
            stream = []
    if stream:
        yield stream


def unwrapped(record: Any) -> Any:
    """The event that is all that a log's record holds beside its labels, as in {"level": …, "chunk": {…}}, or None."""
    held = [each for each in record.values() if isinstance(each, dict | list)] if isinstance(record, dict) else []
    is_wrapped = len(held) == 1 and formats.list_key(held[0]) == "events" and formats.list_key(record) != "events"
    return held[0] if is_wrapped and not formats.format_of(record) else None


def _may_follow_events(value: Any) -> bool:
    """A stream's last event can look like a whole response, and a keep-alive like nothing.

    A request is neither, also where a log's record holds it under a key of its own.
    """
    if not isinstance(value, dict) or "request" in value:
        return False
    if format := formats.format_of(value):
        return format.kind == "reply"
    return not any(formats.format_of(each) for each in map(values.decoded, value.values()) if isinstance(each, dict))
