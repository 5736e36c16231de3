"""replies.jsonl is model-written and model-labelled, nearly all after the public bug report in each case's `source`."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playground.syntax import Call, Format, Part, Piece, ReplyReader, State, read, read_reply, split
from tests.syntax.streams import MODEL, THINKING, by_character, pieces, soup, starts

CASES = [json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_text("utf-8").splitlines()]
F = "<|tool_call>call:f{}<tool_call|>"


def reading(reply):
    calls = [call._asdict() for call in reply.tool_calls]
    return json.dumps({"thought": reply.thought, "content": reply.content, "tool_calls": calls})


def streamed(chunks, start=MODEL):
    reader = ReplyReader(start)
    for chunk in chunks:
        reader.feed_text(chunk)
    return reader.finish()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_reported_replies(case):
    text, start = case["input"], THINKING if case.get("starts_in_thought") else MODEL
    reply = read_reply(split(text), start)
    if "malformed" not in case["expected"]:
        assert (reading(reply), reply.problems) == (json.dumps(case["expected"]), [])
    else:
        assert reply.problems
        assert reply.tool_calls == []
        if "repair" in case:
            assert (reading(reply.repaired()), reply.repaired().problems) == (json.dumps(case["repair"]), [])
        else:
            assert reply.repaired().problems
    for chunks in (case.get("chunks", text), text, *([text[:cut], text[cut:]] for cut in range(len(text)))):
        assert streamed(chunks, start) == reply


@pytest.mark.parametrize(
    ("text", "thought", "content", "calls", "notes"),
    [
        ("", None, "", 0, []),
        ("thought", None, "thought", 0, []),
        ("thought\nbought<turn|>", None, "thought\nbought", 0, []),
        ("<|channel>thought\nCut sho", "Cut sho", "", 0, []),
        ("<|channel>thought\nA<channel|>thought\nB", "A", "thought\nB", 0, []),
        ("<|channel>thought\nA<channel|>B<|channel>thought\nC<channel|>D", "A\nC", "BD", 0, []),
        ("<|channel>thought<channel|>\n\nA\n", "", "A", 0, ["thought-label"]),
        ("<|channel>thoughts differ<channel|>", "thoughts differ", "", 0, ["thought-label"]),
        ("thought\nA<channel|>B", "A", "B", 0, ["unopened-thought"]),
        ("<|channel>thought\nA<turn|>", "A", "", 0, ["unclosed-thought"]),
        ("<|channel>thought\nA<pad>B<channel|><channel|>C", "AB", "C", 0, ["stray-token"] * 2),
        ("<|channel>thought\nUse <|tool_call> now.<channel|>B", "Use <|tool_call> now.", "B", 0, ["stray-token"]),
        (f"<|channel>thought\nA{F}B<channel|>C", "AB", "C", 1, []),
        (f"{F}\n{F}<eos>", None, "", 2, []),
        (f"A{F} B", None, "A B", 1, []),
        ("<|tool_call>\ncall:ns:a.b {}\n<tool_call|>", None, "", 1, []),
        ("A§B<|image|>C", None, "ABC", 0, ["stray-token", "left-out"]),
        ("Recall:x{a:1}, `call:f{a:1}`, a call: {a:1}", None, "Recall:x{a:1}, `call:f{a:1}`, a call: {a:1}", 0, []),
        ("A<end_of_turn>\n<eos><pad>", None, "A", 0, []),
        ("<bos><|turn>user\nQ<turn|>\n<|turn>model\nA<turn|>\n<|turn>model\nB", None, "B", 0, ["transcript"]),
    ],
)
def test_readable_replies(text, thought, content, calls, notes):
    reply = read_reply(pieces(text), MODEL)
    assert (reply.thought, reply.content, len(reply.tool_calls), reply.problems) == (thought, content, calls, [])
    assert [note.code for note in reply.notes] == notes


@pytest.mark.parametrize(
    ("text", "content", "names"),
    [
        (f"<|tool_call>call:a{{x:y}}<tool_call|>{F}call:b{{}}", "", "afb"),
        (f"<|tool_call>call:a{{}}{F}", "", "af"),
        ("<|tool_call>call:a{}<turn|>", "", "a"),
        (f"<|tool_call>call:a{{x:§y}}<tool_call|>{F}<|tool_response>", "", "af"),
        ("Look. call:a{x:§}§}<tool_call|> Done.", "Look.  Done.", "a"),
        ("<tool_call>call:a{x:1}</tool_call>", "", "a"),
        (
            "Put it in <|tool_call> and <tool_call|>, then stop.<turn|>",
            "Put it in <|tool_call> and <tool_call|>, then stop.",
            "",
        ),
        ("Declare with <|tool> first.", "Declare with <|tool> first.", ""),
    ],
)
def test_repairs_keep_their_place(text, content, names):
    reply = read_reply(pieces(text), MODEL)
    repaired = reply.repaired()
    assert reply.problems
    assert {call.name for call in reply.tool_calls} <= {"f"}
    assert (repaired.content, [call.name for call in repaired.tool_calls], repaired.problems) == (content, [*names], [])


@pytest.mark.parametrize(
    "text",
    [
        "<|tool_call>call:f{a:1<eos>",
        "<|tool_call>call:f{a:§x<turn|>",
        "call:f{a:§x",
        "call:f{a:1",
        "<|tool_call|>call:f",
    ],
)
def test_calls_that_stop_short_have_no_repair(text):
    assert [problem.repair for problem in read_reply(pieces(text), MODEL).problems] == [None]


@pytest.mark.parametrize(
    "text",
    [
        "Write call:add{a:1} to add.",
        "call:add{a:1} adds.",
        "Write call:add{a:§x§}.",
        "Write `call:add{a:§x§}`",
        "Write `<tool_call>call:add{a:1}</tool_call>` there.",
        "Like so:\n```text\ncall:add{a:1}\ncall:add{a:2}\n```",
    ],
)
def test_a_mention_of_a_call_is_only_text(text):
    reply = read_reply(pieces(text), MODEL)
    assert (reply.content, reply.problems, reply.notes) == (text.replace("§", '<|"|>'), [], [])


@pytest.mark.parametrize(
    "text",
    [
        "The notation is:\ncall:add{a:1}\nThat is all.",
        "Just write call:add{a:1}",
        "It starts call:add{a: and goes on.",
        "Calls begin with <|tool_call> and a name.",
        "End call:add{a:1}<tool_call|> like that.",
    ],
)
def test_what_may_be_a_call_or_a_mention_is_reported_and_stays_in_the_answer(text):
    reply = read_reply(split(text), MODEL)
    assert (reply.content, reply.tool_calls, len(reply.problems)) == (text, [], 1)


def test_what_follows_the_end_is_shown_but_not_read():
    rest = f"<|turn>user\nMore<turn|>\n<|turn>model\n{F}"
    reply = read_reply(split("A<turn|>\n" + rest), MODEL)
    assert (reply.content, reply.tool_calls) == ("A", [])
    assert [(problem.code, problem.raw) for problem in reply.problems] == [("after-end", rest)]


def test_text_that_spells_tokens_stays_text():
    reply = read_reply([Piece(F + "<turn|>", False), Piece("<|im_end|>", True)], State())
    assert (reply.content, reply.tool_calls, reply.problems) == (F + "<turn|>", [], [])


def test_another_generations_markers_are_text_when_the_format_is_known():
    reader = ReplyReader(MODEL, Format.GEMMA4)
    reader.feed_text("Gemma 3 has <end_of_turn> there.<turn|>")
    assert reader.finish().content == "Gemma 3 has <end_of_turn> there."


@pytest.mark.parametrize(
    ("prompt", "text", "expected"),
    [
        ("It is", " nine.", (None, " nine.", [])),
        ("<|channel>thought\nIt is", " nine.<channel|> Nine.", (" nine.", "Nine.", [])),
        ("<|channel>thought\n", "thought about it<channel|>", ("thought about it", "", [])),
        ("<|channel>thought\n", "<|channel>thought\nA<channel|>B", ("A", "B", [])),
        ("<|channel>", "thought\nA<channel|>B", ("A", "B", [])),
        ("<|channel>thought\n<channel|>", "A", (None, "A", [])),
        ("<|tool_call>call:f{a:§x", "y§}<tool_call|>", (None, "", [Call("f", {"a": "xy"})])),
    ],
)
def test_the_prompt_sets_the_start(prompt, text, expected):
    reply = read_reply(pieces(text), read(pieces("<|turn>model\n" + prompt)).state)
    assert (reply.thought, reply.content, reply.tool_calls, reply.problems) == (*expected, [])


def test_the_reading_so_far_only_grows():
    reader = ReplyReader(MODEL)
    seen = set()
    for character in f"<|channel>thought\nab\n<channel|>c<d{F}<turn|>":
        reader.feed_text(character)
        seen.add((reader.thought, reader.content))
    assert seen == {(None, ""), ("", ""), ("a", ""), ("ab", ""), ("ab", "c"), ("ab", "c<d")}


def test_live_parts_and_states_agree_with_the_whole_stream():
    stream = by_character(pieces("<|channel>thought\nA<channel|>B<|tool_call>call:f{a:§x§}<tool_call|><turn|>\n"))
    whole = read(stream, MODEL)
    parts = [node.part for node in whole.nodes for _ in range(node.start, node.end)]
    reader, at = ReplyReader(MODEL), 0
    for index, piece in enumerate(stream):
        reader.feed(piece)
        state = read(stream[: index + 1], MODEL).state
        assert (reader.part, reader.state) == (parts[at], State(role=state.role, in_thought=state.in_thought))
        at += len(piece.text)
    assert set(parts) == {Part.THOUGHT, Part.TEXT, Part.TOOL, Part.STRUCTURE}


@settings(derandomize=True, deadline=None, max_examples=500)
@given(soup, starts, st.integers(1, 9))
def test_any_reply_is_read_the_same_however_split(stream, start, size):
    reader = ReplyReader(start)
    for piece in by_character(stream):
        reader.feed(piece)
        _ = reader.thought, reader.content  # looking must change nothing
    assert reader.finish() == read_reply(stream, start)
    text = "".join(piece.text for piece in stream)
    assert streamed([text[at : at + size] for at in range(0, len(text), size)], start) == read_reply(split(text), start)
