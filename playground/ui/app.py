"""The web server: the page's files, its routes, and the queue that runs the model."""

import io
import logging
import mimetypes
import os
import sys
import time
import webbrowser
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

import gradio as gr
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from playground.checkpoint import load
from playground.errors import PlaygroundError
from playground.traffic.proxy import is_client_path
from playground.ui import (
    compare,
    endpoints,
    experiments,
    files,
    gradio_queue,
    lessons,
    lists,
    media,
    models,
    opening,
    review,
    runs,
    stream,
    tools,
    traffic,
    why,
)
from playground.ui.config import ServerConfig
from playground.ui.context import ServerState
from playground.ui.endpoint_guard import EndpointGuard
from playground.ui.guard import Guard, admit_client

# Each has a `router`.
PAGE_MODULES = (
    *(stream, review, compare, experiments, files, lessons, lists),
    *(media, models, opening, runs, tools, traffic, why),
)
_STATIC = Path(__file__).with_name("static")
# Python takes these from Windows' registry, which may say text/plain. A browser then refuses to load the file.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html"}


class _Application(gr.Server):
    """Takes applications' requests before Gradio's middleware can, which would compress a stream and add headers."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and is_client_path(scope["path"]):
            server: ServerState = self.state.server
            await admit_client(server.clients, server.config, scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


def build(config: ServerConfig) -> gr.Server:
    """The application, with all of its routes, ready to be launched."""
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app = _Application(docs_url=None, redoc_url=None, openapi_url=None)
    app.state.server = server = ServerState(config)
    app.add_middleware(EndpointGuard, config=config)
    app.add_middleware(Guard, config=config)
    app.mount("/static", StaticFiles(directory=_STATIC))
    for module in PAGE_MODULES:
        app.include_router(module.router)
    gradio_queue.register(app, server.jobs.run, config.parallel_runs)
    endpoints.register(app)

    @app.api_route("/", methods=["GET", "HEAD"])
    def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    return app


class RunningServer(NamedTuple):
    """A playground that is being served in the background. `url` is its share link, if it has one."""

    app: gr.Server
    url: str

    def __repr__(self) -> str:
        return f"The playground is at {self.url}"

    def wait(self, *, browse: bool) -> None:
        """Say where it is, and serve until Ctrl+C."""
        with suppress(KeyboardInterrupt):
            print(self, file=sys.stderr, flush=True)
            if browse:
                webbrowser.open(self.url)
            while True:
                time.sleep(1)  # On Windows, Ctrl+C interrupts a sleep but not a wait for a lock or an event.
        with suppress(KeyboardInterrupt):
            self.app.state.server.recorder.close()

    def close(self) -> None:
        """Stop serving, and finish the recording."""
        self.app.get_blocks().close(verbose=False)
        self.app.state.server.recorder.close()


def launch(
    config: ServerConfig, address: str, port: int | None, *, share: bool = False, inline: bool = False
) -> RunningServer:
    """Start the server in the background. `share` asks for a public link, and `inline` shows it in a notebook."""
    if config.named_model:
        load(config.named_model)
    config.engines.preload(load(name) for name in config.models(is_operator=False))
    # Gradio would keep a record of each run, and summarise them all with pandas after every one.
    os.environ |= {"GRADIO_ANALYTICS_MAX_EVENTS": "100", "GRADIO_ANALYTICS_CACHE_FREQUENCY": str(sys.maxsize)}
    app = build(config)
    try:
        with redirect_stdout(io.StringIO()) as printed:  # Gradio prints, however quiet it is told to be.
            _, local_url, share_url = app.launch(
                server_name=address,
                server_port=port,
                share=share,  # Left to itself, Gradio makes a public link in Colab.
                inline=inline,
                height=760,
                prevent_thread_lock=True,
                quiet=True,
                ssr_mode=False,
                mcp_server=True,
                run_history=False,
                enable_monitoring=False,
                state_session_capacity=4,  # Each holds its last arguments and result, which nothing reads.
            )
    except OSError as error:
        raise PlaygroundError(
            f"Cannot listen on {address}, port {port or 7860}. Choose another with --port."
        ) from error
    gradio_queue.poll_less_often(app)
    # The proxy leaves a response unfinished on purpose when its server does, and lists that with the step.
    logging.getLogger("uvicorn.error").addFilter(lambda record: "without completing response" not in str(record.msg))
    if config.record:
        app.state.server.recorder.start()
    running = RunningServer(app, share_url or local_url)
    if share and not share_url:
        running.close()
        raise PlaygroundError(" ".join(printed.getvalue().partition("🔨")[0].split()) or "No share link could be made.")
    return running
