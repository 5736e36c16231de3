"""The typed conversation, its media, and the file that it is saved in."""

from playground.conversation.document import (
    PLACEHOLDERS,
    Conversation,
    Document,
    FunctionCall,
    Json,
    Media,
    MediaKind,
    Message,
    RawPrompt,
    Text,
    ToolCall,
    ToolResult,
)
from playground.conversation.saving import save

__all__ = [
    "PLACEHOLDERS",
    "Conversation",
    "Document",
    "FunctionCall",
    "Json",
    "Media",
    "MediaKind",
    "Message",
    "RawPrompt",
    "Text",
    "ToolCall",
    "ToolResult",
    "save",
]
