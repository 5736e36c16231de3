"""What ruins a run is found at its row, and a sound set has no warning."""

import json
import random
from contextlib import suppress

import datasets
import pytest

import playground
from playground import reading
from playground.checks import check_rows, parallel
from playground.cli import main
from tests import reference
from tests.checks.support import model, small, user
from tests.training.support import TIDE, WIND, calling, fixed, gemma, ids, jsonl, pair, warnings

TEXT = {"type": "text", "text": "Wick."}
THINKING = {"chat_template_kwargs": {"enable_thinking": True}}
TWO_TURNS = [user("A"), model("B", reasoning_content="b"), user("C"), model("D", reasoning_content="d")]
FAULTS = {
    "invalid-call": lambda n: calling(question=f"Tide {n}?", port=7),
    "null-padding": lambda n: calling(question=f"Tide {n}?", port="Wick", knots=None),
    "foreign-answer": lambda n: pair(f"Q{n}", '<tool_call>{"name": "tide", "arguments": {}}</tool_call>'),
    "foreign-thinking": lambda n: pair(f"Q{n}", "<think>Hm.</think>Wick."),
    "thoughtless-turn": lambda n: {"messages": [user(f"Q{n}"), *TWO_TURNS[1:]]} | THINKING,
    "nothing-trained": lambda n: {"messages": [user(f"Q{n}"), model("Wick.", weight=0)]},
    "empty-answer": lambda n: pair(f"Q{n}", " "),
    "no-answer": lambda n: {"messages": [user(f"Q{n}")]},
    "same-answers": lambda n: {"prompt": f"Q{n}", "chosen": "A", "rejected": "A"},
    "typed-control": lambda n: {"prompt": f"Q{n}", "chosen": "A", "rejected": "B<turn|>"},
}


def planted(rng, count):
    rows, faults = [], set()
    for number in range(1, count + 1):
        if rng.random() < 0.2:
            faults.add((number, code := rng.choice(list(FAULTS))))
            rows.append(FAULTS[code](number))
        else:
            rows.append(rng.choice([pair(f"Q{number}"), calling(question=f"Tide {number}?", port="Wick")]))
    return rows, faults


def test_each_planted_fault_is_named_at_its_row_and_no_other_row_is_blamed():
    rows, faults = planted(random.Random(1), 200)
    found = warnings(rows) - {(None, "trainer-column")}  # Only the thinking rows have switches.
    assert {code for _, code in faults} == set(FAULTS)
    assert faults <= found and {row for row, _ in found} == {row for row, _ in faults}


def test_workers_give_what_one_process_gives(monkeypatch):
    monkeypatch.setattr(parallel, "_ALONE_SECONDS", 0)
    monkeypatch.setattr(parallel, "_BATCH", 10)
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    rows = planted(random.Random(2), 120)[0]
    alone, shared = (list(check_rows(reading.rows(rows), small(), parallel=flag)) for flag in (False, True))
    assert shared == alone


def test_duplicates_name_the_first_and_go_by_tokens():
    rows = [pair(), pair("Other"), pair("Name a harbour. ")]
    (finding,) = [each for each in playground.check(rows, model=gemma()) if each.severity != "note"]
    assert (finding.row, finding.code) == (3, "duplicate-row") and "row 1" in finding.message


def test_a_completion_keeps_earlier_turns_out_of_training():
    row = {"prompt": TWO_TURNS[:3], "completion": TWO_TURNS[3:]} | THINKING
    assert not warnings(
        [row, {"prompt": [user("Q")], "completion": [model("A")], "chat_template_kwargs": {"enable_thinking": False}}]
    )


def test_a_set_of_prompts_passes_unless_it_is_for_training():
    rows = [[user("A")], [user("B")]]
    assert [each.code for each in playground.check(rows, model=gemma())] == ["only-prompts"]
    assert warnings(rows, max_length=100) == {(1, "no-answer"), (2, "no-answer")}


