"""All use of Gradio's queue, which limits how many jobs run at once and lets ZeroGPU find the visitor's quota.

The queue is told only a job's ID, through Gradio's documented `call` routes and from inside this process. The job's
updates do not pass through it.
"""

from collections.abc import Callable

import gradio as gr
import httpx
from fastapi import Request
from starlette.types import Receive, Scope, Send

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

    It has no setting for that, so this is the one private attribute in use. tests/ui/test_jobs.py checks it.
    """
    app.get_blocks()._queue.sleep_when_free = 0.02
