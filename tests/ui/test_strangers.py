"""What the server enforces, whatever a page shows. Every request here goes to the test's own server."""

import json
import socket

import pytest

from playground.chat.tools import declare
from playground.ui.input_file import InputFile
from scripts.client import JSON_HEADERS, Tab, card, desk
from tests import reference
from tests.scripted import Scripted
from tests.serving import serving

PROXY = {"X-Forwarded-For": "203.0.113.7"}
CALLED = []


def secret():
    """Private."""
    CALLED.append(True)
    return "yes"


@pytest.fixture(scope="module")
def server():
    engine = Scripted()
    limits = {"max_new_tokens": 20, "max_prompt_tokens": 200, "max_upload_bytes": 1_000_000}
    with serving(model="pocket", functions={"secret": secret}, engines={"pocket": engine}, **limits) as url:
        yield url, engine


@pytest.fixture
def stranger(server):
    return Tab(server[0], PROXY)


@pytest.mark.parametrize(
    "headers",
    [PROXY, {"Forwarded": "for=x"}, {"Host": "abc.example"}, {"Host": "localhost:1"}, {"Origin": "http://abc.example"}],
)
def test_any_sign_of_a_relay_or_another_site_makes_a_visitor(server, headers):
    assert Tab(server[0]).call("boot")["trusted"]
    assert not Tab(server[0], headers).call("boot")["trusted"]


@pytest.mark.parametrize("config", [{"loopback": False}, {"public": True}])
def test_on_a_public_address_everybody_is_a_visitor(config):
    with serving(model="pocket", **config) as url:
        assert not Tab(url).call("boot")["trusted"]


def test_a_file_that_was_served_on_loopback_stays_private():
    with serving(model="pocket", file=InputFile.served([{"role": "user", "content": "Private"}])) as url:
        assert "Private" in Tab(url).post("served").text
        assert Tab(url, PROXY).post("served").status_code == 400


def test_a_public_playground_shows_neither_the_file_nor_the_models_folder():
    folder = str(reference.folder())
    with serving(model=folder, public=True, file=InputFile.served([{"role": "user", "content": "Private"}])) as url:
        tab, asked = Tab(url), desk(card("Hi"))
        boot = tab.call("boot")
        name = boot["default_model"]
        assert boot["file"] is None and tab.post("served").status_code == 400
        assert tab.call("model", model=name)["name"] == name
        answers = [
            tab.post("boot"),
            tab.post("model", model=name),
            tab.post("model", model="another"),
            tab.post("start", kind="reply", desk=asked),
            tab.post("compare", other_model=name, desk=asked),
            *(tab.post("export", key=key, desk=asked) for key in boot["exports"]),
        ]
        assert not [each.text for each in answers if str(reference.folder().parent) in each.text]


def test_only_the_operators_models_and_templates(server, stranger):
    folder, asked = str(reference.folder()), desk(card("Hi"))
    for route, body in [("model", {"model": folder}), ("compare", {"other_model": folder, "desk": asked})]:
        assert "offers only pocket" in stranger.post(route, **body).text
        assert "opens no folders" in Tab(server[0]).post(route, **body).text
    assert "cannot submit templates" in stranger.post("compare", desk=asked, template="x").text
    smuggled = desk(card("Hi"), rest=json.dumps({"chat_template": "{{ 6 * 7 }}"}))
    assert "42" not in stranger.call("stream", desk=smuggled, text=True)["text"]


def test_the_operators_functions_run_for_the_operator_alone(server, stranger):
    url, engine = server
    asked = desk(card("Hi"), tools=[{"text": json.dumps(declare(secret).root), "answer": "function"}])
    call = "<|tool_call>call:secret{}<tool_call|><|tool_response>"
    engine.say(call, call, "Done<turn|>")
    assert "secret" not in json.dumps(stranger.call("boot"))
    assert stranger.post("answer", desk=asked, call={"name": "secret"}).status_code == 400
    assert "Waiting for the result" in list(stranger.run(asked))[-1]["reply"]["pause"]
    assert not CALLED
    assert "Done" in list(Tab(url).run(asked))[-1]["reply"]["html"] and CALLED


def test_runs_are_capped_and_keep_their_caches_apart(server, stranger):
    url, engine = server
    engine.say("a " * 99, "b<turn|>")
    assert sum(len(each["tokens"]) for each in stranger.run(desk(card("Hi"), settings={"max_tokens": 999}))) == 20
    list(Tab(url, PROXY).run(desk(card("Hi"))))
    assert len({"", *(request.visitor for request in engine.requests)}) == 3
    assert "up to 200 tokens" in stranger.post("start", kind="reply", desk=desk(card("9" * 300))).text


def test_nobody_can_name_anothers_cards_or_uploads(server, stranger):
    mine = card("Private") | {"parts": [{"type": "image", "url": "key"}]}
    stranger.post("stream", desk=desk(mine), media={"key": "data:image/png;base64,AAAA"})
    other = Tab(server[0], PROXY)
    assert stranger.post("link", desk=desk(mine["key"])).status_code == 200
    assert other.post("link", desk=desk(mine["key"])).status_code == 409
    assert other.post("link", desk=desk(mine)).status_code == 409


def test_no_path_is_read_and_no_url_fetched(server, stranger):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.png"
        for path in (f"gradio_api/file={url}", f"gradio_api/proxy={url}", f"gradio_api/file={__file__}", "monitoring"):
            assert Tab(server[0]).http.get(path).status_code == 404
        assert stranger.http.post("gradio_api/upload", files={"files": b"x"}).status_code == 404
        picture = "playground/lessons/media/red-circle.png"
        for source in ({"url": url}, {"path": picture}):
            data = json.dumps([{"role": "user", "content": [{"type": "image"} | source]}])
            assert "base64" not in stranger.http.post("page/open?tab=t", content=data).text
        for named in (url, picture):
            described = stranger.post("describe", part={"type": "image", "url": "k"}, media={"k": named})
            assert described.json()["preview"] is None
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("content", "status"),
    [
        ("x" * 1_000_001, 413),
        ("[" * 100_000, 400),
        ("null", 400),
        (json.dumps({"tab": "t", "desk": {"cards": ["k"] * 10_001}}), 400),
        (json.dumps({"tab": "t", "desk": desk(card("a\ud800"))}), 400),
        (json.dumps({"tab": "t", "desk": desk(card("a"), max_soft_tokens=3)}), 400),
        (json.dumps({"tab": "t", "desk": desk(raw_on=True, raw_is_ids=True, raw="[99999999999999999999]")}), 400),
        (json.dumps({"tab": "t", "desk": desk(card("a") | {"calls": [{"arguments": "[" * 999}]})}), 400),
    ],
    ids=range(8),
)
def test_bad_requests_get_a_message(stranger, content, status):
    response = stranger.http.post("page/stream", content=content, headers=JSON_HEADERS)
    assert response.status_code == status and response.json()["error"]
