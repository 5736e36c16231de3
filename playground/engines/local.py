"""Running a checkpoint in this process. torch is imported at the first run."""

import gc
import threading
from collections.abc import Generator, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TYPE_CHECKING

from playground.checkpoint import Checkpoint, hub
from playground.engines import devices, weights
from playground.engines.job import ReplyJob, ScoreJob
from playground.engines.protocol import Event, Notice, Progress, Request, Requirements, ScoreRequest
from playground.errors import PlaygroundError

if TYPE_CHECKING:
    from playground.engines.decoder import Decoder

MAX_MODELS = 4


class ModelPool:
    """The models that are in memory, with their caches, and the one thread that does all their work.

    Runs take turns step by step and hold no lock in between. So one that is abandoned blocks nothing, and it does not
    matter which thread asks for the next event.
    """

    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="local-engine")
        self._decoders: dict[Hashable, Decoder] = {}  # Oldest first

    def get(self, checkpoint: Checkpoint, device: str) -> "Decoder | None":
        """The loaded model, unless its files have changed since, as they do when a trainer saves again."""
        return self._decoders.get((weights.version(checkpoint), device))

    def run(
        self, checkpoint: Checkpoint, device: str, job: ReplyJob | ScoreJob, stop: threading.Event
    ) -> Iterator[Event]:
        """Run a job in the worker, one step ahead of the caller, so that the model computes while the caller draws."""
        if stop.is_set():
            return
        steps = self._steps(checkpoint, device, job)
        step = self._worker.submit(next, steps, None)
        try:
            while not stop.is_set():
                if wait([step], weights.POLL_SECONDS).done:
                    if (event := step.result()) is None:
                        return
                    step = self._worker.submit(next, steps, None)
                    yield event
        finally:
            step.cancel()
            self._worker.submit(steps.close)

    def _steps(self, checkpoint: Checkpoint, device: str, job: ReplyJob | ScoreJob) -> Generator[Event, None, None]:
        if not self.get(checkpoint, device):
            yield Progress(stage="load", done=0, total=0)
        # Another run may have loaded it while this one was suspended.
        decoder = self.get(checkpoint, device) or (yield from self._load(checkpoint, device))
        yield from decoder.run(job)

    def _load(self, checkpoint: Checkpoint, device: str) -> Generator[Notice, None, "Decoder"]:
        from playground.engines.decoder import Decoder
        from playground.engines.network import load_model, move_model, release_gpu_memory

        key, large = (weights.version(checkpoint), device), devices.is_large(checkpoint)
        for old, decoder in list(self._decoders.items()):
            if len(self._decoders) >= MAX_MODELS or (large and decoder.size > devices.LARGE_BYTES):
                self._decoders.pop(old).unload()
        if large:
            gc.collect()
            release_gpu_memory()
        model = load_model(checkpoint)
        gpu = devices.find_gpu(device) if large or device != devices.AUTO else None
        placement = devices.choose_placement(device, gpu, model.get_memory_footprint(), devices.table_bytes(checkpoint))
        self._decoders[key] = decoder = Decoder(move_model(model, placement), cache_bytes=placement.cache_bytes)
        if placement.notice:
            yield Notice(text=placement.notice)
        return decoder


class LocalEngine:
    """Runs a checkpoint with transformers, on this machine. It is cheap to make, since `pool` keeps the model."""

    scoring_obstacle = None

    def __init__(self, checkpoint: Checkpoint, pool: ModelPool | None = None, device: str = devices.AUTO) -> None:
        self.checkpoint = checkpoint
        self._pool = pool or ModelPool()
        self._device = device

    @property
    def _decoder(self) -> "Decoder | None":
        return self._pool.get(self.checkpoint, self._device)

    @property
    def label(self) -> str:
        decoder = self._decoder
        return decoder.label if decoder else "this machine"

    def requirements(self) -> Requirements:
        if self._decoder:
            return Requirements()
        try:
            files = weights.sizes(self.checkpoint)
        except PlaygroundError:  # A run meets the same error, and reports it.
            return Requirements(download_bytes=0 if hub.is_local(self.checkpoint.name) else None)
        download = sum(files[file] for file in weights.missing(files))
        shortage = weights.disk_shortage(self.checkpoint, download)
        shortage = shortage or devices.memory_shortage(self.checkpoint, sum(files.values()), self._device)
        return Requirements(download_bytes=download, shortage=shortage)

    def generate(self, request: Request, stop: threading.Event) -> Iterator[Event]:
        yield from self._run(ReplyJob.of(request), stop)

    def score(self, request: ScoreRequest, stop: threading.Event) -> Iterator[Event]:
        yield from self._run(ScoreJob.of(request), stop)

    def _run(self, job: ReplyJob | ScoreJob, stop: threading.Event) -> Iterator[Event]:
        with explain_model_errors(self.checkpoint.name):
            if not self._decoder:
                yield from weights.fetch(self.checkpoint, stop)
            yield from self._pool.run(self.checkpoint, self._device, job, stop)


@contextmanager
def explain_model_errors(name: str) -> Iterator[None]:
    """Turn whatever loading or running the model `name` raises into a PlaygroundError."""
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
