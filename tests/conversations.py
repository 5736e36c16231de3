"""Seeded conversations in transformers' shape, awkward on purpose."""

WORDS = [
    *["the", "river", "Mug", "42", "3.5", "a_b", "{x}", '"q"', "it's", "<b>", "\\n", "thought", "model", ":", ","],
    *["안녕하세요", "שלום", "Привет", "水", "🙂", "👩‍👩‍👧", "𒀀", "é", "▁", "\u00a0", "\u2028"],
    *[" ", "  ", "\n", "\n\n", "\r\n", "\t", "\n" * 40],
]
CONTROLS = ["<|think|>", "<turn|>", "<|turn>", "<|channel>", "<channel|>", '<|"|>', "<bos>", "<|tool_call>"]
KEYS = ["city", "n", "Unit", "tags", "type", "description", "a_b"]


def text(rng, controls=False):
    words = WORDS + CONTROLS if controls else WORDS
    return "".join(rng.choice(words) + rng.choice(["", " "]) for _ in range(rng.randint(0, 9)))


def value(rng, depth=2):
    kind = rng.randrange(7 if depth else 5)
    if kind == 5:
        return [value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    if kind == 6:
        return mapping(rng, depth - 1)
    return [text(rng), rng.randint(-99, 99), round(rng.uniform(-9, 9), 2), rng.random() < 0.5, None][kind]


def mapping(rng, depth=2):
    return {key: value(rng, depth) for key in rng.sample(KEYS, rng.randint(0, 3))}


def schema(rng, depth=2):
    kind = rng.choice(["string", "integer", "number", "boolean"] + (["array", "object"] if depth else []))
    result = {"type": kind}
    if rng.random() < 0.6:
        result["description"] = "About " + text(rng)
    if rng.random() < 0.2:
        result["nullable"] = True
    if kind == "string" and rng.random() < 0.4:
        result["enum"] = ["red", "blue"]
    if kind == "array":
        result["items"] = schema(rng, depth - 1)
    return result | (parameters(rng, depth - 1) if kind == "object" else {})


def parameters(rng, depth=2):
    keys = rng.sample(KEYS, rng.randint(0, 3))
    properties = {key: schema(rng, depth) for key in keys}
    return {"type": "object", "properties": properties, "required": keys[: rng.randint(0, 2)]}


def tool(rng, name):
    return {"type": "function", "function": {"name": name, "description": text(rng), "parameters": parameters(rng)}}


def content(rng, controls):
    if rng.random() < 0.8:
        return text(rng, controls)
    return [{"type": "text", "text": text(rng, controls)} for _ in range(rng.randint(1, 2))]


def model_step(rng, controls, names):
    message = {"role": "assistant", "content": content(rng, controls)}
    if rng.random() < 0.5:
        message["reasoning_content"] = text(rng, controls)
    if not names or rng.random() < 0.5:
        return [message]
    called = [rng.choice(names) for _ in range(rng.randint(1, 2))]
    message["tool_calls"] = [
        {"id": f"c{index}", "type": "function", "function": {"name": name, "arguments": mapping(rng)}}
        for index, name in enumerate(called)
    ]
    if rng.random() < 0.7:
        message["content"] = ""
    shape = rng.random()
    if shape < 0.45:
        message["tool_responses"] = [{"name": name, "response": value(rng)} for name in called]
    elif shape < 0.9:
        results = [
            {"role": "tool", "tool_call_id": f"c{n}", "content": text(rng, controls)} for n in range(len(called))
        ]
        return [message, *results]
    return [message]


def conversation(rng, *, controls=False, tools=True):
    """`controls` types control tokens into the texts."""
    names = rng.sample(["get_weather", "calculate", "shelf-count"], rng.randint(0, 2)) if tools else []
    messages = [{"role": "system", "content": text(rng, controls)}] if rng.random() < 0.5 else []
    for _ in range(rng.randint(1, 4)):
        messages.append({"role": "user", "content": content(rng, controls)})
        for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
            messages += model_step(rng, controls, names)
    result = {"messages": messages, "add_generation_prompt": rng.random() < 0.8}
    if names:
        result["tools"] = [tool(rng, name) for name in names]
    return result | {key: rng.random() < 0.5 for key in ("enable_thinking", "preserve_thinking") if rng.random() < 0.8}
