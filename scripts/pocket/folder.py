"""The pocket model's architecture, and the Hugging Face folder that holds it."""

import json
import tempfile
from pathlib import Path

import torch
from transformers import (
    Gemma4AudioFeatureExtractor,
    Gemma4Config,
    Gemma4ForConditionalGeneration,
    Gemma4ImageProcessorPil,
    GemmaTokenizer,
    GenerationConfig,
)

FOLDER = Path(__file__).parents[2] / "playground" / "pocket"
TEMPLATE = (FOLDER / "chat_template.jinja").read_text(encoding="utf-8")
WIDTH = 128
WINDOW = 96
IMAGES = Gemma4ImageProcessorPil(max_soft_tokens=70)
SOUNDS = Gemma4AudioFeatureExtractor()


def untrained(tokenizer: GemmaTokenizer) -> Gemma4ForConditionalGeneration:
    sliding, full = "sliding_attention", "full_attention"
    config = Gemma4Config(
        text_config={
            "vocab_size": len(tokenizer),
            "vocab_size_per_layer_input": len(tokenizer),
            "hidden_size": WIDTH,
            "hidden_size_per_layer_input": 8,
            "intermediate_size": 256,
            "num_hidden_layers": 5,
            "layer_types": [sliding, sliding, full, sliding, full],
            "num_kv_shared_layers": 2,  # llama.cpp needs the last two with keys of their own to be sliding, then full.
            "num_attention_heads": 4,
            "num_key_value_heads": 4,
            "head_dim": 32,
            "global_head_dim": 32,
            "sliding_window": WINDOW,
            "rope_parameters": {
                sliding: {"rope_type": "default", "rope_theta": 1e4},
                # Of so small a head, Gemma's quarter turns too fast to tell the last question from an earlier one.
                full: {"rope_type": "proportional", "rope_theta": 1e6, "partial_rotary_factor": 0.5},
            },
            "max_position_embeddings": 8192,
        },
        vision_config={
            "hidden_size": 48,
            "intermediate_size": 96,
            "num_hidden_layers": 2,
            "num_attention_heads": 3,  # llama.cpp needs the heads to fill the hidden size.
            "num_key_value_heads": 3,
            "head_dim": 16,
            "position_embedding_size": 3 * 1120,  # A picture one soft token high, at the largest budget.
        },
        audio_config={
            "hidden_size": 32,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "subsampling_conv_channels": [128, 4],
            "output_proj_dims": 32,
            "use_clipped_linears": False,
        },
        boi_token_id=tokenizer.boi_token_id,
        image_token_id=tokenizer.image_token_id,
        eoi_token_id=tokenizer.eoi_token_id,
        boa_token_id=tokenizer.boa_token_id,
        audio_token_id=tokenizer.audio_token_id,
        eoa_token_index=tokenizer.eoa_token_id,
        video_token_id=tokenizer.video_token_id,
    )
    model = Gemma4ForConditionalGeneration(config)
    model.generation_config = GenerationConfig(
        bos_token_id=2, pad_token_id=0, eos_token_id=[1, 106, 50], do_sample=True, temperature=0.3, top_k=64, top_p=0.95
    )
    model.generation_config.max_new_tokens = 256  # No right reply is longer, and a wrong one may never end.
    # The default start suits wide models. At this width it drowns the embeddings and makes attention too sharp.
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "embed_tokens" in name:
                weight.normal_(std=0.06)
            elif "q_norm" in name or (".post_" in name and "norm" in name):
                weight.fill_(0.3)
            elif "position_embedding_table" in name:
                weight.zero_().requires_grad_(False)  # A shape is the same anywhere, and at any budget.
            elif weight.ndim == 2:
                weight.normal_(std=weight.shape[1] ** -0.5)
    return model


def save(model: Gemma4ForConditionalGeneration, tokenizer: GemmaTokenizer, folder: Path) -> None:
    # Gemma4Processor would write this itself, but its video part needs torchvision.
    processor = {
        "processor_class": "Gemma4Processor",
        "image_processor": json.loads(IMAGES.to_json_string()),
        "feature_extractor": json.loads(SOUNDS.to_json_string()),
        "video_processor": {"video_processor_type": "Gemma4VideoProcessor"},
        "image_seq_length": IMAGES.max_soft_tokens,
        "audio_seq_length": 750,
        "audio_ms_per_token": 40,
    }
    folder.mkdir(parents=True, exist_ok=True)
    # Files are moved into place whole, so that a running playground never reads half of one.
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        draft = Path(name)
        model.save_pretrained(draft)
        tokenizer.save_pretrained(draft)
        (draft / "chat_template.jinja").write_text(TEMPLATE, encoding="utf-8")
        (draft / "processor_config.json").write_text(json.dumps(processor, indent=2, sort_keys=True) + "\n")
        for file in draft.iterdir():
            file.chmod(0o644)
            file.replace(folder / file.name)
