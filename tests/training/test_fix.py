"""`fix` writes what TRL trains on as it is, and loses no row."""

import json
import random

import datasets
import pytest

import playground
from playground import PlaygroundError
from playground.cli import main
from playground.prompt.training import labels_of
from tests import reference
from tests.checks.support import correct, model, user
from tests.media import noise, saved
from tests.training.support import TIDE, WIND, calling, fixed, gemma, ids, jsonl, lines, loaded, pair, trainer, warnings
from tests.training.test_findings import THINKING, TWO_TURNS

HERMES = [
    {
        "from": "system",
        "value": "Be brief. You are provided with function signatures within <tools></tools> XML tags.\n"
        f"<tools>\n{json.dumps([TIDE])}\n</tools>\nFor each call return JSON within <tool_call></tool_call> tags:\n"
        "<tool_call>\n{'arguments': <args-dict>, 'name': <function-name>}\n</tool_call>",
    },
    {"from": "human", "value": "High tide at Wick?"},
    {"from": "gpt", "value": '<tool_call>\n{"name": "tide", "arguments": {"port": "Wick"}}\n</tool_call>'},
    {"from": "tool", "value": "<tool_response>\n14:05\n</tool_response>"},
    {"from": "gpt", "value": "At 14:05.<|im_end|>"},
]
MIXED = [
    {"id": 1, "conversations": HERMES},
    {"id": 2, "instruction": "Name a sea.", "input": "", "output": "<think>Hm.</think>North."},
    {"id": 3} | calling(WIND, knots=5, port=None),
    {"id": 4, "text": "<start_of_turn>user\nHi<end_of_turn>\n<start_of_turn>model\nHello<end_of_turn>\n"},
    {"id": 5, "prompt": "Name a harbour."} | pair(),
]


def test_trl_trains_on_the_mended_rows_as_they_are(tmp_path):
    report, out = fixed(tmp_path, MIXED)
    native = calling(port="Wick")
    expected = [
        native | {"messages": [{"role": "system", "content": "Be brief."}, *native["messages"]]},
        {"messages": [user("Name a sea."), model("North.", reasoning_content="Hm.")]} | THINKING,
        calling(WIND, knots=5),
        pair("Hi", "Hello"),
        pair(),
    ]
    real = trainer(loaded(out), tmp_path)
    assert list(real.train_dataset["input_ids"]) == list(map(ids, expected))
    assert real.train().global_step == 1
    assert [row["id"] for row in lines(out)] == [1, 2, 3, 4, 5] and lines(out)[4]["original_prompt"]
    assert {"foreign-answer", "foreign-thinking", "thought-while-off", "null-padding"} <= set(report.changes)
    assert not report.unmended.rows and not warnings(out, "pocket")


@pytest.mark.parametrize("options", [{}, {"tokenize": True}, {"empty_thought": True}])
def test_a_second_pass_changes_nothing(tmp_path, options):
    out = fixed(tmp_path, MIXED, **options)[1]
    again = playground.fix(out, tmp_path / "again.jsonl", model="pocket", **options)
    assert not again.changes and again.output.read_bytes() == out.read_bytes()


@pytest.mark.parametrize("seed", range(3))
def test_sound_rows_keep_their_prompts_and_none_is_lost(tmp_path, seed):
    rng = random.Random(seed)
    rows = [correct(rng).plain() | {"id": number} for number in range(25)]
    report, out = fixed(tmp_path, rows, model=gemma(), only=["unknown-role"])
    assert [row["id"] for row in lines(out)] == list(range(25))
    for before, after in zip(rows, lines(out), strict=True):
        assert playground.render(after, model=gemma()).text == playground.render(before, model=gemma()).text
    report, out = fixed(tmp_path, rows, model=gemma())
    assert sorted(row["id"] for row in lines(out) + lines(report.side_file)) == list(range(25))


