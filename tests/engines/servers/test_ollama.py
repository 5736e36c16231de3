"""A real Ollama against a plain forward pass in transformers."""

import json
import threading
from dataclasses import replace

import httpx
import pytest
from PIL import Image
from tokenizers import Tokenizer

import playground
from playground.chat.generation import GenerationOptions
from playground.chat.tools import Toolbox
from playground.chat.turn import Turn
from playground.checkpoint import Vocabulary
from playground.conversation import RawPrompt
from playground.conversation.media import attach
from playground.engines import Sampled, Sampling
from playground.engines.local import LocalEngine
from playground.engines.servers import KEY_VARIABLE, connect, ollama
from playground.errors import PlaygroundError
from playground.prompt import render
from tests import media
from tests.engines.servers import programs
from tests.engines.servers.plain import POCKET, TOLERANCE, WEATHER, checked, expected
from tests.engines.servers.runs import asking, ids, notices, request, run, sampled

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def url():
    with pytest.MonkeyPatch.context() as patch, programs.running_ollama() as address:
        patch.delenv(KEY_VARIABLE, raising=False)
        yield address


@pytest.fixture
def server(url):
    return connect(url, POCKET, "packaged")


@pytest.fixture(params=["pocket", "packaged"])
def either(url, request):
    return connect(url, POCKET, request.param)


def constrain(monkeypatch, text):
    """Make Ollama write `text`, in quotes."""
    body = ollama.Ollama._body
    monkeypatch.setattr(ollama.Ollama, "_body", lambda *arguments: body(*arguments) | {"format": {"const": text}})


def coloured(colour):
    return attach(media.saved(Image.new("RGB", (200, 90), colour)), "a.png")[0]


@pytest.mark.parametrize(
    "document",
    [
        asking("What is 12 + 30?"),
        asking("What is 12 + 30?", enable_thinking=True),
        asking("What is the weather in Paris?", enable_thinking=True, tools=[WEATHER]),
        asking("Is {{ .System }} é🦜 text? " * 20),
    ],
    ids=["plain", "thought", "tool", "past the window"],
)
def test_a_greedy_run_is_that_of_transformers_to_its_stop_token(either, document):
    asked = request(document, POCKET, max_tokens=120)
    events = run(either, asked)
    for token, row in zip(ids(events), checked(asked, events, every_alternative=False), strict=True):
        assert row[token] > row.max() - TOLERANCE
    assert ids(events)[-1] in POCKET.stop_ids and sampled(events)[-1].probability
    assert not notices(events)


def test_a_turn_with_a_thought_and_a_tool_is_the_local_one(either):
    there, here = turns = [
        Turn(
            document=asking("What is the weather in Paris?", enable_thinking=True, tools=[WEATHER]),
            checkpoint=POCKET,
            engine=engine,
            options=GenerationOptions(sampling=Sampling(temperature=0, max_tokens=120)),
            toolbox=Toolbox(functions={"get_weather": lambda city: {"city": city, "sky": "fog", "temperature": 9}}),
        )
        for engine in (either, LocalEngine(POCKET))
    ]
    for turn in turns:
        list(turn)
    assert there.replies[0].thought and there.replies[0].tool_calls and "fog" in there.replies[1].content
    assert [each.ids for each in there.rounds] == [each.ids for each in here.rounds]


def test_a_fork_goes_on_from_another_token(server):
    asked = request(asking("What is 12 + 30?"), POCKET)
    reply = sampled(run(server, asked))
    fork = replace(asked, continuation=[reply[0].id, reply[1].alternatives[1].id])
    events = run(server, fork)
    checked(fork, events)
    assert not notices(events)


def test_a_fork_inside_a_character_is_refused(server):
    with pytest.raises(PlaygroundError, match="only part of a character"):
        run(server, request(asking("Hello"), POCKET, continuation=POCKET.vocabulary.ids("So 🦜")[:-2]))