@pytest.mark.parametrize(
    ("cut", "lost"), [(2, "2 of 4 trained tokens are lost, with the one"), (4, "All of the answer")]
)
def test_max_length_says_what_is_lost(cut, lost):
    size = len(playground.render(pair(answer="Yes."), model=gemma()))
    (finding,) = playground.check(pair(answer="Yes."), model=gemma(), max_length=size - cut)
    assert finding.code == "truncated" and lost in finding.message


def test_a_fault_of_the_template_is_charged_to_no_row(tmp_path, capsys):
    (tmp_path / "old.jinja").write_text(reference.checkpoint("gemma4").template.source, "utf-8")
    file = jsonl(tmp_path / "set.jsonl", [pair(), pair("B")])
    assert main(["check", str(file), "--model", gemma(), "--template", str(tmp_path / "old.jinja"), "--json"]) == 1
    result = json.loads(capsys.readouterr().out)
    assert [(each["row"], each["code"]) for each in result["findings"]] == [(None, "outdated-template")]
    assert result["summary"]["failed"] == 0


def test_the_terminal_gets_a_summary_unless_all_is_asked_for(tmp_path, capsys):
    file = jsonl(tmp_path / "set.jsonl", [FAULTS["invalid-call"](number) for number in range(60)])
    command = ["check", str(file), "--model", gemma()]
    assert main(command) == 1
    short = capsys.readouterr().out
    assert "[invalid-call] in 60 rows" in short and "tokens are trained" in short and short.count("\n") < 12
    assert main([*command, "--all"]) == 1
    assert "row 60: warning [invalid-call]" in capsys.readouterr().out


def test_all_does_not_repeat_a_note_for_every_row(tmp_path, capsys):
    file = jsonl(
        tmp_path / "set.jsonl", [pair(f"Row {number}", f"It is {number}.") | {"grade": 1} for number in range(9)]
    )
    assert main(["check", str(file), "--model", "pocket", "--all"]) == 0
    out = capsys.readouterr().out
    assert out.count(": note [unused-field]") == 1 and "[unused-field] in 9 rows" in out


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ({"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yes"}]}, "converted-rows"),
        ({"question": "Hi", "answer": "Yes"}, "converted-rows"),
        (pair(" ".join(map(str, range(400)))), "truncated"),
        (
            {"messages": [pair()["messages"][0], pair()["messages"][1] | {"weight": 0}, *pair("B")["messages"]]},
            "ignored-weight",
        ),
    ],
)
def test_a_row_that_trl_would_train_otherwise_is_not_ok(row, code):
    checked = playground.check_row(row, model="pocket")
    assert (checked["ok"], checked["findings"]) == (False, code)


def test_the_row_function_works_in_datasets_map():
    dataset = datasets.Dataset.from_list([pair(), pair(answer=""), pair("B"), pair("C<turn|>")])
    checked = dataset.map(playground.check_row, fn_kwargs={"model": "pocket"}, num_proc=2)
    assert list(checked["ok"]) == [True, False, True, False] and checked[1]["findings"] == "empty-answer"
    assert checked[0]["tokens"] == len(playground.render(pair(), model="pocket"))


@pytest.mark.parametrize(
    ("row", "code"),
    [
        (pair() | {"enable_thinking": True}, "trainer-column"),
        (pair() | {"chat_template_kwargs": None}, "trainer-column"),
        ({"messages": [user(), model([{"type": "thinking", "thinking": "So."}, TEXT])]} | THINKING, "trainer-column"),
        ({"instruction": "Colour?", "output": "Red.", "text": "### Colour?\n\n### Red."}, "trainer-column"),
        ({"prompt": "Colour?", "chosen": "Red.", "rejected": "No."}, "untemplated-pair"),
        ({"question": "Colour?", "chosen": "Red.", "rejected": "No."}, "untemplated-pair"),
        ({"chosen": "Human: Hi\n\nAssistant: Hello.", "rejected": "Human: Hi\n\nAssistant: No."}, "untemplated-pair"),
    ],
)
def test_a_row_that_trl_would_read_otherwise_fails_until_it_is_mended(row, code, tmp_path):
    assert playground.check_row(row, model="pocket")["findings"] == code
    playground.fix([row], tmp_path / "out.jsonl", model="pocket")
    assert playground.check_row(json.loads((tmp_path / "out.jsonl").read_text()), model="pocket")["ok"]


