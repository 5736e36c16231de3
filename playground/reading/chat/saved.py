"""What only the playground's own conversation file has: a format version, and attachments."""

from typing import Any

from playground.conversation import PLACEHOLDERS, Json
from playground.conversation.saving import VERSION, VERSION_KEY
from playground.errors import PlaygroundError
from playground.reading.values import expect


def with_attachments(message: Any) -> Any:
    """The message with its `attachments` back among its parts. Other programs' use of that key is left alone."""
    match message:
        case {
            "attachments": [{"type": str(kind)}, *_] as attachments,
            "content": str() | list() as content,
        } if kind in PLACEHOLDERS:
            parts = [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
            for attachment in attachments:
                part = dict(expect(attachment, dict, "attachments"))
                position = expect(part.pop("position", len(parts)), int, "attachments, position")
                parts.insert(min(abs(position), len(parts)), part)
            return {key: value for key, value in message.items() if key != "attachments"} | {"content": parts}
    return message


def check_version(body: Json) -> None:
    """Remove the format version from a file, and refuse one that is newer than this playground."""
    version = expect(body.pop(VERSION_KEY, VERSION), int, VERSION_KEY)
    if version > VERSION:
        raise PlaygroundError(
            f"This file has format version {version}, and this playground reads up to {VERSION}. Upgrade it."
        )
