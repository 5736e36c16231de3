"""The JSON formats that can be opened. docs/architecture.md shows how to add one."""

import re
from typing import Any

from playground.conversation import Json
from playground.reading.formats import (
    anthropic,
    chat,
    gemini,
    instruction,
    langchain,
    llama_cpp,
    ollama,
    openai_chat,
    openai_responses,
    opentelemetry,
    pairs,
    prompt,
    pydantic_ai,
    sharegpt,
    swift,
    tokenized,
    tool_list,
    xlam,
)
from playground.reading.formats.base import InputFormat

# The first that recognises an object reads it, so the more particular come first.
FORMATS = (
    openai_responses.STREAM,
    anthropic.STREAM,
    openai_chat.STREAM,
    ollama.STREAM,
    gemini.STREAM,
    llama_cpp.STREAM,
    openai_chat.RESPONSE,
    openai_responses.RESPONSE,
    anthropic.RESPONSE,
    ollama.RESPONSE,
    gemini.RESPONSE,
    llama_cpp.RESPONSE,
    tokenized.ROW,
    pairs.PREFERENCE,
    xlam.ROW,
    swift.CONVERSATION,
    pydantic_ai.MESSAGES,
    opentelemetry.MESSAGES,
    langchain.MESSAGES,
    gemini.REQUEST,
    sharegpt.CONVERSATION,
    ollama.CHAT,
    anthropic.REQUEST,
    pairs.PAIR,
    instruction.ROW,
    openai_responses.REQUEST,
    chat.CONVERSATION,
    ollama.GENERATE,
    prompt.PROMPT,
    prompt.TEMPLATE,
    prompt.PIPELINE_OUTPUT,
    tool_list.TOOLS,
    openai_chat.ERROR,
)


def format_of(data: Json, url: str = "") -> InputFormat | None:
    """The format that reads an object. If it is a request, the `url` that it was sent to decides."""
    own = next((each for each in FORMATS if each.recognises(data)), None)
    if not url or (own and own.kind == "reply"):
        return own
    path = url.partition("?")[0].rstrip("/")
    return next((each for each in FORMATS if each.endpoint and re.search(f"{each.endpoint}$", path)), own)


def list_key(item: Any) -> str | None:
    """What a list of such items is: "messages", "events", "tools" and so on. None if each is an input of its own."""
    if not isinstance(item, dict) or "messages" in item:
        return None
    return next((each.list_key for each in FORMATS if each.is_item and each.is_item(item)), None)
