"""The typed conversation, its media, and the file that it is saved in."""

from playground.conversation.document import (
    IGNORED_LABEL,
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
    Tool,
    ToolCall,
    ToolResult,
)
from playground.conversation.pairing import pair_results, steps, unanswered_calls
from playground.conversation.roles import SYSTEM_ROLES, standard_role, turn_role
from playground.conversation.saving import save

__all__ = [
    "IGNORED_LABEL",
    "PLACEHOLDERS",
    "SYSTEM_ROLES",
    "Conversation",
    "Document",
    "FunctionCall",
    "Json",
    "Media",
    "MediaKind",
    "Message",
    "RawPrompt",
    "Text",
    "Tool",
    "ToolCall",
    "ToolResult",
    "pair_results",
    "save",
    "standard_role",
    "steps",
    "turn_role",
    "unanswered_calls",
]