def test_completions_and_preferences_keep_their_shape(tmp_path):
    rows = [
        {"prompt": "Name a sea.", "completion": "North."},
        {"prompt": [user("A"), model("B")], "completion": [model("C")]},
    ]
    report, out = fixed(tmp_path, rows)
    assert lines(out) == [{"prompt": [user("Name a sea.")], "completion": [model("North.")]}]
    assert [kind.code for kind in report.unmended.kinds] == ["joined-messages"]  # Joining them would train "B".
    formatted = {"prompt": "<bos><|turn>user\nA<turn|>\n<|turn>model\n", "completion": "B<turn|>\n"}
    assert lines(fixed(tmp_path, [formatted])[1]) == [{"prompt": [user("A")], "completion": [model("B")]}]
    turns = [{"from": "gpt", "value": value} for value in ("Wick.", "<think>Hm.</think>Paris.")]
    out = fixed(tmp_path, [{"conversations": HERMES[1:2], "chosen": turns[0], "rejected": turns[1]}])[1]
    (row,) = lines(out)
    assert (row["prompt"], row["chosen"]) == ([user("High tide at Wick?")], [model("Wick.")])
    assert row["rejected"] == [model("Paris.", reasoning_content="Hm.")]


def test_what_cannot_be_mended_goes_to_the_side_file_as_it_was(tmp_path, capsys):
    rows = [pair(), calling(port=7), pair(), {"prompt": [user("A")], "completion": [model("B")]}]
    rows.append({"messages": [user([{"type": "text", "text": "A"}, {"type": "file"}]), model("B")]})
    source = jsonl(tmp_path / "in.jsonl", rows)
    source.write_text(source.read_text() + '{"messages": [\n')
    before = source.read_bytes()
    assert main(["fix", str(source), "-o", str(tmp_path / "out.jsonl"), "--model", "pocket"]) == 1
    assert "5 rows could not be mended" in capsys.readouterr().out
    *side, broken = (tmp_path / "out.unmended.jsonl").read_text().splitlines()
    reasons = [row.pop("unmended_because") for row in map(json.loads, side)]
    codes = ["invalid-call", "duplicate-row", "other-shape", "part-left-out"]
    assert all(code in reason for code, reason in zip(codes, reasons, strict=True)) and broken == '{"messages": ['
    assert [{k: v for k, v in json.loads(row).items() if k != "unmended_because"} for row in side] == rows[1:]
    assert lines(tmp_path / "out.jsonl") == [pair()] and source.read_bytes() == before


def test_tokenised_rows_train_what_should_be_trained(tmp_path):
    rows = [calling(port="Wick"), {"messages": TWO_TURNS} | THINKING]
    report, out = fixed(tmp_path, rows, "out.parquet", tokenize=True)
    last_turn = {"prompt": TWO_TURNS[:3], "completion": TWO_TURNS[3:]} | THINKING
    expected = [labels_of(playground.render(row, model="pocket")) for row in (rows[0], last_turn)]
    assert list(trainer(loaded(out), tmp_path).train_dataset["labels"]) == expected
    assert report.changes["thoughtless-turn"] == 1 and not warnings(out, "pocket")
    assert fixed(tmp_path, rows)[0].unmended.rows == 1  # Without labels, TRL would ignore the weight.


def test_the_empty_thought_equals_trls_large_template(tmp_path):
    from transformers import AutoTokenizer

    out = fixed(tmp_path, [pair()], model=str(reference.folder("gemma4_v10")), empty_thought=True)[1]
    template = reference.checkpoint("gemma4_v10_training").template.source
    theirs = AutoTokenizer.from_pretrained(gemma()).apply_chat_template(
        pair()["messages"], chat_template=template, return_assistant_tokens_mask=True
    )
    (row,) = lines(out)
    assert row["input_ids"] == theirs["input_ids"]
    assert [int(label != -100) for label in row["labels"]] == theirs["assistant_masks"]


def test_parquet_is_written_only_if_it_keeps_each_prompt(tmp_path):
    rows = [calling(port="Wick"), calling(port="Oban") | {"tools": [TIDE, WIND]}, pair()]
    out = fixed(tmp_path, rows, "out.parquet")[1]
    assert list(trainer(loaded(out), tmp_path).train_dataset["input_ids"]) == list(map(ids, rows))
    before = out.read_bytes()
    with pytest.raises(PlaygroundError, match="would change the prompt of row 1"):
        fixed(tmp_path, [*rows, calling(WIND, knots=5)], "out.parquet")
    assert out.read_bytes() == before and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
