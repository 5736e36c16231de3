"""Scoring and influence, against transformers' plain pass and plain autograd."""

from dataclasses import replace
from itertools import islice
from random import Random

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from playground.checkpoint import load
from playground.conversation import Conversation
from playground.engines import Influence, Scored, ScoreRequest, cpu
from playground.engines.decoder import Decoder
from playground.engines.job import ScoreJob
from playground.errors import PlaygroundError
from playground.prompt import render
from tests import media
from tests.engines import tiny

TEXT = list(range(200, 240))


def scoring(name, parts, count, **options):
    """The job that scores the last `count` tokens."""
    whole = tiny.job(name, parts)
    return ScoreJob(ids=whole.ids[:-1], media=whole.media, targets=whole.ids[-count:], **options)


def assert_plain(model, job, events):
    scores = [event for event in events if isinstance(event, Scored)]
    rows = tiny.plain_logits(model, replace(job, ids=job.ids[: job.first + 1]), job.ids[job.first + 1 :])
    assert [each.id for each in scores] == list(job.targets)
    for each, row in zip(scores, rows.log_softmax(-1), strict=True):
        assert each.logprob == pytest.approx(row[each.id].item(), abs=5e-4)
        np.testing.assert_allclose(np.log([chance for _, chance in each.alternatives]), row.topk(8).values, atol=5e-4)


@pytest.mark.parametrize("name", tiny.CONFIGS)
def test_every_score_of_a_random_session_equals_a_plain_pass(name):
    random, model = Random(name), tiny.model(name)
    decoder, parts = Decoder(model, chunk_tokens=12), tiny.random_parts(name, random, 25)
    for _ in range(6):
        parts[random.randrange(len(parts))] = tiny.random_parts(name, random, 1)[0]
        job = scoring(name, [*parts, *TEXT[:8]], random.randrange(1, 8), trial=random.random() < 0.5)
        stopped = decoder.run(job)
        list(islice(stopped, random.randrange(6)))
        stopped.close()
        assert_plain(model, job, list(decoder.run(job)))
        tiny.assert_plain(model, reply := tiny.job(name, parts), list(decoder.run(reply)))


def test_a_span_may_hold_a_picture():
    job = scoring("experts", [*TEXT[:5], ("image", 1), *TEXT[:3]], 16)
    assert_plain(tiny.model("experts"), job, list(Decoder(tiny.model("experts"), chunk_tokens=8).run(job)))


def test_trials_in_any_order_resume_from_the_original():
    decoder = Decoder(tiny.model("shared"))
    list(decoder.run(scoring("shared", TEXT, 3)))
    edits = [scoring("shared", TEXT[:place] + TEXT[place + 2 :], 3, trial=True) for place in (5, 30, 12)]
    assert [tiny.reused(decoder.run(job)) for job in edits] == [5, 30, 12]


def plain_influence(model, job):
    """One pass without a cache, with the bias in the mask, where transformers itself puts a `position_bias`."""
    bias, inputs = torch.zeros(len(job.ids), requires_grad=True), tiny.plain_inputs(model, job)
    decoder = model.get_decoder()
    with decoder.register_forward_pre_hook(
        lambda _, args, kwargs: (args, kwargs | {"position_bias": bias[None, None, None]}), with_kwargs=True
    ):
        chances = model(**inputs, use_cache=False).logits[0, job.first :].double().softmax(-1)
    chosen = chances[range(len(chances)), job.targets]
    return torch.autograd.grad(chosen.logit().sum(), bias)[0]


@pytest.mark.parametrize("name", [name for name in tiny.RESUMABLE if name != "gemma2"])
def test_influence_in_chunks_is_the_gradient_of_one_plain_pass(name):
    model, media = tiny.model(name), [(kind, 1) for kind in tiny.kinds(name)]
    decoder, job = Decoder(model, chunk_tokens=8), scoring(name, [*TEXT[:9], *media, *TEXT[:14]], 5, influence=True)
    for _ in range(2):  # Cold, and resumed
        *events, estimate = decoder.run(job)
        assert_plain(model, job, events)
        np.testing.assert_allclose(estimate.values, plain_influence(model, job), atol=2e-3)
        assert np.abs(estimate.values).max() > 0.1


@pytest.mark.needs_hardware(cpu.can_pack(), reason="oneDNN has no bfloat16 on this processor.")
def test_influence_passes_through_packed_weights(tmp_path, monkeypatch):
    tiny.model("llama", torch.bfloat16).save_pretrained(tmp_path)
    job = scoring("llama", TEXT, 3, influence=True)
    *_, plain = Decoder(tiny.model("llama", torch.bfloat16)).run(job)
    monkeypatch.setattr(cpu, "_TINY_BYTES", 0)
    *_, packed = Decoder(AutoModelForCausalLM.from_pretrained(tmp_path).requires_grad_(False)).run(job)
    assert isinstance(packed, Influence)
    np.testing.assert_allclose(packed.values, plain.values, atol=0.05 * np.abs(plain.values).max())


@pytest.mark.parametrize("name", ["recurrent", "gemma2"])
def test_a_model_without_an_estimate_says_why(name):
    with pytest.raises(PlaygroundError, match="kind of attention"):
        list(Decoder(tiny.model(name)).run(scoring(name, TEXT, 3, influence=True)))


def test_a_request_reads_only_up_to_its_span_and_refuses_a_bad_one():
    prompt = render(media.asking("Look:", media.picture(), "What is this?"), load("pocket"))
    start, ids = prompt.attachments[0].start, prompt.ids.tolist()
    job = ScoreJob.of(ScoreRequest(prompt=prompt, span=range(2, 4)))
    assert (job.ids, job.targets, job.media) == (ids[:3], ids[2:4], [])
    job = ScoreJob.of(ScoreRequest(prompt=prompt, continuation=[7, 8]))
    assert (job.ids, job.targets, len(job.media)) == ([*ids, 7], [7, 8], 1)
    for span, message in [(None, "nothing"), (range(2), "nothing"), (range(start + 1, len(ids)), "inside media")]:
        with pytest.raises(PlaygroundError, match=message):
            ScoreJob.of(ScoreRequest(prompt=prompt, span=span))
    with pytest.raises(PlaygroundError, match="context of 8,192"):
        ScoreJob.of(
            ScoreRequest(
                prompt=render(Conversation(messages=[{"role": "user", "content": "a"}]), load("pocket")),
                continuation=[7] * 8192,
            )
        )
