"""From logits to the next token."""

from collections.abc import Sequence

import numpy as np
import torch

from playground.engines.protocol import ALTERNATIVES, Choice, Sampled, Sampling, Scored
from playground.errors import PlaygroundError


def distribution(logits: torch.Tensor, sampling: Sampling) -> tuple[torch.Tensor, torch.Tensor]:
    """The IDs that may be drawn and their chances: temperature, then top-k, then top-p, as in transformers."""
    if sampling.temperature == 0:
        return logits.argmax()[None], torch.ones(1)
    if 0 < sampling.top_k < len(logits):
        least = logits.topk(sampling.top_k).values[-1].item()
        ids = torch.from_numpy(np.flatnonzero(logits.numpy() >= least))  # Ties with the last one stay in.
        logits = logits[ids]
    else:
        ids = torch.arange(len(logits))
    chances = ((logits - logits.max()).double() / sampling.temperature).softmax(0)
    if sampling.top_p < 1:
        chances, order = chances.sort(descending=True, stable=True)
        kept = chances.cumsum(0) - chances < sampling.top_p
        ids, chances = ids[order[kept]], chances[kept]
    return ids, chances / chances.sum()


class Sampler:
    """Draws the tokens of one reply. It has its own generator, so that other replies cannot disturb a seed."""

    def __init__(self, sampling: Sampling, suppressed: Sequence[int] = (), sample: int = 0) -> None:
        self._sampling, self._sample = sampling, sample
        self._suppressed = torch.tensor(suppressed, dtype=torch.long)
        self._generator = torch.Generator()
        self._generator.manual_seed(self._generator.seed() if sampling.seed is None else sampling.seed)

    def draw(self, logits: torch.Tensor) -> Sampled:
        """Choose the next token, and report the model's own probabilities with it."""
        probabilities = logits.softmax(0)
        alternatives = _likeliest(probabilities)
        ids, chances = distribution(logits.index_fill(0, self._suppressed, -torch.inf), self._sampling)
        token = int(ids[torch.multinomial(chances, 1, generator=self._generator)])
        return Sampled(
            id=token, probability=float(probabilities[token]), alternatives=alternatives, sample=self._sample
        )


def score(logits: torch.Tensor, token: int) -> Scored:
    """How likely a given token is."""
    return Scored(id=token, logprob=float(logits.log_softmax(0)[token]), alternatives=_likeliest(logits.softmax(0)))


def _likeliest(probabilities: torch.Tensor) -> list[Choice]:
    if probabilities[0].isnan():
        raise PlaygroundError("The model's output is not a number. Its weights are damaged, or overflow their type.")
    best = probabilities.topk(min(ALTERNATIVES, len(probabilities)))
    alternatives = map(Choice, best.indices.tolist(), best.values.tolist())
    # Ties are common in bfloat16, and greedy decoding takes the lowest ID.
    return sorted(alternatives, key=lambda choice: (-choice.probability, choice.id))
