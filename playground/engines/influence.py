"""Estimating how much each token of a prompt matters to given tokens, in one backward pass.

Imagine a bias for each token, added to every attention score that it receives, in every layer. At minus infinity the
token would be as good as gone. The estimate is the gradient for that bias at zero.
"""

from collections.abc import Sequence
from contextlib import nullcontext

import torch

from playground.engines.network import Encoded, Network
from playground.engines.prefix import Prefix
from playground.engines.protocol import Influence
from playground.errors import PlaygroundError

_UNSUPPORTED = "Influence cannot be estimated for this model's kind of attention."


class InfluenceEstimator:
    """Works the gradient out chunk by chunk, from the end of what a prefix has read to its start.

    Later tokens depend on a chunk only through its keys and values. So the gradient for those is carried from step to
    step, and memory holds the activations of one chunk.
    """

    def __init__(self, network: Network, prefix: Prefix) -> None:
        if not prefix.resumable or network.model.config.get_text_config()._attn_implementation != "sdpa":
            raise PlaygroundError(_UNSUPPORTED)
        if not all(layer.can_rewind_to(0) for layer in prefix.layers):
            raise PlaygroundError("This prompt is too long to estimate influence: its start is no longer cached.")
        self._network, self._prefix = network, prefix.select([0])
        self._states = [buffer for layer in self._prefix.layers for buffer in layer.buffers]
        self._gradients = [torch.zeros_like(state) for state in self._states]
        self._bias = torch.zeros(len(prefix.ids), device=network.model.device, requires_grad=True)
        self._total = torch.zeros_like(self._bias)

    @torch.enable_grad()
    def step_back(self, chunk: range, encoded: Encoded, targets: Sequence[int]) -> None:
        """Go back over one more chunk. Its last positions score `targets`, if there are any."""
        prefix, end = self._prefix, chunk.stop
        before = [state[:, :, :end].detach().requires_grad_() for state in self._states]
        for layer, keys, values in zip(prefix.layers, before[::2], before[1::2], strict=True):
            layer.buffers, layer.length = [keys.clone(), values.clone()], chunk.start
        objective = []
        with nullcontext() if targets else prefix.without_logits():
            ids, keep = prefix.ids[chunk.start : end], len(targets) or 1
            logits = self._network.forward([ids], prefix.cache, encoded, keep, key_bias=self._bias[:end])
            objective = [_log_odds(logits[0], targets)]
        after = [buffer for layer in prefix.layers for buffer in layer.buffers]
        carried = [gradient[:, :, :end] for gradient in self._gradients]
        bias, *self._gradients = torch.autograd.grad(
            [*after, *objective],
            [self._bias, *before],
            [*carried, *map(torch.ones_like, objective)],
            materialize_grads=True,
        )
        self._total += bias

    def result(self) -> Influence:
        """The estimate, once the first chunk is done."""
        if not (self._total.any() and self._total.isfinite().all()):  # A model may not pass the bias on to its layers.
            raise PlaygroundError(_UNSUPPORTED)
        return Influence(values=self._total.tolist())


def _log_odds(logits: torch.Tensor, targets: Sequence[int]) -> torch.Tensor:
    """The sum of the targets' log-odds. A log-probability would hardly move for a token that is nearly certain."""
    index = torch.tensor(targets)[:, None]
    return logits.gather(1, index).sum() - logits.scatter(1, index, -torch.inf).logsumexp(1).sum()