def test_pictures_stay_beside_their_rows(tmp_path, name):
    from trl.data_utils import prepare_multimodal_messages

    (tmp_path / "a.png").write_bytes(saved(noise(80, 60)))
    (tmp_path / "elsewhere").mkdir()
    rows = [
        pair("No picture"),
        {"messages": [user("Hi"), model("Hello"), *pair("<image>What?")["messages"]], "image": "a.png"},
    ]
    out = fixed(tmp_path, rows, f"elsewhere/{name}")[1]
    assert [ids(out, row) for row in (1, 2)] == [ids(tmp_path / "in.jsonl", row) for row in (1, 2)]
    stored = loaded(out)[1]
    messages = [{k: v for k, v in each.items() if v is not None} for each in stored["messages"]]
    assert prepare_multimodal_messages(messages, stored["images"])[2]["content"][0]["image"] == stored["images"][0]
    with pytest.raises(PlaygroundError, match="media cannot be tokenised"):
        fixed(tmp_path, rows, tokenize=True)


def test_the_input_is_never_the_output(tmp_path):
    source = jsonl(tmp_path / "a.unmended.jsonl", [pair()])
    (tmp_path / "link.jsonl").symlink_to(source)
    for name in "link.jsonl", "a.jsonl":
        with pytest.raises(PlaygroundError, match="is the input"):
            playground.fix(source, tmp_path / name, model="pocket")


def test_a_dataset_with_padding_is_mended_and_keeps_its_other_columns(tmp_path):
    rows = [calling(port="Wick") | {"blob": b"\xff"}, calling(WIND, knots=5) | {"blob": b""}]
    report = playground.fix(datasets.Dataset.from_list(rows), tmp_path / "out.jsonl", model="pocket")
    assert report.changes["null-padding"] == 2 and list(report.other_columns) == ["blob"]
    assert [ids(report.output, number) for number in (1, 2)] == [ids(row | {"blob": None}) for row in rows]


def test_edits_in_a_side_file_outlast_the_next_run(tmp_path):
    rows = [pair(), pair(answer="<think>Let me see")]
    side = fixed(tmp_path, rows)[0].side_file
    assert not fixed(tmp_path, rows)[0].moved
    side.write_text("edited")
    report = fixed(tmp_path, rows)[0]
    assert report.moved[side].read_text() == "edited" and "foreign-answer" in side.read_text()


def test_a_blank_cell_from_pandas_does_not_stop_the_output_from_loading(tmp_path):
    rows = [{"instruction": "One?", "input": float("nan"), "output": "1"}, {"instruction": "Two?", "output": "2"}]
    report, output = fixed(tmp_path, [*rows, {"instruction": "Three?", "output": "nan"}])
    assert "NaN" not in output.read_text() and len(loaded(output)) == 2
    assert [kind.code for kind in report.unmended.kinds] == ["empty-answer"]


@pytest.mark.parametrize("whole", ["chosen", "rejected"])
def test_a_preference_with_its_question_on_one_side_keeps_it_for_both(tmp_path, whole):
    row = {"prompt": "Tip?", "chosen": "chosen", "rejected": "rejected", whole: [user("Tip?"), model(whole)]}
    unlike = {"chosen": [user("A?"), model("a")], "rejected": [user("B?"), model("b")]}
    report, output = fixed(tmp_path, [row, unlike])
    assert lines(output) == [{"prompt": [user("Tip?")], "chosen": [model("chosen")], "rejected": [model("rejected")]}]
    assert "no prompt in common" in str(report)


def test_rows_that_teach_junk_or_lose_their_answer_are_set_aside(tmp_path):
    answers = ["Wick.", "#NV", "#WERT!", "Itâ€™s at the cafÃ©.", "#python!", "SÃO PAULO, não?", "Wick. " * 40]
    rows = [{"Frage": "Wo?", "Antwort": each} for each in answers] + [{"Frage": "", "Antwort": "Hier."}]
    columns = {"prompt": "Frage", "completion": "Antwort"}
    report, output = fixed(tmp_path, rows, max_length=60, columns=columns)
    assert [row["completion"][0]["content"] for row in lines(output)] == [answers[0], *answers[4:6]]
    assert {kind.code: kind.rows for kind in report.unmended.kinds} == {
        "empty-answer": 2,
        "garbled-text": 1,
        "empty-question": 1,
        "loop": 1,
        "truncated": 1,
    }
    found = playground.check(rows[:1] + rows[4:5], model="pocket", columns=columns)
    assert {each.severity for each in found} == {"note"}


