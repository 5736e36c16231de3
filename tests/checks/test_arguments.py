import multiprocessing

import pytest

from playground import limits
from playground.checks import CallChecker, Verdict
from playground.conversation import FunctionCall, Tool
from tests.checks.support import tool

BACKTRACKS, SENTENCE = r"^(\w+\s?)*$", "Quarterly planning meeting with the marketing team!"
BRANCHES = {"anyOf": [{"items": {"$ref": "#/properties/a"}, "type": kind} for kind in ("string", "null", "array")]}
BRANCHES["anyOf"] *= 3


def verdict(schema, value, **root):
    return CallChecker([Tool(tool({"a": schema}, **root))]).check(FunctionCall(name="count", arguments={"a": value}))


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("schema", "value", "errors"),
    [
        ({"type": "STRING", "nullable": True}, None, []),
        ({"type": "STRING", "nullable": True}, 1, ["a: 1 is not of type 'string'"]),
        ({"properties": {"enum": {"type": "INTEGER"}}}, {"enum": 1}, []),
        ({"pattern": "^(?!x)[a-z]+$"}, "abc", []),
        ({"pattern": "^(?!x)[a-z]+$"}, "xyz", ["a: 'xyz' does not match '^(?!x)[a-z]+$'"]),
        ({"$ref": "#/$defs/Size"}, "big", ["a: 'big' is not of type 'number'"]),
    ],
)
def test_a_call_passes_or_fails(schema, value, errors):
    assert verdict(schema, value, **{"$defs": {"Size": {"type": "number"}}}) == Verdict(errors)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": BACKTRACKS}, SENTENCE),
        ({"patternProperties": {BACKTRACKS: {}}, "additionalProperties": False}, {SENTENCE: 1}),
        (BRANCHES, nested(20)),
        ({"uniqueItems": True}, [{"n": n} for n in range(20_000)]),
    ],
    ids=["pattern", "keys", "references", "unique"],
)
def test_a_slow_schema_is_neither_a_pass_nor_the_calls_fault(schema, value, monkeypatch):
    monkeypatch.setattr(limits, "SCHEMA_SECONDS", 0.1)
    assert verdict(schema, value) == Verdict(unchecked="Its schema takes more than 0.1 s to apply.")


@pytest.mark.parametrize(
    "schema", [{"type": "str"}, {"required": "xy"}, {"$ref": "#/nowhere"}, {"$ref": "#/properties/a"}, "string"]
)
def test_nor_is_a_broken_schema(schema):
    errors, unchecked = verdict(schema, {})
    assert not errors and unchecked.startswith("Its schema")


def test_many_slow_calls_share_one_allowance(monkeypatch):
    monkeypatch.setattr(limits, "SCHEMA_SECONDS", 0.1)
    checker = CallChecker([Tool(tool({"a": {"pattern": BACKTRACKS}}))])
    reasons = [
        checker.check(FunctionCall(name="count", arguments={"a": f"{n}{SENTENCE}"})).unchecked for n in range(99)
    ]
    assert all(reasons) and sum("takes more" in reason for reason in reasons) == 3


def test_a_daemonic_process_can_use_workers():
    """`datasets.map(num_proc=2)` runs in such processes, which multiprocessing forbids to have children."""
    assert not verdict({"pattern": "^a"}, "a").errors  # The parent has a worker, which the pool must leave alone.
    with multiprocessing.Pool(2) as pool:
        verdicts = pool.starmap(verdict, [({"pattern": "^a"}, "a"), ({"pattern": "^a"}, "b")])
    assert verdicts == [Verdict([]), Verdict(["a: 'b' does not match '^a'"])]
