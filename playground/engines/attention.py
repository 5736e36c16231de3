"""transformers' `sdpa` attention, with two more arguments. Without either, it is transformers' own.

A model hands unknown keyword arguments of its `forward` on to this function.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from playground.engines import cpu

_EXTRA = 8  # Dimensions added to a head. One is needed, and fused kernels want a multiple of eight.
# All but cuDNN's, which makes a new plan for each number of keys, and so for each token of a reply
_CUDA_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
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

    `own_keys` says how many of the last keys may differ between the rows of the batch. It also marks a pass as the
    engine's own, which may take a quicker way.
    """
    size = value.shape[-1]
    if key_bias is not None:
        scaling = options["scaling"] = options.get("scaling") or query.shape[-1] ** -0.5
        # It goes into an extra dimension of the keys. In the mask, it would make torch keep every score in memory.
        bias = key_bias[-key.shape[2] :, None].to(key.dtype) / (scaling * _EXTRA)  # A sliding layer has the last keys.
        key = torch.cat([key, bias.expand(*key.shape[:-1], _EXTRA)], -1)
        query, value = pad(query, (0, _EXTRA), value=1), pad(value, (0, _EXTRA))
    if own_keys is not None and query.is_cpu and _is_ordinary(module, query, value, attention_mask, options):
        output = cpu.attend(query, key, value, attention_mask, options.get("scaling"), own_keys).transpose(1, 2)
    else:
        with sdpa_kernel(_CUDA_KERNELS) if own_keys is not None and query.is_cuda else nullcontext():
            output, _ = _plain(module, query, key, value, attention_mask, **options)
    return output[..., :size].contiguous(), None


def _is_ordinary(
    module: Any, query: torch.Tensor, value: torch.Tensor, mask: torch.Tensor | None, options: dict[str, Any]
) -> bool:
    """Whether nothing is added to the scores, and one mask or else the tokens' order says what each query may see."""
    count = query.shape[2]
    if mask is None:
        is_causal = options.get("is_causal") is not False and getattr(module, "is_causal", True)
        has_plain_mask = count == 1 or (is_causal and count == value.shape[2])
    else:
        has_plain_mask = mask.dtype == torch.bool and mask.shape[1:] == (1, count, value.shape[2])
    has_plain_scores = options.get("softcap") is None and options.get("position_bias") is None
    return has_plain_mask and has_plain_scores and query.shape[3] == value.shape[3]


def install() -> None:
    """Have every model that uses `sdpa` call `attention`."""
    ALL_ATTENTION_FUNCTIONS["sdpa"] = attention
