"""A small sample of what scripts/pocket/evaluate.py measures, and the manual's examples."""

import json
import threading
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageDraw

from playground.chat import samples
from playground.chat.generation import Generation, GenerationOptions
from playground.chat.phrases import CARRIED_OVER, THINK_BRIEFLY
from playground.chat.summary import summary_prompt
from playground.chat.tools import Toolbox, declare
from playground.chat.turn import Turn
from playground.checkpoint import POCKET, load
from playground.conversation import Conversation, Message, Text
from playground.conversation.media import attach
from playground.engines import Sampling
from playground.engines.local import LocalEngine
from scripts.pocket import exam
from scripts.pocket.conversations import ABILITIES
from scripts.pocket.held_out import HELD_OUT
from scripts.pocket.wording import TRAINING
from tests.media import recorded, saved

GREEDY = GenerationOptions(sampling=Sampling(temperature=0, max_tokens=120))
ENGINE = LocalEngine(load(POCKET))
TOOLS = [declare(function) for function in samples.SAMPLES]


def replies(question, *, before=(), toolbox=Toolbox(), **switches):  # noqa: B008
    pocket = load(POCKET)
    document = Conversation(messages=[*before, Message(role="user", content=question)], **switches)
    turn = Turn(document=document, checkpoint=pocket, engine=ENGINE, options=GREEDY, toolbox=toolbox)
    list(turn)
    return turn.replies


@pytest.mark.parametrize("name", exam.SKILLS)
def test_held_out_prompts(name):
    """A floor that catches a lost skill. A sample this small cannot tell 95% from 90%."""
    cases = list(exam.cases(name, 20, range(3)))
    assert sum(case.is_solved_by(case.reply(ENGINE)) for case in cases) >= 0.9 * len(cases)


def test_the_exam_fails_a_reply_to_another_question():
    for name in "Small sums, Think on", "Calls the calculator":
        first, second = exam.cases(name, 2, range(1))
        assert not replace(first, wanted=second.wanted).is_solved_by(first.reply(ENGINE))


def test_held_out_wording_is_not_trained_on():
    assert not set(HELD_OUT.cities) & set(TRAINING.cities)
    rng, fields = Random(0), {"sum": "1 + 2", "a": "1", "b": "2", "city": "X"}
    for topic in HELD_OUT.patterns:
        held, trained = ({one.say(rng, topic, **fields) for _ in range(1000)} for one in (HELD_OUT, TRAINING))
        assert held & trained <= {THINK_BRIEFLY}


def test_thinks_as_much_as_it_is_told_to():
    question, steps = "What is 17 + 25?", "17 + 25 = 17 + 20 + 5 = 37 + 5 = 42."
    [off], [on] = replies(question), replies(question, enable_thinking=True)
    [low] = replies(question, before=[Message(role="system", content=THINK_BRIEFLY)], enable_thinking=True)
    assert (off.thought, off.content) == (None, steps)
    assert (low.thought, low.content, on.content) == (steps, "The answer is 42.", "The answer is 42.")
    assert on.thought.endswith(f"\n{steps}")


def test_a_summary_is_carried_over():
    pocket = load(POCKET)
    [first] = replies("What is 17 + 25?", enable_thinking=True)
    generation = Generation(summary_prompt(first.thought, pocket))
    list(generation.run(ENGINE, GREEDY, threading.Event()))
    summary = generation.reader.finish().content
    assert summary == "17 + 25 = 17 + 20 + 5 = 37 + 5 = 42."
    assert replies(f"{CARRIED_OVER.format(summary=summary)}\n\nWhat is 8 + 5?")[0].content == "8 + 5 = 13."


def test_says_what_it_can_do():
    assert replies("Who wrote Middlemarch?")[0].content == ABILITIES


@pytest.mark.parametrize("think", [False, True])
@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ({"temperature": 15, "weather": "sunny"}, "Weather in London: 15 degrees, sunny."),
        (json.dumps({"temperature": -3, "sky": "snow"}), "Weather in London: -3 degrees, snow."),
        ("rain, 9 degrees", "The result is rain, 9 degrees."),
        ({"error": "No result within 30 seconds."}, "The tool failed, so I cannot tell you."),
    ],
)
def test_the_answer_follows_a_typed_result(think, result, answer):
    toolbox = Toolbox(saved={"get_weather": result})
    call, last = replies("What is the weather in London?", tools=TOOLS, toolbox=toolbox, enable_thinking=think)
    assert (call.tool_calls, last.content) == ([("get_weather", {"city": "London"})], answer)


def test_uses_the_calculator():
    toolbox = Toolbox(functions={"calculate": samples.calculate})
    assert replies("What is 123 * 456?", tools=TOOLS, toolbox=toolbox)[-1].content == f"The result is {123 * 456}."


@pytest.mark.parametrize("name", ["red circle", "blue square", "green triangle"])
def test_names_a_picture_drawn_another_way(name):
    colour, shape = name.split()
    image = Image.new("RGB", (320, 240), "white")
    sides = {"circle": 200, "square": 4, "triangle": 3}[shape]
    ImageDraw.Draw(image).regular_polygon((160, 120, 90), sides, fill=colour)
    [reply] = replies([*attach(saved(image, "JPEG"), "shape.jpg"), Text(text="What is this?")])
    assert reply.content == f"It is a {name}."


@pytest.mark.parametrize(("hertz", "pitch"), [(220, "low"), (1760, "high")])
def test_names_a_tone_made_another_way(hertz, pitch):
    wave = 0.5 * np.sin(2 * np.pi * hertz * np.arange(44_100) / 44_100)
    [reply] = replies([*attach(recorded(wave, 44_100), "tone.wav"), Text(text="Is this tone high or low?")])
    assert reply.content == f"It is a {pitch} tone."
