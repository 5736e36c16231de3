"""Whether a client could use a response as it travelled. The formats also read what only a log would make of one."""

import re
from collections.abc import Iterator
from typing import Any

from playground.conversation import Json
from playground.reading import events, values
from playground.reading.formats.base import first_object, objects

_NOT_JSON = re.compile(r"(?m)^data: *+(?!\{|\[DONE\])(\S.*)")


def is_recorded(envelope: Json) -> bool:
    """Whether a line has a whole response from the playground's recorder, which keeps the body as it was."""
    metadata = first_object([envelope.get("metadata")])
    return "seconds" in metadata and "time" in metadata and "status" in metadata and "interrupted_by" not in metadata


def faults(body: Any, request: Json, url: str) -> Iterator[str]:
    """Why the client that sent `request` to `url` could not use `body`, which is JSON data or a stream's text."""
    if not url.startswith("/v1/"):  # Ollama's own stream may be one line, which looks like a whole response.
        return
    is_stream = isinstance(body, str)
    if is_stream and not request.get("stream"):
        yield "The server sent a stream unasked, which the client cannot decode."
    elif request.get("stream") and not is_stream:
        yield "A stream was asked for and JSON came, so the client got nothing."
    elif is_stream and (other := _NOT_JSON.search(body)):
        yield f"The stream has the event {values.shown(other[1].strip())}, which is not JSON. The client fails there."
    elif url == "/v1/chat/completions":
        chunks = objects([*map(values.decoded, events.payloads_in(body))] if is_stream else body)
        yield from dict.fromkeys(_of_chat(chunks, "delta" if is_stream else "message", request))


def _of_chat(chunks: list[Json], key: str, request: Json) -> Iterator[str]:
    """`key` is where OpenAI's client looks for a choice's message."""
    if not any(each.get("choices") for each in chunks):
        yield "The response has no `choices`, so OpenAI's client finds no reply in it."
    is_typed = False  # Whether a call has said that it is a function's
    for choice in (choice for each in chunks for choice in objects(each.get("choices"))):
        message = first_object([choice.get(key)])
        calls = objects(message.get("tool_calls"))
        if not isinstance(choice.get(key), dict):
            yield f"A choice has no `{key}`, which is where OpenAI's client looks for the reply."
        if choice.get("tool_calls"):
            yield f"`tool_calls` stands beside `{key}` and not inside it, so the client finds no call."
        if not isinstance(message.get("content"), str | None):
            yield "The `content` is not a string, and OpenAI's client hands it on as it is."
        if any("name" in call and "function" not in call for call in calls):
            yield "A call's name and arguments are not inside `function`, where OpenAI's client looks for them."
        if any(call.get("id") and call.keys().isdisjoint(("name", "function", "custom")) for call in calls):
            yield "A call begins without its `function`. The `stream` helper of OpenAI's client fails on that."
        if is_typed and any(not (call.get("id") or call.get("type", True)) for call in calls):
            yield "A call goes on with a blank `type`. The `stream` helper of OpenAI's client fails on that."
        is_typed |= any(call.get("type") for call in calls)
        if message.get("function_call") and not (message.get("tool_calls") or request.get("functions")):
            yield "The call is under the former key `function_call`, so a client that sent `tools` finds none."