ASKED = "<bos><|turn>user\nColour?<turn|>\n<|turn>model\n"


@pytest.mark.parametrize(
    ("row", "codes"),
    [
        ({"text": f"{ASKED}Red.<turn|>\n"}, set()),
        ({"text": f"{ASKED}Red.<turn|>"}, set()),
        ({"text": f"{ASKED}Red."}, {"untrained-stop"}),
        ({"text": f"{ASKED}Red.<turn|>\n<|turn>model\n"}, {"empty-answer", "no-answer"}),
        ({"text": f"{ASKED}Red.<turn|>\n{ASKED.removeprefix('<bos>')}"}, {"no-answer"}),
        ({"text": f"{ASKED}<turn|>\n"}, {"empty-answer"}),
        ({"text": f"{ASKED}nan<turn|>\n"}, {"empty-answer"}),
        ({"text": f"{ASKED}CafÃ©<turn|>\n"}, {"garbled-text"}),
        ({"text": f"{ASKED}Red.<|im_end|><turn|>\n"}, {"foreign-answer"}),
        (pair() | {"add_generation_prompt": True}, {"empty-answer"}),
        ({"messages": [model("Wick.")]}, {"empty-question"}),
        ({"messages": [model("Hello."), *pair()["messages"]]}, set()),
        ({"messages": [{"role": "system", "content": "nan"}, *pair()["messages"]]}, {"empty-question"}),
        (pair("{question}", "\u200b"), {"empty-question", "empty-answer"}),
        (pair("Which entities?", "None"), set()),
        (pair("[INST] Name a harbour. [/INST]"), {"formatted-twice"}),
        (pair("What does [INST] mean?"), set()),
        (pair(answer="[THINK]Hm[/THINK]Wick."), {"foreign-answer"}),
        ({"messages": [user(), model("Wick.", train=False)]}, {"nothing-trained", "ignored-weight"}),
        ({"messages": [user(), model("Wick.", train=True)]}, set()),
        (pair("def add(x):", "    y = x + 1\n    return y"), {"lost-indent"}),
        (pair("def add(x):", "```\n    y = x + 1\n    return y\n```"), set()),
        (pair("def one():", "    return 1\n"), {"lost-indent"}),
        (pair(answer="Assistant: Wick."), {"foreign-answer"}),
        (pair(answer="<|channel|>final<|message|>Wick."), {"foreign-answer"}),
        ({"messages": calling(WIND, knots=3)["messages"]}, {"undeclared-tool"}),
        (pair(answer="2 times 7 is 14</think>\n\nIt is 14."), {"foreign-answer"}),
        (pair(answer="Close it with `</think>`, or </think> for short."), set()),
        (pair(answer='tide(port="Wick")') | {"tools": [TIDE]}, {"foreign-answer"}),
        (pair(answer="The tide is high.") | {"tools": [TIDE]}, set()),
    ],
)
def test_how_a_row_ends_and_what_its_answer_spells(row, codes):
    assert {code for _, code in warnings([row], kind="dataset", max_length=999)} == codes


