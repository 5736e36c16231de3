"""OpenAI's Responses API, where a conversation is a flat list of items: messages, thoughts, calls and results."""

from playground.conversation import Json
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.formats.base import (
    BlockTurn,
    InputFormat,
    chat_contents,
    error_of,
    first_object,
    joined_text,
    objects,
    stream_format,
    usage_of,
)
from playground.reading.reply import RecordedReply

_OWN_ITEMS = ("reasoning", "function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output")
# A response repeats its request's settings.
_ECHOED = (
    *("model", "instructions", "tools", "tool_choice", "text", "reasoning", "truncation", "service_tier", "billing"),
    *("prompt_cache_retention", "output_text"),
)
_DELTAS = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_text.delta": "thought",
    "response.reasoning_summary_text.delta": "thought",
    "response.function_call_arguments.delta": "arguments",
}


def _is_item(item: Json) -> bool:
    return item.get("type") in _OWN_ITEMS


def _is_request(data: Json) -> bool:
    if "messages" in data:  # A bare list of items arrives under this key.
        return any(_is_item(item) and "role" not in item for item in objects(data["messages"]))
    if not isinstance(data.get("input"), str | list) or "output" in data or "embed" in str(data.get("model")):
        return False
    return "model" in data or "instructions" in data or "role" in first_object(data["input"])


def _read_request(fields: Fields) -> Contents:
    turns = _turns(fields.children("input", "messages", text_key="content"))
    fields.leave_out("previous_response_id", "conversation", "prompt")  # Each stands for text that the server keeps.
    fields.mention("text", "tool_choice", "truncation", "context_management")
    messages = [message for turn in turns for message in turn.messages()]
    return chat_contents(fields, messages, system=fields.text("instructions"))


def _turns(items: list[Fields]) -> list[BlockTurn]:
    """A thought, a text and the calls that follow one another are one turn of the model's."""
    turns: list[BlockTurn] = []

    def models_turn(*, adds_call: bool = False) -> BlockTurn:
        last = turns[-1] if turns else BlockTurn(None)
        if last.role != "assistant" or not (adds_call or not (last.parts or last.calls)):
            turns.append(BlockTurn("assistant"))
        return turns[-1]

    for item in items:
        match item.take("type"):
            case "message" | None:
                if (role := item.take("role") or "user") != "assistant":
                    turns.append(BlockTurn(role))
                _add_content(models_turn() if role == "assistant" else turns[-1], item, "content")
                item.skip("phase")
            case "reasoning":
                whole = [joined_text([each]) for each in item.children("content", text_key="text")]
                if any(whole):
                    item.mention("summary")
                summary = [joined_text([each]) for each in item.children("summary", text_key="text")]
                models_turn().add_thought("\n".join(whole + summary))
                item.mention("encrypted_content")
            case "function_call" | "custom_tool_call":
                arguments = {"input": item.take("input")} if "input" in item else item.take("arguments")
                models_turn(adds_call=True).add_call(item.take("name"), arguments, item.take("call_id"))
            case "function_call_output" | "custom_tool_call_output":
                turns.append(BlockTurn("tool"))
                _add_content(output := BlockTurn("tool"), item, "output")
                turns[-1].add_result(output.content, id=item.take("call_id"), name=item.take("name"))
            case _:
                item.leave_out()
    return turns


def _add_content(turn: BlockTurn, item: Fields, key: str) -> None:
    for part in item.children(key, text_key="text"):
        match part.take("type"):
            case "input_text" | "output_text" | "text" | "refusal" | None:
                turn.add_text(part.text("text", "refusal"))
                part.skip("logprobs")
                part.mention("annotations")
            case "input_image":
                part.leave_out("file_id")
                turn.add_media("image", url=part.take("image_url"))
            case "input_audio":
                turn.parts.append({"type": "input_audio"} | part.rest())
            case _:
                part.leave_out()


def _is_response(data: Json) -> bool:
    return data.get("object") == "response" or first_object(data.get("output")).get("type") in ("message", *_OWN_ITEMS)


def _read_response(fields: Fields, streamed: BlockTurn | None = None) -> Contents:
    whole = BlockTurn("assistant")
    for turn in _turns(fields.children("output")) or filter(None, [streamed]):
        whole.parts += turn.parts
        whole.thoughts += turn.thoughts
        whole.calls += turn.calls
        whole.results += turn.results
    reason = fields.child("incomplete_details").take("reason") or fields.take("status")
    if reason == "completed" and whole.calls:
        reason = "tool_calls"
    reply = whole.reply(fields.report, None if reason == "in_progress" else reason, usage_of(fields.child("usage")))
    reply = reply.with_error(error_of(fields))
    fields.skip(*_ECHOED)
    fields.mention_rest()
    return Contents(reply=reply)


def _read_events(events: list[Fields]) -> Contents:
    """The last event repeats the whole response. The pieces before it count where that is missing or empty."""
    pieces: dict[str, list[str]] = {"text": [], "thought": [], "arguments": []}
    calls: list[tuple[object, list[str]]] = []
    last, path = None, ""
    for event in events:
        kind, item = str(event.take("type")), first_object([event.take("item")])
        event.skip("text", "refusal", "part", "name", "arguments", "logprobs", "obfuscation")
        if "response" in event:
            last, path = event.take("response"), event.path_of("response")
        elif kind in _DELTAS:
            pieces[_DELTAS[kind]].append(event.text("delta") or "")
        elif kind == "response.output_item.added" and item.get("name"):
            pieces["arguments"] = []
            calls.append((item["name"], pieces["arguments"]))
    turn = BlockTurn("assistant")
    turn.add_thought("".join(pieces["thought"]))
    turn.add_text("".join(pieces["text"]))
    for name, arguments in calls:
        turn.add_call(name, "".join(arguments))
    contents = _read_response(events[0].adopt(last or {}, path), turn)
    if contents.reply and _differs(turn.reply(events[0].report), contents.reply):
        said = "The last event is shown. The `delta` fields before it add up to something else."
        events[0].report.loss("mixed-replies", said)
    return contents


def _differs(streamed: RecordedReply, final: RecordedReply) -> bool:
    """Apart from white space, and from what was not streamed at all."""
    texts = [(streamed.thought, final.thought or ""), (streamed.content, final.content)]
    if any(first and "".join(first.split()) != "".join(second.split()) for first, second in texts):
        return True
    return streamed.tool_calls not in ([], final.tool_calls)


REQUEST = InputFormat(
    name="an OpenAI Responses request",
    kind="request",
    recognises=_is_request,
    read=_read_request,
    endpoint="/responses",
    is_item=_is_item,
)
RESPONSE = InputFormat(name="an OpenAI Responses response", kind="reply", recognises=_is_response, read=_read_response)
STREAM = stream_format(
    "an OpenAI Responses stream", lambda event: str(event.get("type")).startswith("response."), _read_events
)
