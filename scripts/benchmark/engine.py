"""The local engine beside `generate` and llama.cpp: `python -m scripts.benchmark.engine MODEL [--llama-server PATH]`.

MODEL is a folder from `scripts.random_e2b`. Each side has a process of its own, in turn, and each figure is the best of
a few trials. A trial reads a new prompt and decodes, and then reads it again with another last message.
"""

import argparse
import math
import os
import random
import resource
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import torch
from transformers import AutoModelForCausalLM

from playground.checkpoint import Checkpoint, load
from playground.conversation import Conversation
from playground.engines import Engine, Request, Sampled, Sampling, devices
from playground.engines.local import LocalEngine
from playground.engines.protocol import ALTERNATIVES
from playground.engines.servers import KEY_VARIABLE, connect
from playground.prompt import Prompt, render
from scripts.benchmark import samples
from scripts.random_e2b import GGUF
from tests.engines.servers import programs

TRIALS = 3
PROMPT_TOKENS = 2048
LAST_MESSAGE_TOKENS = 20
REPLY_TOKENS = 25
TOLERANCE = 0.15  # Of a log-probability. bfloat16 itself holds the likeliest tokens' logits only to 0.03.


class Step(NamedTuple):
    seconds: float  # Since the request
    id: int
    likeliest: dict[int, float]


Reply = list[Step]
Ask = Callable[[Prompt, int], Reply]
Side = Callable[[Checkpoint], AbstractContextManager[Ask]]
Trial = tuple[Reply, Reply]  # Cold, and after the edit

ROWS: dict[str, Callable[[Reply, Reply], float]] = {
    "First token after editing the last message of a 2K prompt": lambda cold, edited: edited[0].seconds,
    "First token, cold, 2K prompt": lambda cold, edited: cold[0].seconds,
    "Decoding one token, probabilities on": lambda cold, edited: (cold[-1].seconds - cold[0].seconds) / (len(cold) - 1),
}


def measure(model: Path, llama_server: Path | None) -> Iterator[tuple[str, str, float, float]]:
    """What was timed, the peer, our seconds and the peer's. It raises if a peer's output is not ours."""
    peers: dict[str, Side] = {"transformers": _transformers}
    if llama_server:
        if not (model / GGUF).is_file():
            raise FileNotFoundError(f"llama.cpp needs {model / GGUF}. Build the model with --gguf.")
        peers["llama.cpp"] = partial(_llama_cpp, llama_server)
    ours = _apart("the playground", _playground, model)
    for peer, side in peers.items():
        theirs = _apart(peer, side, model)
        _agree(ours, theirs, peer)
        for what, seconds in ROWS.items():
            yield what, peer, min(seconds(*trial) for trial in ours), min(seconds(*trial) for trial in theirs)


def _apart(name: str, side: Side, model: Path) -> list[Trial]:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        trials, peak = process.submit(_trials, side, model).result()
    print(f"Peak memory of {name}: {peak / 1e9:.1f} GB", file=sys.stderr)
    return trials


def _trials(side: Side, model: Path) -> tuple[list[Trial], int]:
    checkpoint = load(str(model.resolve()))
    with side(checkpoint) as ask:
        ask(render(Conversation(messages=[{"role": "user", "content": "Warm up."}]), checkpoint), 2)
        prompts = [_prompts(random.Random(seed), checkpoint) for seed in range(TRIALS)]
        trials = [(ask(cold, REPLY_TOKENS), ask(edited, 1)) for cold, edited in prompts]
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return trials, peak * (1 if sys.platform == "darwin" else 1024)


