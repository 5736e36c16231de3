import asyncio
import base64
import logging
import socket
import threading
import traceback

import pytest

from playground.checkpoint import POCKET, load
from playground.conversation import RawPrompt
from playground.engines.servers import KEY_VARIABLE, connect, connection
from playground.errors import PlaygroundError
from tests.engines.servers.mock import serving
from tests.engines.servers.runs import ids, notices, request, run

SECRET = "s3cret-91c"
ASKED = request(RawPrompt(prompt=[2]), load(POCKET))


@pytest.fixture(params=["llamacpp", "vllm"])
def mock(request, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    with serving(request.param) as server:
        yield server


def failing(mock, script, match):
    """The IDs that came before the error."""
    mock.scripts["run"], events = script, []
    with pytest.raises(PlaygroundError, match=match):
        for event in connect(mock.url, load(POCKET)).generate(ASKED, threading.Event()):
            events.append(event)
    return ids(events)


@pytest.mark.parametrize(
    ("status", "content", "message"),
    [
        (400, {"error": {"message": "Too long."}}, r"refused the request \(HTTP 400\): Too long\.$"),
        (401, {"error": "Unauthorized"}, KEY_VARIABLE),
        (429, "", "overloaded"),
        (503, {"error": {"message": "Loading model"}}, "still loading .*Loading model"),
        (502, "<h1>Bad\ngateway</h1>", r"failed \(HTTP 502\): <h1>Bad gateway"),
        (200, "<h1>Welcome</h1>", "ended before"),
        (200, {"other": 1}, "not in the form"),
    ],
)
def test_an_answer_that_is_no_reply_is_explained(mock, status, content, message):
    assert failing(mock, lambda handler: handler.answer(status, content), message) == []


@pytest.mark.parametrize(
    ("then", "message"),
    [
        (lambda handler: None, "connection to the server broke"),
        (lambda handler: handler.end(), "stream ended before"),
        (lambda handler: handler.event({"error": {"message": "Out of memory"}}), "during the run: Out of memory"),
        (lambda handler: handler.hang(), "timed out"),
    ],
    ids=["dies", "ends early", "reports an error", "falls silent"],
)
def test_a_failure_midway_comes_after_the_tokens_that_arrived(mock, monkeypatch, then, message):
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 1)
    assert failing(mock, lambda handler: (handler.stream(400, 401), then(handler)), message) == [400, 401]


def test_an_end_that_the_server_chose_is_a_notice(mock):
    last = {"stop": True, "tokens_predicted": 1, "choices": [{"token_ids": [], "finish_reason": "length"}]}
    mock.scripts["run"] = lambda handler: (handler.stream(400), handler.event(last), handler.end())
    events = run(connect(mock.url, load(POCKET)), ASKED)
    assert ids(events) == [400]
    assert "limit of its own" in notices(events)


@pytest.mark.parametrize("headers_sent", [False, True])
def test_stop_closes_a_request_that_is_silent(mock, headers_sent):
    mock.scripts["run"] = lambda handler: (headers_sent and handler.stream(), handler.hang())
    assert list(connect(mock.url, load(POCKET)).generate(ASKED, stop=mock.waiting)) == []
    assert mock.left.wait(30)


def test_closing_the_generator_closes_the_request(mock):
    mock.scripts["run"] = lambda handler: (handler.stream(400), handler.hang())
    events = connect(mock.url, load(POCKET)).generate(ASKED, threading.Event())
    assert next(events).id == 400
    events.close()
    assert mock.left.wait(30)


def test_neither_a_redirect_nor_a_proxy_takes_the_request_elsewhere(mock, monkeypatch):
    with serving(mock.owner) as other:
        monkeypatch.setenv("http_proxy", other.url)
        monkeypatch.setenv("no_proxy", "")
        failing(mock, lambda handler: handler.answer(307, "", Location=other.url + handler.path), "redirect")
    assert not other.requests


@pytest.mark.parametrize("in_url", [False, True])
def test_a_secret_reaches_the_server_and_nothing_else(mock, monkeypatch, caplog, in_url):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv(KEY_VARIABLE, "" if in_url else f" {SECRET}\r\n")
    server = connect(mock.url.replace("//", f"//me:{SECRET}@") if in_url else mock.url, load(POCKET))
    mock.scripts["run"] = lambda handler: handler.answer(400, f"{handler.headers['Authorization']} {SECRET}")
    with pytest.raises(PlaygroundError, match="hidden") as raised:
        run(server, ASKED)
    login = base64.b64encode(f"me:{SECRET}".encode()).decode()
    sent = {headers["Authorization"] for _, headers, _ in mock.requests}
    assert sent == {f"Basic {login}" if in_url else f"Bearer {SECRET}"}
    shown = "".join([*traceback.format_exception(raised.value), caplog.text, server.label, repr(server)])
    assert SECRET not in shown and login not in shown


@pytest.mark.parametrize("form", ["{}/", "{}/v1", " {}/v1/\n", "http://{}"])
def test_a_url_as_people_type_it(mock, form):
    server = connect(form.format(mock.url.removeprefix("http://")), load(POCKET))
    assert server.label == {"llamacpp": "llama.cpp", "vllm": "vLLM 1.2.3"}[mock.owner]


@pytest.mark.parametrize(
    "url",
    ["", "ftp://127.0.0.1", "127.0.0.1:99999", "127.0.0.1:{}", "127.0.0.1/?key={}", "http://127.0.0.1:1/{}@127.0.0.1"],
)
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(PlaygroundError, match="must look like") as raised:
        connection.Connection(url.format(SECRET))
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_a_key_that_cannot_be_sent_is_refused(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, f"“{SECRET}”")
    with pytest.raises(PlaygroundError, match="Copy the key again"):
        connection.Connection("127.0.0.1")


def test_a_server_that_is_not_running_is_named():
    with socket.socket() as unheard, pytest.raises(PlaygroundError, match="cannot be reached"):
        unheard.bind(("127.0.0.1", 0))
        connect(f"127.0.0.1:{unheard.getsockname()[1]}", load(POCKET))


def test_it_works_inside_a_running_event_loop_as_in_a_notebook(mock):
    async def cell():
        return connect(mock.url, load(POCKET)).context_length

    assert asyncio.run(cell()) == 4096
