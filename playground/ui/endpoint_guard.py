"""The few of Gradio's routes that its clients need to call the verbs, and what may be sent to them."""

import re
from typing import Any

import gradio as gr
from cachetools import TTLCache
from pydantic_core import from_json
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from playground import limits
from playground.ui.config import ServerConfig
from playground.ui.endpoints import VERBS
from playground.ui.guard import ENDPOINTS_FOLDER, INTERNAL, is_operator

_NAMES = [verb.__name__ for verb in VERBS]
_CALL = f"call/(?:{'|'.join(_NAMES)})"
_ROUTES = {
    "GET": re.compile(rf"info/?|queue/data|mcp/schema|startup-events|{_CALL}/\w+"),
    "POST": re.compile(rf"queue/join|mcp/?|{_CALL}/?"),
}


class EndpointGuard:
    """ASGI middleware that lets only calls of the verbs reach Gradio's API, and only with plain values.

    Before an endpoint sees its arguments, Gradio fetches or copies any object among them that looks like a file.
    """

    def __init__(self, app: ASGIApp, config: ServerConfig) -> None:
        self._app, self._config = app, config
        # Gradio holds a call while it waits, however many there are, so visitors' calls are counted as they come.
        self._recent_bytes: TTLCache[object, int] = TTLCache(limits.VISITOR_CALLS_A_MINUTE, ttl=60)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope.get(INTERNAL) or not scope["path"].startswith(ENDPOINTS_FOLDER):
            await self._app(scope, receive, send)
            return
        request, route = Request(scope, receive), scope["path"].removeprefix(ENDPOINTS_FOLDER)
        if refusal := await self._refusal(request, route):
            status, message = refusal
            await JSONResponse({"error": message}, status)(scope, receive, send)
            return
        unread = [await request.body()]

        async def replay() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        await self._app(scope, replay, send)

    async def _refusal(self, request: Request, route: str) -> tuple[int, str] | None:
        pattern = _ROUTES.get(request.method)
        if not (pattern and pattern.fullmatch(route)):
            # An MCP client asks for a stream of notifications, and takes 405 to mean that there is none.
            return 405 if route.rstrip("/") == "mcp" else 404, "There is nothing here."
        if request.method == "GET":
            return None
        if not is_operator(request.scope, self._config) and not self._admit(
            int(request.headers.get("content-length", 0))
        ):
            return 429, "The playground has had too many calls. Try again in a minute."
        try:
            body = from_json(await request.body(), allow_inf_nan=False)
        except ValueError:
            return 400, "The request is malformed."
        if route == "queue/join" and not _names_verb(request.app, body):
            return 404, "There is nothing here."
        if any(isinstance(each, dict | list) for each in _arguments(body)):
            return 400, "Every argument must be text, a number or a switch. Give JSON as text."
        return None

    def _admit(self, size: int) -> bool:
        recent = self._recent_bytes
        if len(recent) >= recent.maxsize or size + sum(recent.values()) > limits.VISITOR_BYTES_A_MINUTE:
            return False
        recent[object()] = size
        return True


def _names_verb(app: gr.Server, body: Any) -> bool:
    match body:
        case {"fn_index": int(index)} if function := app.get_blocks().fns.get(index):
            return function.api_name in _NAMES
    return False


def _arguments(body: Any) -> list[Any]:
    """The arguments in a body for Gradio's queue or for MCP. Any other shape is returned as one that is refused."""
    match body:
        case {"data": _, "params": _}:
            return [body]
        case {"data": list(arguments)}:
            return arguments
        case {"params": {"arguments": dict(named)}}:
            return list(named.values())
        case {"jsonrpc": _} if "data" not in body:
            return []
    return [body]
