"""Results find their calls in any order, and the OpenAI export keeps them with those calls."""

import random

import pytest

from playground.checkpoint import load
from playground.conversation import Conversation, Message, Tool, ToolCall, ToolResult, pair_results, unanswered_calls
from playground.errors import PlaygroundError
from playground.exports.openai import request_body
from playground.prompt import render


def call(name, id=None):
    return ToolCall(id=id, function={"name": name})


@pytest.mark.parametrize(
    ("calls", "results", "expected"),
    [
        ([call("f", "1"), call("f", "2")], [{"tool_call_id": "2"}, {"tool_call_id": "1"}], [1, 0]),
        ([call("f"), call("g")], [{"name": "g"}, {"name": "f"}], [1, 0]),
        ([call("f"), call("g")], [{"name": "g"}], [1]),
        ([call("f"), call("g")], [{}, {}], [0, 1]),
        ([call("f"), call("g")], [{}], [None]),
        ([call("f")], [{"name": "f"}, {"name": "f"}], [0, None]),
        ([call("f", "1"), call("g", "2")], [{"tool_call_id": "2"}, {"tool_call_id": "2"}], [1, None]),
    ],
)
def test_results_are_paired_by_id_then_name_then_order(calls, results, expected):
    assert pair_results(calls, [ToolResult(**each) for each in results]) == expected
    assert pair_results(calls, [Message(role="tool", **each) for each in results]) == expected


def test_a_result_for_the_second_call_leaves_the_first_unanswered():
    message = Message(role="assistant", tool_calls=[call("f"), call("g")], tool_responses=[{"name": "g"}])
    assert unanswered_calls(message) == [call("f")]


@pytest.mark.parametrize("seed", range(20))
def test_the_export_keeps_shuffled_results_with_their_calls(seed):
    rng = random.Random(seed)
    names = rng.sample("abcdef", rng.randint(2, 5))
    caller = Message(role="assistant", tool_calls=[call(name, rng.choice([None, f"id-{name}"])) for name in names])
    rng.shuffle(names)
    if seed % 2:
        turn = [caller, *(Message(role="tool", name=name, content=name) for name in names)]
    else:
        turn = [caller.replace(tool_responses=[{"name": name, "response": name} for name in names])]
    prompt = render(Conversation(messages=[Message(role="user", content="Go"), *turn]), load("pocket"))
    _, sent, *results = request_body(prompt)["messages"]
    called = {each["id"]: each["function"]["name"] for each in sent["tool_calls"]}
    assert [called[each["tool_call_id"]] for each in results] == [each["content"] for each in results] == names


@pytest.mark.parametrize("data", [{"function": "get_weather"}, {"name": "f"}, {"function": {"name": None}}])
def test_a_tool_needs_a_named_function(data):
    with pytest.raises(PlaygroundError, match="must have the shape"):
        Tool(data)
