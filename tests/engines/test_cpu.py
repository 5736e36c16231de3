from types import SimpleNamespace

import pytest
import torch

from playground.engines import cpu
from playground.engines.decoder import Decoder
from playground.engines.network import load_model
from tests.engines import tiny


@pytest.fixture(autouse=True)
def every_model_is_large(monkeypatch):
    monkeypatch.setattr(cpu, "_LEAST_BYTES", 0)


def addresses(model):
    return {name: weight.data_ptr() for name, weight in model.named_parameters()}


@pytest.mark.parametrize("name", tiny.CONFIGS)
def test_the_tuned_path_equals_a_plain_pass(name, tmp_path):
    model, job = load_model(tiny.checkpoint(name, tmp_path)), tiny.job(name, range(200, 230))
    tiny.assert_plain(tiny.model(name), job, list(Decoder(model).run(job)))
    assert torch.backends.mkldnn.enabled


def test_only_what_every_token_needs_is_copied_and_only_if_there_is_room(tmp_path, monkeypatch):
    model = load_model(tiny.checkpoint("shared", tmp_path))
    before = addresses(model)
    with monkeypatch.context() as patch:
        patch.setattr(cpu.psutil, "virtual_memory", lambda: SimpleNamespace(available=1000, total=10**12))
        cpu.align(model)
    assert addresses(model) == before
    cpu.align(model)
    moved = {name for name, address in addresses(model).items() if address != before[name]}
    assert {"model.language_model.embed_tokens.weight", "model.language_model.layers.0.mlp.up_proj.weight"} <= moved
    assert not any("tower" in name or "embed_tokens_per_layer" in name for name in moved)
    torch.testing.assert_close(model.state_dict(), tiny.model("shared").state_dict(), atol=0, rtol=0)


def test_each_product_gets_the_kernel_for_its_rows(tmp_path):
    model, seen = load_model(tiny.checkpoint("shared", tmp_path)), []
    for layer in model.get_decoder().layers[::3]:
        layer.mlp.up_proj.register_forward_hook(
            lambda _, inputs, output: seen.append((output.shape[1], torch.backends.mkldnn.enabled))
        )
    list(Decoder(model).run(tiny.job("shared", range(200, 230), max_tokens=2)))
    assert seen == [(30, True), (1, False), (1, False), (1, False)]
