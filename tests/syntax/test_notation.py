import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playground.limits import MAX_NESTING
from playground.syntax import CONTROLS, QUOTE, BlockNode, Call, Piece, read, read_reply, split
from tests.syntax.streams import MODEL, pieces, render

ODD_KEYS = [
    *["", "12", "1.5", "-", "true", "null", "a b", "Paris, France", "it's", 'say "hi"', "a=b", "a\nb", "größe", "名前"],
    *["$ref", "@id", "dc:title", "Name:", "09:30", "2026-01-01T09:30:00Z", "https://a.b/c", "a[0]", "/u/{id}", "a]"],
]
keys = st.sampled_from(ODD_KEYS) | st.text(st.characters(categories=["L", "N", "S"], exclude_characters="=<"))
strings = st.text() | st.lists(st.sampled_from([*sorted(set(CONTROLS) - {QUOTE}), *'{}[],:"\\\n', "call:f{"])).map(
    "".join
)
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from([1e-07, 1e22, -0.0, 10**400]),
    strings,
)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=12)


def exactly(value):
    """Unlike ==, this tells 1 from 1.0 and True."""
    return json.dumps(value, sort_keys=True)


def written(arguments):
    message = {
        "role": "assistant",
        "tool_calls": [{"function": {"name": "f", "arguments": arguments}}],
        "tool_responses": [{"name": "f", "response": arguments}],
    }
    return render([message])


def assert_round_trip(arguments):
    stream = read(split(written(arguments)))
    assert [exactly(node.arguments) for node in stream.nodes if isinstance(node, BlockNode)] == [exactly(arguments)] * 2


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(keys, values, max_size=4))
def test_what_the_template_writes_parses_back(arguments):
    assert_round_trip(arguments)


@pytest.mark.parametrize("key", ODD_KEYS)
def test_odd_keys(key):
    for value in (5, "x", None, [], {key: 1, "!": 2}):
        assert_round_trip({key: value})


def test_no_prefix_of_a_call_is_run_or_repaired():
    text = written({"a": [1.5, {"b": "x}<tool_call|><|tool_call>call:g{}<tool_call|> y"}], "c": True})
    call = text[text.index("<|tool_call>") : text.index("<|tool_response>")]
    for end in range(len("<|tool_call>"), len(call)):
        reply = read_reply(split(call[:end]), MODEL)
        assert [(problem.code, problem.raw, problem.repair) for problem in reply.problems] == [
            ("truncated-call", call[:end], None)
        ]
        assert reply.repaired().tool_calls == []


@pytest.mark.parametrize(
    ("body", "cause", "repair"),
    [
        ("call:f{a:1,}", "key is missing", {"a": 1}),
        ("call:f{a:[1,],b:2}", "value is missing", {"a": [1], "b": 2}),
        ("call:f{a:True,b:None}", "True is not", {"a": True, "b": None}),
        ("call:f{a:007,b:.5}", "007 is not", {"a": "007", "b": 0.5}),
        ("call:f{a:mugs,b:2}", "mugs is not", {"a": "mugs", "b": 2}),
        ("call:f{a:[x,y z]}", "x is not", {"a": ["x", "y z"]}),
        ("call:f{at:12:30}", "12:30 is not", {"at": "12:30"}),
        ("call:f{u:http://a.b:80}", "is not a number", {"u": "http://a.b:80"}),
        ('call:f{"a":2}', "ASCII quotes", {"a": 2}),
        ("call:f{a:'it\\'s \"x\"\\n'}", "ASCII quotes", {"a": 'it\'s "x"\n'}),
        ("call:f{a='x',b:1}", "= instead", {"a": "x", "b": 1}),
        ("call:f{a=§x§}", "= instead", {"a": "x"}),
        ('call:f(a=1, b="x")', "No opening brace", {"a": 1, "b": "x"}),
        ("call:f", "No opening brace", {}),
        ("call:f()", "No opening brace", {}),
        ("f{a:1}", "does not begin", {"a": 1}),
        ('{"name": "f", "arguments": {"a": 1}}', "does not begin", {"a": 1}),
        ("call:f{a:1}}", "Text follows", {"a": 1}),
        ("call:f{{a:1}}", "Text follows", {"a": 1}),
        ("call:f{a:[{b:1", "not closed", {"a": [{"b": 1}]}),
        ("call:f{a:§g(§x§,§y§)§}", "followed by text", {"a": 'g("x","y")'}),
        ("call:f{a:§x}", "no closing one", {"a": "x"}),
        ("call:f{a:§x,b:1}", "no closing one", None),
        ("call:f{a:§x,b:§y§}", "followed by text", None),
        ("call:f{a:§x§ b:§y§}", "followed by text", None),
        ("call:f{a:[§x§ §y§]}", "followed by text", None),
        ("call:f{a:1 b:2}", "is not a number", None),
        ("call:f{a:1,a:2}", "twice", None),
        ("call:f{a:}", "value is missing", None),
        ("call:f{a}", "No colon", None),
        ("call:f{a:1,000,b:2}", "outside a list", {"a": "1,000", "b": 2}),
        ("call:f{a:1e999}", "too large", None),
        pytest.param("call:f{a:" + "9" * 5000 + "}", "too large", None, id="digits"),
        ('call:f{a:"\\ud800"}', "ASCII quotes", None),
        ("call:{a:1}", "No name", None),
        ("call:f{a:1} and more", "Text follows", None),
        ("", "does not begin", None),
    ],
)
def test_malformed_calls(body, cause, repair):
    raw = f"<|tool_call>{body}<tool_call|>".replace("§", QUOTE)
    reply = read_reply(split(raw + "<|tool_response>"), MODEL)
    (problem,) = reply.problems
    assert (reply.tool_calls, reply.content, problem.code, problem.raw) == ([], "", "malformed-call", raw)
    assert cause in problem.message
    assert exactly(problem.repair) == exactly(None if repair is None else Call("f", repair))


def test_position_points_at_the_cause():
    text = "Hm.<|tool_call>call:f{a:1,b:oops}<tool_call|>"
    assert read_reply(split(text), MODEL).problems[0].position == text.index("oops")


@pytest.mark.parametrize(("depth", "calls"), [(MAX_NESTING, 1), (MAX_NESTING + 1, 0), (10_000, 0)])
def test_nesting_limit(depth, calls):
    reply = read_reply(split(f"<|tool_call>call:f{{a:{'[' * (depth - 1)}{']' * (depth - 1)}}}<tool_call|>"), MODEL)
    assert (len(reply.repaired().tool_calls), len(reply.problems)) == (calls, 1 - calls)


def test_a_spelt_delimiter_inside_a_string_is_text():
    stream = [*pieces("<|tool_call>call:f{a:§"), Piece(f"x{QUOTE},b:{QUOTE}y", False), *pieces("§}<tool_call|>")]
    assert read_reply(stream, MODEL).tool_calls == [Call("f", {"a": f"x{QUOTE},b:{QUOTE}y"})]
