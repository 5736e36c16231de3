"""Reading JSON data: through its format, after taking off the envelope of a batch, a log or a recording."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from playground import syntax
from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.reading import events, formats, literals, settings, values, wire
from playground.reading.contents import Contents
from playground.reading.datasets.columns import AmbiguousColumnsError
from playground.reading.fields import Fields
from playground.reading.formats.base import error_of, first_object, objects
from playground.reading.formats.instruction import ANSWER_KEYS, QUESTION_KEYS
from playground.reading.links import refuse_link
from playground.reading.opened import ConversionLog
from playground.reading.reply import RecordedReply

_REQUEST_KEYS = ("request", "request_body", "body", "json_data", "params")
_RESPONSE_KEYS = ("response", "response_body", "result", "reply")
_NAME_OF_A_RESPONSE = re.compile(r"(?i)^(?:(?:llm|model|raw|api)_?)?(?:resp|response|completion|output|answer|reply)$")
# With the first blank, a row would be taken for another shape, such as a prompt alone or its column `text`.
_HALVES = (("chosen", "rejected"), ("rejected", "chosen"), ("output", "instruction"))
_PRINTED = re.compile(r"[A-Z]\w*+(?:\[[^\n(]*+)?\(\w++=|\{'\w++': ")
LONGEST_LABEL = 200  # Of the words before a value on a log's line
_MESSAGE_KEYS = ("content", "tool_calls", "reasoning", "reasoning_content", "finish_reason")
_RAW_REPLY = "a raw reply"
_URL_KEYS = ("url", "uri", "endpoint", "path")


def read_data(data: Any, report: ConversionLog, url: str = "") -> Contents:
    """Read one input's JSON data, and account for all its fields. `url` is where it was sent, if that is known."""
    fields = Fields(_as_object(data, report), report)
    if url:
        settings.merge_extra_body(fields, was_sent=True)
    contents = _read(fields, url)
    contents.used_keys = frozenset(fields.taken)
    if isinstance(data, list) and not report.in_dataset and any("refusal" in each for each in objects(data)):
        report.own_shape = False  # Only OpenAI's client writes that key, so this is what it sent with its settings.
        _guess_thinking(contents, None, report)
    fields.account()
    return contents


def is_recognised(data: Any) -> bool:
    """Whether JSON data has a format that can be opened."""
    with suppress(PlaygroundError):
        body = values.record(_as_object(data, ConversionLog()), "the data")
        if "messages" in body:
            return bool(formats.list_key(first_object(body["messages"])))
        return bool(formats.format_of(body)) or _is_envelope(body)
    return False


def _as_object(data: Any, report: ConversionLog) -> Any:
    """A list is put under the key where formats expect it, and so is a message that stands alone."""
    key = formats.list_key(data)
    match data:
        case str() | [int(), *_]:
            return {"prompt": data}
        case [first, *_]:
            return {formats.list_key(first) or "messages": data}
        case []:
            return {"messages": data}
        case dict() if key == "events":
            return {"events": [data]}
        case dict() if key == "messages" and not formats.format_of(data):
            report.warn("single-message", "The one message was put in a list.", "transformers takes only a list.")
            return {"messages": [data]}
    return data


