import random

import pytest

from playground.conversation import Conversation, RawPrompt
from playground.errors import PlaygroundError
from playground.prompt import render
from playground.prompt.recover import to_conversation
from tests import conversations, reference


def recovered(raw, name="gemma4_v5"):
    opened = to_conversation(render(RawPrompt(prompt=raw), reference.checkpoint(name)))
    return opened.document, [each.code for each in opened.conversions]


@pytest.mark.parametrize("name", ["gemma4_v5", "gemma4_v10"])
def test_a_well_formed_prompt_renders_again_to_the_same_text(name):
    checkpoint, checked = reference.checkpoint(name), 0
    for seed in range(200):
        prompt = render(Conversation(**conversations.conversation(random.Random(seed))), checkpoint)
        document, codes = recovered(prompt.text, name)
        same = render(document, checkpoint).text == prompt.text
        assert same or "renders-differently" in codes, seed
        if not prompt.stream.problems:
            assert (same, codes) == (True, []), (seed, prompt.text)
            checked += 1
    assert checked > 120


def test_tools_thoughts_and_switches_come_back():
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    step = {
        "role": "assistant",
        "reasoning_content": "Look it up.",
        "tool_calls": [{"function": {"name": "weather", "arguments": {"city": "London"}}}],
        "tool_responses": [{"name": "weather", "response": {"degrees": 9}}],
        "content": "Nine degrees.",
    }
    conversation = Conversation(
        messages=[{"role": "user", "content": "Cold?"}, step, {"role": "user", "content": "Thanks."}],
        tools=[{"type": "function", "function": {"name": "weather", "description": "Now.", "parameters": schema}}],
        enable_thinking=True,
        preserve_thinking=True,
    )
    assert recovered(render(conversation, reference.checkpoint()).ids.tolist()) == (conversation, [])


def test_the_other_format_is_read_too():
    document, codes = recovered("<bos><start_of_turn>user\nHi<end_of_turn>\n<start_of_turn>model\n")
    assert (document.plain(), codes) == ({"messages": [{"role": "user", "content": "Hi"}]}, ["other-format"])


def test_control_tokens_kept_as_text_stay_text():
    conversation = Conversation(messages=[{"role": "user", "content": "Is <turn|> one?"}], sanitize_control_tokens=True)
    assert recovered(render(conversation, reference.checkpoint()).ids.tolist()) == (conversation, [])


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("Name a river.", ["no-turns"]),
        ("<bos><bos><|turn>user\nHi<turn|>\n", ["renders-differently"]),
        ("<bos>stray<|turn>user\nHi<turn|>\n", ["outside-turn", "renders-differently"]),
        ("<bos><|turn>user\nHi<turn|>\n<|turn>model\nThe", ["unfinished-turn", "renders-differently"]),
        ("<bos><|turn>user\nSee <|image><|image|><|image|><image|> here<turn|>\n", ["media-lost"]),
        ("<bos><|turn>user\nHi<turn|>\n<|turn>model\n<|tool_call>call:f{a:<tool_call|><turn|>\n", ["malformed"]),
    ],
)
def test_what_cannot_be_kept_is_reported(raw, expected):
    assert recovered(raw)[1] == expected


def test_a_prompt_without_a_message_is_refused():
    with pytest.raises(PlaygroundError, match="no finished turn"):
        recovered("<bos><|turn>model\n")
