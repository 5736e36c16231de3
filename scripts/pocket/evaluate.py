"""Measure the pocket model's skills by generating replies to held-out prompts: python -m scripts.pocket.evaluate"""

import argparse
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import torch
from transformers import Gemma4ForConditionalGeneration, GemmaTokenizer

from scripts.pocket import media, tools
from scripts.pocket.conversations import Author, Setting, Step
from scripts.pocket.folder import FOLDER, IMAGES, SOUNDS
from scripts.pocket.held_out import HELD_OUT
from scripts.pocket.tools import Json
from scripts.pocket.wording import Wording

OPENER, CLOSER = "<|channel>thought\n", "<channel|>"


@dataclass(frozen=True, kw_only=True)
class Skill:
    topics: tuple[str, ...]  # Methods of Author.
    needs: tuple[str, ...] = ()  # One of these tools is declared,
    lacks: tuple[str, ...] = ()  # and none of these.
    step: int = 0
    think: bool | None = None
    brief: bool | None = None
    interrupted: bool = False


_TEXT = ("small_sum", "weather", "calculation", "other")
SKILLS = {
    "Thinks only when Think is on": Skill(topics=_TEXT),
    "Thinks briefly when told to": Skill(topics=_TEXT, think=True, brief=True),
    "Thinks in full otherwise": Skill(topics=_TEXT, think=True, brief=False),
    "Small sums, Think on": Skill(topics=("small_sum",), lacks=("calculate",), think=True),
    "Small sums, Think off": Skill(topics=("small_sum",), lacks=("calculate",), think=False),
    "Says what it can do": Skill(topics=("other",)),
    "Calls the weather tool": Skill(topics=("weather",), needs=("get_weather",)),
    "Calls the guide's weather tools": Skill(topics=("weather",), needs=tuple(tools.WEATHER)[1:]),
    "Calls the calculator": Skill(topics=("calculation", "small_sum"), needs=("calculate",)),
    "Calls the clock": Skill(topics=("time",), needs=("get_time",)),
    "Makes no call without the tool": Skill(topics=("weather", "calculation"), lacks=(*tools.WEATHER, "calculate")),
    "Reads a weather result": Skill(topics=("weather",), needs=tuple(tools.WEATHER), step=1),
    "Reads a calculator result": Skill(topics=("calculation",), needs=("calculate",), step=1),
    "Reads the clock": Skill(topics=("time",), needs=("get_time",), step=1),
    "Names colour and shape": Skill(topics=("picture",)),
    "Tells high from low": Skill(topics=("tone",)),
    "Answers after a thought cut short": Skill(topics=_TEXT, think=True, interrupted=True),
    "Summarises its own thought": Skill(topics=("summary",)),
}


@dataclass(frozen=True, kw_only=True)
class Case:
    setting: Setting
    messages: list[Json]
    step: Step
    forced: str  # The beginning of the reply, where it is given.


def make_case(author: Author, skill: Skill, earlier_turns: int) -> Case:
    rng = author.rng
    needed = rng.choice(skill.needs) if skill.needs else None
    declared = tools.declare(rng, author.wording, needed) if needed or rng.random() < 0.5 else {}
    setting = author.setting(
        {name: tool for name, tool in declared.items() if name not in skill.lacks},
        think=rng.random() < 0.5 if skill.think is None else skill.think,
        brief=rng.random() < 0.3 if skill.brief is None else skill.brief,
    )
    messages = setting.opening()
    for _ in range(earlier_turns):
        messages += author.any_exchange(replace(setting, think=rng.random() < 0.5)).messages(setting)
    exchange = getattr(author, rng.choice(skill.topics))(setting)
    step = exchange.steps[skill.step]
    thought = step.thought(setting.brief).split(" ")
    forced = OPENER + " ".join(thought[: rng.randrange(len(thought))]) + CLOSER if skill.interrupted else ""
    messages += exchange.messages(setting)[: skill.step + 1]
    return Case(setting=setting, messages=messages, step=step, forced=forced)


