"""No command says that all is well unless it has read everything."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import playground
from playground.cli import main
from tests.serving import ROOT


def row(answer="a", question="q"):
    return json.dumps({"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]})


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, *lines):
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def status(*arguments):
    return main([*arguments, "--model", "pocket"])


def status_with(stdout, *arguments):

    command = [
        sys.executable,
        "-c",
        "import sys; from playground.cli import main; sys.exit(main())",
        *arguments,
        "--model=pocket",
    ]
    done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert b"Traceback" not in done.stderr and b"Exception ignored" not in done.stderr
    return done.returncode


def test_a_closed_pipe_does_not_change_the_status():
    reader, writer = os.pipe()
    os.close(reader)
    assert status_with(writer, "check", write("a.jsonl", *[row()] * 50, row("")), "--json") == 1
    assert status_with(writer, "diff", "a.jsonl", write("b.jsonl", row("b"))) == 1
    assert status_with(writer, "render", "a.jsonl") == 0
    os.close(writer)


def test_a_full_disk_and_a_read_error_are_status_2(capsys):
    with Path("/dev/full").open("w") as full:
        assert status_with(full, "check", write("a.jsonl", row(""), row(""))) == 2
    for verb in ("check", "render"):
        assert status(verb, "/proc/self/mem") == 2  # It opens, and its first page cannot be read.
        assert "cannot be read" in capsys.readouterr().err


def test_diff_compares_every_row(capsys):
    left = write("left.jsonl", row(), row(), row())
    assert status("diff", left, write("same.jsonl", row(), row(), row())) == 0
    assert "All 3 rows" in capsys.readouterr().out
    assert status("diff", left, write("last.jsonl", row(), row(), row("b"))) == 1
    assert "Row 3" in capsys.readouterr().out
    assert status("diff", left, write("short.jsonl", row(), row())) == 2


def test_python_checks_every_row():
    rows = [row(), row("b"), row("")]
    for source in (write("a.jsonl", *rows), "\n".join(rows), list(map(json.loads, rows))):
        assert [(each.row, each.code) for each in playground.check(source, model="pocket")] == [(3, "empty-answer")]


def test_a_dataset_of_one_row(capsys):
    assert status("check", write("a.jsonl", row(""))) == 1
    assert "empty-answer" in capsys.readouterr().out


@pytest.mark.parametrize(("bad", "rest"), [(" ", ""), ("", " "), ("\t", "  ")])
@pytest.mark.parametrize("at", [0, 2])
def test_an_indented_row_hides_no_other(bad, rest, at, capsys):
    lines = [*map(row, "ab"[:at]), bad + row()[:-2], *[rest + row("")] * 9]
    assert status("check", write("a.jsonl", *lines), "--json") == 1
    summary = json.loads(capsys.readouterr().out)["summary"]
    assert (summary["rows"], summary["failed"]) == (at + 10, 10)


@pytest.mark.parametrize("text", ["Please summarise notes.txt", "Summarise notes.txt", "what is in a/b.json", "3.14"])
def test_a_sentence_is_not_a_path(text):
    write("notes.txt", "Other words")
    assert playground.render(text, model="pocket").text == text


@pytest.mark.parametrize("name", ["train.csv", "chat.jsno", "My old caht.json", "my data/chat.json", "./no such.log"])
def test_a_mistyped_name_is_an_error(name):
    assert "<|turn>" in playground.render(write("My old chat.json", row()), model="pocket").text
    with pytest.raises(playground.PlaygroundError, match="cannot be read"):
        playground.render(name, model="pocket")


ASKED = [{"role": "user", "content": "Hi"}]
WITH_A_FILE = [{"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "file", "file": {"id": "1"}}]}]


@pytest.mark.parametrize(
    "verb",
    [
        lambda: playground.render(WITH_A_FILE, model="pocket"),
        lambda: playground.diff(WITH_A_FILE, ASKED, model="pocket"),
        lambda: playground.diff(ASKED, WITH_A_FILE, model="pocket"),
        lambda: playground.run(WITH_A_FILE, model="pocket", max_tokens=1),
        lambda: playground.why([*WITH_A_FILE, {"role": "assistant", "content": "Hi"}], model="pocket"),
        lambda: playground.parse({"choices": [{"message": {"tool_calls": [{"name": "f", "arguments": "{"}]}}]}),
    ],
)
def test_pythons_verbs_warn_of_what_they_left_out(verb):
    with pytest.warns(UserWarning, match="was left out") as caught:
        verb()
    assert [each.filename for each in caught if "left out" in str(each.message)] == [__file__]


@pytest.mark.parametrize("arguments", [["render", "a.json"], ["diff", "a.json", "a.json"]])
def test_a_command_says_it_in_its_own_words_only(arguments, capsys, recwarn):
    write("a.json", json.dumps(WITH_A_FILE))
    status(*arguments)
    assert "was left out" in capsys.readouterr().err
    assert not [each for each in recwarn if "left out" in str(each.message)]


def test_a_single_rows_own_expectation_counts_in_python():
    assert not playground.run({"messages": ASKED, "expect": "Zq7"}, model="pocket", max_tokens=1).passed


def test_a_length_that_cannot_be_applied_is_refused():
    step = json.dumps({"request": {"messages": ASKED}, "response": {"choices": [{"message": {"content": "Hi"}}]}})
    assert status("check", write("steps.jsonl", step, step), "--max-length", "2") == 2


def test_diff_takes_a_row_from_each_file_that_has_several(capsys):
    broken = json.dumps({"messages": [{"role": "User", "content": "Hi"}]})
    steps, one = write("steps.jsonl", row(), broken, row("b")), write("one.json", row("b"))
    for files in (steps, steps), (steps, one), (one, steps):
        assert status("diff", *files, "--row", "3") == 0
    assert "role" not in capsys.readouterr().err
    assert status("diff", steps, one, "--row", "1") == 1 and status("diff", one, one, "--row", "3") == 2


def test_diff_compares_two_rows_of_one_file():
    steps = write("steps.jsonl", row(), row("b"), row())
    assert [status("diff", steps, "--row", "1", "--other-row", each) for each in "0234"] == [2, 1, 0, 2]
    assert status("diff", steps, "--other-row", "3") == 2
    assert playground.diff(steps, model="pocket", row=3, other_row=1).same
