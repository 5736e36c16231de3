"""Synthetic conversations: what a user asks, and what the pocket model should think and say."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from playground.chat import speech
from playground.chat.phrases import CARRIED_OVER, SUMMARISE
from scripts.pocket import media, tools
from scripts.pocket.patterns import Wording
from scripts.pocket.tools import Json

ABILITIES = "I am a toy model. I can do small sums, use tools, and name shapes and tones."
_SPOKEN = {
    "+": ["plus"],
    "-": ["minus", "take away"],
    "*": ["times", "multiplied by", "x", "×"],
    "/": ["divided by", "÷"],
}


@dataclass(frozen=True, kw_only=True)
class Setting:
    system: str = ""
    think: bool = False
    brief: bool = False
    tools: dict[str, Json] = field(default_factory=dict)

    def opening(self) -> list[Json]:
        return [{"role": "system", "content": self.system}] if self.system else []

    def switches(self) -> Json:
        return {"tools": list(self.tools.values()) or None, "enable_thinking": self.think}


@dataclass(frozen=True, kw_only=True)
class Step:
    """One model message. A full thought is the plan and the conclusion, and a brief one the conclusion alone."""

    plan: str
    conclusion: str
    answer: str = ""
    unthought: str = ""  # The answer, where it differs when no thought came first.
    call: Json | None = None
    result: Any = None

    def thought(self, brief: bool) -> str:
        return self.conclusion if brief else f"{self.plan}\n{self.conclusion}"

    def message(self, think: bool, brief: bool) -> Json:
        message: Json = {"role": "assistant", "content": self.answer if think else self.unthought or self.answer}
        if think:
            message["reasoning_content"] = self.thought(brief)
        if self.call:
            message["tool_calls"] = [{"type": "function", "function": self.call}]
            message["tool_responses"] = [{"name": self.call["name"], "response": self.result}]
        return message


@dataclass(frozen=True, kw_only=True)
class Exchange:
    question: list[Json]
    steps: list[Step]

    def messages(self, setting: Setting) -> list[Json]:
        replies = [step.message(setting.think, setting.brief) for step in self.steps]
        return [{"role": "user", "content": self.question}, *replies]


_UNKNOWN = Step(plan="This is not a question that I know.", conclusion="I will say what I can do.", answer=ABILITIES)
_NO_TOOL = Step(
    plan="I would need a tool for this.",
    conclusion="I have no such tool.",
    answer=f"I have no tool for that. {ABILITIES}",
)


@dataclass(frozen=True)
class Author:
    """Writes conversations. Each skill is a method that gives an exchange."""

    rng: Random
    wording: Wording

    def setting(self, declared: dict[str, Json], think: bool, brief: bool) -> Setting:
        lines = [self.wording.say(self.rng, "system") for _ in range(self.rng.choice([0, 0, 0, 1, 1, 2]))]
        system = " ".join(lines)
        if brief:
            instruction = self.wording.say(self.rng, "briefly")
            system = self.rng.choice(
                [f"{system}\n\n{instruction}"] * 4 + [f"{system} {instruction}", f"{instruction} {system}"]
            )
        return Setting(system=system.strip(), think=think, brief=brief, tools=declared)

    def any_exchange(self, setting: Setting) -> Exchange:
        weather = any(name in setting.tools for name in tools.WEATHER)
        calculator = "calculate" in setting.tools
        weights: dict[Callable[[Setting], Exchange], float] = {
            self.small_sum: 0.8 if calculator else 3 if setting.tools else 9,
            self.calculation: 3 if calculator else 0.6,
            self.weather: 5 if weather else 0.7,
            self.time: 0.7 if "get_time" in setting.tools else 0.15,
            self.picture: 0.5 if setting.tools else 1.2,
            self.tone: 0.2 if setting.tools else 0.5,
            self.summary: 0.1 if setting.tools else 0.7,
            self.other: 3,
        }
        return self.rng.choices(list(weights), list(weights.values()))[0](setting)

    def small_sum(self, setting: Setting) -> Exchange:
        a, b = (self.rng.randrange(self.rng.choice([10, 100, 100, 100, 100])) for _ in range(2))
        return self._arithmetic(setting, a, self.rng.choice("+-"), b)

    def calculation(self, setting: Setting) -> Exchange:
        if self.rng.random() < 0.2:
            a, b, c = (self._number() for _ in range(3))
            first, second = self.rng.choices("+-*/", [3, 2, 3, 1], k=2)
            form = self.rng.choice(["{} {} {} {} {}", "({} {} {}) {} {}", "{} {} ({} {} {})"])
            expression = form.format(a, first, b, second, c).replace(" ", self.rng.choice(["", " ", " "]))
            return self._calculated(setting, self.wording.say(self.rng, "arithmetic", sum=expression), expression)
        return self._arithmetic(setting, self._number(), self.rng.choice("+-***/"), self._number())

    def weather(self, setting: Setting) -> Exchange:
        city = self.wording.city(self.rng)
        question = self.wording.say(self.rng, "weather", city=city)
        name = next((name for name in tools.WEATHER if name in setting.tools), "get_weather")
        outcome = tools.weather_result(self.rng, self.wording, city)
        return self._round(setting, question, "the weather", name, {tools.WEATHER[name]: city}, outcome)

    def time(self, setting: Setting) -> Exchange:
        question = self.wording.say(self.rng, "time")
        return self._round(setting, question, "the time", "get_time", {}, tools.time_result(self.rng))

    def picture(self, _: Setting) -> Exchange:
        label = self.rng.choice(media.PICTURES)
        thing = f"{'an' if label.startswith('o') else 'a'} {label}"
        step = Step(plan="I look at the colour and the shape.", conclusion=f"I see {thing}.", answer=f"It is {thing}.")
        return self._with_media("image", "picture", label, step)

    def tone(self, _: Setting) -> Exchange:
        label = self.rng.choice(media.TONES)
        step = Step(
            plan="I check the pitch of the sound.",
            conclusion=f"I hear a {label} tone.",
            answer=f"It is a {label} tone.",
        )
        return self._with_media("audio", "tone", label, step)

    def summary(self, _: Setting) -> Exchange:
        source = self._earlier_step()
        question = SUMMARISE.format(thought=source.thought(brief=self.rng.random() < 0.3))
        step = Step(
            plan="The user wants the reasoning in short.", conclusion="I give its result.", answer=source.conclusion
        )
        return Exchange(question=[{"type": "text", "text": question}], steps=[step])

    def other(self, _: Setting) -> Exchange:
        return self._exchange(self.wording.say(self.rng, "other"), _UNKNOWN)

    def _number(self) -> float:
        whole = self.rng.randrange(1, 10 ** self.rng.choice([1, 2, 2, 2, 3, 3, 4, 5]))
        return whole + self.rng.choice([0.5, 0.25, 0.1]) if self.rng.random() < 0.05 else whole

    def _arithmetic(self, setting: Setting, a: float, sign: str, b: float) -> Exchange:
        expression = f"{a} {sign} {b}"
        form = self.rng.random()
        if form < 0.15:
            question = self.wording.say(self.rng, sign, a=str(a), b=str(b))
        elif form < 0.35:
            question = self.wording.say(self.rng, "arithmetic", sum=f"{a} {self.rng.choice(_SPOKEN[sign])} {b}")
        else:
            expression = expression.replace(" ", "") if form < 0.5 else expression
            question = self.wording.say(self.rng, "arithmetic", sum=expression)
        if "calculate" in setting.tools or sign not in "+-" or not (a in range(100) and b in range(100)):
            return self._calculated(setting, question, expression)
        direction = 1 if sign == "+" else -1
        total, ones = a + direction * b, b % 10
        stages = [f"{a} {sign} {b}", str(total)]
        if b > 10 and ones:
            stages[1:1] = [f"{a} {sign} {b - ones} {sign} {ones}", f"{total - direction * ones} {sign} {ones}"]
        working = " = ".join(stages) + "."
        plan = "This is a small sum. Tens first, then ones."
        return self._exchange(
            question, Step(plan=plan, conclusion=working, answer=f"The answer is {total}.", unthought=working)
        )

    def _calculated(self, setting: Setting, question: str, expression: str) -> Exchange:
        outcome = tools.calculator_result(self.rng, expression)
        return self._round(setting, question, "arithmetic", "calculate", {"expression": expression}, outcome)

    def _round(
        self, setting: Setting, question: str, topic: str, name: str, arguments: Json, outcome: tuple[Any, str]
    ) -> Exchange:
        if name not in setting.tools:
            return self._exchange(question, _NO_TOOL)
        result, answer = outcome
        if isinstance(result, dict) and self.rng.random() < 0.15:  # As the content of a tool message.
            result = json.dumps(result, ensure_ascii=False)
        call = {"name": name, "arguments": arguments}
        return self._exchange(
            question,
            Step(plan=f"The user asks about {topic}.", conclusion=f"I will call {name}.", call=call, result=result),
            Step(plan="The tool has a response for me.", conclusion="I will report it.", answer=answer),
        )

    def _with_media(self, kind: str, topic: str, label: str, step: Step) -> Exchange:
        # The label and seed stand for the picture or sound, which is made when the prompt is.
        parts: list[Json] = [{"type": kind, "label": label, "seed": self.rng.getrandbits(32)}]
        if self.rng.random() < 0.9:
            text = self.wording.say(self.rng, topic if self.rng.random() < 0.9 else "other")
            if kind == "audio" and self.rng.random() < 0.1:
                source, target = self.rng.choices(speech.LANGUAGES, k=2)
                text = self.rng.choice([speech.transcription(source), speech.translation(source, target)])
            parts.insert(self.rng.randrange(2), {"type": "text", "text": text})
        return Exchange(question=parts, steps=[step])

    def _exchange(self, question: str, *steps: Step) -> Exchange:
        if self.rng.random() < 0.05:
            question = f"{CARRIED_OVER.format(summary=self._earlier_step().conclusion)}\n\n{question}"
        return Exchange(question=[{"type": "text", "text": question}], steps=list(steps))

    def _earlier_step(self) -> Step:
        setting = Setting(tools=tools.declare(self.rng, self.wording) if self.rng.random() < 0.4 else {})
        return self.rng.choice(self.any_exchange(setting).steps)
