"""Which device a model runs on, and whether it fits. torch is imported only to look at a GPU."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from playground.checkpoint import Checkpoint
from playground.engines import weights
from playground.engines.weights import gigabytes
from playground.errors import PlaygroundError

AUTO = "auto"
# A model below this size gains nothing from a GPU. Of those above it, one is in memory at a time.
LARGE_BYTES = 100_000_000
_WORKING_BYTES = 1_000_000_000  # What a GPU needs beside the weights, for a forward pass and its keys and values
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class Gpu(NamedTuple):
    """A GPU by torch's name for it, with its memory in bytes."""

    device: str
    free: int
    total: int


@dataclass(frozen=True)
class Placement:
    """Where a model's weights go."""

    device: str
    table_on_cpu: bool = False  # The per-layer embedding table is only looked up in, so it is as quick on the CPU.
    cache_bytes: int | None = None  # Room for keys and values: half of what the weights leave of a GPU
    notice: str | None = None  # Why a GPU is left unused


def check_name(device: str) -> None:
    """Refuse what is not a value of `--device`."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", device):
        raise PlaygroundError(f"There is no device {device!r}. Choose auto, cpu, mps, cuda or cuda:N.")


def choose_placement(requested: str, gpu: Gpu | None, model_bytes: int, table_bytes: int) -> Placement:
    """All on the GPU if it fits; else all but the per-layer table; else on the CPU. A GPU that was named is tried."""
    if requested == "cpu" or (requested == AUTO and (gpu is None or model_bytes <= LARGE_BYTES)):
        return Placement("cpu")
    if gpu is None:
        raise PlaygroundError(
            f"torch finds no device {requested} on this machine. Install a build of torch for your GPU, "
            "or leave --device out."
        )
    spare = gpu.free - model_bytes
    if spare >= _WORKING_BYTES:
        return Placement(gpu.device, cache_bytes=spare // 2)
    if spare + table_bytes >= _WORKING_BYTES or requested != AUTO:
        return Placement(gpu.device, table_on_cpu=table_bytes > 0, cache_bytes=max(spare + table_bytes, 0) // 2)
    return Placement(
        "cpu",
        notice=f"This model runs on the CPU: it needs {gigabytes(model_bytes - table_bytes + _WORKING_BYTES)} of GPU "
        f"memory, and {gigabytes(gpu.free)} is free. A quantised one, with --server, may fit.",
    )


def find_gpu(requested: str) -> Gpu | None:
    """The GPU that was named or, for "auto", torch's first one. None if there is no such GPU."""
    import torch

    kind, _, number = requested.partition(":")
    if kind in (AUTO, "cuda") and (index := int(number or 0)) < torch.cuda.device_count() and torch.cuda.is_available():
        return Gpu(f"cuda:{index}", *torch.cuda.mem_get_info(index))
    if kind in (AUTO, "mps") and torch.backends.mps.is_available():
        total = torch.mps.recommended_max_memory()
        return Gpu("mps", total - torch.mps.current_allocated_memory(), total)
    return None


def is_large(checkpoint: Checkpoint) -> bool:
    """Whether its weights take more than LARGE_BYTES."""
    return sum(weights.sizes(checkpoint).values()) > LARGE_BYTES


def table_bytes(checkpoint: Checkpoint) -> int:
    """The size of the per-layer embedding table, by config.json: 4.7 GB in E2B, and 0 in most models."""
    text: Any = checkpoint.config.get("text_config") or checkpoint.config
    values = 1
    for name in ("vocab_size_per_layer_input", "num_hidden_layers", "hidden_size_per_layer_input"):
        values *= text.get(name) or 0
    return values * (4 if checkpoint.config.get("dtype") == "float32" else 2)


def memory_bytes() -> int:
    """The machine's memory, or a container's share of it."""
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else "max"
    total: int = psutil.virtual_memory().total
    return min(total, int(limit)) if limit.isdigit() else total


def memory_shortage(checkpoint: Checkpoint, size: int, requested: str) -> str | None:
    """Why weights of `size` bytes fit neither the memory nor a GPU, if so.

    The total counts, not what is free now: the model in use makes way, and mapped weights can be paged.
    """
    if size <= (total := memory_bytes()):
        return None
    gpu = find_gpu(requested) if shutil.which("nvidia-smi") else None  # Importing torch takes seconds.
    if gpu and choose_placement(AUTO, gpu._replace(free=gpu.total), size, table_bytes(checkpoint)).device != "cpu":
        return None
    return (
        f"The weights of {checkpoint.name} take {gigabytes(size)}, and this machine has {gigabytes(total)} of memory. "
        "Choose a smaller model, or run a quantised one with --server."
    )
