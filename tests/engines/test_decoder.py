from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from random import Random

import pytest
import torch

from playground.engines import Notice, Progress, prefix
from playground.engines.decoder import Decoder
from playground.engines.network import Network, load_model
from playground.errors import PlaygroundError
from tests.engines import tiny

TEXT = list(range(200, 240))
WITH_IMAGES = [name for name in tiny.CONFIGS if tiny.kinds(name)]


def run(decoder, job):
    return list(decoder.run(job))


def edited(name, random, parts, reply):
    """The next prompt of a user who edits, cuts, replies or runs again."""
    place, new = random.randrange(1, len(parts) + 1), tiny.random_parts(name, random, random.randrange(1, 9))
    words = [token.id for token in reply if token.id >= 200]
    return random.choice([parts, parts[:place], parts[:place] + new + parts[place + 1 :], parts + words + new])


@pytest.mark.parametrize("name", tiny.RESUMABLE)
def test_every_run_of_a_random_session_equals_a_plain_pass(name):
    random, decoder = Random(name), Decoder(tiny.model(name), chunk_tokens=7)
    parts, saved = tiny.random_parts(name, random, 30), 0
    for _ in range(15):
        job = tiny.job(name, parts)
        if random.random() < 0.3:
            stopped = decoder.run(job)
            list(islice(stopped, random.randrange(6)))
            stopped.close()
        events = run(decoder, job)
        tiny.assert_plain(tiny.model(name), job, events)
        saved += tiny.reused(events)
        parts = edited(name, random, parts, tiny.sampled(events))
    assert saved > 50


@pytest.mark.parametrize("name", tiny.CONFIGS)
def test_a_saved_checkpoint_loads_and_gives_transformers_logits(name, tmp_path):
    network = Network(load_model(tiny.checkpoint(name, tmp_path)))
    job = tiny.job(name, [*TEXT[:9], *((kind, seed) for seed in (1, 2) for kind in tiny.kinds(name)), *TEXT[:9]])
    encoded = [(media, network.encode(media)) for media in job.media]
    logits = network.forward([job.ids], prefix.Prefix(network.model.config, 10**6).cache, encoded)[0, 0]
    torch.testing.assert_close(logits, tiny.plain_logits(tiny.model(name), job)[0], atol=2e-4, rtol=0)


@pytest.mark.parametrize("name", ["recurrent", "longrope"])
def test_a_model_that_cannot_resume_reads_all_each_time(name):
    decoder = Decoder(tiny.model(name), chunk_tokens=7)
    for parts in (TEXT, TEXT[:30]):
        events = run(decoder, job := tiny.job(name, parts))
        assert tiny.reused(events) == 0
        tiny.assert_plain(tiny.model(name), job, events)


def test_it_resumes_at_the_first_changed_token():
    decoder = Decoder(tiny.model("shared"), chunk_tokens=16)
    cold = run(decoder, tiny.job("shared", TEXT))
    assert [event.done for event in cold if isinstance(event, Progress)] == [0, 16, 32]
    again = run(decoder, tiny.job("shared", TEXT))
    assert (tiny.reused(cold), tiny.reused(again)) == (0, 40)
    assert tiny.sampled(again) == tiny.sampled(cold)
    reply = [token.id for token in tiny.sampled(cold)]
    assert tiny.reused(run(decoder, tiny.job("shared", [*TEXT, *reply, 300]))) == 42  # The last was never read.
    assert tiny.reused(run(decoder, tiny.job("shared", [*TEXT[:13], 300, *TEXT[14:]]))) == 13


@pytest.mark.parametrize("name", tiny.RESUMABLE)
def test_only_the_last_chunk_reaches_the_output_and_no_bit_changes(name, monkeypatch):
    model, outputs = tiny.model(name, torch.bfloat16), []
    job = tiny.job(name, tiny.random_parts(name, Random(name), 30), max_tokens=1)
    with model.lm_head.register_forward_hook(lambda *_: outputs.append(1)):
        short = run(Decoder(model, chunk_tokens=8), job)
    monkeypatch.setattr(prefix.Prefix, "without_logits", nullcontext)
    assert (short, len(outputs)) == (run(Decoder(model, chunk_tokens=8), job), 1)


@pytest.mark.parametrize("name", WITH_IMAGES)
def test_swapped_media_of_the_same_size_is_read_anew_and_encoded_once(name):
    for kind in tiny.kinds(name):
        decoder, replies, encodings = Decoder(tiny.model(name), chunk_tokens=4), [], []
        for seed, resumed in ((1, 0), (2, 11), (1, 11)):
            job = tiny.job(name, [*TEXT[:10], (kind, seed), *TEXT[:3]])
            counted = replace(
                job.media[0], tensors=lambda job=job, log=encodings: log.append(1) or job.media[0].tensors()
            )
            events = run(decoder, replace(job, media=[counted]))
            tiny.assert_plain(tiny.model(name), job, events)
            assert tiny.reused(events) == resumed
            replies.append(tiny.sampled(events)[0].probability)
        assert replies[0] == pytest.approx(replies[2], rel=1e-4) != replies[1]
        assert len(encodings) == 2


