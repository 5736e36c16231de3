"""JSON over HTTP that can be interrupted, and that keeps its secrets out of every message."""

import asyncio
import base64
import json
import os
import queue
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

import httpx

from playground.errors import PlaygroundError

KEY_VARIABLE = "PLAYGROUND_API_KEY"

CONNECT_SECONDS = 10
ANSWER_SECONDS = 120
SILENCE_SECONDS = 900  # vLLM says nothing while a request waits its turn or a prompt is read.
_POLL_SECONDS = 0.05


class Connection:
    """Requests to one server. Every failure is a PlaygroundError that names its cause."""

    def __init__(self, url: str) -> None:
        address = _parse(url)
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise PlaygroundError(f"{KEY_VARIABLE} holds a character that HTTP cannot send. Copy the key again.")
        if key and address.userinfo:
            raise PlaygroundError(f"Give either {KEY_VARIABLE} or a password in the server's URL: HTTP carries one.")
        login = base64.b64encode(f"{address.username}:{address.password}".encode()).decode() if address.userinfo else ""
        self.headers = {"Authorization": f"Bearer {key}" if key else f"Basic {login}"} if key or login else {}
        self._secrets = [secret for secret in (key, login, address.password or address.username) if secret]
        # Without the password, because httpx logs every URL.
        self.root = str(address.copy_with(userinfo=b"")).rstrip("/").removesuffix("/v1")
        self.certificates = httpx.create_ssl_context()

    def ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """A GET, or with a body a POST, whose answer needs no generation."""
        lines = self._lines(path, body, threading.Event(), ANSWER_SECONDS)
        return json.loads(b"".join(lines))

    def stream(self, path: str, body: dict[str, Any], stop: threading.Event) -> Generator[Any]:
        """The events of a POST, or its one answer if it is not streamed. Ends soon after `stop` is set."""
        with closing(self._lines(path, body, stop, SILENCE_SECONDS)) as lines:
            for line in lines:
                data = line.removeprefix(b"data:").strip()
                if data.startswith(b"{"):
                    event = json.loads(data)
                    if event.get("error"):
                        raise PlaygroundError(f"The server failed during the run: {self._error_text(data)}")
                    yield event

    def _lines(self, path: str, body: dict[str, Any] | None, stop: threading.Event, seconds: float) -> Generator[bytes]:
        # A blocked read cannot be interrupted, but a task can be cancelled. Its loop has a thread of its own,
        # because the caller's may be running one already.
        items: queue.SimpleQueue[bytes | Exception | None] = queue.SimpleQueue()
        closed = threading.Event()

        async def watch() -> None:
            task = asyncio.create_task(self._fetch(path, body, seconds, items.put))
            while not (task.done() or stop.is_set() or closed.is_set()):
                await asyncio.wait([task], timeout=_POLL_SECONDS)
            task.cancel()
            (outcome,) = await asyncio.gather(task, return_exceptions=True)
            items.put(outcome if isinstance(outcome, Exception) else None)

        threading.Thread(target=lambda: asyncio.run(watch()), daemon=True).start()
        try:
            while (item := items.get()) is not None and not stop.is_set():
                if isinstance(item, Exception):
                    raise _transport_error(item, seconds) from None
                yield item
        finally:
            closed.set()

    async def _fetch(
        self, path: str, body: dict[str, Any] | None, seconds: float, put: Callable[[bytes], None]
    ) -> None:
        timeout = httpx.Timeout(seconds, connect=CONNECT_SECONDS)
        # Neither a redirect nor a proxy from the environment may take the key and the prompt elsewhere.
        async with (
            httpx.AsyncClient(
                headers=self.headers, timeout=timeout, verify=self.certificates, trust_env=False
            ) as client,
            client.stream("GET" if body is None else "POST", self.root + path, json=body) as response,
        ):
            if not response.is_success:
                raise PlaygroundError(_refusal(response.status_code, path, self._error_text(await response.aread())))
            rest = bytearray()
            async for chunk in response.aiter_bytes():  # `aiter_lines` also cuts at U+2028, which JSON leaves bare.
                head, newline, tail = chunk.rpartition(b"\n")
                if newline:
                    for line in bytes(rest + head).split(b"\n"):
                        put(line)
                    rest.clear()
                rest += tail
            put(bytes(rest))

    def _error_text(self, content: bytes) -> str:
        """The server's own words for an error."""
        try:
            error = json.loads(content)["error"]
            text = str(error["message"] if isinstance(error, dict) else error)
        except (ValueError, LookupError, TypeError):
            text = content.decode(errors="replace")
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return " ".join(text.split())[:400] or "no reason given"


def _parse(url: str) -> httpx.URL:
    # No message repeats the URL: a mistyped one can have its password anywhere.
    problem = PlaygroundError("The server's URL must look like http://127.0.0.1:8080, with no ? or # part.")
    try:
        address = httpx.URL(url.strip() if "://" in url else f"http://{url.strip()}")
    except httpx.InvalidURL:
        raise problem from None
    if address.scheme not in ("http", "https") or not address.host or address.query or address.fragment:
        raise problem
    if not 0 < (address.port or 80) < 2**16 or "@" in address.path:
        raise problem
    return address


def _refusal(status: int, path: str, reason: str) -> str:
    if httpx.codes.is_redirect(status):
        return f"The server answered with a redirect (HTTP {status}), which is not followed. Give its final URL."
    if status == 401:
        return f"The server refused the key (HTTP 401). Set {KEY_VARIABLE} to the one that it was started with."
    if status == 404:
        return f"The server has no {path} (HTTP 404: {reason}). Give the root URL of a recent server."
    if status in (429, 503):
        return f"The server is overloaded or still loading (HTTP {status}: {reason}). Try again shortly."
    return f"The server {'failed' if status >= 500 else 'refused the request'} (HTTP {status}): {reason}"


def _transport_error(error: Exception, seconds: float) -> Exception:
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        cause = str(error) or "timed out"
        return PlaygroundError(f"The server cannot be reached ({cause}). Check that it runs, and check its URL.")
    if isinstance(error, httpx.TimeoutException):
        return PlaygroundError(f"The server timed out: it sent nothing for {seconds:g} seconds. Check its log.")
    if isinstance(error, httpx.HTTPError | OSError):
        return PlaygroundError("The connection to the server broke before its reply was complete. Check its log.")
    return error
