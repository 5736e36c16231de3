"""More than one token a pass: `python -m scripts.benchmark.decoding {drafts,samples,passes,influence} MODEL`.

`drafts` needs real weights, since random ones loop and so flatter it. The others take a folder from
`scripts.random_e2b`. Decoding is timed from the first token to the last, and each figure is the best of a few trials.
"""

import argparse
import inspect
import random
import resource
import sys
import tempfile
import textwrap
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import httpx
import torch
from transformers import AutoModelForCausalLM

from playground.checkpoint import Checkpoint, load
from playground.conversation import Conversation
from playground.engines import Engine, Request, Sampled, Sampling, ScoreRequest, drafting, weights
from playground.engines.local import LocalEngine
from playground.engines.network import Network, load_model
from playground.engines.prefix import Prefix
from playground.prompt import Prompt, render
from playground.syntax.degenerate import final_loop
from scripts.benchmark.samples import prose
from tests.engines.servers import programs

TRIALS = 3
SAMPLES, SAMPLE_TOKENS = 8, 17
REPLY_TOKENS = 200

_CODE = "".join(inspect.getsource(textwrap.indent).split('"""')[::2])  # Without its docstring
_LETTER = (
    "Dear neighbours, the water in our building will be shut off on Tuesday from nine until about two, while the old "
    "pipes in the cellar are replaced. Please fill a few bottles the evening before, and do not start a washing "
    "machine that morning. The workers will need to enter each flat on the ground floor for ten minutes. If you "
    "cannot be at home, leave your key with the caretaker, who will stay with them. Afterwards the water may run "
    "brown for a moment, which is harmless. We are sorry for the trouble, and thank you for your patience."
)
_ORDERS = "\n".join(
    f'{{"order": {number}, "item": "{item}", "city": "{city}", "paid": true}}'
    for number, item, city in [(1041, "lamp", "Oslo"), (1077, "chair", "Lima"), (1102, "kettle", "Cairo")]
)
TASKS = {
    "copy a text": f"Fix any spelling mistakes in this text:\n\n{_LETTER}",
    "edit a text": f"Rewrite this notice with Friday in place of Tuesday, and change nothing else:\n\n{_LETTER}",
    "edit code": f"Add type hints to this function:\n\n```python\n{_CODE}```",
    "edit JSON": f"Set paid to false in these records, and print them all:\n\n{_ORDERS}",
    "fresh story": "Tell a story about a lighthouse keeper.",
    "fresh explanation": "Why do we have seasons?",
}
LLAMA_CPP = {"llama.cpp": [], "llama.cpp with n-gram drafts": ["--spec-type", "ngram-simple"]}


class Decoded(NamedTuple):
    seconds: float  # For each token after the first
    ids: list[int]


def drafts(checkpoint: Checkpoint, llama_server: Path | None) -> Iterator[str]:
    """Greedy replies to real tasks, with drafts and without. The last task is a rerun after an edit of one word."""
    engine, greedy = LocalEngine(checkpoint), Sampling(temperature=0, max_tokens=REPLY_TOKENS)
    requests = {name: Request(prompt=_asking(text, checkpoint), sampling=greedy) for name, text in TASKS.items()}
    requests["rerun"] = Request(
        prompt=_asking(TASKS["fresh explanation"].replace("we", "you"), checkpoint),
        sampling=greedy,
        earlier=[_decode(engine, requests["fresh explanation"]).ids],
    )
    peers = dict(_llama_cpp(llama_server, checkpoint, list(requests.values()))) if llama_server else {}
    for index, (name, request) in enumerate(requests.items()):
        drafted, plain = [], []
        for _ in range(TRIALS):
            with _counting_drafts() as lengths:
                drafted.append(_decode(engine, request))
            with _no_drafts():
                plain.append(_decode(engine, request))
        if final_loop(checkpoint.vocabulary.decode(drafted[0].ids)[0]):
            raise AssertionError(f"The reply to “{name}” ends in a loop, which would flatter drafts.")
        ours, tokens = min(drafted).seconds, len(drafted[0].ids)
        accepted = tokens - 1 - len(lengths)
        others = {"no drafts": min(plain).seconds} | {peer: times[index] for peer, times in peers.items()}
        yield (
            f"{name}: {tokens} tokens in {len(lengths) + 1} passes, {accepted} of {sum(lengths)} drafted accepted; "
            f"{_compared(ours, others)}"
        )


def samples(checkpoint: Checkpoint, tokens: int) -> Iterator[str]:
    """One step of eight samples. The eight runs have no drafts, which random weights would flatter."""
    prompt = _long_prompt(checkpoint, tokens)
    request = Request(prompt=prompt, sampling=Sampling(temperature=1, top_k=64, top_p=0.95, max_tokens=SAMPLE_TOKENS))
    engine = LocalEngine(checkpoint)
    with _no_drafts():
        batch = min(_decode(engine, replace(request, seeds=range(SAMPLES))).seconds for _ in range(TRIALS))
        single = min(_decode(engine, request).seconds for _ in range(TRIALS))
    del engine
    model = AutoModelForCausalLM.from_pretrained(checkpoint.path)
    theirs = min(_generate(model, request) for _ in range(2))
    yield f"One step of {SAMPLES} samples: {_compared(batch, {'eight runs': SAMPLES * single, 'generate': theirs})}"


