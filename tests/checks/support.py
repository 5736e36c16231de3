"""Shorthand for messages, and generated conversations that have nothing wrong with them."""

from functools import cache

from playground.checkpoint import POCKET, load
from playground.checks import check
from playground.conversation import Conversation, RawPrompt
from tests import conversations, reference

EMPTY = "<|channel>thought\n<channel|>"


def small():
    return reference.checkpoint("gemma4_v5")


def large():
    return reference.checkpoint("gemma4_v10")


@cache
def named(name):
    return load(POCKET) if name == POCKET else reference.checkpoint(name)


def user(content="Name a river."):
    return {"role": "user", "content": content}


def model(content="", **more):
    return {"role": "assistant", "content": content} | more


def call(name="count", id=None, **arguments):
    return {"id": id, "function": {"name": name, "arguments": arguments}}


def result(content="14", id=None, **more):
    return {"role": "tool", "content": content, "tool_call_id": id} | more


def chat(*messages, **switches):
    return Conversation(messages=list(messages), **switches)


def tool(properties, name="count", **root):
    parameters = {"type": "object", "properties": properties} | root
    return {"type": "function", "function": {"name": name, "description": "Counts.", "parameters": parameters}}


def findings(document, checkpoint=None):
    document = RawPrompt(prompt=document) if isinstance(document, str | list) else document
    return check(document, checkpoint or small()).findings


def codes(document, checkpoint=None):
    """Of warnings and errors."""
    return {each.code for each in findings(document, checkpoint) if each.severity != "note"}


def finding(code, document, checkpoint=None):
    found = findings(document, checkpoint)
    assert code in [each.code for each in found], found
    return next(each for each in found if each.code == code)


def correct(rng):
    """In every shape that the guide and the playground use."""
    thinking = rng.random() < 0.5
    names = rng.sample(["get_weather", "calculate", "shelf-count"], rng.randint(0, 3))

    def words():
        return rng.choice(["", " ", "\n"]) + f"Word{conversations.text(rng)}"

    def thought():
        return {"reasoning_content": words()} if thinking and rng.random() < 0.7 else {}

    def step():
        calls = [call(rng.choice(names), f"c{n}", **conversations.mapping(rng)) for n in range(rng.randint(1, 3))]
        said = [model(words(), **thought())] if rng.random() < 0.3 else []
        asked = model(tool_calls=calls, **({} if said else thought()))
        if rng.random() < 0.4:
            order = rng.sample(names, len(names))  # Only the results of one tool have to keep their calls' order.
            answered = sorted(calls, key=lambda each: order.index(each["function"]["name"]))
            return [*said, asked, *(result(words(), each["id"]) for each in answered)]
        responses = [{"name": each["function"]["name"], "response": conversations.value(rng)} for each in calls]
        return [*said, asked | {"tool_responses": [each | {"plain_text": True} for each in responses]}]

    messages = [{"role": "system", "content": words()}] if rng.random() < 0.5 else []
    for left in reversed(range(rng.randint(1, 4))):
        messages.append(user(words()))
        for _ in range(rng.randint(0, 2) if names else 0):
            messages += step()
        if not left and rng.random() < 0.6:
            break
        if "tool_responses" in messages[-1] and rng.random() < 0.3:
            messages[-1]["content"] = words()
        else:
            messages.append(model(words(), **thought()))
    tools = [conversations.tool(rng, name) for name in names] or None
    return chat(*messages, tools=tools, enable_thinking=thinking, preserve_thinking=rng.random() < 0.3)
