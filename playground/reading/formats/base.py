"""What a format is, and the pieces that most formats are made of."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from playground import limits, syntax
from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.reading import settings, values
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.opened import ConversionLog, Kind
from playground.reading.reply import RecordedReply, Usage

_FINISH_REASONS = {
    **dict.fromkeys(("end_turn", "stop_sequence", "eos", "eos_token", "word", "completed"), "stop"),
    **dict.fromkeys(("max_tokens", "max_output_tokens", "limit", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("tool_use", "tool_call", "function_call"), "tool_calls"),
}


@dataclass(frozen=True, kw_only=True)
class InputFormat:
    """One shape of JSON that can be opened. `formats.FORMATS` lists them all."""

    name: str  # To end the sentence "Read as …"
    kind: Kind
    recognises: Callable[[Json], bool]  # It sees any JSON object, and must not raise.
    read: Callable[[Fields], Contents]  # Whatever it leaves in the fields is reported.
    own_shape: bool = False  # Whether somebody would hand it to transformers, so that each conversion is a warning
    endpoint: str | None = None  # A pattern for the end of a URL. A request that was sent there has this format.
    # If objects that pass `is_item` stand in a list, or one a line, they make one input: {list_key: [the objects]}.
    is_item: Callable[[Json], bool] | None = None
    list_key: str = "messages"


def stream_format(name: str, is_event: Callable[[Json], bool], read: Callable[[list[Fields]], Contents]) -> InputFormat:
    """The format of a streamed response. `read` gets its events, without any that only report an error."""

    def recognises(data: Json) -> bool:
        return any(map(is_event, objects(data.get("events"))))

    def read_events(fields: Fields) -> Contents:
        # Chunks that were printed in part never had a place for the reason.
        choices = [first_object(each.get("choices")) for each in objects(fields.data.get("events"))]
        is_excerpt = any(choices) and not any("finish_reason" in each for each in choices)
        events = fields.children("events")
        errors = [error_of(event) for event in events]
        contents = read([event for event, error in zip(events, errors, strict=True) if not error])
        for event in events:
            event.skip("type", "model")
            event.mention_rest()
        reply = replace(contents.reply or RecordedReply(), is_streamed=True)
        contents.reply = reply = reply.with_error(" ".join(filter(None, errors)))
        if not (reply.finish_reason or reply.error):
            record = fields.report.note if is_excerpt else fields.report.loss
            record("unfinished-stream", "The stream does not say why it ended, so it may be incomplete.")
        return contents

    return InputFormat(
        name=name, kind="reply", recognises=recognises, read=read_events, is_item=is_event, list_key="events"
    )


@dataclass
class BlockTurn:
    """One turn of an API that keeps text, thoughts, calls and results in a single list of blocks."""

    role: Any
    parts: list[Json] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[Json] = field(default_factory=list)
    results: list[Json] = field(default_factory=list)

    def add_text(self, text: str | None) -> None:
        """These APIs join neighbouring texts as they are, where the template would trim each."""
        if self.parts and self.parts[-1]["type"] == "text":
            self.parts[-1]["text"] += text or ""
        else:
            self.parts.append({"type": "text", "text": text or ""})

    def add_thought(self, text: str | None) -> None:
        """Add a block of the hidden thought."""
        if text:
            self.thoughts.append(text)

    def add_media(self, media_type: str, *, data: Any = None, url: Any = None) -> None:
        """Add a file, as base64 `data` or by its `url`. `media_type` is a MIME type, or only its first word."""
        self.parts.append({"type": media_type.partition("/")[0], "base64": data, "url": url})

    def add_call(self, name: Any, arguments: Any, id: Any = None) -> None:
        """Add a tool call. Its arguments are an object, or JSON text."""
        self.calls.append({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})

    def add_result(self, content: Any, *, id: Any = None, name: Any = None) -> None:
        """Add a tool's result: text, parts or data."""
        self.results.append({"role": "tool", "tool_call_id": id, "name": name, "content": content})

    @property
    def content(self) -> str | list[Json]:
        """Its text, or its parts if any is not text."""
        if any(part["type"] != "text" for part in self.parts):
            return self.parts
        return "".join(part["text"] for part in self.parts)

    def messages(self) -> list[Json]:
        """As chat JSON. Text stays before a call only if the two are in different messages."""
        first = {"role": self.role, "content": self.content, "reasoning_content": "\n".join(self.thoughts) or None}
        if self.content and self.calls:
            return [*self.results, first, {"role": self.role, "tool_calls": self.calls}]
        if self.results and not (self.content or self.thoughts or self.calls):
            return self.results
        return [*self.results, first | {"tool_calls": self.calls or None}]

    def reply(self, report: ConversionLog, finish_reason: Any = None, usage: Usage | None = None) -> RecordedReply:
        """As a model's reply."""
        if self.results or not isinstance(self.content, str):
            report.loss("part-left-out", "The reply's media and tool results were left out.")
        read = [_decoded_call(call, report) for call in self.calls]
        return RecordedReply(
            thought="\n".join(self.thoughts) or None,
            content="".join(part["text"] for part in self.parts if part["type"] == "text"),
            tool_calls=[each for each in read if isinstance(each, syntax.Call)],
            call_ids=frozenset(str(call["id"]) for call in self.calls if call["id"]),
            broken_calls=[each for each in read if isinstance(each, syntax.Problem)],
            finish_reason=standard_finish_reason(finish_reason),
            usage=usage or Usage(),
        )


