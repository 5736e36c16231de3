"""`check` says what TRL would make of a whole set, and `fix` agrees with it."""

import pandas
import pytest

import playground
from playground.cli import main
from playground.errors import PlaygroundError
from tests import reference
from tests.checks.support import model, user
from tests.training.support import calling, fixed, gemma, ids, jsonl, lines, loaded, pair, trainer, warnings


def test_fix_does_not_pass_a_set_that_check_would_fail(tmp_path):
    rows = [{"Question": "A", "Complex_CoT": "Hm.", "Response": "B"}]
    report, out = fixed(tmp_path, rows)
    assert not report.passed and lines(out)[0]["Complex_CoT"] == "Hm." and warnings(out, "pocket")
    report, out = fixed(tmp_path, rows, columns={"thought": "Complex_CoT"})
    assert report.passed and lines(out)[0]["messages"][1]["reasoning_content"] == "Hm." and not warnings(out, "pocket")


def test_check_and_fix_agree_on_mixed_shapes_and_lists_of_texts(tmp_path):
    rows = [pair(), {"prompt": [user("Q")], "completion": [model("A")]}, pair(answer=["S", "M"])]
    assert warnings(rows, "pocket") >= {(2, "other-shape"), (3, "text-list")}
    assert {kind.code for kind in fixed(tmp_path, rows)[0].unmended.kinds} == {"other-shape", "text-list"}
    assert fixed(tmp_path, rows[:2], tokenize=True)[0].passed


