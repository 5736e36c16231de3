"""IDs and text against transformers' own `apply_chat_template`."""

import random

import numpy as np
import pytest
from jinja2.sandbox import SandboxedEnvironment
from transformers import AutoTokenizer

from playground import limits
from playground.checkpoint import POCKET, TemplateError, load
from playground.conversation import Conversation, RawPrompt
from playground.errors import PlaygroundError
from playground.prompt import render
from tests import conversations, reference

OFFICIAL = reference.SMALL + reference.LARGE
HELLO = [{"role": "system", "content": "You are a helpful assistant."}, {"role": "user", "content": "Hello."}]
WEATHER = {
    "type": "function",
    "function": {
        "name": "get_current_weather",
        "description": "Gets the weather.",
        "parameters": {"type": "object", "properties": {"location": {"type": "string"}}, "required": ["location"]},
    },
}
CALL = {"id": "1", "type": "function", "function": {"name": "get_current_weather", "arguments": {"location": "London"}}}
QUESTION = {"role": "user", "content": "What's the temperature in London?"}
ANSWER = "It is 15 degrees and sunny in London."
RESULT = {"name": "get_current_weather", "response": {"temperature": 15, "weather": "sunny"}}
GUIDE = [
    {"messages": HELLO},
    {"messages": HELLO, "enable_thinking": True},
    {"messages": [{"role": "system", "content": "<|think|>Be brief."}, HELLO[1]]},
    {
        "tools": [WEATHER],
        "messages": [
            QUESTION,
            {"role": "assistant", "tool_calls": [CALL], "tool_responses": [RESULT], "content": ANSWER},
        ],
        "add_generation_prompt": False,
    },
    {
        "tools": [WEATHER],
        "messages": [
            QUESTION,
            {"role": "assistant", "tool_calls": [CALL], "reasoning_content": "Look it up."},
            {"role": "tool", "tool_call_id": "1", "content": "15, sunny"},
        ],
        "enable_thinking": True,
    },
]


def prompt_of(data, checkpoint, **options):
    return render(Conversation.model_validate(data), checkpoint, **options)


def test_the_published_ids():
    prompt = prompt_of(GUIDE[1], reference.checkpoint())
    published = (
        "2 105 9731 107 98 107 3048 659 496 11045 16326 236761 106 107 105 2364 107 9259 236761 106 107 105 4368 107"
    )
    assert prompt.ids.tolist() == [int(token) for token in published.split()]


@pytest.mark.parametrize("name", OFFICIAL)
def test_the_guides_examples(name):
    for data in GUIDE:
        assert prompt_of(data, reference.checkpoint(name)).ids.tolist() == reference.apply(data, name)


@pytest.mark.parametrize("name", OFFICIAL)
def test_generated_conversations(name):
    for seed in range(90):
        data = conversations.conversation(random.Random(f"{name}{seed}"), controls=seed % 3 > 0)
        data["sanitize_control_tokens"] = seed % 3 == 2
        prompt = prompt_of(data, reference.checkpoint(name))
        assert prompt.ids.tolist() == reference.apply(data, name), (seed, prompt.text)
        assert prompt.traced
        if seed % 3 < 2:
            assert prompt.text == reference.apply(data, name, tokenize=False)


@pytest.mark.parametrize("name", ["gemma4_v2", "gemma4_v4", "gemma4_v5", "gemma4_v10"])
def test_shortcuts_equal_the_plain_path_through_edits(name):
    checkpoint = reference.checkpoint(name)
    for seed in range(40):
        rng = random.Random(seed)
        data = conversations.conversation(rng, controls=seed % 4 == 0)
        for _ in range(4):
            quick, plain = prompt_of(data, checkpoint), prompt_of(data, checkpoint, shortcuts=False)
            for other in (quick, prompt_of(data, checkpoint, keep=False)):
                for column in ("ids", "starts", "parts", "authors", "messages"):
                    assert np.array_equal(getattr(other, column), getattr(plain, column)), (seed, column, plain.text)
                assert (other.text, other.state, other.fields) == (plain.text, plain.state, plain.fields)
            rng.choice(data["messages"])["content"] = conversations.text(rng)
            data["enable_thinking"] = rng.random() < 0.5
            rng.shuffle(data["messages"]) if rng.random() < 0.3 else None


@pytest.mark.parametrize("name", OFFICIAL)
def test_messages_in_any_order_render_as_with_the_templates_full_scans(name):
    for seed in range(25):
        rng = random.Random(seed)
        steps = [message for _ in range(4) for message in conversations.model_step(rng, False, ["f", "g"])]
        steps = [message | {"name": "g"} for message in steps]  # Older templates fail on a nameless stray.
        messages = rng.choices([*steps, *HELLO, *[{"role": "tool", "name": "f", "content": "1"}] * seed], k=12)
        text = prompt_of({"messages": messages, "add_generation_prompt": True}, reference.checkpoint(name)).text
        assert text == reference.apply({"messages": messages}, name, tokenize=False), seed


@pytest.mark.parametrize("name", ["gemma", "gemma3"])
def test_older_formats_as_text(name):
    for seed in range(30):
        rng = random.Random(seed)
        turns = [
            {"role": ("user", "assistant")[n % 2], "content": conversations.text(rng)} for n in range(seed % 3 * 2 + 1)
        ]
        data = {"messages": turns}
        assert prompt_of(data, reference.checkpoint(name)).text == reference.apply(data, name, tokenize=False)