def _prompts(rng: random.Random, checkpoint: Checkpoint) -> list[Prompt]:
    """Two that differ in all of their last message."""
    vocabulary = checkpoint.vocabulary

    def message(role: str, tokens: int) -> dict[str, str]:
        text, _ = vocabulary.decode(vocabulary.ids(samples.prose(rng, 2 * tokens))[:tokens])
        return {"role": role, "content": text}

    # The template adds five tokens to a message.
    history = [message(role, (PROMPT_TOKENS - LAST_MESSAGE_TOKENS) // 8 - 7) for role in ("user", "assistant") * 4]
    endings = [message("user", LAST_MESSAGE_TOKENS) for _ in range(2)]
    return [render(Conversation(messages=[*history, last]), checkpoint) for last in endings]


def _agree(ours: list[Trial], theirs: list[Trial], peer: str) -> None:
    """Rounding may break a tie another way, and the replies cannot be compared past that."""
    differences = []
    for our_trial, their_trial in zip(ours, theirs, strict=True):
        for our_reply, their_reply in zip(our_trial, their_trial, strict=True):
            for our, their in zip(our_reply, their_reply, strict=True):
                if their.id not in our.likeliest or our.id not in their.likeliest:
                    raise AssertionError(f"{peer} chose token {their.id}, and the playground {our.id}.")
                both = our.likeliest.keys() & their.likeliest.keys()
                differences.append(max(abs(math.log(our.likeliest[each] / their.likeliest[each])) for each in both))
                if our.id != their.id:
                    break
    summary = f"log-probabilities differ from those of {peer} by up to {max(differences):.3f}"
    if max(differences) > TOLERANCE:
        raise AssertionError(f"The {summary}.")
    print(f"Over {len(differences)} tokens, {summary}", file=sys.stderr)


def _ask(engine: Engine, prompt: Prompt, tokens: int) -> Reply:
    request, start = Request(prompt=prompt, sampling=Sampling(temperature=0, max_tokens=tokens)), time.perf_counter()
    return [
        Step(time.perf_counter() - start, event.id, dict(event.alternatives))
        for event in engine.generate(request, threading.Event())
        if isinstance(event, Sampled)
    ]


@contextmanager
def _playground(checkpoint: Checkpoint) -> Iterator[Ask]:
    yield partial(_ask, LocalEngine(checkpoint))


@contextmanager
def _llama_cpp(program: Path, checkpoint: Checkpoint) -> Iterator[Ask]:
    os.environ[KEY_VARIABLE] = programs.KEY
    options = ["--ctx-size", 2 * PROMPT_TOKENS, "--parallel", 1, "--threads", torch.get_num_threads()]
    with programs.running([program, "--model", checkpoint.path / GGUF, *options]) as url:
        yield partial(_ask, connect(url, checkpoint))


@contextmanager
def _transformers(checkpoint: Checkpoint) -> Iterator[Ask]:
    gpu = devices.find_gpu(devices.AUTO)
    model = AutoModelForCausalLM.from_pretrained(checkpoint.path).to(gpu.device if gpu else "cpu")

    def ask(prompt: Prompt, tokens: int) -> Reply:
        ids, times, start = torch.tensor([prompt.ids.tolist()], device=model.device), [], time.perf_counter()
        streamer = SimpleNamespace(put=lambda _: times.append(time.perf_counter() - start), end=lambda: None)
        output = model.generate(
            ids,
            do_sample=False,
            max_new_tokens=tokens,
            streamer=streamer,
            output_logits=True,
            return_dict_in_generate=True,
        )
        best = [logits[0].softmax(0).topk(ALTERNATIVES) for logits in output.logits]
        likeliest = [dict(zip(each.indices.tolist(), each.values.tolist(), strict=True)) for each in best]
        return list(map(Step, times[1:], output.sequences[0, len(prompt) :].tolist(), likeliest))  # First, the prompt

    yield ask


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--llama-server", type=Path, help="a native build of it")
    arguments = parser.parse_args()
    for what, peer, ours, theirs in measure(arguments.model, arguments.llama_server):
        print(f"{what}: {ours * 1000:,.0f} ms, {peer} {theirs * 1000:,.0f} ms, {theirs / ours:.2f}x", flush=True)
