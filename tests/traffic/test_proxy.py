"""Passing requests on, and who may send them. Every request goes to a server that the test has started."""

import gzip
import json
import queue
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import openai
import psutil
import pytest

import playground
from playground import limits
from playground.errors import PlaygroundError
from playground.traffic import recording
from playground.ui.config import ServerConfig
from scripts.client import Tab
from tests.serving import eventually, free_port, program, serving
from tests.traffic.agent import listed, message_of, warnings, watching

CHAT, ACCESS_KEY, SECRET = "v1/chat/completions", "access-key-0123456789", "sk-client-secret"
REQUEST = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
REPLY = json.dumps({"choices": [{"message": {"role": "assistant", "content": "Hello"}, "finish_reason": "stop"}]})
EVENT = b'data: {"choices": [{"delta": {"content": "Hel"}}]}\n\n'


class Handler(BaseHTTPRequestHandler):
    """Does what the request's X-Do header says. Without one, it is the recorder that asks, and there is nothing."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not (action := self.headers.get("x-do")):
            return self.whole(404, b"{}")
        self.server.seen.put(self)
        return getattr(self, action)()

    do_GET = do_DELETE = do_POST

    def whole(self, status, content, **headers):
        self.send_response(status)
        for name, value in {"content-length": len(content), "x-own": "kept", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def answer(self):
        self.whole(200, REPLY.encode())

    def compress(self):
        self.whole(200, gzip.compress(REPLY.encode(), mtime=0), **{"content-encoding": "gzip"})

    def refuse(self):
        self.whole(401, json.dumps({"error": {"message": f"Bad key: {self.headers['authorization']}"}}).encode())

    def redirect(self):
        self.whole(307, b"", location="/api/pull")

    def stay_silent(self):
        self.rfile.read(1)  # Returns when the other side has closed
        self.server.hung_up.set()

    def break_off(self):
        self.send_response(200)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(EVENT), EVENT))
        self.close_connection = True

    def stream(self):
        self.break_off()
        self.stay_silent()

    def log_message(self, *_):
        pass


@contextmanager
def fake_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.hung_up, server.url = queue.Queue(), threading.Event(), f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    file = tmp_path_factory.mktemp("proxy") / "steps.jsonl"
    with fake_server() as server, serving(model="pocket", server_url=server.url, record=file) as url:
        yield server, url, file


@pytest.fixture
def setup(both):
    both[0].seen, both[0].hung_up = queue.Queue(), threading.Event()
    return both


def http(url, action="answer", **headers):
    return httpx.Client(base_url=url, headers={"x-do": action} | headers, trust_env=False)


@pytest.mark.parametrize("action", ["answer", "compress", "refuse", "redirect"])
def test_bytes_status_and_headers_are_unchanged_both_ways(setup, action):
    server, url, _ = setup
    body = b'{ "messages" : [{"role":"user","content":"\\u00e9 %s"}],\n"model":"m"}' % (b"word " * 500)

    def exchange(root):
        sender = http(root, action, authorization=f"Bearer {SECRET}", **{"accept-encoding": "gzip, br"})
        with sender.stream("POST", f"{CHAT}?beta=true&a=%20", content=body) as response:
            seen = server.seen.get_nowait()
            sent = {name.lower(): value for name, value in seen.headers.items() if name.lower() != "connection"}
            got = {name: value for name, value in response.headers.items() if name not in ("date", "server")}
            return seen.path, seen.body, sent, response.status_code, got, b"".join(response.iter_raw())

    with watching(url, 1) as steps:
        assert exchange(url) == exchange(f"http://{server.url}/")
    assert server.seen.empty()
    assert steps[0]["answer"] == ("Hello" if action in ("answer", "compress") else "")


def test_an_event_arrives_before_the_next_is_made_and_a_hang_up_is_passed_on(setup):
    server, url, _ = setup
    with watching(url, 1) as steps:
        with http(url, "stream").stream("POST", CHAT, json=REQUEST) as response:
            assert next(chunks := response.iter_raw()) == EVENT and not server.hung_up.is_set() and chunks
        assert server.hung_up.wait(30)
    assert steps[0]["answer"] == "Hel" and "client hung up" in message_of(steps[0], "interrupted")


def test_a_hang_up_before_any_response_is_passed_on(setup):
    server, url, _ = setup
    with pytest.raises(httpx.ReadTimeout):
        http(url, "stay_silent").post(CHAT, json=REQUEST, timeout=0.5)
    assert server.hung_up.wait(30)


def test_a_stream_that_breaks_is_broken_for_the_client_too(setup):
    with watching(setup[1], 1) as steps, pytest.raises(httpx.RemoteProtocolError):
        http(setup[1], "break_off").post(CHAT, json=REQUEST)
    assert "interrupted" in warnings(steps)[1]


def test_a_body_that_cannot_be_read_is_passed_on_and_listed(setup):
    server, url, _ = setup
    bodies = [
        b"{",
        b"\xff",
        b"[" * 100_000,
        rb'{"messages": [{"role": "user", "content": "\ud83d"}]}',
        b'{"messages": 1}',
    ]
    with watching(url, len(bodies)) as steps:
        for body in bodies:
            assert http(url).post(CHAT, content=iter([body])).text == REPLY  # In chunks, with no length
            assert server.seen.get_nowait().body == body
    assert list(warnings(steps).values()) == [{"unreadable-row"}] * len(bodies)


def test_no_credential_is_stored_or_shown(setup):
    _, url, file = setup
    tools = [{"type": "mcp", "authorization": SECRET}]
    login = {"type": "function", "function": {"name": "login", "parameters": {"properties": {"password": {}}}}}
    with watching(url, 2) as steps:
        refused = http(url, "refuse", authorization=f"Bearer {SECRET}").post(f"{CHAT}?key={SECRET}", json=REQUEST)
        http(url, **{"x-api-key": SECRET}).post(CHAT, json=REQUEST | {"api_key": SECRET, "tools": [*tools, login]})
    assert SECRET in refused.text and SECRET not in file.read_text() + json.dumps(steps)
    assert json.loads(file.read_text().splitlines()[-1])["request"]["tools"][1] == login
    assert file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "request_line",
    [
        *(f"POST api/{name}" for name in ("pull", "push", "create", "copy", "blobs/sha256:0", "chat/", "tags")),
        *("DELETE api/delete", "DELETE v1/models/m", "POST v1/models/load", "GET v1/models/%2e%2e/%2e%2e/slots"),
        *("GET v1/models/m%3fx", "POST v1/load_lora_adapter", "GET slots", "POST props"),
    ],
)
def test_only_inference_and_listing_are_passed_on(setup, request_line):
    assert http(setup[1]).request(*request_line.split()).status_code == 404 and setup[0].seen.empty()


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://site.example"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"host": "site.example"},
        {"via": "a proxy"},
    ],
)
def test_visitors_and_other_sites_reach_nothing(setup, headers):
    server, url, _ = setup
    for response in (http(url, **headers).post(CHAT, json=REQUEST), http(url, **headers).get("v1/models")):
        assert response.status_code == 401 and "access-control-allow-origin" not in response.headers
    assert server.seen.empty()
    assert Tab(url, headers).post("traffic").status_code == Tab(url, headers).post("step", number=1).status_code == 403


def test_the_access_key_admits_clients_and_a_browser_and_is_never_forwarded(monkeypatch):
    monkeypatch.setenv("PLAYGROUND_API_KEY", "the-servers-key")
    with (
        fake_server() as server,
        serving(model="pocket", server_url=server.url, loopback=False, access_key=ACCESS_KEY) as url,
    ):
        for wrong in ({}, {"authorization": f"Bearer {ACCESS_KEY}x"}, {"cookie": f"playground_operator={ACCESS_KEY}"}):
            assert http(url, **wrong).post(CHAT, json=REQUEST).status_code == 401
        browser = Tab(url, {"x-do": "answer"})
        assert browser.http.get("?key=wrong").status_code == 200 and browser.post("traffic").status_code == 403
        signed_in = browser.http.get(f"?key={ACCESS_KEY}")
        assert signed_in.headers["location"] == "./" and ACCESS_KEY not in signed_in.headers["set-cookie"]
        assert browser.call("traffic")["needs_key"]
        assert browser.http.post(CHAT, json=REQUEST, headers={"origin": "http://127.0.0.1:1"}).status_code == 401
        for sender, forwarded in (
            (http(url, authorization=f"Bearer {ACCESS_KEY}"), "Bearer the-servers-key"),
            (http(url, **{"x-api-key": ACCESS_KEY}), "Bearer the-servers-key"),
            (http(url, authorization="Bearer own", **{"x-playground-key": ACCESS_KEY}), "Bearer own"),
            (browser.http, "Bearer the-servers-key"),
        ):
            assert sender.post(f"{CHAT}?key={ACCESS_KEY}", json=REQUEST).text == REPLY
            seen = server.seen.get_nowait()
            assert seen.headers["authorization"] == forwarded and "cookie" not in seen.headers
            assert ACCESS_KEY not in f"{seen.path} {seen.headers}"


def test_a_public_playground_is_closed_even_to_the_key():
    with serving(model="pocket", public=True, access_key=ACCESS_KEY) as url:
        assert http(url, authorization=f"Bearer {ACCESS_KEY}").get("v1/models").status_code == 403


def test_a_short_access_key_is_refused(monkeypatch):
    monkeypatch.setenv("PLAYGROUND_ACCESS_KEY", "1234")
    with pytest.raises(PlaygroundError, match="16 or more"):
        ServerConfig()


def test_old_steps_make_room_and_a_server_that_is_down_is_named(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, value in {"MAX_STEPS": 3, "STEPS_BYTES": 900, "MAX_STEP_BYTES": 800}.items():
        monkeypatch.setattr(limits, name, value)
    with serving(model="pocket", server_url=f"127.0.0.1:{free_port()}") as url:
        tab = Tab(url)
        for number in range(5):
            assert http(url).post(CHAT, json=REQUEST).status_code == 502
            listed(url, 1, after=number)
        http(url).post(CHAT, json=REQUEST | {"user": "x" * 800})
        eventually(lambda: tab.call("traffic")["problems"])
        assert [step["number"] for step in tab.call("traffic")["steps"]] == [3, 4, 5]
        assert "--record" in tab.post("step", number=1).text and tab.post("step", number=5).is_success
    assert not list(tmp_path.iterdir())


def test_a_recording_survives_a_crash_and_goes_on(tmp_path):
    file = tmp_path / "steps.jsonl"
    file.write_text('{"request": {"messages": [{"role": "us')  # As a power cut would leave it
    with fake_server() as server, program("--model", "pocket", "--server", server.url, "--record", file) as url:
        http(url).post(CHAT, json=REQUEST)
        listed(url, 1)
        workers = [each for each in psutil.Process().children(recursive=True) if each.ppid() != psutil.Process().pid]
        http(url).post(CHAT, json=REQUEST)
        for _ in range(20):  # Time for the step to reach the worker's pipe, though not for it to be checked
            Tab(url).call("traffic")
    psutil.wait_procs(workers, 3)
    eventually(lambda: file.read_text().count("\n") == 3)
    assert [each.row for each in playground.check(file, model="pocket") if each.code == "unreadable-row"] == [1]


def test_another_file_is_not_added_to(tmp_path):
    (file := tmp_path / "train.jsonl").write_text('{"messages": []}')
    for path, message in ((file, "not a recording"), (tmp_path / "none" / "a.jsonl", "cannot be written")):
        with pytest.raises(PlaygroundError, match=message):
            recording.prepare(path)
    assert file.read_text() == '{"messages": []}'


def test_openais_client_shows_what_a_base_url_lacks(setup):
    with pytest.raises(openai.NotFoundError, match="ends in /v1"):
        openai.OpenAI(base_url=setup[1], api_key="any").chat.completions.create(**REQUEST)