def _read(fields: Fields, url: str) -> Contents:
    if _is_envelope(fields.data):
        request_keys, response_keys = _keys_of_bodies(fields.data)
        named = [
            key for key in fields.data if _NAME_OF_A_RESPONSE.search(key) and isinstance(fields.data[key], str | dict)
        ]
        return _read_envelope(fields, url, (*_REQUEST_KEYS, *request_keys), (*_RESPONSE_KEYS, *response_keys, *named))
    for side, other in _HALVES:
        if (side in fields.blank_keys or fields.data.get(side) == []) and other in fields and "messages" not in fields:
            raise PlaygroundError(f"Its `{side}` is blank.")
    if not (format := formats.format_of(fields.data, url)):
        held = {key: object_in(value, fields.report) for key, value in fields.data.items()}
        request_keys, response_keys = _keys_of_bodies(held)
        if max(len(request_keys), len(response_keys)) == 1:
            found = {key: held[key] for key in (*request_keys, *response_keys)}
            fields.data |= literals.reported(values.checked(found), fields.report)
            return _read_envelope(fields, url, request_keys, response_keys)
        if fields.keys == ["events"] and not fields.data.get("events"):
            raise PlaygroundError("This is a stream, but none of its events is valid JSON.")
        if fields.keys == ["events"]:
            raise PlaygroundError("This is a stream, but not one of OpenAI, Anthropic, Gemini, Ollama or llama.cpp.")
        if "mapping" in fields.keys and "title" in fields.keys:
            raise PlaygroundError(
                "This is ChatGPT's export, which cannot be read here. "
                "Copy the text of one chat, and open that as a conversation."
            )
        for key, value in fields.data.items():
            if key.lower() in (*QUESTION_KEYS, *ANSWER_KEYS) and isinstance(value, list | dict):
                hint = " If the model is to write that JSON, put it in a string."
                if isinstance(value, dict) and "0" in value:
                    hint = ' From pandas, save it with orient="records".'
                raise PlaygroundError(f"Its `{key}` must be text, and is {values.shown(value)}.{hint}")
            refuse_link(value if isinstance(value, str) else "")
            if _is_envelope(first_object(value)):
                raise PlaygroundError(f"Its `{key}` is a list of requests. Open that list by itself.")
        for wanted in (*ANSWER_KEYS, "messages", *QUESTION_KEYS):  # A blank `input` beside a question is no fault.
            if blank := next((key for key in fields.blank_keys if key.lower() == wanted), None):
                raise PlaygroundError(f"Its `{blank}` is blank.")
        keys = ", ".join(list(fields.data)[:8]) or "none"
        if sum(isinstance(value, str) for value in fields.data.values()) > 1:
            cause = f"No column or key is known to hold a conversation, a prompt or a reply. There are: {keys}."
            raise AmbiguousColumnsError(cause, fields.keys)
        cause = f"This holds no conversation, prompt or reply. Its keys are: {keys}. "
        raise PlaygroundError(cause + "Expected messages, prompt, question, text, input_ids or choices, for example.")
    if url.partition("?")[0].endswith("/chat/completions") and fields.take("think") is not None:
        said = "`think` is not applied: it works only on Ollama's own API. On this route, Ollama takes "
        fields.report.loss(
            "ignored-switch", said + "`reasoning_effort`, and llama.cpp and vLLM `chat_template_kwargs`."
        )
    fields.is_output = format.kind == "reply"
    if not fields.is_output:
        fields.report.own_shape = format.own_shape
    contents = format.read(fields)
    contents.kind, contents.format = contents.kind or format.kind, contents.format or format.name
    if url and contents.kind in ("conversation", "prompt") and not fields.is_output:
        contents.kind, contents.format = (
            "request",
            "an OpenAI chat request" if contents.chat else "a completion request",
        )
        if isinstance(contents.prompt, str):
            contents.request.setdefault("add_special_tokens", True)
    return contents


def _is_envelope(data: Json) -> bool:
    if "messages" not in data and any(_holds_body(data.get(key)) for key in _REQUEST_KEYS):
        return True
    response = next((data[key] for key in _RESPONSE_KEYS if key in data), None)
    if not isinstance(response, dict) or "type" in data:
        return False
    inner = response.get("body") or (response.get("type") == "succeeded" and response.get("message")) or response
    format = formats.format_of(inner) if isinstance(inner, dict) else None
    return format is not None and format.kind == "reply"


def object_in(value: Any, report: ConversionLog | None = None) -> Any:
    """The JSON, printed object or stream with which a log's message ends, as in `request: {…}`. Other values stay."""
    if not isinstance(value, str) or not value.rstrip().endswith(("}", ")", events.DONE)):
        return value
    if (start := value.find('data: {"', 0, LONGEST_LABEL)) >= 0 and "\ndata:" in value and '{"' not in value[:start]:
        return events.response_in(value[start:], report or ConversionLog())
    printed = value.endswith(("}", ")")) and _PRINTED.search(value[:LONGEST_LABEL])
    if printed and '{"' not in value[: printed.start()]:
        return literals.value_of(value[printed.start() :]) or value
    return values.decoded(value[max(value.find('{"'), 0) :])


def _keys_of_bodies(data: Json) -> tuple[list[str], list[str]]:
    """The keys that hold a request and those that hold a response, whatever an application's log calls them."""
    kinds = {key: f.kind for key, value in data.items() if isinstance(value, dict) and (f := formats.format_of(value))}
    requests = [key for key, kind in kinds.items() if kind != "reply" and "model" in data[key]]
    return requests, [key for key, kind in kinds.items() if kind == "reply"]


def _is_stream(value: Any) -> bool:
    return value.startswith("data: {") if isinstance(value, str) else formats.list_key(first_object(value)) == "events"


def _holds_body(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, str) and value.lstrip().startswith('{"'))