def _decoded_call(call: Json, report: ConversionLog) -> syntax.Call | syntax.Problem:
    name, arguments = str(call["function"]["name"] or ""), call["function"]["arguments"] or {}
    decoded = values.decoded(arguments, repeats := ConversionLog())
    for each in repeats.conversions():  # The tool silently loses a value, as when two calls were merged.
        report.loss("repeated-key", f"In the call to {name}: {each.message}")
    if isinstance(decoded, dict) and values.is_finite(decoded):
        return syntax.Call(name, decoded)
    said = f"The call to {name} was left out of what is shown, since its arguments are not a JSON object"
    raw = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    report.loss("broken-arguments", f"{said}: {raw[:400]}{'…' if raw[400:] else ''}{_where_it_breaks(raw)}")
    return syntax.Problem(code="broken-arguments", message=f"{said}.", start=0, end=0, raw=raw, position=0)


def _where_it_breaks(arguments: str) -> str:
    try:
        values.parse(arguments, ConversionLog())
    except PlaygroundError as error:
        return f" ({error})"
    return ""


def chat_contents(fields: Fields, messages: list[Any], *, system: Any = None) -> Contents:
    """The contents of a conversation or a request: `messages`, and the tools and settings that are in `fields`."""
    limits.refuse_above(len(messages), limits.MAX_MESSAGES, "messages")
    settings.merge_extra_body(fields)
    chat = {"messages": messages, "system": system}
    if "tools" in fields:
        chat["tools"] = fields.take("tools")
    request = settings.take_request(fields)
    return Contents(chat=chat | settings.take_switches(fields, request), request=request)


def joined_text(blocks: list[Fields]) -> str:
    """The text of a list of text blocks, such as a system prompt."""
    for block in blocks:
        block.skip("type")
    return "".join(block.text("text", "content") or "" for block in blocks)


def usage_of(usage: Fields) -> Usage:
    """OpenAI's counts of tokens, under the names of either of its APIs."""
    details = usage.child("completion_tokens_details", "output_tokens_details", "output_token_details")
    counts = Usage(
        prompt_tokens=usage.count("prompt_tokens", "input_tokens"),
        completion_tokens=usage.count("completion_tokens", "output_tokens"),
        thought_tokens=details.count("reasoning_tokens", "reasoning"),
    )
    usage.mention_rest()
    return counts


def error_of(fields: Fields) -> str | None:
    """Read the error that a server gave in place of a reply."""
    if str(fields.data.get("type") or fields.data.get("object")).lower().endswith("error") and "error" not in fields:
        return str(fields.take("message") or fields.take("type", "object"))
    match fields.take("error"):
        case None:
            return None
        case str(message) | {"message": str(message)}:
            return message
        case other:
            return json.dumps(other, ensure_ascii=False)


def standard_finish_reason(reason: Any) -> str | None:
    """OpenAI's word for why a reply ended, where it has one."""
    word = str(reason or "").lower()
    return _FINISH_REASONS.get(word, word) or None


def objects(value: Any) -> list[Json]:
    """For `recognises`: the objects in a value that ought to be a list of them, or a single one."""
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def first_object(value: Any) -> Json:
    """For `recognises`: the first item of what ought to be a list of objects, or else an empty one."""
    return value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else {}
