"""Samples in a batch, against the same seeds run one by one."""

import threading
from dataclasses import replace
from random import Random

import pytest
import torch

from playground.chat.generation import GenerationOptions
from playground.chat.tools import Toolbox
from playground.chat.turn import Turn
from playground.engines import Request, Sampled, Sampling, cpu, run_samples
from playground.engines.decoder import Decoder
from playground.engines.local import LocalEngine
from playground.engines.samples import in_parallel
from playground.errors import PlaygroundError
from playground.prompt import render
from tests.engines import tiny
from tests.engines.servers.plain import POCKET, WEATHER
from tests.engines.servers.runs import asking

SEEDS = [5, 6, 7, 8, 9]


def of_sample(events, sample):
    return [token for token in tiny.sampled(events) if token.sample == sample]


@pytest.mark.parametrize("name", tiny.CONFIGS)
@pytest.mark.parametrize("cache_bytes", [None, 25_000], ids=["one batch", "short of memory"])
def test_each_sample_is_its_seeds_own_reply_and_equals_a_plain_pass(name, cache_bytes, monkeypatch):
    monkeypatch.setattr(cpu, "_MANY_KEYS", 2)  # So that these short prompts are attended to once for all samples
    model, parts = tiny.model(name), tiny.random_parts(name, Random(name), 20)
    job = replace(tiny.job(name, parts, seeds=SEEDS, temperature=1, max_tokens=9), stop_ids=set(range(1700, 2048)))
    events = list(Decoder(model, chunk_tokens=8, cache_bytes=cache_bytes).run(job))
    for sample, sampling in enumerate(job.samples):
        alone = tiny.sampled(Decoder(model).run(replace(job, samples=[sampling])))
        assert [token.id for token in of_sample(events, sample)] == [token.id for token in alone]
        tiny.assert_plain(model, job, of_sample(events, sample))
    assert len({len(of_sample(events, sample)) for sample in range(5)}) > 1


def test_a_batch_takes_one_pass_a_step_and_repeats_to_the_bit_whatever_was_cached():
    model, passes = tiny.model("shared", torch.bfloat16), []
    decoder = Decoder(model, chunk_tokens=8)
    job = tiny.job("shared", range(200, 230), seeds=SEEDS, temperature=1, max_tokens=6)
    with model.lm_head.register_forward_hook(lambda *_: passes.append(1)):
        cold = tiny.sampled(decoder.run(job))
    assert (len(cold), len(passes)) == (30, 6)
    list(decoder.run(tiny.job("shared", [*range(200, 213), *range(300, 400)])))
    assert tiny.sampled(decoder.run(job)) == cold


@pytest.mark.parametrize("budget", [None, 3])
def test_turns_run_as_samples_are_the_turns_run_alone(budget):
    def turn(engine, seed):
        sampling = Sampling(temperature=1.5, seed=seed, max_tokens=60)
        return Turn(
            document=asking("What is the weather in Paris?", enable_thinking=True, tools=[WEATHER]),
            checkpoint=POCKET,
            engine=engine,
            options=GenerationOptions(sampling=sampling, thought_budget=budget),
            toolbox=Toolbox(functions={"get_weather": lambda city: {"city": city, "sky": "fog", "temperature": 9}}),
        )

    engine, together = LocalEngine(POCKET), {}
    steps = list(run_samples(engine, SEEDS[:3], lambda engine, seed: together.setdefault(seed, turn(engine, seed))))
    assert [seed for seed, _ in steps[:6]] == SEEDS[:3] * 2
    for seed, shared in together.items():
        list(alone := turn(engine, seed))
        assert [each.ids for each in shared.rounds] == [each.ids for each in alone.rounds]
        assert [each.ending for each in shared.rounds] == [each.ending for each in alone.rounds]
    assert any(len(each.rounds) > 1 for each in together.values())


def test_a_failure_reaches_every_sample_of_every_batch():
    request, stop = (
        Request(prompt=render(asking("Hi"), POCKET), sampling=Sampling(), continuation=[10**6]),
        threading.Event(),
    )

    def run(engine, seed):
        with pytest.raises(PlaygroundError, match="has no token"):
            list(engine.generate(request, stop))
        yield

    assert [seed for seed, _ in run_samples(LocalEngine(POCKET), range(20), run)] == list(range(20))


def test_requests_to_a_server_are_open_at_once_and_a_failure_ends_the_others():
    request = Request(prompt=render(asking("Hi"), POCKET), sampling=Sampling(), seeds=SEEDS)
    all_open, all_ended = threading.Barrier(5, timeout=10), threading.Barrier(5, timeout=10)

    def generate(single, stop):
        yield Sampled(id=single.sampling.seed, probability=None)
        all_open.wait()
        if single.sampling.seed == 7:
            raise PlaygroundError("Overloaded")
        if stop.wait(10):
            all_ended.wait()

    events = []
    with pytest.raises(PlaygroundError, match="Overloaded"):
        events += in_parallel(generate, request, threading.Event())
    all_ended.wait()
    assert sorted((each.sample, each.id) for each in events) == list(enumerate(SEEDS))
