"""Where one stream ends and the next begins, among the events and other records of a log."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from playground.reading import bodies, formats
from playground.reading.events import DONE, is_error
from playground.reading.formats.base import first_object, objects

T = TypeVar("T")

LAST_EVENTS = 2  # The one with the finish reason, and perhaps one with the usage
_LAST_TYPES = ("message_stop", "response.completed", "response.incomplete", "response.failed")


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


def _may_follow_events(value: Any) -> bool:
    """A stream's last event can look like a whole response, and a keep-alive like nothing.

    A request is neither, also where a log's record holds it under a key of its own.
    """
    if not isinstance(value, dict) or "request" in value:
        return False
    if format := formats.format_of(value):
        return format.kind == "reply"
    return not any(formats.format_of(each) for each in map(bodies.object_in, value.values()) if isinstance(each, dict))
