"""Loading tiny models that are built and saved like Google's: bfloat16, in shards, with config.json in its first form.

transformers rewrites a config as it saves one, so the file is written here by hand.
"""

import json
import shutil

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from playground.checkpoint import load
from playground.checkpoint.hub import POCKET_FOLDER
from playground.engines import devices
from playground.engines.decoder import Decoder
from playground.engines.network import load_model
from tests.engines import tiny

_ROPE = {
    "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6},
    "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
}
_NO_EXPERTS = {"enable_moe_block": False, "num_experts": None, "top_k_experts": None}
_NO_TABLE = {"hidden_size_per_layer_input": 0, "vocab_size_per_layer_input": tiny.VOCABULARY, "num_kv_shared_layers": 0}


def shape(name, period, text, **parts):
    """One of tiny's configs, with two runs of `period` layers that each end in a full one."""
    layers = (["sliding_attention"] * (period - 1) + ["full_attention"]) * 2
    text = text | {"layer_types": layers, "num_hidden_layers": len(layers), "rope_parameters": _ROPE}
    config = tiny.CONFIGS[name] | {"dtype": "bfloat16", "tie_word_embeddings": True}
    for part, changes in ({"text_config": text} | parts).items():
        config[part] = changes and config[part] | changes
    return name, config


SHAPES = {
    "E2B": shape(
        "shared",
        5,
        _NO_EXPERTS | {"num_kv_shared_layers": 5, "num_key_value_heads": 1, "num_global_key_value_heads": None},
        vision_config={"use_clipped_linears": True, "standardize": False},
        audio_config={"use_clipped_linears": True},
    ),
    "12B": shape("unified", 6, _NO_EXPERTS | _NO_TABLE, audio_config={"audio_samples_per_token": 16}),
    "26B-A4B": shape(
        "experts", 6, _NO_TABLE, vision_config={"use_clipped_linears": False, "standardize": True}, audio_config=None
    ),
}


def assert_loads_and_runs(name, config, folder):
    (folder / "config.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    built = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder)).eval()
    built.save_pretrained(folder, max_shard_size="200KB")
    (folder / "config.json").write_text(json.dumps(config))
    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(POCKET_FOLDER / file, folder)
    checkpoint = load(str(folder))
    model = load_model(checkpoint)
    assert model.dtype == torch.bfloat16
    torch.testing.assert_close(model.state_dict(), built.state_dict(), atol=0, rtol=0)
    tables = [weight.nbytes for key, weight in built.state_dict().items() if "embed_tokens_per_layer" in key]
    assert devices.table_bytes(checkpoint) == sum(tables)

    job = tiny.job(name, [*range(200, 220), *((kind, 1) for kind in tiny.kinds(name)), 200], max_tokens=4)
    assert len(tiny.sampled(Decoder(model, chunk_tokens=8).run(job))) == 4
    model = model.float()  # So that rounding cannot hide a fault
    tiny.assert_plain(model, job, list(Decoder(model, chunk_tokens=8).run(job)))


@pytest.mark.parametrize("size", SHAPES)
def test_a_checkpoint_of_a_real_shape_loads_whole_and_equals_a_plain_pass(size, tmp_path):
    assert_loads_and_runs(*SHAPES[size], tmp_path)
