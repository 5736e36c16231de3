"""A real server against a plain forward pass in transformers."""

import json
import math
import threading
from dataclasses import replace

import httpx
import pytest
from PIL import Image
from tokenizers import Tokenizer
from transformers import TopKLogitsWarper, TopPLogitsWarper

from playground.chat.generation import GenerationOptions
from playground.chat.tools import Toolbox
from playground.chat.turn import Turn
from playground.checkpoint import Vocabulary
from playground.conversation import Conversation, RawPrompt
from playground.conversation.media import attach
from playground.engines import Progress, Sampled, Sampling
from playground.engines.local import LocalEngine
from playground.engines.servers import KEY_VARIABLE, connect, llama_cpp
from playground.errors import PlaygroundError
from playground.exports import EXPORTS
from playground.prompt import render
from tests import media
from tests.engines.servers import programs
from tests.engines.servers.plain import POCKET, TOLERANCE, WEATHER, checked, expected
from tests.engines.servers.runs import asking, ids, notices, request, reused, run, sampled

HOT = 2 if programs.VLLM else 50  # vLLM takes no higher temperature.


@pytest.fixture(scope="module")
def url():
    with programs.running(programs.chosen()) as address:
        yield address


@pytest.fixture
def server(url, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, programs.KEY)
    return connect(url, POCKET)


@pytest.mark.parametrize(
    "document",
    [
        asking("What is 12 + 30?"),
        asking("What is 12 + 30?", enable_thinking=True),
        asking("What is the weather in Paris?", enable_thinking=True, tools=[WEATHER]),
        asking("Is <turn|> text? " * 30, sanitize_control_tokens=True),
        RawPrompt(prompt=[300, 301, 2, 2, 400]),
    ],
    ids=["plain", "thought", "tool", "spelt controls past the window", "IDs that no text gives"],
)
def test_a_greedy_run_is_that_of_transformers(server, document):
    asked = request(document, POCKET)
    events = run(server, asked)
    for token, row in zip(ids(events), checked(asked, events), strict=True):
        assert row[token] > row.max() - TOLERANCE
    assert len(ids(events)) == 40 or ids(events)[-1] in POCKET.stop_ids
    assert not notices(events)


def test_a_turn_with_a_thought_and_a_tool_is_the_local_one(server):
    call = '<|channel>thought\nAsk.<channel|><|tool_call>call:get_weather{city:<|"|>Paris<|"|>}<tool_call|>'
    opening = POCKET.vocabulary.ids(f"{call}<|tool_response>")
    there, here = turns = [
        Turn(
            document=asking("What is the weather in Paris?", enable_thinking=True, tools=[WEATHER]),
            checkpoint=POCKET,
            engine=engine,
            options=GenerationOptions(sampling=Sampling(temperature=0, max_tokens=40), opening=opening),
            toolbox=Toolbox(functions={"get_weather": lambda city: {"city": city, "sky": "fog", "temperature": 9}}),
        )
        for engine in (server, LocalEngine(POCKET))
    ]
    for turn in turns:
        list(turn)
    assert there.rounds[1].ids == here.rounds[1].ids != []
    assert there.document == here.document


def test_the_checkpoints_stop_token_ends_the_reply_and_is_part_of_it(url, server):
    free = ids(run(server, request(asking("Hello"), POCKET, temperature=2, seed=1)))
    stopping = replace(POCKET, generation_config={"eos_token_id": free[2]})
    events = run(connect(url, stopping), request(asking("Hello"), stopping, temperature=2, seed=1))
    assert ids(events) == free[: free.index(free[2]) + 1]


@pytest.mark.parametrize("seed", range(4))
def test_wild_sampling_keeps_every_id_and_the_models_own_probabilities(server, seed):
    asked = request(asking("Hello"), POCKET, temperature=HOT, seed=seed)
    events = run(server, asked)
    rows = checked(asked, events)
    assert any(row[token] < row.max() * 0.1 for token, row in zip(ids(events), rows, strict=True))
    assert ids(run(server, asked)) == ids(events)


@pytest.mark.parametrize("cut", [{"top_k": 3}, {"top_p": 0.01 if HOT > 2 else 0.9}])
def test_cut_offs_come_after_the_temperature(server, cut):
    warper, ranks = TopKLogitsWarper(**cut) if "top_k" in cut else TopPLogitsWarper(**cut), []
    for seed in range(4):
        asked = request(asking("Hello"), POCKET, temperature=HOT, seed=seed, max_tokens=8, **cut)
        events = run(server, asked)
        for token, row in zip(ids(events), checked(asked, events), strict=True):
            ranks.append((row > row[token] * 1.1).sum())  # Rounding may swap tokens that are nearly tied.
            assert ranks[-1] < warper(None, row.log()[None] / HOT).isfinite().sum()
    assert max(ranks) > 0


