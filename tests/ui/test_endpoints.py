"""The verbs through the real gradio_client and MCP client, against the command line."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gradio as gr
import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from playground import limits
from playground.cli import main
from playground.engines import EngineChooser
from playground.errors import PlaygroundError
from playground.ui.app import launch
from playground.ui.config import ServerConfig
from tests import media
from tests.scripted import WAIT, Scripted
from tests.serving import eventually, free_port, serving

ASKED = [{"role": "user", "content": "What is 8 + 5?"}]
QUESTION, ANSWERED = json.dumps(ASKED), json.dumps([*ASKED, {"role": "assistant", "content": "8 + 5 = 13."}])
CALL = '<|tool_call>call:read{path:<|"|>notes.txt<|"|>}<tool_call|>'
VISITOR = {"X-Forwarded-For": "127.0.0.2"}


@pytest.fixture(scope="module")
def url():
    with serving(model="pocket", max_prompt_tokens=60, max_new_tokens=3) as url:
        yield url


def caller(url, headers=None):
    client = Client(url, headers=headers, verbose=False, analytics_enabled=False)
    return lambda verb, *arguments, **named: json.loads(client.predict(*arguments, api_name=f"/{verb}", **named))


@pytest.fixture(scope="module")
def operator(url):
    return caller(url)


@pytest.fixture(scope="module")
def visitor(url):
    return caller(url, VISITOR)


def over_mcp(url, use, headers=None):
    async def connected():
        async with (
            httpx.AsyncClient(headers=headers, follow_redirects=True, timeout=120) as http,
            streamable_http_client(f"{url}gradio_api/mcp/", http_client=http) as (reader, writer, _),
            ClientSession(reader, writer) as session,
        ):
            await session.initialize()
            return await use(session)

    return asyncio.run(connected())


@pytest.mark.parametrize(
    ("verb", "text", "named", "options"),
    [
        ("render", QUESTION, {"think": True}, "--model pocket --think --format json"),
        ("check", "<bos><bos>Hello", {}, "--model pocket --json"),
        ("check", f'{{"messages": {ANSWERED}}}\n{{"messages": 5}}', {}, "--model pocket --json"),
        ("parse", CALL, {}, "--json"),
        ("run", QUESTION, {"temperature": 0}, "--model pocket --temperature 0 --json"),
        ("why", ANSWERED, {"span": "13"}, "--model pocket --span 13 --json"),
    ],
)
def test_both_clients_get_the_commands_json(url, operator, verb, text, named, options, tmp_path, capsys):
    (tmp_path / "input").write_text(text)
    main([verb, str(tmp_path / "input"), *options.split()])

    def rounded(text):
        return json.loads(text, parse_float=lambda number: round(float(number), 2)) | {"remarks": None}

    expected = rounded(capsys.readouterr().out)
    assert rounded(json.dumps(operator(verb, text, **named))) == expected
    assert rounded(over_mcp(url, lambda mcp: mcp.call_tool(verb, {"text": text} | named)).content[0].text) == expected


def test_diff_and_the_list_of_tools(url, operator):
    assert operator("diff", QUESTION, QUESTION)["same"]
    [difference] = operator("diff", QUESTION, QUESTION.replace("8", "9"))["differences"]
    assert (difference["left"]["text"], difference["right"]["text"]) == ("8", "9")
    tools = over_mcp(url, lambda mcp: mcp.list_tools()).tools
    assert [tool.name for tool in tools] == ["render", "check", "parse", "diff", "run", "why"]
    assert all(tool.description and tool.inputSchema["properties"]["text"]["description"] for tool in tools)


def test_no_path_and_no_url_is_read(url, operator, tmp_path):
    fetched = []

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.path)
            self.send_error(404)

    (tmp_path / "secret.json").write_text(QUESTION)
    (tmp_path / "a.png").write_bytes(media.saved(media.noise(8, 8)))
    assert "".join(each["text"] for each in operator("render", str(tmp_path / "secret.json"))["tokens"]).endswith(
        ".json"
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{files.server_port}/a.png"
        parts = [{"type": "image", "path": str(tmp_path / "a.png")}, {"type": "video", "url": address}]
        remarks = " ".join(operator("render", json.dumps([{"role": "user", "content": parts}]))["remarks"])
        assert "Paths are not read" in remarks and "never fetched" in remarks
        file = {"path": address, "meta": {"_type": "gradio.FileData"}}
        for route, body in (
            ("call/render", {"data": [file]}),
            ("queue/join", {"data": [[file]], "fn_index": 1, "session_hash": "a"}),
            ("mcp/", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"arguments": {"text": file}}}),
        ):
            assert httpx.post(f"{url}gradio_api/{route}", json=body).status_code == 400
        for route in ("run/render", "api/render", "call/v2/render", "upload", "component_server"):
            assert httpx.post(f"{url}gradio_api/{route}", json={"data": [file]}).status_code == 404
        files.shutdown()
    assert not fetched


@pytest.mark.parametrize(
    ("verb", "arguments", "words"),
    [
        ("run", [json.dumps([{"role": "user", "content": "a " * 80}])], "the limit is 60"),
        ("why", [ANSWERED.replace("What", "a " * 80)], "the limit is 60"),
        ("render", [QUESTION, "another/model"], "offers only pocket"),
        ("diff", [QUESTION, "", "", "another/model"], "offers only pocket"),
        ("check", ["{% for message in messages %}{{ message.content }}{% endfor %}"], "cannot submit templates"),
        ("check", [f'{{"messages": {ANSWERED}}}\n' * (limits.VISITOR_ROWS + 1)], "Too many rows"),
        ("render", [5], "5 is not a valid argument"),
        ("run", [ANSWERED], "asks for no reply"),
    ],
)
def test_a_visitor_is_refused_with_the_cause(visitor, verb, arguments, words):
    with pytest.raises(AppError, match=words):
        visitor(verb, *arguments)


def test_a_visitors_runs_are_capped_and_wait_their_turn(url, visitor):
    with ThreadPoolExecutor(8) as threads:
        runs = list(threads.map(lambda _: visitor("run", QUESTION, max_tokens=50), range(8)))
    assert [len(each["ids"]) for each in runs] == [3] * 8
    result = over_mcp(url, lambda mcp: mcp.call_tool("run", {"text": QUESTION, "max_tokens": 50}), VISITOR)
    assert len(json.loads(result.content[0].text)["ids"]) == 3
    refusal = over_mcp(url, lambda mcp: mcp.call_tool("render", {"text": "a", "model": "a/b"}), VISITOR)
    assert refusal.isError and "offers only pocket" in refusal.content[0].text


def test_visitors_calls_are_counted(monkeypatch):
    monkeypatch.setattr(limits, "VISITOR_CALLS_A_MINUTE", 2)
    with serving(model="pocket") as url:
        post = lambda headers: httpx.post(f"{url}gradio_api/call/parse", json={"data": ["a", False]}, headers=headers)  # noqa: E731
        assert [post(VISITOR).status_code for _ in range(3)] == [200, 200, 429]
        assert '\\"content\\": \\"a\\"' in httpx.get(f"{url}gradio_api/call/parse/{post({}).json()['event_id']}").text


def test_a_run_ends_when_its_client_leaves():
    engine = Scripted(["Well", WAIT])
    with serving(model="pocket", engines={"pocket": engine}) as url:
        call = f"{url}gradio_api/call/run"
        event = httpx.post(call, json={"data": [QUESTION, "", None, None, None, None]}).json()["event_id"]
        with httpx.stream("GET", f"{call}/{event}"):
            eventually(lambda: engine.running)
        eventually(lambda: not engine.running)


def test_a_result_that_nobody_collects_is_dropped(monkeypatch):
    monkeypatch.setattr(limits, "UNFOLLOWED_JOB_SECONDS", 0.2)
    with serving(model="pocket") as url:
        call = f"{url}gradio_api/call/parse"
        post = lambda: httpx.post(call, json={"data": ["a", False]}).json()["event_id"]  # noqa: E731
        forgotten = post()
        for _ in range(4):
            time.sleep(0.3)
            assert "event: complete" in httpx.get(f"{call}/{post()}").text
        with httpx.stream("GET", f"{call}/{forgotten}") as late:
            assert next(late.iter_lines()) == "event: error"


def test_share_with_a_mock_of_the_tunnel(monkeypatch):
    def no_tunnel(**_):
        raise ValueError

    config, port = ServerConfig(model="pocket", engines=EngineChooser()), free_port()
    monkeypatch.setattr(gr.networking, "setup_tunnel", lambda local_port, **_: f"https://{local_port}.share.invalid")
    running = launch(config, "127.0.0.1", port, share=True)
    try:
        assert running.url == f"https://{port}.share.invalid"
        with pytest.raises(AppError, match="offers only pocket"):  # The tunnel passes the link's host on.
            caller(f"http://127.0.0.1:{port}/", {"Host": f"{port}.share.invalid"})("render", "a", "a/b")
    finally:
        running.close()
    monkeypatch.setattr(gr.networking, "setup_tunnel", no_tunnel)
    with pytest.raises(PlaygroundError, match="Could not create share link"):
        launch(config, "127.0.0.1", free_port(), share=True)
