"""Real labels, from TRL's trainer and with planted faults."""

import json

import datasets
import numpy as np
import pytest

import playground
from playground import reading
from playground.conversation import save
from playground.prompt.training import labels_of, trained
from playground.syntax import Part
from tests.checks.support import model, user
from tests.media import picture
from tests.training.support import calling, first_batch, pair, pocket, trainer, warnings

TURNS = [user("What is 1 + 2?"), model("3"), user("What is 17 + 25?"), model("It is 42.")]


def prompt_of(source):
    return playground.render(source, model="pocket")


def codes(source):
    return {code for _, code in warnings(source, "pocket")}


def test_a_completions_mask_is_trls(tmp_path):
    rows = [{"prompt": TURNS[:3], "completion": TURNS[3:]}, {"prompt": TURNS[:1], "completion": TURNS[1:2]}]
    real = trainer(datasets.Dataset.from_list(rows), tmp_path)
    assert [labels_of(prompt_of(row)) for row in rows] == list(real.train_dataset["labels"])
    assert playground.check(first_batch(real), model="pocket") == []
    assert not codes(real.train_dataset)


@pytest.mark.parametrize(
    "options", [{}, {"padding_free": True, "max_length": None}, {"packing": True, "pad_to_multiple_of": 32}]
)
def test_training_every_token_is_a_note_however_the_batch_is_laid_out(tmp_path, options):
    dataset = datasets.Dataset.from_list([{"messages": TURNS}, pair()])
    batch = next(iter(trainer(dataset, tmp_path, **options).get_train_dataloader()))
    found = playground.check(batch, model="pocket")
    assert [(each.row, each.code, each.severity) for each in found] == [(n, "all-trained", "note") for n in (1, 2)]


def test_a_trainer_that_cuts_the_answer(tmp_path):
    size = len(prompt_of(TURNS))
    real = trainer(datasets.Dataset.from_list([{"messages": TURNS}]), tmp_path, max_length=size - 3)
    assert "untrained-stop" in codes(first_batch(real))


@pytest.mark.parametrize(
    ("messages", "code"), [(TURNS, "trained-question"), (calling(port="Wick")["messages"], "trained-result")]
)
def test_what_others_say_in_a_completion_is_trained_unless_labels_are_written(messages, code, tmp_path):
    rows = [calling(port="Wick") | {"prompt": messages[:1], "completion": messages[1:]}]
    del rows[0]["messages"]
    real = trainer(datasets.Dataset.from_list(rows, on_mixed_types="use_json"), tmp_path)
    assert code in codes(first_batch(real)) and codes(rows) == {code}
    report = playground.fix(rows, tmp_path / "out.jsonl", model="pocket", tokenize=True)
    assert code not in str(report) and not codes(tmp_path / "out.jsonl")
    with pytest.raises(playground.PlaygroundError, match="one of its batches"):
        playground.check(real, model="pocket")


def test_planted_faults():
    prompt = prompt_of(calling(port="Wick"))
    ids, good = prompt.ids, np.array(labels_of(prompt))
    stop, first = prompt.checkpoint.controls["<turn|>"], int(trained(prompt).argmax())
    position = np.arange(len(ids))
    cases = {
        "untrained-stop": np.where(ids == stop, -100, good),
        "trained-result": np.where(prompt.parts == Part.RESULT, ids, good),
        "trained-question": np.where(prompt.messages == 0, ids, good),
        "untrained-answer": np.where(position < first + 2, -100, good),
        "shifted-labels": np.append(good[1:], -100),
        "wrong-labels": np.where(good == -100, 0, good),
        "nothing-trained": np.full(len(ids), -100),
    }
    assert not codes({"input_ids": ids, "labels": good})
    for code, labels in cases.items():
        assert codes({"input_ids": ids, "labels": labels}) == {code}
    assert codes({"input_ids": [ids[0], *ids], "labels": [-100, *good]}) == {"extra-bos"}
    padded = {"input_ids": [*ids, 0], "labels": [*good, 0], "attention_mask": [1] * len(ids) + [0]}
    assert codes(padded) == {"trained-padding"}


@pytest.mark.parametrize("text", ["<turn|>\n", "\n", "<|channel>thought\nAdd them.\n<channel|>"])
def test_a_mask_that_trains_no_word_of_the_answer(text):
    prompt = prompt_of({"messages": [TURNS[0], TURNS[1] | {"reasoning": "Add them."}], "enable_thinking": True})
    first, end = prompt.span(start := prompt.text.rindex(text), start + len(text))
    labels = [id if first <= place < end else -100 for place, id in enumerate(prompt.ids.tolist())]
    assert "untrained-answer" in codes({"input_ids": prompt.ids, "labels": labels})


