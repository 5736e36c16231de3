"""Tiny models with random weights, random jobs for them, and transformers' plain forward pass over a job."""

import shutil
from functools import cache, partial

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from playground.checkpoint import load
from playground.checkpoint.hub import POCKET_FOLDER
from playground.engines import Reused, Sampled, Sampling
from playground.engines.job import MediaInput, ReplyJob

VOCABULARY = 2048  # Room for the pocket model's tokenizer
IMAGE, AUDIO, IMAGE_TOKENS, AUDIO_TOKENS = 109, 112, 9, 5
_TEXT = {
    **{"vocab_size": VOCABULARY, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 4},
    **{"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8, "initializer_range": 0.15},
}
_SLIDING = _TEXT | {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"] * 2}
_GEMMA4 = _SLIDING | {"global_head_dim": 16, "final_logit_softcapping": 30.0}
_LARGE = _GEMMA4 | {"use_bidirectional_attention": "vision", "attention_k_eq_v": True, "num_global_key_value_heads": 1}
_TOWER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_VISION = _TOWER | {"intermediate_size": 16, "num_key_value_heads": 2, "head_dim": 8, "patch_size": 2}
_IDS = {"image_token_id": IMAGE, "audio_token_id": AUDIO, "video_token_id": 114}
_PER_LAYER = {"vocab_size_per_layer_input": VOCABULARY, "hidden_size_per_layer_input": 4}
_EXPERTS = {"enable_moe_block": True, "num_experts": 4, "top_k_experts": 2, "moe_intermediate_size": 16}
CONFIGS = {
    "shared": {
        "model_type": "gemma4",
        "text_config": _GEMMA4 | _PER_LAYER | {"num_kv_shared_layers": 2, "use_double_wide_mlp": True},
        "vision_config": _VISION,
        "audio_config": _TOWER | {"output_proj_dims": 16, "subsampling_conv_channels": [128, 4]},
        **_IDS,
    },
    "experts": {
        "model_type": "gemma4",
        "text_config": _LARGE | _EXPERTS | {"hidden_size_per_layer_input": 0},
        "vision_config": _VISION,
        **_IDS,
    },
    "unified": {
        "model_type": "gemma4_unified",
        "text_config": _LARGE,
        "vision_config": {"patch_size": 2, "mm_embed_dim": 16, "output_proj_dims": 16},
        "audio_config": {"audio_embed_dim": 16},
        **_IDS,
    },
    "gemma3": {
        "model_type": "gemma3",
        "text_config": _SLIDING | {"query_pre_attn_scalar": 8},
        "vision_config": _TOWER | {"intermediate_size": 16, "image_size": 12, "patch_size": 2},
        "mm_tokens_per_image": IMAGE_TOKENS,
        "image_token_index": IMAGE,
    },
    "gemma2": {"model_type": "gemma2", **_SLIDING},
    "llama": {"model_type": "llama", **_TEXT},
    # The two below cannot resume: one has recurrent state, and the other's positions depend on the prompt's length.
    "recurrent": {"model_type": "lfm2", "layer_types": ["conv", "full_attention"] * 2, **_TEXT},
    "longrope": {
        "model_type": "llama",
        "rope_parameters": {
            **{"rope_type": "longrope", "rope_theta": 1e4, "factor": 2.0, "original_max_position_embeddings": 16},
            **{"short_factor": [1.0] * 4, "long_factor": [4.0] * 4},
        },
        **_TEXT,
    },
}
RESUMABLE = list(CONFIGS)[:-2]


@cache
def model(name, dtype=torch.float32):
    torch.manual_seed(0)
    built = AutoModelForCausalLM.from_config(AutoConfig.for_model(**CONFIGS[name]), dtype=dtype).eval()
    for weight in built.requires_grad_(False).parameters():
        if weight.ndim > 1 and not weight.any():  # Gemma 3's projection starts at zero, which would hide the picture.
            weight.normal_(std=0.15)
    return built


def checkpoint(name, folder, **options):
    """Saved with the pocket model's tokenizer and template."""
    model(name).save_pretrained(folder, **options)
    for file in ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"):
        shutil.copy(POCKET_FOLDER / file, folder)
    return load(str(folder))


def kinds(name):
    return [kind for kind, part in (("image", "vision_config"), ("audio", "audio_config")) if part in CONFIGS[name]]


def tensors(name, kind, seed):
    def noise(*shape):
        return np.random.default_rng(seed).random((1, *shape), np.float32)

    if kind == "audio":
        frames, width = (AUDIO_TOKENS, 16) if name == "unified" else (AUDIO_TOKENS * 4, 128)
        return {"input_features": noise(frames + 4, width), "input_features_mask": np.arange(frames + 4)[None] < frames}
    if name == "gemma3":
        return {"pixel_values": noise(3, 12, 12)}
    side, width = (3, 108) if name == "unified" else (9, 12)
    places = [(x, y) for y in range(side) for x in range(side)] + [(-1, -1)] * 9
    return {"pixel_values": noise(len(places), width), "image_position_ids": np.array([places])}


def job(name, parts, visitor="", seeds=(), **sampling):
    """Each part is an ID, or a kind of media and the seed of its content."""
    ids, media = [], []
    for part in parts:
        if isinstance(part, int):
            ids.append(part)
            continue
        start = len(ids) + 1
        ids += [108, *[IMAGE] * IMAGE_TOKENS, 110] if part[0] == "image" else [111, *[AUDIO] * AUDIO_TOKENS, 113]
        media.append(
            MediaInput(kind=part[0], start=start, end=len(ids) - 1, key=part, tensors=partial(tensors, name, *part))
        )
    settings = Sampling(**{"temperature": 0, "max_tokens": 3} | sampling)
    samples = [settings.with_seed(seed) for seed in seeds] or [settings]
    return ReplyJob(ids=ids, media=media, samples=samples, visitor=visitor)


def random_parts(name, random, count):
    return [
        (random.choice(kinds(name)), random.randrange(3))
        if kinds(name) and random.random() < 0.12
        else random.randrange(200, 204)
        for _ in range(count)
    ]


def plain_inputs(reference, job, reply=()):
    ids = torch.tensor([[*job.ids, *reply]])
    inputs = {}
    for media in job.media:
        for key, array in media.tensors().items():
            inputs[key] = torch.cat([inputs[key], torch.tensor(array)]) if key in inputs else torch.tensor(array)
    if inputs and reference.config.model_type == "gemma3":
        inputs["token_type_ids"] = (ids == IMAGE).long()
    elif inputs:
        inputs["mm_token_type_ids"] = (ids == IMAGE) + 3 * (ids == AUDIO)
    return inputs | {"input_ids": ids}


def plain_logits(reference, job, reply=()):
    """One pass with no cache, from IDs and raw media. There is a row for each token of the reply, and one more."""
    with torch.no_grad():
        return reference(**plain_inputs(reference, job, reply), use_cache=False).logits[0, len(job.ids) - 1 :].float()


def sampled(events):
    return [event for event in events if isinstance(event, Sampled)]


def reused(events):
    return next(event.count for event in events if isinstance(event, Reused))


def assert_plain(reference, job, events):
    tokens = sampled(events)
    assert tokens
    rows = plain_logits(reference, job, [token.id for token in tokens[:-1]]).log_softmax(-1)
    for token, row in zip(tokens, rows, strict=True):
        ids, chances = zip((token.id, token.probability), *token.alternatives, strict=True)
        np.testing.assert_allclose(np.log(chances), row[list(ids)], atol=5e-4)
        np.testing.assert_allclose(np.log(chances[1:]), row.topk(8).values, atol=5e-4)
