"""Files of any size, as people have them, for the features that have no peer."""

import json
import random
from collections.abc import Iterator
from itertools import islice

from scripts.benchmark import samples
from scripts.benchmark.samples import Json
from tests import media, reference


def _exchanges(rng: random.Random) -> Iterator[tuple[Json, Json]]:
    """Requests and responses without end, from conversations that each grow to twenty steps and 5,000 tokens."""
    while True:
        messages = samples.chat(rng, 5_000, 41)
        for end in range(1, 40, 2):
            choice = {"message": messages[end], "finish_reason": "stop"}
            yield {"model": "gemma", "messages": messages[:end]}, {"object": "chat.completion", "choices": [choice]}


def log(rng: random.Random, size: int) -> str:
    """As from `llama-server -v`, most of it is lines about single tokens."""
    lines: list[str] = []
    for task, (request, response) in enumerate(_exchanges(rng)):
        ids = reference.checkpoint().vocabulary.ids(response["choices"][0]["message"]["content"])
        slot = f"slot process_toke: id  0 | task {task} |"
        said = [
            f"{slot} n_decoded = {number}, n_remaining = -1, next token: {token:5} 'word'\n"
            f"srv  update_slots: run slots completed\nque    start_loop: waiting for new tasks\n"
            for number, token in enumerate(ids)
        ]
        lines.append(
            f"{''.join(said)}srv  log_server_r: request: POST /v1/chat/completions 127.0.0.1 200\n"
            f"srv  log_server_r: request:  {json.dumps(request)}\nsrv  log_server_r: response: {json.dumps(response)}\n"
        )
        if (size := size - len(lines[-1])) < 0:
            break
    return "".join(lines)


def stream(rng: random.Random, count: int) -> str:
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "gemma"}
    choices: list[Json] = [{"index": 0, "delta": {"content": f"{samples.prose(rng, 1)} "}} for _ in range(count)]
    events = [head | {"choices": [each]} for each in [*choices, {"index": 0, "delta": {}, "finish_reason": "stop"}]]
    return "".join(f"data: {json.dumps(each)}\n\n" for each in events) + "data: [DONE]\n"


def recording(rng: random.Random, count: int) -> str:
    steps = [{"request": request, "response": response} for request, response in islice(_exchanges(rng), count)]
    return "\n".join(map(json.dumps, steps))


def faulty_rows(rng: random.Random, count: int) -> str:
    """Rows with a call have its arguments as a string, which is mended."""
    examples = [samples.row(rng) for _ in range(count)]
    for call in (call for each in examples for call in each["messages"][-1].get("tool_calls", ())):
        call["function"]["arguments"] = json.dumps(call["function"]["arguments"])
    return "\n".join(map(json.dumps, examples))


def _sum(rng: random.Random) -> str:
    return f"What is {rng.randrange(99)} + {rng.randrange(99)}?"


def answered_sums(rng: random.Random, count: int) -> str:
    sums = " ".join(_sum(rng) for _ in range(count))
    return json.dumps([{"role": "user", "content": sums}, {"role": "assistant", "content": "42"}])


def question(rng: random.Random, _: int) -> str:
    return json.dumps([{"role": "user", "content": _sum(rng)}])


def video(rng: random.Random, seconds: int) -> bytes:
    return bytes(media.filmed(24 * seconds + rng.randrange(9), (640, 360), rate=24, preset="ultrafast"))
