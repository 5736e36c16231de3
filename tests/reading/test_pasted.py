"""Things that people paste, most after a public report, through the command line. The cases are model-labelled."""

import json
import re
from pathlib import Path

import pytest

from playground.cli import main
from tests import reference

CASES = [json.loads(line) for line in Path(__file__).with_name("pasted.jsonl").read_bytes().splitlines()]


def observed(verb, file, capsys):
    """What the command says of a file, under the keys that a case's `right` uses."""

    def run(*options):
        status = main([verb, str(file), *map(str, options)])
        out, err = capsys.readouterr()
        assert status != 2, err
        return status, out

    if verb == "render":
        text = run("--format", "text", "--model", reference.folder())[1]
        return {"text": text, "text_matches": text}
    if verb == "check":
        status, out = run("--json", "--model", reference.folder())
        findings = json.loads(out)["findings"]
        messages = "\n".join(each["message"] for each in findings if each["code"] != "taken-for")
        said = {"exit": status, "no_codes": {each["code"] for each in findings}, "finding_matches": messages}
        return said | {"max_lines": run("--model", reference.folder())[1].count("\n")}
    reply = json.loads(run("--json")[1])
    return reply | {
        "repair": next((each["repair"] for each in reply["problems"] if each["repair"]), None),
        "remarks_match": "\n".join([*reply["notes"], *(each["message"] for each in reply["problems"])]),
        "plain_output_matches": run()[1],
    }


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case, tmp_path, capsys):
    (file := tmp_path / case["file"]).write_text(case["input"], encoding="utf-8")
    got = observed(case["verb"], file, capsys)
    for key, right in case["right"].items():
        if key.endswith(("match", "matches")):
            assert re.search(right, got[key])
        elif key == "no_codes":
            assert got[key].isdisjoint(right)
        elif key == "max_lines":
            assert got[key] <= right
        elif key not in ("may_refuse", "or_render_contains"):
            assert got[key] == right