@pytest.mark.parametrize(
    ("answer", "written"),
    [
        ("Use <s>old price</s>", "Use <s>old price</s>"),
        ("Wick.</s>", "Wick."),
        ("<s>5</s> is <s>gone</s>.</s>", None),
        ("Wick<|eot_id|>\n", "Wick"),
        ("Its turns end with <|im_end|>", None),
        ("<s>599</s>", "<s>599</s>"),
        ("Hello [/INST]", None),
    ],
)
def test_a_marker_that_may_be_part_of_the_answer_is_never_removed(tmp_path, answer, written):
    report, output = fixed(tmp_path, [pair("Hi", "Hello."), pair(answer=answer)])
    assert [row["messages"][-1]["content"] for row in lines(output)[1:]] == ([written] if written else [])
    assert report.passed == bool(written)


def test_a_missing_value_in_a_question_is_set_aside_and_a_null_column_is_not_called_unused(tmp_path):
    inputs = [None, "The cat sleeps.", "nan", "#NAME?"]
    rows = [{"instruction": "Translate.", "input": each, "output": "Gut."} for each in inputs]
    report, output = fixed(tmp_path, rows)
    assert {kind.code: kind.rows for kind in report.unmended.kinds} == {"empty-question": 2}
    assert len(lines(output)) == 2 and "no part of any prompt" not in str(report)


def test_a_thought_that_has_only_its_closing_tag(tmp_path):
    answers = ["Six twos.\n</think>\n\n12", "Six twos.</think>12", "It ends with `</think>`."]
    report, output = fixed(tmp_path, [pair(answer=each) for each in answers])
    written = [(row["messages"][1].get("reasoning_content"), row["messages"][1]["content"]) for row in lines(output)]
    assert written == [("Six twos.", "12"), (None, answers[2])] and report.unmended.rows == 1


def test_an_answer_that_is_not_to_be_learnt_is_never_written_for_training(tmp_path):
    def written(row, **options):
        fixed = playground.fix(jsonl(tmp_path / "in.jsonl", [row]), tmp_path / "out.jsonl", model="pocket", **options)
        return fixed.written.rows

    weighted = {"messages": [user("A"), model("Bad.", weight=0), user("B"), model("Good.")]}
    assert (written(weighted), written(weighted, tokenize=True)) == (0, 1)
    unwanted = {"prompt": "A", "completion": "Bad.", "label": False}
    assert written(unwanted) == 1
    with pytest.raises(PlaygroundError, match="KTO"):
        written(unwanted, tokenize=True)
    assert written({"prompt": "A", "chosen": "Good.", "rejected": None}) == 0


@pytest.mark.parametrize("tokenize", [False, True])
def test_the_toys_ids_are_named_as_such(tmp_path, tokenize):
    report = playground.fix(
        jsonl(tmp_path / "in.jsonl", [pair()]), tmp_path / "out.jsonl", model="pocket", tokenize=tokenize
    )
    assert ("not Gemma's" in str(report)) == tokenize


def test_a_late_system_message_is_never_moved_before_an_answer(tmp_path):
    french = {"role": "system", "content": "Answer in French."}
    after = [user("Hi"), model("Hello!"), french, user("Thanks"), model("De rien.")]
    before = [user("Hi"), french, model("Salut !")]
    playground.fix([{"messages": after}, {"messages": before}], tmp_path / "out.jsonl", model="pocket")
    assert [row["messages"] for row in lines(tmp_path / "out.jsonl")] == [[french, user("Hi"), model("Salut !")]]
    assert [row["messages"] for row in lines(tmp_path / "out.unmended.jsonl")] == [after]


def test_a_set_of_prompts_stays_one(tmp_path):
    rows = [{"prompt": [user("A")]}, {"prompt": [user("B")]}]
    report, output = fixed(tmp_path, rows)
    assert report.passed and lines(output) == rows


