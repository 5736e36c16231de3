"""The Gradio server: the page's files, its routes, and the queue that runs the model."""

import json
import os
import sys
import threading
import webbrowser
from contextlib import suppress
from functools import cache
from inspect import signature
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import Request
from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from playground.checkpoint import load
from playground.engines.local import LocalEngine
from playground.engines.zerogpu import on_zero_gpu
from playground.errors import PlaygroundError
from playground.ui import compare, files, lessons, media, models, review, runs, stream, tools
from playground.ui.config import ServerConfig
from playground.ui.context import ROUTES, Json, RequestContext, SessionExpired
from playground.ui.guard import Guard, is_operator

_PANES = (compare, files, lessons, media, models, review, runs, stream, tools)  # Importing them fills ROUTES.
_STATIC = Path(__file__).with_name("static")
_UPLOADS = ("attach", "open")  # Their body is the file, and their parameters are in the URL.


def build(host: ServerConfig) -> gr.Server:
    server = gr.Server(docs_url=None, redoc_url=None, openapi_url=None)
    server.add_middleware(_stopping_on_hang_up)
    server.add_middleware(Guard, host=host)
    server.mount("/static", StaticFiles(directory=_STATIC))
    server.api(runs.perform, name="run", concurrency_limit=host.parallel_runs)

    @server.api_route("/", methods=["GET", "HEAD"])
    def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @server.post("/page/{name}")
    async def api(name: str, request: Request) -> Response:
        trusted = is_operator(request.scope, host)
        return await run_in_threadpool(_answer, name, await request.body(), dict(request.query_params), host, trusted)

    return server


def launch(host: ServerConfig, address: str, port: int | None) -> tuple[gr.Server, str]:
    """Starts the server in the background, and returns it with its URL."""
    if host.named_model:
        load(host.named_model)
    if not host.server_url and "SPACES_ZERO_GPU" in os.environ:
        host.engines.update({name: on_zero_gpu(LocalEngine(load(name))) for name in host.models(trusted=False)})
    # Gradio would keep a record of each run, and summarise them all with pandas after every one.
    os.environ |= {"GRADIO_ANALYTICS_MAX_EVENTS": "100", "GRADIO_ANALYTICS_CACHE_FREQUENCY": str(sys.maxsize)}
    server = build(host)
    try:
        _, url, shared = server.launch(
            server_name=address,
            server_port=port,
            prevent_thread_lock=True,
            quiet=True,
            ssr_mode=False,
            mcp_server=False,
            run_history=False,
            enable_monitoring=False,
            state_session_capacity=200,
        )
    except OSError as error:
        raise PlaygroundError(
            f"Cannot listen on {address}, port {port or 7860}. Choose another with --port."
        ) from error
    # Polling every millisecond would take a twentieth of a core from the model.
    server.get_blocks()._queue.sleep_when_free = 0.02
    return server, shared or url


def serve(host: ServerConfig, address: str, port: int | None, *, browse: bool) -> None:
    """Runs until it is interrupted."""
    _, url = launch(host, address, port)
    print(f"The playground is at {url}", file=sys.stderr, flush=True)
    if browse:
        webbrowser.open(url)
    with suppress(KeyboardInterrupt):
        threading.Event().wait()


def _stopping_on_hang_up(app: ASGIApp) -> ASGIApp:
    """Gradio notices a closed tab only between updates, and a run can be silent for long. A job names its session."""

    async def watched(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        finally:
            if scope.get("path") == "/gradio_api/queue/data":
                runs.halt(Request(scope).query_params.get("session_hash", ""))

    return watched


def _answer(name: str, content: bytes, query: dict[str, str], host: ServerConfig, trusted: bool) -> Response:
    if name not in ROUTES:
        return _json({"error": "There is nothing here."}, 404)
    try:
        body = query | {"data": content} if name in _UPLOADS else json.loads(content)
        visit = RequestContext(host=host, trusted=trusted, tab=str(body["tab"]), body=body)
        arguments = {key: each.validate_python(body[key]) for key, each in _parameters(name).items() if key in body}
        signature(ROUTES[name]).bind(visit, **arguments)
    except SessionExpired:
        return _json({}, 409)
    except (PlaygroundError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        return _json({"error": _explained(error)}, 400)
    try:
        return _json(ROUTES[name](visit, **arguments) | {"media": visit.new_media})
    except SessionExpired:
        return _json({}, 409)
    except (PlaygroundError, ValidationError) as error:
        return _json({"error": _explained(error)}, 400)
    except MemoryError:
        return _json({"error": "The server ran out of memory. Your work is safe in the browser."}, 503)


@cache
def _parameters(name: str) -> dict[str, TypeAdapter[Any]]:
    return {key: TypeAdapter(each.annotation) for key, each in list(signature(ROUTES[name]).parameters.items())[1:]}


def _explained(error: Exception) -> str:
    if isinstance(error, ValidationError):
        detail = error.errors()[0]
        place = " ".join(str(step) for step in detail["loc"] if isinstance(step, str)).replace("_", " ")
        return f"{place.capitalize() or 'A value'}: {detail['msg'].replace('Input should', 'it must')}."
    return str(error) if isinstance(error, PlaygroundError) else "The request is malformed."


def _json(data: Json, status: int = 200) -> Response:
    return Response(json.dumps(data, separators=(",", ":")), status, media_type="application/json")
