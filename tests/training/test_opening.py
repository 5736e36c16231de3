"""The same rows give the same prompts in every container and shape."""

import csv
import gzip
import io
import json
import random

import datasets
import pytest

import playground
from playground import PlaygroundError, limits, reading
from playground.reading import AmbiguousColumnsError
from tests import conversations
from tests.checks.support import model, user
from tests.training.support import TIDE, WIND, calling, gemma, jsonl, pair, warnings

SIDES = {"chosen": " Wick.", "rejected": " Paris."}
PLAIN = "<bos><|turn>user\nName a harbour.<turn|>\n<|turn>model\nWick.<turn|>\n"


def text(source, **options):
    return playground.render(source, model=gemma(), **options).text


def said(source, **options):
    return [[each.text for each in row.open().document.messages] for row in reading.rows(source, **options)]


@pytest.mark.parametrize(
    "row",
    [
        {"instruction": "Name a harbour.", "input": "", "output": "Wick."},
        {"instruction": "Name a harbour.", "context": "", "response": "Wick.", "category": "open_qa"},
        {"Question": "Name a harbour.", "Answer": "Wick."},
        {"system_prompt": "", "question": "Name a harbour.", "response": "Wick.", "id": "niv.1"},
        {"input": "Name a harbour.", "output": "Wick."},
        {"prompt": "Name a harbour.", "completion": "Wick."},
        {"prompt": [user("Name a harbour.")], "completion": [model("Wick.")]},
        {"prompt": "Name a harbour.", "chosen": "Wick.", "rejected": "Paris."},
        {"question": "Name a harbour.", "system": "", "chosen": "Wick.", "rejected": "Paris."},
        {"prompt": "Name a harbour.", "chosen": pair()["messages"], "rejected": pair(answer="No.")["messages"]},
        {key: f"\n\nHuman: Name a harbour.\n\nAssistant: {said}" for key, said in SIDES.items()},
        {"prompt": "\n\nHuman: Name a harbour.\n\nAssistant:"} | SIDES,
        {"instruction": "Name a harbour.", "input": float("nan"), "output": "Wick."},
        {"text": PLAIN},
    ],
)
def test_each_shape_gives_the_conversation(row):
    assert text([row, row]) == PLAIN
    assert {code for _, code in warnings([row, row])} <= {"duplicate-row", "untemplated-pair", "trainer-column"}


def test_context_history_system_and_thought():
    row = {"instruction": "Add.", "input": "1, 2", "output": 3, "system": "Be exact.", "history": [["Hi", "Hello"]]}
    assert said(row) == [["Be exact.", "Hi", "Hello", "Add.\n\n1, 2", "3"]]
    assert "<|channel>thought\nHm.\n<channel|>B" in text({"question": "A", "reasoning": "Hm.", "answer": "B"})


@pytest.mark.parametrize("seed", range(12))
def test_csv_as_spreadsheets_save_it(seed):
    rng = random.Random(seed)
    cells = [[f'Q{n} é, "x"; {conversations.text(rng)}'.replace("\r", ""), f"A{n}\nmore"] for n in range(4)]
    encoding, delimiter = rng.choice(["utf-8", "utf-8-sig", "utf-16"]), rng.choice(",;\t")
    file = io.StringIO()
    file.write(f"sep={delimiter}\r\n" if rng.random() < 0.3 else "")
    writer = csv.writer(file, delimiter=delimiter, lineterminator=rng.choice(["\r\n", "\n"]))
    writer.writerows([["question", "answer"], *cells, ["", ""]])
    assert said(file.getvalue().encode(encoding)) == cells


def test_csv_in_windows_1252_and_with_lists_as_pandas_prints_them():
    assert said("question;answer\nOù?;À Wick.\n".encode("cp1252")) == [["Où?", "À Wick."]]
    frame = datasets.Dataset.from_list([pair(), pair("A", "B")]).to_pandas()
    assert said(frame) == [["Name a harbour.", "Wick."], ["A", "B"]]
    frame["messages"] = frame["messages"].map(list)
    assert said(frame.to_csv().encode()) == [["Name a harbour.", "Wick."], ["A", "B"]]


def test_a_broken_csv_row_stops_no_other():
    table = 'question,answer\nA,B\nToo,many,cells\n"Bad"quote,C\nD,E\n'
    assert warnings(table) == {(2, "unreadable-row"), (3, "unreadable-row")}
    assert len(list(reading.rows(table))) == 4


def test_a_stray_quote_swallows_no_row():
    table = (
        "question,answer\n" + 'Q,"He said hi\n' + "".join(f'Q{n},"A\n{n}"\n' * (n % 2) or f"Q{n},A\n" for n in range(9))
    )
    found = list(reading.rows(table))
    assert len(found) == 10 and found[0].data == {"unread_line": 'Q,"He said hi'}
    assert warnings(table) == {(1, "unreadable-row")} and found[-1].line == 15
    assert said('question\tanswer\nA\t"To be" is the line.\n') == [["A", '"To be" is the line.']]


def test_a_blank_answer_is_never_the_word_nan():
    rows = [{"question": "A", "answer": blank} for blank in (float("nan"), None)]
    assert warnings([*rows, pair(" ")]) == {(1, "unreadable-row"), (2, "unreadable-row"), (3, "empty-question")}