def is_right(case: Case, reply: str) -> bool:
    """The whole reply must be the one that the author would write, to the letter."""
    think = case.setting.think and not case.forced
    message = case.step.message(think, case.setting.brief)
    thought = f"{message['reasoning_content']}\n{CLOSER}" if think else ""
    if think and case.messages[-1]["role"] == "user":  # After a result, the prompt has opened the thought.
        thought = OPENER + thought
    if call := case.step.call:
        arguments = ",".join(f'{key}:<|"|>{value}<|"|>' for key, value in call["arguments"].items())
        return reply == f"{thought}<|tool_call>call:{call['name']}{{{arguments}}}<tool_call|><|tool_response>"
    return reply == f"{thought}{message['content']}<turn|>"


class Pocket:
    """Generates with transformers alone, at the checkpoint's own sampling defaults."""

    def __init__(self, folder: Path = FOLDER, budget: int = IMAGES.max_soft_tokens) -> None:
        self.tokenizer = GemmaTokenizer.from_pretrained(folder)
        self.model = Gemma4ForConditionalGeneration.from_pretrained(folder)
        self.budget = budget

    def replies(self, cases: list[Case]) -> list[str]:
        parts = [part for case in cases for turn in case.messages if turn["role"] == "user" for part in turn["content"]]
        inputs, counts = {}, {}
        if pictures := [
            media.picture(Random(part["seed"]), part["label"]) for part in parts if part["type"] == "image"
        ]:
            inputs.update(IMAGES(pictures, max_soft_tokens=self.budget, return_tensors="pt"))
            counts["image"] = iter(inputs.pop("num_soft_tokens_per_image"))
        if tones := [media.tone(Random(part["seed"]), part["label"]) for part in parts if part["type"] == "audio"]:
            inputs.update(SOUNDS(tones, return_tensors="pt"))
            counts["audio"] = iter(inputs["input_features_mask"][:, ::4].sum(1))

        def expanded(found: re.Match[str]) -> str:
            return f"<|{found[1]}>{found[0] * int(next(counts[found[1]]))}<{found[1]}|>"

        prompts = [re.sub(r"<\|(image|audio)\|>", expanded, self._prompt(case)) for case in cases]
        inputs.update(self.tokenizer(prompts, padding=True, return_tensors="pt"))
        output = self.model.generate(**inputs, max_new_tokens=100)
        return [self.tokenizer.decode(ids[ids != 0]) for ids in output[:, inputs["input_ids"].shape[1] :]]

    def _prompt(self, case: Case) -> str:
        switches = case.setting.switches()
        text = self.tokenizer.apply_chat_template(case.messages, tokenize=False, add_generation_prompt=True, **switches)
        return f"{text}{case.forced}"


def failures(pocket: Pocket, wording: Wording, name: str, count: int, earlier: range) -> list[tuple[Case, str]]:
    rng = Random(f"{name} {earlier}")
    torch.manual_seed(0)
    cases = [make_case(Author(rng, wording), SKILLS[name], rng.choice(earlier)) for _ in range(count)]
    cases.sort(key=lambda case: len(str(case.messages)) + len(str(case.setting.tools)))  # Less padding.
    size = max(1, 25 * IMAGES.max_soft_tokens // pocket.budget)
    replies = [reply for start in range(0, count, size) for reply in pocket.replies(cases[start : start + size])]
    return [(case, reply) for case, reply in zip(cases, replies, strict=True) if not is_right(case, reply)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=FOLDER)
    parser.add_argument("--count", type=int, default=200, help="prompts for each figure")
    parser.add_argument("--budget", type=int, default=IMAGES.max_soft_tokens, help="soft tokens for a picture")
    parser.add_argument("--earlier", type=int, nargs=2, default=[1, 4], help="fewest and most turns before a later one")
    parser.add_argument("--skill", default="", help="only skills with this text in their name")
    parser.add_argument("--failures", action="store_true", help="print each wrong reply to stderr")
    arguments = parser.parse_args()

    pocket = Pocket(arguments.folder, arguments.budget)
    print("| Skill | First turn | Later turn |\n|---|---|---|")
    for name in (name for name in SKILLS if arguments.skill in name):
        turns = range(1), range(arguments.earlier[0], arguments.earlier[1] + 1)
        wrong = [failures(pocket, HELD_OUT, name, arguments.count, earlier) for earlier in turns]
        print(f"| {name} |", *(f"{1 - len(some) / arguments.count:.1%} |" for some in wrong), flush=True)
        for case, reply in wrong[0] + wrong[1] if arguments.failures else []:
            print(f"{case.setting.system!r} {case.messages[-1]} -> {reply!r}", file=sys.stderr)


if __name__ == "__main__":
    main()