def test_sampling_is_ours_and_not_the_modelfiles_and_a_seed_repeats(server):
    asked = request(asking("Hello"), POCKET, temperature=4, top_k=5, seed=1, max_tokens=12)
    events = run(server, asked)
    ranks = [
        (row > row[token] * 1.1).sum()
        for token, row in zip(ids(events), checked(asked, events, every_alternative=False), strict=True)
    ]
    assert 0 < max(ranks) < 5
    assert ids(run(server, asked)) == ids(events)


def test_samples_are_the_replies_of_their_seeds(server):
    asked = request(asking("Hello"), POCKET, temperature=4, top_k=5, max_tokens=6)
    events = sampled(run(server, replace(asked, seeds=[1, 2])))
    alone = [ids(run(server, replace(asked, sampling=asked.sampling.with_seed(seed)))) for seed in (1, 2)]
    assert [[each.id for each in events if each.sample == sample] for sample in range(2)] == alone


def test_the_bytes_of_a_character_get_their_ids_and_probabilities(server, monkeypatch):
    constrain(monkeypatch, "🦜水é")
    asked = request(asking("Hello"), POCKET)
    events = sampled(run(server, asked))[:-1]
    assert ids(events) == POCKET.vocabulary.ids('"🦜水é"')
    for event, row in zip(events, expected(asked, events), strict=True):
        assert event.probability == pytest.approx(row[event.id].item(), rel=0.1)


@pytest.mark.parametrize(
    "document",
    [
        asking("Is <turn|> text?", sanitize_control_tokens=True),
        RawPrompt(prompt=[2, *POCKET.vocabulary.ids("t"), *POCKET.vocabulary.ids("h")]),
    ],
    ids=["a spelt control token", "IDs that no text gives"],
)
def test_a_prompt_that_ollama_reads_as_other_tokens_is_a_notice(either, document):
    asked = request(document, POCKET, max_tokens=1)
    theirs = POCKET.vocabulary.ids(asked.prompt.text)
    position = next(index for index, token in enumerate(asked.ids) if token != theirs[index])
    assert f"from token {position} on" in notices(run(either, asked))


def test_a_bos_that_ollama_adds_unasked_is_a_notice(url):
    asked = request(RawPrompt(prompt="a b"), POCKET, max_tokens=1)
    assert "from token 0 on" in notices(run(connect(url, POCKET, "pocket"), asked))


def test_a_reply_that_ollama_breaks_off_for_repeating_is_explained(server, monkeypatch):
    constrain(monkeypatch, "7" * 50)
    with pytest.raises(PlaygroundError, match="repeats 30 times"):
        run(server, request(asking("Hello"), POCKET, max_tokens=100))


def test_a_full_context_is_named_and_nothing_is_dropped_to_fit(url):
    with pytest.raises(PlaygroundError, match=r"context of 1,024 tokens is full.*OLLAMA_CONTEXT_LENGTH"):
        run(connect(url, POCKET, "pocket"), request(asking("a b " * 1000), POCKET))


def test_stop_ends_the_run_and_leaves_the_server_free(server):
    asked, stop, count = request(asking("Hello"), POCKET, temperature=50, seed=0, max_tokens=900), threading.Event(), 0
    for event in server.generate(asked, stop):
        if isinstance(event, Sampled):
            count += 1
            stop.set()
    assert 1 <= count <= 8
    assert ids(run(server, request(asking("Hello"), POCKET)))


@pytest.mark.parametrize("colour", ["red", "blue"])
def test_it_sees_a_picture_in_its_place(server, colour):
    asked = request(media.asking(coloured(colour), "What colour is this?", max_soft_tokens=280), POCKET)
    events = run(server, asked)
    assert colour in POCKET.vocabulary.decode(ids(events))[0].lower()
    assert notices(events).startswith("Unverified") and "the one shown" not in notices(events)


def test_another_budget_than_ollamas_is_a_notice(server):
    asked = request(media.asking(coloured("red"), "and", coloured("blue"), max_soft_tokens=70), POCKET, max_tokens=1)
    theirs = render(asked.prompt.document.replace(max_soft_tokens=280), POCKET)
    assert f"has {len(theirs)} tokens, and the one shown has {len(asked.prompt)}" in notices(run(server, asked))


