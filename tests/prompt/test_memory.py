import random
import tracemalloc

import pytest

from playground.checks import check
from playground.conversation import Conversation
from scripts.benchmark import samples
from tests import reference


@pytest.mark.parametrize("count", [1, 200])
def test_a_prompt_of_256k_adds_under_200_mb_while_it_is_edited(count):
    checkpoint, messages = reference.checkpoint(), samples.chat(random.Random(count), 256_000, count)
    tracemalloc.start()
    for _ in range(15):
        messages[0]["content"] += "x"
        report = check(Conversation(messages=messages), checkpoint)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(report.prompt) > 250_000
    assert peak < 200e6
