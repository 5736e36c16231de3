"""A message as the page edits it.

JSON that a person can edit is held as text. It may be half typed, and a browser would turn 1.0 into 1 and round large
integers, which changes tokens.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, field_validator

from playground.conversation import FunctionCall, Media, Message, Text, ToolCall, ToolResult
from playground.conversation.document import ContentPart
from playground.errors import PlaygroundError
from playground.reading import values
from playground.reading.opened import ConversionLog


class Form(BaseModel):
    model_config = ConfigDict(frozen=True)


class CallForm(Form):
    name: str = ""
    arguments: str = "{}"
    id: str | None = None

    @field_validator("arguments", mode="before")
    @classmethod
    def _as_text(cls, arguments: Any) -> Any:
        return as_text(arguments) if isinstance(arguments, dict) else arguments

    def call(self) -> ToolCall:
        arguments = parse_object(self.arguments.strip() or "{}", f"the arguments of {self.name or 'a call'}")
        return ToolCall(id=self.id, function=FunctionCall(name=self.name, arguments=arguments))


class ResultForm(Form):
    name: str | None = None
    text: str = ""  # JSON, or else a string. While it is empty, the call is unanswered.
    plain_text: bool | None = None

    @classmethod
    def of(cls, result: ToolResult) -> "ResultForm":
        value = result.response
        bare = isinstance(value, str) and value.strip() and value_of(value) == value
        return cls(name=result.name, text=value if bare else as_text(value), plain_text=result.plain_text)

    def result(self) -> ToolResult:
        return ToolResult(name=self.name, response=value_of(self.text), plain_text=self.plain_text)


class Malformed(Form):
    """Part of a reply that could not be read. It stays with its message, but reaches no prompt."""

    code: str
    message: str
    raw: str
    position: int
    repair: CallForm | str | None = None


class Card(Form):
    key: str | None = Field(default=None, exclude=True)  # The browser's name for this very state of the card
    role: str = "user"
    parts: list[ContentPart] = []
    as_list: bool = False  # Templates can treat a list of one text differently from that text.
    thought: str = ""
    calls: list[CallForm] = []
    results: list[ResultForm] = []
    malformed: list[Malformed] = []
    rest: str = "{}"  # The message's other keys

    @classmethod
    def of(cls, message: Message, waiting: Sequence[FunctionCall] = ()) -> "Card":
        """Each call that is `waiting` gets an empty field for its result."""
        calls = [
            CallForm(name=call.function.name, arguments=as_text(call.function.arguments), id=call.id)
            for call in message.tool_calls or ()
        ]
        rest = message.model_dump(exclude_none=True, exclude=set(_EDITED))
        malformed: list[Malformed] = []
        with suppress(KeyError, ValidationError):  # Another program's key of that name stays as it is.
            malformed = TypeAdapter(list[Malformed]).validate_python(rest["malformed"])
            del rest["malformed"]
        return cls(
            role=message.role,
            parts=message.parts,
            as_list=isinstance(message.content, list) and not message.media,
            thought=message.reasoning_content or "",
            calls=calls,
            results=[
                *map(ResultForm.of, message.tool_responses or ()),
                *(ResultForm(name=each.name) for each in waiting),
            ],
            malformed=malformed,
            rest=json.dumps(rest),
        )

    @property
    def is_blank(self) -> bool:
        return not any(isinstance(part, Media) or part.text.strip() for part in self.parts)

    @cached_property
    def message(self) -> Message:
        parts = [part for part in self.parts if isinstance(part, Media) or part.text or self.as_list]
        plain = not self.as_list and len(parts) <= 1 and all(isinstance(part, Text) for part in parts)
        edited = {
            "role": self.role,
            "content": "".join(part.text for part in parts if isinstance(part, Text)) if plain else parts,
            "reasoning_content": self.thought or None,
            "tool_calls": [form.call() for form in self.calls] or None,
            "tool_responses": [form.result() for form in self.results if form.text.strip()] or None,
        }
        malformed = {"malformed": [each.model_dump() for each in self.malformed]} if self.malformed else {}
        return Message.model_validate(parse_object(self.rest, "a message") | edited | malformed)


_EDITED = ("role", "content", "reasoning_content", "tool_calls", "tool_responses")


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def as_text(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def parse(text: str, place: str) -> Any:
    return values.parse(text, ConversionLog(), place=place)


def parse_object(text: str, place: str) -> dict[str, Any]:
    return values.expect(parse(text, place), dict, place)


def value_of(text: str) -> Any:
    try:
        return parse(text, "")
    except PlaygroundError:
        return text
