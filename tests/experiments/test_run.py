"""Experiments as the command line and Python run them, on the pocket model."""

import json
import threading

import pytest

import playground
from playground.checkpoint import load
from playground.cli import main
from playground.conversation import Conversation
from playground.engines.servers import Server
from playground.errors import PlaygroundError
from playground.experiments import Arm, Experiment, Question, Variant, open_variant
from tests.scripted import Scripted
from tests.serving import ROOT


def asking(text, **more):
    return {"messages": [{"role": "user", "content": text}], **more}


@pytest.fixture
def run(tmp_path, capsys):
    def command(rows, *options):
        file = tmp_path / "rows.jsonl"
        file.write_text(rows if isinstance(rows, str) else "".join(json.dumps(row) + "\n" for row in rows))
        status = main(["run", str(file), "--model", "pocket", *map(str, options)])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in options else out, err

    return command


@pytest.mark.parametrize(("expected", "status"), [("42", 0), ("= 42.", 0), ("4", 1), ("2", 1), ("7 + 25", 1)])
def test_a_number_is_not_found_inside_a_longer_one(run, expected, status):
    assert run([asking("What is 17 + 25?")], "--temperature", 0, "--expect", expected)[0] == status


def test_every_row_is_run_and_its_own_expectation_counts(run):
    answered = asking("What is 30 + 4?")
    answered["messages"].append({"role": "assistant", "content": "No idea."})
    rows = [asking("What is 17 + 25?", expect=42), {"question": "What is 11 + 11?", "expect": ["22", "23"]}, answered]
    status, out, err = run(rows, "--temperature", 0, "--expect", "matches:34\\.$", "--json")
    assert [(each["row"], each["variant"], each["passed"]) for each in out["runs"]] == [
        (1, None, True),
        (2, None, False),
        (3, None, True),
    ]
    assert (status, out["summary"]["passed"], out["summary"]["failed"]) == (1, 2, 1) and "`expect`" not in err
    single = run(rows[:1], "--temperature", 0, "--json")
    assert single[0] == 0 and single[1].keys() <= out["runs"][0].keys() and single[1]["ids"] == out["runs"][0]["ids"]
    assert run([asking("What is 1 + 1?")], "--temperature", 0, "--expect", "3")[0] == 1


def test_a_bad_row_hides_no_other_and_is_no_success(run):
    status, out, _ = run(f"{json.dumps(asking('What is 1 + 2?'))}\n{{broken\n{json.dumps(asking('Hi'))}\n", "--json")
    assert status == 2 and [bool(each["error"]) for each in out["runs"]] == [False, True, False]


def test_variants_and_samples_repeat_and_equal_single_runs(run, tmp_path):
    (tmp_path / "on.json").write_text('{"think": "on"}')
    (tmp_path / "kind.txt").write_text("Be kind.\n")
    variants = ["--variant", tmp_path / "on.json", "--variant", tmp_path / "kind.txt"]
    options = ["--temperature", 3, "--max-tokens", 12, "--json"]
    runs = run([asking("What is 17 + 25?")], *variants, "--samples", 3, "--seed", 5, *options)[1]["runs"]
    assert [(each["variant"], each["seed"]) for each in runs] == [
        (str(v), s) for v in variants[1::2] for s in (5, 6, 7)
    ]
    assert len({tuple(each["ids"]) for each in runs}) > 2
    assert runs[1]["ids"] == run([asking("What is 17 + 25?")], "--think", "--seed", 6, *options)[1]["ids"]
    assert "system\nBe kind.<turn|>" in load("pocket").vocabulary.decode(runs[3]["prompt_ids"])[0]


def test_a_run_stops_at_a_call_unless_functions_are_given():
    options = {"model": "pocket", "temperature": 0, "samples": 2}
    stopped = playground.run(
        ROOT / "playground/lessons/starters/2-a-tool-round.json", expect=["calls:get_weather", "fits-schema"], **options
    )
    assert stopped.passed and [len(each.turn.rounds) for each in stopped.runs] == [1, 1]
    whole = playground.run("assets/weather.json", tools="assets/tools.py", expect=["degrees", "calls:f"], **options)
    assert [each.failures for each in whole.runs] == [["f was not called, only get_weather."]] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expect": "matches:("}, "not a regular expression"),
        ({"expect": "matches:(a{9999}){9999}"}, "Too many repeats"),
        ({"expect": ""}, "empty"),
        ({"samples": 0}, "at least 1"),
        ({"samples": 10**9}, "Too many samples"),
        ({"variants": [{"sytem": "x"}]}, "`sytem` is not a setting"),
        ({"variants": [{"temperature": -1}]}, "temperature cannot be"),
        ({"variants": [{"name": "a"}, {"name": "a"}]}, "Two variants"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(PlaygroundError, match=message):
        playground.run(asking("Hi"), model="pocket", **options)


def test_what_a_variant_takes_from_a_conversation():
    source = {
        "messages": [{"role": "system", "content": "New."}, {"role": "user", "content": "x"}],
        "enable_thinking": True,
    }
    variant = open_variant(source, "v")
    asked = Conversation(messages=[{"role": "system", "content": "Old."}, {"role": "user", "content": "Hi"}])
    assert variant.apply(asked).plain() == source | {"messages": [source["messages"][0], *asking("Hi")["messages"]]}
    assert "not its other messages" in variant.remarks[0]
    assert open_variant({"think": "low"}, "v").apply(asked).messages[0].text == "Old.\n\nThink briefly."


def test_a_server_gets_the_requests_of_several_questions_at_once():
    together = threading.Barrier(6, timeout=20)

    @Server.register
    class Waiting:
        def generate(self, request, stop):
            together.wait()
            return Scripted(f"{request.sampling.seed}<turn|>").generate(request, stop)

    questions = [Question(row=row, document=Conversation(**asking("Hi"))) for row in (1, 2, 3)]
    arm = Arm(variant=Variant(), checkpoint=load("pocket"), engine=Waiting())
    runs = list(Experiment(arms=[arm], questions=questions, samples=2))
    assert [(each.row, each.turn.replies[0].content) for each in runs] == [(n // 2 + 1, str(n)) for n in range(6)]
