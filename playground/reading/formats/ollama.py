"""Ollama's own API: requests to `/api/chat` and `/api/generate`, and their responses and streams."""

from playground import syntax
from playground.conversation import Json
from playground.reading import settings
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.formats.base import BlockTurn, InputFormat, chat_contents, objects, stream_format
from playground.reading.reply import Usage

_OWN_KEYS = ("think", "options", "keep_alive", "_debug_render_only")
_GENERATE_KEYS = (*_OWN_KEYS, "system", "raw", "images", "format", "template", "context")


def _is_chat(data: Json) -> bool:
    if not isinstance(data.get("messages"), list):
        return False
    if "model" in data and any(key in data for key in (*_OWN_KEYS, "format")):
        return True
    return "think" in data or any(each.get("images") or "tool_name" in each for each in objects(data["messages"]))


def _is_generate(data: Json) -> bool:
    if not isinstance(data.get("prompt"), str) or "model" not in data:
        return False
    # Without a key of its own, only a plain question is Ollama's. Others' completions are given a formatted prompt.
    plain = data.keys() <= {"model", "prompt", "stream"} and len(syntax.split(f" {data['prompt']} ")) == 1
    return plain or any(key in data for key in _GENERATE_KEYS)


def _read_chat(fields: Fields) -> Contents:
    messages = []
    for message in fields.children("messages"):
        named = {"name": message.take("tool_name", "name")}
        if "images" in message:
            named["content"] = _with_images(message, message.text("content"))
        messages.append(message.rest() | named)
    return _with_options(chat_contents(fields, messages), fields)


def _read_generate(fields: Fields) -> Contents:
    fields.leave_out("context")  # The IDs of an earlier exchange, which Ollama puts first
    if fields.take("raw"):
        request = settings.take_request(fields) | {"add_special_tokens": True}
        return _with_options(Contents(prompt=fields.text("prompt") or "", request=request), fields)
    question = {"role": "user", "content": _with_images(fields, fields.text("prompt"))}
    return _with_options(chat_contents(fields, [question], system=fields.text("system")), fields)


def _with_images(fields: Fields, text: str | None) -> str | list[Json]:
    """Ollama puts pictures before the text. Its API takes base64, and its Python client a path too."""
    turn = BlockTurn("user")
    for image in fields.children("images", text_key="value"):
        source = image.text("value") or ""
        if "." in source[-6:]:
            turn.add_media("image", url=source)
        else:
            turn.add_media("image", data=source)
    turn.add_text(text)
    return turn.content


def _with_options(contents: Contents, fields: Fields) -> Contents:
    options = fields.child("options")
    contents.request |= settings.take_request(options)
    fields.skip("_debug_render_only")
    if contents.chat and "enable_thinking" not in contents.chat:
        said = "Thinking is shown off, but Ollama switches it on unless `think` is false."
        fields.report.note("server-default", said)
    return contents


def _is_response(data: Json) -> bool:
    if isinstance(data.get("message"), dict):
        return "done" in data or ("model" in data and "type" not in data)
    return "done" in data and isinstance(data.get("response"), str)


def _read_events(events: list[Fields]) -> Contents:
    """A whole response reads like a stream of one event."""
    turn, texts, thought, reason, usage, prompt = BlockTurn("assistant"), [], [], None, Usage(), None
    for event in events:
        message = event.child("message") if "message" in event else event
        texts.append(message.text("content", "response") or "")
        thought.append(message.text("thinking") or "")
        for call in message.children("tool_calls"):
            function = call.child("function")
            turn.add_call(function.take("name"), function.take("arguments"), call.take("id"))
            call.skip("type")
        if event.take("done"):
            reason = event.take("done_reason") or "stop"
            usage = Usage(prompt_tokens=event.count("prompt_eval_count"), completion_tokens=event.count("eval_count"))
        prompt = event.child("_debug_info").text("rendered_template") or prompt
        message.skip("role")
        event.skip("model", "logprobs")
        event.mention_rest()
    if prompt:  # The answer to `_debug_render_only`, for which no model ran
        return Contents(prompt=prompt, kind="prompt", format="the prompt that Ollama rendered")
    turn.add_thought("".join(thought))
    turn.add_text("".join(texts))
    return Contents(reply=turn.reply(events[0].report, reason, usage))


def _is_event(event: Json) -> bool:
    has_text = isinstance(event.get("message"), dict) or "response" in event or "model" in event
    return event.get("done") is False and has_text and "_debug_info" not in event


CHAT = InputFormat(name="an Ollama request", kind="request", recognises=_is_chat, read=_read_chat, endpoint="/api/chat")
GENERATE = InputFormat(
    name="an Ollama request", kind="request", recognises=_is_generate, read=_read_generate, endpoint="/api/generate"
)
RESPONSE = InputFormat(
    name="an Ollama response", kind="reply", recognises=_is_response, read=lambda fields: _read_events([fields])
)
STREAM = stream_format("an Ollama stream", _is_event, _read_events)
