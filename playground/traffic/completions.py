"""The playground's own chat completions: the checkpoint's template, this machine's engine, and the one grammar."""

import asyncio
import json
import secrets
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import httpx
from starlette.types import Scope

from playground import syntax
from playground.chat.generation import Generation, GenerationOptions
from playground.chat.settings import unapplied_settings
from playground.chat.turn import runnable
from playground.checkpoint import Checkpoint
from playground.checks.settings import check_settings
from playground.conversation import Conversation, Json
from playground.engines import Engine, Sampling
from playground.errors import PlaygroundError
from playground.prompt import render
from playground.reading import read
from playground.reading.settings import SWITCHES
from playground.traffic.proxy import error_response, json_response

_PATH = "/v1/chat/completions"
# Beside sampling, these are honoured, or only label the request.
_HONOURED = (
    *("messages", "tools", "chat_template_kwargs", "reasoning_effort", "thinking_token_budget", *SWITCHES),
    *("user", "metadata", "store", "service_tier", "prompt_cache_key", "safety_identifier"),
)
_LEFT_OUT = ("part-left-out", "tool-left-out", "url-not-fetched", "path-not-read", "ignored-switch", "broken-arguments")


class _Refused(PlaygroundError):
    def __init__(self, message: str, parameter: str | None) -> None:
        super().__init__(message)
        self.parameter = parameter


class OwnCompletions:
    """Answers chat completions and the list of models where there is no server. It has one model, by any name."""

    def __init__(self, model: str, load: Callable[[], tuple[Checkpoint, Engine]]) -> None:
        self._model, self._load = model, load

    async def respond(self, scope: Scope, body: bytes) -> httpx.Response:
        entry = {"id": self._model, "object": "model", "created": 0, "owned_by": "gemma-playground"}
        if scope["path"].startswith("/v1/models"):
            return json_response({"object": "list", "data": [entry]} if scope["path"] == "/v1/models" else entry)
        if scope["path"] != _PATH:
            return error_response(f"Without --server URL, the playground answers only {_PATH} and /v1/models.", 404)
        try:
            completion = await asyncio.to_thread(lambda: _Completion(body, self._model, *self._load()))
        except PlaygroundError as error:
            return error_response(str(error), 400, error.parameter if isinstance(error, _Refused) else None)
        if completion.is_streamed:
            return httpx.Response(200, headers={"content-type": "text/event-stream"}, stream=_Events(completion))
        try:
            whole = await asyncio.to_thread(completion.whole)
        except PlaygroundError as error:
            return error_response(str(error), 500)
        finally:
            completion.stop.set()
        return json_response(whole)


