"""The routes that an application's client uses, and passing their requests on to the server."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Any, Protocol

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from playground import limits
from playground.engines.servers.connection import CONNECT_SECONDS, Connection
from playground.traffic.metadata import Metadata
from playground.traffic.recording import Body, Exchange

RawHeaders = list[tuple[bytes, bytes]]

# Only these are passed on, so no client can pull, push, create or delete a model through the playground.
_RECORDED = ("/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages", "/api/chat", "/api/generate")
_OTHER_POSTS = ("/v1/messages/count_tokens", "/v1/embeddings", "/api/embed", "/api/embeddings", "/api/show")
_GETS = re.compile(r"/api/(?:tags|ps|version)|/v1/models(?:/\w[\w.:@+-]*)*", re.ASCII)
# These describe one connection, or are set anew for the next one.
_HOP_HEADERS = (b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade", b"expect")
_OWN_REQUEST_HEADERS = (b"host", b"content-length", b"origin", b"proxy-authorization")
_OWN_RESPONSE_HEADERS = (b"date", b"server")
_CREDENTIAL_HEADERS = (b"authorization", b"x-api-key", b"api-key")


def is_client_path(path: str) -> bool:
    """Whether a path belongs to the APIs of OpenAI, Anthropic or Ollama, and not to the page."""
    return path.startswith(("/v1/", "/api/"))


def error_response(message: str, status: int, parameter: str | None = None) -> httpx.Response:
    """A failure in OpenAI's form, which Anthropic's and Ollama's clients show too."""
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return json_response({"error": {"message": message, "type": kind, "param": parameter, "code": None}}, status)


def json_response(data: Any, status: int = 200) -> httpx.Response:
    """A whole response, in the form that a `Backend` returns."""
    content = json.dumps(data).encode()
    headers = {"content-type": "application/json", "content-length": str(len(content))}
    return httpx.Response(status, headers=headers, stream=httpx.ByteStream(content))


async def send_response(response: httpx.Response, send: Send, seen: Callable[[bytes], None] = lambda _: None) -> None:
    """Send a response on as it arrives. Each piece is shown to `seen` after it has gone."""
    async with aclosing(response):
        headers = _without(response.headers.raw, _OWN_RESPONSE_HEADERS)
        await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
        async for chunk in response.aiter_raw():
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
            seen(chunk)
        await send({"type": "http.response.body"})


class Backend(Protocol):
    """What answers a client: the server, or the playground itself."""

    async def respond(self, scope: Scope, body: bytes) -> httpx.Response:
        """The response, with its body still unread. Closing it, or cancelling this, ends the work."""


class Upstream:
    """Passes requests on to one server. It follows no redirect, keeps no cookie and adds no header but a login."""

    def __init__(self, url: str) -> None:
        self._connection = connection = Connection(url)
        # A kept connection may be closing just as it is used, which would fail the request. Only TLS is worth that.
        kept = 20 if connection.root.startswith("https:") else 0
        pool = httpx.Limits(max_connections=None, max_keepalive_connections=kept, keepalive_expiry=2)
        self._transport = httpx.AsyncHTTPTransport(verify=connection.certificates, limits=pool)

    async def respond(self, scope: Scope, body: bytes) -> httpx.Response:
        headers = _without(scope["headers"], _OWN_REQUEST_HEADERS)
        if not any(name in _CREDENTIAL_HEADERS for name, _ in headers):
            headers += [(name.encode(), value.encode()) for name, value in self._connection.headers.items()]
        url = httpx.URL(self._connection.root + scope["path"], query=scope["query_string"] or None)
        extensions = {"timeout": {"connect": CONNECT_SECONDS}}  # How long to wait for a reply is the client's choice.
        request = httpx.Request(scope["method"], url, headers=headers, content=body, extensions=extensions)
        try:
            return await self._transport.handle_async_request(request)
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
            return error_response(f"The playground got no answer from its server ({cause}). Check that it runs.", 502)


class ClientApi:
    """The ASGI application for clients. It never parses a body: `record` gets each exchange once it is over."""

    def __init__(self, backend: Backend, record: Callable[[Exchange], None]) -> None:
        self._backend, self._record = backend, record
        self.running = 0  # Requests that are being answered

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope, receive), scope["path"]
        is_post = request.method == "POST" and path in (*_RECORDED, *_OTHER_POSTS)
        if not (is_post or (request.method == "GET" and _GETS.fullmatch(path))):
            refusal = "The playground takes only requests that run or list models. Send this one to the server itself."
            return await send_response(error_response(refusal, 404), send)
        began, arrived = time.perf_counter(), datetime.now(UTC)
        try:
            content = await _read(request.stream())
        except ClientDisconnect:
            return None
        if content is None:
            refusal = f"The request is too large. The limit is {limits.megabytes(limits.MAX_FILE_BYTES)}."
            return await send_response(error_response(refusal, 413), send)
        exchange = Exchange(
            path=path,
            request=Body(content=content, encoding=request.headers.get("content-encoding", "identity")),
            metadata=Metadata(time=arrived.isoformat(timespec="milliseconds"), interrupted_by="client"),
        )
        self.running += 1
        try:
            await _until_hang_up(self._answer(scope, send, exchange, began), receive)
        finally:
            self.running -= 1
            exchange.metadata.seconds = round(time.perf_counter() - began, 4)
            if path in _RECORDED:
                _hide_credentials(exchange, scope["headers"])
                self._record(exchange)

    async def _answer(self, scope: Scope, send: Send, exchange: Exchange, began: float) -> None:
        def seen(chunk: bytes) -> None:
            if not exchange.response.content:
                exchange.metadata.first_byte_seconds = round(time.perf_counter() - began, 4)
            if len(exchange.response.content) <= limits.MAX_STEP_BYTES:
                exchange.response.content += chunk

        response = await self._backend.respond(scope, bytes(exchange.request.content))
        exchange.metadata.status = response.status_code
        exchange.response.encoding = response.headers.get("content-encoding", "identity")
        try:
            await send_response(response, send, seen)
            exchange.metadata.interrupted_by = None
        except httpx.TransportError:  # The client's response is left unfinished too, which closes its connection.
            exchange.metadata.interrupted_by = "server"


async def _read(chunks: AsyncIterator[bytes]) -> bytearray | None:
    content = bytearray()
    async for chunk in chunks:
        content += chunk
        if len(content) > limits.MAX_FILE_BYTES:
            return None
    return content


async def _until_hang_up(work: Coroutine[Any, Any, None], receive: Receive) -> None:
    """Do `work`, and cancel it if the client leaves. Once its body has been read, that is all it can still do."""

    async def watch() -> None:
        await receive()
        working.cancel()

    async with asyncio.TaskGroup() as group:
        working, watching = group.create_task(work), group.create_task(watch())
        working.add_done_callback(lambda _: watching.cancel())


def _without(headers: Iterable[tuple[bytes, bytes]], names: tuple[bytes, ...]) -> RawHeaders:
    return [(name, value) for name, value in headers if name.lower() not in (*_HOP_HEADERS, *names)]


def _hide_credentials(exchange: Exchange, headers: RawHeaders) -> None:
    """A server that refuses a key may quote it. The client has had the response, so only the record changes."""
    if exchange.metadata.status in (401, 403):
        text = exchange.response.text().encode()
        for name, value in headers:
            if name in _CREDENTIAL_HEADERS and value.strip():
                text = text.replace(value.split()[-1], b"[hidden]")
        exchange.response = Body(content=bytearray(text))
