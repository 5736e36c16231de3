"""The training loop that the towers and the language model share."""

import sys
import time
from collections.abc import Callable

import torch


def fit(
    name: str, module: torch.nn.Module, loss_at: Callable[[int], torch.Tensor], steps: int, rate: float, decay: float
) -> None:
    """`loss_at` gives the loss of a fresh batch for a step. The rate falls to nothing over the last `decay` of them."""
    weights = {key: weight for key, weight in module.named_parameters() if weight.requires_grad}
    matrices = [key for key, weight in weights.items() if weight.ndim == 2 and "embed_tokens" not in key]
    optimisers = [
        torch.optim.Muon([weights.pop(key) for key in matrices], rate, 0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(weights.values(), rate, betas=(0.9, 0.98), weight_decay=0, fused=True),
    ]
    started, losses = time.process_time(), []
    for step in range(steps):
        loss = loss_at(step)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(module.parameters(), 1)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 50, 1, (1 - step / steps) / decay)
            optimiser.step()
            optimiser.zero_grad()
        losses.append(loss.item())
        if len(losses) == 100:
            seconds = time.process_time() - started
            print(f"{name} {step + 1}/{steps}: loss {sum(losses) / 100:.4f}, {seconds:.0f} s of CPU", file=sys.stderr)
            losses.clear()
