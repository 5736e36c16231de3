"""Encoding by line and word, against the tokenizer on the whole text."""

import random

import pytest
from tokenizers import AddedToken, Tokenizer, models

from playground.checkpoint import Vocabulary, lines
from tests import conversations, reference

EDGES = [">", "> ", " </", "> </", ">▁</", "▁ ", " ▁", "   ", " " * 40, "<div>", "</div>", "\0", "\U00013000", "\n "]
EDGES += ['<|"|>', "<turn|>", '<|"', "<"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def test_no_token_of_gemma_4_spans_a_cut():
    assert reference.checkpoint().vocabulary.cuts_at_lines
    assert lines.can_be_cut(reference.tokenizer().get_vocab())


@pytest.mark.parametrize("token", ["of▁the", "a\n", "\na", "▁\n", "my token"])
def test_a_vocabulary_with_such_a_token_is_not_cut(token):
    assert lines.can_be_cut([*BYTES, "▁▁a", ">▁</", "\n\n"])
    assert not lines.can_be_cut([*BYTES, token])
    assert not lines.can_be_cut(BYTES[1:])


@pytest.mark.parametrize("added", [[], [AddedToken("<turn|>", rstrip=True, special=True)], ["<turn|>", "a<t"]])
def test_no_cut_is_made_at_a_control_token_that_may_take_its_neighbours(added):
    letters = {letter: number for number, letter in enumerate("\n <turn|>a")}
    backend = Tokenizer(models.BPE(letters | {"><": len(letters)}, [(">", "<")]))
    backend.add_special_tokens(added)
    text = "a<turn|><turn|> a"
    assert Vocabulary(backend, cuts_at_lines=True).ids(text) == backend.encode(text).ids


@pytest.mark.parametrize("kept", [300, 10**7])
def test_ids_and_positions_equal_the_tokenizers_however_little_is_kept(kept, monkeypatch):
    monkeypatch.setattr(lines, "_LINES_KEPT", kept)
    monkeypatch.setattr(lines, "_WORDS_KEPT", kept)
    backend, rng = reference.tokenizer().backend_tokenizer, random.Random(kept)
    vocabulary = Vocabulary(backend, cuts_at_lines=True)

    def piece():
        token = backend.id_to_token(rng.randrange(vocabulary.size)).replace("▁", " ")
        return rng.choice([token, rng.choice(EDGES), rng.choice(conversations.WORDS + conversations.CONTROLS)])

    for _ in range(700):
        texts = ["".join(piece() for _ in range(rng.randrange(15))) for _ in range(3)]
        for text, (ids, starts) in zip(texts, vocabulary.encode(texts), strict=True):
            expected = backend.encode(text, add_special_tokens=False)
            assert (ids.tolist(), starts.tolist()) == (expected.ids, [start for start, _ in expected.offsets]), text
