"""Doing the same work on every row of a dataset on all cores, in the rows' order and in flat memory."""

import gc
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TypeVar

from playground.checkpoint import Checkpoint, load
from playground.reading import Row

Result = TypeVar("Result")

_BATCH = 100  # Rows
_ALONE_SECONDS = 0.3  # A file that is done by then starts no worker.
_MOST_WORKERS = 7  # Each loads a tokenizer of its own, which takes 400 MB while it loads.
_AHEAD = 40  # Batches that may wait for an earlier one


def map_rows(
    work: Callable[[Row, Checkpoint], Result], rows: Iterable[Row], checkpoint: Checkpoint, *, parallel: bool
) -> Iterator[Result]:
    """`work` for each row. If `parallel`, this process shares the rows of a long file with workers."""
    rows, began = iter(rows), time.monotonic()
    for row in rows:
        yield work(row, checkpoint)
        if parallel and time.monotonic() - began > _ALONE_SECONDS:
            yield from _shared(work, rows, checkpoint)


def _shared(work: Callable[[Row, Checkpoint], Result], rows: Iterator[Row], checkpoint: Checkpoint) -> Iterator[Result]:
    import loky  # Unlike multiprocessing, it needs neither a fork nor a guard in the caller's script.

    count = min(loky.cpu_count() - 1, _MOST_WORKERS)
    pool = loky.ProcessPoolExecutor(max(count, 1), env={"TOKENIZERS_PARALLELISM": "false"})
    model = checkpoint.name, checkpoint.path.absolute(), checkpoint.template and checkpoint.template.source
    pending: deque[Future[list[Result]]] = deque()
    try:
        # A worker takes a second or two to start. It gets no rows before then, or a short file would wait for it.
        starting = [pool.submit(_start_worker, *model) for _ in range(count)]
        for batch in iter(lambda: list(islice(rows, _BATCH)), []):
            if sum(not each.done() for each in pending) < 2 * sum(each.done() for each in starting):
                pending.append(pool.submit(_in_worker, work, batch, *model))
            else:
                pending.append(Future())
                pending[-1].set_result([work(row, checkpoint) for row in batch])
            while pending and (pending[0].done() or len(pending) > _AHEAD):
                yield from pending.popleft().result()
        for each in pending:
            yield from each.result()
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker(name: str, path: Path, template: str | None) -> None:
    _checkpoint(name, path, template)
    gc.freeze()  # The collector need not go through the modules and the checkpoint again and again.


def _in_worker(
    work: Callable[[Row, Checkpoint], Result], batch: list[Row], name: str, path: Path, template: str | None
) -> list[Result]:
    return [work(row, _checkpoint(name, path, template)) for row in batch]


@cache
def _checkpoint(name: str, path: Path, template: str | None) -> Checkpoint:
    """A worker's one checkpoint."""
    loaded = replace(load(str(path)), name=name)
    return loaded.with_template(template) if template else loaded
