"""A request body for the OpenAI-style endpoints of llama.cpp and vLLM."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from playground.checkpoint import TOY_NOTICE
from playground.conversation import (
    PLACEHOLDERS,
    Conversation,
    Json,
    Media,
    Message,
    Text,
    ToolCall,
    ToolResult,
    pair_results,
    steps,
)
from playground.conversation.media import HANDLERS
from playground.conversation.pairing import Step
from playground.conversation.saving import typed_media
from playground.errors import PlaygroundError
from playground.exports.data import gives
from playground.prompt import Prompt
from playground.reading import read
from playground.reading.chat.messages import BROKEN_ARGUMENTS, are_broken


def write(prompt: Prompt, settings: Json | None = None) -> str:
    """The request as a JSON file. `settings` are its other keys, such as the model's name and the temperature."""
    body = request_body(prompt) | (settings or {})
    if isinstance(prompt.document, Conversation):
        body |= {key: value for key, value in (prompt.document.model_extra or {}).items() if key not in body}
    holds_toy_ids = prompt.checkpoint.is_toy and "prompt" in body
    if remark := TOY_NOTICE if holds_toy_ids else caveat(prompt):
        metadata = body.get("metadata")
        body["metadata"] = (metadata if isinstance(metadata, dict) else {}) | {"notice": remark}
    return json.dumps(body, ensure_ascii=False, indent=2 if "messages" in body else None) + "\n"


def caveat(prompt: Prompt) -> str | None:
    """Why a server would not make this prompt from the request, if so."""
    if not isinstance(document := prompt.document, Conversation):
        return None
    if any(not part.url for message in document.messages for part in message.media):
        return "Some media has no data, so a server will refuse this request."
    if any(part.type == "video" for message in document.messages for part in message.media):
        return "A server that takes video chooses its own frames."
    with suppress(PlaygroundError):
        if gives(read(request_body(prompt)).document, prompt):
            return None
    return (
        "This request renders to another prompt. OpenAI's shape has results only as text, and cannot hold control "
        "tokens as plain text, spaces round media or an added empty thought. For the exact prompt, send the IDs."
    )


def request_body(prompt: Prompt) -> Json:
    """A chat request for a conversation, or a completion request with the IDs of a raw prompt."""
    document, model = prompt.document, prompt.checkpoint.name
    if not isinstance(document, Conversation):
        return {"model": model, "prompt": prompt.ids.tolist()}  # A server would add a second <bos> to text.
    messages = [message for step in steps(document.messages) for message in _step(step, document)]
    switches = document.model_dump(include={"enable_thinking", "preserve_thinking"}, exclude_none=True)
    optional = {
        "tools": [tool.root for tool in document.tools or ()],
        "chat_template_kwargs": switches,
        "mm_processor_kwargs": document.model_dump(include={"max_soft_tokens"}, exclude_none=True),
    }
    body = {"model": model, "messages": messages, "add_generation_prompt": document.asks_for_reply}
    return body | {key: value for key, value in optional.items() if value}


def _step(step: Step, conversation: Conversation) -> Iterator[Json]:
    """A message and its results, with an ID on every call and on every result whose call is known."""
    message, calls = step.message, step.message.tool_calls or []
    ids = [call.id or f"call_{step.position + 1}_{number}" for number, call in enumerate(calls, 1)]

    def linked(results: Sequence[Message | ToolResult]) -> Iterator[Json]:
        for result, index in zip(results, pair_results(calls, results), strict=True):
            data = _message(result, conversation) if isinstance(result, Message) else _result(result)
            # An ID that names the wrong call stays, so that the fault can be seen again.
            if index is not None and not (calls[index].id and "tool_call_id" in data):
                data["tool_call_id"] = ids[index]
            yield data

    data = _message(message, conversation)
    if calls:
        data["tool_calls"] = [_call(call, call_id) for call, call_id in zip(calls, ids, strict=True)]
    if message.tool_responses:  # The content beside results is the answer that follows them.
        yield data | {"content": ""}
        yield from linked(message.tool_responses)
        if message.text.strip() or message.media:
            yield {"role": message.role, "content": data["content"]}
    else:
        yield data
    yield from linked(step.tool_messages)


def _message(message: Message, conversation: Conversation) -> Json:
    content = message.content if isinstance(message.content, str) else list(map(_part, _placed(message, conversation)))
    data = message.model_dump(include={"role", "name", "tool_call_id"}, exclude_none=True) | {"content": content}
    if message.reasoning_content:  # llama.cpp reads the first, and vLLM the second.
        data |= dict.fromkeys(("reasoning_content", "reasoning"), message.reasoning_content)
    return data


def _call(call: ToolCall, call_id: str) -> Json:
    given = call.function.arguments
    # Broken ones go out as they came, so that the fault can be seen again.
    arguments = given[BROKEN_ARGUMENTS] if are_broken(given) else json.dumps(given, ensure_ascii=False)
    return {"id": call_id, "type": "function", "function": {"name": call.function.name, "arguments": arguments}}


def _result(result: ToolResult) -> Json:
    text = result.response if isinstance(result.response, str) else json.dumps(result.response, ensure_ascii=False)
    return {"role": "tool", "name": result.name or "unknown", "content": text}


def _placed(message: Message, conversation: Conversation) -> Iterator[Text | Media]:
    """The parts, with media where its typed placeholder stood."""
    typed = set(typed_media(message, conversation))
    waiting: dict[str, list[Media]] = {}
    for index, part in enumerate(message.parts):
        if index in typed and isinstance(part, Media):
            waiting.setdefault(PLACEHOLDERS[part.type], []).append(part)
    for index, part in enumerate(message.parts):
        if isinstance(part, Text) and waiting:
            for piece in filter(None, re.split(f"({'|'.join(map(re.escape, waiting))})", part.text)):
                yield waiting[piece].pop(0) if waiting.get(piece) else Text(text=piece)
        elif index not in typed:
            yield part
    yield from (part for rest in waiting.values() for part in rest)


def _part(part: Text | Media) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    return HANDLERS[part.type].openai_part(part.url or "")
