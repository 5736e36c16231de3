"""Messages in OpenTelemetry's conventions for generative AI: as a list, or among the attributes of a span."""

from playground.conversation import Json
from playground.reading import settings, values
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.formats.base import BlockTurn, InputFormat, chat_contents, first_object, joined_text
from playground.reading.reply import Usage

_INPUT, _OUTPUT, _SETTING = "gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.request."
_SYSTEM, _TOOLS = "gen_ai.system_instructions", "gen_ai.tool.definitions"


def _recognises(data: Json) -> bool:
    if "messages" in data:
        return "type" in first_object(first_object(data["messages"]).get("parts"))
    attributes = first_object([data.get("attributes", data)])
    return _INPUT in attributes or _OUTPUT in attributes


def _read(fields: Fields) -> Contents:
    if "messages" in fields:
        return chat_contents(fields, _messages(fields.children("messages")))
    span = fields.child("attributes") if "attributes" in fields else fields
    for key in (_INPUT, _OUTPUT, _SYSTEM, _TOOLS):  # Where an attribute cannot hold structure, it holds JSON text.
        if key in span:
            span.data[key] = values.decoded(span.data[key])
    contents = Contents(kind="reply")
    if _INPUT in span:
        asked = {key.removeprefix(_SETTING): span.take(key) for key in list(span.data) if key.startswith(_SETTING)}
        request = span.adopt(asked | {"tools": span.take(_TOOLS)}, _SETTING.rstrip("."))
        system = joined_text(span.children(_SYSTEM, text_key="content"))
        contents = chat_contents(request, _messages(span.children(_INPUT)), system=system)
        contents.request |= settings.take_request(request)
        request.mention_rest()
    if outputs := span.children(_OUTPUT):
        counts = span.count("gen_ai.usage.input_tokens"), span.count("gen_ai.usage.output_tokens")
        usage = Usage(prompt_tokens=counts[0], completion_tokens=counts[1])
        contents.reply = _turn(outputs[0]).reply(span.report, outputs[0].take("finish_reason"), usage)
        for other in outputs[1:]:
            other.leave_out()
    span.mention_rest()
    fields.mention_rest()
    return contents


def _messages(messages: list[Fields]) -> list[Json]:
    for message in messages:
        message.skip("finish_reason")
        message.mention("name")
    return [each for message in messages for each in _turn(message).messages()]


def _turn(message: Fields) -> BlockTurn:
    turn = BlockTurn(message.take("role"))
    for part in message.children("parts"):
        match part.take("type"):
            case "text":
                turn.add_text(part.text("content", "text"))
            case "reasoning" | "thinking":
                turn.add_thought(part.text("content", "text"))
            case "tool_call":
                turn.add_call(part.take("name"), part.take("arguments"), part.take("id"))
            case "tool_call_response":
                turn.add_result(part.take("response", "result"), id=part.take("id"), name=part.take("name"))
            case "blob" | "uri":
                media_type = part.text("mime_type") or "image"
                turn.add_media(part.text("modality") or media_type, data=part.take("content"), url=part.take("uri"))
            case _:
                part.leave_out()
    return turn


MESSAGES = InputFormat(name="OpenTelemetry messages", kind="conversation", recognises=_recognises, read=_read)
