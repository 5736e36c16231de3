"""What the grammar makes of a stream. Positions are character offsets into the joined pieces."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from playground.syntax.tokens import THINK, Format, Part, Piece


class Call(NamedTuple):
    """A tool's name and the arguments for it."""

    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True, kw_only=True, slots=True)
class State:
    """Where a stream stands. The default is the start of a prompt."""

    role: str | None = None
    in_thought: bool = False
    # The last two are set only when a prompt ends in something that the model is to continue.
    mid_text: bool = False
    open_call: tuple[Piece, ...] = ()


START = State()


@dataclass(frozen=True, kw_only=True, slots=True)
class Problem:
    """Something in a stream that breaks the format."""

    code: str
    message: str
    start: int
    end: int
    raw: str  # the text from start to end
    position: int  # where in that text it goes wrong, as an offset into the stream
    harmless: bool = False  # a reply can still be read in full
    repair: Call | str | None = None  # the call that was plainly meant, or the text if it is plainly prose


@dataclass(frozen=True, kw_only=True, slots=True)
class Node:
    """A range of a stream's characters that the grammar read as one thing, in the turn of `role`."""

    start: int
    end: int
    role: str | None
    part: Part


@dataclass(frozen=True, kw_only=True, slots=True)
class TurnOpenNode(Node):
    """The opener, the role and its newline."""

    token: str


@dataclass(frozen=True, kw_only=True, slots=True)
class TurnCloseNode(Node):
    """The closer and its newline."""

    token: str


@dataclass(frozen=True, kw_only=True, slots=True)
class TextNode(Node):
    """Ordinary text."""

    text: str


@dataclass(frozen=True, kw_only=True, slots=True)
class ThoughtNode(Node):
    """A channel, or the stretch of one that another node interrupts. `text` is untrimmed and has no label."""

    text: str
    opened: bool
    closed: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class BlockNode(Node):
    """A well-formed `kind:name{arguments}` with its opener and closer."""

    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True, kw_only=True, slots=True)
class DeclarationNode(BlockNode):
    """A tool's declaration. `arguments` holds its description and parameters."""


@dataclass(frozen=True, kw_only=True, slots=True)
class CallNode(BlockNode):
    """A tool call."""


@dataclass(frozen=True, kw_only=True, slots=True)
class ResultNode(BlockNode):
    """A tool's result. `arguments` holds its keys and values."""


@dataclass(frozen=True, kw_only=True, slots=True)
class HandOverNode(Node):
    """A result's opener with no result: the model is waiting for a tool."""


@dataclass(frozen=True, kw_only=True, slots=True)
class MediaNode(Node):
    """One expanded item or, without an opener, a run of placeholders that stand for one item each."""

    kind: Literal["image", "audio", "video"]
    placeholders: int
    opened: bool
    closed: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class MarkNode(Node):
    """<bos>, <eos>, <|think|> or its newline, a late thought label, or a control token of another model."""

    token: str


@dataclass(frozen=True, kw_only=True, slots=True)
class InvalidNode(Node):
    """A stray token or a malformed block."""

    problem: Problem
    in_answer: bool = False  # It may be prose, so a reply's answer keeps its text.


@dataclass(frozen=True, kw_only=True, slots=True)
class Stream:
    """The grammar's reading of a whole prompt or reply."""

    nodes: list[Node]  # they tile the text
    problems: list[Problem]
    state: State
    format: Format  # that of the first turn

    @property
    def thinks(self) -> bool:
        """Whether the first turn switches thinking on."""
        for node in self.nodes:
            if isinstance(node, TurnCloseNode):
                break
            if isinstance(node, MarkNode) and node.token == THINK:
                return True
        return False
