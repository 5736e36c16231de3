from random import Random

import pytest
from jinja2 import TemplateError
from transformers.utils.chat_template_utils import render_jinja_template

from scripts.pocket.folder import TEMPLATE
from tests import conversations, reference


def render(template, conversation):
    switches = {key: value for key, value in conversation.items() if key != "messages"}
    return render_jinja_template([conversation["messages"]], chat_template=template, bos_token="<bos>", **switches)[0][
        0
    ]


def parts(rng):
    kinds = rng.choices(["text", "image", "audio"], k=rng.randint(0, 3))
    return [{"type": kind} | ({"text": conversations.text(rng, True)} if kind == "text" else {}) for kind in kinds]


def rearranged(rng):
    """Adds media, odd orders of roles, missing fields and declared responses to a generated conversation."""
    conversation = conversations.conversation(rng, controls=True)
    messages = conversation["messages"]
    for message in messages:
        if message["role"] != "system" and rng.random() < 0.3:
            message["content"] = rng.choice([parts(rng), parts(rng), "", " ", None])
        if message["role"] == "tool" and rng.random() < 0.4:
            del message["tool_call_id"]
            message |= rng.choice([{}, {"name": "named"}])
        for call in message.get("tool_calls", []):
            if rng.random() < 0.3:
                del call["id"]
    if rng.random() < 0.3:
        rng.shuffle(messages)
    for tool in conversation.get("tools", []):
        if rng.random() < 0.4:
            tool["function"]["response"] = conversations.schema(rng)
        if rng.random() < 0.2:
            tool["function"]["parameters"] = rng.choice(
                [{}, {"type": "object", "properties": {"x": {"type": "object"}}}]
            )
    return conversation


@pytest.mark.parametrize("generate", [conversations.conversation, rearranged])
def test_equals_the_official_template(generate):
    official = reference.template("gemma4_v5")
    for seed in range(1000):
        conversation = generate(Random(seed))
        assert render(TEMPLATE, conversation) == render(official, conversation), f"seed {seed}"


@pytest.mark.parametrize(("arguments", "result"), [('{"city": "Oslo"}', "9"), ({"city": "Oslo"}, {"degrees": 9})])
def test_refuses_what_the_official_template_refuses(arguments, result):
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "get_weather", "arguments": arguments}}]}
    for template in TEMPLATE, reference.template("gemma4_v5"):
        with pytest.raises(TemplateError):
            render(template, {"messages": [call, {"role": "tool", "content": result}]})
