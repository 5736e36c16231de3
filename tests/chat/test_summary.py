import threading

import pytest

from playground.chat import summary
from playground.chat.generation import Generation, GenerationOptions
from playground.checkpoint import POCKET, load
from playground.engines import Sampling
from playground.errors import PlaygroundError
from tests.scripted import Scripted


def generated(*replies, max_tokens=99):
    generation = Generation(summary.summary_prompt("Hm.", load(POCKET)))
    options = GenerationOptions(sampling=Sampling(max_tokens=max_tokens))
    list(generation.run(Scripted(*replies), options, threading.Event()))
    return generation


def test_only_a_whole_summary_is_carried_over():
    assert summary.carried_over(generated("It is nine.<turn|>")).endswith(": It is nine.")
    with pytest.raises(PlaygroundError, match="length limit"):
        summary.carried_over(generated("It is nine.<turn|>", max_tokens=2))
