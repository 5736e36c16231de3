"""What a format finds in an input, and how that becomes an `Opened`."""

from dataclasses import dataclass, field, replace
from typing import Any

from playground import limits
from playground.conversation import Conversation, Document, FunctionCall, Json, Message, RawPrompt, ToolCall
from playground.reading import privacy, values
from playground.reading.chat.conversation import conversation_of
from playground.reading.chat.parts import MediaAccess
from playground.reading.opened import ConversionLog, Kind, Opened
from playground.reading.reply import RecordedReply

_SAMPLE = Conversation(messages=[Message(role="user", content="Hello.")])


@dataclass(kw_only=True)
class Contents:
    """A format fills in what its input holds, and leaves the tidying of messages, tools and media to `opened`."""

    chat: Json | None = None  # `messages`, and perhaps `tools` and the template's switches
    prompt: Any = None  # A raw prompt: text, or a list of IDs
    request: Json = field(default_factory=dict)
    logged_prompt: Any = None
    logged_text: str | None = None
    reply: RecordedReply | None = None
    template: str | None = None
    kind: Kind | None = None  # Set only where it differs from the format's own
    format: str = ""  # Likewise
    # For a training row
    labels: list[int] | None = None
    completion_start: int | None = None  # In the characters of `prompt`
    completion_size: int | None = None  # How many of the last messages are its completion, not counting results
    rejected: "Contents | None" = None
    has_media_columns: bool = False
    used_keys: frozenset[str] = frozenset()

    def opened(self, report: ConversionLog, media: MediaAccess) -> Opened:
        """Validate the document, and add all that was reported."""
        kind: Kind = self.kind or "conversation"
        if self.reply and (self.chat is not None or self.prompt is not None):
            kind = "exchange"
        if kind == "request" and report.in_dataset and self.chat is not None and not self.request:
            kind = "conversation"  # An API's shape of messages, with no model and no setting, is a training row.
        report.for_server = kind in ("request", "exchange")
        media = media._replace(must_exist=False) if self.has_media_columns else media
        document = self._document(report, media)
        rejected = replace(self.rejected.opened(report, media), conversions=()) if self.rejected else None
        request = privacy.without_credentials(self.request, report)
        return Opened(
            document=document,
            kind=kind,
            format=self.format,
            conversions=report.conversions(),
            request=request,
            logged_prompt=self.logged_prompt,
            logged_text=self.logged_text,
            reply=self.reply,
            template=self.template,
            in_dataset=report.in_dataset,
            prompt_size=self._prompt_size(document),
            rejected=rejected,
            used_keys=self.used_keys,
            own_shape=report.own_shape,
        )

    def _prompt_size(self, document: Document) -> int | None:
        """Tidying can move results onto their calls, so the other messages are counted, from the end."""
        if self.completion_size is None or not isinstance(document, Conversation):
            return None
        others = [index for index, message in enumerate(document.messages) if message.role != "tool"]
        return others[-self.completion_size] if self.completion_size else len(document.messages)

    def _document(self, report: ConversionLog, media: MediaAccess) -> Document:
        if self.chat is not None:
            return conversation_of(self.chat, report, media)
        if self.prompt is not None:
            prompt = text_or_ids(self.prompt, "prompt")
            return RawPrompt(prompt=prompt, labels=self.labels, completion_start=self.completion_start)
        if not (reply := self.reply):
            return _SAMPLE
        if raw := reply.ids or reply.text:
            return RawPrompt(prompt=text_or_ids(raw, "the reply"))
        calls = [
            ToolCall(function=FunctionCall(name=name, arguments=arguments)) for name, arguments in reply.tool_calls
        ]
        said = Message(
            role="assistant", content=reply.content, reasoning_content=reply.thought, tool_calls=calls or None
        )
        return Conversation(messages=[said])


def text_or_ids(value: Any, place: str) -> str | list[int]:
    """`value`, checked to be a text or a list of IDs within the limits. A batch of one stands for its item."""
    match value:
        case str():
            limits.refuse_above(len(value), limits.MAX_CHARACTERS, "characters")
            return value
        case [str() | list() as only]:
            return text_or_ids(only, place)
        case list():
            return ids_of(value, place)
    raise values.error_at(place, f"expected text or a list of IDs, but got {values.shown(value)}.")


def ids_of(value: Any, place: str) -> list[int]:
    """`value`, checked to be a list of IDs, or of tokens that each have an `id`."""
    limits.refuse_above(len(values.expect(value, list, place)), limits.MAX_TOKENS, "tokens")
    ids: list[Any] = [each.get("id") if isinstance(each, dict) else each for each in value]
    for number, each in enumerate(ids, 1):
        if type(each) is not int or each < 0:
            cause = f"an ID is a whole number from 0 up, but this is {values.shown(each)}."
            raise values.error_at(f"{place}, item {number}", cause)
    return ids
