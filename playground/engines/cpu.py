"""Faster decoding on the CPU, where each token costs one sweep through the weights. The model's code is untouched."""

import ctypes
import mmap
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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
    modules = [*model.get_decoder().modules(), model.get_output_embeddings()]
    linear = [module.weight for module in modules if isinstance(module, torch.nn.Linear)]
    matrices = [each for each in linear if not each.untyped_storage().resizable()]  # The others are copies already.
    if 1.5 * sum(each.nbytes for each in matrices) > min(psutil.virtual_memory().available, memory_bytes()):
        return  # Short of memory, a mapped file is only slow, where a copy would get the process killed.
    for matrix in matrices:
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
def single_token_kernels() -> Iterator[None]:
    """oneDNN is built for matrices. For one row, torch's own kernel is faster."""
    before, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = before
