import re

import pytest
from hypothesis import given, settings

from playground import syntax
from playground.checks.registry import Code
from tests.serving import ROOT
from tests.syntax.streams import soup, starts


def test_the_manual_lists_each_code_with_its_severity_and_fixes():
    page = (ROOT / "docs" / "findings.md").read_text("utf-8")
    documented = []
    for line in re.findall(r"(?m)^\| `.*", page):
        codes, severity, _, fixes = (cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1])
        documented += [(code, severity, re.sub(r"[`\\]", "", fixes)) for code in re.findall(r"`(.*?)`", codes)]
    registered = [
        (code.value, " or ".join(code.severities), "; ".join(dict.fromkeys(fix.label for fix in code.fixes)))
        for code in Code
    ]
    assert sorted(documented) == sorted(registered)


def test_an_unregistered_code_cannot_be_made():
    with pytest.raises(ValueError, match="made-up"):
        Code("made-up")


@settings(derandomize=True, deadline=None, max_examples=200)
@given(soup, starts)
def test_the_grammars_problems_are_registered(pieces, start):
    assert {problem.code for problem in syntax.read(pieces, start).problems} <= {*Code, "truncated-call"}
