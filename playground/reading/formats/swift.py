"""ms-swift's messages, in which each call and each result is a message with a role of its own."""

from playground.conversation import Json
from playground.reading import values
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.formats.base import InputFormat, objects
from playground.reading.formats.chat import read_conversation


def _is_swift(data: Json) -> bool:
    return any(each.get("role") == "tool_call" for each in objects(data.get("messages")))


def _read(fields: Fields) -> Contents:
    messages: list[Json] = []
    for given in fields.children("messages"):
        if (role := given.take("role")) != "tool_call":
            messages.append(given.rest() | {"role": "tool" if role == "tool_response" else role})
            continue
        call = given.take("content")
        call = values.parse(call, fields.report, place=given.path_of("content")) if isinstance(call, str) else call
        loss = given.take("loss")
        if not (messages and messages[-1].get("tool_calls")):
            messages.append({"role": "assistant", "tool_calls": [], "loss": loss})
        messages[-1]["tool_calls"] = [*messages[-1]["tool_calls"], {"type": "function", "function": call}]
    return read_conversation(fields, messages)


CONVERSATION = InputFormat(name="a conversation of ms-swift", kind="conversation", recognises=_is_swift, read=_read)