def test_rows_in_an_apis_blocks_are_training_rows():
    def blocks(answer):
        return {
            "messages": [user("Q"), model([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": answer}])]
        }

    found = warnings([blocks("A") | THINKING, blocks("A") | THINKING, blocks("") | THINKING])
    assert found == {(None, "trainer-column"), (2, "duplicate-row"), (3, "empty-answer")}


def test_a_named_column_may_be_missing_where_it_is_optional():
    rows = [{"q": "A", "a": "B"}, {"q": "C", "a": "D", "rules": "Be brief."}]
    assert not warnings(rows, columns={"prompt": "q", "completion": "a", "system": "rules"})


@pytest.mark.parametrize("system", ["Reason in <think></think> tags.", "Reason between <think> and </think>."])
def test_a_row_that_asks_for_think_tags_is_not_written_without_them(system, tmp_path):
    row = {"messages": [{"role": "system", "content": system}, user("2*3?"), model("<think>Two threes.</think>6")]}
    report = playground.fix([row], tmp_path / "out.jsonl", model=gemma())
    assert (report.written.rows, report.unmended.rows) == (0, 1) and "Remove that instruction" in str(report)


def test_fix_tells_of_an_unread_field_once(tmp_path):
    row = {"messages": [user(), {"role": "assistant", "contents": "It is in aisle 5."}]}
    playground.fix([row], tmp_path / "out.jsonl", model=gemma())
    assert (tmp_path / "out.unmended.jsonl").read_text().count("[unused-field]") == 1


@pytest.mark.parametrize("mask", [[1, 1], [0, 1]])
def test_a_batch_without_labels_is_no_all_clear(mask):
    found = playground.check({"input_ids": [[2, 105]], "attention_mask": [mask]}, model=gemma())
    assert any("no `labels`" in each.message for each in found)


@pytest.mark.parametrize(
    ("weight", "code"), [("0", "ignored-weight"), ("False", "ignored-weight"), ("1", ""), (0.5, "unused-field")]
)
def test_a_weight_is_applied_or_said_not_to_be(weight, code):
    question, answer = pair()["messages"]
    row = {"messages": [question, answer | {"weight": weight}, *pair("B")["messages"]]}
    assert playground.check_row(row, model="pocket")["findings"] == code


def test_a_tokenised_row_beyond_trls_default_length_gets_the_note_too(tmp_path):
    long = pair(answer=" ".join(map(str, range(400))))
    playground.fix([long, pair("B")], tmp_path / "ids.jsonl", model="pocket", tokenize=True, max_length=4096)
    assert [
        each.row for each in playground.check(tmp_path / "ids.jsonl", model="pocket") if each.code == "truncated"
    ] == [1]


def test_the_heading_of_a_joined_table_is_no_example(tmp_path):
    (tmp_path / "set.csv").write_text("question,answer\nOne?,Yes\n\ufeffquestion,answer\nTwo?,No\n", encoding="utf-8")
    found = playground.check(tmp_path / "set.csv", model="pocket")
    assert [(each.row, each.code) for each in found if each.severity != "note"] == [(2, "unreadable-row")]


@pytest.mark.parametrize(
    ("grade", "encoding", "code"), [(float("nan"), "utf-8", "trainer-column"), (1.0, "utf-16", "converted-rows")]
)
def test_json_that_load_dataset_refuses_is_told_of_and_mended(grade, encoding, code, tmp_path):
    file, out = tmp_path / "set.jsonl", tmp_path / "out.jsonl"
    rows = [pair("Is NaN a number?") | {"grade": 2.0}, pair("B") | {"grade": grade}]
    file.write_text("".join(json.dumps(each) + "\n" for each in rows), encoding=encoding)
    with pytest.raises(datasets.exceptions.DatasetGenerationError):
        datasets.load_dataset("json", data_files=str(file), cache_dir=str(tmp_path / "cache"))
    assert code in {each.code for each in playground.check(file, model="pocket")}
    assert playground.fix(file, out, model="pocket").passed
    assert code not in {each.code for each in playground.check(out, model="pocket")}


def test_ids_of_another_tokenizer_get_that_one_diagnosis(tmp_path):
    playground.fix(
        [pair("What is the weather in Paris?", "It rains.")], tmp_path / "ids.jsonl", model="pocket", tokenize=True
    )
    assert {each.code for each in playground.check(tmp_path / "ids.jsonl", model=gemma())} == {"other-tokenizer"}


def test_a_number_as_an_answer_is_told_of_when_it_is_written(tmp_path):
    report = playground.fix([{"question": "Version?", "answer": 2.10}], tmp_path / "out.jsonl", model="pocket")
    assert "read as “2.1”" in str(report)


def test_another_trainers_mask_is_a_weight():
    question, answer = pair()["messages"]
    row = {"messages": [question, answer | {"loss_mask": 0}, *pair("B")["messages"]]}
    assert playground.check_row(row, model="pocket")["findings"] == "ignored-weight"


def test_all_prints_a_warning_that_reads_like_an_earlier_note(tmp_path, capsys):
    rows = [pair("A", "It writes <think> there."), pair("B", "<think>So.</think>Yes.")]
    assert main(["check", str(jsonl(tmp_path / "set.jsonl", rows)), "--model", gemma(), "--all"]) == 1
    assert "row 2: warning [foreign-thinking]" in capsys.readouterr().out


@pytest.mark.parametrize(("between", "codes"), [([], "empty-answer"), ([model("At six.")], "")])
def test_a_result_that_the_model_never_answers(between, codes):
    call = {"id": "a", "function": {"name": "tide", "arguments": {"port": "Wick"}}}
    round = [model(tool_calls=[call]), {"role": "tool", "tool_call_id": "a", "content": "6:00"}]
    row = {"messages": [user(), *round, *between, user("And?"), model("Six.")], "tools": [TIDE]}
    assert playground.check_row(row, model=gemma())["findings"] == codes


@pytest.mark.parametrize("marker", [" END", "\nEND", "\n\n END\n", "\n###\n"])
def test_a_stop_word_is_found_unless_asked_for_and_never_removed(tmp_path, marker):
    rows = [
        pair(question, f"On Monday.{marker}") for question in ("When?\n\n###\n\n", f"End with {marker.strip()} please.")
    ]
    assert warnings(rows, "pocket") == {(1, "foreign-answer")}
    report, output = fixed(tmp_path, rows)
    assert report.unmended.rows == 1 and ids(output) == ids(rows[1])


@pytest.mark.parametrize("text", ["THE END", "CASE WHEN a THEN 1\nEND", "Read this:\n###\nWick.\n###"])
def test_such_words_may_also_be_what_is_said(text):
    assert not warnings([pair(f"Say: {text}", text)], "pocket")


@pytest.mark.parametrize("thought", ["<think>\nBy the sea.\n</think>", "By the sea.</think>", "By the sea.<|im_end|>"])
def test_another_models_markers_round_a_thought_are_found_and_removed(tmp_path, thought):
    def row(text):
        return {"messages": [user(), model("Wick.", reasoning_content=text)]} | THINKING

    assert warnings([row(thought)], "pocket") == {(1, "foreign-answer")}
    report, output = fixed(tmp_path, [row(thought)])
    assert report.passed and ids(output) == ids(row("By the sea."))


@pytest.mark.parametrize(
    ("rest", "runs_on"),
    [("User: When?\nAssistant: Soon.", True), ("Human: Thanks\nAI: Bye", True), ("User: root\nPort: 22", False)],
)
def test_an_answer_that_runs_on_into_further_turns_is_found(rest, runs_on):
    assert bool(warnings([pair(answer=f"Here it is.\n\n{rest}")], "pocket")) == runs_on


@pytest.mark.parametrize("tag", ["<reasoning>", "<thought>", "<scratchpad>"])
def test_reasoning_in_tags_is_found_unless_asked_for_and_never_removed(tmp_path, tag):
    rows = [pair(question, f"{tag}It rains.</{tag[1:]} No.") for question in ("Go?", f"Go? Begin with {tag}.")]
    assert warnings(rows, "pocket") == {(1, "foreign-answer")}
    report, output = fixed(tmp_path, rows)
    assert report.unmended.rows == 1 and ids(output) == ids(rows[1])


@pytest.mark.parametrize("side", ["question", "answer"])
def test_one_question_or_one_answer_in_all_rows_is_found_only_in_the_whole_set(tmp_path, side):
    rows = [pair(**{"question": f"Part {n}?", "answer": f"Size {n}."} | {side: "The same."}) for n in range(120)]
    (found,) = [each for each in playground.check(rows, model="pocket") if each.severity != "note"]
    assert found.code == "same-in-all-rows" and f"All 120 answered rows have the same {side}" in found.message
    assert not fixed(tmp_path, rows)[0].passed
    (note,) = playground.check([pair("Another?", "Yes."), *rows], model="pocket")
    assert note.severity == "note" and "At least 119 of the 121" in note.message
    assert not playground.check([*rows, *(pair(f"Other {n}?", f"It is {n}.") for n in range(20))], model="pocket")


def test_a_column_of_content_that_the_named_columns_leave_out_fails_fix_as_it_fails_its_output(tmp_path):
    rows = [{"instruction": f"Translate {n}.", "input": "Hello", "output": f"Hallo {n}"} for n in range(2)]
    rows = [each | {"question_id": "q"} for each in rows]
    names = {"prompt": "instruction", "completion": "output"}
    for columns, is_sound in (names, False), (names | {"context": "input"}, True):
        report = playground.fix(rows, output := tmp_path / "out.jsonl", model="pocket", columns=columns)
        assert report.passed == (not warnings(output, "pocket")) == is_sound


@pytest.mark.parametrize(
    ("text", "is_printed"),
    [
        *[(each, True) for each in ("b'Turn it.'", "['Turn it.']", "Error code: 429 - {'error': 'Slow down'}")],
        *[(each, True) for each in (str("Kätzchen".encode()), str({"text": ["Wick"], "answer_start": [4]}))],
        ("0    Turn it.\n1    Stop.\nName: answer, dtype: object", True),
        *[(each, False) for each in ("b'abc'", "['Paris']", "['One.', 'Two.']", "Error code: 429 means wait.")],
    ],
)
def test_an_answer_that_python_printed_is_told_from_one_about_python(text, is_printed):
    assert warnings([pair(answer=text)], "pocket") == ({(1, "printed-object")} if is_printed else set())


def test_a_row_that_asks_for_think_tags_keeps_them(tmp_path):
    report, _ = fixed(tmp_path, [pair("Reason in <think> tags. 2+3?", "<think>Add.</think>5"), pair()])
    assert report.unmended.rows == 1


@pytest.mark.parametrize(
    ("text", "is_decoded"),
    [
        *[
            (each, True)
            for each in ("user\nWhy?\nmodel\nIt rains.", "thought\nHm.\nNo.", "analysisHm.assistantfinalNo.")
        ],
        *[(each, False) for each in ("model\nmake\nyear", "user\ngroup", "analysis is hard")],
    ],
)
def test_an_answer_with_its_decoded_roles_is_found(text, is_decoded):
    assert warnings([pair(answer=text)], "pocket") == ({(1, "foreign-answer")} if is_decoded else set())


_A, _B = (json.dumps(pair(question)) for question in ("Where?", "When?"))
_FILES = {
    **{f"parted by {gap!r}": _A + gap + _B for gap in ("", "\r\n\n", ",\n", "\n\ufeff", "\n\xa0")},
    **{f"array {gap!r} {end!r}": f"[{_A}{gap}{_B}{end}]" for gap, end in [(",", "\n"), (",", ","), ("\n", "")]},
    "last comma": f"{_A}\n{_B},",
    "fence": f"```json\n{_A}\n{_B}\n```",
    "bare lists": "\n".join(json.dumps(json.loads(each)["messages"]) for each in (_A, _B)),
    **{end: f"{_A}\n{_B[:-1]}, {end}}}" for end in ('"id": 1, "id": 2', f'"id": "{2**64}"')},
    **{f"id {n}": f'{_A}\n{_B[:-1]}, "id": {n}}}' for n in (2**64 - 1, 2**64, -(2**63), -(2**63) - 1)},
}


@pytest.mark.parametrize("name", _FILES)
def test_a_file_passes_just_if_load_dataset_loads_it(name, tmp_path):
    def loads(path):
        with suppress(Exception):
            return len(datasets.load_dataset("json", data_files=str(path), cache_dir=str(tmp_path))["train"]) == 2
        return False

    (file := tmp_path / "set.json").write_bytes(_FILES[name].encode())
    assert loads(file) == (not warnings(file, "pocket"))
    assert playground.fix(file, output := tmp_path / "out.jsonl", model="pocket").passed == loads(output)


@pytest.mark.parametrize("blank", [{"image": None}, {"images": []}])
def test_a_column_for_pictures_that_no_row_fills_is_found_and_removed(tmp_path, blank):
    rows = [pair(question) | blank for question in ("Where?", "When?")]
    assert warnings(jsonl(tmp_path / "set.jsonl", rows), "pocket") == {(None, "trainer-column")}
    report, output = fixed(tmp_path, rows)
    assert report.passed and "image" not in output.read_text()


@pytest.mark.parametrize("thought", [None, "So."])
def test_an_answer_without_a_thought_after_a_result_is_told(thought):
    call = {"function": {"name": "tide", "arguments": {"port": "Wick"}}}
    asked = [user(), model("", reasoning_content="Ask.", tool_calls=[call]), {"role": "tool", "content": "Noon"}]
    row = {"messages": [*asked, model("At noon.", reasoning_content=thought)], "tools": [TIDE]} | THINKING
    assert playground.render(row | {"messages": asked}, model=gemma()).text.endswith("<|channel>thought\n")
    assert ("thoughtless-turn" in [each.code for each in playground.check([row], model=gemma())]) == (not thought)


def test_a_marker_that_a_colon_leads_to_is_not_removed(tmp_path):
    assert fixed(tmp_path, [pair(answer="The token is:\n\n</s>"), pair()])[0].unmended.rows == 1


def test_whole_turns_of_chatml_become_messages_and_anything_else_is_set_aside(tmp_path):
    row = pair("Name\na harbour.", "Wick.")
    text = "".join(f"<|im_start|>{each['role']}\n{each['content']}<|im_end|>\n" for each in row["messages"])
    others = [f"Words {text}", f"{text}Words", text.replace("<|im_end|>", "", 1), text.replace("user", "narrator")]
    report, output = fixed(tmp_path, [{"text": each} for each in (text, *others)])
    assert report.unmended.rows == len(others) and ids(output) == ids(row)


def test_rows_of_two_formats_are_found_and_written_in_one(tmp_path):
    rows = [pair(), {"instruction": "Why?", "output": "Because."}]
    assert warnings(rows, "pocket") == {(None, "trainer-column")} and fixed(tmp_path, rows)[0].passed


def test_a_column_of_finish_reasons_singles_out_the_answer_that_was_cut_short(tmp_path):
    rows = [pair(f"Why {reason}?") | {"finish_reason": reason} for reason in ("stop", "length")]
    assert warnings(rows, "pocket") == {(2, "logged-failure")} and fixed(tmp_path, rows)[0].unmended.rows == 1


@pytest.mark.parametrize("gap", ["", "\n\n"])
def test_moving_a_thought_does_not_take_the_indent_of_the_code_after_it(tmp_path, gap):
    report, _ = fixed(tmp_path, [pair(answer=f"<think>Add.</think>{gap}    y = 1\n    return y"), pair()])
    assert [each.code for each in report.unmended.kinds] == ["lost-indent"]


def test_a_slice_of_prompts_and_completions_is_its_rows():
    rows = [{"prompt": question, "completion": "Wick."} for question in ("Where?", "Where?", "When?")]
    assert warnings(datasets.Dataset.from_list(rows)[:3], "pocket") == warnings(rows, "pocket") != set()
