"""The conversation, typed. It is transformers' chat JSON, and keys that mean nothing here are kept."""

from collections.abc import Hashable, Iterator
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, RootModel, model_validator

from playground import limits, syntax
from playground.caching import cached_property
from playground.errors import PlaygroundError

Json = dict[str, Any]
MediaKind = Literal["image", "audio", "video"]
Budget = Literal[70, 140, 280, 560, 1120]  # The most soft tokens that a picture may take
BUDGETS: tuple[int, ...] = get_args(Budget)
IGNORED_LABEL = -100  # The label that transformers' loss skips
PLACEHOLDERS: dict[MediaKind, str] = {"image": syntax.IMAGE, "audio": syntax.AUDIO, "video": syntax.VIDEO}


class JsonModel(BaseModel):
    """An immutable piece of chat JSON. Keys that it does not know are kept."""

    model_config = ConfigDict(frozen=True, extra="allow", ignored_types=(cached_property,))

    def plain(self) -> dict[str, Any]:
        """This value as JSON data, without the keys that are unset."""
        return self.model_dump(exclude_none=True)

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        # Not `model_copy`, which neither validates nor forgets cached properties.
        return self.model_validate(self._items() | changes)

    def _items(self) -> dict[str, Any]:
        values = self.__dict__  # It also holds cached properties.
        return {name: values[name] for name in self.__pydantic_fields__} | (self.__pydantic_extra__ or {})


class Text(JsonModel):
    """A text part of a message's content."""

    type: Literal["text"] = "text"
    text: str


class Media(JsonModel):
    """A picture, a clip or a video in a message's content."""

    type: MediaKind
    url: str | None = None  # A data URL. Datasets often leave it out, and then only the placeholder is known.
    name: str | None = None

    @property
    def label(self) -> str:
        """What a message to the user calls it."""
        return self.name or f"The {self.type}"


ContentPart = Annotated[Text | Media, Field(discriminator="type")]


class Tool(RootModel[Json]):
    """A function that the model may call, in OpenAI's shape: `{"type": "function", "function": {"name": …}}`.

    `root` is its JSON exactly as written, because many templates print it whole, with its nulls and its order of keys.
    """

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="after")
    def _has_name(self) -> Self:
        match self.root:
            case {"function": {"name": str()}}:
                return self
        raise PlaygroundError('A tool must have the shape {"type": "function", "function": {"name": …}}.')

    @property
    def function(self) -> Json:
        """Its name, description and parameters."""
        function: Json = self.root["function"]
        return function

    @property
    def name(self) -> str:
        return str(self.function["name"])

    @property
    def parameters(self) -> Json:
        """The JSON Schema of its arguments. It is empty if the tool has none, or something other than an object."""
        schema = self.function.get("parameters")
        return schema if isinstance(schema, dict) else {}

    def with_function(self, function: Json) -> "Tool":
        return Tool(self.root | {"function": function})


class FunctionCall(JsonModel):
    """The name of the function that a model calls, and the arguments that it gives."""

    name: str
    arguments: dict[str, Any] = {}


class ToolCall(JsonModel):
    """One entry of a model message's `tool_calls`."""

    id: str | None = None
    type: str = "function"
    function: FunctionCall


class ToolResult(JsonModel):
    """One entry of `tool_responses`: a result that sits beside its call, and can be any JSON value."""

    name: str | None = None
    response: Any = None
    tool_call_id: str | None = None  # Templates ignore it here, and go by the name and the order.
    plain_text: bool | None = None  # No person typed it, so it may not spell control tokens.


