"""The events of a streamed response, from server-sent events or from one JSON object a line."""

import re
from collections.abc import Iterable
from typing import Any

from playground.reading import values
from playground.reading.opened import ConversionLog

DONE = "[DONE]"
_LINE = re.compile(r"^(?:data: ?)?(\{.*|\[DONE\])", re.MULTILINE)
_UNSEPARATED = re.compile(r"^data: ?\{.*\}\r?\ndata:", re.MULTILINE)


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


def is_error(event: Any) -> bool:
    """Whether an event is a server's error, which ends its stream early."""
    return isinstance(event, dict) and bool(event.get("error") or str(event.get("type")).endswith("error"))
