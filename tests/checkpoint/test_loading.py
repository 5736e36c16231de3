"""Loaded checkpoints are kept, but never past a change to their files or their eviction."""

import json
import shutil
import threading
import weakref

import pytest

import playground
from playground.caching import cached_property
from playground.checkpoint import load
from playground.checkpoint.hub import POCKET_FOLDER

HELLO = [{"role": "user", "content": "Hello"}]


def copy(folder):
    return str(shutil.copytree(POCKET_FOLDER, folder, ignore=shutil.ignore_patterns("*.safetensors")))


def test_an_edited_folder_is_read_again(tmp_path):
    model = copy(tmp_path / "model")
    assert load(model) is load(model)
    assert playground.render(HELLO, model=model).text.startswith("<bos>")
    (tmp_path / "model" / "chat_template.jinja").write_text("Q: {{ messages[0].content }}")
    assert playground.render(HELLO, model=model).text == "Q: Hello"
    (tmp_path / "model" / "generation_config.json").write_text(json.dumps({"eos_token_id": 7}))
    assert load(model).declared_stop_ids == {7}
    shutil.rmtree(model)
    with pytest.raises(playground.PlaygroundError, match="no folder"):
        load(model)


def test_an_evicted_checkpoint_is_freed(tmp_path):
    first, *others = (copy(tmp_path / str(number)) for number in range(5))
    playground.render(HELLO, model=first)
    vocabulary = weakref.ref(load(first).vocabulary)
    for model in others:
        assert vocabulary() is not None
        load(model)
    assert vocabulary() is None


def test_one_slow_cached_property_holds_up_no_other_instance():
    both_inside = threading.Barrier(2, timeout=10)

    class Slow:
        @cached_property
        def value(self):
            return both_inside.wait()

    first, second = Slow(), Slow()
    other = threading.Thread(target=lambda: first.value)
    other.start()
    assert second.value in (0, 1)
    other.join()
    assert {first.value, second.value} == {0, 1}
