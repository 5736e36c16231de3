from collections import Counter
from itertools import product

import pytest
import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from playground.engines import Sampling
from playground.engines.sampling import Sampler, distribution
from playground.errors import PlaygroundError


def noise(seed, size=300):
    return 3 * torch.randn(size, generator=torch.Generator().manual_seed(seed))


def warped(logits, sampling):
    scores = TemperatureLogitsWarper(sampling.temperature)(None, logits[None])
    scores = TopKLogitsWarper(sampling.top_k)(None, scores) if sampling.top_k else scores
    return TopPLogitsWarper(sampling.top_p)(None, scores)[0].softmax(0)


def spread(logits, sampling):
    ids, chances = distribution(logits, sampling)
    return torch.zeros(len(logits)).index_put((ids,), chances.float())


def test_the_distribution_is_that_of_transformers_warpers():
    for seed, (temperature, top_k, top_p) in enumerate(product([0.3, 1, 2], [0, 1, 40, 999], [1e-9, 0.5, 0.95, 1])):
        sampling, logits = Sampling(temperature=temperature, top_k=top_k, top_p=top_p), noise(seed)
        torch.testing.assert_close(spread(logits, sampling), warped(logits, sampling))
        # With ties, which of the equal tokens top-p cuts is arbitrary, but not how many.
        ours, theirs = spread(logits.round(), sampling), warped(logits.round(), sampling)
        torch.testing.assert_close(ours.sort().values, theirs.sort().values)


def test_draws_follow_the_distribution_and_report_the_unwarped_probability():
    sampling, logits = Sampling(temperature=2, top_k=6, top_p=0.9, seed=0), noise(0, 20)
    sampler = Sampler(sampling)
    tokens = [sampler.draw(logits) for _ in range(3000)]
    counts = Counter(token.id for token in tokens)
    assert [counts[index] / 3000 for index in range(20)] == pytest.approx(warped(logits, sampling).tolist(), abs=0.025)
    assert {token.id: token.probability for token in tokens} == {each: logits.softmax(0)[each] for each in counts}


def test_a_seed_repeats_and_no_seed_does_not():
    def draws(seed):
        sampler = Sampler(Sampling(seed=seed))
        return [sampler.draw(torch.zeros(300)).id for _ in range(20)]

    assert draws(0) == draws(0) != draws(1)
    assert draws(None) != draws(None)


def test_the_smallest_temperature_is_greedy():
    assert Sampler(Sampling(temperature=5e-324)).draw(noise(0)).id == noise(0).argmax()


def test_logits_that_are_not_numbers_are_an_error():
    with pytest.raises(PlaygroundError, match="not a number"):
        Sampler(Sampling(temperature=0)).draw(torch.tensor([1.0, torch.nan]))
