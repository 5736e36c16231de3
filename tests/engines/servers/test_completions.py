"""The engine for any server with /v1/completions: on a real llama-server, treated as unknown, and on a scripted one."""

import math

import pytest

from playground.engines.servers import KEY_VARIABLE, connect
from playground.engines.servers.completions import Completions
from playground.engines.servers.connection import Connection
from playground.errors import PlaygroundError
from tests import media
from tests.engines.servers import programs
from tests.engines.servers.mock import serving
from tests.engines.servers.plain import POCKET, TOLERANCE, WEATHER, expected
from tests.engines.servers.runs import asking, ids, notices, request, run, sampled

ASKED = request(asking("Hello"), POCKET)


def as_unknown(url):
    return Completions(Connection(url), POCKET, {"id": "pocket"})


def test_a_real_server_gives_transformers_reply_with_one_bos_and_is_marked_unverified(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, programs.KEY)
    with programs.running(programs.llama_server("--mirostat", "0", "--dynatemp-range", "0")) as url:
        for text, stop in (("What is 12 + 30?", "<turn|>"), ("What is the weather in Paris?", "<|tool_response>")):
            asked = request(asking(text, enable_thinking=True, tools=[WEATHER]), POCKET, max_tokens=120)
            events = run(as_unknown(url), asked)
            for token, row in zip(sampled(events), expected(asked, events), strict=True):
                assert token.id == row.argmax()
                assert token.probability is None or token.probability == pytest.approx(row.max().item(), abs=TOLERANCE)
            assert ids(events)[-1] == POCKET.controls[stop] and sampled(events)[0].probability
            assert notices(events).startswith("Unverified") and "The server" not in notices(events)


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    with serving("organization_owner") as server:
        yield server


def replying(mock, *choices, usage=None, added_tokens=0):
    def script(handler):
        body = mock.requests[-1][2]
        count = len(POCKET.vocabulary.ids(body["prompt"])) + added_tokens
        if not body.get("stream"):
            return handler.answer(200, {"choices": [], "usage": {"prompt_tokens": count}})
        handler.stream()
        for choice in choices:
            handler.event({"choices": [choice]})
        handler.event({"choices": [], "usage": {"prompt_tokens": count} if usage is None else usage})
        return handler.end()

    mock.scripts["run"] = script
    return connect(mock.url, POCKET)


@pytest.mark.parametrize("added", [0, 1])
def test_the_server_reads_one_bos_whether_or_not_it_adds_one(mock, added):
    events = run(replying(mock, {"text": "", "finish_reason": "stop"}, added_tokens=added), ASKED)
    assert "<bos>" * added + mock.requests[-1][2]["prompt"] == ASKED.prompt.text
    assert "The server's prompt" not in notices(events)


def test_the_specifications_form_of_probabilities_is_read(mock):
    logprobs = {"tokens": ["a"], "token_logprobs": [-1], "top_logprobs": [{"b": -2, "a": -1, "no such token": -3}]}
    server = replying(mock, {"text": "a", "logprobs": logprobs, "finish_reason": "stop"})
    first, last = sampled(events := run(server, ASKED))
    a, b = POCKET.vocabulary.ids("a") + POCKET.vocabulary.ids("b")
    assert (first.id, first.probability) == (a, math.exp(-1))
    assert first.alternatives == [(a, math.exp(-1)), (b, math.exp(-2))]
    assert (last.id, last.probability) == (POCKET.controls["<turn|>"], None)
    assert "<turn|> is assumed" in notices(events) and "did not say which tokens" not in notices(events)


def test_bare_text_is_kept_whole_and_all_that_is_missing_is_named(mock):
    events = run(replying(mock, {"text": "So é"}, {"text": "🦜", "finish_reason": "stop"}, usage={}), ASKED)
    assert POCKET.vocabulary.decode(ids(events))[0] == "So é🦜<turn|>"
    assert {token.probability for token in sampled(events)} == {None}
    assert "did not say which tokens" in notices(events) and "did not count" in notices(events)


def test_another_count_of_the_prompt_is_told_even_if_the_reply_reaches_its_limit(mock):
    server = replying(mock, {"text": "a", "finish_reason": "length"}, usage={"prompt_tokens": 500})
    events = run(server, request(asking("Hello"), POCKET, max_tokens=1))
    assert len(ids(events)) == 1 and "The server's prompt has 500 tokens" in notices(events)


def test_a_server_that_hides_control_tokens_is_caught(mock):
    server = replying(mock, {"text": "a", "finish_reason": "stop"}, usage={"completion_tokens": 4})
    assert "wrote 4 tokens and sent 1. If it hides control tokens" in notices(run(server, ASKED))


def test_what_it_cannot_do_is_refused(mock):
    server = replying(mock, {"text": "a"})
    with pytest.raises(PlaygroundError, match="ended before"):
        run(server, ASKED)
    with pytest.raises(PlaygroundError, match="takes no media"):
        run(server, request(media.asking(media.picture(), "What is this?"), POCKET))
    with pytest.raises(PlaygroundError, match="does not show how it renders"):
        server.rendering(asking("Hello"))
