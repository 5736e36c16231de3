"""transformers' chat JSON, which is also the playground's own file, and the OpenAI chat request that extends it."""

from typing import Any

from playground.conversation import Json, saving
from playground.reading import values
from playground.reading.chat import saved
from playground.reading.contents import Contents
from playground.reading.datasets import columns
from playground.reading.fields import Fields, drop_transport
from playground.reading.formats.base import InputFormat, chat_contents, first_object, joined_text, objects

_MESSAGE_KEYS = ("messages", "conversations", "conversation", "contents")
_ONLY_FOR_SERVERS = ("stream", "tool_choice", "max_tokens", "max_completion_tokens", "n_predict", "response_format")
_RAW_KEYS = ("prompt", "input_ids", "text")


def is_message(item: Json) -> bool:
    """Whether an object is a message, if only one with a key misspelt or missing."""
    keys = {key.strip().lower() for key in item}
    if "stop_reason" in keys:  # A whole response of Anthropic's
        return False
    return "role" in keys or ("content" in keys and keys.isdisjoint(_MESSAGE_KEYS))


def _is_conversation(data: Json) -> bool:
    if "messages" in data:
        return bool(data["messages"]) or data.keys().isdisjoint(_RAW_KEYS)
    return any(isinstance(data.get(key), list) for key in _MESSAGE_KEYS)


def _read(fields: Fields) -> Contents:
    key = next((key for key in _MESSAGE_KEYS if key in fields), "messages")
    if key != "messages":
        fields.report.note("messages-key", f"`{key}` was read as `messages`.")
    messages = fields.take(key)
    if isinstance(messages, str):
        said = "`messages` was a JSON string, and was decoded."
        fields.report.warn("messages-string", said, "transformers takes a list.")
        messages = values.parse(messages, fields.report, place="messages")
    return read_conversation(fields, values.expect(messages, list, "messages"))


def read_conversation(fields: Fields, messages: list[Any]) -> Contents:
    """The contents of chat JSON around `messages`. Unknown keys stay in the conversation."""
    report, own_file = fields.report, saving.VERSION_KEY in fields
    saved.check_version(fields.data)
    if system := joined_text(fields.children("system", text_key="text")):
        report.warn("system-key", "`system` was made the first message.", "The template would leave it out.")
    functions = fields.take("functions") if "tools" not in fields else None
    placed = columns.with_media(fields, messages)
    contents = chat_contents(fields, messages if placed is None else placed, system=system)
    contents.has_media_columns = placed is not None
    is_request = not own_file and _is_request(contents.request, messages, in_dataset=report.in_dataset)
    if is_request:
        contents.kind, contents.format = "request", "an OpenAI chat request"
        fields.mention("function_call")
    if "prompt" in fields:  # A log may hold the rendered prompt beside its messages.
        contents.logged_prompt = fields.take("prompt")
    if not own_file:
        drop_transport(fields.data, report)
    # A dataset often repeats a message in a column of its own.
    texts = [each.get("content") for each in objects(messages)]
    rest = {key: value for key, value in fields.rest().items() if own_file or not (value and value in texts)}
    contents.chat = rest | (contents.chat or {})
    if functions:
        said = "`functions` was read as `tools`."
        if is_request:
            report.note("functions-key", said)
            functions = [{"type": "function", "function": each} for each in values.expect(functions, list, "functions")]
        else:
            report.warn("functions-key", said, "The template would leave them out.")
        contents.chat["tools"] = functions
    return contents


def _is_request(request: Json, messages: list[Any], *, in_dataset: bool) -> bool:
    """A dataset may name the model that wrote its answers, but its rows end with an answer or a call."""
    if any(key in request for key in _ONLY_FOR_SERVERS):
        return True
    last = first_object(messages[-1:])
    return "model" in request and (last.get("role") != "assistant" or bool(last.get("tool_calls") and not in_dataset))


CONVERSATION = InputFormat(
    name="a conversation",
    kind="conversation",
    recognises=_is_conversation,
    read=_read,
    own_shape=True,
    endpoint="/chat/completions",
    is_item=is_message,
)
