"""Downloads, through the real huggingface_hub, from a small Hub on loopback."""

import errno
import hashlib
import inspect
import json
import os
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from huggingface_hub import HfApi, constants, file_download
from huggingface_hub.utils import _xet

from playground.engines import Progress, Requirements, weights
from playground.engines.job import ReplyJob
from playground.engines.local import LocalEngine
from playground.errors import PlaygroundError
from tests.engines import tiny
from tests.engines.servers.runs import asking, request, run

COMMIT = "a" * 40


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        hub, name = self.server, self.path.rpartition("/")[2]
        assert COMMIT in self.path
        listing = [{"type": "file", "path": each, "size": 0, "oid": ""} for each in hub.files]
        body = json.dumps(listing).encode() if "/tree/" in self.path else hub.files[name]
        refused = hub.gated and name.endswith(".safetensors")
        self.send_response(403 if refused else 200)
        headers = {"Content-Length": len(body), "X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(body).hexdigest()}
        for header in ({"X-Error-Code": "GatedRepo", "Content-Length": 0} if refused else headers).items():
            self.send_header(*header)
        self.end_headers()
        return b"" if refused else body

    def do_GET(self):
        hub, body = self.server, self.do_HEAD()
        if "/resolve/" in self.path:
            hub.sent.append(self.path.rpartition("/")[2])
        if hub.cut_off and self.path.endswith(hub.cut_off):
            return
        self.wfile.write(body[: len(body) // 2])
        if self.path.endswith(".safetensors"):
            hub.flowing.wait(30)
        self.wfile.write(body[len(body) // 2 :])


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A sharded model among files that it does not need, and its checkpoint as it is before the first run."""
    saved = tiny.checkpoint("llama", tmp_path / "saved", max_shard_size="300KB")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files = {file.name: file.read_bytes() for file in saved.path.iterdir()}
    server.shards = {name: len(body) for name, body in server.files.items() if name.endswith(".safetensors")}
    server.files |= {"consolidated.safetensors": b"spare", "pytorch_model.bin": b"pickle"}
    server.sent, server.gated, server.cut_off, server.flowing = [], False, None, threading.Event()
    server.flowing.set()
    snapshot = tmp_path / "cache" / "models--owner--model" / "snapshots" / COMMIT
    shutil.copytree(saved.path, snapshot, ignore=shutil.ignore_patterns("model*"))
    server.checkpoint = replace(saved, name="owner/model", path=snapshot)
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 10_000)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr("huggingface_hub.list_repo_files", HfApi(endpoint=address).list_repo_files)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.flowing.set()
    server.shutdown()
    server.server_close()


def test_the_size_is_told_first_and_only_the_shards_are_fetched(hub):
    engine, total = LocalEngine(hub.checkpoint), sum(hub.shards.values())
    assert len(hub.shards) > 1
    assert engine.requirements() == Requirements(download_bytes=total)
    assert hub.sent == ["model.safetensors.index.json"]
    events = list(weights.fetch(hub.checkpoint, threading.Event()))
    assert hub.sent[1:] == sorted(hub.shards)
    assert events == sorted(events, key=lambda event: event.done)
    assert events[-1] == Progress(stage="download", done=total, total=total)
    assert all((hub.checkpoint.path / name).read_bytes() == hub.files[name] for name in hub.shards)
    hub.gated = True  # From now on the Hub is not asked.
    assert engine.requirements() == Requirements()


def test_stop_ends_a_download_and_the_next_run_fetches_that_file_again(hub):
    hub.flowing.clear()
    stop = threading.Event()
    for event in weights.fetch(hub.checkpoint, stop):
        if event.done:
            stop.set()
    assert 0 < event.done < hub.shards[min(hub.shards)]
    hub.flowing.set()
    list(weights.fetch(hub.checkpoint, threading.Event()))
    assert hub.sent[1:] == [min(hub.shards), *sorted(hub.shards)]


def test_the_hubs_private_abort_still_ends_the_session_that_downloads_use():
    session = _xet.get_xet_session()
    assert _xet.get_xet_session() is session
    _xet.abort_xet_session()
    assert _xet.get_xet_session() is not session
    assert "get_xet_session()" in inspect.getsource(file_download.xet_get)


def test_a_full_disk_is_told_before_any_download(hub, monkeypatch):
    weights.sizes(hub.checkpoint)
    monkeypatch.setattr(weights.shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    assert "of disk" in LocalEngine(hub.checkpoint).requirements().shortage
    with pytest.raises(PlaygroundError, match="HF_HOME"):
        list(weights.fetch(hub.checkpoint, threading.Event()))
    assert not hub.shards.keys() & hub.sent


def test_a_download_that_breaks_is_explained_and_the_next_run_fetches_only_the_rest(hub, monkeypatch):
    monkeypatch.setattr(file_download, "time", SimpleNamespace(sleep=lambda seconds: None))  # Between its retries
    hub.cut_off = last = max(hub.shards)
    with pytest.raises(PlaygroundError, match=f"broke off in {last} .*Check the network"):
        list(weights.fetch(hub.checkpoint, threading.Event()))
    hub.cut_off, hub.sent = None, []
    list(weights.fetch(hub.checkpoint, threading.Event()))
    assert hub.sent == [last]
    assert (hub.checkpoint.path / last).read_bytes() == hub.files[last]


@pytest.mark.parametrize("kind", [partial(OSError, errno.ENOSPC), RuntimeError], ids=["HTTP", "Xet"])
def test_a_disk_that_fills_during_a_download_is_named(hub, monkeypatch, kind):
    weights.sizes(hub.checkpoint)
    monkeypatch.setattr(file_download, "http_get", Mock(side_effect=kind(os.strerror(errno.ENOSPC))))
    with pytest.raises(PlaygroundError, match=r"broke off in .*Free some space, or set HF_HOME"):
        list(weights.fetch(hub.checkpoint, threading.Event()))


def test_the_first_run_downloads_loads_and_answers(hub):
    asked = request(asking("Hello"), hub.checkpoint, max_tokens=3)
    events = run(LocalEngine(hub.checkpoint), asked)
    stages = [event.stage for event in events if isinstance(event, Progress)]
    assert list(dict.fromkeys(stages)) == ["download", "load", "read"]
    tiny.assert_plain(tiny.model("llama"), ReplyJob.of(asked), events)


def test_gated_weights_have_no_size_and_their_own_message(hub):
    hub.gated = True
    assert LocalEngine(hub.checkpoint).requirements() == Requirements(download_bytes=None)
    with pytest.raises(PlaygroundError, match="is gated"):
        list(weights.fetch(hub.checkpoint, threading.Event()))


def test_a_repository_of_pickles_is_refused_without_a_download(hub):
    hub.files = {"pytorch_model.bin": b"pickle"}
    with pytest.raises(PlaygroundError, match="only pickled"):
        list(weights.fetch(hub.checkpoint, threading.Event()))
    assert hub.sent == []