def passes(checkpoint: Checkpoint, tokens: int) -> Iterator[str]:
    """What it costs to verify a draft of each length."""
    network, ids = Network(load_model(checkpoint)), _long_prompt(checkpoint, tokens).ids.tolist()
    prefix = Prefix(network.model.config, 10**9)
    network.forward([ids], prefix.cache)
    for count in (1, 2, 4, 8, 16, 32, drafting.MAX_DRAFT + 1):
        seconds = []
        for _ in range(TRIALS + 1):
            prefix.rewind(len(ids))
            seconds.append(_timed(partial(network.forward, [ids[-count:]], prefix.cache, keep=count)))
        yield f"One pass over {count} tokens: {min(seconds) * 1000:,.1f} ms"


def influence(checkpoint: Checkpoint, tokens: int) -> Iterator[str]:
    """Time and memory of the estimate, for a reply of 100 tokens."""
    engine, prompt, stop = LocalEngine(checkpoint), _long_prompt(checkpoint, tokens), threading.Event()
    list(engine.score(ScoreRequest(prompt=_asking("Warm up.", checkpoint), span=range(1, 3)), stop))
    request = ScoreRequest(prompt=prompt, continuation=prompt.ids.tolist()[-120:-20])
    for name, each in {"Score, cold": request, "Then the estimate": replace(request, influence=True)}.items():
        seconds = _timed(partial(list, engine.score(each, stop)))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        yield f"{name}: {seconds:.2f} s, and peak memory is {peak / 1e9:.1f} GB"


def _asking(text: str, checkpoint: Checkpoint) -> Prompt:
    return render(Conversation(messages=[{"role": "user", "content": text}]), checkpoint)


def _long_prompt(checkpoint: Checkpoint, tokens: int) -> Prompt:
    vocabulary = checkpoint.vocabulary
    return _asking(vocabulary.decode(vocabulary.ids(prose(random.Random(0), 2 * tokens))[:tokens])[0], checkpoint)


def _timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _compared(ours: float, others: dict[str, float]) -> str:
    ratios = (f"{name} {seconds * 1000:,.1f} ms ({seconds / ours:.2f}x)" for name, seconds in others.items())
    return ", ".join([f"{ours * 1000:,.1f} ms", *ratios])


def _no_drafts() -> AbstractContextManager[object]:
    return patch.object(drafting, "MAX_DRAFT", 0)


@contextmanager
def _counting_drafts() -> Iterator[list[int]]:
    """Gives the length of the draft in each pass."""
    lengths: list[int] = []
    draft = drafting.Drafter.draft

    def counted(drafter: drafting.Drafter, most: int) -> list[int]:
        lengths.append(len(tokens := draft(drafter, most)))
        return tokens

    with patch.object(drafting.Drafter, "draft", counted):
        yield lengths


def _decode(engine: Engine, request: Request) -> Decoded:
    """Of a batch, the time of a step is taken while all of its samples are still running."""
    replies: list[list[tuple[float, int]]] = [[] for _ in request.samples]
    for event in engine.generate(request, threading.Event()):
        if isinstance(event, Sampled):
            replies[event.sample].append((time.perf_counter(), event.id))
    times, ids = zip(*min(replies, key=len), strict=True)
    return Decoded((times[-1] - times[0]) / (len(times) - 1), list(ids))


def _generate(model: Any, request: Request) -> float:
    times: list[float] = []
    model.generate(
        torch.tensor([request.ids]),
        do_sample=True,
        num_return_sequences=SAMPLES,
        max_new_tokens=SAMPLE_TOKENS,
        streamer=SimpleNamespace(put=lambda _: times.append(time.perf_counter()), end=lambda: None),
        **request.sampling.model_dump(include={"temperature", "top_k", "top_p"}),
    )
    return (times[-1] - times[1]) / (len(times) - 2)  # It streams the prompt first.


def _llama_cpp(program: Path, checkpoint: Checkpoint, requests: Sequence[Request]) -> Iterator[tuple[str, list[float]]]:
    """By its own timings, on the same weights in bf16, and without the probabilities that we compute."""
    with tempfile.TemporaryDirectory() as folder:
        programs.convert(checkpoint.path, file := Path(folder) / "model.gguf", "--outtype", "bf16")
        for name, options in LLAMA_CPP.items():
            command = [program, "--model", file, "--parallel", 1, "--threads", torch.get_num_threads(), *options]
            with programs.running(command) as url:
                yield name, [min(_complete(url, each) for _ in range(TRIALS)) for each in requests]


def _complete(url: str, request: Request) -> float:
    body = {"prompt": request.ids, "temperature": 0, "n_predict": REPLY_TOKENS}
    key = {"Authorization": f"Bearer {programs.KEY}"}
    timings = httpx.post(f"{url}/completion", json=body, headers=key, timeout=600, trust_env=False).json()["timings"]
    return float(timings["predicted_ms"] / 1000 / (timings["predicted_n"] - 1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["drafts", "samples", "passes", "influence"])
    parser.add_argument("model")
    parser.add_argument("--llama-server", type=Path, help="a native build of it, as a peer for `drafts`")
    parser.add_argument("--prompt-tokens", type=int, default=2048, help="for all but `drafts`")
    arguments = parser.parse_args()
    model = load(arguments.model)
    list(weights.fetch(model, threading.Event()))
    if arguments.what == "drafts":
        lines = drafts(model, arguments.llama_server)
    else:
        lines = {"samples": samples, "passes": passes, "influence": influence}[arguments.what](
            model, arguments.prompt_tokens
        )
    for line in lines:
        print(line, flush=True)
