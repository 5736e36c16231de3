"""Draft and verify changes nothing but the number of passes."""

from dataclasses import replace
from itertools import islice
from random import Random

import pytest
import torch

from playground.engines.decoder import Decoder
from playground.engines.drafting import Drafter
from tests.engines import tiny

TEXT = list(range(200, 240))


def counted(model, job, decoder=None):
    """The events of a run, and how many passes reached the output."""
    passes = []
    with model.lm_head.register_forward_hook(lambda *_: passes.append(1)):
        return list((decoder or Decoder(model, chunk_tokens=8)).run(job)), len(passes)


def ids(events):
    return [token.id for token in tiny.sampled(events)]


@pytest.mark.parametrize("name", tiny.RESUMABLE)
@pytest.mark.parametrize("sampling", [{}, {"temperature": 1, "top_k": 20, "seed": 3}], ids=["greedy", "seeded"])
def test_right_and_wrong_drafts_give_the_reply_of_no_drafts(name, sampling, monkeypatch):
    model, random = tiny.model(name), Random(name)
    job = tiny.job(name, tiny.random_parts(name, random, 20), max_tokens=40, **sampling)
    with monkeypatch.context() as patch:
        patch.setattr(Drafter, "draft", lambda *_: [])
        plain, passes = counted(model, job)
    assert passes == 40
    edited = [300 if place in (14, 29) else token for place, token in enumerate(ids(plain))]
    drafted, passes = counted(model, replace(job, earlier=[edited]))
    assert ids(drafted) == ids(plain) and passes < 28
    tiny.assert_plain(model, job, drafted)


def test_a_stop_inside_a_draft_ends_the_reply_and_leaves_a_sound_prefix():
    model, job = tiny.model("shared"), tiny.job("shared", TEXT, max_tokens=30, temperature=1, seed=0)
    decoder, reply = Decoder(model), ids(Decoder(model).run(job))
    job = replace(job, earlier=[reply])
    for length in range(15, 20):
        assert ids(decoder.run(replace(job, stop_ids={reply[length - 1]}))) == reply[:length]
        stopped = decoder.run(job)
        list(islice(stopped, length))
        stopped.close()
        fork = tiny.job("shared", [*TEXT, *reply[:length], 300])
        tiny.assert_plain(model, fork, list(decoder.run(fork)))


def test_a_seeded_run_in_bfloat16_ignores_earlier_replies():
    model, job = tiny.model("llama", torch.bfloat16), tiny.job("llama", TEXT, max_tokens=20, temperature=1, seed=0)
    alone = counted(model, job)
    assert counted(model, replace(job, earlier=[ids(alone[0])])) == alone


def passes_for(reply, drafter):
    """How many passes a reply takes, and how many drafted tokens are wasted."""
    passes = wasted = done = 0
    while done < len(reply):
        draft = drafter.draft(len(reply) - done - 1)
        right = next((place for place, token in enumerate(draft) if token != reply[done + place]), len(draft))
        for token in reply[done : done + right + 1]:
            drafter.add(token)
        passes, wasted, done = passes + 1, wasted + len(draft) - right, done + right + 1
    return passes, wasted


def test_a_copy_from_the_prompt_takes_few_passes():
    text = Random(0).choices(range(1000), k=400)
    assert passes_for(text[50:350], Drafter(text, [], 1000, 0.3))[0] < 25


@pytest.mark.parametrize("letters", [4, 30])
def test_it_backs_off_where_matches_are_chance(letters):
    text = Random(0).choices(range(letters), k=3000)
    passes, wasted = passes_for(text[2000:], Drafter(text[:2000], [], 1000, 0.3))
    assert wasted < 0.3 * passes


def test_ids_that_the_model_lacks_are_never_drafted():
    drafter = Drafter(TEXT, [[*TEXT[-20:], 7, 5000, 8]], 1000, 0.3)
    assert drafter.draft(9) == [7]
