"""transformers' `sdpa` attention, with two more arguments. Without either, it is transformers' own.

A model hands unknown keyword arguments of its `forward` on to this function.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn.functional import pad
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from playground.engines import cpu

_EXTRA = 8  # Dimensions added to a head. One is needed, and fused kernels want a multiple of eight.
_FEW_QUERIES = 64
_plain: Callable[..., tuple[torch.Tensor, None]] = ALL_ATTENTION_FUNCTIONS["sdpa"]


def attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    key_bias: torch.Tensor | None = None,
    own_keys: int | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """`key_bias` is added to the scores that each key receives.

    `own_keys` says how many of the last keys may differ between the rows of the batch, and allows a quicker way on the
    CPU.
    """
    if key_bias is not None:
        scaling = options["scaling"] = options.get("scaling") or query.shape[-1] ** -0.5
        # It goes into an extra dimension of the keys. In the mask, it would make torch keep every score in memory.
        bias = key_bias[-key.shape[2] :, None].to(key.dtype) / (scaling * _EXTRA)  # A sliding layer has the last keys.
        key = torch.cat([key, bias.expand(*key.shape[:-1], _EXTRA)], -1)
        query, value = pad(query, (0, _EXTRA), value=1), pad(value, (0, _EXTRA))
        output, _ = _plain(module, query, key, value, attention_mask, **options)
        return output[..., :-_EXTRA], None
    if own_keys is not None and _suits_the_cpus_way(query, value, attention_mask, options):
        output = cpu.attend(query, key, value, attention_mask, options.get("scaling"), own_keys)
        return output.transpose(1, 2).contiguous(), None
    return _plain(module, query, key, value, attention_mask, **options)


def _suits_the_cpus_way(
    query: torch.Tensor, value: torch.Tensor, mask: torch.Tensor | None, options: dict[str, Any]
) -> bool:
    """Whether these are a few queries of ordinary attention, with all that they may not see in one plain mask."""
    count = query.shape[2]
    is_masked = count == 1 if mask is None else mask.dtype == torch.bool and mask.shape[1:3] == (1, count)
    is_ordinary = options.get("softcap") is None and options.get("position_bias") is None
    return query.is_cpu and count <= _FEW_QUERIES and is_masked and is_ordinary and query.shape[3] == value.shape[3]


def install() -> None:
    """Have every model that uses `sdpa` call `attention`."""
    ALL_ATTENTION_FUNCTIONS["sdpa"] = attention
