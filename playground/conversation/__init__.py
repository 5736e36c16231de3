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
from playground.conversation.opened import Conversion, Opened
from playground.conversation.reading import Row, read, rows
from playground.conversation.saving import save
from playground.conversation.tools import read_tools

__all__ = [
    "PLACEHOLDERS",
    "Conversation",
    "Conversion",
    "Document",
    "Function",
    "Media",
    "MediaKind",
    "Message",
    "Opened",
    "RawPrompt",
    "Row",
    "Text",
    "ToolCall",
    "ToolResponse",
    "read",
    "read_tools",
    "rows",
    "save",
]
