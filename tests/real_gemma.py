"""Opt in, since it downloads Google's weights: `pytest tests/real_gemma.py`. GEMMA_MODEL names another checkpoint."""

import os
from functools import partial

import playground
from playground.checkpoint import DEFAULT_MODEL
from playground.lessons import examples

run = partial(playground.run, model=os.environ.get("GEMMA_MODEL", DEFAULT_MODEL), temperature=0)


def test_a_thought():
    [reply] = run([{"role": "user", "content": "What is 17 + 25?"}], think=True).replies
    assert reply.thought and "42" in reply.content and not reply.problems


def test_a_tool_round():
    def get_weather(city: str):
        """Weather now (sample data).

        Args:
            city: The city.
        """
        return {"sky": "fog", "temperature": 13}

    call, answer = run(examples()["2-a-tool-round"].open(), tools=[get_weather]).replies
    assert "London" in call.tool_calls[0].arguments["city"] and "13" in answer.content


def test_an_image():
    assert "red" in run(examples()["3-a-picture"].open()).replies[-1].content.lower()


def test_audio():
    assert "high" in run(examples()["4-a-sound"].open()).replies[-1].content.lower()
