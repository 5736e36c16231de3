"""Gemma 3 on its real tokenizer, against transformers."""

import random

import pytest

from playground.checkpoint import load
from playground.conversation import Conversation, RawPrompt
from playground.prompt import render
from playground.syntax import Format
from tests import conversations, reference

CODE = "def f():\n    if x:\n        return  1\n\t\n"


@pytest.fixture(scope="module")
def gemma3():
    return load(str(reference.gemma3_folder()))


def test_every_token_is_spelt_as_the_tokenizer_decodes_it(gemma3):
    vocabulary = gemma3.vocabulary
    ids = [token for token in range(vocabulary.size) if not vocabulary.is_bytes(token)]
    theirs = reference.gemma3_tokenizer().backend_tokenizer.decode_batch([[each] for each in ids], False)
    assert list(map(vocabulary.label, ids)) == theirs


def test_indentation_comes_back_as_spaces(gemma3):
    ids = render(RawPrompt(prompt=CODE), gemma3).ids.tolist()
    assert 140 in ids  # Four spaces
    assert render(RawPrompt(prompt=ids), gemma3).text == "".join(map(gemma3.vocabulary.decoder(), ids)) == CODE


def test_conversations_equal_transformers(gemma3):
    assert gemma3.format is Format.GEMMA3
    for seed in range(40):
        rng = random.Random(seed)
        roles = ["system"] * rng.randrange(2) + ["user", "assistant", "user"]
        data = {"messages": [{"role": role, "content": conversations.text(rng) + CODE} for role in roles]}
        expected = reference.apply(data, None, reference.gemma3_tokenizer())
        assert render(Conversation(**data), gemma3).ids.tolist() == expected
