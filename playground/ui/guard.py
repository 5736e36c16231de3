"""Who is asking, and which of Gradio's routes may be reached at all."""

from contextlib import nullcontext
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from playground import limits
from playground.traffic.proxy import error_response, send_response
from playground.ui import access_key, heavy
from playground.ui.config import ServerConfig

INTERNAL = "playground.internal"  # Set in the ASGI scope of a request that this process makes to itself

ENDPOINTS_FOLDER = "/gradio_api/"  # endpoint_guard.py closes most of it.

# Gradio's other routes read files, fetch URLs, take uploads and show earlier runs. The page needs none of them.
_OPEN_PATHS = ("/", "/config")
_OPEN_FOLDERS = ("/static/", "/page/", ENDPOINTS_FOLDER)
_RELAYED = ("forwarded", "via", "x-forwarded-", "x-real-ip", "x-gradio-server", "cf-", "tailscale-")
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
    """Whether a host name or address means this machine."""
    try:
        return name == "localhost" or ip_address(name or "").is_loopback
    except ValueError:
        return False


def is_operator(scope: Scope, config: ServerConfig) -> bool:
    """True only for a request by this page or by no page, which has the access key or is made on this machine."""
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    is_own_page = headers.get("origin", f"http://{host}") in (f"http://{host}", f"https://{host}")
    # A browser sends no Origin with a picture or a script, but it does say whose page wants it.
    if config.public or not is_own_page or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        return False
    if config.access_key and access_key.is_given(scope, config.access_key):
        return True
    name, _, port = host.rpartition(":")
    return (
        config.loopback
        and is_loopback(name.strip("[]").lower())
        and port == str(scope["server"][1])
        and not any(header.startswith(_RELAYED) for header in headers)
        and scope["http_version"] != "1.0"  # Left to its defaults, nginx gives no other sign of itself.
    )


async def admit_client(app: ASGIApp, config: ServerConfig, scope: Scope, receive: Receive, send: Send) -> None:
    """Give `app` an application's request if it is the operator's, and without the access key. Refuse any other."""
    if is_operator(scope, config):
        await app(access_key.without_key(scope, config.access_key) if config.access_key else scope, receive, send)
    elif config.public:
        await send_response(error_response("A public playground takes no requests from applications.", 403), send)
    else:
        refusal = (
            "The playground takes requests only from its own machine, and none from a web page. From elsewhere, "
            f"start it with {access_key.VARIABLE} set, and send that as the API key."
        )
        await send_response(error_response(refusal, 401), send)


class Guard:
    """ASGI middleware that refuses closed routes and oversized bodies, and adds the security headers."""

    def __init__(self, app: ASGIApp, config: ServerConfig) -> None:
        self._app, self._config = app, config
        self._heavy_requests = heavy.HeavyRequests()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or scope.get(INTERNAL):
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            early = self._refusal(scope) or self._sign_in(scope)
            waits = not early and heavy.is_heavy(scope) and not is_operator(scope, self._config)
            async with self._heavy_requests.turn() if waits else nullcontext():
                await (early or self._app)(scope, receive, send_with_headers)

    def _sign_in(self, scope: Scope) -> Response | None:
        return access_key.sign_in(scope, key) if (key := self._config.access_key) else None

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        path, headers = scope["path"], Headers(scope=scope)
        if path not in _OPEN_PATHS and not path.startswith(_OPEN_FOLDERS):
            return JSONResponse({"error": {"message": "There is nothing here. An OpenAI base URL ends in /v1."}}, 404)
        if "transfer-encoding" in headers:
            return JSONResponse({"error": "A request must state its length."}, 411)
        most = limits.MAX_FILE_BYTES if is_operator(scope, self._config) else self._config.max_upload_bytes
        if int(headers.get("content-length", 0)) > most:
            return JSONResponse({"error": f"That is too large. The limit is {limits.megabytes(most)}."}, 413)
        return None