def test_a_faulty_first_row_costs_no_other(tmp_path):
    asked = "<bos><|turn>user\nColour?<turn|>\n<|turn>model\n"
    texts = [{"text": f"{asked}Re"}, {"text": f"{asked}Red.<turn|>\n"}]
    alpaca = [{"instruction": "Colour?", "output": answer, "text": "Colour?"} for answer in (None, False)]
    for rows in texts, alpaca:
        report = playground.fix(jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out.jsonl", model="pocket")
        assert (report.written.rows, report.unmended.rows) == (1, 1)


def test_rows_without_an_answer_never_pass_for_being_many_or_alone(tmp_path):
    rows = [{"messages": [user("A"), model("Yes.")]}, {"messages": [user("B")]}, {"messages": [user("C")]}]
    file = jsonl(tmp_path / "in.jsonl", rows)
    assert warnings(file) == {(2, "no-answer"), (3, "no-answer")} and warnings(file, row=2) == {(2, "no-answer")}
    report = playground.fix(file, tmp_path / "out.jsonl", model="pocket")
    again = playground.fix(report.side_file, tmp_path / "again.jsonl", model="pocket")
    assert (report.unmended.rows, again.unmended.rows, again.passed) == (2, 2, False)


@pytest.mark.parametrize("given", [lambda row: row, lambda row: [row], lambda row: [row, row | {"id": 2}]])
def test_a_row_has_its_faults_alone_as_among_others(given):
    row = {"messages": [user("<image>\nWhat is this?"), model("The cafÃ©.<|eot_id|>")]}
    assert {(1, "missing-media"), (1, "garbled-text"), (1, "foreign-answer")} <= warnings(given(row))


def test_switches_in_some_rows_only_fail_in_trl_until_they_are_mended(tmp_path):
    rows = [
        {"messages": [user("A"), model("Yes.")], "chat_template_kwargs": {"enable_thinking": False}},
        {"messages": [user("B"), model("No.")]},
    ]
    report, output = fixed(tmp_path, rows)
    given = loaded(tmp_path / "in.jsonl")
    assert warnings(tmp_path / "in.jsonl") == warnings(given) == {(None, "trainer-column")}
    with pytest.raises(TypeError):
        trainer(given, tmp_path)
    assert report.passed and not warnings(output) and trainer(loaded(output), tmp_path)


def test_alpacas_text_that_repeats_the_other_columns_is_not_called_unread(tmp_path):
    def row(text):
        return [
            {"instruction": f"Name sea {n}.", "input": "", "output": "North.", "text": text.format(n)} for n in (1, 2)
        ]

    assert fixed(tmp_path, row("### Instruction:\nName sea {}.\n\n### Response:\nNorth."))[0].passed
    assert not fixed(tmp_path, row("A passage about sea {} that the question needs."))[0].passed


@pytest.mark.parametrize(
    ("more", "code"),
    [({"enable_thinking": True}, "trainer-column"), ({"prompt": "A"}, "trainer-column"), (None, "converted-rows")],
)
def test_columns_that_trl_reads_otherwise_are_named_until_they_are_mended(tmp_path, more, code):
    answer = model("Yes.") | ({"reasoning_content": "Hm."} if more == {"enable_thinking": True} else {})
    rows = [
        {"messages": [user(text), answer]} | more if more else {"question": text, "answer": "Yes."} for text in "AB"
    ]
    _, output = fixed(tmp_path, rows)
    found = [{each.code for each in playground.check(each, model="pocket")} for each in (rows, output)]
    assert code in found[0] - found[1]
    assert trainer(loaded(output), tmp_path).train_dataset[0]["input_ids"] == ids(output, 1)


def test_messages_in_a_table_are_said_to_need_converting(tmp_path):
    cells = [f'"{[user(text), model("Yes.")]}",{text}' for text in "AB"]
    (file := tmp_path / "in.csv").write_text("\n".join(["messages,id", *cells]))
    assert "converted-rows" in [each.code for each in playground.check(file, model="pocket")]


def test_swapped_roles_are_no_set_of_prompts():
    rows = [{"messages": [model(f"What is {n} + 1?"), user(f"It is {n + 1}.")]} for n in (1, 2)]
    assert warnings(rows) == {(1, "no-answer"), (2, "no-answer")}


@pytest.mark.parametrize("end", ["<eos>", "<turn|>\n", "<turn|><eos>"])
def test_gemmas_own_end_markers_are_taken_off_an_answer(tmp_path, end):
    report, output = fixed(tmp_path, [pair(answer=f"Wick.{end}")])
    assert report.passed and lines(output) == [pair(answer="Wick.")]


@pytest.mark.parametrize("more", [{"file_name": "cat.jpg"}, {"option_a": "Pear"}, {"A": "Pear", "B": "Rock"}])
def test_pictures_and_options_that_are_left_out_are_warned_of_after_fix_too(tmp_path, more):
    report, output = fixed(tmp_path, [{"question": "Which?", "answer": "A"} | more])
    assert not report.passed and warnings(tmp_path / "in.jsonl") == warnings(output) == {(1, "unused-field")}


def test_naming_the_texts_does_not_hide_a_column_of_pictures():
    rows = [{"Frage": f"Was {n}?", "Antwort": "Rot", "Bild": "katze.jpg"} for n in (1, 2)]
    assert (1, "unused-field") in warnings(rows, columns={"prompt": "Frage", "completion": "Antwort"})


def test_a_role_takes_one_column_that_exists(tmp_path, capsys):
    (file := tmp_path / "in.csv").write_text("question,A,B,answer\nWhich?,Pear,Rock,A\n")
    with pytest.raises(PlaygroundError, match=r"no column `A\+B`"):
        warnings(file, columns={"context": "A+B"})
    with pytest.raises(SystemExit):
        main(["check", str(file), "--columns", "context=A,context=B"])
    assert "one column" in capsys.readouterr().err


def test_the_empty_thought_must_suit_the_models_size(tmp_path):
    rows, large = [pair(), pair("And a river?")], str(reference.folder("gemma4_v10"))
    assert [(each.row, each.code) for each in playground.check(rows, model=large)] == [(None, "no-empty-thought")]
    report, output = fixed(tmp_path, rows, model=large, empty_thought=True)
    assert "no-empty-thought" not in str(report) and not playground.check(output, model=large)
    assert warnings(output) == {(1, "empty-thought-on-small"), (2, "empty-thought-on-small")}
    with pytest.raises(PlaygroundError, match="E2B and E4B"):
        fixed(tmp_path, rows, model=gemma(), empty_thought=True)


def test_a_loop_is_a_fault_unless_it_is_rejected():
    loop = "We have many bags. " * 30
    thinking = {"messages": [user(), model("Yes.", reasoning_content=loop)], "enable_thinking": True}
    assert {(1, "loop"), (2, "loop")} <= warnings([pair(answer=loop), thinking])
    preference = {"prompt": [user()], "chosen": [model("Yes.", reasoning_content="Hm.")], "rejected": [model(loop)]}
    found = playground.check([preference | {"chat_template_kwargs": {"enable_thinking": True}}], model=gemma())
    assert {each.code for each in found} == {"prompt-completion", "taken-for"}


def test_excels_carriage_return_is_garbled_text():
    assert warnings([pair(), pair(answer="Wick._x000D_\nOr Oban.")]) == {(2, "garbled-text")}


@pytest.mark.parametrize(
    "answer", ["2025-05-03", "2025-05-03 10:00", "2025-05-03T10:00:00Z", "2025-05-03T10:00:00.5", "3 May 2025"]
)
def test_answers_are_warned_of_exactly_if_loading_makes_dates_of_them(tmp_path, answer):
    rows = [{"prompt": [user(question)], "completion": [model(answer)]} for question in "AB"]
    report, output = fixed(tmp_path, rows)
    is_text = loaded(output)[0]["completion"][0]["content"] == answer
    expected = set() if is_text else {(None, "trainer-column")}
    assert report.passed == is_text and warnings(output) == warnings(loaded(output)) == expected
    report, output = fixed(tmp_path, rows, "out.parquet")
    assert report.passed and not warnings(output) and loaded(output)[0]["completion"][0]["content"] == answer


def test_labels_beside_messages_are_warned_of_until_fix_renames_them(tmp_path):
    rows = [pair(question) | {"labels": ["billing"]} for question in "AB"]
    assert warnings(rows) == {(None, "trainer-column")} and not warnings(fixed(tmp_path, rows)[1])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("It’s here.", "mac_roman"), ("Die Tür", "mac_roman"), ("Привет", "cp1251"), ("It’s here.", "cp1251")],
)
def test_text_that_was_opened_in_another_encoding_is_garbled(text, encoding):
    assert warnings([pair(answer=text), pair(answer=text.encode().decode(encoding))]) == {(2, "garbled-text")}


