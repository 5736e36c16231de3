"""Media by its former names, for modules that have yet to move to `Checkpoint.media`."""

from types import SimpleNamespace
from typing import Any

from playground.checkpoint.model import Checkpoint
from playground.conversation import MediaKind
from playground.conversation.document import BUDGETS as BUDGETS


def unsupported_reason(checkpoint: Checkpoint, kind: MediaKind) -> str | None:
    return checkpoint.media[kind].unsupported_reason


def of(checkpoint: Checkpoint) -> Any:
    markers = {kind: handler.markers for kind, handler in checkpoint.media.items()}
    return SimpleNamespace(markers=markers, **{str(kind): handler for kind, handler in checkpoint.media.items()})
