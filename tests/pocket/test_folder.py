import json
from random import Random

import pytest
import torch
from tokenizers import Tokenizer
from transformers import (
    AutoModelForImageTextToText,
    AutoTokenizer,
    Gemma4AudioFeatureExtractor,
    Gemma4ImageProcessorPil,
)

from scripts.pocket import vocabulary
from scripts.pocket.folder import FOLDER
from tests import conversations, reference

GEMMA_IDS = {
    "<pad>": 0, "<eos>": 1, "<bos>": 2, "<|tool>": 46, "<tool|>": 47, "<|tool_call>": 48, "<tool_call|>": 49,
    "<|tool_response>": 50, "<tool_response|>": 51, '<|"|>': 52, "<|think|>": 98, "<|channel>": 100,
    "<channel|>": 101, "<|turn>": 105, "<turn|>": 106, "\n": 107,
}  # fmt: skip


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(FOLDER)


def test_fits_in_ten_megabytes():
    assert sum(file.stat().st_size for file in FOLDER.iterdir()) <= 10_000_000


def test_control_tokens_keep_gemma_ids(tokenizer):
    assert {text: tokenizer.encode(text) for text in GEMMA_IDS} == {text: [id] for text, id in GEMMA_IDS.items()}


def test_any_text_encodes(tokenizer):
    plain = Tokenizer.from_file(str(FOLDER / "tokenizer.json"))
    rng = Random(0)
    for _ in range(300):
        text = conversations.text(rng, controls=True) + chr(rng.randrange(0xD800)) + chr(rng.randrange(128))
        ids = tokenizer.encode(text)
        assert ids == plain.encode(text).ids
        assert tokenizer.decode(ids) == text.replace("▁", " ")  # Google's tokenizer too reads this mark as a space.


def test_newlines_and_digits_stand_alone(tokenizer):
    ordinary = [token for token in tokenizer.get_vocab() if not token.startswith("<")]
    assert sorted(token for token in ordinary if set(token) & set("\n0123456789")) == list("\n0123456789")


def test_the_script_builds_this_tokenizer(tokenizer):
    built, shipped = (json.loads(one.backend_tokenizer.to_str())["model"] for one in (vocabulary.build(), tokenizer))
    assert built == shipped


def test_loads_as_a_gemma_4_checkpoint(tokenizer):
    model, report = AutoModelForImageTextToText.from_pretrained(FOLDER, output_loading_info=True)
    assert not any(report.values())
    assert (type(model).__name__, model.dtype) == ("Gemma4ForConditionalGeneration", torch.float32)
    assert model.generation_config.eos_token_id == [1, 106, 50]
    assert {name: getattr(tokenizer, name) for name in reference.MEDIA_TOKENS} == reference.MEDIA_TOKENS
    assert tokenizer.decode([model.config.image_token_id, model.config.audio_token_id]) == "<|image|><|audio|>"
    assert Gemma4ImageProcessorPil.from_pretrained(FOLDER).max_soft_tokens == 70
    assert Gemma4AudioFeatureExtractor.from_pretrained(FOLDER).sampling_rate == 16_000
