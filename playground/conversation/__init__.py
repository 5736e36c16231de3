"""The typed document, and reading and writing it."""

from playground.conversation.document import (
    PLACEHOLDERS,
    Conversation,
    Document,
    Function,
    Media,
    MediaKind,
    Message,
    RawPrompt,
    Text,
    ToolCall,
    ToolResponse,
)

__all__ = [
    "PLACEHOLDERS",
    "Conversation",
    "Document",
    "Function",
    "Media",
    "MediaKind",
    "Message",
    "RawPrompt",
    "Text",
    "ToolCall",
    "ToolResponse",
]