def test_an_answer_may_be_masked_whole_but_not_all_except_its_stop():
    prompt = prompt_of(TURNS)
    labels = np.array(labels_of(prompt_of([TURNS[0], TURNS[1] | {"weight": 0}, *TURNS[2:]])))
    assert not codes({"input_ids": prompt.ids, "labels": labels})
    stop = prompt.span(start := prompt.text.index("3<turn|>") + 1, start + 1)[0]
    labels[stop] = prompt.ids[stop]
    assert codes({"input_ids": prompt.ids, "labels": labels}) == {"untrained-answer"}


def test_a_prompt_without_turns_is_not_taken_for_an_untrained_answer(tmp_path):
    rows = datasets.Dataset.from_list([{"prompt": "What is 1 + 2?", "completion": " It is 3."}])
    found = codes(first_batch(trainer(rows, tmp_path)))
    assert "no-turns" in found and "untrained-answer" not in found


def test_a_trained_header_gets_a_note():
    prompt = prompt_of(pair())
    start = int(trained(prompt).argmax()) - 3
    found = playground.check(
        {"input_ids": prompt.ids, "labels": [-100] * start + prompt.ids[start:].tolist()}, model="pocket"
    )
    assert [(each.code, each.severity) for each in found] == [("trained-header", "note")]


def test_questions_that_are_all_dates(tmp_path):
    rows = [{"prompt": [user(f"2026-03-0{day}")], "completion": [model(f"Open, {day}.")]} for day in (1, 2)]
    (file := tmp_path / "hours.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in rows))
    loaded = datasets.load_dataset("json", data_files=str(file), split="train", cache_dir=str(tmp_path))
    assert codes(file) == {"trainer-column"} and "empty-question" in codes(first_batch(trainer(loaded, tmp_path)))


def test_trained_media():
    prompt = prompt_of([user([picture().plain()]), model("Red.")])
    assert not codes({"input_ids": prompt.ids, "labels": labels_of(prompt)})
    assert codes({"input_ids": prompt.ids, "labels": prompt.ids}) == {"trained-media"}


def test_a_batch_encoding_with_left_padding_and_the_same_as_a_file():
    tokenizer = pocket()[1]
    texts = [prompt_of(TURNS).text, prompt_of(pair()).text]
    batch = tokenizer(texts, padding=True, padding_side="left", return_tensors="pt", add_special_tokens=False)
    batch["labels"] = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    for source in batch, json.dumps({key: value.tolist() for key, value in batch.items()}):
        assert [playground.render(source, model="pocket", row=row).text for row in (1, 2)] == texts
        assert not codes(source)


def test_the_files_own_labels_are_shown_and_saved():
    ids = prompt_of(TURNS).ids.tolist()
    prompt = prompt_of({"input_ids": ids, "labels": [-100] * (len(ids) - 2) + ids[-2:]})
    assert trained(prompt).sum() == 2
    assert reading.read(save(prompt.document)).document == prompt.document


def test_weight_zero_takes_out_exactly_that_answer():
    weighted = prompt_of([TURNS[0], TURNS[1] | {"weight": 0}, *TURNS[2:]])
    assert weighted.checkpoint.vocabulary.decode(weighted.ids[trained(weighted)].tolist())[0] == "It is 42.<turn|>\n"
    row = calling(port="Wick")
    row["messages"][1]["weight"] = 0
    weighted = prompt_of(row)
    assert weighted.checkpoint.vocabulary.decode(weighted.ids[trained(weighted)].tolist())[0] == "At 14:05.<turn|>\n"


def test_no_fix_moves_a_formatted_completion():
    row = {"prompt": "<|turn>user\nHi<turn|>\n<|turn>model\n", "completion": "Hello."}
    found = playground.check(row, model="pocket")
    assert {"missing-bos", "untrained-stop"} <= {each.code for each in found} and not any(each.fix for each in found)


@pytest.mark.parametrize(
    ("masked", "found"),
    [
        ("<channel|>", {"untrained-stop"}),
        ("<|channel>thought\n", set()),
        ("<|channel>thought\nAdd.\n<channel|>", set()),
    ],
)
def test_a_trained_thought_must_be_trained_to_its_end(masked, found):
    prompt = prompt_of({"messages": [TURNS[0], TURNS[1] | {"reasoning": "Add."}], "enable_thinking": True})
    first, end = prompt.span(start := prompt.text.index(masked), start + len(masked))
    labels = [-100 if first <= place < end else label for place, label in enumerate(labels_of(prompt))]
    assert codes({"input_ids": prompt.ids, "labels": labels}) == found
