"""A message as the page edits it.

JSON that a person can edit is held as text. It may be half typed, and a browser would turn 1.0 into 1 and round large
integers, which changes tokens. Each `rest` holds the keys that the editor has no field for.
"""

import json
from contextlib import suppress
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, field_validator

from playground.caching import cached_property
from playground.conversation import FunctionCall, Json, Media, Message, Text, ToolCall, ToolResult, unanswered_calls
from playground.conversation.document import ContentPart
from playground.conversation.media.data_urls import digest
from playground.errors import PlaygroundError
from playground.reading import values
from playground.reading.opened import ConversionLog


class FrozenModel(BaseModel):
    """A model that never changes, so it may cache what it computes."""

    model_config = ConfigDict(frozen=True, ignored_types=(cached_property,))

    def replace(self, **changes: Any) -> Self:
        """A changed copy. Unlike `model_copy`, it validates and leaves cached properties behind."""
        return self.model_validate({name: getattr(self, name) for name in type(self).model_fields} | changes)


class EditableCall(FrozenModel):
    """A tool call, with its arguments as text."""

    name: str = ""
    arguments: str = "{}"
    id: str | None = None
    rest: str = "{}"

    @field_validator("arguments", mode="before")
    @classmethod
    def _as_text(cls, arguments: Any) -> Any:
        return json_text(arguments) if isinstance(arguments, dict) else arguments

    @classmethod
    def of(cls, call: ToolCall) -> Self:
        rest = call.model_dump(exclude={"id": True, "function": {"name", "arguments"}}, exclude_defaults=True)
        if not rest["function"]:
            del rest["function"]
        function = call.function
        return cls(name=function.name, arguments=json_text(function.arguments), id=call.id, rest=json_text(rest, 2))

    def tool_call(self) -> ToolCall:
        name = self.name or "a call"
        rest = parse_object(self.rest, f"the other keys of {name}")
        function = values.expect(rest.get("function", {}), dict, f"the function of {name}")
        edited = {"name": self.name, "arguments": parse_object(self.arguments, f"the arguments of {name}")}
        return ToolCall.model_validate(rest | {"id": self.id, "function": FunctionCall(**function | edited)})


class EditableResult(FrozenModel):
    """A tool's result, with its value as text: JSON, or else a string. While that is blank, there is no result yet."""

    name: str | None = None
    text: str = ""
    plain_text: bool | None = None
    rest: str = "{}"

    @classmethod
    def of(cls, result: ToolResult) -> Self:
        value = result.response
        needs_no_quotes = isinstance(value, str) and value.strip() and values.decoded(value) == value
        rest = result.model_dump(exclude={"name", "response", "plain_text"}, exclude_defaults=True)
        text = value if needs_no_quotes else json_text(value)
        return cls(name=result.name, text=text, plain_text=result.plain_text, rest=json_text(rest, 2))

    def tool_result(self) -> ToolResult:
        edited = {"name": self.name, "response": values.decoded(self.text), "plain_text": self.plain_text}
        return ToolResult.model_validate(parse_object(self.rest, "the other keys of a result") | edited)


class Malformed(FrozenModel):
    """Part of a reply that could not be read. It stays with its message, but reaches no prompt."""

    code: str
    message: str
    raw: str
    position: int
    repair: EditableCall | str | None = None


_MALFORMED_LIST = TypeAdapter(list[Malformed])


class Card(FrozenModel):
    """One message in the editor."""

    key: str | None = Field(default=None, exclude=True, max_length=100)  # The browser's name for this very state of it
    role: str = "user"
    parts: list[ContentPart] = []
    as_list: bool = False  # Templates can treat a list of one text differently from that text.
    thought: str = ""
    calls: list[EditableCall] = []
    results: list[EditableResult] = []
    malformed: list[Malformed] = []
    rest: str = "{}"

    @classmethod
    def of(cls, message: Message) -> Self:
        """The card of a message."""
        edited = {"role", "content", "reasoning_content", "tool_calls", "tool_responses"}
        rest = message.model_dump(exclude_none=True, exclude=edited)
        malformed: list[Malformed] = []
        with suppress(KeyError, ValidationError):  # Another program's key of that name stays as it is.
            malformed = _MALFORMED_LIST.validate_python(rest["malformed"])
            del rest["malformed"]
        return cls(
            role=message.role,
            parts=message.parts,
            as_list=isinstance(message.content, list) and not message.media,
            thought=message.reasoning_content or "",
            calls=[EditableCall.of(call) for call in message.tool_calls or ()],
            results=[EditableResult.of(result) for result in message.tool_responses or ()],
            malformed=malformed,
            rest=json_text(rest, 2),
        )

    @property
    def is_blank(self) -> bool:
        return not any(isinstance(part, Media) or part.text.strip() for part in self.parts)

    def asking_for_results(self) -> Self:
        """The card with a blank result to fill in for each unanswered call, unless it has those already."""
        if len(self.results) >= len(self.calls) or not (waiting := unanswered_calls(self.message)):
            return self
        given = [result for result in self.results if result.text.strip()]
        return self.replace(key=None, results=[*given, *(EditableResult(name=call.function.name) for call in waiting)])

    @cached_property
    def fingerprint(self) -> str:
        """Differs after any edit. A file counts by its name alone, since it can be huge."""
        return fingerprint(self.model_dump_json(exclude={"parts": {"__all__": {"url"}}}))

    def with_broken_calls_aside(self) -> Self:
        """The card with each call that is not valid JSON kept as malformed text, from which it can be restored."""
        calls, malformed = [], list(self.malformed)
        for call in self.calls:
            try:
                call.tool_call()
                calls.append(call)
            except PlaygroundError as error:
                raw = f"{call.name} {call.arguments}"
                malformed.append(Malformed(code="half-typed", message=str(error), raw=raw, position=0, repair=call))
        return self.replace(calls=calls, malformed=malformed)

    @cached_property
    def message(self) -> Message:
        """The message that the card stands for. Raises `PlaygroundError` if some of its JSON is not valid."""
        parts = [part for part in self.parts if isinstance(part, Media) or part.text or self.as_list]
        is_string = not self.as_list and len(parts) <= 1 and all(isinstance(part, Text) for part in parts)
        edited = {
            "role": self.role,
            "content": "".join(part.text for part in parts if isinstance(part, Text)) if is_string else parts,
            "reasoning_content": self.thought or None,
            "tool_calls": [call.tool_call() for call in self.calls] or None,
            "tool_responses": [result.tool_result() for result in self.results if result.text.strip()] or None,
        }
        if self.malformed:
            edited["malformed"] = _MALFORMED_LIST.dump_python(self.malformed, exclude={"__all__": {"repair": {"rest"}}})
        return Message.model_validate(parse_object(self.rest, "the other keys of a message") | edited)


def fingerprint(text: str) -> str:
    """A short name that differs whenever `text` does."""
    return digest(text)[:24]


def json_text(value: Any, indent: int | None = None) -> str:
    """`value` as JSON for a person to edit."""
    return json.dumps(value, ensure_ascii=False, indent=indent)


def parse(text: str, place: str) -> Any:
    """The value of JSON that a person typed. An error names `place`."""
    return values.parse(text, ConversionLog(), place=place)


def parse_object(text: str, place: str) -> Json:
    """The JSON object that a person typed, where nothing at all counts as an empty one."""
    return {} if text.strip() in ("", "{}") else values.expect(parse(text, place), dict, place)
