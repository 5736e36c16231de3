"""A conversation's messages in the form that its template is given."""

from playground.checkpoint import Template
from playground.conversation import Conversation, Json, Message
from playground.conversation.saving import typed_media


def template_message(message: Message, conversation: Conversation, template: Template) -> Json:
    """A message as JSON, with only the type of each media part, and without parts whose placeholder is typed."""
    data = message.plain()
    if isinstance(message.content, str):
        return data
    if not template.takes_parts:
        return data | {"content": message.text}
    typed = typed_media(message, conversation)
    parts = [part for index, part in enumerate(data["content"]) if index not in typed]
    return data | {"content": [part if part["type"] == "text" else {"type": part["type"]} for part in parts]}


def fold_system(messages: list[Json], template: Template) -> list[Json]:
    """Put the system text at the head of the first user turn, as Google's guide does, if the template has no place."""
    match messages:
        case [{"role": "system", "content": str(system)}, {"role": "user", "content": str(text)} as user, *rest]:
            if not template.takes_system:
                return [user | {"content": f"{system}\n\n{text.lstrip()}"}, *rest]
    return messages