def test_a_column_that_the_question_may_need_is_a_warning_until_it_is_named():
    rows = [{"question": "Which?", "choices": ["a", "b"], "answer": "a", "subject": "logic"}]
    rows.append({"question": "Count.", "ddl": "CREATE TABLE t(a)", "answer": "SELECT 1"})
    assert warnings(rows) == {(1, "unused-field"), (2, "unused-field")}
    assert said(rows[:1], columns={"context": "choices"}) == [["Which?\n\na\nb", "a"]]


def test_prose_with_commas_is_no_table():
    assert reading.read("Dear Sir, hello\nWell, then\nYes, please\n").kind == "prompt"


def test_gzip_parquet_and_datasets(tmp_path):
    rows = [pair(), pair("A", "B")]
    dataset = datasets.Dataset.from_list(rows)
    dataset.to_parquet(tmp_path / "set.parquet")
    packed = gzip.compress(jsonl(tmp_path / "set.jsonl", rows).read_bytes())
    sources = packed, (tmp_path / "set.parquet").read_bytes(), dataset, dataset.to_iterable_dataset(), iter(rows)
    for source in sources:
        assert said(source) == [["Name a harbour.", "Wick."], ["A", "B"]]
    for source in sources[:2]:
        with pytest.raises(PlaygroundError, match="damaged or cut short"):
            said(source[:-12])
        with pytest.raises(PlaygroundError, match=r"compressed|Parquet"):
            said(source, unpack=False)
    with pytest.raises(PlaygroundError, match="Choose one of: train"):
        said(datasets.DatasetDict(train=dataset))


def test_arrows_json_type_is_decoded_and_its_padding_is_found():
    rows = [calling(port="Wick"), calling(WIND, knots=5)]
    assert not warnings(datasets.Dataset.from_list(rows, on_mixed_types="use_json"))
    assert {(1, "null-padding"), (2, "null-padding")} <= warnings(datasets.Dataset.from_list(rows))


def test_ambiguous_columns_are_named_by_the_user():
    rows = [{"problem": "A", "solution": "B", "answer": "C"}] * 2
    with pytest.raises(AmbiguousColumnsError, match="`solution` and `answer` could be the answer"):
        playground.check(rows, model="pocket")
    with pytest.raises(AmbiguousColumnsError, match="Frage, Antwort"):
        playground.check("Frage;Antwort\nA;B\nC;D\n", model="pocket")
    assert said(rows, columns={"prompt": "problem", "completion": "answer"})[0] == ["A", "C"]
    with pytest.raises(PlaygroundError, match="no column `nope`"):
        said(rows, columns={"prompt": "nope"})


def test_only_a_column_that_may_be_content_is_a_warning():
    assert not warnings([pair() | {"generator": "a model"}, pair("A") | {"generator": "a model"}])
    assert warnings([pair() | {"Complex_CoT": "Hm."}, pair("A")]) == {(1, "unused-field")}


def test_xlam_and_swift_equal_the_native_rows():
    parameters = {"port": {"description": "Harbour.", "type": "str"}}
    call = {"name": "tide", "arguments": {"port": "Wick"}}
    tools = json.dumps([{"name": "tide", "description": "Next high tide.", "parameters": parameters}])
    native = calling(port="Wick")
    xlam = {"query": "High tide at Wick?", "answers": json.dumps([call]), "tools": tools}
    assert text(xlam) == text(native | {"messages": native["messages"][:2]})
    swift = [user("High tide at Wick?"), {"role": "tool_call", "content": json.dumps(call)}]
    swift += [{"role": "tool_response", "content": "14:05"}, model("At 14:05.")]
    assert text({"messages": swift, "tools": json.dumps([TIDE])}) == text(native)


def test_media_columns(tmp_path):
    from PIL import Image

    Image.new("RGB", (96, 96), "red").save(tmp_path / "a.png")
    parts = [{"type": "image", "path": str(tmp_path / "a.png")}, {"type": "text", "text": "Which?"}]
    expected = text([user(parts), model("Wick.")])
    empty = [{"type": "image"}, parts[1]]
    rows = [
        pair("<image>\nWhich?") | {"image": "a.png"},
        pair("Which?") | {"images": ["a.png"]},
        pair(empty) | {"images": ["a.png"]},
    ]
    for number in 1, 2, 3:
        assert text(jsonl(tmp_path / "set.jsonl", rows), row=number) == expected
    dataset = datasets.Dataset.from_list([pair("Which?") | {"image": Image.open(tmp_path / "a.png")}])
    assert text(dataset) == text(dataset[0]) == expected
    faulty = [pair("<image>A") | {"image": "b.png"}, pair("<image>B"), pair("<image><image>C") | {"image": "a.png"}]
    assert warnings(jsonl(tmp_path / "set.jsonl", faulty)) == {(n, "missing-media") for n in (1, 2, 3)} | {
        (3, "media-count")
    }


def test_a_parquet_row_past_the_limit_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    datasets.Dataset.from_list([{"text": "a" * 20_000}]).to_parquet(tmp_path / "set.parquet")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    with pytest.raises(PlaygroundError, match="bytes in a row"):
        said((tmp_path / "set.parquet").read_bytes())
