"""Why beside leave-one-out and ContextCite, on SmolLM2: `python -m scripts.benchmark.why [--prompts N] [--timed N]`.

The truth is the fall in the reply's log-probability as each sentence is removed in turn, in transformers. That is slow,
so it is kept on disk prompt by prompt, and a run that is interrupted goes on where it was. Only `--timed` needs a quiet
machine. The command fails if a measured figure differs from transformers'.
"""

import argparse
import copy
import hashlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import playground
from playground.attribution import Explanation
from scripts.benchmark import why_prompts
from scripts.benchmark.why_prompts import Prompt

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = Path.home() / ".cache" / "gemma-playground-tests" / "why"
REPLY_TOKENS = 24
ABLATIONS = 32
TOLERANCE = 0.1  # For each token of the reply, since both sides compute in bfloat16


class Stock:
    """The model as transformers runs it, in the checkpoint's own precision."""

    def __init__(self) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(MODEL)
        self.model: Any = AutoModelForCausalLM.from_pretrained(MODEL)

    def ids(self, prompt: Prompt, *removed: str) -> list[int]:
        chat = prompt.chat(frozenset(removed))
        return list(self.tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False))

    def reply(self, prompt: Prompt) -> str:
        ids = torch.tensor([self.ids(prompt)])
        written = self.model.generate(ids, attention_mask=ids >= 0, max_new_tokens=REPLY_TOKENS, do_sample=False)
        return str(self.tokenizer.decode(written[0, ids.shape[1] :], skip_special_tokens=True).strip())

    def logprob(self, ids: list[int], reply: list[int], **options: Any) -> float:
        logits = self.model(torch.tensor([ids + reply[:-1]]), logits_to_keep=len(reply), **options).logits[0]
        return float(logits.float().log_softmax(-1)[range(len(reply)), reply].sum())

    def truth(self, prompt: Prompt) -> dict[str, Any]:
        """The greedy reply, and its log-probability without each sentence. Each pass resumes where it differs."""
        file = CACHE / f"{hashlib.sha256(repr((MODEL, prompt)).encode()).hexdigest()[:16]}.json"
        if not file.exists():
            text, whole, without = self.reply(prompt), self.ids(prompt), {}
            reply, read = self.tokenizer.encode(text), self.model(torch.tensor([whole]), logits_to_keep=1)
            for sentence in prompt.sentences:
                ids = self.ids(prompt, sentence)
                same = next(place for place, pair in enumerate(zip(ids, whole, strict=False)) if pair[0] != pair[1])
                cache = copy.deepcopy(read.cache)
                cache.crop(same - len(whole))
                without[sentence] = self.logprob(ids[same:], reply, cache=cache)
            CACHE.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps({"reply": text, "without": without}))
        return dict(json.loads(file.read_text()))

    def leave_one_out(self, prompt: Prompt, text: str) -> None:
        for removed in [(), *((sentence,) for sentence in prompt.sentences)]:
            self.logprob(self.ids(prompt, *removed), self.tokenizer.encode(text), use_cache=False)

    def context_cite(self, prompt: Prompt, text: str) -> None:
        """Its forward passes alone: each keeps every sentence but the question with a probability of one half."""
        random = Random(0)
        for _ in range(ABLATIONS):
            removed = [sentence for sentence in prompt.sentences[:-1] if random.random() < 0.5]
            self.logprob(self.ids(prompt, *removed), self.tokenizer.encode(text), use_cache=False)


def ours(prompt: Prompt, text: str) -> Explanation:
    return playground.why([*prompt.chat(), {"role": "assistant", "content": text}], model=MODEL, span=text)


def accuracy(stock: Stock, count: int) -> None:
    """Removing the question nearly always matters most, so the same is also counted among the other sentences."""
    hits = hard_hits = 0
    for number in range(count):
        prompt = why_prompts.prompt(number)
        truth = stock.truth(prompt)
        found, without = ours(prompt, truth["reply"]), truth["without"]
        parts = [each for each in found.parts if each.part.text in without]
        if len(parts) != len(without):
            raise SystemExit(f"Prompt {number} was cut into other sentences than it was made of.")
        error = max(abs(e.logprob_without - without[e.part.text]) for e in parts if e.logprob_without is not None)
        if error > TOLERANCE * len(found.tokens):
            raise SystemExit(f"On prompt {number}, a log-probability is {error:.2f} from transformers'.")
        ranked, strongest, question = (
            [e.part.text for e in parts],
            sorted(without, key=without.get),
            prompt.sentences[-1],
        )
        rank = ranked.index(strongest[0]) + 1
        for each in ranked, strongest:
            each.remove(question)
        hard_rank = ranked.index(strongest[0]) + 1
        hits, hard_hits = hits + (rank <= 3), hard_hits + (hard_rank <= 3)
        print(f"{number} ({prompt.kind}): ranks {rank} and {hard_rank}, off by {error:.2f}", flush=True)
    print(f"The strongest is among the first three in {hits} of {count}, and without the question in {hard_hits}.")


def speed(stock: Stock, count: int) -> None:
    sides: dict[str, Callable[[Prompt, str], object]] = {
        "Why": ours,
        "Leave-one-out": stock.leave_one_out,
        "ContextCite": stock.context_cite,
    }
    seconds = dict.fromkeys(sides, 0.0)
    warm_up = why_prompts.prompt(-1)
    ours(warm_up, stock.reply(warm_up))
    for prompt in map(why_prompts.prompt, range(count)):
        text = stock.reply(prompt)
        for name, side in sides.items():
            began = time.perf_counter()
            side(prompt, text)
            seconds[name] += time.perf_counter() - began
    for name, total in seconds.items():
        print(f"{name}: {total / count:.2f} s a prompt, {total / seconds['Why']:.1f}x the time of Why")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmark.why", description=__doc__)
    parser.add_argument("--prompts", type=int, default=50, help="how many to rank")
    parser.add_argument("--timed", type=int, default=5, help="how many to time")
    arguments, stock = parser.parse_args(), Stock()
    with torch.no_grad():
        if arguments.timed:
            speed(stock, arguments.timed)
        if arguments.prompts:
            accuracy(stock, arguments.prompts)


if __name__ == "__main__":
    main()
