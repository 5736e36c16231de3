"""Faster matrix products and attention on the CPU, where each token costs one sweep through the weights.

This is the only module that uses torch's private operators. test_cpu.py holds torch to what is assumed here.
"""

import ctypes
import mmap
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import psutil
import torch
from torch.nn.functional import scaled_dot_product_attention

from playground.engines.devices import memory_bytes

_USUAL_ROWS = 512
_TINY_BYTES = 50_000_000  # Such a model spends its time in Python, whatever is done about its products.
_LARGE_BYTES = 1_000_000_000  # Only such a model gives its original weights back, which slows the backward pass.
_MANY_KEYS = 128
_QUERY_BLOCK = 128
_THREADS = torch.get_num_threads()


def choose_threads(model_bytes: int) -> None:
    """Give a tiny model one thread. More gain it nothing, and wait for each other whenever the page takes a core."""
    if torch.get_num_threads() != (wanted := 1 if model_bytes < _TINY_BYTES else _THREADS):
        torch.set_num_threads(wanted)


def can_pack() -> bool:
    """Whether oneDNN has bfloat16 products on this processor."""
    return bool(torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def extra_token_cost(model: Any) -> float:
    """At most what one more token adds to a pass, as a share of a pass over one token.

    Without oneDNN's products, torch multiplies 16-bit numbers almost row by row.
    """
    quick = model.device.type != "cpu" or model.dtype == torch.float32 or (model.dtype == torch.bfloat16 and can_pack())
    return 0.3 if quick else 0.8


def pack(model: Any) -> None:
    """Copy the matrices that every token needs into oneDNN's layout, which torch would make anew for each product.

    The operators are those of torch's own compiler. The model keeps its own weights, and where those are mapped from a
    file they take memory only as they are used.
    """
    model_bytes = model.get_memory_footprint()
    if model.device.type != "cpu" or model_bytes < _TINY_BYTES or not can_pack():
        return
    modules = [*model.get_decoder().modules(), model.get_output_embeddings()]
    linear = [each for each in modules if type(each) is torch.nn.Linear and each.weight.dtype == torch.bfloat16]
    if 1.5 * sum(each.weight.nbytes for each in linear) > min(psutil.virtual_memory().available, memory_bytes()):
        return  # Short of memory, a mapped file is only slow, where a copy would get the process killed.
    mappings = _file_mappings() if model_bytes > _LARGE_BYTES else []
    for module in sorted(linear, key=lambda each: -each.weight.nbytes):  # Each is in memory twice for a moment.
        module.forward = _PackedLinear(module, mappings)  # type: ignore[assignment]


def attend(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    scale: float | None,
    own_keys: int,
) -> torch.Tensor:
    """Attention, which is causal unless there is a mask. All but the last `own_keys` keys are the same in every row.

    torch's kernel is slow for few queries, and works out even the scores that are masked. So it gets together all the
    queries that read the same keys, and only the keys that they may see.
    """
    rows, _, count, _ = query.shape
    if count == 1 and (mask is None or mask.all()):
        shared = key.shape[2] - own_keys
        if rows > 1 and shared >= _MANY_KEYS:
            return _attend_as_samples(query, key, value, scale, shared)
        return scaled_dot_product_attention(_grouped(query, key), key, value, scale=scale).reshape(query.shape)
    if mask is None:
        mask = torch.ones(1, 1, count, count, dtype=torch.bool).tril()
    outputs = []
    for queries, seen in zip(query.split(_QUERY_BLOCK, 2), mask.split(_QUERY_BLOCK, 2), strict=True):
        visible = np.flatnonzero(seen.numpy().any((0, 1, 2)))
        keys = slice(visible[0], visible[-1] + 1)
        seen = seen[..., keys].repeat(1, 1, query.shape[1] // key.shape[1], 1)
        output = scaled_dot_product_attention(
            _grouped(queries, key), key[:, :, keys], value[:, :, keys], seen, scale=scale
        )
        outputs.append(output.reshape(queries.shape))
    return torch.cat(outputs, 2)


def _grouped(query: torch.Tensor, key: torch.Tensor) -> torch.Tensor:
    """The queries of heads that share their keys, as those of one head."""
    return query.reshape(*key.shape[:2], -1, query.shape[3])


def _attend_as_samples(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None, shared: int
) -> torch.Tensor:
    """Attend to the first `shared` keys once for all rows, then to each row's own, and weigh the two results."""
    grouped = _grouped(query, key)
    rows, groups, _, size = grouped.shape
    # Unlike the public function, this also gives the logarithm of each query's sum of weights.
    kernel = partial(torch.ops.aten._scaled_dot_product_flash_attention_for_cpu, scale=scale)
    together = grouped.transpose(0, 1).reshape(1, groups, -1, size)
    common, common_weight = (
        each[0].unflatten(1, (rows, -1)).transpose(0, 1)
        for each in kernel(together, key[:1, :, :shared], value[:1, :, :shared])
    )
    own, own_weight = kernel(grouped.contiguous(), key[:, :, shared:], value[:, :, shared:])
    own_share = (own_weight - common_weight).sigmoid()[..., None]
    return torch.lerp(common.float(), own.float(), own_share).to(query.dtype).reshape(query.shape)


class _PackedLinear:
    """A linear layer's product, from a packed copy of its weight."""

    def __init__(self, module: torch.nn.Linear, mappings: Sequence[range]) -> None:
        self._weight, self._bias, self._mappings = module.weight, module.bias, mappings
        self._packed = torch.ops.mkldnn._reorder_linear_weight(module.weight, _USUAL_ROWS)
        _release(self._weight, mappings)

    def __call__(self, rows: torch.Tensor) -> Any:
        if rows.requires_grad and torch.is_grad_enabled():
            return _Differentiable.apply(rows, self)  # type: ignore[no-untyped-call]
        return torch.ops.mkldnn._linear_pointwise(rows, self._packed, self._bias, "none", [], "")

    def backward(self, gradient: torch.Tensor) -> torch.Tensor:
        """The packed copy serves one direction only. So this reads the original, and gives its pages back."""
        product = gradient @ self._weight
        _release(self._weight, self._mappings)
        return product


class _Differentiable(torch.autograd.Function):
    """Tells autograd the derivative of a packed product, which torch's operator lacks."""

    @staticmethod
    def forward(context: Any, rows: torch.Tensor, linear: _PackedLinear) -> Any:
        context.linear = linear
        return linear(rows)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.linear.backward(*gradients), None


def _file_mappings() -> list[range]:
    """The addresses at which Linux says that a file is mapped, and that no page of it was written to."""
    if sys.platform != "linux":
        return []
    return [
        range(*(int(address, 16) for address in each.addr.split("-")))
        for each in psutil.Process().memory_maps(grouped=False)
        if each.path.startswith("/") and not each.path.startswith("/dev/") and not each.anonymous and not each.swap
    ]


def _release(tensor: torch.Tensor, mappings: Sequence[range]) -> None:
    """Give back the pages that lie wholly inside a tensor, if it is in one of `mappings`.

    Only there do they return from the file when they are next read. In ordinary memory they would return as zeros.
    """
    start = tensor.data_ptr() + -tensor.data_ptr() % mmap.PAGESIZE
    end = (tensor.data_ptr() + tensor.nbytes) // mmap.PAGESIZE * mmap.PAGESIZE
    if any(each.start <= start < end <= each.stop for each in mappings):
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