def test_a_visitor_gets_nothing_of_anothers_prefix_or_media():
    decoder, encodings = Decoder(tiny.model("shared")), []
    job = tiny.job("shared", [*TEXT, ("image", 1)])
    counted = replace(job.media[0], tensors=lambda: encodings.append(1) or job.media[0].tensors())
    counts = [tiny.reused(run(decoder, replace(job, media=[counted], visitor=visitor))) for visitor in "abab"]
    assert counts == [0, 0, len(job.ids), len(job.ids)]
    assert len(encodings) == 2


@pytest.mark.parametrize("name", ["shared", "gemma3"])
def test_a_seed_repeats_to_the_bit_in_bfloat16_whatever_was_cached(name):
    random, model = Random(name), tiny.model(name, torch.bfloat16)
    decoder, parts, saved = Decoder(model, chunk_tokens=8), tiny.random_parts(name, random, 30), 0
    for _ in range(25):
        seed = random.choice([None, 5, 5])
        job = tiny.job(name, parts, temperature=1, seed=seed)
        events = run(decoder, job)
        if seed:
            assert tiny.sampled(events) == tiny.sampled(run(Decoder(model, chunk_tokens=8), job))
            saved += tiny.reused(events)
        parts = edited(name, random, parts, [])
    assert saved > 100


def test_a_seeded_run_in_bfloat16_reuses_only_whole_cold_chunks():
    decoder = Decoder(tiny.model("shared", torch.bfloat16), chunk_tokens=8)

    def reused(parts, seed):
        return tiny.reused(run(decoder, tiny.job("shared", parts, seed=seed)))

    assert [reused(TEXT[:30], 1), reused(TEXT[:30], 2), reused(TEXT, 1)] == [0, 30, 24]
    assert [reused([*TEXT[:13], *TEXT], None), reused([*TEXT[:13], *TEXT], 1)] == [13, 8]


def test_sliding_layers_forget_the_distant_past_and_stay_exact(monkeypatch):
    monkeypatch.setattr(prefix, "_SPARE_TOKENS", 2)
    decoder, text = Decoder(tiny.model("shared"), chunk_tokens=8, cache_bytes=48_000), TEXT * 3
    for parts, resumed in ((text, 0), ([*text[:110], 300], 110), ([*text[:20], 300], 0)):
        events = run(decoder, job := tiny.job("shared", parts))
        tiny.assert_plain(tiny.model("shared"), job, events)
        assert tiny.reused(events) == resumed


def test_the_cache_stays_within_its_budget_and_forgets_the_oldest_visitor():
    decoder = Decoder(tiny.model("llama"), cache_bytes=400_000)
    for visitor in "abcde":
        run(decoder, tiny.job("llama", TEXT, visitor))
        assert 0 < decoder.prefix_cache.size <= 400_000
    run(decoder, tiny.job("llama", TEXT * 20, "too long to keep"))
    assert [tiny.reused(run(decoder, tiny.job("llama", TEXT, visitor))) for visitor in "ea"] == [40, 0]


def test_a_failed_pass_leaves_no_half_written_prefix():
    model = tiny.model("llama")
    decoder, job = Decoder(model), tiny.job("llama", TEXT)
    run(decoder, tiny.job("llama", TEXT[:20]))
    with model.model.layers[2].register_forward_pre_hook(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        run(decoder, job)
    tiny.assert_plain(model, job, run(decoder, job))


def test_it_ends_after_a_stop_token():
    decoder, job = Decoder(tiny.model("llama")), tiny.job("llama", TEXT, max_tokens=6, temperature=1, seed=0)
    ids = [token.id for token in tiny.sampled(run(decoder, job))]
    assert len(ids) == 6
    assert [token.id for token in tiny.sampled(run(decoder, replace(job, stop_ids={ids[2]})))] == ids[:3]


def test_the_checkpoints_other_settings_are_applied_or_named(monkeypatch):
    model, job = tiny.model("llama"), tiny.job("llama", TEXT)
    best, second = tiny.sampled(run(Decoder(model), job))[0].alternatives[:2]
    monkeypatch.setattr(model.generation_config, "suppress_tokens", [best.id])
    monkeypatch.setattr(model.generation_config, "repetition_penalty", 1.1)
    events = run(Decoder(model), job)
    assert isinstance(events[0], Notice)
    assert "repetition_penalty" in events[0].text
    first = tiny.sampled(events)[0]
    assert ((first.id, first.probability), first.alternatives[0]) == (second, best)


@pytest.mark.parametrize(("ids", "message"), [([], "empty"), ([5, tiny.VOCABULARY], "no token 2048"), ([-1], "-1")])
def test_a_prompt_that_the_model_cannot_read_is_refused(ids, message):
    with pytest.raises(PlaygroundError, match=message):
        run(Decoder(tiny.model("llama")), tiny.job("llama", ids))


def test_an_unknown_kind_of_media_is_refused():
    job = tiny.job("shared", [200, ("audio", 1)])
    with pytest.raises(PlaygroundError, match="takes no smell input"):
        run(Decoder(tiny.model("shared")), replace(job, media=[replace(job.media[0], kind="smell")]))
