from types import SimpleNamespace

import pytest
import torch
from transformers import AutoModelForCausalLM

from playground.engines import cpu
from tests.engines import tiny


@pytest.fixture(autouse=True)
def every_model_is_large(monkeypatch):
    monkeypatch.setattr(cpu, "_LEAST_BYTES", 0)


def saved(name, folder):
    tiny.model(name, torch.bfloat16).save_pretrained(folder)
    return AutoModelForCausalLM.from_pretrained(folder).requires_grad_(False)


def packed(model):
    return {name: module for name, module in model.named_modules() if "forward" in vars(module)}


@pytest.mark.parametrize("name", tiny.CONFIGS)
@pytest.mark.parametrize("length", [1, 30])
def test_every_product_of_a_pass_is_the_exact_one_rounded(name, length, tmp_path):
    model, products = saved(name, tmp_path), []
    cpu.pack(model)
    for module in packed(model).values():
        module.register_forward_hook(lambda each, rows, out: products.append((each, rows[0].double(), out.double())))
    tiny.plain_logits(model, tiny.job(name, range(200, 200 + length)))
    assert bool(products) == cpu.can_pack()
    for module, rows, product in products:
        torch.testing.assert_close(product, rows @ module.weight.double().T, rtol=2**-8, atol=1e-5)


def test_only_what_every_token_needs_is_copied_and_only_if_there_is_room(tmp_path, monkeypatch):
    model = saved("shared", tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(cpu.psutil, "virtual_memory", lambda: SimpleNamespace(available=1000, total=10**12))
        cpu.pack(model)
    assert not packed(model)
    cpu.pack(model)
    assert ({"lm_head", "model.language_model.layers.0.mlp.up_proj"} <= packed(model).keys()) == cpu.can_pack()
    assert not any("tower" in name for name in packed(model))
    torch.testing.assert_close(model.state_dict(), tiny.model("shared", torch.bfloat16).state_dict(), atol=0, rtol=0)
