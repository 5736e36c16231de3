"""Jobs for the model, from the request that prepares one until it ends or its client leaves."""

import asyncio
import secrets
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from playground import limits
from playground.errors import PlaygroundError

_CHECK_SECONDS = 0.25  # How often a waiting job's place in the queue is looked up
_REPLACING_SECONDS = 0.25  # How long a job that replaced another waits, in case it is replaced too
_HEARTBEAT_SECONDS = 15  # Proxies close a connection that stays silent.


class Waiting(BaseModel):
    """The update of a job that has `rank` others waiting before it."""

    rank: int


class Finished(BaseModel):
    """The last update of every job. Without it, the connection was lost."""

    finished: bool = True
    failure: str | None = None


@dataclass(kw_only=True, eq=False)
class QueuedJob:
    """Work that is ready to run. Iterating over `updates` does it, and setting `stop` ends it early."""

    tab: str
    size: int  # Roughly the bytes that it keeps alive
    updates: Iterator[BaseModel]
    stop: threading.Event
    id: str = field(default_factory=secrets.token_urlsafe)
    created: float = field(default_factory=time.monotonic)
    send: Callable[[BaseModel], object] | None = None  # Set once a client follows the job
    running: bool = False
    replaces_another: bool = False


class Jobs:
    """The jobs that wait or run, in order. A job runs only while a client follows it, and a tab has one at most."""

    def __init__(self) -> None:
        self._jobs: dict[str, QueuedJob] = {}
        self._lock = threading.Lock()

    def add(self, job: QueuedJob, *, is_operator: bool) -> None:
        """Keep `job` in place of its tab's earlier one, and make room by dropping the oldest that nobody follows.

        A visitor's job may take half of the room that is left, so that large jobs never shut out small ones.
        """
        oldest = time.monotonic() - limits.UNFOLLOWED_JOB_SECONDS
        with self._lock:
            job.replaces_another = any(each.tab == job.tab for each in self._jobs.values())
            excess = 2 * job.size + sum(each.size for each in self._jobs.values()) - limits.JOBS_BYTES
            for other in list(self._jobs.values()):
                is_unwanted = other.created < oldest or (excess > 0 and not is_operator)
                if other.tab == job.tab or (is_unwanted and not other.send):
                    other.stop.set()
                    del self._jobs[other.id]
                    excess -= other.size
            if excess > 0 and not is_operator:
                raise PlaygroundError("The playground has too much work waiting. Try again in a minute.")
            self._jobs[job.id] = job

    def stop(self, job_id: str) -> None:
        """End a job early. Its client still gets the last updates."""
        if job := self._jobs.get(job_id):
            job.stop.set()

    def run(self, job_id: str) -> None:
        """Do a job's work in this thread, once its turn has come."""
        job = self._jobs.get(job_id)
        if job and job.send and not job.stop.is_set():
            job.running = True
            for update in job.updates:
                job.send(update)

    async def follow(self, job_id: str, submit: Callable[[str], Coroutine[Any, Any, bool]]) -> AsyncIterator[str]:
        """Queue a job with `submit`, and yield its updates as server-sent events. Closing this stops the job."""
        job = self._jobs.get(job_id)
        if not job or job.send:
            yield _event(Finished(failure="That run has expired. Start it again."))
            return
        loop, updates = asyncio.get_running_loop(), asyncio.Queue[BaseModel | None]()
        job.send = lambda update: loop.call_soon_threadsafe(updates.put_nowait, update)

        async def submit_in_time() -> bool:
            await asyncio.sleep(_REPLACING_SECONDS if job.replaces_another else 0)
            return job.stop.is_set() or await submit(job.id)

        submitted = asyncio.create_task(submit_in_time())
        submitted.add_done_callback(lambda _: updates.put_nowait(None))
        try:
            while job.running or not job.stop.is_set():
                try:
                    async with asyncio.timeout(_HEARTBEAT_SECONDS if job.running else _CHECK_SECONDS):
                        update = await updates.get()
                except TimeoutError:
                    yield ":\n\n" if job.running else _event(Waiting(rank=self._rank(job)))
                    continue
                if update is None:
                    break
                yield _event(update)
            failed = submitted.done() and not submitted.result()
            yield _event(Finished(failure="The run failed." if failed else None))
        finally:
            job.stop.set()
            submitted.cancel()
            with self._lock:
                self._jobs.pop(job.id, None)

    def _rank(self, job: QueuedJob) -> int:
        with self._lock:
            return sum(each.created < job.created for each in self._jobs.values() if each.send and not each.running)


def _event(update: BaseModel) -> str:
    return f"data: {update.model_dump_json()}\n\n"
