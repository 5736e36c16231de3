"""All use of Gradio's queue, which limits how many jobs run at once and lets ZeroGPU find the visitor's quota.

The queue is told only a job's ID, through Gradio's documented `call` routes and from inside this process. The job's
updates do not pass through it. The last three things here use Gradio's private `_queue`, and the tests in
tests/ui/test_jobs.py and test_endpoints.py fail if that changes.
"""

import time
from collections.abc import Callable

import gradio as gr
import httpx
from fastapi import Request
from gradio.context import LocalContext
from starlette.types import Receive, Scope, Send

from playground import limits
from playground.ui.guard import INTERNAL

_ENDPOINT = "page_job"
_BODY_HEADERS = (b"content-length", b"content-type", b"accept-encoding")


def register(app: gr.Server, run: Callable[[str], None], parallel_runs: int) -> None:
    """Have the queue call `run` with the ID of each job whose turn has come."""

    def run_job(job_id: str) -> bool:
        run(job_id)
        return True

    app.api(run_job, name=_ENDPOINT, concurrency_limit=parallel_runs, api_visibility="undocumented")


async def submit(request: Request, job_id: str) -> bool:
    """Queue a job on behalf of `request`, wait for it, and return whether it ended without an exception.

    Cancelling this takes a waiting job off the queue.
    """

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await request.app({**scope, INTERNAL: True}, receive, send)

    headers = [(name, value) for name, value in request.headers.raw if name not in _BODY_HEADERS]
    url = f"http://localhost/gradio_api/call/{_ENDPOINT}"
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), headers=headers) as client:
        joined = await client.post(url, json={"data": [job_id]})
        return joined.is_success and "event: complete" in (await client.get(f"{url}/{joined.json()['event_id']}")).text


def poll_less_often(app: gr.Server) -> None:
    """Gradio polls its queue every millisecond, which takes a twentieth of a core from the model.

    It has no setting for that.
    """
    app.get_blocks()._queue.sleep_when_free = 0.02


def client_has_left(app: gr.Server) -> bool:
    """Inside an endpoint, whether the client that called it has closed its connection."""
    event = app.get_blocks()._queue.event_ids_to_events.get(LocalContext.event_id.get(None) or "")
    return event is not None and not event.alive


class UncollectedResults:
    """Gradio keeps a call's result until its client comes for it, which may be never."""

    def __init__(self, app: gr.Server) -> None:
        self._app = app
        self._since: dict[str, float] = {}  # When each session was first seen with messages that nobody reads

    def drop_old(self) -> None:
        """Forget the results that have waited too long. A client that listens takes its own at once."""
        queue, now = self._app.get_blocks()._queue, time.monotonic()
        unread = {session: each for session, each in queue.pending_messages_per_session.items() if not each.empty()}
        self._since = {session: self._since.get(session, now) for session in unread}
        busy = {event.session_hash for event in queue.event_ids_to_events.values()}
        for session, messages in unread.items():
            if now - self._since[session] > limits.UNFOLLOWED_JOB_SECONDS:
                while not messages.empty():
                    messages.get_nowait()
                if session not in busy:
                    del queue.pending_messages_per_session[session]
                    queue.pending_event_ids_session.pop(session, None)
