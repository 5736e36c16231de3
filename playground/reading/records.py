"""Telling the requests and responses in a log from the application's own records, such as a tool's result.

By itself, `{"error": "not found"}` is a server's error and `{"input": …, "output": …}` a training row. Between the
requests of a log, they are neither.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, TypeVar

from playground.conversation import Json
from playground.conversation.roles import ROLES, standard_role
from playground.reading import bodies, formats
from playground.reading.formats import chat, instruction, openai_chat, pairs, prompt, sharegpt
from playground.reading.formats.base import first_object

Item = TypeVar("Item")
Side = Literal["request", "response", "tools"]

# These are known by a key or two that any data may have.
_VAGUE = (instruction.ROW, pairs.PAIR, pairs.PREFERENCE, prompt.PROMPT)
_SETTINGS = ("model", "stream", "max_tokens", "n_predict")
# Where a record keeps the words that were logged. Under other keys, JSON in a text may be a dataset's answer.
_LOGGED_TEXT = ("message", "msg", "event", "data", "chunk", "line", "raw")
_ID_KEYS = ("request_id", "requestId", "req_id", "correlation_id", "id")
_ABOUT_A_TOOL = re.compile("(?i)tool|result")


def sides(data: Any) -> set[Side]:
    """What a record plainly is, or holds under keys of its own. It is empty for any other record."""
    if isinstance(data, list) and (key := formats.list_key(first_object(data))):
        data = {key: data}
    if not isinstance(data, dict):
        return set()
    held = [{"events": [data]} if formats.list_key(data) == "events" else data, *map(bodies.object_in, data.values())]
    return {side for each in held if isinstance(each, dict) and (side := _side(each))}


def request_id(record: Any) -> str | None:
    """The ID that a log gives to both a request and its response, if it has one."""
    fields = first_object([record])
    return next((str(fields[key]) for key in _ID_KEYS if type(fields.get(key)) in (str, int)), None)


def event_in(record: Any) -> Any:
    """The event that is all that a record holds beside its labels, as in {"level": …, "chunk": {…}}, or None."""
    if not isinstance(record, dict):
        return None
    fields = (bodies.object_in(value) if key in _LOGGED_TEXT else value for key, value in record.items())
    held = [each for each in fields if isinstance(each, dict | list)]
    is_wrapped = len(held) == 1 and formats.list_key(held[0]) == "events" and formats.list_key(record) != "events"
    return held[0] if is_wrapped and not formats.format_of(record) else None


def _side(body: Json) -> Side | None:
    format = formats.format_of(body)
    if format is openai_chat.ERROR:
        return "response" if _is_an_api_error(body) else None
    if format is None:
        return None
    if format.kind in ("reply", "tools"):
        return "tools" if format.kind == "tools" else "response"
    if format in (chat.CONVERSATION, sharegpt.CONVERSATION):
        first = first_object(body.get("messages") or body.get("conversations"))
        is_plain = standard_role(str(first.get("role") or first.get("from"))) in ROLES
    else:
        is_plain = format not in _VAGUE or str(body.get("prompt")).startswith(("<", "["))
    return "request" if is_plain or not body.keys().isdisjoint(_SETTINGS) else None


def _is_an_api_error(body: Json) -> bool:
    """The APIs give the kind of error in words, beside its message. A tool mostly gives only a message or a number."""
    error = first_object([body.get("error")]) or body
    return "message" in error and any(isinstance(error.get(key), str) for key in ("type", "code", "status"))


def classified(
    records: Iterable[Item], data_of: Callable[[Item], Any], line_of: Callable[[Item], str]
) -> Iterator[tuple[Item, bool]]:
    """Each record of a log, and whether it is the application's own. A broken one, whose data is None, is not.

    Ollama's errors are only a message, so such a one counts as the server's while a response is awaited.
    """
    is_awaited = False
    for record in records:
        data = data_of(record)
        found, fields = sides(data), first_object([data])
        if is_awaited and fields.get("error") and not _ABOUT_A_TOOL.search(line_of(record).partition("error")[0]):
            found = {"response"}
        if found - {"tools"}:
            is_awaited = "response" not in found or fields.get("done") is False
        yield record, data is not None and not found