def test_a_missing_instruction_before_an_input_and_a_grid_of_zeros():
    assert warnings([{"instruction": "nan", "input": "A bell", "output": "Eine Klingel"}] * 2) >= {
        (1, "empty-question")
    }
    assert not warnings([pair(), pair("An empty grid?", "0 0 0 0 0 0 0 0\n" * 16)])


@pytest.mark.parametrize("others", [[], [calling(port="Wick")]], ids=["alone", "beside calls"])
@pytest.mark.parametrize("answer", ["42", "007", "-1.5", "-", "true", '{"bells": 42}', '["S"]', '"Hi"', "1. Go"])
def test_a_text_like_json_beside_parts_is_warned_of_if_loading_decodes_it_and_fix_keeps_it(tmp_path, answer, others):
    rows = [pair([{"type": "text", "text": "How many?"}], answer), *others]
    file = jsonl(tmp_path / "given.jsonl", rows)
    is_kept = loaded(file)[0]["messages"][1]["content"] == answer
    assert warnings(file) == (set() if is_kept else {(None, "trainer-column")})
    report, output = fixed(tmp_path, rows)
    assert report.passed and not warnings(output)
    assert reference.apply({"messages": loaded(output)[0]["messages"]}) == reference.apply(rows[0])


def test_a_blank_cell_of_a_data_frame_is_no_missing_column():
    frame = pandas.DataFrame({"Frage": ["Preis?", "Garantie?"], "Antwort": ["5 €", None]})
    found = playground.check(frame, model="pocket", columns={"prompt": "Frage", "completion": "Antwort"})
    assert [(each.row, each.code) for each in found if each.severity != "note"] == [(2, "empty-answer")]


@pytest.mark.parametrize("other", [{"port": "2025-05-04"}, {"port": "Wick"}, {"port": "2025-05-04", "day": "Monday"}])
def test_an_argument_is_warned_of_exactly_if_loading_makes_dates_of_it(tmp_path, other):
    calls = [calling(**each)["messages"][1] for each in ({"port": "2025-05-03"}, other)]
    file = jsonl(tmp_path / "in.jsonl", [{"prompt": [user("Use tide.")], "completion": [each]} for each in calls])
    is_text = loaded(file)[0]["completion"][0]["tool_calls"][0]["function"]["arguments"]["port"] == "2025-05-03"
    assert ((None, "trainer-column") in warnings(file)) != is_text


def test_tags_in_a_code_block_are_no_fault_as_tokens_either(tmp_path):
    report, output = fixed(tmp_path, [pair(answer="```\n<think>\nHm.\n</think>\n```")], model=gemma(), tokenize=True)
    assert report.passed and not warnings(output)


def test_a_closing_tag_for_the_questions_html_stays(tmp_path):
    rows = [pair("Finish this: <p>Was <s>", "49 EUR.</s>"), pair("A price?", "49 EUR.</s>")]
    assert [row["messages"][1]["content"] for row in lines(fixed(tmp_path, rows)[1])] == ["49 EUR.</s>", "49 EUR."]


def test_joined_rows_are_not_blamed_on_encoding():
    def advice(tokens):
        return next(each.message for each in playground.check(tokens, model="pocket") if each.code == "extra-bos")

    row = ids(pair())
    assert "packing" in advice(row + row) and "add_special_tokens" in advice(row[:1] + row)


