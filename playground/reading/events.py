"""The events of a streamed response, from server-sent events or from one JSON object a line."""

import re
from collections.abc import Iterable
from typing import Any

from playground.reading import values
from playground.reading.opened import ConversionLog

DONE = "[DONE]"
_LINE = re.compile(r"^(?:data: ?)?(\{.*|\[DONE\])", re.MULTILINE)
_LAST_TYPES = ("message_stop", "response.completed", "response.incomplete", "response.failed")


def in_text(text: str, report: ConversionLog) -> list[Any]:
    """The events in the body of one streamed response."""
    return decoded([found[1].strip() for found in _LINE.finditer(text)], report)


def decoded(payloads: Iterable[str], report: ConversionLog) -> list[Any]:
    """The events that these JSON texts hold. One that is broken or cut short is reported, and stops no other."""
    events = []
    for number, payload in enumerate(payloads, 1):
        if isinstance(event := values.decoded(payload), dict):
            events.append(event)
        elif payload != DONE:
            report.loss("unfinished-stream", "It is not valid JSON, and was left out.", f"event {number}")
    return events


def is_last(event: Any) -> bool:
    """Whether an event closes its stream, so that whatever follows belongs to another."""
    if not isinstance(event, dict):
        return bool(event == DONE)
    return event.get("done") is True or event.get("stop") is True or event.get("type") in _LAST_TYPES
