"""Responses and streams of OpenAI's chat and text completions, with what llama.cpp, vLLM and Ollama add to them."""

import re
from dataclasses import replace
from itertools import groupby, pairwise

from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.reading.contents import Contents, ids_of
from playground.reading.fields import Fields
from playground.reading.formats import llama_cpp
from playground.reading.formats.base import (
    BlockTurn,
    InputFormat,
    error_of,
    first_object,
    joined_text,
    stream_format,
    usage_of,
)
from playground.reading.opened import ConversionLog
from playground.reading.reply import RecordedReply, Usage

_THOUGHT_KEYS = ("reasoning_content", "reasoning", "thinking")
_MESSAGE_KEYS = ("role", "content", "refusal", "tool_calls", "function_call", *_THOUGHT_KEYS)
_HELPER_TYPE = re.compile(
    r"chunk|(?:(?:logprobs\.)?(?:content|refusal)|tool_calls\.function\.arguments)\.(?:delta|done)"
)
_JOINED = "OpenAI's client will join them"


def _is_call(item: Json) -> bool:
    """Only a server puts the arguments in a string."""
    return isinstance(first_object([item.get("function")]).get("arguments"), str)


def _is_lone_answer(data: Json) -> bool:
    """Whether an object is a response's message or its calls, copied out by themselves."""
    if data.keys() == {"tool_calls"}:
        return _is_call(first_object(data["tool_calls"]))
    return data.get("role") == "assistant" and data.keys().isdisjoint(("parts", "type", "messages"))


def _is_response(data: Json) -> bool:
    if isinstance(data.get("choices"), list) and "messages" not in data:
        marks = {"message", "delta", "finish_reason", "index"}  # A quiz has `choices` too.
        return not marks.isdisjoint(first_object(data["choices"])) or "usage" in data or "object" in data
    return _is_lone_answer(data) or _is_lone_choice(data)


def _is_lone_choice(data: Json) -> bool:
    """Whether an object has a `finish_reason` beside a message, or beside a message's own keys, as a log may."""
    if "finish_reason" not in data or isinstance(data.get("message"), dict):
        return "finish_reason" in data
    return not data.keys().isdisjoint(("content", "tool_calls")) and data.keys().isdisjoint(("messages", "prompt"))


def _is_chunk(event: Json) -> bool:
    choice = first_object(event.get("choices"))
    unfinished = {"text", "index"} <= choice.keys() and not choice.get("finish_reason") and not event.get("usage")
    return "delta" in choice or unfinished or event.get("object") == "chat.completion.chunk" or _is_of_helper(event)


def _is_of_helper(event: Json) -> bool:
    """Whether an event comes from `client.chat.completions.stream`."""
    return isinstance(kind := event.get("type"), str) and bool(_HELPER_TYPE.fullmatch(kind))


def _read_stream(events: list[Fields]) -> Contents:
    """The client's helper wraps each chunk in an event, and its other events only repeat the chunks."""
    chunks = []
    for event in events:
        if not _is_of_helper(event.data):
            chunks.append(event)
            continue
        chunks += event.children("chunk")
        event.rest()
    if not chunks:
        raise PlaygroundError("These events only repeat parts of a stream. Log its events of the type `chunk` too.")
    return _read_chunks(chunks)


def _read_response(fields: Fields) -> Contents:
    if "choices" not in fields:
        choice = fields.rest()
        if "message" not in choice:
            message = {key: choice.pop(key) for key in _MESSAGE_KEYS if key in choice}
            choice = choice | {"message": message} if "finish_reason" in choice else {"message": message | choice}
        fields = fields.adopt({"choices": choice}, fields.path)
    contents = _read_chunks([fields])
    fields.mention_rest()
    return contents