class _Completion:
    """One request, read and rendered. Making it raises a PlaygroundError if it cannot be run as it asks."""

    def __init__(self, body: bytes, model: str, checkpoint: Checkpoint, engine: Engine) -> None:
        request = _request(body)
        opened = read({"request": request, "path": _PATH})
        if left_out := [each.message for each in opened.conversions if each.code in _LEFT_OUT]:
            raise PlaygroundError(f"The playground cannot run all of this request. {' '.join(left_out)}")
        assert isinstance(opened.document, Conversation)
        needs = engine.requirements()
        if needs.download_bytes != 0 or needs.shortage:
            raise PlaygroundError(needs.shortage or f"Run {model} once in the page, which asks before it downloads.")
        self._generation = Generation(runnable(render(opened.document, checkpoint)))
        self._engine = engine
        self._options = GenerationOptions(
            sampling=Sampling.of(checkpoint, **Sampling.requested(request)),
            thought_budget=request.get("thinking_token_budget"),
        )
        self._head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._streams_usage = request.get("stream_options") == {"include_usage": True}
        self.is_streamed = bool(request.get("stream"))
        self.stop = threading.Event()

    def whole(self) -> Json:
        """Run the model, and return the response."""
        for _ in self._generation.run(self._engine, self._options, self.stop):
            pass
        reply = self._reply()
        message = {"role": "assistant", "content": _content(reply) or (None if reply.tool_calls else "")}
        message |= _present(reasoning_content=reply.thought, tool_calls=list(map(_call, reply.tool_calls)))
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason(reply)}
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": self._usage()}

    def chunks(self) -> Iterator[Json]:
        """Run the model, and yield the events of a stream. Calls come whole, at the end."""
        head, reader = self._head | {"object": "chat.completion.chunk"}, self._generation.reader
        sent = {"reasoning_content": "", "content": ""}

        def chunk(delta: Json, finish_reason: str | None = None) -> Json:
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

        def news(thought: str | None, content: str) -> Json:
            texts = {"reasoning_content": thought or "", "content": content}
            delta = _present(
                **{key: text[len(sent[key]) :] for key, text in texts.items() if text.startswith(sent[key])}
            )
            sent.update({key: texts[key] for key in delta})
            return delta

        yield chunk({"role": "assistant", "content": ""})
        for _ in self._generation.run(self._engine, self._options, self.stop):
            if delta := news(reader.thought, reader.content):
                yield chunk(delta)
        reply = self._reply()
        calls = [{"index": index} | _call(call) for index, call in enumerate(reply.tool_calls)]
        if delta := news(reply.thought, _content(reply)) | _present(tool_calls=calls):
            yield chunk(delta)
        yield chunk({}, self._finish_reason(reply))
        if self._streams_usage:
            yield head | {"choices": [], "usage": self._usage()}

    def _reply(self) -> syntax.Reply:
        if self._generation.error:
            raise PlaygroundError(self._generation.error)
        return self._generation.reader.finish()

    def _finish_reason(self, reply: syntax.Reply) -> str:
        if self._generation.ending != "stop-token":
            return "length"
        return "tool_calls" if reply.tool_calls else "stop"

    def _usage(self) -> Json:
        generation = self._generation
        prompt, reply = len(generation.prompt), len(generation.tokens)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": reply,
            "total_tokens": prompt + reply,
            "prompt_tokens_details": {"cached_tokens": generation.reused},
            "completion_tokens_details": {"reasoning_tokens": generation.thought_tokens},
        }


class _Events(httpx.AsyncByteStream):
    """A completion as server-sent events. Closing them stops the model."""

    def __init__(self, completion: _Completion) -> None:
        self._completion = completion

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = self._completion.chunks()
        try:
            while chunk := await asyncio.to_thread(next, chunks, None):
                yield f"data: {json.dumps(chunk)}\n\n".encode()
        except PlaygroundError as error:
            yield f"data: {json.dumps({'error': {'message': str(error), 'type': 'server_error'}})}\n\n".encode()
        yield b"data: [DONE]\n\n"

    async def aclose(self) -> None:
        self._completion.stop.set()


def _request(body: bytes) -> Json:
    """The request's JSON, if all of its settings would be honoured."""
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise PlaygroundError(f"The request is not valid JSON: {error}.") from error
    if not isinstance(request, dict) or not isinstance(request.get("messages"), list):
        raise PlaygroundError("The request must be a JSON object with a list of `messages`.")
    refused = [name for name in unapplied_settings(request) if name not in _HONOURED]
    refused += [name for name in ("logprobs", "top_logprobs", "max_length", "prompt") if request.get(name)]
    budget, tools = request.get("thinking_token_budget"), request.get("tools")
    if budget is not None and not (type(budget) is int and budget >= 0):
        refused.append("thinking_token_budget")
    if any(_is_strict(tool) for tool in (tools if isinstance(tools, list) else ())):
        refused.append("tools[].function.strict")
    if invalid := next((each for each in check_settings(request) if each.field in refused), None):
        raise _Refused(invalid.message, invalid.field)
    if refused:
        names = ", ".join(f"`{name}`" for name in refused)
        advice = "Leave that out, or start it with --server URL."
        raise _Refused(f"The playground would not honour {names}. {advice}", refused[0])
    return request


def _is_strict(tool: Any) -> bool:
    return isinstance(tool, dict) and isinstance(tool.get("function"), dict) and bool(tool["function"].get("strict"))


def _content(reply: syntax.Reply) -> str:
    """The answer, followed by whatever the grammar could not read, so that nothing the model wrote is lost."""
    return reply.content + "".join(each.raw for each in reply.problems if each.raw not in reply.content)


def _call(call: syntax.Call) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": f"call_{secrets.token_hex(8)}", "type": "function", "function": function}


def _present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}
