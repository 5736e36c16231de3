from itertools import groupby

import pytest
from hypothesis import example, given, settings

from playground import syntax
from playground.syntax import Format, MediaNode, Part, Piece, State, read, split
from tests.syntax.streams import MODEL, THINKING, by_character, pieces, render, soup, starts

WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Now.",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}
QUESTION = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Coat?"}]}
CALL = {
    "role": "assistant",
    "reasoning": "Check.",
    "tool_calls": [{"id": "1", "function": {"name": "weather", "arguments": {"city": "London"}}}],
}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "rain"}
ANSWER = {"role": "assistant", "content": "Yes."}


def coloured(text):
    groups = groupby(read(split(text)).nodes, key=lambda node: node.part)
    return [(part, "".join(text[node.start : node.end] for node in nodes)) for part, nodes in groups]


def test_colours_of_a_tool_round():
    messages = [{"role": "system", "content": "Be brief."}, QUESTION, CALL, RESULT]
    text = render(messages, tools=[WEATHER], enable_thinking=True, add_generation_prompt=True)
    assert coloured(text) == [
        (Part.STRUCTURE, "<bos><|turn>system\n"),
        (Part.THOUGHT, "<|think|>"),
        (Part.STRUCTURE, "\n"),
        (Part.TEXT, "Be brief."),
        (Part.TOOL, text[text.index("<|tool>") : text.index("<turn|>")]),
        (Part.STRUCTURE, "<turn|>\n<|turn>user\n"),
        (Part.MEDIA, "<|image|>"),
        (Part.TEXT, "Coat?"),
        (Part.STRUCTURE, "<turn|>\n<|turn>model\n"),
        (Part.THOUGHT, "<|channel>thought\nCheck.\n<channel|>"),
        (Part.TOOL, '<|tool_call>call:weather{city:<|"|>London<|"|>}<tool_call|>'),
        (Part.RESULT, '<|tool_response>response:weather{value:<|"|>rain<|"|>}<tool_response|>'),
        (Part.THOUGHT, "<|channel>thought\n"),
    ]
    stream = read(split(text))
    assert (stream.problems, stream.state, stream.format) == ([], THINKING, Format.GEMMA4)
    declaration, call, result = (node for node in stream.nodes if isinstance(node, syntax.BlockNode))
    assert (declaration.role, declaration.arguments["parameters"]["required"]) == ("system", ["city"])
    assert (type(call), call.role, call.arguments) == (syntax.CallNode, "model", {"city": "London"})
    assert (type(result), result.name, result.arguments) == (syntax.ResultNode, "weather", {"value": "rain"})


@pytest.mark.parametrize("template", ["gemma4_v5", "gemma4_v10"])
@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("length", range(1, 6))
def test_official_prompts_are_well_formed(template, thinking, length):
    messages = [QUESTION, CALL, RESULT, ANSWER, QUESTION][:length]
    stream = read(
        split(render(messages, template, tools=[WEATHER], enable_thinking=thinking, add_generation_prompt=True))
    )
    assert stream.problems == []
    assert stream.state == (THINKING if thinking and length == 3 else MODEL)
    assert isinstance(stream.nodes[-1], syntax.HandOverNode) == (length == 2)


def test_gemma3():
    stream = read(split(render([QUESTION, ANSWER, QUESTION], "gemma3", add_generation_prompt=True)))
    assert (stream.problems, stream.state, stream.format) == ([], MODEL, Format.GEMMA3)
    texts = [(node.role, node.text) for node in stream.nodes if isinstance(node, syntax.TextNode)]
    assert texts == [("user", "Coat?"), ("model", "Yes."), ("user", "Coat?")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<|image>" + "<|image|>" * 1000 + "<image|>", [("image", 1000, True)]),
        ("<|audio><|audio|><audio|>" * 2, [("audio", 1, True)] * 2),
        ("<|image|><|image|><|audio|>", [("image", 2, False), ("audio", 1, False)]),
        ("<|image><|video|><image|>", [("video", 1, True)]),
        ("<start_of_image>" + "<image_soft_token>" * 256 + "<end_of_image>", [("image", 256, True)]),
    ],
    ids=range(5),
)
def test_media(text, expected):
    stream = read(split(text), State(role="user"))
    assert [
        (node.kind, node.placeholders, node.opened) for node in stream.nodes if isinstance(node, MediaNode)
    ] == expected
    assert stream.problems == []


