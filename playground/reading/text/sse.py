"""Server-sent events, as curl, a browser or a log shows a streamed response."""

import re

from playground.reading import events, values
from playground.reading.text.found import Found, found_in

_DATA = re.compile(r"\bdata: ?(\{\s*+\".*+|\[DONE\])")


def find(text: str) -> list[Found]:
    """One row for each stream."""
    streams: list[list[re.Match[str]]] = [[]]
    for line in _DATA.finditer(text):
        payload = line[1].strip()
        if streams[-1] or payload != events.DONE:
            streams[-1].append(line)
        if events.is_last(values.decoded(payload)):
            streams.append([])
    return [_stream(lines) for lines in streams if lines]


def _stream(lines: list[re.Match[str]]) -> Found:
    payloads = [line[1].strip() for line in lines]
    return found_in("", lines[0].start(), lines[-1].end(), lambda report: events.response_of(payloads, report))
