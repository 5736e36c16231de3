"""Tokens as the browser gets them. static/chips.js reads the same bits."""

import base64
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checkpoint.vocabulary import Numbers
from playground.conversation import Conversation, Media
from playground.prompt import Prompt
from playground.prompt.media import Attachment

AUTHOR_SHIFT, MESSAGE_SHIFT = 3, 12  # The part takes the lowest bits.
TYPED, TRAINED, REWRITTEN, FORCED, GIVEN = (1 << bit for bit in range(6, 11))

_SOFT = (syntax.IMAGE, syntax.AUDIO, syntax.VIDEO, syntax.IMAGE_SOFT_TOKEN)


def marks_of(prompt: Prompt) -> Numbers:
    marks = prompt.parts | prompt.authors << AUTHOR_SHIFT | (prompt.messages + 1) << MESSAGE_SHIFT
    marks[prompt.typed] |= TYPED
    return marks.astype(np.int32, copy=False)


@lru_cache(maxsize=100_000)
def label(checkpoint: Checkpoint, token: int) -> tuple[str, str]:
    text = checkpoint.vocabulary.label(token)
    if checkpoint.controls.get(text) == token:
        return text, "soft" if text in _SOFT else "control"
    return text, "bytes" if checkpoint.vocabulary.is_bytes(token) else "text"


def labels(checkpoint: Checkpoint, ids: Iterable[int]) -> dict[int, tuple[str, str]]:
    return {token: label(checkpoint, token) for token in set(ids)}


def packed(prompt: Prompt, marks: Numbers, window: slice = slice(None)) -> dict[str, Any]:
    """The prompt, with only the tokens in `window`."""
    return {
        "ids": _base64(prompt.ids[window]),
        "marks": _base64(marks[window]),
        "labels": labels(prompt.checkpoint, prompt.ids[window].tolist()),
        "length": len(prompt),
        "traced": prompt.traced,
        "attachments": [
            {"message": each.message, "medium": _medium(prompt, each), "start": each.start, "count": each.count}
            for each in prompt.attachments
        ],
    }


def _medium(prompt: Prompt, attachment: Attachment) -> int:
    """Its index among its message's media. That among the parts will not do: the page also has empty texts."""
    assert isinstance(prompt.document, Conversation)
    return sum(
        isinstance(part, Media) for part in prompt.document.messages[attachment.message].parts[: attachment.part]
    )


def _base64(numbers: Numbers) -> str:
    return base64.b64encode(numbers.astype("<i4").tobytes()).decode()
