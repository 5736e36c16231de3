"""Rows that a trainer's greatest length cuts, or has cut."""

import pytest
from trl import SFTConfig

import playground
from playground.cli import main
from playground.prompt.training import labels_of
from tests import reference
from tests.checks.support import model, user
from tests.training.support import fixed, ids, jsonl, pair, warnings


def test_a_row_beyond_trls_default_length_is_named_until_a_length_is_given():
    def cuts(words, **options):
        found = playground.check([{"messages": [user("Hi " * words), model("Yes.")]}] * 2, model="pocket", **options)
        return {(each.severity, f"{limit:,}" in each.message) for each in found if each.code == "truncated"}

    limit = SFTConfig.__dataclass_fields__["max_length"].default
    assert (cuts(1100), cuts(1100, max_length=4096), cuts(100)) == ({("warning", True)}, set(), set())
    long = ids([user("Hi " * 1100), model("Yes.")])
    for row, severities in [
        (pair(answer="Yes. " * 1100), ["warning"]),
        ({"input_ids": long, "labels": long}, ["warning"]),
        ({"input_ids": [long], "labels": [long]}, []),  # A batch, which the trainer has cut already
    ]:
        assert [
            each.severity for each in playground.check([row], model="pocket") if each.code == "truncated"
        ] == severities


@pytest.mark.parametrize("options", [{}, {"tokenize": True}, {"empty_thought": True}])
def test_fix_sets_a_long_row_aside_whatever_it_writes(tmp_path, options):
    rows, large = [pair(), pair(answer=" ".join(map(str, range(500))))], str(reference.folder("gemma4_v10"))
    report, _ = fixed(tmp_path, rows, model=large, **options)
    assert [(each.code, each.rows) for each in report.unmended.kinds] == [("truncated", 1)]


def test_a_preference_pair_is_as_long_as_its_longer_side(tmp_path):
    long = "No, " * 50
    report, _ = fixed(tmp_path, [{"prompt": [user("A")], "chosen": [model("Yes.")], "rejected": [model(long)]}])
    assert report.written.lengths["max"] == len(ids([user("A"), model(long)]))


@pytest.mark.parametrize("size", [2, 3, 5])
def test_a_row_that_is_cut_before_its_answer_says_so(size):
    cut = ids([user("What is the time?"), model("Noon.")])[:size]
    found = warnings([{"input_ids": cut, "labels": cut}], model="pocket")
    assert (1, "truncated") in found and not found & {(1, "unknown-role"), (1, "no-model-turn")}


def test_fix_and_check_count_the_same_trained_tokens_under_a_limit(tmp_path):
    rows = [pair(answer="Wick. " * 50), pair()]
    report, output = fixed(tmp_path, rows, only=["foreign-answer"], max_length=30)
    tokens = [playground.render(output, model="pocket", row=row) for row in (1, 2)]
    assert report.written.trained == sum(label != -100 for each in tokens for label in labels_of(each)[:30])


def test_a_row_that_is_cut_anywhere_in_its_reply_has_no_empty_answer():
    row = {"messages": [user(), model("The Tay.", reasoning_content="One in Scotland.")], "enable_thinking": True}
    prompt = playground.render(row, model="pocket")
    labels = labels_of(prompt)
    first = next(n for n, label in enumerate(labels) if label != -100)
    for size in range(first + 1, len(labels) - 1):
        found = {code for _, code in warnings({"input_ids": ids(row)[:size], "labels": labels[:size]}, "pocket")}
        assert "untrained-stop" in found and "empty-answer" not in found
        cut = {"input_ids": ids(row)[:size], "labels": labels[:size]}
        assert "thoughtless-turn" not in str(playground.check([cut], model="pocket"))


@pytest.mark.parametrize("spare", [0, 3, 4])
def test_a_row_that_only_trls_empty_thought_makes_too_long_is_told(spare, tmp_path):
    from transformers import AutoTokenizer
    from trl.chat_template_utils import get_training_chat_template

    large, messages = str(reference.folder("gemma4_v10")), pair()["messages"]
    tokenizer = AutoTokenizer.from_pretrained(large)
    limit = len(tokenizer.apply_chat_template(messages)["input_ids"]) + spare
    trained = tokenizer.apply_chat_template(messages, chat_template=get_training_chat_template(tokenizer))["input_ids"]
    found = playground.check([pair()], model=large, max_length=limit)
    assert ("truncated" in [each.code for each in found]) == (len(trained) > limit)
    assert fixed(tmp_path, [pair()], model=large, max_length=limit)[0].unmended.rows == (len(trained) > limit)
    assert fixed(tmp_path, [pair()], model=large, max_length=limit, tokenize=True)[0].passed


@pytest.mark.parametrize(("options", "said"), [([], "all of 2 long rows"), (["--max-length", "1024"], "or cut off")])
def test_the_count_of_trained_tokens_says_whether_it_was_cut(options, said, tmp_path, capsys):
    file = jsonl(tmp_path / "in.jsonl", [pair("Hi " * 1100), pair(answer=" ".join(map(str, range(500))))])
    main(["check", str(file), "--model", "pocket", *options])
    line = next(each for each in capsys.readouterr().out.splitlines() if "are trained" in each)
    assert [each for each in ("all of 2 long rows", "or cut off") if each in line] == [said]


def test_a_later_answer_that_trls_default_length_loses_whole_is_a_warning():
    assert warnings([{"messages": [user("A"), model("Yes."), user("Hi " * 1100), model("No.")]}]) == {(1, "truncated")}


def test_a_row_that_is_cut_anywhere_between_two_answers_says_so():
    first = [user("Time?"), model("Noon.")]
    prompt = playground.render([*first, user("Day?"), model("Monday.")], model="pocket")
    labels, start = labels_of(prompt), len(ids(first))
    for size in range(start + 1, next(n for n in range(start, len(labels)) if labels[n] != -100) + 1):
        cut = {"input_ids": prompt.ids.tolist()[:size], "labels": labels[:size]}
        assert warnings(cut, "pocket") in ({(1, "truncated")}, {(1, "no-answer")}), size
