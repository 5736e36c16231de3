import io
import json
import sys

import pytest

import playground
from playground.checkpoint import hub
from playground.cli import main
from tests import reference

HELLO = [{"role": "user", "content": "Hello."}]
ANSWERED = [*HELLO, {"role": "assistant", "content": "Hi."}]


@pytest.fixture
def command(tmp_path, capsys):
    """Runs a command on a file with this content. Returns its status, stdout and stderr."""

    def run(name, content, *options, model=True):
        file = tmp_path / "input.json"
        file.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        chosen = ["--model", reference.folder()] if model is True else ["--model", model] if model else []
        status = main([*map(str, [name, file, *options, *chosen])])
        return status, *capsys.readouterr()

    return run


def test_render(command, tmp_path):
    thinking = {"messages": HELLO, "enable_thinking": True}
    assert command("render", HELLO, "--format", "ids", "--think") == (0, f"{reference.apply(thinking)}\n", "")
    assert command("render", thinking, "--format", "text", "--no-think")[1] == reference.apply(
        {"messages": HELLO}, tokenize=False
    )
    tokens = json.loads(command("render", ANSWERED, "--format", "json")[1])["tokens"]
    assert tokens[4] == {"id": 9259, "text": "Hello", "part": "text", "message": 0, "trained": False}
    assert "".join(each["text"] for each in tokens if each["trained"]) == "Hi.<turn|>\n"
    assert command("render", HELLO)[1].splitlines()[1].split() == ["1", "105", "structure", "'<|turn>'"]
    (tmp_path / "old.jinja").write_text(reference.template("gemma4_v2"))
    _, out, _ = command("render", thinking, "--format", "ids", "--template", tmp_path / "old.jinja")
    assert json.loads(out) == reference.apply(thinking, "gemma4_v2")


def test_standard_input_and_the_toys_label(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(HELLO).encode())))
    assert main(["render", "-", "--model", "pocket", "--format", "ids"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)[:2] == [2, 105] and "not Google's model" in err


def test_parse(command):
    raw = 'Hm.<channel|>So.<|tool_call>call:f{a:1}<tool_call|><|tool_call>call:g{b:"x"}<tool_call|>'
    status, out, _ = command("parse", raw, "--in-thought", "--json", model=None)
    reply = json.loads(out)
    assert (status, reply["thought"], reply["content"]) == (0, "Hm.", "So.")
    assert reply["tool_calls"] == [{"name": "f", "arguments": {"a": 1}}]
    assert [each["repair"] for each in reply["problems"]] == [{"name": "g", "arguments": {"b": "x"}}]


def test_check_one_prompt_and_a_dataset(command):
    assert command("check", HELLO, "--json")[:2] == (0, '{"kind": "conversation", "findings": []}\n')
    status, out, _ = command("check", "<bos><bos><|turn>user\nHi<turn|>\n<|turn>model\n", "--json")
    assert (status, [each["code"] for each in json.loads(out)["findings"]]) == (1, ["extra-bos"])
    rows = [json.dumps({"messages": each}) for each in (ANSWERED, [{"role": "User", "content": "x"}], ANSWERED * 2)]
    status, out, _ = command("check", "\n".join([*rows, "{broken"]), "--json")
    report = json.loads(out)
    assert status == 1 and {each["row"] for each in report["findings"]} == {2, 4}
    assert (report["summary"]["rows"], report["summary"]["failed"]) == (4, 2)


def test_diff(command, tmp_path):
    other = tmp_path / "ids.json"
    ids = reference.apply({"messages": HELLO})
    other.write_text(json.dumps(ids))
    assert command("diff", HELLO, other)[0] == 0
    other.write_text(json.dumps(ids[1:]))
    status, out, _ = command("diff", HELLO, other)
    assert status == 1 and "<bos>" in out


def test_run_with_a_tool_file(command, tmp_path):
    tools = tmp_path / "tools.py"
    tools.write_text(
        "def get_weather(city: str):\n"
        '    """Weather now (sample data).\n\n    Args:\n        city: The city.\n    """\n'
        '    print("noise")\n    return {"sky": "fog", "temperature": 13}\n'
    )
    question = [{"role": "user", "content": "What is the weather in Oslo?"}]
    status, out, _ = command("run", question, "--tools", tools, "--temperature", 0, "--think", "--json", model="pocket")
    reply = json.loads(out)
    assert status == 0 and "13" in reply["content"] and reply["ids"][-1] == 106 and reply["prompt_ids"][0] == 2
    assert reply["rounds"][0]["tool_calls"] == [{"name": "get_weather", "arguments": {"city": "Oslo"}}]


def test_a_seed_repeats(command):
    options = "--temperature", 5, "--max-tokens", 12, "--json", "--seed"
    ids = [json.loads(command("run", HELLO, *options, seed, model="pocket")[1])["ids"] for seed in (1, 1, 2)]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["render", '[{"role": "user",\n"content": }]'], "Line 2"),
        (["render", "[" * 200 + "]" * 200], "limit"),
        (["render", HELLO * 10_001], "limit"),
        (["check", ""], "empty"),
        (["diff", HELLO], "nothing to compare"),
        (["run", HELLO, "--temperature", -1], "temperature"),
        (["render", HELLO, "--template", "nowhere.jinja"], "nowhere.jinja"),
    ],
)
def test_unusable_input_is_status_2_with_its_cause(command, arguments, cause):
    status, out, err = command(*arguments)
    assert (status, out) == (2, "") and cause in err


def test_the_command_line_never_falls_back(command, monkeypatch):
    def unreachable(name):
        raise playground.PlaygroundError(f"No Hub for {name}")

    monkeypatch.setattr(hub, "locate", unreachable)
    assert command("render", HELLO, model=None) == (2, "", "error: No Hub for google/gemma-4-E2B-it\n")


def test_a_notebook_shows_the_coloured_stream():
    page = playground.render([{"role": "user", "content": "<b>"}], model=str(reference.folder()))._repr_html_()
    assert "&lt;|turn&gt;" in page and "105" in page


def test_parse_calls_a_failed_request_an_error(command):
    assert command("parse", {"error": {"message": "No such model."}}, model=None)[1].startswith("[error] ")