def test_a_fork_may_start_inside_a_character(server):
    asked = request(asking("Hello"), POCKET, continuation=POCKET.vocabulary.ids("So 🦜")[:-2])
    checked(asked, run(server, asked))


def test_a_prefix_is_resumed_across_connections_but_not_by_a_stranger_or_with_a_seed(url, server):
    def resumed(visitor, **sampling):
        asked = request(asking("Count these words. " * 40), POCKET, visitor=visitor, max_tokens=2, **sampling)
        return reused(run(connect(url, POCKET), asked))

    resumed("")
    assert resumed("") >= 128
    assert [resumed("a"), resumed("b"), resumed("", seed=1)] == [0, 0, 0]
    assert (resumed("a") >= 128) == bool(programs.VLLM)  # llama.cpp cannot keep visitors' prefixes apart.


def test_stop_ends_the_run_and_leaves_the_server_free(server):
    asked, stop, count = request(asking("Hello"), POCKET, temperature=HOT, seed=0, max_tokens=900), threading.Event(), 0
    for event in server.generate(asked, stop):
        if isinstance(event, Sampled):
            count += 1
            stop.set()
    assert 1 <= count <= 8
    assert ids(run(server, request(asking("Hello"), POCKET)))


def test_a_full_context_is_named_after_the_tokens_that_fitted(server):
    events = []
    with pytest.raises(PlaygroundError, match="context of 1,024 tokens is full"):
        events += server.generate(
            request(RawPrompt(prompt=[400] * 1023), POCKET, temperature=HOT, seed=0), threading.Event()
        )
    assert len(ids(events)) == 1
    with pytest.raises(PlaygroundError, match="context of 1,024 tokens is full, and the prompt takes 2,000"):
        run(server, request(RawPrompt(prompt=[400] * 2000), POCKET))


def test_a_vocabulary_with_two_tokens_swapped_is_refused(url, server):
    file = json.loads((POCKET.path / "tokenizer.json").read_text(encoding="utf-8"))
    table = file["model"]["vocab"]
    first, second = sorted(table, key=table.get)[-2:]
    table[first], table[second] = table[second], table[first]
    with pytest.raises(PlaygroundError, match=f"vocabulary is not that of .* ID {table[second]} should be"):
        connect(url, replace(POCKET, vocabulary=Vocabulary(Tokenizer.from_str(json.dumps(file)))))


def test_a_wrong_key_is_refused(url, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "another")
    with pytest.raises(PlaygroundError, match=KEY_VARIABLE):
        connect(url, POCKET)


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("tools", [None, [WEATHER]])
def test_its_own_rendering_agrees_when_the_switch_is_given(server, thinking, tools):
    messages = [{"role": role, "content": f"The {role} says é🦜."} for role in ("system", "user", "assistant", "user")]
    conversation = Conversation(messages=messages, enable_thinking=thinking, tools=tools)
    if programs.VLLM:  # It gives the template every text as a list of parts, which adds a space to the system's.
        messages[0] = media.message(messages[0]["content"], role="system")
    made = media.processed(Conversation(messages=messages, enable_thinking=thinking, tools=tools), POCKET)
    assert server.rendering(conversation) == made["input_ids"][0].tolist()


def test_a_clients_own_request_is_rendered_as_it_was_sent(server):
    messages = [{"role": "user", "content": "Hello"}]
    body = {"model": "pocket", "messages": messages, "tools": [WEATHER], "stream": True, "max_tokens": 1}
    for thinking in (True, False):
        sent = body | {"chat_template_kwargs": {"enable_thinking": thinking}}
        prompt = render(asking("Hello", tools=[WEATHER], enable_thinking=thinking), POCKET)
        assert server.render_request("/v1/chat/completions", sent) == prompt.ids.tolist()
    assert server.render_request("/v1/responses", {"input": "Hello"}) is None


def test_its_rendering_shows_its_own_default_for_thinking(server):
    prompt = render(asking("Hello", enable_thinking=not programs.VLLM), POCKET)
    assert server.rendering(asking("Hello")) == prompt.ids.tolist()


def test_its_rendering_is_as_long_as_the_prompt_of_its_chat_endpoint(url, server):
    call = {"function": {"name": "get_weather", "arguments": {"city": "Paris"}}}
    result = {"name": "get_weather", "response": {"sky": "fog"}}
    calling = {"role": "assistant", "reasoning_content": "Ask.", "tool_calls": [call], "tool_responses": [result]}
    first = media.message("Is <turn|> text?", media.picture(), media.clip(), "And the weather?")
    conversation = Conversation(messages=[first, calling], tools=[WEATHER])
    body = json.loads(EXPORTS["openai"].write(render(conversation, POCKET))) | {"max_tokens": 1}
    headers = {"Authorization": f"Bearer {programs.KEY}"}
    answer = httpx.post(f"{url}/v1/chat/completions", json=body, headers=headers, timeout=120, trust_env=False)
    assert len(server.rendering(conversation)) == answer.raise_for_status().json()["usage"]["prompt_tokens"]