def test_a_side_that_is_empty_or_repeats_the_question():
    sound = {"prompt": [user()], "chosen": [model("Tay.")], "rejected": [model("No.")]}
    rows = [sound, sound | {"rejected": []}, sound | {"chosen": []}, sound | {"chosen": [user(), model("Tay.")]}]
    unreadable = {(2, "unreadable-row"), (3, "unreadable-row")}
    assert warnings(rows) == unreadable | {(4, "repeated-message"), (4, "trained-question")}


@pytest.mark.parametrize(("prompt", "completion"), [([user()], "Tay."), ("A river?", [model("Tay.")])])
def test_a_text_beside_messages_is_said_to_need_converting(tmp_path, prompt, completion):
    def codes(source):
        return {each.code for each in playground.check(source, model="pocket")}

    rows = [{"prompt": prompt, "completion": completion}]
    assert "trainer-column" in codes(rows) - codes(fixed(tmp_path, rows)[1])


def test_a_column_that_names_a_model_does_not_excuse_a_thought_with_thinking_off(tmp_path):
    rows = [{"model": "r1", "messages": [user(each), model("Yes.", reasoning_content="Hm.")]} for each in "AB"]
    for source in rows, rows[0], jsonl(tmp_path / "in.jsonl", rows):
        assert (1, "thought-while-off") in warnings(source)


def test_printed_findings_tell_one_that_recurs_once():
    found = playground.check([pair(f"Q{n}", " ") for n in range(30)] + [pair("Why?", "nan")], model="pocket")
    starts = [line.split(":")[0] for line in str(found).splitlines() if "[empty-answer]" in line]
    assert starts == ["rows 1, 2, 3 and 27 more", "row 31"]


@pytest.mark.parametrize(
    ("answer", "is_moved"),
    [
        ("<think> and </think> wrap the reasoning.", False),
        ("<think> opens it, and it ends at </think>.", False),
        ("<think> add them. </think> four", True),
        ("<think> add them </think> <answer>4</answer>", True),
        ("<think>add them</think>four", True),
    ],
)
def test_an_answer_that_may_only_mention_the_tags_is_left_to_its_author(answer, is_moved, tmp_path):
    report, _ = fixed(tmp_path, [pair(answer=answer)], model=gemma())
    assert (report.written.rows, report.unmended.rows) == (is_moved, not is_moved)
    finding = next(each for each in playground.check(pair(answer=answer), model=gemma()) if each.severity == "warning")
    assert bool(finding.fix) == is_moved


def test_answers_that_all_have_the_users_role_are_no_set_of_prompts():
    assert warnings([{"messages": [user(text), user("Yes.")]} for text in "AB"]) == {(1, "no-answer"), (2, "no-answer")}
    assert not warnings([{"messages": [user(text)]} for text in "AB"])


def test_utf_16_that_was_read_as_utf_8_is_garbled():
    assert warnings([pair(), pair(answer="We open.".encode("utf-16-le").decode())]) == {(2, "garbled-text")}


def test_an_answer_that_is_only_a_marker_is_set_aside_for_that(tmp_path):
    report, _ = fixed(tmp_path, [pair(), pair("Which token ends a turn?", "<|im_end|>")])
    assert [kind.code for kind in report.unmended.kinds] == ["foreign-answer"]


def test_an_answer_that_runs_on_into_alpacas_next_example():
    assert warnings([pair(answer="Sure.\n\n### Instruction:\nNext\n\n### Response:\nYes")]) == {(1, "foreign-answer")}


@pytest.mark.parametrize("column", [{"weight": 0}, {"train": False}, {"weight": "0"}])
def test_a_weight_beside_the_messages_is_said_to_do_nothing(column, tmp_path):
    rows = [pair() | {"weight": 1}, pair("B") | column]
    assert warnings(rows) == {(2, "unused-field")} and not fixed(tmp_path, rows, tokenize=True)[0].passed


@pytest.mark.parametrize(("question", "is_told"), [("Answer this: {question}", True), ("Is `x {name}` valid?", False)])
def test_a_placeholder_among_words_is_noted(question, is_told):
    assert ("placeholder" in str(playground.check([pair(question)], model="pocket"))) == is_told


def test_a_slice_of_a_dataset_is_its_rows():
    import datasets

    rows = datasets.Dataset.from_list([pair() | {"id": 1}, pair("B", " ") | {"id": 2}, pair("C", " ") | {"id": 3}])
    assert warnings(rows[:2]) == {(2, "empty-answer")}


