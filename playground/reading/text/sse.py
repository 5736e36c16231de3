"""Server-sent events, as curl, a browser or a log shows a streamed response."""

import re
from collections import deque
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from playground.reading import events, literals, streams, values
from playground.reading.text.found import Found, found_in

_DATA = r"\bdata: ?(?P<payload>\{\s*+\".*+|\[DONE\])"
# Printing the lines of a response gives each as Python writes bytes, and `repr` of a text is the same without the b.
_PRINTED = r"\bb'data: ?[{\[](?:[^'\\\n]|\\.)*+'|'data: ?[{\[](?:[^'\\\n]|\\.)*+'(?=[ \r]*+$)"
# As `json.dumps` writes a text. One that follows a key is read with its object.
_DUMPED = r'(?<!": )"data: ?[{\[](?:[^"\\\n]|\\.)*+"(?=[ \r]*+$)'
_LINE = re.compile(f"(?m)(?P<literal>{_PRINTED}|{_DUMPED})|{_DATA}")


class _Event(NamedTuple):
    start: int
    end: int
    payload: str
    value: Any


def find(text: str) -> list[Found]:
    """One row for each stream."""
    found: list[list[_Event]] = [[]]
    recent: deque[Any] = deque(maxlen=streams.LAST_EVENTS)
    for event in _events(text):
        value = event.value
        if streams.begins_another(value, recent):
            found.append([])
            recent.clear()
        recent.append(value)
        if found[-1] or event.payload != events.DONE:
            found[-1].append(event)
        if streams.is_last(value):
            found.append([])
    return [_stream(part) for each in found if each for part in streams.split_by_id(each, attrgetter("value"))]


def _events(text: str) -> Iterator[_Event]:
    for line in _LINE.finditer(text):
        payloads = events.payloads_in(_unquoted(line["literal"])) if line["literal"] else [line["payload"].strip()]
        yield from (_Event(*line.span(), payload, values.decoded(payload)) for payload in payloads)


def _unquoted(literal: str) -> str:
    text = literals.text_of(literal) if (text := values.decoded(literal)) is literal else text
    return text or literal[literal.index("data:") :]  # Its event is then reported as broken.


def _stream(found: list[_Event]) -> Found:
    payloads = [each.payload for each in found]
    return found_in("", found[0].start, found[-1].end, lambda report: events.response_of(payloads, report))
