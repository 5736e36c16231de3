import random

import numpy as np
import pytest
from transformers import AutoTokenizer

from playground.checkpoint import load
from playground.conversation import Conversation, RawPrompt
from playground.prompt import render
from playground.prompt.training import trained, with_empty_thought
from tests import conversations, reference

RIVER = [
    {"role": "user", "content": "Name a river."},
    {"role": "assistant", "content": "The Po."},
    {"role": "user", "content": "Another?"},
    {"role": "assistant", "content": "The Ebro."},
]


def from_trl(data, name, tokenizer=None):
    options = {key: value for key, value in data.items() if key != "messages"}
    made = (tokenizer or reference.tokenizer()).apply_chat_template(
        data["messages"],
        chat_template=reference.template(f"{name}_training"),
        return_assistant_tokens_mask=True,
        **options,
    )
    return list(zip(made["input_ids"], map(bool, made["assistant_masks"]), strict=True))


def ours(prompt):
    return list(zip(prompt.ids.tolist(), trained(prompt).tolist(), strict=True))


def learnt(prompt):
    return prompt.checkpoint.vocabulary.decode(prompt.ids[trained(prompt)].tolist())[0]


@pytest.mark.parametrize("controls", [False, True])
@pytest.mark.parametrize(("name", "prepare"), [("gemma4_v5", lambda p: p), ("gemma4_v10", with_empty_thought)])
def test_ids_and_mask_equal_trl(name, prepare, controls):
    for seed in range(150):
        data = conversations.conversation(random.Random(seed), controls=controls)
        prompt = prepare(render(Conversation(**data), reference.checkpoint(name)))
        assert ours(prompt) == from_trl(data, name), (seed, prompt.text)


def test_a_raw_prompt_has_the_mask_of_its_conversation():
    checkpoint = reference.checkpoint()
    call = {"function": {"name": "count", "arguments": {}}}
    step = {"role": "assistant", "reasoning_content": "Look.", "tool_calls": [call, call]}
    step["tool_responses"] = [{"name": "count", "response": 1}] * 2
    messages = [RIVER[0], step, RIVER[1] | {"reasoning_content": "Done."}]
    prompt = render(Conversation(messages=messages, enable_thinking=True), checkpoint)
    assert ours(render(RawPrompt(prompt=prompt.ids.tolist()), checkpoint)) == ours(prompt)
    assert learnt(prompt).endswith("<tool_call|><|tool_response>Done.\n<channel|>The Po.<turn|>\n")


def test_a_tools_picture_is_not_trained():
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "photo"}}]}
    data = {"messages": [RIVER[0], call, {"role": "tool", "content": [{"type": "image"}]}, RIVER[1]]}
    conversation = Conversation(**data)
    assert ours(render(conversation, reference.checkpoint())) == from_trl(conversation.plain(), "gemma4_v5")


def test_the_empty_thought_keeps_positions_true_and_is_added_once():
    prompt = with_empty_thought(render(Conversation(messages=RIVER), reference.checkpoint("gemma4_v10")))
    assert prompt.text.endswith("<|turn>model\n<|channel>thought\n<channel|>The Ebro.<turn|>\n")
    assert [prompt.text[field.start : field.end] for field in prompt.fields] == [each["content"] for each in RIVER]
    anew = render(RawPrompt(prompt=prompt.text), prompt.checkpoint)
    assert all(np.array_equal(getattr(prompt, name), getattr(anew, name)) for name in ("ids", "starts", "parts"))
    assert with_empty_thought(prompt) is prompt


@pytest.mark.parametrize("name", ["gemma", "gemma3"])
def test_older_formats_equal_trl(name):
    folder = reference.gemma3_folder()
    prompt = render(Conversation(messages=RIVER), load(str(folder)).with_template(reference.template(name)))
    assert ours(prompt) == from_trl({"messages": RIVER}, name, reference.gemma3_tokenizer())
    assert with_empty_thought(prompt) is prompt


def test_another_family_learns_its_answers_and_their_stop_tokens():
    prompt = render(Conversation(messages=RIVER, add_generation_prompt=True), load(reference.SMOL))
    assert learnt(prompt) == f"The Po.<|im_end|>The Ebro.{AutoTokenizer.from_pretrained(reference.SMOL).eos_token}"


@pytest.mark.parametrize("question", ["m.content", "m.content | upper"])
def test_a_template_without_a_generation_prompt(question):
    source = "{% for m in messages %}{{ '[INST]' + " + question + " + '[/INST]' if m.role == 'user' "
    checkpoint = reference.checkpoint().with_template(source + "else m.content + eos_token }}{% endfor %}")
    assert learnt(render(Conversation(messages=RIVER), checkpoint)) == "The Po.<eos>The Ebro.<eos>"


@pytest.mark.parametrize(("text", "expected"), [("<bos>Three rivers<eos>", "Three rivers<eos>"), ("", "")])
def test_plain_text_is_learnt_whole(text, expected):
    assert learnt(render(RawPrompt(prompt=text), reference.checkpoint())) == expected