def test_an_answer_that_is_a_dumped_message_or_its_own_question():
    assert warnings([pair(answer='{"role": "assistant", "content": "Wick."}')]) == {(1, "printed-object")}
    assert [each.code for each in playground.check([pair("Wick?", "Wick?")], model="pocket")] == ["repeated-message"]


def test_a_named_column_of_objects_is_refused_by_its_name():
    rows, columns = (
        [{"question": "Where?", "answers": {"text": ["Wick"]}}],
        {"prompt": "question", "completion": "answers"},
    )
    with pytest.raises(PlaygroundError, match="Its `answers` must be text"):
        playground.check(rows, model="pocket", columns=columns)


def test_a_row_with_labels_is_not_told_to_open_a_model_turn():
    row = playground.render("<bos><|turn>human\nHi<turn|>\n<|turn>gpt\nHello<turn|>\n", model="pocket").ids.tolist()
    found = {code for _, code in warnings([{"input_ids": row, "labels": row}], "pocket")}
    assert "unknown-role" in found and "no-model-turn" not in found


@pytest.mark.parametrize("with_others", [False, True])
def test_a_row_with_labels_needs_an_answer(with_others):
    texts = [ids([user("A"), model("Yes.")])] if with_others else []
    texts.append(playground.render("<bos><|turn>user\nHi<turn|>\n", model="pocket").ids.tolist())
    assert warnings([{"input_ids": each, "labels": each} for each in texts], "pocket") == {(len(texts), "no-answer")}


@pytest.mark.parametrize("label", [True, False])
def test_a_completion_that_is_labelled_as_bad_is_told(tmp_path, label):
    file = jsonl(tmp_path / "in.jsonl", [{"prompt": [user()], "completion": [model("No.")], "label": label}])
    assert ("false-label" in [each.code for each in playground.check(file, model="pocket")]) != label


def test_an_earlier_output_is_named_when_no_row_takes_its_place(tmp_path):
    assert "earlier run" not in str(fixed(tmp_path, [pair(answer="")])[0])
    fixed(tmp_path, [pair()])
    assert "file of that name is from an earlier run" in str(fixed(tmp_path, [pair(answer="")])[0])


@pytest.mark.parametrize("columns", ["prompt=frage,completion=Antwort", "Frage=prompt"])
def test_a_mistyped_column_is_one_error_and_writes_nothing(tmp_path, columns):
    (file := tmp_path / "in.csv").write_text("Frage,Antwort\nA,B\nC,D\n")
    assert main(["fix", str(file), "-o", str(tmp_path / "out.jsonl"), "--model", "pocket", "--columns", columns]) == 2
    assert list(tmp_path.iterdir()) == [file]


def test_a_formatted_texts_empty_thought_is_kept_in_ids_and_otherwise_told(tmp_path):
    large = str(reference.folder("gemma4_v10"))
    text = "<bos><|turn>user\nQ<turn|>\n<|turn>model\n<|channel>thought\n<channel|>A<turn|>\n"
    assert "lost-empty-thought" in fixed(tmp_path, [{"text": text}], model=large)[0].changes
    report, output = fixed(tmp_path, [{"text": text}], model=large, tokenize=True)
    assert report.passed and playground.render(output, model=large).text == text


@pytest.mark.parametrize(
    "columns", [{"prompt": "prompt", "completion": "completion"}, {"context": "policy"}, {"completion": "said"}]
)
def test_naming_columns_never_makes_a_row_ok_that_trl_would_misread(columns):
    row = {"prompt": "When?", columns.get("completion", "completion"): "Soon.", "policy": "Two days."}
    row = row if "context" in columns else {key: value for key, value in row.items() if key != "policy"}
    assert not playground.check_row(row, model="pocket", columns=columns)["ok"]


@pytest.mark.parametrize("columns", [{"thought": "why"}, {"thought": "why", "messages": "messages"}])
def test_a_column_of_thoughts_goes_to_the_last_answer_of_messages(tmp_path, columns):
    report, output = fixed(tmp_path, [pair() | {"why": "By the sea."}], columns=columns)
    assert "why" not in lines(output)[0]
    assert report.passed and "<|channel>thought\nBy the sea." in playground.render(output, model="pocket").text


@pytest.mark.parametrize("label", [False, 0])
def test_a_false_label_beside_messages_is_ktos_too(label):
    found = playground.check([pair() | {"label": label}], model="pocket")
    assert ("false-label" in [each.code for each in found]) == (label is False)