def _read_chunks(chunks: list[Fields]) -> Contents:
    """A whole response reads like a stream of one chunk."""
    pieces, usage, native, prompt = _Pieces(), Usage(), Contents(), None
    for chunk in chunks:
        for position, choice in enumerate(chunk.children("choices")):
            if choice.count("index") or position:
                choice.leave_out()
            else:
                pieces.add_choice(choice)
        if "usage" in chunk:
            usage = usage_of(chunk.child("usage"))
        if "__verbose" in chunk:  # llama.cpp's own response, with the prompt and the reply as the model saw them
            native = llama_cpp.read_events([chunk.child("__verbose")])
        text = chunk.take("prompt_text")  # vLLM's
        prompt = chunk.take("prompt_token_ids") or text or prompt
        chunk.skip("model", "system_fingerprint", "service_tier", "obfuscation", "prompt_logprobs", "timings")
    reply = pieces.turn().reply(chunks[0].report, pieces.finish_reason, usage)
    pieces.check_calls(chunks[0].report)
    pieces.check_text(chunks[0].report)
    pieces.check_role(chunks[0].report)
    ids = [id for id, _ in groupby(chunk.data["id"] for chunk in chunks if isinstance(chunk.data.get("id"), str))]
    if len(set(ids)) < len(ids):
        chunks[0].report.loss("mixed-replies", "The chunks' `id` goes back and forth, so these are several replies.")
    if native.reply and native.reply.text:
        reply = replace(reply, text=native.reply.text, began_in_thought=native.reply.began_in_thought)
    return Contents(reply=replace(reply, ids=pieces.ids or None), prompt=prompt or native.prompt)


