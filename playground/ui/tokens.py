"""Tokens as the browser gets them. static/chips.js reads the same bits."""

import base64
import secrets
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checkpoint.vocabulary import Numbers
from playground.conversation import Conversation, Media
from playground.prompt import Prompt
from playground.prompt.media import Attachment

AUTHOR_SHIFT, MESSAGE_SHIFT = 3, 12  # The part takes the lowest bits.
TYPED, TRAINED, REWRITTEN, FORCED, GIVEN, MISLABELLED = (1 << bit for bit in range(6, 12))

_SOFT = (syntax.IMAGE, syntax.AUDIO, syntax.VIDEO, syntax.IMAGE_SOFT_TOKEN)

Label = tuple[str, str]  # A token's text, and its kind: "text", "bytes", "control" or "soft"


class MediaTokens(BaseModel):
    """Where the soft tokens of one picture or clip are. `medium` is its index among its message's media."""

    message: int
    medium: int
    start: int
    count: int


class PackedTokens(BaseModel):
    """A prompt's tokens. `ids` and `marks` are base64 of 32-bit little-endian numbers, one for each token."""

    version: str = Field(default_factory=lambda: secrets.token_hex(6))
    ids: str
    marks: str
    labels: dict[int, Label]
    text: str | None
    length: int
    traced: bool  # Whether it is known who wrote each token
    attachments: list[MediaTokens]

    @classmethod
    def of(cls, prompt: Prompt, marks: Numbers, window: slice = slice(None), **fields: Any) -> Self:
        """Pack the tokens in `window`. `fields` are the others of this class or a subclass."""
        return cls(
            ids=_base64(prompt.ids[window]),
            marks=_base64(marks[window]),
            labels=labels(prompt.checkpoint, prompt.ids[window].tolist()),
            length=len(prompt),
            traced=prompt.traced,
            attachments=[_media_tokens(prompt, each) for each in prompt.attachments],
            **fields,
        )


def marks_of(prompt: Prompt) -> Numbers:
    """For each token, one number that holds its part, author, message and flags."""
    marks = prompt.parts | prompt.authors << AUTHOR_SHIFT | (prompt.messages + 1) << MESSAGE_SHIFT
    marks[prompt.typed] |= TYPED
    return marks.astype(np.int32, copy=False)


def label(checkpoint: Checkpoint, token: int) -> Label:
    """How a token is shown."""
    known = checkpoint.derived(_known_labels)
    if token not in known:
        text = checkpoint.vocabulary.label(token)
        if checkpoint.controls.get(text) == token:
            known[token] = text, "soft" if text in _SOFT else "control"
        else:
            known[token] = text, "bytes" if checkpoint.vocabulary.is_bytes(token) else "text"
    return known[token]


def labels(checkpoint: Checkpoint, ids: Iterable[int]) -> dict[int, Label]:
    """The label of each distinct ID."""
    known = checkpoint.derived(_known_labels)
    return {token: known.get(token) or label(checkpoint, token) for token in set(ids)}


def _known_labels(checkpoint: Checkpoint) -> dict[int, Label]:
    return {}


def _media_tokens(prompt: Prompt, attachment: Attachment) -> MediaTokens:
    assert isinstance(prompt.document, Conversation)
    # The index among the parts will not do, since the page's cards also have empty texts.
    earlier_parts = prompt.document.messages[attachment.message].parts[: attachment.part]
    medium = sum(isinstance(part, Media) for part in earlier_parts)
    return MediaTokens(message=attachment.message, medium=medium, start=attachment.start, count=attachment.count)


def _base64(numbers: Numbers) -> str:
    return base64.b64encode(numbers.astype("<i4").tobytes()).decode()
