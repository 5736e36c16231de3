"""Each token's part, message and author."""

import random
import re
from itertools import groupby, pairwise

import pytest

from playground.checkpoint import POCKET, load
from playground.conversation import Conversation, RawPrompt
from playground.prompt import Author, render
from playground.syntax import Part
from tests import conversations, reference

TOOL = {"type": "function", "function": {"name": "count", "description": "Stock."}}
CALL = {"id": "1", "function": {"name": "count", "arguments": {"shelf": 2}}}
ROUND = Conversation(
    tools=[TOOL],
    enable_thinking=True,
    messages=[
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "How many?"},
        {"role": "assistant", "reasoning_content": "Look.", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "1", "content": "14"},
    ],
)
AUTHORS = {"system": Author.USER, "user": Author.USER, "assistant": Author.MODEL, "tool": Author.TOOL}


def runs(prompt, column):
    """The text of each run of tokens that agree in `column`."""
    texts = [prompt.text[start:end] for start, end in pairwise([*prompt.starts.tolist(), len(prompt.text)])]
    groups = groupby(zip(column.tolist(), texts, strict=True), key=lambda pair: pair[0])
    return [(value, "".join(text for _, text in group)) for value, group in groups]


@pytest.mark.parametrize("checkpoint", [reference.checkpoint, lambda: load(POCKET)], ids=["gemma4", "pocket"])
def test_a_tool_round(checkpoint):
    prompt = render(ROUND, checkpoint())
    declaration = '<|tool>declaration:count{description:<|"|>Stock.<|"|>}<tool|>'
    thought, call = "<|channel>thought\nLook.\n<channel|>", "<|tool_call>call:count{shelf:2}<tool_call|>"
    result = '<|tool_response>response:count{value:<|"|>14<|"|>}<tool_response|>'
    assert runs(prompt, prompt.messages) == [
        (-1, "<bos>"),
        (0, "<|turn>system\n<|think|>\nBe brief."),
        (-1, declaration),
        (0, "<turn|>\n"),
        (1, "<|turn>user\nHow many?<turn|>\n"),
        (2, f"<|turn>model\n{thought}{call}"),
        (3, result),
        (-1, "<|channel>thought\n"),
    ]
    assert [run for run in runs(prompt, prompt.parts) if run[0] != Part.STRUCTURE] == [
        (Part.THOUGHT, "<|think|>"),
        (Part.TEXT, "Be brief."),
        (Part.TOOL, declaration),
        (Part.TEXT, "How many?"),
        (Part.THOUGHT, thought),
        (Part.TOOL, call),
        (Part.RESULT, result),
        (Part.THOUGHT, "<|channel>thought\n"),
    ]
    assert [run for run in runs(prompt, prompt.authors) if run[0] != Author.TEMPLATE] == [
        (Author.USER, "Be brief."),
        (Author.USER, "Stock."),
        (Author.USER, "How many?"),
        (Author.MODEL, "Look."),
        (Author.MODEL, "call:count{shelf:2}"),
        (Author.TOOL, "response:count{value:"),
        (Author.TOOL, "14"),
        (Author.TOOL, "}"),
    ]


@pytest.mark.parametrize("name", ["gemma4_v2", "gemma4_v3", "gemma4_v5", "gemma4_v10"])
def test_every_text_is_credited_to_its_message(name):
    """Each text ends in a tag that says whose it is, so a search of the prompt is the reference."""
    seen = set()
    for seed in range(60):
        data = conversations.conversation(random.Random(seed))
        for index, message in enumerate(data["messages"]):
            for key in ("content", "reasoning_content"):
                if isinstance(message.get(key), str) and message[key]:
                    message[key] += f" @{key}@{index}@"
        prompt = render(Conversation(**data), reference.checkpoint(name))
        for tag in re.finditer(r"@(\w+)@(\d+)@", prompt.text):
            tokens, role = slice(*prompt.span(*tag.span())), data["messages"][int(tag[2])]["role"]
            part = Part.TEXT if tag[1] == "content" else Part.THOUGHT
            part = Part.RESULT if role == "tool" and name != "gemma4_v2" else part
            found = [set(column[tokens].tolist()) for column in (prompt.messages, prompt.authors, prompt.parts)]
            assert found == [{int(tag[2])}, {AUTHORS[role]}, {part}], (seed, tag[0], prompt.text)
            seen.add(role)
    assert seen == AUTHORS.keys()


def test_a_typed_control_token_is_the_users_and_the_templates_own_is_not():
    prompt = render(Conversation(messages=[{"role": "user", "content": "a<turn|>b"}]), reference.checkpoint())
    assert prompt.authors[prompt.ids == 106].tolist() == [Author.USER, Author.TEMPLATE]
    assert prompt.ids[prompt.typed].tolist() == [106]


def test_where_the_origin_cannot_be_known_it_is_not_guessed():
    shouting = reference.checkpoint().with_template("{{ messages[0].content | upper }}")
    for prompt in (render(ROUND, shouting), render(RawPrompt(prompt="<|turn>user\nHi"), reference.checkpoint())):
        assert (set(prompt.authors.tolist()), set(prompt.messages.tolist())) == ({Author.UNKNOWN}, {-1})
    assert not render(ROUND, shouting).traced
