import random

import pytest

from playground.checks import thoughts
from playground.conversation import RawPrompt
from playground.prompt import render
from tests import reference
from tests.checks.support import call, chat, correct, model, named, result, small, user


def test_reasons():
    loop = [model(tool_calls=[call()], reasoning_content="Count."), result()]
    messages = [user(), *loop, model("14.", reasoning_content="Say it."), user(), *loop]

    def reasons(checkpoint, **switches):
        return {index: fate.reason for index, fate in thoughts(render(chat(*messages, **switches), checkpoint)).items()}

    assert reasons(small()) == {
        1: "Thought dropped: a user message comes after it.",
        3: "Thought dropped: a user message comes after it.",
        5: "Thought kept: this turn is still in its tool loop.",
    }
    assert reasons(small(), preserve_thinking=True)[1] == "Thought kept: preserve_thinking keeps those beside calls."
    assert reasons(named("gemma4_v2"))[5] == "Thought dropped: this template has no place for it."
    assert thoughts(render(RawPrompt(prompt="a"), small())) == {}


@pytest.mark.parametrize("name", reference.SMALL)
def test_a_thought_is_kept_if_transformers_prints_it(name):
    rewriting = named(name).with_template(reference.template(name) + "{{ messages[0].content | length }}")
    for seed in range(25):
        data = correct(random.Random(seed)).plain()
        held = {n: f"<{n}>" for n, message in enumerate(data["messages"]) if message.get("reasoning_content")}
        for index, thought in held.items():
            data["messages"][index]["reasoning_content"] = thought
        text = reference.apply(data, name, tokenize=False)
        for checkpoint in (named(name), rewriting):
            fates = thoughts(render(chat(*data["messages"], preserve_thinking=data["preserve_thinking"]), checkpoint))
            assert {n: fate.kept for n, fate in fates.items()} == {n: thought in text for n, thought in held.items()}
