"""Build a checkpoint of Gemma 4 E2B's size with random weights, for benchmarks: python -m scripts.random_e2b FOLDER"""

import argparse
import shutil
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, Gemma4Config

from tests import reference
from tests.engines.servers.programs import convert

GGUF = "model.gguf"
TEXT = {
    "hidden_size": 1536,
    "intermediate_size": 6144,
    "num_hidden_layers": 35,
    "layer_types": (["sliding_attention"] * 4 + ["full_attention"]) * 7,
    "num_attention_heads": 8,
    "num_key_value_heads": 1,
    "head_dim": 256,
    "global_head_dim": 512,
    "num_kv_shared_layers": 20,
    "use_double_wide_mlp": True,
    "hidden_size_per_layer_input": 256,
    "sliding_window": 512,
    "final_logit_softcapping": 30.0,
}


def build(folder: Path) -> None:
    torch.manual_seed(0)
    config = Gemma4Config(text_config=TEXT, vision_config={}, audio_config={})
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    # Gemma 4 leaves the scale of attention to this norm. At 1, rounding decides what a token attends to.
    for name, weight in model.get_decoder().requires_grad_(False).named_parameters():
        if "k_norm" in name:
            weight.fill_(len(weight) ** -0.5)
    model.save_pretrained(folder, max_shard_size="2GB")  # Saving may copy a shard, so keep them small.
    for file in reference.folder().iterdir():
        if file.name != "config.json":
            shutil.copy(file, folder)
    print(f"{model.num_parameters() / 1e9:.1f} B parameters in {folder}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write it; it takes 10.2 GB")
    parser.add_argument("--gguf", action="store_true", help=f"also write {GGUF} for llama.cpp; it takes 9.3 GB more")
    arguments = parser.parse_args()
    build(arguments.folder)
    if arguments.gguf:
        convert(arguments.folder, arguments.folder / GGUF, "--outtype", "bf16")
