"""Faster products on the CPU, where each token costs one sweep through the weights."""

import ctypes
import mmap
import sys
from functools import partial
from typing import Any

import psutil
import torch

from playground.engines.weights import memory_bytes

_LEAST_BYTES = 1_000_000_000  # A smaller model is quick as it is, and keeps transformers' rounding to the bit.
_USUAL_ROWS = 512
_TINY_BYTES = 50_000_000
_THREADS = torch.get_num_threads()


def choose_threads(model_bytes: int) -> None:
    """A tiny model gains nothing from more threads, and they wait for each other whenever the page takes a core."""
    if torch.get_num_threads() != (wanted := 1 if model_bytes < _TINY_BYTES else _THREADS):
        torch.set_num_threads(wanted)


def can_pack() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def pack(model: Any) -> None:
    """Copy the matrices that every token needs into oneDNN's layout, which torch would make anew for each product.

    The operators are those of torch's own compiler. The model's weights stay mapped from their file and take memory
    only as they are used, as the media towers and the embedding tables are.
    """
    if model.device.type != "cpu" or model.get_memory_footprint() <= _LEAST_BYTES or not can_pack():
        return
    modules = [*model.get_decoder().modules(), model.get_output_embeddings()]
    linear = [each for each in modules if type(each) is torch.nn.Linear and each.weight.dtype == torch.bfloat16]
    mapped = [each for each in linear if not each.weight.untyped_storage().resizable()]  # Others would be held twice.
    if 1.5 * sum(each.weight.nbytes for each in mapped) > min(psutil.virtual_memory().available, memory_bytes()):
        return  # Short of memory, a mapped file is only slow, where a copy would get the process killed.
    for module in sorted(mapped, key=lambda each: -each.weight.nbytes):  # Each is in memory twice for a moment.
        packed = torch.ops.mkldnn._reorder_linear_weight(module.weight, _USUAL_ROWS)
        module.forward = partial(_product, packed, module.bias)  # type: ignore[method-assign]
        _release(module.weight)


def _product(packed: torch.Tensor, bias: torch.Tensor | None, rows: torch.Tensor) -> torch.Tensor:
    product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(rows, packed, bias, "none", [], "")
    return product


def _release(tensor: torch.Tensor) -> None:
    """Give back the pages that lie wholly inside a mapped tensor. If anything reads them, they return from the file."""
    if sys.platform == "linux":
        skipped = -tensor.data_ptr() % mmap.PAGESIZE
        length = max(tensor.nbytes - skipped, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        ctypes.CDLL(None).madvise(
            ctypes.c_void_p(tensor.data_ptr() + skipped), ctypes.c_size_t(length), mmap.MADV_DONTNEED
        )
