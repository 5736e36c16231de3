import threading

import pytest

from playground.chat import experiments
from playground.chat.generation import Generation, GenerationOptions
from playground.checkpoint import POCKET, load
from playground.engines import Sampling
from playground.errors import PlaygroundError
from tests.scripted import Scripted

SHORT, LONG = (f"<|channel>thought\n{words}<channel|>Yes.<turn|>" for words in ("One.", "One two three four five six."))


def generated(*replies, max_tokens=99, budget=None):
    generation = Generation(experiments.summary_prompt("Hm.", load(POCKET)))
    options = GenerationOptions(sampling=Sampling(max_tokens=max_tokens), thought_budget=budget)
    list(generation.run(Scripted(*replies), options, threading.Event()))
    return generation


def test_only_a_whole_summary_is_carried_over():
    assert experiments.carried_over(generated("It is nine.<turn|>")).endswith(": It is nine.")
    with pytest.raises(PlaygroundError, match="length limit"):
        experiments.carried_over(generated("It is nine.<turn|>", max_tokens=2))


def test_thoughts_that_were_cut_are_not_compared():
    whole = experiments.averages({"low": [generated(SHORT)], "on": [generated(LONG)]})
    assert "fewer than On" in whole["low"] and "cut" not in whole["low"] + whole["on"]
    cut = experiments.averages(
        {"low": [generated(LONG, "Yes.<turn|>", budget=2)], "on": [generated(LONG, max_tokens=8)]}
    )
    assert all("1 of 1 cut short" in line and "than On" not in line for line in cut.values())
