"""The conversation file: transformers' chat JSON, with a version and what it takes to read it back unchanged."""

import json

from playground.conversation.document import Conversation, Document, Json, Media, Message, RawPrompt

VERSION = 1
VERSION_KEY = "format_version"
# transformers' default is not ours, so the switch is always written. This says that nobody chose its value.
AUTOMATIC_KEY = "automatic_generation_prompt"


def save(document: Document) -> str:
    """The text of a conversation file."""
    return json.dumps({VERSION_KEY: VERSION} | as_saved(document), ensure_ascii=False, indent=2) + "\n"


def as_saved(document: Document) -> Json:
    """A document as the JSON data of a conversation file, without the format version."""
    if isinstance(document, RawPrompt):
        return document.plain()
    data = document.plain() | {"add_generation_prompt": document.asks_for_reply}
    data["messages"] = [_saved(message, document) for message in document.messages]
    return data | ({AUTOMATIC_KEY: True} if document.add_generation_prompt is None else {})


def typed_media(message: Message, conversation: Conversation) -> list[int]:
    """The indexes of the parts whose place a typed placeholder gives. The template would write a second one."""
    if conversation.sanitize_control_tokens or isinstance(message.content, str):
        return []
    kinds = {kind for kind in {part.type for part in message.media} if message.has_typed_placeholder(kind)}
    return [index for index, part in enumerate(message.content) if isinstance(part, Media) and part.type in kinds]


def _saved(message: Message, conversation: Conversation) -> Json:
    data = message.plain()
    if moved := typed_media(message, conversation):
        data["attachments"] = [data["content"][index] | {"position": index} for index in moved]
        data["content"] = [part for index, part in enumerate(data["content"]) if index not in moved]
    return data
