"""The one value that the screen, the exports and the engines all read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground import syntax
from playground.caching import cached_property
from playground.checkpoint import Checkpoint
from playground.checkpoint.vocabulary import Numbers
from playground.conversation import Document
from playground.prompt.media import Attachment
from playground.prompt.placeholders import Obstacle
from playground.prompt.tracing import FieldKind


class Author(IntEnum):
    """Who wrote a token."""

    TEMPLATE = 0
    USER = 1
    MODEL = 2
    TOOL = 3
    UNKNOWN = 4


class Field(NamedTuple):
    """Characters of the prompt that the template copied from the conversation."""

    message: int  # -1 for a tool's declaration
    kind: FieldKind
    start: int
    end: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Tokens:
    """A text and its tokens. Each array has one entry per token."""

    text: str
    ids: Numbers
    starts: Numbers  # Where each begins in `text`
    parts: Numbers  # syntax.Part
    authors: Numbers  # Author
    messages: Numbers  # The index of its message, or -1
    state: syntax.State  # The grammar's at the end, where a reply starts
    attachments: Sequence[Attachment] = ()  # In the order of their placeholders
    traced: bool = True  # False if the template rewrote some text, so that messages and authors are unknown

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, kw_only=True, eq=False)
class Block(Tokens):
    """The part of a prompt from one user message up to the next. Rendering keeps and reuses blocks.

    Its characters and messages are counted from its own start.
    """

    fields: Sequence[Field]
    message_count: int
    stream: syntax.Stream
    obstacles: Sequence[Obstacle]

    @cached_property
    def well_formed(self) -> bool:
        """Whether the grammar read it without a problem, and it leaves no turn or thought open."""
        return not self.stream.problems and self.state == syntax.START


@dataclass(frozen=True, kw_only=True, eq=False)
class Prompt(Tokens):
    """Exactly what a model gets: the text and IDs of a document, its media, and where each token came from.

    `render` makes one. The page, the exports and the engines all read it.
    """

    document: Document
    checkpoint: Checkpoint
    blocks: Sequence[Block]
    obstacles: Sequence[str] = ()  # Why this cannot be run

    @cached_property
    def fields(self) -> list[Field]:
        """Where the conversation's texts stand in `text`."""
        fields, offset, first = [], 0, 0
        for block in self.blocks:
            for message, kind, start, end in block.fields:
                fields.append(Field(message + first if message >= 0 else -1, kind, start + offset, end + offset))
            offset, first = offset + len(block.text), first + block.message_count
        return fields

    @cached_property
    def stream(self) -> syntax.Stream:
        """The grammar's reading, with positions in `text`."""
        if len(self.blocks) == 1:
            return self.blocks[0].stream
        return syntax.read(pieces(self.text, self.starts, self.checkpoint.is_control[self.ids]))

    @cached_property
    def typed(self) -> Numbers:
        """The positions of control tokens that were spelt in the conversation's own text."""
        by_hand = (self.authors != Author.TEMPLATE.value) & (self.authors != Author.UNKNOWN.value)
        return np.flatnonzero(self.checkpoint.is_control[self.ids] & by_hand).astype(np.int32)

    def placed_blocks(self) -> Iterator[tuple[int, Block]]:
        """Each block, after the character of `text` at which it starts."""
        return zip(accumulate((len(block.text) for block in self.blocks), initial=0), self.blocks, strict=False)

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The range of tokens that a range of characters touches."""
        holder = max(int(np.searchsorted(self.starts, start, "right")) - 1, 0)
        first = int(np.searchsorted(self.starts, self.starts[holder])) if len(self) else 0
        return first, int(np.searchsorted(self.starts, end))


def pieces(text: str, starts: Numbers, is_control: NDArray[np.bool_]) -> Iterator[syntax.Piece]:
    """The control tokens of an encoded text, and what lies between them."""
    (controls,) = is_control.nonzero()
    ends = starts[1:][controls[controls < len(starts) - 1]].tolist()
    done = 0
    for start, end in zip(starts[controls].tolist(), [*ends, len(text)], strict=False):
        if start > done:
            yield syntax.Piece(text[done:start], False)
        yield syntax.Piece(text[start:end], True)
        done = end
    if done < len(text):
        yield syntax.Piece(text[done:], False)
