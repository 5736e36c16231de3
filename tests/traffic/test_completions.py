"""The playground's own chat completions, through the `openai` client, on a scripted model."""

import openai
import pytest

from playground import api
from playground.errors import PlaygroundError
from tests.scripted import WAIT, Scripted
from tests.serving import eventually, serving
from tests.traffic.agent import Agent, client, message_of, warnings, watching

ASKED = {"model": "any", "messages": [{"role": "user", "content": "Hi"}]}
CALL = '<|tool_call>call:get_weather{city:<|"|>Paris<|"|>}<tool_call|><|tool_response>'


@pytest.fixture(scope="module")
def setup():
    engine = Scripted()
    with serving(model="pocket", engines={"pocket": engine}) as url:
        yield url, client(url), engine


@pytest.mark.parametrize(
    "setting",
    [
        {"stop": ["x"]},
        {"n": 2},
        {"response_format": {"type": "json_object"}},
        {"tool_choice": "required"},
        {"parallel_tool_calls": False},
        {"presence_penalty": 0.5},
        {"logprobs": True},
        {"temperature": -1},
        {"grammar": "root ::= 'a'"},
        {"made_up": 1},
        {"chat_template_kwargs": {"made_up": True}},
    ],
    ids=str,
)
def test_a_setting_that_would_not_be_honoured_is_refused_by_name(setup, setting):
    name = next(iter(setting.get("chat_template_kwargs", setting)))
    with pytest.raises(openai.BadRequestError, match=f"`{name}`"):
        setup[1].chat.completions.create(**ASKED, extra_body=setting)


def test_a_value_out_of_range_is_refused_for_that(setup):
    with pytest.raises(openai.BadRequestError, match=r"`top_p` is 95.*from 0 to 1"):
        setup[1].chat.completions.create(**ASKED, top_p=95)


def test_neutral_settings_pass_and_the_others_reach_the_engine(setup):
    _, own, engine = setup
    engine.say("One two three four<turn|>")
    neutral = {"n": 1, "stop": None, "tool_choice": "auto", "frequency_penalty": 0, "user": "me", "logprobs": False}
    choice = own.chat.completions.create(**ASKED, **neutral, seed=7, top_p=0.5, max_completion_tokens=2).choices[0]
    [request] = engine.requests
    assert (request.sampling.seed, request.sampling.top_p, choice.finish_reason) == (7, 0.5, "length")
    assert request.ids == api.render(ASKED["messages"], model="pocket").ids.tolist()
    assert [each.id for each in own.models.list()] == ["pocket"]


@pytest.mark.parametrize(
    "written",
    [
        "<|channel>thought\nLet me see. \n<channel|> Café ☕ \n\nDone.<turn|>",
        f"I will look. {CALL}",
        "Write call:add{a:1} to add.<turn|>",
        "Before <|tool_call>call:get_weather{city:<tool_call|> after<turn|>",
        "<|tool_call>call:get_weather{city:<tool_call|><turn|>",
    ],
)
def test_a_stream_adds_up_to_the_whole_reply_and_loses_nothing(setup, written):
    _, own, engine = setup
    engine.say(written, written)
    agent = Agent(own, "pocket")
    agent.messages += ASKED["messages"]
    streamed, whole = agent.ask(streamed=True), agent.ask(streamed=False)
    for message in (streamed, whole):
        message["tool_calls"] = [call["function"] for call in message.get("tool_calls", ())]
    reply = api.parse(written)
    assert streamed == whole and whole["content"].startswith(reply.content)
    assert all(each.raw in whole["content"] for each in reply.problems) and len(whole["tool_calls"]) == len(
        reply.tool_calls
    )


@pytest.mark.parametrize("stream", [True, False])
def test_a_failure_is_an_error_and_a_hang_up_stops_the_model(setup, stream):
    _, own, engine = setup
    engine.say(["So", PlaygroundError("Out of memory.")], ["So", WAIT])
    with pytest.raises(openai.APIError, match="Out of memory"):
        list(own.chat.completions.create(**ASKED, stream=stream))
    with pytest.raises(Exception, match=r"(?i)timed out"):
        list(own.chat.completions.create(**ASKED, stream=stream, timeout=1))
    eventually(lambda: len(engine.requests) == 2 and not engine.running)


def test_a_loop_is_named_at_the_third_call(setup):
    url, own, engine = setup
    engine.say(*[CALL] * 4)
    with watching(url, 4) as steps:
        Agent(own, "pocket").run(4)
    assert warnings(steps) == {3: {"repeated-call"}, 4: {"repeated-call"}}
    assert "4 times" in message_of(steps[3], "repeated-call")
