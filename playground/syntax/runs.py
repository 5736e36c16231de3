"""A run is a control token, or none, with the pieces that belong to it. The grammar has one open at a time."""

from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from playground.syntax import tokens as t
from playground.syntax.nodes import BlockNode, CallNode, DeclarationNode, ResultNode
from playground.syntax.tokens import Piece


class BlockSyntax(NamedTuple):
    """How one kind of block is closed and begins (`word`), what messages call it, and its class of node."""

    closer: str
    word: str
    noun: str
    node: type[BlockNode]


class MediaSyntax(NamedTuple):
    """The placeholders that may follow a media token, and the closer that must, if any."""

    kind: Literal["image", "audio", "video"]
    placeholders: tuple[str, ...]
    closer: str | None


BLOCKS = {
    t.TOOL_OPEN: BlockSyntax(t.TOOL_CLOSE, "declaration", "declaration", DeclarationNode),
    t.CALL_OPEN: BlockSyntax(t.CALL_CLOSE, "call", "call", CallNode),
    t.RESULT_OPEN: BlockSyntax(t.RESULT_CLOSE, "response", "result", ResultNode),
}
MEDIA = {
    t.IMAGE_OPEN: MediaSyntax("image", (t.IMAGE, t.VIDEO), t.IMAGE_CLOSE),
    t.AUDIO_OPEN: MediaSyntax("audio", (t.AUDIO,), t.AUDIO_CLOSE),
    t.START_OF_IMAGE: MediaSyntax("image", (t.IMAGE_SOFT_TOKEN,), t.END_OF_IMAGE),
    t.IMAGE: MediaSyntax("image", (t.IMAGE,), None),
    t.AUDIO: MediaSyntax("audio", (t.AUDIO,), None),
    t.VIDEO: MediaSyntax("video", (t.VIDEO,), None),
    t.IMAGE_SOFT_TOKEN: MediaSyntax("image", (t.IMAGE_SOFT_TOKEN,), None),
}


@dataclass(slots=True)
class TokenRun:
    """An opener, or none, and the pieces that have come since."""

    opener: str = ""
    pieces: list[Piece] = field(default_factory=list)
    in_string: bool = False
    _words: list[str] = field(default_factory=list)
    _last: str = ""  # the last character that is not white space

    def add(self, piece: Piece) -> None:
        """Append a piece, and note whether it starts or ends a string."""
        self.pieces.append(piece)
        if not piece.control:
            self._words.append(piece.text)
        elif piece.text == t.QUOTE:
            # A delimiter opens a string only where a key or value can begin, so one slip does not flip all the rest.
            self.in_string = not self.in_string and self._last in ("{", "[", ",", ":", "=")
        self._last = piece.text.rstrip()[-1:] or self._last

    def words(self) -> str:
        """The text without its control tokens."""
        self._words = ["".join(self._words)]
        return self._words[0]

    def merged(self) -> list[Piece]:
        """The pieces as they would be had the text not been split."""
        merged: list[Piece] = []
        for control, group in groupby(self.pieces, key=attrgetter("control")):
            pieces = list(group)
            merged += pieces if control or len(pieces) == 1 else [Piece("".join(text for text, _ in pieces), False)]
        return merged
