import random
from difflib import SequenceMatcher
from itertools import pairwise, takewhile

import numpy as np
import pytest

from playground import alignment
from playground.checkpoint import POCKET
from playground.checks import as_text, compare
from playground.conversation import RawPrompt
from playground.prompt import render
from tests import media
from tests.checks.support import chat, correct, large, model, named, small, tool, user

ASKED = "<bos><|turn>user\nName a river.<turn|>\n<|turn>model\n"


def prompt(document, checkpoint=None):
    return render(RawPrompt(prompt=document) if isinstance(document, str | list) else document, checkpoint or small())


def assert_aligned(comparison):
    left, right, hunks = comparison.left, comparison.right, comparison.hunks
    for side, whole in (("left", left), ("right", right)):
        assert [n for hunk in hunks for n in range(*getattr(hunk, side))] == list(range(len(whole)))
    assert all(a.equal != b.equal for a, b in pairwise(hunks))
    for hunk in hunks:
        ours, theirs = left.ids[slice(*hunk.left)].tolist(), right.ids[slice(*hunk.right)].tolist()
        if comparison.by_text:
            ours, theirs = left.checkpoint.vocabulary.decode(ours)[0], right.checkpoint.vocabulary.decode(theirs)[0]
        assert ours == theirs if hunk.equal else hunk.explanation


@pytest.mark.parametrize(
    ("left", "right", "said"),
    [
        (chat(user()), ASKED, "The prompts are the same."),
        (ASKED, "<bos>" + ASKED, "The right has a <bos> that the other lacks."),
        (chat(user(), enable_thinking=True), chat(user()), "Only the left has thinking on"),
        (chat(user()), chat(user(), tools=[tool({})]), "The right declares a tool"),
        (chat(user()), chat(user("Name a lake.")), "in message 1. The left has “ river” where the right has “ lake”."),
        (ASKED, ASKED.replace(".<turn|>", ". <turn|>"), "Only the spacing differs."),
        (ASKED, ASKED.replace("<turn|>", "<end_of_turn>"), "different Gemma generations"),
        (chat(user()), chat(user(), model("Po.")), "The right is the left and 4 more tokens."),
        (chat(user("a <bos> b")), chat(user("a <bos> b"), sanitize_control_tokens=True), "left has <bos> as a control"),
        ("river", ["ri", "ver"], "The same text, “river”, is split into different tokens."),
    ],
)
def test_the_first_difference_is_explained(left, right, said):
    if isinstance(right, list):
        right = [token for piece in right for token in small().vocabulary.ids(piece)]
    assert said in compare(prompt(left), prompt(right)).explanation


def test_the_empty_thought_ends_what_a_cache_can_reuse():
    before, after = prompt(chat(user()), large()), prompt(chat(user(), model("The Po."), user("Another?")), large())
    comparison = compare(before, after)
    assert comparison.common_prefix == len(before) - 4
    assert "The left has the empty thought" in comparison.explanation
    assert not compare(prompt(chat(user())), before).by_text


def test_a_dropped_thought_is_one_hunk():
    answered = [user(), model("The Po.", reasoning_content="The Po is short.")]
    comparison = compare(prompt(chat(*answered)), prompt(chat(*answered, user())))
    assert [hunk.equal for hunk in comparison.hunks] == [True, False, True, False]
    assert "in a thought, in message 2. The left has a thought here" in comparison.explanation


def test_equal_placeholders_with_other_media_differ():
    first, again, second = (prompt(media.asking(media.picture(seed=seed), "What?")) for seed in (1, 1, 2))
    comparison = compare(first, second)
    assert first.ids.tolist() == second.ids.tolist()
    assert compare(first, again).same
    assert comparison.common_prefix == first.attachments[0].start
    assert "media behind them" in comparison.explanation


def test_other_vocabularies_are_compared_as_text():
    same = compare(prompt(chat(user())), prompt(chat(user()), named(POCKET)))
    assert (same.same, same.by_text, same.common_prefix) == (True, True, 0)
    older = compare(prompt(chat(user())), prompt(chat(user()), media.gemma3()))
    assert "different Gemma generations" in older.explanation
    assert sum(not hunk.equal for hunk in older.hunks) == 3


@pytest.mark.parametrize("other", ["gemma4_v2", "gemma4_v10", POCKET])
def test_hunks_tile_both_prompts(other):
    for seed in range(40):
        document = correct(random.Random(seed))
        edited = correct(random.Random(seed + 1)) if seed % 2 else document.replace(preserve_thinking=True)
        left, right = prompt(document), prompt(edited, named(other))
        comparison = compare(left, right)
        assert_aligned(comparison)
        assert comparison.same == (left.text == right.text)
        if other != POCKET:
            pairs = zip(left.ids, right.ids, strict=False)
            assert comparison.common_prefix == len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def test_empty_prompts():
    assert compare(prompt(""), prompt("")).same
    assert_aligned(compare(prompt(""), prompt("a b")))
    assert_aligned(compare(prompt("a b"), prompt("", named(POCKET))))


@pytest.mark.parametrize("alphabet", [4, 50, 5_000])
def test_the_alignment_matches_about_as_much_as_difflib(alphabet):
    for seed in range(6):
        rng = random.Random(seed)
        left = rng.choices(range(alphabet), k=1_000)
        right = list(left)
        for _ in range(12):
            at = rng.randrange(len(right))
            right[at : at + rng.randint(0, 30)] = rng.choices(range(alphabet), k=rng.randint(0, 30))
        runs = alignment.shared(np.array(left), np.array(right))
        assert all(left[x : x + n] == right[y : y + n] for x, y, n in runs)
        best = sum(block.size for block in SequenceMatcher(None, left, right, autojunk=False).get_matching_blocks())
        assert sum(run.length for run in runs) >= best * 0.97


def test_a_long_repetitive_pair_stays_in_step():
    rounds = 1_000
    left, right = (prompt(chat(*[user("Name a river. " * 9), model(a)] * rounds)) for a in ("The Po.", "The Ebro."))
    differing = [hunk for hunk in compare(left, right).hunks if not hunk.equal]
    assert len(differing) == rounds
    assert {hunk.left[1] - hunk.left[0] for hunk in differing} == {1}


def test_the_terminal_text_shows_space_and_no_escape_codes():
    text = as_text(compare(prompt(ASKED), prompt(ASKED.replace(" river", "\x1b[31m\n"))))
    assert "Common prefix: 6 tokens." in text
    assert f"- ' river'  {small().vocabulary.ids(' river')}" in text
    assert "+ '\\x1b[31m\\n'" in text
    assert "\x1b" not in text
