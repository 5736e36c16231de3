"""What a reply has to do to pass."""

from dataclasses import dataclass
from typing import Any, Self

import regex

from playground import limits
from playground.chat.turn import Turn
from playground.checks import CallChecker
from playground.checks.arguments import declared_tools
from playground.checks.finding import listed, quoted
from playground.conversation import FunctionCall
from playground.errors import PlaygroundError

_FITS_SCHEMA = "fits-schema"
_PREFIXES = ("contains", "matches", "calls")


@dataclass(frozen=True)
class Expectation:
    """One of `TEXT` or `contains:TEXT`, `matches:PATTERN`, `calls:TOOL` and `fits-schema`."""

    kind: str
    value: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read an expectation as a person writes it. One that could never fail is refused."""
        limits.refuse_above(len(text), limits.MAX_EXPECTATION_CHARACTERS, "characters in an expectation")
        if text == _FITS_SCHEMA:
            return cls(text)
        prefix, colon, rest = text.partition(":")
        kind, value = (prefix, rest.removeprefix(" ")) if colon and prefix in _PREFIXES else ("contains", text)
        if not value.strip():
            raise PlaygroundError(f"The expectation {text!r} is empty, so it would check nothing.")
        if kind == "matches":
            _check_pattern(value)
        return cls(kind, value)

    @classmethod
    def all_of(cls, given: Any) -> list[Self]:
        """The expectations in a row's `expect` or in an argument: none, a text, a number, or a list of these."""
        items = [] if given is None else given if isinstance(given, list | tuple) else [given]
        if wrong := [each for each in items if type(each) not in (str, int, float)]:
            raise PlaygroundError(f"`expect` must be a text or a list of texts, and {wrong[0]!r:.60} is neither.")
        return [cls.parse(str(each)) for each in items]

    def failure(self, turn: Turn) -> str | None:
        """Why a finished turn does not meet it, if so. The thought never counts, and calls count in every round."""
        answer = turn.replies[-1].content
        called = [call.name for reply in turn.replies for call in reply.tool_calls]
        match self.kind:
            case "contains" if self.value not in answer:
                return f"The answer does not contain {quoted(self.value)}."
            case "contains" if not _stands_whole(self.value, answer):
                return f"The answer has {quoted(self.value)} only in a longer number."
            case "contains":
                return None
            case "matches":
                return _mismatch(self.value, answer)
            case "calls" if self.value not in called:
                return f"{self.value} was not called" + (f", only {listed(called)}." if called else ".")
            case "calls":
                return None
        return _misfit(turn)


def _stands_whole(text: str, answer: str) -> bool:
    """A number does not count inside a longer one, so neither 142 nor 42.5 contains 42."""
    before = r"(?<!\d\.?)" if text[0].isdigit() else ""
    after = r"(?!\.?\d)" if text[-1].isdigit() else ""
    return bool(regex.search(before + regex.escape(text) + after, answer))


def _check_pattern(pattern: str) -> None:
    repeats = 1  # Compiling writes a counted repeat out, so nested ones multiply.
    for count in regex.findall(r"\{\s*(\d{1,18})", pattern):
        repeats *= max(int(count), 1)
    limits.refuse_above(repeats, limits.MAX_PATTERN_REPEATS, "repeats in a pattern")
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, ValueError) as error:
        raise PlaygroundError(f"{quoted(pattern)} is not a regular expression: {error}.") from error


def _mismatch(pattern: str, answer: str) -> str | None:
    try:
        found = regex.search(pattern, answer, timeout=limits.PATTERN_SECONDS)
    except TimeoutError as error:
        raise PlaygroundError(f"Matching {quoted(pattern)} took too long. Write a simpler pattern.") from error
    return None if found else f"The answer does not match {quoted(pattern)}."


def _misfit(turn: Turn) -> str | None:
    if problems := [problem for reply in turn.replies for problem in reply.problems]:
        return f"Part of the reply is malformed: {problems[0].message}"
    if not (calls := [call for reply in turn.replies for call in reply.tool_calls]):
        return "No tool was called."
    checker = CallChecker(declared_tools(turn.rounds[0].prompt), turn.checkpoint)
    for name, arguments in calls:
        verdict = checker.check(FunctionCall(name=name, arguments=arguments))
        if verdict.unchecked:
            raise PlaygroundError(f"The call to {name} could not be checked. {verdict.unchecked}")
        if verdict.errors:
            return f"The call to {name} does not fit its schema: {'; '.join(verdict.errors)}"
    return None
