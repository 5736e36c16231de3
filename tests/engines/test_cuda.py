"""The engine on a CUDA card, against transformers' plain pass on the CPU."""

from copy import deepcopy
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch
from peft import PeftModel

from playground.checkpoint import POCKET, load
from playground.engines import ModelPool, devices
from playground.engines.decoder import Decoder
from playground.engines.devices import Placement
from playground.engines.job import ReplyJob
from playground.engines.local import LocalEngine
from playground.engines.network import move_model
from playground.errors import PlaygroundError
from tests import media
from tests.engines import test_adapters, test_decoder, test_samples, test_score, tiny
from tests.engines.servers.runs import asking, ids, request, run

pytestmark = pytest.mark.needs_hardware(torch.cuda.is_available(), reason="There is no CUDA card.")

TEXT = list(range(200, 240))
PLACED = [*((name, False) for name in tiny.RESUMABLE), ("shared", True)]


@pytest.fixture(autouse=True)
def whole_float32(monkeypatch):
    """By default cuDNN rounds a convolution's inputs to TF32, as it does for transformers itself."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def on_cuda(name, table_on_cpu=False, dtype=torch.float32):
    model = move_model(deepcopy(tiny.model(name, dtype)), Placement("cuda", table_on_cpu=table_on_cpu))
    return Decoder(model, chunk_tokens=8)


@pytest.mark.parametrize(("name", "table_on_cpu"), [*PLACED, ("recurrent", False)])
def test_every_run_of_a_random_session_equals_a_plain_pass(name, table_on_cpu):
    random, decoder = Random(name), on_cuda(name, table_on_cpu)
    parts = tiny.random_parts(name, random, 30)
    for _ in range(10):
        events = list(decoder.run(job := tiny.job(name, parts)))
        tiny.assert_plain(tiny.model(name), job, events)
        parts = test_decoder.edited(name, random, parts, tiny.sampled(events))


@pytest.mark.parametrize(("name", "table_on_cpu"), PLACED)
def test_samples_and_drafts_equal_a_plain_pass(name, table_on_cpu):
    decoder, parts = on_cuda(name, table_on_cpu), tiny.random_parts(name, Random(name), 20)
    job = tiny.job(name, parts, seeds=[5, 6, 7], temperature=1, max_tokens=30)
    job = replace(job, stop_ids=set(range(108, 115)))  # A plain pass would look for media at such a token.
    events = list(decoder.run(job))
    for sample, sampling in enumerate(job.samples):
        tiny.assert_plain(tiny.model(name), job, reply := test_samples.of_sample(events, sample))
        drafted = list(decoder.run(replace(job, samples=[sampling], earlier=[ids(reply)])))
        tiny.assert_plain(tiny.model(name), job, drafted)


@pytest.mark.parametrize(("name", "table_on_cpu"), [each for each in PLACED if each[0] != "gemma2"])
def test_scores_and_influence_equal_a_plain_pass_and_its_gradient(name, table_on_cpu):
    parts = [*TEXT[:9], *((kind, 1) for kind in tiny.kinds(name)), *TEXT[:14]]
    *events, estimate = on_cuda(name, table_on_cpu).run(job := test_score.scoring(name, parts, 5, influence=True))
    test_score.assert_plain(tiny.model(name), job, events)
    np.testing.assert_allclose(estimate.values, test_score.plain_influence(tiny.model(name), job), atol=2e-3)


@pytest.mark.parametrize("name", ["shared", "experts", "unified", "gemma3"])
def test_a_seed_repeats_to_the_bit_in_bfloat16_whatever_was_cached(name):
    random, decoder = Random(name), on_cuda(name, dtype=torch.bfloat16)
    parts = tiny.random_parts(name, random, 30)
    for _ in range(8):
        job = tiny.job(name, parts, temperature=1, seed=5)
        assert tiny.sampled(decoder.run(job)) == tiny.sampled(on_cuda(name, dtype=torch.bfloat16).run(job))
        parts = test_decoder.edited(name, random, parts, [])


def test_an_adapter_gives_the_probabilities_of_peft(tmp_path):
    adapter = load(str(test_adapters.saved(tmp_path)))
    asked = request(media.asking(media.picture(), "What is this?", max_soft_tokens=70), adapter, max_tokens=6)
    events = run(engine := LocalEngine(adapter, device="cuda"), asked)
    tiny.assert_plain(PeftModel.from_pretrained(test_adapters.base(), tmp_path), ReplyJob.of(asked), events)
    assert engine.label == "CUDA, float32"


def test_a_large_model_takes_the_card_unasked_and_makes_way_for_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "LARGE_BYTES", 0)
    pool, used = ModelPool(), []
    for checkpoint in (load(POCKET), tiny.checkpoint("llama", tmp_path)):
        run(engine := LocalEngine(checkpoint, pool), request(asking("Hello"), checkpoint))
        used.append(torch.cuda.memory_allocated())
        assert engine.label.startswith("CUDA")
    assert used[0] - used[1] > 5_000_000


def test_after_the_card_ran_out_of_memory_the_next_run_is_right(tmp_path):
    checkpoint = tiny.checkpoint("llama", tmp_path)
    engine, asked = LocalEngine(checkpoint, device="cuda"), request(asking("Hello"), checkpoint)
    before = ids(run(engine, asked))
    layer = engine._decoder.network.model.model.layers[2]
    too_large = layer.register_forward_pre_hook(lambda *_: torch.empty(10**12, device="cuda"))
    with too_large, pytest.raises(PlaygroundError, match="ran out of memory"):
        run(engine, request(asking("Goodbye"), checkpoint))
    assert ids(run(engine, asked)) == before
