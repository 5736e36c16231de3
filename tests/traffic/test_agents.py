"""The real `openai` client, through the playground, on llama-server, Ollama and the playground itself."""

import json
from contextlib import ExitStack
from itertools import chain
from types import SimpleNamespace

import httpx
import pytest

import playground
from playground import api
from playground.cli import main
from scripts.client import Tab
from tests import reference
from tests.engines.servers import programs
from tests.serving import serving
from tests.traffic.agent import Agent, client, message_of, warnings, watching

THINK = {"chat_template_kwargs": {"enable_thinking": True}}
PLAIN_SAMPLER = {"mirostat": 0, "repeat_penalty": 1, "dynatemp_range": 0}
SETTINGS = {
    "playground": {"model": "pocket", "extra_body": THINK},
    "llama.cpp": {"model": "any name", "extra_body": THINK | PLAIN_SAMPLER},
    "ollama": {"model": "packaged", "thought_key": "reasoning", "reasoning_effort": "high", "stop": ["<eos>"]},
}
HELLO = [{"role": "user", "content": "What is 12 + 30?"}]


@pytest.fixture(scope="module")
def setups(tmp_path_factory):
    started = {}

    def start(name):
        server, file = None, tmp_path_factory.mktemp("traffic") / "steps.jsonl"
        if name == "llama.cpp":  # It parses Gemma's calls only if it recognises Google's own template.
            template = reference.folder() / "chat_template.jinja"
            server = stack.enter_context(programs.running(programs.llama_server("--chat-template-file", template)))
        elif name == "ollama":
            server = stack.enter_context(programs.running_ollama())
        named = "packaged" if name == "ollama" else None
        url = stack.enter_context(serving(model="pocket", server_url=server, server_model=named, record=file))
        api = client(url, programs.KEY)
        return SimpleNamespace(url=url, server=server, file=file, api=api, agent=lambda: Agent(api, **SETTINGS[name]))

    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLAYGROUND_API_KEY", programs.KEY)
        yield lambda name: started.get(name) or started.setdefault(name, start(name))


def stamp(time):
    return lambda agent: agent.messages[0].update(content=f"You are a helpful assistant. It is {time}.")


def drop_thought(agent):
    del agent.messages[-2][agent.thought_key]


def alter_call(agent):
    agent.messages[-2]["tool_calls"][0]["function"]["arguments"] = '{"city": "Oslo"}'


def alter_result(agent):
    next(each for each in agent.messages if each["role"] == "tool")["content"] = '{"sky": "…"}'


