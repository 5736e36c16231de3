"""Keeps visitors' heavy requests, such as uploads, from slowing everybody's key presses.

Only a few are handled at once, and in threads of a low priority.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import Scope

from playground import limits, workers

Result = TypeVar("Result")

_HEAVY_PATHS = tuple(
    f"/page/{route}"
    for route in ("attach", "describe", "trim", "sound", "open", "recognise", "served", "rows", "row", "reopen", "mend")
)
_HEAVY_BYTES = 200_000
_THREADS: ContextVar[ThreadPoolExecutor | None] = ContextVar("threads", default=None)  # Set for a heavy request


def is_heavy(scope: Scope) -> bool:
    """Whether a request is large, or goes to a route that may decode or check a whole file."""
    return int(Headers(scope=scope).get("content-length", 0)) > _HEAVY_BYTES or scope["path"] in _HEAVY_PATHS


class HeavyRequests:
    """The places of one server for such requests."""

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(limits.VISITOR_HEAVY_REQUESTS)
        self._threads = ThreadPoolExecutor(limits.VISITOR_HEAVY_REQUESTS, initializer=_lower_thread_priority)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait for a place. The request stays unread meanwhile, so it takes neither memory nor a thread."""
        async with self._places:
            with_threads = _THREADS.set(self._threads)
            try:
                yield
            finally:
                _THREADS.reset(with_threads)


def in_thread(route: Callable[..., Result]) -> Callable[..., Awaitable[Result]]:
    """Wrap a route so that it runs in a thread, which has a low priority during a heavy request's turn."""

    @wraps(route)
    async def run(**arguments: Any) -> Result:
        if threads := _THREADS.get():
            return await asyncio.wrap_future(threads.submit(route, **arguments))
        return await run_in_threadpool(route, **arguments)

    return run


def _lower_thread_priority() -> None:
    if sys.platform == "linux":  # Elsewhere all of a process's threads have one priority.
        os.nice(workers.NICENESS)
