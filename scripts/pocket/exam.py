"""Held-out questions for each of the pocket model's skills, put to it as the page would."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from playground import syntax
from playground.chat.generation import Generation, GenerationOptions
from playground.conversation import Conversation
from playground.conversation.media import attach
from playground.conversation.media.audio_files import wav
from playground.conversation.media.image_files import png
from playground.engines import Sampling
from playground.engines.local import LocalEngine
from playground.errors import PlaygroundError
from playground.prompt import render
from scripts.pocket import media, tools
from scripts.pocket.conversations import Author, Setting, Step
from scripts.pocket.held_out import HELD_OUT
from scripts.pocket.tools import Json


@dataclass(frozen=True, kw_only=True)
class Skill:
    topics: tuple[str, ...]  # Methods of Author.
    needs: tuple[str, ...] = ()  # One of these tools is declared,
    lacks: tuple[str, ...] = ()  # and none of these.
    step: int = 0
    think: bool | None = None
    interrupted: bool = False  # By a thought budget.
    alone: bool = False  # Asked with no system turn and no history.


SKILLS = {
    "Small sums, Think on": Skill(topics=("small_sum",), lacks=("calculate",), think=True),
    "Small sums, Think off": Skill(topics=("small_sum",), lacks=("calculate",), think=False),
    "Says what it can do": Skill(topics=("other",)),
    "Calls a weather tool": Skill(topics=("weather",), needs=("get_weather", *tools.WEATHER)),
    "Calls the calculator": Skill(topics=("calculation", "small_sum"), needs=("calculate",)),
    "Calls the clock": Skill(topics=("time",), needs=("get_time",)),
    "Says that it lacks the tool": Skill(topics=("weather", "calculation"), lacks=(*tools.WEATHER, "calculate")),
    "Reads a weather result": Skill(topics=("weather",), needs=("get_weather", *tools.WEATHER), step=1),
    "Reads a calculator result": Skill(topics=("calculation",), needs=("calculate",), step=1),
    "Reads the clock": Skill(topics=("time",), needs=("get_time",), step=1),
    "Names colour and shape": Skill(topics=("picture",)),
    "Tells a high tone from a low one": Skill(topics=("tone",)),
    "Answers after a thought budget": Skill(
        topics=("small_sum", "weather", "calculation", "other"), think=True, interrupted=True
    ),
    "Summarises its thought": Skill(topics=("summary",), alone=True),
}


@dataclass(frozen=True, kw_only=True)
class Case:
    setting: Setting
    conversation: Conversation
    wanted: Step
    thought_budget: int | None
    seed: int

    def reply(self, engine: LocalEngine) -> syntax.Reply:
        """Sampled at the checkpoint's own defaults."""
        checkpoint = engine.checkpoint
        generation = Generation(render(self.conversation, checkpoint))
        sampling = Sampling.of(checkpoint, seed=self.seed, max_tokens=120)
        steering = GenerationOptions(sampling=sampling, thought_budget=self.thought_budget)
        list(generation.run(engine, steering, threading.Event()))
        if generation.error:
            raise PlaygroundError(generation.error)
        return generation.reader.finish()

    def is_solved_by(self, reply: syntax.Reply) -> bool:
        """The answer or call must be right to the letter, and so must the last line of a whole thought."""
        thinks = self.setting.think and self.thought_budget is None
        calls = [(call["name"], call["arguments"]) for call in [self.wanted.call] if call]
        return (
            not reply.problems
            and reply.content == self.wanted.message(thinks, self.setting.brief)["content"]
            and reply.tool_calls == calls
            and (not thinks or (reply.thought or "").splitlines()[-1:] == [self.wanted.conclusion])
        )


def cases(name: str, count: int, earlier: range, budget: int | None = None) -> Iterator[Case]:
    """Each has a number of turns from `earlier` before its question. `budget` is the soft tokens for a picture."""
    rng, skill = Random(f"{name} {earlier}"), SKILLS[name]
    author = Author(rng, HELD_OUT)
    for seed in range(count):
        setting = Setting() if skill.alone else _setting(author, skill)
        messages = setting.opening()
        for _ in range(0 if skill.alone else rng.choice(earlier)):
            messages += author.any_exchange(setting).messages(replace(setting, think=rng.random() < 0.5))
        exchange = getattr(author, rng.choice(skill.topics))(setting)
        messages += exchange.messages(setting)[: skill.step + 1]
        shape = _with_tool_messages if rng.random() < 0.3 else list
        document = {"messages": list(shape(map(_with_files, messages))), "max_soft_tokens": budget}
        yield Case(
            setting=setting,
            conversation=Conversation.model_validate(document | setting.switches()),
            wanted=exchange.steps[skill.step],
            thought_budget=rng.randrange(5) if skill.interrupted else None,  # Less than the shortest thought.
            seed=seed,
        )


def _setting(author: Author, skill: Skill) -> Setting:
    rng = author.rng
    needed = rng.choice(skill.needs) if skill.needs else None
    declared = tools.declare(rng, author.wording, needed) if needed or rng.random() < 0.5 else {}
    return author.setting(
        {name: tool for name, tool in declared.items() if name not in skill.lacks},
        think=rng.random() < 0.5 if skill.think is None else skill.think,
        brief=rng.random() < 0.4,
    )


def _with_files(message: Json) -> Json:
    if message["role"] != "user":
        return message
    return message | {"content": [_attached(part) if "label" in part else part for part in message["content"]]}


def _attached(part: Json) -> Json:
    rng = Random(part["seed"])
    if part["type"] == "image":
        return attach(png(media.picture(rng, part["label"])), "picture.png")[0].plain()
    return attach(wav(media.tone(rng, part["label"])), "tone.wav")[0].plain()


def _with_tool_messages(messages: Iterator[Json]) -> Iterator[Json]:
    """OpenAI's shape of history, in which a result is text."""
    for message in messages:
        yield {key: value for key, value in message.items() if key != "tool_responses"}
        for result in message.get("tool_responses", ()):
            value = result["response"]
            yield {
                "role": "tool",
                "content": value if isinstance(value, str) else json.dumps(value, ensure_ascii=False),
            }