def test_the_empty_thought_counts_towards_the_length(tmp_path):
    rows = [{"messages": [user("A"), model("Yes.")]}]
    report, output = fixed(tmp_path, rows, empty_thought=True)
    [written] = lines(output)
    size, trained = len(written["input_ids"]), sum(label != -100 for label in written["labels"])
    assert (report.written.tokens, report.written.trained) == (size, trained)
    passed = [fixed(tmp_path, rows, empty_thought=True, max_length=limit)[0].passed for limit in (size, size - 1)]
    assert passed == [True, False]


def test_an_earlier_output_is_kept_unless_it_is_the_same(tmp_path):
    first, second = ([{"messages": [user(text), model("Yes.")]}] for text in "AB")
    assert [list(fixed(tmp_path, rows)[0].moved.values()) for rows in (first, first, second)] == [
        [],
        [],
        [tmp_path / "out.1.jsonl"],
    ]
    assert (lines(tmp_path / "out.1.jsonl"), lines(tmp_path / "out.jsonl")) == (first, second)


def test_only_takes_the_code_of_a_conversion(tmp_path):
    _, output = fixed(
        tmp_path, [{"messages": [user("A"), {"role": "model", "content": "Yes."}]}], only=["role-spelling"]
    )
    assert lines(output) == [{"messages": [user("A"), model("Yes.")]}]


def test_an_earlier_thought_that_will_not_be_trained_is_told_by_fix_and_by_check(tmp_path):
    row = {"messages": [user("Two at 30?"), model("<think>2 * 30</think>60."), user("Thanks"), model("Welcome.")]}
    report, out = fixed(tmp_path, [row])
    assert "2 * 30" not in playground.render(out, model="pocket").text
    assert "[lost-thought]" in str(report)
    assert [(each.code, each.severity) for each in playground.check(out, model="pocket") if each.row] == [
        ("lost-thought", "note")
    ]


def with_notes(number):
    return pair(f"Name harbour {number}.") | {"metadata": {"pages": [], "day": "2026-05-01", "score": 1, "by": None}}


def with_other_notes(**changes):
    return with_notes(-1) | {"metadata": with_notes(-1)["metadata"] | changes}


@pytest.mark.parametrize(
    "late",
    [
        calling(port="Wick"),
        {"messages": [user("Name a sea."), model("North.", reasoning_content="Hm.")]},
        {"instruction": "Name a sea.", "input": None, "output": "North."},
        *(
            with_other_notes(**each)
            for each in ({"pages": [3]}, {"day": "May"}, {"score": 0.5}, {"by": "x"}, {"new": 1})
        ),
    ],
)
def test_a_row_that_load_dataset_would_meet_too_late_is_put_first(tmp_path, late):
    rows = [with_notes(number) | {"id": f"{number} " + "x" * 900_000} for number in range(13)]
    report, out = fixed(tmp_path, [*rows, late | {"id": "late"}])
    assert [each.split()[0] for each in loaded(out)["id"]] == ["0", "late", *map(str, range(1, 13))]
    assert "[put-first] 2 rows, such as row 14" in str(report)
    again = playground.fix(out, tmp_path / "again.jsonl", model="pocket")
    assert again.output.read_bytes() == out.read_bytes()


def test_large_sets_keep_their_order_where_load_dataset_needs_no_other(tmp_path):
    early = [calling(port="Wick"), calling(WIND, knots=5)]
    rows = [with_notes(number) | {"id": "x" * 900_000} for number in range(13)]
    report, out = fixed(tmp_path, [*rows[:3], *early, *rows[3:], pair("Why?"), calling(WIND, "Any wind?")])
    assert [each[0]["content"] for each in loaded(out)["messages"]][-2:] == ["Why?", "Any wind?"]
    assert "put-first" not in report.changes


def test_a_row_that_a_photo_makes_too_long_for_json_is_sent_to_parquet(tmp_path):
    (tmp_path / "photo.png").write_bytes(saved(noise(600, 600)))
    rows = [pair("<image>What is this?") | {"images": ["photo.png"]}]
    report, out = fixed(tmp_path, rows)
    assert not report.passed and "over 1 MB of JSON" in str(report)
    assert warnings(out, "pocket") == {(None, "trainer-column")}
    report, out = fixed(tmp_path, rows, "out.parquet")
    assert report.passed and len(loaded(out)) == 1
