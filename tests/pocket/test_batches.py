from random import Random

import pytest
import torch

from scripts.pocket import folder, media, vocabulary
from scripts.pocket.batches import ROW, Batches
from scripts.pocket.conversations import Author
from scripts.pocket.wording import TRAINING


@pytest.fixture(scope="module")
def tokenizer():
    return vocabulary.build()


def batches(tokenizer):
    stock = {label: torch.zeros(1, 4, folder.WIDTH) for label in media.PICTURES + media.TONES}
    return Batches(Author(Random(1), TRAINING), tokenizer, stock)


@torch.no_grad()
def test_a_token_in_a_tree_sees_what_it_would_in_its_own_prompt(tokenizer):
    model = folder.untrained(tokenizer).model.language_model
    batch = batches(tokenizer).next(4)
    tokens = batch.tokens.clamp(max=len(tokenizer) - 1)
    together = model(tokens, attention_mask=batch.masks, position_ids=batch.positions).last_hidden_state
    branched = 0
    for row in range(4):
        path = batch.masks["full_attention"][row, 0, -1]
        positions = batch.positions[row, path]
        if positions[-1] == len(positions) - 1:  # No leap, which a prompt of its own cannot have.
            branched += len(positions) < ROW
            alone = model(tokens[row, path][None]).last_hidden_state[0]
            torch.testing.assert_close(together[row, path], alone, atol=1e-3, rtol=1e-3)
    assert branched


def test_only_what_the_model_writes_is_taught(tokenizer):
    taught = set(batches(tokenizer).next(40).targets.tolist())
    assert set(tokenizer.encode("<|channel><channel|><|tool_call><|tool_response><turn|>")) <= taught
    assert not taught & set(tokenizer.encode("<|turn><|think|><|tool><tool_response|><|image><|audio>"))
    assert max(taught) < len(tokenizer)