class _Pieces:
    """The first choice of a response, gathered from its chunks."""

    def __init__(self) -> None:
        self.finish_reason: object = None
        self.ids: list[int] = []
        self._content: list[str] = []
        self._thought: list[str] = []
        self._calls: list[Json] = []
        self._roles: list[object] = []  # Of each delta
        self._calls_by_index: dict[int | None, Json] = {}

    def add_choice(self, choice: Fields) -> None:
        delta = first_object([choice.data.get("delta")])
        if self.finish_reason and any(delta.get(key) for key in ("content", "tool_calls", *_THOUGHT_KEYS)):
            choice.report.loss("mixed-replies", "The stream goes on after its end, so this may be several replies.")
        self.finish_reason = choice.take("finish_reason") or self.finish_reason
        self.ids += ids_of(choice.take("token_ids") or [], choice.path_of("token_ids"))
        self._content.append(choice.text("text") or "")
        if "delta" in choice.blank_keys and "message" not in choice and "text" not in choice.keys:
            choice.report.loss(
                "off-spec", "A choice has no `delta`, which is where OpenAI's client looks for the reply."
            )
        is_delta = "delta" in choice
        self._roles += [delta.get("role")] if is_delta else []
        message = choice.child("delta", "message")
        message.skip("role", "parsed")  # OpenAI's client adds the content once more, decoded.
        if message.data.get("refusal") and not choice.report.in_dataset:
            choice.report.loss("off-spec", "The answer is under `refusal`, so a client that reads `content` gets none.")
        self._content += [joined_text(message.children("content", text_key="text")), message.text("refusal") or ""]
        # Some servers send the same thought under two keys.
        self._thought += dict.fromkeys(message.text(key) or "" for key in _THOUGHT_KEYS)
        if any(self._thought[-2:]):
            message.mention("reasoning_details")
        for call in message.children("tool_calls") or message.children("function_call"):
            self._add_call(call, is_delta=is_delta)
        message.mention("annotations", "name", "provider_specific_fields")
        choice.skip("logprobs", "stop_reason", "native_finish_reason")
        choice.mention_rest()

    def _add_call(self, call: Fields, *, is_delta: bool) -> None:
        index = call.count("index")
        function = call.child("function", "custom") if "function" in call or "custom" in call else call
        has_type = bool(call.take("type"))
        function.skip("parsed_arguments")
        name, arguments = function.text("name"), function.take("arguments")
        if "input" in function:
            arguments = {"input": function.take("input")}
        known = self._calls_by_index.get(index) if is_delta else None
        # Some servers give every call the index 0, and others repeat the name in every chunk.
        id = call.take("id")
        if function is not call and is_delta and (index is None or index > len(self._calls)):
            call.report.loss(
                "off-spec", "A call's `index` is missing or skips a number. OpenAI's client fails on that."
            )
        if known and id and id == known["id"]:
            call.report.loss("off-spec", f"The stream repeats a call's ID, and {_JOINED} into a wrong one.")
        elif known and id and known["id"] and not name:
            call.report.loss("off-spec", f"A call gets a second ID, and {_JOINED} into a wrong one.")
        if is_delta and function is not call and not (known or has_type):
            call.report.note("off-spec", "A call has no `type`. A server may refuse it when it is sent back so.")
        if isinstance(arguments, dict | list) and "input" not in function.keys:
            call.report.loss("off-spec", "A call's `arguments` are not a JSON string, which is what a client decodes.")
        if known and known["name"] and name not in (None, "", known["name"]) and not (id or known["pieces"]):
            known["name"] += name  # The rest of a name, which OpenAI's client joins like any other text
        elif known is None or (name and known["name"] and (name != known["name"] or id not in (None, known["id"]))):
            if known and index is not None:
                call.report.loss("mixed-replies", f"Two calls have the index {index}, so {_JOINED} into one.")
            known = self._calls_by_index[index] = {"id": id, "name": None, "pieces": []}
            self._calls.append(known)
        elif name and known["name"]:
            call.report.loss("mixed-replies", f"The stream repeats a call's name, and {_JOINED} into a wrong one.")
        known["name"] = known["name"] or name
        known["pieces"] += [arguments] if arguments or arguments == {} else []

    def check_calls(self, report: ConversionLog) -> None:
        """Report what would mislead an agent: it pairs results by ID, and goes by the finish reason to run tools."""
        if len({str(each["id"] or "") for each in self._calls}) < len(self._calls):
            report.loss("off-spec", "Two calls have the same ID, or none, so their results cannot be told apart.")
        if self.finish_reason != "length" and not all(each["pieces"] for each in self._calls):
            report.loss("off-spec", "A call's `arguments` are empty, and were read as {}. A client cannot decode that.")
        if self.finish_reason == "tool_calls" and not self._calls:
            report.loss("finish-reason", "The `finish_reason` is tool_calls, but the response has no call.")
        elif self.finish_reason == "stop" and self._calls:
            said = "The response has a call, but its `finish_reason` is stop. An agent that goes by that will miss it."
            report.note("finish-reason", said)

    def check_text(self, report: ConversionLog) -> None:
        """Report a stream that sends the whole answer, thought or arguments so far in each chunk."""
        for given in (self._content, self._thought, *(call["pieces"] for call in self._calls)):
            pieces = [each for each in given if each and isinstance(each, str)]
            if len(pieces) > 2 and all(later.startswith(each) and later != each for each, later in pairwise(pieces)):
                report.loss("off-spec", f"Each chunk repeats the text before it, and {_JOINED} as they are shown here.")
            elif pieces[1:] and pieces[-1].startswith("{") and pieces[-1] == "".join(pieces[:-1]):
                report.loss("off-spec", f"The last chunk repeats all before it, and {_JOINED} as they are shown here.")

    def check_role(self, report: ConversionLog) -> None:
        """Report a stream that does not give its role exactly once. Only the client's `stream` helper minds that."""
        if self._roles and (count := sum(map(bool, self._roles))) != 1:
            said = "The stream gives its `role` more than once" if count else "The stream gives no `role`"
            report.note("off-spec", f"{said}, so the `stream` helper of OpenAI's client gets it wrong.")

    def turn(self) -> BlockTurn:
        turn = BlockTurn("assistant")
        turn.add_thought("".join(self._thought))
        turn.add_text("".join(self._content))
        for call in self._calls:
            pieces = call["pieces"]
            arguments = "".join(pieces) if all(isinstance(p, str) for p in pieces) else pieces[-1]
            turn.add_call(call["name"], arguments, call["id"])
        return turn


def _is_error(data: Json) -> bool:
    return bool(data.get("error")) or data.get("object") == "error"


def _read_error(fields: Fields) -> Contents:
    reply = RecordedReply(error=error_of(fields))
    fields.skip("type")
    fields.mention_rest()
    return Contents(reply=reply)


RESPONSE = InputFormat(
    name="an OpenAI response",
    kind="reply",
    recognises=_is_response,
    read=_read_response,
    is_item=_is_call,
    list_key="tool_calls",
)
STREAM = stream_format("an OpenAI stream", _is_chunk, _read_stream)
ERROR = InputFormat(name="a server's error", kind="reply", recognises=_is_error, read=_read_error)
