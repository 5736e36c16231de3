"""Seeded conversations of English prose. Words recur as in any text, but lines hardly ever do."""

import random
from functools import cache
from pydoc_data.topics import topics
from typing import Any

Json = dict[str, Any]

_TOKENS_PER_WORD = 1.5
_TOOL = {
    "name": "search",
    "description": "Searches the manual.",
    "parameters": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
}


@cache
def _words() -> list[str]:
    """Python's own manual, which every installation has."""
    return [word for topic in topics.values() for word in topic.split() if any(map(str.isalpha, word))]


def prose(rng: random.Random, tokens: float) -> str:
    """About that many tokens, in lines of up to 40 words."""
    words, lines, left = _words(), [], max(round(tokens / _TOKENS_PER_WORD), 1)
    while left > 0:
        size = min(rng.randint(4, 40), left)
        start = rng.randrange(len(words) - size)
        lines.append(" ".join([rng.choice(words), *words[start + 1 : start + size]]) + "\n" * rng.randint(1, 2))
        left -= size
    return "".join(lines).strip()


def chat(rng: random.Random, tokens: int, count: int) -> list[Json]:
    """`count` messages that end with the user's."""
    roles = ["system"] * (1 - count % 2) + ["user", "assistant"] * ((count - 1) // 2) + ["user"]
    return [{"role": role, "content": prose(rng, tokens / count - 5)} for role in roles]


def row(rng: random.Random) -> Json:
    """A fine-tuning example of one to four rounds. A third have a system message, and a fifth a tool round."""
    messages: list[Json] = [{"role": "system", "content": prose(rng, 30)}] if rng.random() < 1 / 3 else []
    for _ in range(rng.randint(1, 4)):
        messages.append({"role": "user", "content": prose(rng, rng.randint(10, 80))})
        messages.append({"role": "assistant", "content": prose(rng, rng.randint(30, 300))})
    if rng.random() < 0.8:
        return {"messages": messages}
    call = {"type": "function", "function": {"name": "search", "arguments": {"query": prose(rng, 5)}}}
    result = {"name": "search", "response": {"page": rng.randrange(999), "text": prose(rng, 40)}}
    messages[-1] |= {"tool_calls": [call], "tool_responses": [result]}
    return {"messages": messages, "tools": [{"type": "function", "function": _TOOL}]}


def tool(rng: random.Random, number: int) -> Json:
    """A function with four described parameters."""
    types = {"query": "string", "limit": "integer", "exact": "boolean", f"note_{rng.randrange(10**6)}": "string"}
    properties = {name: {"type": kind, "description": prose(rng, 12)} for name, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": ["query"]}
    function = {"name": f"search_{number}", "description": prose(rng, 30), "parameters": parameters}
    return {"type": "function", "function": function}


def tool_row(rng: random.Random, tools: list[Json]) -> Json:
    """A fine-tuning example with a question, a call, its result and an answer."""
    name = rng.choice(tools)["function"]["name"]
    call = {"name": name, "arguments": {"query": prose(rng, 6), "limit": rng.randrange(50)}}
    messages = [
        {"role": "user", "content": prose(rng, rng.randint(10, 60))},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "call_1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "call_1", "content": prose(rng, 40)},
        {"role": "assistant", "content": prose(rng, rng.randint(20, 120))},
    ]
    return {"messages": messages, "tools": tools}
