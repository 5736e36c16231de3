"""The CPU's way of attention, against the formula in float64."""

from random import Random
from types import SimpleNamespace

import pytest
import torch

from playground.engines import cpu
from playground.engines.attention import attention


@pytest.mark.parametrize("dtype, tolerance", [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
@pytest.mark.parametrize("seed", range(40))
def test_it_equals_the_formula(seed, dtype, tolerance, monkeypatch):
    rng, generator = Random(seed), torch.Generator().manual_seed(seed)
    rows, groups, each, count = rng.choice([1, 2, 8]), rng.randint(1, 3), rng.randint(1, 4), rng.choice([1, 1, 5, 300])
    shared, own = rng.choice([0, 7, 128, 300]), count + rng.randint(0, 40)
    query = torch.randn(rows, count, groups * each, 16, generator=generator).to(dtype).transpose(1, 2)
    key, value = torch.randn(2, rows, groups, shared + own, 16, generator=generator).to(dtype)
    key[:, :, :shared], value[:, :, :shared] = key[0, :, :shared].clone(), value[0, :, :shared].clone()
    seen = torch.ones(rows, 1, count, shared + own, dtype=torch.bool).tril(shared + own - count)
    if rng.random() < 0.3:
        seen = seen.triu(shared + own - count - rng.randint(0, 150))  # A sliding window
    mask, scale = None if seen.all() and rng.random() < 0.5 else seen, rng.choice([None, 0.5])
    calls, attend = [], cpu.attend
    monkeypatch.setattr(cpu, "attend", lambda *arguments: calls.append(1) or attend(*arguments))

    output, _ = attention(SimpleNamespace(), query, key, value, mask, scaling=scale, own_keys=own)

    key, value = (tensor.double().repeat_interleave(each, 1) for tensor in (key, value))
    scores = (query.double() @ key.mT * (scale or 0.25)).masked_fill(~seen, -torch.inf)
    torch.testing.assert_close(output.double(), (scores.softmax(-1) @ value).transpose(1, 2), rtol=0, atol=tolerance)
    assert calls
