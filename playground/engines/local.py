"""Running a checkpoint in this process. torch is imported at the first run."""

import gc
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from playground.checkpoint import Checkpoint, hub
from playground.engines import weights
from playground.engines.job import Job
from playground.engines.protocol import Event, Progress, Request, Requirements
from playground.errors import PlaygroundError

if TYPE_CHECKING:
    from playground.engines.decoder import Decoder

# Of the models above this size, one is in memory at a time. Those below it gain nothing from a GPU, and stay off it.
LARGE_BYTES = 100_000_000

# One thread does all the work of every model. Runs take turns step by step and hold no lock in between, so one that is
# abandoned blocks nothing, and it does not matter which thread asks for the next event.
_worker = ThreadPoolExecutor(1, thread_name_prefix="local-engine")
_loaded: dict[Path, "Decoder"] = {}


class LocalEngine:
    """Cheap to make: all engines for one folder share its loaded model and its cache."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self._folder = checkpoint.path.resolve()

    @property
    def label(self) -> str:
        decoder = _loaded.get(self._folder)
        return decoder.label if decoder else "this machine"

    def requirements(self) -> Requirements:
        if self._folder in _loaded:
            return Requirements()
        try:
            files = weights.sizes(self.checkpoint)
        except PlaygroundError:  # A run meets the same error, and reports it.
            return Requirements(download_bytes=0 if hub.is_local(self.checkpoint.name) else None)
        download = sum(files[name] for name in weights.missing(self.checkpoint, files))
        shortage = weights.disk_shortage(self.checkpoint, download)
        return Requirements(
            download_bytes=download, shortage=shortage or weights.memory_shortage(self.checkpoint, sum(files.values()))
        )

    def generate(self, request: Request, stop: threading.Event) -> Iterator[Event]:
        with explained(self.checkpoint.name):
            if self._folder not in _loaded:
                yield from weights.fetch(self.checkpoint, stop)
            yield from _relay(self._steps(Job.of(request)), stop)

    def _steps(self, job: Job) -> Generator[Event, None, None]:
        if self._folder not in _loaded:
            yield Progress(stage="load", done=0, total=0)
        decoder = _loaded.get(self._folder) or self._load()
        yield from decoder.run(job)

    def _load(self) -> "Decoder":
        import torch

        from playground.engines.decoder import Decoder
        from playground.engines.network import best_device, load_model

        large = sum(weights.sizes(self.checkpoint).values()) > LARGE_BYTES
        if large:
            for folder in [folder for folder, decoder in _loaded.items() if decoder.size > LARGE_BYTES]:
                _loaded.pop(folder).unload()
            gc.collect()
            torch.cuda.empty_cache()
        _loaded[self._folder] = Decoder(load_model(self.checkpoint).to(best_device() if large else "cpu"))
        return _loaded[self._folder]


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except PlaygroundError:
        raise
    except Exception as error:  # transformers, safetensors and torch share no class of error.
        if _is_out_of_memory(error):
            raise PlaygroundError(
                f"{name} ran out of memory. Shorten the prompt, choose a smaller model, "
                "or run a quantised one with --server."
            ) from error
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise PlaygroundError(f"{name} cannot be run here: {cause}") from error


def _is_out_of_memory(error: Exception) -> bool:
    """On the CPU and on MPS, torch raises a plain RuntimeError."""
    return isinstance(error, MemoryError) or any(words in str(error) for words in ("out of memory", "allocate memory"))


def _relay(steps: Generator[Event, None, None], stop: threading.Event) -> Iterator[Event]:
    """Advance `steps` in the worker, one step ahead, so that the model computes while the caller draws."""
    if stop.is_set():
        return
    step = _worker.submit(next, steps, None)
    try:
        while not stop.is_set():
            if wait([step], weights.POLL_SECONDS).done:
                if (event := step.result()) is None:
                    return
                step = _worker.submit(next, steps, None)
                yield event
    finally:
        step.cancel()
        _worker.submit(steps.close)