def _read_envelope(
    fields: Fields, url: str, request_keys: Sequence[str] = _REQUEST_KEYS, response_keys: Sequence[str] = _RESPONSE_KEYS
) -> Contents:
    """A request under `request` or `body`, a response under `response`, or both. The rest only describes them."""
    url = str(fields.take(*_URL_KEYS) or url)
    streams = (key for key, value in fields.data.items() if _is_stream(value))
    response_key = next(chain((key for key in response_keys if key in fields.data), streams), "response")
    response = fields.take(response_key)
    asked: Contents | None
    if key := next((key for key in request_keys if _holds_body(fields.data.get(key))), None):
        body = fields.take(key)
        body = values.parse(body, fields.report, place=key) if isinstance(body, str) else body
        request = fields.adopt(body, fields.path_of(key))
        request.data |= fields.child("extra_json", "extra_body").rest()  # OpenAI's client logs these beside the body.
        settings.merge_extra_body(request, was_sent=bool(url))
        asked = _read(request, url or "/")
    else:  # Some logs put the response among the request's own keys.
        format = formats.format_of(fields.data)
        asked = _read(fields, url) if format and format.kind != "reply" else None
    if response is None and key and "content" in fields:  # The reply's keys stand beside the request.
        response = {name: fields.take(name) for name in _MESSAGE_KEYS if name in fields}
    if response is None and asked is not None and (error := error_of(fields)):
        response = {"error": error}
    answered = None if response is None else _read_response(response, fields, fields.path_of(response_key))
    status = _failed_status(fields.data)
    if status and answered and answered.reply and answered.reply.error:
        answered.reply = replace(answered.reply, error=f"HTTP {status} {answered.reply.error}")
    elif status:
        # The body is then a gateway's page or the like, and no word of the model's.
        error = f"HTTP {status} {response if isinstance(response, str) else ''}".strip()
        answered = Contents(reply=RecordedReply(error=error), kind="reply", format="a server's error")
    elif key and wire.is_recorded(fields.data):
        if answered is None or answered.format == _RAW_REPLY:
            error = f"The body is neither JSON nor a stream: {response}" if response else "The body is empty."
            answered = Contents(reply=RecordedReply(error=error), kind="reply", format="a server's error")
        elif not (answered.reply and answered.reply.error):
            for fault in wire.faults(response, body, url):
                fields.report.loss("off-spec", fault)
    if answered is None and response_key in fields.blank_keys:
        fields.report.loss("no-response", f"Its `{response_key}` is null, so this request may have failed.")
    fields.is_output = True
    fields.skip("key")
    fields.mention_rest()
    if asked is None or answered is None:
        return asked or answered or Contents()
    return with_response(asked, answered, fields.report)


def _failed_status(envelope: Json) -> int | None:
    """The HTTP status that a log or a recording keeps beside a response, if it is not a success."""
    about = first_object([envelope.get("metadata")]) | envelope
    status = about.get("status_code", about.get("status"))
    return status if type(status) is int and 300 <= status < 600 else None


def with_response(asked: Contents, answered: Contents, report: ConversionLog) -> Contents:
    """A request and its response as one input."""
    if asked.chat and (reply := answered.reply) and _is_only_content(reply):
        answered = replace(answered, reply=replace(reply, text=None, content=reply.text or ""))
    _guess_thinking(asked, answered.reply, report)
    if answered.prompt is not None and asked.chat is not None:
        asked.logged_prompt = answered.prompt
    elif answered.prompt is not None:  # What the server made of a raw prompt is what the model got.
        asked.prompt, asked.request["add_special_tokens"] = answered.prompt, False
    return replace(asked, reply=answered.reply, format=f"{asked.format} with its response")


def _is_only_content(reply: RecordedReply) -> bool:
    """Whether a logged text is a message's content. The model's own output would have IDs or a control token."""
    return bool(reply.text) and not reply.ids and not any(piece.control for piece in syntax.split(reply.text or ""))


def _guess_thinking(asked: Contents, reply: RecordedReply | None, report: ConversionLog) -> None:
    """Switch thinking on if messages were logged without their settings, and they or the reply have a thought."""
    if not asked.chat or asked.request or "enable_thinking" in asked.chat:
        return
    messages = objects(asked.chat.get("messages"))
    if (reply and reply.thought) or any(each.get("reasoning_content") or each.get("reasoning") for each in messages):
        asked.chat["enable_thinking"] = True
        report.note("guessed-switch", "The request's settings were not logged. It has a thought, so Think was set on.")


def _read_response(response: Any, parent: Fields, path: str) -> Contents:
    """A JSON body, the text of a stream, or the model's raw output."""
    if isinstance(response, str):
        text, response = response, values.decoded(response)
        if _PRINTED.match(text) and response is text and len(text) <= literals.LONGEST:  # As `default=str` logs one
            response = literals.reported(values.checked(literals.value_of(text)), parent.report)
        if not isinstance(response, dict | list):
            response = events.response_in(text, parent.report)
        if not response or not is_recognised(response):
            return Contents(reply=RecordedReply(text=text), kind="reply", format=_RAW_REPLY)
    if isinstance(response, dict) and "content" in response and response.keys() <= set(_MESSAGE_KEYS):
        message = {"role": "assistant"} | response  # A message that was logged without its role
        response = {"choices": [{"finish_reason": message.pop("finish_reason", None), "message": message}]}
    fields = parent.adopt(_as_object(response, parent.report), path)
    fields.is_output = True
    if "body" in fields or fields.data.get("type") == "succeeded":  # The line of a batch's output
        fields.skip("type")
        contents = _read_response(fields.take("body", "message"), fields, fields.path_of("body"))
        fields.mention_rest()
        return contents
    if (format := formats.format_of(fields.data)) is None or format.kind != "reply":
        fields.leave_out()
        return Contents(kind="reply")
    return _read(fields, "")