@pytest.mark.parametrize("kinds", ["a", "aa", "i", "iai"])
def test_media_has_the_tokens_shown(server, kinds):
    parts = [
        media.clip(8000 * (seed + 1)) if kind == "a" else media.picture(200, 90, seed)
        for seed, kind in enumerate(kinds)
    ]
    asked = request(media.asking(*parts, "What is this?"), POCKET, continuation=POCKET.vocabulary.ids("It"))
    events = run(server, asked)
    assert ids(events) and not notices(events)
    if programs.VLLM or "i" not in kinds:  # llama.cpp's own vision code only comes close.
        checked(asked, events)


def test_the_probabilities_follow_the_picture(server):
    pictures = [attach(media.saved(Image.new("RGB", (200, 90), colour)), "a.png")[0] for colour in ("red", "blue")]
    both = [request(media.asking(picture, "What colour is this?"), POCKET) for picture in pictures]

    def distance(asked, events):
        steps = zip(sampled(events), expected(asked, events), strict=True)
        return sum(abs(math.log(told / row[token])) for event, row in steps for token, told in event.alternatives)

    for sent, other in (both, reversed(both)):
        events = run(server, sent)
        assert distance(sent, events) < distance(other, events)


if programs.VLLM:

    def test_another_budget_than_the_servers_is_a_notice(server):
        asked = request(media.asking(media.picture(), "What is this?", max_soft_tokens=140), POCKET)
        assert f"the one shown has {len(asked.prompt)}" in notices(run(server, asked))

else:

    def test_the_bytes_of_a_character_arrive_though_the_stream_skips_them(server, monkeypatch):
        monkeypatch.setitem(llama_cpp._NEUTRAL, "grammar", 'root ::= "🦜水é\u2028"')
        asked = request(asking("Hello"), POCKET)
        events = run(server, asked)
        assert POCKET.vocabulary.decode(ids(events)[:-1])[0] == "🦜水é\u2028"
        assert ids(events)[-1] in POCKET.stop_ids
        checked(asked, events)
        assert ids(run(server, request(asking("Hello"), POCKET, max_tokens=2))) == ids(events)[:2]

    def test_reading_a_prompt_shows_progress(server):
        asked = request(asking("Hello"), POCKET)
        progress = [event for event in run(server, asked) if isinstance(event, Progress)]
        assert progress[-1].done == progress[-1].total == len(asked.prompt)

    def test_plain_text_that_media_would_make_a_control_token_is_a_notice(server):
        conversation = media.asking(media.picture(), "Is <turn|> text?", sanitize_control_tokens=True)
        assert "takes text and not IDs" in notices(run(server, request(conversation, POCKET)))

    def test_another_count_of_soft_tokens_is_a_notice_and_shows_in_the_rendering(monkeypatch):
        monkeypatch.setenv(KEY_VARIABLE, programs.KEY)
        projector = programs.gguf_folder() / "mmproj.gguf"
        command = programs.llama_server("--mmproj", projector, "--image-min-tokens", "4", "--image-max-tokens", "4")
        conversation = media.asking(media.picture(96, 96), "What is this?", enable_thinking=False)
        asked = request(conversation, POCKET)
        with programs.running(command) as address:
            server = connect(address, POCKET)
            said, rendering = notices(run(server, asked)), server.rendering(conversation)
        assert f"has {len(asked.prompt) - 60} tokens, and the one shown has {len(asked.prompt)}" in said
        assert rendering.count(POCKET.controls["<|image|>"]) == 4

    def test_media_is_not_dropped_for_want_of_a_projector(monkeypatch):
        monkeypatch.setenv(KEY_VARIABLE, programs.KEY)
        with programs.running(programs.llama_server()) as address, pytest.raises(PlaygroundError, match="--mmproj"):
            run(connect(address, POCKET), request(media.asking(media.picture(), "What is this?"), POCKET))


def test_samples_are_the_replies_of_their_seeds(server):
    asked = request(asking("Hello"), POCKET, temperature=4, max_tokens=8)
    events = sampled(run(server, replace(asked, seeds=[1, 2, 3])))
    replies = [[each.id for each in events if each.sample == sample] for sample in range(3)]
    assert replies == [ids(run(server, replace(asked, sampling=asked.sampling.with_seed(seed)))) for seed in (1, 2, 3)]
    assert replies[0] != replies[1]
