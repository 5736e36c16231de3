"""Who is asking, and which of Gradio's routes may be reached at all."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from playground import limits
from playground.ui.config import ServerConfig

# Gradio's other routes read files, fetch URLs, take uploads and show earlier runs. The page needs none of them.
_OPEN_PATHS = ("/", "/config", "/gradio_api/startup-events", "/gradio_api/queue/join", "/gradio_api/queue/data")
_OPEN_FOLDERS = ("/static/", "/page/")
_RELAYED = ("forwarded", "via", "x-forwarded-", "x-real-ip", "x-gradio-server", "cf-", "tailscale-")
_QUEUE_BYTES = 1000  # A job's ID is all that the queue is told.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; media-src data: blob:; style-src 'self' 'unsafe-inline'; "
        "base-uri 'none'; form-action 'none'"
    ),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(name: str | None) -> bool:
    try:
        return name == "localhost" or ip_address(name or "").is_loopback
    except ValueError:
        return False


def is_operator(scope: Scope, host: ServerConfig) -> bool:
    """True only for a request made on this machine, straight to this server, by this page or by no page."""
    headers = Headers(scope=scope)
    address = urlsplit(f"//{headers.get('host', '')}")
    return (
        host.loopback
        and not host.public
        and is_loopback(address.hostname)
        and address.netloc.endswith(f":{scope['server'][1]}")
        and headers.get("origin", f"http://{address.netloc}") == f"http://{address.netloc}"
        and not any(name.startswith(_RELAYED) for name in headers)
        and scope["http_version"] != "1.0"  # Left to its defaults, nginx gives no other sign of itself.
    )


class Guard:
    def __init__(self, app: ASGIApp, host: ServerConfig) -> None:
        self._app, self._host = app, host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        path, headers = scope["path"], Headers(scope=scope)
        if path not in _OPEN_PATHS and not path.startswith(_OPEN_FOLDERS):
            return JSONResponse({"error": "There is nothing here."}, 404)
        if "transfer-encoding" in headers:
            return JSONResponse({"error": "A request must state its length."}, 411)
        most = limits.MAX_FILE_BYTES if is_operator(scope, self._host) else self._host.max_upload_bytes
        if int(headers.get("content-length", 0)) > (most if path.startswith("/page/") else _QUEUE_BYTES):
            return JSONResponse({"error": f"That is too large. The limit is {most / 1e6:,.0f} MB."}, 413)
        return None
