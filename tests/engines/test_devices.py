"""No GPU is needed: the decision is a function of sizes, and torch's `meta` device stands in for the card."""

from dataclasses import replace
from random import Random
from types import SimpleNamespace

import pytest
import torch
from torch.overrides import TorchFunctionMode

from playground.checkpoint import POCKET, load
from playground.engines import EngineChooser, devices
from playground.engines.decoder import Decoder
from playground.engines.devices import Gpu, Placement, choose_placement
from playground.engines.network import load_model, move_model
from playground.engines.prefix import Prefix
from playground.errors import PlaygroundError
from tests.engines import tiny
from tests.engines.servers.runs import asking, ids, notices, request, run

GB = 10**9
E2B, E2B_TABLE = 10_200_000_000, 262_144 * 35 * 256 * 2
TABLE = "model.language_model.embed_tokens_per_layer.weight"


def card(free_gigabytes):
    return Gpu("cuda:0", int(free_gigabytes * GB), int(free_gigabytes * GB))


@pytest.mark.parametrize(
    ("requested", "gpu", "size", "table", "device", "table_on_cpu"),
    [
        ("auto", None, E2B, E2B_TABLE, "cpu", False),
        ("auto", card(24), E2B, E2B_TABLE, "cuda:0", False),
        ("auto", card(10.5), E2B, E2B_TABLE, "cuda:0", True),
        ("auto", card(7.4), E2B, E2B_TABLE, "cuda:0", True),
        ("auto", card(5.8), E2B, E2B_TABLE, "cpu", False),
        ("auto", card(16), 24 * GB, 0, "cpu", False),
        ("auto", card(24), 6_000_000, 0, "cpu", False),
        ("auto", Gpu("mps", 11 * GB, 11 * GB), E2B, E2B_TABLE, "mps", True),
        ("cpu", card(24), E2B, E2B_TABLE, "cpu", False),
        ("cuda", card(24), 6_000_000, 0, "cuda:0", False),
        ("cuda", card(5.8), E2B, E2B_TABLE, "cuda:0", True),
        ("cuda", card(16), 24 * GB, 0, "cuda:0", False),
    ],
)
def test_where_a_model_goes(requested, gpu, size, table, device, table_on_cpu):
    placement = choose_placement(requested, gpu, size, table)
    assert (placement.device, placement.table_on_cpu) == (device, table_on_cpu)


def test_what_is_put_on_a_gpu_unasked_fits_it_and_a_gpu_left_unused_is_explained():
    random = Random(0)
    for _ in range(500):
        size, gpu = random.randrange(GB, 60 * GB), card(random.uniform(1, 80))
        table = random.choice([0, size // 2])
        placement = choose_placement("auto", gpu, size, table)
        assert (placement.device == "cpu") == bool(placement.notice)
        if placement.device != "cpu":
            assert size - (table if placement.table_on_cpu else 0) + placement.cache_bytes < gpu.free
    assert (
        "needs 6.5 GB of GPU memory, and 5.8 GB is free" in choose_placement("auto", card(5.8), E2B, E2B_TABLE).notice
    )


@pytest.mark.parametrize("name", ["shared", "experts", "unified", "llama"])
def test_the_size_of_the_table_is_known_from_the_config(name, tmp_path):
    table = tiny.model(name).state_dict().get(TABLE, torch.empty(0))
    assert devices.table_bytes(tiny.checkpoint(name, tmp_path)) == table.nbytes


def test_weights_larger_than_the_memory_may_still_fit_a_gpu(monkeypatch):
    text = {"vocab_size_per_layer_input": 262_144, "num_hidden_layers": 35, "hidden_size_per_layer_input": 256}
    checkpoint = replace(load(POCKET), config={"text_config": text})
    monkeypatch.setattr(devices.psutil, "virtual_memory", lambda: SimpleNamespace(total=8 * GB))
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    for gpu, fits in ((card(8), True), (card(4), False), (None, False)):
        monkeypatch.setattr(devices, "find_gpu", lambda requested, gpu=gpu: gpu)
        assert (devices.memory_shortage(checkpoint, E2B, "auto") is None) == fits


class ZerosFromMeta(TorchFunctionMode):
    """A tensor on the `meta` device has no values to copy to the CPU."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function is torch.Tensor.cpu and arguments[0].is_meta:
            return torch.zeros_like(arguments[0], device="cpu")
        return function(*arguments, **options or {})


def test_only_the_table_stays_behind_and_a_pass_crosses_to_it_and_back(tmp_path):
    model = move_model(load_model(tiny.checkpoint("shared", tmp_path)), Placement("meta", table_on_cpu=True))
    assert [name for name, weight in model.named_parameters() if not weight.is_meta] == [TABLE]
    decoder = Decoder(model)
    assert decoder.label == "META and CPU, float32"
    job = tiny.job("shared", [200, ("image", 1), 201])
    picture = [(job.media[0], torch.empty(tiny.IMAGE_TOKENS, 32, device="meta"))]
    cache = Prefix(model.config, 10**6).cache
    with ZerosFromMeta():
        assert decoder.network.forward([job.ids], cache, picture).shape == (1, 1, tiny.VOCABULARY)
        assert decoder.network.forward([[200]], cache).shape == (1, 1, tiny.VOCABULARY)
    assert cache.get_seq_length() == len(job.ids) + 1


def test_a_split_model_gives_the_probabilities_of_a_plain_pass(tmp_path):
    model = move_model(load_model(tiny.checkpoint("shared", tmp_path)), Placement("cpu", table_on_cpu=True))
    job = tiny.job("shared", [200, ("image", 1), 201, ("audio", 1), 202])
    tiny.assert_plain(tiny.model("shared"), job, list(Decoder(model).run(job)))


def test_a_run_says_that_the_gpu_was_too_small(monkeypatch):
    monkeypatch.setattr(devices, "LARGE_BYTES", 0)
    monkeypatch.setattr(devices, "find_gpu", lambda requested: card(0.5))
    engine = EngineChooser().choose(load(POCKET))
    events = run(engine, request(asking("Hello"), load(POCKET)))
    assert ids(events) and "runs on the CPU" in notices(events) and engine.label.startswith("CPU")


def test_a_device_that_is_not_here_is_refused_and_never_replaced():
    with pytest.raises(PlaygroundError, match="finds no device cuda:99"):
        run(EngineChooser(device="cuda:99").choose(load(POCKET)), request(asking("Hello"), load(POCKET)))
