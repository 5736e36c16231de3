"""Faster decoding on the CPU, where each token costs one sweep through the weights. The model's code is untouched."""

import ctypes
import mmap
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import psutil
import torch

from playground.engines.weights import memory_bytes

_LEAST_BYTES = 1_000_000_000  # A smaller model is quick as it is, and keeps transformers' rounding to the bit.


def is_bound_by_memory(model: Any) -> bool:
    return bool(model.device.type == "cpu" and model.get_memory_footprint() > _LEAST_BYTES)


def align(model: Any) -> None:
    """Copy the matrices that every token needs out of the mapped file, where they do not start on a cache line.

    The rest stays mapped and takes memory only as it is used: the media towers and the per-layer embedding table.
    """
    weights = [module.weight for module in _linear(model)]
    matrices = [each for each in weights if not each.untyped_storage().resizable()]  # The others are copies already.
    if 1.5 * sum(each.nbytes for each in matrices) > min(psutil.virtual_memory().available, memory_bytes()):
        return  # Short of memory, a mapped file is only slow, where a copy would get the process killed.
    for matrix in sorted(matrices, key=lambda each: -each.nbytes):  # Each is in memory twice for a moment.
        mapped = matrix.data
        matrix.data = mapped.clone()
        _release(mapped)


def _release(tensor: torch.Tensor) -> None:
    """Give back the pages that lie wholly inside a mapped tensor. If anything reads them, they return from the file."""
    if sys.platform == "linux":
        skipped = -tensor.data_ptr() % mmap.PAGESIZE
        length = max(tensor.nbytes - skipped, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        ctypes.CDLL(None).madvise(
            ctypes.c_void_p(tensor.data_ptr() + skipped), ctypes.c_size_t(length), mmap.MADV_DONTNEED
        )


@contextmanager
def kernels(model: Any, tokens: int) -> Iterator[None]:
    """oneDNN is built for matrices. For one row, torch's own kernel is faster.

    A pass over many tokens also narrows to one row, in the layers that share keys and in the output.
    """
    one_dnn: Any = torch.backends.mkldnn
    before = one_dnn.enabled

    def choose(_: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        one_dnn.enabled = before and inputs[0].shape[:-1].numel() > 1

    with ExitStack() as undo:
        undo.callback(setattr, one_dnn, "enabled", before)
        if tokens == 1:
            one_dnn.enabled = False
        else:
            for module in _linear(model):
                undo.enter_context(module.register_forward_pre_hook(choose))
        yield


def _linear(model: Any) -> list[torch.nn.Linear]:
    """Those that every token passes through."""
    modules = [*model.get_decoder().modules(), model.get_output_embeddings()]
    return [module for module in modules if isinstance(module, torch.nn.Linear)]