@pytest.mark.parametrize(
    ("model", "part", "message"),
    [
        ("pocket", coloured("red"), "takes no image input"),
        ("packaged", media.clip(), "takes no audio input"),
        ("packaged", media.video(num_frames=2), "takes no video input"),
        ("packaged", "See [img-0].", "for a picture"),
    ],
)
def test_what_it_would_drop_or_misread_is_refused(url, model, part, message):
    with pytest.raises(PlaygroundError, match=message):
        run(connect(url, POCKET, model), request(media.asking(part, "What is this?"), POCKET))


def test_a_model_must_be_named_where_there_are_several(url):
    other = replace(POCKET, name="google/gemma")
    with pytest.raises(PlaygroundError, match=r"several models.*--server-model: .*packaged:latest"):
        connect(url, other)
    with pytest.raises(PlaygroundError, match=r"no model gemma9.*pocket:latest"):
        connect(url, other, "gemma9")
    assert connect(url, other, "pocket:latest").label.startswith("Ollama 0.")


def test_a_vocabulary_with_two_tokens_swapped_is_refused(url, server):
    file = json.loads((POCKET.path / "tokenizer.json").read_text(encoding="utf-8"))
    table = file["model"]["vocab"]
    first, second = sorted(table, key=table.get)[-2:]
    table[first], table[second] = table[second], table[first]
    with pytest.raises(PlaygroundError, match=f"vocabulary is not that of .* ID {table[second]} should be"):
        connect(url, replace(POCKET, vocabulary=Vocabulary(Tokenizer.from_str(json.dumps(file)))), "packaged")


@pytest.mark.parametrize("thinking", [False, True, None])
def test_its_rendering_follows_the_switch_and_thinks_by_default(server, thinking):
    prompt = render(asking("Hello", enable_thinking=thinking is not False), POCKET)
    assert server.rendering(asking("Hello", enable_thinking=thinking)) == prompt.ids.tolist()


def test_diff_shows_the_second_bos(url):
    comparison = playground.diff(
        asking("Hello", enable_thinking=True), model="pocket", server=url, server_model="pocket"
    )
    assert comparison.right.ids.tolist() == [2, *comparison.left.ids.tolist()]


def picture_data(colour):
    return coloured(colour).url.partition(",")[2]


LONG = [{"role": role, "content": f"{number} " + "a b " * 100} for number in range(5) for role in ("user", "assistant")]
BODIES = {
    "openai": ("/v1/chat/completions", {"messages": HELLO, "tools": [WEATHER], "stream": True}),
    "openai picture": (
        "/v1/chat/completions",
        {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": coloured("red").url}}]}]},
    ),
    "own": ("/api/chat", {"messages": HELLO, "think": False}),
    "own picture": ("/api/chat", {"messages": [HELLO[0] | {"images": [picture_data("red")] * 2}]}),
    "history dropped": ("/api/chat", {"messages": [*LONG, *HELLO]}),
    "generate": ("/api/generate", {"prompt": "Hello", "system": "Be brief."}),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_clients_request_renders_to_as_many_tokens_as_ollama_then_reads(url, server, name):
    route, body = BODIES[name]
    body = body | {"model": "packaged", "max_tokens": 1, "options": {"num_predict": 1}}
    answer = httpx.post(url + route, json=body | {"stream": False}, timeout=120, trust_env=False).json()
    rendered = server.render_request(route, body)
    assert len(rendered) == answer.get("prompt_eval_count", answer.get("usage", {}).get("prompt_tokens"))
    assert "0 a b" not in POCKET.vocabulary.decode(rendered)[0]


def test_a_request_that_it_cannot_render_is_not_sent(server):
    assert server.render_request("/v1/responses", {"model": "packaged", "input": "Hello"}) is None
    with pytest.raises(PlaygroundError, match="is for pocket"):
        server.render_request("/api/chat", {"model": "pocket", "messages": HELLO})