@pytest.mark.parametrize("name", ["gemma", "gemma3"])
def test_older_formats_fold_the_system_text_into_the_first_turn(name):
    assert prompt_of({"messages": HELLO}, reference.checkpoint(name)).text == (
        "<bos><start_of_turn>user\nYou are a helpful assistant.\n\nHello.<end_of_turn>\n<start_of_turn>model\n"
    )


def test_a_template_that_refuses_names_the_message():
    messages = [HELLO[1], {"role": "assistant", "content": "Hi."}, HELLO[1], HELLO[1], HELLO[1]]
    with pytest.raises(TemplateError, match=r"must alternate.*message 4, role user"):
        prompt_of({"messages": messages}, reference.checkpoint("gemma3"))


@pytest.mark.parametrize("model", [reference.SMOL, POCKET])
def test_other_models_use_their_own_template_and_tokenizer(model):
    checkpoint = load(model)
    tokenizer = AutoTokenizer.from_pretrained(checkpoint.path)
    for seed in range(40):
        rng = random.Random(seed)
        texts = [conversations.text(rng) + rng.choice(["", "  12", *checkpoint.controls]) for _ in range(3)]
        texts = [text for text in texts if "<|image|>" not in text and "<|audio|>" not in text] or [""]
        data = {
            "messages": [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)],
            "add_generation_prompt": True,
            "sanitize_control_tokens": seed % 2 == 0,
        }
        assert prompt_of(data, checkpoint).ids.tolist() == reference.apply(data, None, tokenizer), seed


def test_the_limit_on_tokens_is_exact_and_a_prompt_far_past_it_is_not_counted_to_its_end(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TOKENS", 60_000)
    assert len(render(RawPrompt(prompt=" river" * 60_000), reference.checkpoint())) == 60_000
    with pytest.raises(PlaygroundError, match="Too many tokens: 60,001, and the limit is 60,000"):
        render(RawPrompt(prompt=" river" * 60_001), reference.checkpoint())
    with pytest.raises(PlaygroundError, match="Too many tokens: the limit is 60,000"):
        prompt_of({"messages": [{"role": "user", "content": "<bos>" * 10**6}]}, reference.checkpoint())


def test_llama_cpps_test_vectors():
    texts = reference.vocabulary_file(".inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    expected = reference.vocabulary_file(".out").read_text().split("\n")
    assert len(texts) > 45
    for text, ids in zip(texts, expected, strict=False):
        assert render(RawPrompt(prompt=text), reference.checkpoint()).ids.tolist() == [int(n) for n in ids.split()]


def test_positions_equal_the_tokenizers_offsets():
    backend = reference.tokenizer().backend_tokenizer
    for seed in range(100):
        text = conversations.text(random.Random(seed), controls=True) + "\U00013000\U000e0100"
        starts = [start for start, _ in backend.encode(text, add_special_tokens=False).offsets]
        assert render(RawPrompt(prompt=text), reference.checkpoint()).starts.tolist() == starts


@pytest.mark.parametrize("name", OFFICIAL)
def test_a_system_message_of_parts(name):
    """Four of the templates print the list as Python would, which changes the text in it."""
    for seed in range(25):
        rng = random.Random(f"{name}{seed}")
        data = conversations.conversation(rng)
        parts = [{"type": "text", "text": conversations.text(rng)} for _ in range(rng.randint(1, 2))]
        data["messages"][:1] = [{"role": rng.choice(["system", "developer"]), "content": parts}, HELLO[1]]
        assert prompt_of(data, reference.checkpoint(name)).ids.tolist() == reference.apply(data, name)


@pytest.mark.parametrize("name", OFFICIAL)
def test_messages_in_any_order_with_any_ids(name):
    def message(rng):
        role, ids = rng.choice(["user", "assistant", "assistant", "tool", "tool", "tool"]), [None, "a", "b"]
        made = {"role": role, "content": rng.choice(["", "x"])}
        if role == "assistant":
            calls = [{"function": {"name": each, "arguments": {}}} for each in rng.sample("fgh", rng.randrange(4))]
            made["tool_calls"] = [call | ({"id": id} if (id := rng.choice(ids)) else {}) for call in calls]
        return made | ({"tool_call_id": id} if role == "tool" and (id := rng.choice(ids)) else {})

    for seed in range(60):
        rng = random.Random(seed)
        data = {"messages": [message(rng) for _ in range(rng.randint(1, 10))], "add_generation_prompt": True}
        try:
            expected = reference.apply(data, name, tokenize=False)
        except TypeError:  # Older templates fail on a result that they cannot name.
            with pytest.raises(TemplateError):
                prompt_of(data, reference.checkpoint(name))
        else:
            assert prompt_of(data, reference.checkpoint(name)).text == expected


@pytest.mark.parametrize("name", OFFICIAL[1:5])
def test_the_templates_work_grows_in_step_with_the_results(name, monkeypatch):
    def steps(count):
        calls = [{"id": str(n), "function": {"name": "f", "arguments": {}}} for n in range(count)]
        results = [{"role": "tool", "tool_call_id": str(n), "content": "1"} for n in range(count)]
        answers = [{"role": "assistant", "content": "a"}] * count
        counted, look_up = [], SandboxedEnvironment.getattr
        with monkeypatch.context() as patch:
            patch.setattr(SandboxedEnvironment, "getattr", lambda *given: counted.append(1) or look_up(*given))
            template.render([QUESTION, {"role": "assistant", "tool_calls": calls}, *results, *answers])
        return len(counted)

    template = reference.checkpoint(name).template
    assert 5 * steps(30) < steps(300) < 11 * steps(30)
