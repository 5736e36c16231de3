"""Lets the model run at its own speed, while the page is told of it at the page's."""

import contextvars
import threading
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")


def batches(items: Iterable[Item], pause: Callable[[], float]) -> Iterator[list[Item]]:
    """Takes `items` in a thread of its own, and yields what has gathered, at most once in `pause()` seconds."""
    queue: SimpleQueue[list[Item] | Exception] = SimpleQueue()
    ended = threading.Event()

    def work() -> None:
        try:
            for item in items:
                queue.put([item])
            queue.put([])
        except Exception as error:  # It is raised again below.
            queue.put(error)
        ended.set()

    # ZeroGPU finds the visitor's quota in the context of the request.
    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    while True:
        taken = [queue.get(), *(queue.get() for _ in range(queue.qsize()))]
        yield [item for each in taken if isinstance(each, list) for item in each]
        if isinstance(taken[-1], Exception):
            raise taken[-1]
        if not taken[-1]:
            return
        ended.wait(pause())
