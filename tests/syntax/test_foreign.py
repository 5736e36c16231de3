import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playground.syntax import Call, Format, ReplyReader, foreign_markup, read_reply, split

TIDE = Call("tide", {"port": "Wick"})
JSON = '{"name": "tide", "arguments": {"port": "Wick"}}'
WRITTEN = [
    f"<tool_call>\n{JSON}\n</tool_call>",
    "<tool_call>{'name': 'tide', 'arguments': {'port': 'Wick'}}</tool_call>",
    "<start_function_call>call:tide{port:<escape>Wick<escape>}<end_function_call>",
    '```tool_code\n[tide(port="Wick")]\n```',
    "```tool_code\nprint(default_api.tide(port='Wick'))\n```",
    f"[TOOL_CALLS] [{JSON}]",
    f"```json\n{JSON}\n```",
]


def read(text):
    return read_reply(split(text))


@pytest.mark.parametrize("written", WRITTEN)
def test_a_call_in_another_notation_stays_in_the_answer_until_it_is_repaired(written):
    reply = read(f"<|channel>thought\nHm.<channel|>I will look.\n{written}<turn|>")
    assert (reply.content, reply.tool_calls) == (f"I will look.\n{written}", [])
    assert [(each.code, each.raw, each.repair) for each in reply.problems] == [("foreign-call", written, TIDE)]
    repaired = reply.repaired()
    assert (repaired.content, repaired.tool_calls, repaired.problems) == ("I will look.", [TIDE], [])


def test_several_calls_in_one_block():
    assert read('```tool_code\n[tide(port="Wick"), now()]\n```').repaired().tool_calls == [TIDE, Call("now", {})]
    assert read(f"[{JSON}, {JSON}]").repaired().tool_calls == [TIDE, TIDE]


@pytest.mark.parametrize("body", ["tide('Wick')", "tide(port=here)", "tide(port={1})", "tide(**a)", "x = (", "(" * 999])
def test_what_is_not_plain_has_no_repair(body):
    assert [each.repair for each in read(f"```tool_code\n{body}\n```").problems] == [None]


@pytest.mark.parametrize(
    "text",
    [
        "Hermes wraps a call in <tool_call> tags, and thinks in <think> tags.",
        '{"name": "Wick", "population": 7000}',
        '{"name": "tide", "parameters": {"type": "object", "properties": {}}}',
        f"A call looks like this:\n```json\n{JSON}\n```\nThe application then runs it.",
    ],
)
def test_a_mention_is_not_markup(text):
    assert not foreign_markup(text)


def test_gemma_3_has_no_notation_of_its_own():
    reader = ReplyReader(format=Format.GEMMA3)
    reader.feed_text(WRITTEN[3])
    assert not reader.finish().problems


def test_a_call_that_more_text_would_not_mend_is_malformed_and_not_cut_short():
    assert [each.code for each in read("<|tool_call>call:tide\n").problems] == ["truncated-call"]
    assert "brace" in read("<|tool_call>call:tide:\nBEGIN_ARG:\nWick").problems[0].message


def test_a_thought():
    thought, call = foreign_markup(f"<think>\nHm.\n</think>\n{JSON}")
    assert (thought.kind, thought.thought, thought.end, call.calls) == ("thought", "Hm.", 20, [TIDE])


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("ab \"'\\\né{"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("xy"), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.dictionaries(st.text("xy", min_size=1), values, max_size=3))
def test_what_json_and_python_write_is_read_back(arguments):
    keywords = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
    for text in json.dumps({"name": "f", "arguments": arguments}), f"```tool_code\nf({keywords})\n```":
        assert foreign_markup(text)[0].calls == [Call("f", arguments)]


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("<unused31>" * 12, ["reserved-token"]),
        ("Well. " + "Wait, let me check. " * 30 + "Wait, l", ["loop"]),
        ("<|channel>thought\n" + "No. " * 99 + "<channel|>Yes.", ["loop"]),
        ("{" + "\n" * 500, ["loop"]),
        ("".join(f"| {n} | the same words in each row |\n" for n in range(99)), []),
        ("Ha ha ha ha ha ha!", []),
    ],
)
def test_signs_of_a_breakdown(text, codes):
    assert [each.code for each in read(text).notes] == codes
