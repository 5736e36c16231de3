"""Anthropic's Messages API, which llama.cpp, vLLM and Ollama also serve."""

from playground.conversation import Json
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.formats.base import BlockTurn, InputFormat, chat_contents, joined_text, objects, stream_format
from playground.reading.reply import Usage

_OWN_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking")
_EVENTS = ("message_start", "content_block_start", "content_block_delta", "content_block_stop", "message_delta")


def _is_request(data: Json) -> bool:
    if not isinstance(data.get("messages"), list):
        return False
    if "anthropic_version" in data or ("system" in data and ("max_tokens" in data or "model" in data)):
        return True
    if "max_tokens" in data and any("input_schema" in tool for tool in objects(data.get("tools"))):
        return True
    lists = (each["content"] for each in objects(data["messages"]) if isinstance(each.get("content"), list))
    blocks = (block for content in lists for block in objects(content))
    return any(block.get("type") in _OWN_BLOCKS or isinstance(block.get("source"), dict) for block in blocks)


def _read_request(fields: Fields) -> Contents:
    messages: list[Json] = []
    for message in fields.children("messages"):
        if message.data.keys() - {"role", "content"}:  # Proxies mix in messages of OpenAI's shape.
            messages.append(message.rest())
        else:
            messages += _turn(message).messages()
    fields.skip("anthropic_version")
    fields.mention("tool_choice", "betas", "anthropic_beta", "context_management", "inference_geo", "speed")
    return chat_contents(fields, messages, system=joined_text(fields.children("system", text_key="text")))


def _turn(message: Fields) -> BlockTurn:
    turn = BlockTurn(message.take("role"))
    for block in message.children("content", text_key="text"):
        add_block(turn, block)
    return turn


def add_block(turn: BlockTurn, block: Fields) -> None:
    """Read one block of a message's content."""
    match block.take("type"):
        case "text" | None:
            turn.add_text(block.text("text"))
            block.mention("citations")
        case "thinking":
            turn.add_thought(block.text("thinking"))
        case "tool_use":
            turn.add_call(block.take("name"), block.take("input"), block.take("id"))
            block.mention("caller")
        case "tool_result":
            turn.add_result(_turn(block).content, id=block.take("tool_use_id"))
        case "image":
            source = block.child("source")
            source.skip("type", "media_type")
            turn.add_media("image", data=source.take("data"), url=source.take("url"))
        case "image_url":
            turn.parts.append({"type": "image_url"} | block.rest())
        case _:
            block.leave_out()


def _read_response(fields: Fields) -> Contents:
    reply = _turn(fields).reply(fields.report, fields.take("stop_reason"), _usage(fields.child("usage"), Usage()))
    fields.skip("type", "model", "stop_sequence")
    fields.mention_rest()
    return Contents(reply=reply)


def _usage(usage: Fields, earlier: Usage) -> Usage:
    """`input_tokens` leaves out those that the cache held or took."""
    counts = [usage.count(key) for key in ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")]
    prompt, completion = sum(filter(None, counts)) or earlier.prompt_tokens, usage.count("output_tokens")
    usage.skip("service_tier", "inference_geo", "speed")
    return Usage(
        prompt_tokens=prompt, completion_tokens=earlier.completion_tokens if completion is None else completion
    )


def _read_events(events: list[Fields]) -> Contents:
    starts: dict[int | None, Fields] = {}
    deltas: dict[tuple[int | None, str], list[str]] = {}
    reason, usage = None, Usage()
    for event in events:
        index, delta, message = event.count("index"), event.child("delta"), event.child("message")
        if "content_block" in event:
            starts[index] = event.child("content_block")
        for key in ("text", "thinking", "partial_json"):
            if piece := delta.text(key):
                deltas.setdefault((index, key), []).append(piece)
        reason = delta.take("stop_reason") or reason
        usage = _usage(event.child("usage"), _usage(message.child("usage"), usage))
        delta.skip("type", "stop_sequence")
        message.skip("type", "role", "model")
    for (index, key), pieces in deltas.items():
        kind, name = ("tool_use", "input") if key == "partial_json" else (key, key)
        if index not in starts:  # The start of the stream was not copied.
            starts[index] = events[0].adopt({"type": kind}, events[0].path)
        start = starts[index].data.get(name)
        starts[index].data[name] = (start if isinstance(start, str) else "") + "".join(pieces)
    turn = BlockTurn("assistant")
    for block in starts.values():
        add_block(turn, block)
    return Contents(reply=turn.reply(events[0].report, reason, usage))


REQUEST = InputFormat(
    name="an Anthropic request", kind="request", recognises=_is_request, read=_read_request, endpoint="/v1/messages"
)
RESPONSE = InputFormat(
    name="an Anthropic response",
    kind="reply",
    recognises=lambda data: data.get("role") == "assistant" and "stop_reason" in data,
    read=_read_response,
)
STREAM = stream_format("an Anthropic stream", lambda event: event.get("type") in _EVENTS, _read_events)
