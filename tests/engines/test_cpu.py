import sys
from types import SimpleNamespace

import pytest
import torch
from transformers import AutoModelForCausalLM, modeling_utils

from playground.engines import cpu
from tests.engines import tiny

pytestmark = pytest.mark.needs_hardware(cpu.can_pack(), reason="oneDNN has no bfloat16 on this processor.")


@pytest.fixture(autouse=True)
def every_model_is_large(monkeypatch):
    monkeypatch.setattr(cpu, "_TINY_BYTES", 0)
    monkeypatch.setattr(cpu, "_LARGE_BYTES", 0)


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
    assert products
    for module, rows, product in products:
        torch.testing.assert_close(product, rows @ module.weight.double().T, rtol=2**-8, atol=1e-5)


def test_only_what_every_token_needs_is_copied_and_only_if_there_is_room(tmp_path, monkeypatch):
    model = saved("shared", tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(cpu.psutil, "virtual_memory", lambda: SimpleNamespace(available=1000, total=10**12))
        cpu.pack(model)
    assert not packed(model)
    cpu.pack(model)
    assert {"lm_head", "model.language_model.layers.0.mlp.up_proj"} <= packed(model).keys()
    assert not any("tower" in name for name in packed(model))
    torch.testing.assert_close(model.state_dict(), tiny.model("shared", torch.bfloat16).state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("source", ["mapped", "read into memory", "mapped and then changed"])
def test_packing_changes_no_weight_wherever_it_lies(source, tmp_path, monkeypatch):
    monkeypatch.setattr(modeling_utils, "_is_on_hf_mount", lambda path: source == "read into memory")
    model = saved("shared", tmp_path)
    if source == "mapped and then changed":
        model.lm_head.weight.mul_(2)
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    cpu.pack(model)
    assert packed(model)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


@pytest.mark.skipif(sys.platform != "linux", reason="Pages are given back on Linux only.")
def test_the_pages_of_a_mapped_weight_are_given_back(tmp_path):
    def resident():
        return sum(each.rss for each in cpu.psutil.Process().memory_maps() if each.path.startswith(str(tmp_path)))

    weight = saved("shared", tmp_path).lm_head.weight
    weight.sum()
    before = resident()
    cpu._release(weight, cpu._file_mappings())
    assert before - resident() > weight.nbytes * 0.9


def test_torchs_private_operators_take_the_arguments_that_we_give():
    reorder, product = torch.ops.mkldnn._reorder_linear_weight.default, torch.ops.mkldnn._linear_pointwise.default
    assert [each.name for each in reorder._schema.arguments] == ["self", "batch_size"]
    assert [each.name for each in product._schema.arguments] == ["X", "W", "B", "attr", "scalars", "algorithm"]
    kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default._schema
    assert [each.name for each in kernel.returns] == ["output", "logsumexp"]
