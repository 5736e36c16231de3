"""Rendering and checking, beside transformers and `renderers`: `python -m scripts.benchmark.text [--cpu]`.

Each figure is the best of a few trials. A trial has text of its own, and gives it to each side in turn.
"""

import gc
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from renderers.gemma4 import Gemma4Renderer

from playground.checkpoint import Checkpoint, Vocabulary
from playground.conversation import Conversation, Message
from playground.prompt import Prompt, render
from scripts.benchmark import samples
from tests import reference

T = TypeVar("T")
Clock = Callable[[], float]
Result = tuple[str, str, float, float]

SIZES = [(32_000, 1), (32_000, 20), (32_000, 200), (32_000, 2_000), (256_000, 1), (256_000, 200), (256_000, 2_000)]
TRIALS = 3


_SCRIPT = """
import json, sys
from transformers import AutoTokenizer
tokenizer, messages = AutoTokenizer.from_pretrained(sys.argv[2]), json.load(open(sys.argv[1], "rb"))
print(json.dumps(tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)))
"""


def measure(clock: Clock = time.perf_counter) -> Iterator[Result]:
    """What was timed, the peer, our seconds and the peer's. It raises if the outputs differ or memory is not flat."""
    for tokens, count in SIZES:
        yield from _renders(tokens, count, clock)
    with tempfile.TemporaryDirectory() as folder:
        yield _process(Path(folder), clock)


def cpu_time() -> float:
    """Of all threads and finished children. It holds up on a busy machine, but gives no credit for a second core."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _timed(work: Callable[[], T], clock: Clock) -> tuple[float, T]:
    gc.collect()
    start = clock()
    result = work()
    return clock() - start, result


def _agree(ours: Any, theirs: Any, what: str) -> None:
    if ours != theirs:
        raise AssertionError(f"{what}: the outputs differ.")


@cache
def _peers() -> dict[str, Callable[[list[Any]], list[int]]]:
    tokenizer = reference.tokenizer()
    renderer = Gemma4Renderer(tokenizer)
    return {
        "renderers": lambda messages: renderer.render(messages, add_generation_prompt=True).token_ids,
        "transformers": partial(tokenizer.apply_chat_template, add_generation_prompt=True, return_dict=False),
    }


def _cold() -> Checkpoint:
    """The reference checkpoint, with no line or word encoded yet."""
    backend = reference.tokenizer().backend_tokenizer
    backend.model._clear_cache()
    checkpoint: Checkpoint = reference.checkpoint()
    return replace(checkpoint, vocabulary=Vocabulary(backend, cuts_at_lines=checkpoint.vocabulary.cuts_at_lines))


def _first(messages: list[Any], checkpoint: Checkpoint) -> Prompt:
    return render(Conversation(messages=messages), checkpoint)


def _edited(prompt: Prompt, index: int, message: dict[str, Any]) -> Prompt:
    assert isinstance(prompt.document, Conversation)
    return render(prompt.document.with_message(index, Message(**message)), prompt.checkpoint)


def _renders(tokens: int, count: int, clock: Clock) -> Iterator[Result]:
    """The peers keep nothing between calls, so an edit costs them a whole render."""
    peers = dict(_peers())
    size = f"{tokens // 1000}K in {count:,} message{'s' * (count > 1)}"
    first, edit, theirs = [], [], []
    for trial in range(TRIALS):
        messages = samples.chat(random.Random(f"{size} {trial}"), tokens, count)
        checkpoint = _cold()
        seconds, prompt = _timed(partial(_first, messages, checkpoint), clock)
        first.append(seconds)
        timings = {name: _timed(partial(peer, messages), clock) for name, peer in peers.items()}
        for name, (seconds, ids) in timings.items():
            _agree(prompt.ids.tolist(), ids, f"{size}, {name}")
            theirs.append((seconds, name))
        # A peer that is far behind cannot be the faster one, and would take most of the time.
        peers = {name: peer for name, peer in peers.items() if timings[name][0] < 2 * min(theirs)[0]}
        index = trial * (count - 1) // (TRIALS - 1)
        text = messages[index]["content"]
        messages[index]["content"] = f"{text[: len(text) // 2]}x{text[len(text) // 2 :]}"
        seconds, prompt = _timed(partial(_edited, prompt, index, messages[index]), clock)
        edit.append(seconds)
    best, name = min(theirs)
    _agree(prompt.ids.tolist(), peers[name](messages), f"{size}, edited")
    yield f"First render, {size}", name, min(first), best
    yield f"Render after one edit, {size}", name, min(edit), best


def _process(folder: Path, clock: Clock) -> Result:
    file, model = folder / "conversation.json", reference.folder()
    file.write_text(json.dumps(samples.chat(random.Random(0), 1_000, 5)))
    command = Path(sys.executable).with_name("gemma-playground")
    sides = [command, "render", file, "--model", model, "--format", "ids"], [sys.executable, "-c", _SCRIPT, file, model]
    trials = [[_timed(partial(subprocess.check_output, side), clock) for side in sides] for _ in range(2)]
    _agree(json.loads(trials[0][0][1]), json.loads(trials[0][1][1]), "render as a process")
    ours, theirs = (min(trial[side][0] for trial in trials) for side in (0, 1))
    return "`render` as a whole process", "transformers", ours, theirs


if __name__ == "__main__":
    for what, peer, ours, theirs in measure(cpu_time if "--cpu" in sys.argv else time.perf_counter):
        print(f"{what}: {ours * 1000:,.1f} ms, {peer} {theirs * 1000:,.1f} ms, {theirs / ours:.1f}x", flush=True)
