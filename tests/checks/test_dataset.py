import json
import random
from dataclasses import replace
from itertools import count, islice

import numpy as np

from playground import reading
from playground.checks import CheckedRow, Summary, check, check_rows
from tests import conversations, reference
from tests.checks.support import model, named, small, user

GOOD = {"messages": [user(), model("The Po.")]}
BAD = {"messages": [user("a <turn|> b"), model("c <bos>")]}


def test_rows_are_numbered_and_summed_up():
    lines = [json.dumps(GOOD), json.dumps(BAD), '{"messages": [{"role": 7}]}', json.dumps(BAD)]
    rows = list(check_rows(reading.rows("\n".join(lines)), small()))
    assert [(row.number, {each.code for each in row.findings}) for row in rows] == [
        (1, set()),
        (2, {"typed-control"}),
        (3, {"unreadable-row"}),
        (4, {"typed-control", "duplicate-row"}),
    ]
    assert rows[0].tokens == len(reference.apply(GOOD, add_generation_prompt=False))
    summary = Summary()
    for row in rows:
        summary.add(row)
    assert [(kind.code, kind.rows, kind.examples[0].row) for kind in summary.kinds] == [
        ("unreadable-row", 1, 3),
        ("typed-control", 2, 2),
        ("duplicate-row", 1, 4),
    ]
    assert summary.totals[0] == "4 rows, 3 with a warning or an error."


def test_rows_that_would_spoil_training():
    def codes(*rows):
        text = "\n".join(json.dumps({"messages": each}) for each in rows)
        return [[each.code for each in row.findings] for row in check_rows(reading.rows(text), small())]

    question, answer = GOOD["messages"]
    rows = [question, answer], [question, model("The Ob.")], [question], [question, model("")], [answer, question]
    assert codes(*rows) == [[], [], ["no-answer"], ["empty-answer"], ["no-answer", "empty-question"]]
    assert codes([question], [question], [question, answer]) == [["no-answer"], ["no-answer"], []]
    assert codes([question], [question]) == [[], []]


def test_an_endless_file_streams_and_the_template_is_reported_once():
    endless = (reading.Row(number=n, line=n, text=json.dumps(GOOD)) for n in count(1))
    rows = list(islice(check_rows(endless, named("gemma4")), 300))
    assert [row.number for row in rows] == list(range(1, 301))
    assert [each.code for row in rows for each in (*row.findings, *row.general)] == ["outdated-template"]


def test_a_row_gets_the_findings_that_it_gets_alone():
    lines = [json.dumps(conversations.conversation(random.Random(seed), controls=seed % 2)) for seed in range(120)]
    for line, row in zip(lines, check_rows(reading.rows("\n".join(lines)), small()), strict=True):
        opened = replace(reading.read(line), in_dataset=True)
        alone = check(opened.document, small(), opened=opened)
        assert row.tokens == len(alone.prompt)
        findings = [each for each in row.findings if each.code != "no-answer"]
        assert all(each.row == row.number for each in findings)
        expected = [replace(each, fix=None, row=row.number) for each in alone.findings]
        assert sorted(map(repr, findings)) == sorted(repr(each) for each in expected), line


def test_the_spread_is_numpys():
    rng, summary = random.Random(0), Summary()
    assert summary.lengths == {}
    sizes = [rng.randint(1, 300) for _ in range(777)]
    for number, size in enumerate(sizes):
        summary.add(CheckedRow(number, [], size))
    assert list(summary.lengths.values()) == np.percentile(sizes, [0, 50, 90, 99, 100], method="inverted_cdf").tolist()


def test_a_conversation_without_messages_is_a_finding():
    [row] = check_rows(reading.rows({"messages": []}), small())
    assert row.failed