class Message(JsonModel):
    """One message of a conversation. A model message can also hold a thought, calls and their results."""

    role: str
    content: str | list[ContentPart] = ""
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] | None = None
    tool_responses: list[ToolResult] | None = None
    tool_call_id: str | None = None
    name: str | None = None

    @property
    def parts(self) -> list[Text | Media]:
        """The content as a list of parts, even if it is one string."""
        return [Text(text=self.content)] if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        """All the text parts, joined."""
        if isinstance(self.content, str):
            return self.content
        return "".join(part.text for part in self.content if isinstance(part, Text))

    @property
    def media(self) -> list[Media]:
        return [] if isinstance(self.content, str) else [part for part in self.content if isinstance(part, Media)]

    @property
    def is_answer(self) -> bool:
        """Whether the model's turn is over, with no call waiting and no result left to read."""
        if self.role != "assistant":
            return False
        return bool(self.text.strip()) if self.tool_responses else not self.tool_calls

    @property
    def is_excluded(self) -> bool:
        """Whether it has `weight: 0`, with which a training row keeps an answer as context and does not train on it."""
        return (self.__pydantic_extra__ or {}).get("weight") == 0

    def has_typed_placeholder(self, kind: MediaKind) -> bool:
        """Whether typed placeholders, and not the order of the parts, say where this kind of media goes."""
        return PLACEHOLDERS[kind] in self.text

    def plain(self) -> dict[str, Any]:
        data = super().plain()
        for result in data.get("tool_responses", ()):
            result.setdefault("response", None)  # A null result is a value: templates print it.
        return data

    @cached_property
    def key(self) -> Hashable:
        """A cache key that is equal for equal messages. It is cheap, because it shares their strings."""
        return frozen({name: value for name, value in self._items().items() if value is not None})


class Conversation(JsonModel):
    """The messages, tools and switches that `apply_chat_template` takes."""

    messages: list[Message]
    tools: list[Tool] | None = None
    enable_thinking: bool | None = None
    preserve_thinking: bool | None = None
    sanitize_control_tokens: bool | None = None
    max_soft_tokens: Budget | None = None
    add_generation_prompt: bool | None = None

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        limits.refuse_above(len(self.messages), limits.MAX_MESSAGES, "messages")
        limits.refuse_above(len(self.tools or ()), limits.MAX_TOOLS, "tools")
        return self

    @property
    def asks_for_reply(self) -> bool:
        """The value of `add_generation_prompt`: as set, or else true unless the last message is a finished answer."""
        if self.add_generation_prompt is not None:
            return self.add_generation_prompt
        return not (self.messages and self.messages[-1].is_answer)

    @cached_property
    def tools_key(self) -> str:
        """A cache key that is equal for equal tools."""
        return repr([tool.root for tool in self.tools or ()])

    def plain(self) -> dict[str, Any]:
        rest = self.model_dump(exclude_none=True, exclude={"messages"})
        return {"messages": [message.plain() for message in self.messages]} | rest

    def with_message(self, index: int, *messages: Message) -> Self:
        """A copy in which `messages`, however many, stand in place of the one at `index`."""
        return self.replace(messages=[*self.messages[:index], *messages, *self.messages[index + 1 :]])


class RawPrompt(JsonModel):
    """A prompt that no template touches: its text, control tokens and all, or its IDs."""

    prompt: str | list[NonNegativeInt]
    # A training row says what is trained with a label for each ID, or with the character where its completion starts.
    labels: list[int] | None = None
    completion_start: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _labels_fit(self) -> Self:
        if self.labels is not None and (isinstance(self.prompt, str) or len(self.labels) != len(self.prompt)):
            raise PlaygroundError("`labels` needs a prompt of IDs, with one label for each.")
        return self

    @property
    def is_labelled(self) -> bool:
        """Whether it says itself which of its tokens are trained."""
        return self.labels is not None or self.completion_start is not None


Document = Conversation | RawPrompt


def frozen(value: Any) -> Hashable:
    """JSON data as a cache key in which 1, 1.0 and true differ."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, JsonModel):
        return frozen(value._items())
    if isinstance(value, dict):
        return (dict, *value, *map(frozen, value.values()))
    return (list, *map(frozen, value)) if isinstance(value, list) else (repr(value),)


def strings(value: Any) -> Iterator[str]:
    """Every string in JSON data, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from strings(item)
