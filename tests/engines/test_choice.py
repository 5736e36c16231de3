import gc
import weakref
from dataclasses import replace

import pytest
from tokenizers import Tokenizer

from playground.checkpoint import POCKET, Vocabulary, load
from playground.engines import EngineChooser
from playground.engines.local import LocalEngine
from playground.engines.servers import KEY_VARIABLE, Server
from playground.errors import PlaygroundError
from tests import media
from tests.engines.servers.mock import serving
from tests.engines.servers.runs import ids, request, run


@pytest.fixture
def url(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    with serving("llamacpp") as server:
        yield server.url


def test_a_server_gets_every_model_but_the_spare_pocket_one(url, tmp_path):
    pocket, chooser = load(POCKET), EngineChooser(server_url=url)
    assert isinstance(chooser.choose(pocket), Server)
    assert isinstance(chooser.choose(replace(pocket, path=tmp_path), is_default=False), Server)
    assert isinstance(chooser.choose(pocket, is_default=False), LocalEngine)
    assert isinstance(EngineChooser().choose(pocket), LocalEngine)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"device": "gpu"}, "no device 'gpu'"),
        ({"device": "cpu", "server_url": "127.0.0.1"}, "Give only one"),
        ({"server_model": "gemma4"}, "--server URL"),
    ],
)
def test_a_setting_that_would_not_be_applied_is_refused(settings, message):
    with pytest.raises(PlaygroundError, match=message):
        EngineChooser(**settings)


def test_outside_a_space_nothing_is_preloaded(monkeypatch):
    monkeypatch.delenv("SPACES_ZERO_GPU", raising=False)
    checkpoints = iter([load(POCKET)])
    EngineChooser().preload(checkpoints)
    assert next(checkpoints)


def test_the_loaded_model_and_its_cache_keep_no_checkpoint_alive():
    chooser, checkpoint = EngineChooser(), replace(load(POCKET))
    asked = request(media.asking(media.picture(), media.clip(), "What is this?"), checkpoint, max_tokens=2)
    assert ids(run(chooser.choose(checkpoint), asked))
    alive = [weakref.ref(each) for each in (checkpoint, *asked.prompt.attachments)]
    del checkpoint, asked
    chooser.pool._worker.submit(gc.collect).result()
    assert [each() for each in alive] == [None] * 3
    assert chooser.pool.get(load(POCKET), "auto").prefix_cache.size


def test_a_connection_keeps_no_vocabulary_alive(url):
    vocabulary = Vocabulary(Tokenizer.from_file(str(load(POCKET).path / "tokenizer.json")))
    chooser = EngineChooser(server_url=url)
    chooser.server(replace(load(POCKET), vocabulary=vocabulary))
    alive = weakref.ref(vocabulary)
    del vocabulary
    gc.collect()
    assert alive() is None
