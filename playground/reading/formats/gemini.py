"""Gemini's `generateContent`, which also serves Gemma: over REST, and as the google-genai client spells it."""

from playground.conversation import Json, standard_role
from playground.reading import settings
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.formats.base import (
    BlockTurn,
    InputFormat,
    chat_contents,
    first_object,
    joined_text,
    stream_format,
)
from playground.reading.reply import Usage


def _is_content(item: Json) -> bool:
    return "parts" in item and "content" not in item


def _is_request(data: Json) -> bool:
    if "messages" in data:
        return _is_content(first_object(data["messages"]))
    return "contents" in data and "content" not in first_object(data["contents"])


def _read_request(fields: Fields) -> Contents:
    turns: list[BlockTurn] = []
    loose = None  # The client takes parts without a turn round them, as one turn of the user's.
    for item in fields.children("contents", "messages", text_key="text"):
        if "parts" in item or "role" in item:
            turns.append(_turn(item, "user"))
            loose = None
        else:
            if loose is None:
                turns.append(loose := BlockTurn("user"))
            _add_part(loose, item)
    config = fields.child("generation_config", "config")
    system = [
        joined_text(each.children("parts", text_key="text") or [each])
        for each in (holder for owner in (fields, config) for holder in _system_instruction(owner))
    ]
    contents = chat_contents(fields, [each for turn in turns for each in turn.messages()], system="".join(system))
    contents.request |= settings.take_request(config)
    chat = contents.chat or {}
    if "tools" in config:
        chat["tools"] = config.take("tools")
    if (thinking := config.child("thinking_config")).data:
        budget, level = thinking.count("thinking_budget"), thinking.take("thinking_level")
        is_asked_for = any([thinking.take("include_thoughts"), budget, level])
        chat["enable_thinking"] = on = is_asked_for and budget != 0 and str(level).lower() != "minimal"
        fields.report.note("nested-switch", f"`{thinking.path}` switches thinking {'on' if on else 'off'}.")
    for owner in (fields, config):
        owner.mention("safety_settings", "tool_config", "response_mime_type", "response_modalities", "media_resolution")
        owner.mention("response_schema", "response_json_schema", "automatic_function_calling", "routing_config")
        owner.mention("model_selection_config", "model_armor_config", "speech_config", "image_config")
    return contents


def _system_instruction(owner: Fields) -> list[Fields]:
    found = owner.children("system_instruction", text_key="text")
    for each in found:
        each.skip("role")
    return found


def _turn(content: Fields, default_role: str) -> BlockTurn:
    turn = BlockTurn(standard_role(content.text("role") or default_role))
    for part in content.children("parts", text_key="text"):
        _add_part(turn, part)
    return turn


def _add_part(turn: BlockTurn, part: Fields) -> None:
    part.skip("thought_signature")
    if "function_call" in part:
        call = part.child("function_call")
        turn.add_call(call.take("name"), call.take("args"), call.take("id"))
    elif "function_response" in part:
        result = part.child("function_response")
        turn.add_result(result.take("response") or {}, id=result.take("id"), name=result.take("name"))
    elif "inline_data" in part or "file_data" in part:
        file = part.child("inline_data", "file_data")
        turn.add_media(file.text("mime_type") or "image", data=file.take("data"), url=file.take("file_uri"))
        file.mention("display_name")
    elif part.take("thought"):
        turn.add_thought(part.text("text"))
    elif "text" in part:
        turn.add_text(part.text("text"))


def _is_response(data: Json) -> bool:
    candidate = first_object(data.get("candidates"))
    marks = {"content", "finishReason", "finish_reason"}
    return not marks.isdisjoint(candidate) or "promptFeedback" in data or "usageMetadata" in data


def _is_chunk(event: Json) -> bool:
    candidate = first_object(event.get("candidates"))
    return "content" in candidate and not (candidate.get("finishReason") or candidate.get("finish_reason"))


def _read_chunks(chunks: list[Fields]) -> Contents:
    """A whole response reads like a stream of one chunk."""
    turn, reason, usage, error = BlockTurn("assistant"), None, Usage(), None
    for chunk in chunks:
        for position, candidate in enumerate(chunk.children("candidates")):
            if candidate.count("index") or position:
                candidate.leave_out()
                continue
            content = candidate.child("content")
            for part in content.children("parts", text_key="text"):
                _add_part(turn, part)
            reason = candidate.take("finish_reason") or reason
            error = candidate.text("finish_message") or error
            content.skip("role")
            candidate.skip("safety_ratings", "logprobs_result")
            candidate.mention_rest()
        if "usage_metadata" in chunk:
            usage = _usage(chunk.child("usage_metadata").rest(), chunk)
        feedback = chunk.child("prompt_feedback")
        if blocked := feedback.take("block_reason"):
            error = f"The prompt was blocked ({blocked})."
        feedback.mention_rest()
        chunk.skip("model_version", "create_time", "sdk_http_response")
        chunk.mention_rest()
    turn.thoughts = ["".join(turn.thoughts)] if turn.thoughts else []
    return Contents(reply=turn.reply(chunks[0].report, reason, usage).with_error(error))


def _usage(data: Json, chunk: Fields) -> Usage:
    """Gemini counts the thought apart from the answer."""
    counts = Fields(data, chunk.report)
    thought, answer = counts.count("thoughts_token_count"), counts.count("candidates_token_count")
    completion = (thought or 0) + (answer or 0) or None
    return Usage(prompt_tokens=counts.count("prompt_token_count"), completion_tokens=completion, thought_tokens=thought)


REQUEST = InputFormat(
    name="a Gemini request",
    kind="request",
    recognises=_is_request,
    read=_read_request,
    endpoint="[gG]enerateContent",
    is_item=_is_content,
)
RESPONSE = InputFormat(
    name="a Gemini response", kind="reply", recognises=_is_response, read=lambda fields: _read_chunks([fields])
)
STREAM = stream_format("a Gemini stream", _is_chunk, _read_chunks)
