"""The real Hub client against a mock Hub on loopback."""

import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest
from huggingface_hub import HfApi, constants

from playground.caching import Cache
from playground.checkpoint import POCKET, hub, load, loading
from playground.engines import weights
from playground.engines.local import LocalEngine
from playground.errors import PlaygroundError

COMMIT = "a" * 40
FILES = {file.name: file.read_bytes() for file in hub.POCKET_FOLDER.glob("*.j*")}
FILES |= {"model.safetensors": b"weights", "modeling.py": b"code"}
ADAPTER = {"adapter_config.json": b'{"base_model_name_or_path": "mock/model"}', "adapter_model.safetensors": b"few"}
REFUSALS = {"gated": (401, "GatedRepo"), "missing": (404, "RepoNotFound"), "gguf": (404, "EntryNotFound")}
REFUSALS |= {"private": (401, "RepoNotFound"), "down": (503, "")}


def fetch(name):
    """`load`, without the checkpoint of an earlier test."""
    with patch.object(loading, "_LOADED", Cache(1)):
        return load(name)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        self.server.requests.append(path)
        files = ADAPTER if "/mock/adapter" in path else FILES
        match path.strip("/").split("/"):
            case [_, name, "resolve", *_] if name in REFUSALS:
                self.answer(b"", REFUSALS[name][0], {"X-Error-Code": REFUSALS[name][1]})
            case [_, "broken", "resolve", _, "chat_template.jinja"]:
                self.answer(b"", 403)
            case [_, _, "resolve", _, file] if file not in files:
                self.answer(b"", 404, {"X-Error-Code": "EntryNotFound"})
            case [_, _, "resolve", _, file]:
                self.answer(files[file], 200, {"ETag": hashlib.sha1(files[file]).hexdigest(), "X-Repo-Commit": COMMIT})
            case ["api", "models", _, _, "tree", _]:
                tree = [
                    {"type": "file", "path": file, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                    for file, data in files.items()
                ]
                self.answer(json.dumps(tree).encode())
            case ["api", "models", owner, name, *_]:
                self.answer(json.dumps({"id": f"{owner}/{name}", "sha": COMMIT}).encode())
            case _:
                self.answer(b"", 404)

    do_HEAD = do_GET

    def answer(self, body, status=200, headers=None):
        self.send_response(status)
        for name, value in ((headers or {}) | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    def log_message(self, *_):
        pass


@pytest.fixture
def aim(monkeypatch, tmp_path):
    """Points the client, with an empty cache and no token, at a socket."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    for switch in ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setattr(constants, switch, True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)

    def at(listener):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")

    return at


@pytest.fixture
def server(aim):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests = []
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        aim(running.socket)
        yield running
        running.shutdown()


@pytest.fixture
def closed():
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield port


def test_an_adapter_takes_its_tokenizer_from_its_base_and_needs_the_weights_of_both(server, monkeypatch):
    monkeypatch.setattr("huggingface_hub.list_repo_files", HfApi().list_repo_files)
    adapter = fetch("mock/adapter")
    assert (adapter.base.name, adapter.template) == ("mock/model", load(POCKET).template)
    assert LocalEngine(adapter).requirements().download_bytes == len(b"few" + b"weights")
    list(weights.fetch(adapter, threading.Event()))
    assert (adapter.path / "adapter_model.safetensors").read_bytes() == b"few"
    assert (adapter.base.path / "model.safetensors").read_bytes() == b"weights"


def test_all_but_weights_and_code_is_fetched(server):
    checkpoint = fetch("mock/model")
    assert checkpoint.template == load(POCKET).template
    assert checkpoint.vocabulary.ids("Hello.") == load(POCKET).vocabulary.ids("Hello.")
    assert {file.name for file in checkpoint.path.iterdir()} == FILES.keys() - {"model.safetensors", "modeling.py"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gated", "mock/gated is gated. Accept its licence"),
        ("missing", "The Hub has no model mock/missing"),
        ("private", "if it is private, run `hf auth login`"),
        ("gguf", "has no tokenizer in transformers' format"),
        ("down", "could not be reached for mock/down .*503"),
    ],
)
def test_a_refusal_is_explained_without_a_retry(server, name, message):
    with pytest.raises(PlaygroundError, match=message):
        fetch(f"mock/{name}")
    assert len(server.requests) == (2 if name == "gguf" else 1)  # Without a tokenizer, it may yet be an adapter.


@pytest.mark.parametrize(("listens", "cause"), [(False, "refused"), (True, "timed out")])
def test_an_unreachable_or_silent_hub_is_explained(aim, closed, monkeypatch, listens, cause):
    aim(closed)
    if listens:
        monkeypatch.setattr(hub, "_PATIENCE_SECONDS", 0.2)
        closed.listen()
    with pytest.raises(PlaygroundError, match=f"could not be reached .*{cause}.* the model `pocket`"):
        fetch("mock/model")


def test_cached_files_work_offline(server, aim, closed, monkeypatch):
    online = fetch("mock/model")
    aim(closed)
    assert fetch("mock/model").path == online.path
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fetch("mock/model").template == online.template


def test_half_a_download_is_not_taken_for_a_base_model(server, aim, closed):
    with pytest.raises(PlaygroundError, match="could not be reached"):
        fetch("mock/broken")
    assert any(path.endswith(f"{COMMIT}/tokenizer_config.json") for path in server.requests)
    aim(closed)
    with pytest.raises(PlaygroundError, match="could not be reached"):
        fetch("mock/broken")


@pytest.mark.parametrize(("name", "message"), [("not a name", "is not a Hub ID"), ("./none", "no folder or file")])
def test_a_wrong_name_needs_no_request(server, name, message):
    with pytest.raises(PlaygroundError, match=message):
        fetch(name)
    assert not server.requests