@pytest.mark.parametrize(
    ("text", "code", "raw"),
    [
        ("<|turn>user\nHi<|turn>model\n", "unclosed-turn", "<|turn>model\n"),
        ("<|turn>user\nHi<turn|>\n<turn|>\n", "unopened-turn", "<turn|>"),
        ("<|turn>user Hi\nthere<turn|>\n", "no-newline-after-role", "<|turn>user"),
        ("<|turn>user\r\nHi<turn|>\n", "no-newline-after-role", "<|turn>user"),
        ("<start_of_turn>model", "no-newline-after-role", "<start_of_turn>model"),
        ("<|turn>user\nHi<turn|><|turn>model\n", "no-newline-after-turn", "<turn|>"),
        ("<|turn>assistant\n", "unknown-role", "<|turn>assistant\n"),
        ("<start_of_turn>system\n", "unknown-role", "<start_of_turn>system\n"),
        ("Hi<|turn>model\n", "outside-turn", "Hi"),
        ("<|turn>user\nHi<end_of_turn>\n", "mixed-formats", "<end_of_turn>"),
        ("<|turn>user\n<|think|>Hi", "misplaced", "<|think|>"),
        ("<|turn>user\n<|image><|image|>Hi", "unclosed-media", "<|image>"),
        ("<|turn>user\nHi<tool|>", "stray-token", "<tool|>"),
        ("<|turn>model\n<|channel>thought\nHm<turn|>", "unclosed-thought", "<turn|>"),
        ("<|turn>model\nthought§\nHm<channel|>", "unopened-thought", 'thought<|"|>\n'),
        ("<|turn>model\nthought<tool_call|>\n<channel|>", "unopened-thought", "thought<tool_call|>\n"),
        ("<|turn>model\n<|channel>Hm<channel|>", "thought-label", "<|channel>"),
        ("<|turn>model\n<|tool_response>Hi<turn|>", "missing-result", "<|tool_response>"),
        ("<|turn>system\n<|tool>declaration:f{}<turn|>", "malformed-declaration", "<|tool>declaration:f{}"),
        ("<|turn>model\n<|tool_response>response:f{a:1", "truncated-result", "<|tool_response>response:f{a:1"),
        ("<|turn>model\n<|tool_response>response:f{a:§<turn|>§}<tool_response|>", "control-in-string", "<turn|>"),
    ],
)
def test_problems(text, code, raw):
    assert [(problem.code, problem.raw) for problem in read(pieces(text)).problems] == [(code, raw)]


@pytest.mark.parametrize("later", ["", "<|tool_call>call:g{b:§y§}<tool_call|>"])
def test_an_unclosed_string_does_not_swallow_later_turns(later):
    text = "<|turn>model\n<|tool_call>call:f{a:§x}<tool_call|><turn|>\n<|turn>user\nHi<turn|>\n<|turn>model\n"
    stream = read(pieces(text + later))
    assert [problem.code for problem in stream.problems] == ["malformed-call"]
    assert [node.role for node in stream.nodes if isinstance(node, syntax.TurnOpenNode)] == ["model", "user", "model"]


def test_other_models_have_structure_but_no_problems():
    stream = read([Piece("<|im_start|>", True), Piece("user\n<|turn>", False), Piece("<|im_end|>", True)])
    assert [node.part for node in stream.nodes] == [Part.STRUCTURE, Part.TEXT, Part.STRUCTURE]
    assert (stream.problems, stream.state.role, stream.format) == ([], None, Format.OTHER)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(soup, starts)
@example(pieces("<|tool_response>:§<|tool_response>§§<tool_response|>"), MODEL)
@example(pieces("<|tool_response>a:§b<turn|>§§<tool_response|>"), THINKING)
def test_any_stream_is_tiled_and_read_the_same_however_split(given_pieces, start):
    text = "".join(piece.text for piece in given_pieces)
    stream = read(given_pieces, start)
    assert [node.start for node in stream.nodes] + [len(text)] == [0] + [node.end for node in stream.nodes]
    assert all(node.start < node.end for node in stream.nodes)
    for problem in stream.problems:
        assert problem.raw == text[problem.start : problem.end]
        assert problem.start <= problem.position <= problem.end
    assert read(by_character(given_pieces), start) == stream