@pytest.mark.parametrize("name", SETTINGS)
def test_a_correct_agent_gets_no_warning(setups, name):
    setup = setups(name)
    with watching(setup.url, 30) as steps:
        setup.agent().run(30)
    assert warnings(steps) == {}
    groups = [step["group"] for step in steps]
    assert groups == [groups[n // 10 * 10] for n in range(30)] and len(set(groups)) == 3
    assert steps[2]["calls"] == ['get_weather({"city": "Tokyo"})'] and "Tokyo" in steps[3]["answer"]
    assert all(step["thought"] and 0 < step["first_byte_seconds"] <= step["seconds"] for step in steps)
    assert all(step["tokens"] == step["prompt_tokens"] for step in steps[::2])
    assert "A thought was stripped" in message_of(steps[2], "cache-lost")
    assert steps[-1]["context"][0][0] == "results of get_weather"
    assert sum(count for _, count in steps[-1]["context"]) == steps[-1]["tokens"]


@pytest.mark.parametrize("name", SETTINGS)
def test_each_planted_fault_is_named_at_its_step_live_and_in_the_file(setups, name, tmp_path):
    setup = setups(name)
    faults = {
        4: drop_thought,
        8: alter_call,
        11: stamp("09:41"),
        15: stamp("09:42"),
        19: lambda agent: agent.tools.reverse(),
        27: alter_result,
    }
    with watching(setup.url, 30) as steps:
        setup.agent().run(30, faults)
    expected = {4: "dropped-thought", 8: "altered-call", 15: "cache-lost", 19: "cache-lost", 27: "altered-result"}
    assert warnings(steps) == {number: {code} for number, code in expected.items()}
    assert "timestamp" in message_of(steps[14], "cache-lost") and "order" in message_of(steps[18], "cache-lost")
    (file := tmp_path / "last.jsonl").write_bytes(b"".join(setup.file.read_bytes().splitlines(True)[-30:]))
    found = {each.row: each.code for each in playground.check(file, model="pocket") if each.severity != "note"}
    assert found == expected
    assert main(["check", str(file), "--model", "pocket"]) == 1
    assert programs.KEY not in setup.file.read_text()


@pytest.mark.parametrize("name", ["llama.cpp", "ollama"])
def test_a_server_that_thinks_unasked_is_named_and_replayed(setups, name):
    setup, model = setups(name), SETTINGS[name]["model"]
    request = {"model": model, "messages": HELLO, "max_tokens": 5, "stop": ["<eos>"], "temperature": 0}
    with watching(setup.url, 1) as steps:
        counted = setup.api.chat.completions.create(**request).usage.prompt_tokens
    assert "Only the server's prompt has thinking on" in message_of(steps[0], "server-rendering")
    tab = Tab(setup.url)
    recorded = tab.call("step", number=len(tab.call("traffic")["steps"]))
    pasted = tab.http.post(f"page/open?tab={tab.name}", content=json.dumps(request)).json()
    for opened in (recorded, pasted):
        assert (opened["desk"]["think"], opened["replay"]["desk"]["think"]) == ("off", "on")
        assert opened["replay"]["same"] is False
    shown = tab.call("stream", desk=pasted["replay"]["desk"], text=True)["text"]
    assert len(playground.render({"prompt": shown}, model="pocket")) == counted
    *_, last = tab.run(pasted["replay"]["desk"])
    assert any("does not apply the request's `stop`" in each for each in last["reply"]["notices"])


def test_history_that_ollama_drops_is_named(setups):
    setup = setups("ollama")
    turns = [
        [{"role": "user", "content": f"What is {n} + 7?"}, {"role": "assistant", "content": "?"}] for n in range(40)
    ]
    request = {"model": "packaged", "messages": [*chain(*turns), *HELLO], "think": False}
    with watching(setup.url, 1) as steps:
        options = {"num_ctx": 256, "num_predict": 2, "stop": ["<eos>"]}
        streamed = httpx.post(f"{setup.url}api/chat", json=request | {"options": options}, trust_env=False)
    got = json.loads(streamed.text.splitlines()[-1])["prompt_eval_count"]
    assert "dropped-history" in warnings(steps)[1] and got <= 256
    assert f"of 41 user messages, and {got} tokens" in message_of(steps[0], "dropped-history")
    tab = Tab(setup.url)
    as_server = tab.call("step", number=len(tab.call("traffic")["steps"]))["replay"]["desk"]
    assert as_server["raw_on"] and len(playground.render({"prompt": as_server["raw"]}, model="pocket")) == got


@pytest.mark.parametrize("name", ["llama.cpp", "ollama"])
def test_responses_and_models_pass_through(setups, name):
    setup = setups(name)
    ours, theirs = (each.models.list().data for each in (setup.api, client(f"{setup.server}/", programs.KEY)))
    assert sorted(ours, key=repr) == sorted(theirs, key=repr)  # Ollama lists models of one age in any order.
    with watching(setup.url, 1) as steps:
        response = setup.api.responses.create(model=SETTINGS[name]["model"], input="Hi", max_output_tokens=16)
    assert steps[0]["preview"] == "Hi" and "/v1/responses" in message_of(steps[0], "not-compared")
    assert f"counted {response.usage.input_tokens} prompt tokens" in message_of(steps[0], "server-count")


def test_the_playgrounds_own_reply_is_that_of_run(setups):
    turn = api.run(HELLO, model="pocket", think=True, temperature=0)
    agent = setups("playground").agent()
    agent.messages, agent.tools = HELLO, []
    expected = {"role": "assistant", "content": turn.replies[-1].content, "reasoning_content": turn.replies[-1].thought}
    assert agent.ask(streamed=True) == agent.ask(streamed=False) == expected
