"""A whole conversation: its messages, its tools and its switches."""

from pydantic import ValidationError

from playground.conversation import Conversation, Json, saving
from playground.reading import tools, values
from playground.reading.chat import messages, saved
from playground.reading.chat.parts import MediaAccess
from playground.reading.fields import keep_unknown
from playground.reading.opened import ConversionLog

_KNOWN = frozenset(Conversation.model_fields)


def conversation_of(chat: Json, report: ConversionLog, media: MediaAccess) -> Conversation:
    """Convert what the template would refuse or misread, and validate the rest. `system` is a text to put first."""
    body = dict(chat)
    given = body["messages"]
    written = [saved.with_attachments(message) for message in given]
    body["messages"] = messages.normalised(written, report, media)
    if system := body.pop("system", None):
        body["messages"].insert(0, {"role": "system", "content": system})
    if "tools" in body:
        body["tools"] = tools.nested(body["tools"], report)
    report.locate(added_first=1 if system else 0)
    automatic = body.pop(saving.AUTOMATIC_KEY, False)
    conversation = _validated(keep_unknown(body, _KNOWN, "", report))
    if all(new is old for new, old in zip(written, given, strict=True)):  # A saved file has settled its placeholders.
        for number, message in enumerate(conversation.messages, 1):
            if saving.typed_media(message, conversation):
                otherwise = "transformers would write a second placeholder for each part."
                said = "The typed placeholders place its media."
                report.warn("typed-placeholder", said, otherwise, f"message {number}")
    if automatic:
        unset = conversation.replace(add_generation_prompt=None)
        return unset if unset.asks_for_reply == conversation.asks_for_reply else conversation
    return conversation


def _validated(body: Json) -> Conversation:
    try:
        return Conversation.model_validate(body)
    except ValidationError as error:
        # Of a union's complaints, the deepest is about the alternative that was meant.
        detail = max(error.errors(), key=lambda each: len(each["loc"]))
        path = tuple(step for step in detail["loc"] if isinstance(step, int) or step.isidentifier())
        cause = detail["msg"].replace("Input should be", "expected")
        raise values.error_at(values.place_of(path), f"{cause}, but got {values.shown(detail['input'])}.") from error
