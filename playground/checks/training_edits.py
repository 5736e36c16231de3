"""The fixes for training rows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from playground import syntax
from playground.checks import edits
from playground.checks.context import last_question
from playground.checks.finding import ConversationFix
from playground.conversation import Conversation, FunctionCall, Json, Message, Tool, ToolCall
from playground.errors import PlaygroundError
from playground.reading import read_tools

# With these some model's turn ends. The template writes the right one itself.
_END_MARKER = r"<\|(?:im_end|eot_id|endoftext|end)\|>|<｜end▁of▁sentence｜>|<end_of_turn>|</s>|<eos>|<turn\|>"
_FOREIGN_END = re.compile(rf"(?:(?:{_END_MARKER})\s*+)++\Z")
THINK_TAG = re.compile(r"\A\s*+<think(?:ing)?>(?! [a-z])|</think(?:ing)?>\s*+\Z")  # At either end of a thought
_OPEN_SENTENCE = re.compile(r"[\w,] \Z")
_HERMES_RESULT = re.compile(r"\s*+<tool_response>(.*?)</tool_response>\s*+", re.DOTALL)
_HERMES_TOOLS = re.compile(r"<tools>\s*+([\[{].*?)</tools>", re.DOTALL)
_HERMES_EXAMPLE = re.compile(r"<tool_call>\s*+\{.*?</tool_call>", re.DOTALL)
_HERMES_WORDS = ("<tools>", "<tool_call>", "<tool_response>", "pydantic model json schema")
_SENTENCE_END = re.compile(r"(?<=[.!?] )|(?<=\n)")


def foreign_end(text: str) -> re.Match[str] | None:
    """The end-of-turn markers at the end of a text. A `</s>` that closes HTML's `<s>` is not one."""
    found = _FOREIGN_END.search(text, max(len(text) - 40, 0))
    if not found or not found[0].startswith("</s>"):
        return found
    last_opened, last_closed = text.rfind("<s>"), text.rfind("</s>", 0, found.start())
    return None if last_opened > max(last_closed, 0) else found  # At the very start, <s> may be Llama's.


def _without_foreign_end(text: str) -> str:
    """A marker that may be part of what is said stays, as in "Its turns end with <|im_end|>", for a person to judge."""
    found = foreign_end(text)
    said = text[: found.start()] if found else text
    leads_to_it = said.rstrip().endswith(":") or _OPEN_SENTENCE.search(said[-2:])
    return text if not said.strip() or leads_to_it or said.startswith("<s>") else said


def _without_padding(conversation: Conversation) -> Conversation:
    tools = [Tool(_schema_without_nulls(tool.root)) for tool in conversation.tools or ()]
    schemas = {tool.name: tool.parameters for tool in tools}

    def call(given: ToolCall) -> ToolCall:
        arguments = _value_without_nulls(given.function.arguments, schemas.get(given.function.name))
        return given.replace(function=given.function.replace(arguments=arguments))

    messages = [
        message.replace(tool_calls=list(map(call, message.tool_calls))) if message.tool_calls else message
        for message in conversation.messages
    ]
    return conversation.replace(messages=messages, tools=tools or None)


def _schema_without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _schema_without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_schema_without_nulls, value)) if isinstance(value, list) else value


def _value_without_nulls(value: Any, schema: Any) -> Any:
    """A null stays where its schema allows one."""
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(value, list):
        return [_value_without_nulls(each, schema.get("items")) for each in value]
    if not isinstance(value, dict):
        return value
    known = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    return {
        key: _value_without_nulls(each, known.get(key))
        for key, each in value.items()
        if each is not None or _allows_null(known.get(key))
    }


def _allows_null(schema: Any) -> bool:
    match schema:
        case {"nullable": True} | {"type": "null"}:
            return True
        case {"type": list(types)}:
            return "null" in types
        case {"anyOf": list(choices)} | {"oneOf": list(choices)}:
            return any(map(_allows_null, choices))
    return False


def _native_markers(conversation: Conversation) -> Conversation:
    messages = [new for old in conversation.messages for new in _native_message(old)]
    conversation = edits.LINK_RESULTS.edit(conversation.replace(messages=messages))
    first = conversation.messages[0]
    if first.role != "system" or first.media or not (block := _HERMES_TOOLS.search(first.text)):
        return conversation
    with suppress(PlaygroundError):
        tools = conversation.tools or _hermes_tools(block[1])
        # The template declares the tools and the model knows its own notation, so what explains Hermes's goes.
        text = _HERMES_EXAMPLE.sub("", _HERMES_TOOLS.sub("", first.text))
        text = "".join(each for each in _SENTENCE_END.split(text) if not any(word in each for word in _HERMES_WORDS))
        system = [first.replace(content=text.strip())] if text.strip() else []
        return conversation.replace(tools=tools).with_message(0, *system)
    return conversation


def _hermes_tools(text: str) -> list[Json]:
    """A list, or one tool a line as Qwen writes them."""
    return read_tools(text if text.startswith("[") else f"[{','.join(filter(str.strip, text.splitlines()))}]")


def _native_message(message: Message) -> Iterator[Message]:
    if message.media:
        yield message
    elif message.role == "assistant":
        yield from _native_answer(message)
    elif "<tool_response>" in message.text and not _HERMES_RESULT.sub("", message.text):
        yield from map(_native_result, _HERMES_RESULT.findall(message.text))
    else:
        yield message


def _native_answer(message: Message) -> Iterator[Message]:
    if (thought := message.reasoning_content) and (bare := THINK_TAG.sub("", _without_foreign_end(thought))) != thought:
        message = message.replace(reasoning_content=bare.strip() or None)
    text = _without_foreign_end(message.text)
    found = [each for each in syntax.foreign_markup(text) if each.kind == "call"]
    # Words between the calls or after them have no place in Gemma's format.
    gaps = [
        text[before.end : after]
        for before, after in zip(found, [*(each.start for each in found[1:]), None], strict=False)
    ]
    if not found or message.tool_calls or any(map(str.strip, gaps)) or not all(each.calls for each in found):
        yield message if text == message.text else message.replace(content=text)
        return
    calls = [ToolCall(function=FunctionCall(**call._asdict())) for each in found for call in each.calls]
    called = message.replace(content=text[: found[0].start].strip(), tool_calls=calls)
    yield from edits.TEXT_BEFORE_CALLS.edit(edits.MOVE_THOUGHT.edit(Conversation(messages=[called]))).messages


def _native_result(text: str) -> Message:
    name = (edits.as_object(text) or {}).get("name")
    return Message(role="tool", content=text.strip(), name=name if isinstance(name, str) else None)


def _last_turn_only(conversation: Conversation) -> Conversation:
    last = last_question(conversation.messages)
    messages = [
        message.replace(weight=0) if index < last and message.role == "assistant" else message
        for index, message in enumerate(conversation.messages)
    ]
    return conversation.replace(messages=messages)


REMOVE_NULLS = ConversationFix("Remove the nulls", _without_padding)
NATIVE_MARKERS = ConversationFix("Remove or convert the markers", _native_markers)
LAST_TURN_ONLY = ConversationFix("Train only the last turn", _last_turn_only)
