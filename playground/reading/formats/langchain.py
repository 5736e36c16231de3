"""LangChain's messages, as `model_dump`, `messages_to_dict` and `dumpd` write them."""

import re
from typing import get_args

from playground.conversation import Json, MediaKind, standard_role
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.formats import anthropic
from playground.reading.formats.base import BlockTurn, InputFormat, chat_contents, first_object, usage_of

_TYPE = re.compile(r"(?i)(human|ai|system|tool|function|chat)(?:Message(?:Chunk)?)?")


def _role(item: Json) -> str | None:
    """The role of a message, or None if this is not one of LangChain's."""
    match item:
        case {"lc": int(), "id": [*_, str(name)], "kwargs": dict()}:
            pass
        case {"type": str(name)} if "content" in item or "data" in item:
            pass
        case {"content": _, "additional_kwargs": _, "response_metadata": _}:  # `print` leaves the type out.
            name = "ai"
        case _:
            return None
    return standard_role(found[1]) if (found := _TYPE.fullmatch(name)) else None


def _recognises(data: Json) -> bool:
    if "messages" not in data:
        return _role(data) == "assistant"
    first = first_object(data["messages"])
    return bool(_role(first)) and ("role" not in first or "additional_kwargs" in first)


def _read(fields: Fields) -> Contents:
    if "messages" in fields:
        messages = [message for item in fields.children("messages") for message in _messages(item)]
        return chat_contents(fields, messages)
    fields.is_output = True
    message = _unwrapped(fields)
    about = message.take("response_metadata")
    about = about if isinstance(about, dict) else {}
    reason = about.get("finish_reason") or about.get("done_reason") or about.get("stop_reason")
    reply = _turn(message, "assistant").reply(fields.report, reason, usage_of(message.child("usage_metadata")))
    return Contents(reply=reply, kind="reply", format="a LangChain reply")


def _messages(item: Fields) -> list[Json]:
    if not (role := _role(item.data)):
        return [item.rest()]  # LangChain takes OpenAI's messages among its own.
    message = _unwrapped(item)
    turn = _turn(message, message.text("role") or role)
    if role == "tool":
        message.mention("artifact")  # It is for the application, and is not sent to the model.
        result = {"tool_call_id": message.take("tool_call_id"), "name": message.take("name")}
        return [{"role": "tool", "content": turn.content} | result]
    message.mention("name")
    message.skip("response_metadata", "usage_metadata")
    # Servers get text and calls in one message, as OpenAI's API has them.
    thought = "\n".join(turn.thoughts) or None
    return [
        {"role": turn.role, "content": turn.content, "reasoning_content": thought, "tool_calls": turn.calls or None}
    ]


def _unwrapped(item: Fields) -> Fields:
    item.skip("lc", "type")
    message = item.child("kwargs", "data") if "kwargs" in item or "data" in item else item
    message.skip("type", "example")
    return message


def _turn(message: Fields, role: str) -> BlockTurn:
    turn, extra = BlockTurn(role), message.child("additional_kwargs")
    for call in message.children("tool_calls"):
        turn.add_call(call.take("name"), call.take("args"), call.take("id"))
        call.skip("type")
    if repeats_calls := bool(turn.calls):
        extra.skip("tool_calls", "function_call")
        message.skip("tool_call_chunks")
    for call in extra.children("tool_calls"):
        function = call.child("function")
        turn.add_call(function.take("name"), function.take("arguments"), call.take("id"))
        call.skip("type")
    turn.add_thought(extra.text("reasoning_content"))
    for block in message.children("content", text_key="text"):
        kind = block.data.get("type")
        if kind in ("tool_use", "tool_call", "function_call") and repeats_calls:
            block.rest()
        elif kind == "reasoning":
            block.skip("type")
            turn.add_thought(block.text("reasoning"))
        elif kind in get_args(MediaKind) and "source" not in block:
            block.skip("type", "mime_type", "source_type")
            block.leave_out("file_id")
            turn.add_media(str(kind), data=block.take("base64", "data"), url=block.take("url"))
        else:
            anthropic.add_block(turn, block)
        block.mention("extras", "annotations")
    return turn


MESSAGES = InputFormat(
    name="LangChain messages",
    kind="conversation",
    recognises=_recognises,
    read=_read,
    is_item=lambda item: bool(_role(item)),
)
