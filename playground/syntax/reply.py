"""A reply as an application sees it: the thought, the answer and the calls."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from playground.syntax import tokens as t
from playground.syntax.grammar import Grammar
from playground.syntax.nodes import (
    START,
    Call,
    CallNode,
    DeclarationNode,
    InvalidNode,
    MarkNode,
    MediaNode,
    Node,
    Problem,
    ResultNode,
    State,
    TextNode,
    ThoughtNode,
    TurnCloseNode,
    TurnOpenNode,
)
from playground.syntax.remarks import breakdown_notes, note_on, with_foreign_calls
from playground.syntax.tokens import Format, Part, Piece, split, unfinished

_NOT_THE_MODELS: dict[type[Node], str] = {
    MediaNode: "media",
    DeclarationNode: "a tool's declaration",
    ResultNode: "a tool's result",
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Reply:
    """What a model wrote, in its parts. docs/format.md says what counts as a problem and what as a note."""

    thought: str | None = None  # None without a channel, "" for an empty one
    content: str = ""
    tool_calls: list[Call] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)  # what could not be read; show each one
    notes: list[Problem] = field(default_factory=list)  # oddities that did not hinder the reading
    _repaired: "Reply | None" = field(default=None, repr=False)

    def repaired(self) -> "Reply":
        """The reply with every repair accepted, in place. Problems that have none remain."""
        return self._repaired or self


class ReplyReader:
    """Reads a reply as it arrives.

    `format` is the model's, if that is known. It limits which spellings `feed_text` takes as control tokens, and only
    Gemma 4 is held to its own notation for calls.
    """

    def __init__(self, start: State = START, format: Format | None = None) -> None:
        # Whatever turn the prompt left open, it is the model that writes.
        self._grammar = Grammar(replace(start, role="model"))
        self._start = start
        self._format = format
        self._held = ""
        self._chunks: list[str] = []
        self._seen = 0
        self._transcript = False
        self._reset(0)
        if start.in_thought:
            self._thought.append("")

    def _reset(self, start: int) -> None:
        self._from = start
        self._until: int | None = None
        self._thought: list[str] = []
        self._content: list[str] = []
        self._nodes: list[Node] = []

    def feed(self, piece: Piece) -> None:
        """Take the next token, when it is known whether that is a control token."""
        self._release()
        self._feed(piece)

    def feed_text(self, chunk: str) -> None:
        """Take more text, in which every spelling of a control token counts as the token."""
        text = self._held + chunk
        self._held = unfinished(text, self._format)
        for piece in split(text.removesuffix(self._held), self._format):
            self._feed(piece)

    @property
    def part(self) -> Part:
        """The kind of content of the last piece."""
        return self._grammar.part

    @property
    def state(self) -> State:
        """The role and the thought that are open now."""
        return self._grammar.state

    @property
    def in_block(self) -> bool:
        """Whether a call is being written, so that a token which is put in now would break it."""
        return self._grammar.in_block

    @property
    def has_ended(self) -> bool:
        """Whether the reply's turn is over, so that any further text is no part of its thought or its answer."""
        return self._until is not None

    @property
    def thought(self) -> str | None:
        """The thought so far, or None if there is no channel."""
        part, text = self._pending()
        if part is Part.THOUGHT:
            separator = "\n" if self._grammar.opens_thought else ""
            return self._trim(_joined(self._thought) + separator + text, part)
        return self._trim(_joined(self._thought), Part.THOUGHT) if self._thought else None

    @property
    def content(self) -> str:
        """The answer so far."""
        part, text = self._pending()
        return self._trim(_joined(self._content) + (text if part is Part.TEXT else ""), Part.TEXT)

    def finish(self) -> Reply:
        """End the reading, and return the whole reply."""
        self._release()
        stream = self._grammar.finish()
        self._collect()
        text = "".join(self._chunks)
        until = len(text) if self._until is None else self._until
        problems = [p for p in stream.problems if not p.harmless and p.end <= until]
        notes = [p for p in stream.problems if p.harmless and self._from <= p.start < until]
        notes += breakdown_notes(self._nodes, text)
        if self._format in (None, Format.GEMMA4) and stream.format is not Format.GEMMA3:
            self._nodes = list(with_foreign_calls(self._nodes, text))
        for node in self._nodes:
            if isinstance(node, InvalidNode) and node.problem.code == "foreign-call":
                problems.append(node.problem)
            elif type(node) in _NOT_THE_MODELS:
                message = f"The model has invented {_NOT_THE_MODELS[type(node)]}, which only the application may write."
                notes.append(note_on("left-out", message, text, node.start, node.end))
        if self._from:
            notes.append(note_on("transcript", "Only the last model turn is the reply.", text, 0, self._from))
        if any(node.start >= until and _says_something(node) for node in stream.nodes):
            message = "The text goes on after the reply has ended. Check the stop tokens."
            problems.append(replace(note_on("after-end", message, text, until, len(text)), harmless=False))
        reply = Reply(
            thought=self.thought,
            content=self.content,
            tool_calls=[Call(node.name, node.arguments) for node in self._nodes if isinstance(node, CallNode)],
            problems=problems,
            notes=sorted(notes, key=lambda note: note.start),
        )
        return replace(reply, _repaired=self._repair(reply))

    def _repair(self, reply: Reply) -> Reply | None:
        content, calls, mended = [], [], set()
        for node in self._nodes:
            match node:
                case TextNode():
                    content.append(node.text)
                case CallNode():
                    calls.append(Call(node.name, node.arguments))
                case InvalidNode(problem=Problem(repair=str(prose))):
                    content.append(prose)
                    mended.add(id(node.problem))
                case InvalidNode(problem=Problem(repair=Call() as call)):
                    calls.append(call)
                    mended.add(id(node.problem))
                case InvalidNode(in_answer=True):
                    content.append(node.problem.raw)
        if not mended:
            return None
        problems = [problem for problem in reply.problems if id(problem) not in mended]
        return replace(reply, content=self._trim("".join(content), Part.TEXT), tool_calls=calls, problems=problems)

    def _release(self) -> None:
        held, self._held = self._held, ""
        self._feed(Piece(held, False))

    def _feed(self, piece: Piece) -> None:
        self._chunks.append(piece.text)
        self._grammar.feed(piece)
        self._collect()

    def _collect(self) -> None:
        nodes = self._grammar.record.nodes
        for node in nodes[self._seen :]:
            if isinstance(node, TurnOpenNode):
                # Text that opens with a turn is a transcript, and its reply is the last model turn.
                self._transcript |= self._until is None and not any(map(_says_something, self._nodes))
                if self._transcript and node.role == "model":
                    self._reset(node.end)
                elif self._until is None:
                    self._until = node.start
            elif self._until is None:
                self._add(node)
        self._seen = len(nodes)

    def _add(self, node: Node) -> None:
        self._nodes.append(node)
        if isinstance(node, TextNode):
            self._content.append(node.text)
        elif isinstance(node, InvalidNode) and node.in_answer:
            self._content.append(node.problem.raw)
        elif isinstance(node, ThoughtNode):
            self._thought.append(f"\n{node.text}" if node.opened else node.text)
        elif isinstance(node, TurnCloseNode) or (isinstance(node, MarkNode) and node.token == t.EOS):
            self._until = node.end

    def _pending(self) -> tuple[Part, str]:
        return self._grammar.pending() if self._until is None else (Part.TEXT, "")

    def _trim(self, text: str, part: Part) -> str:
        """Trim as the template does, but keep the space that joins a continuation to the prompt's last word."""
        continues = self._start.mid_text and self._start.in_thought == (part is Part.THOUGHT)
        return text.rstrip() if continues else text.strip()


def _joined(chunks: list[str]) -> str:
    chunks[:] = ["".join(chunks)] if chunks else []
    return "".join(chunks)


def _says_something(node: Node) -> bool:
    if isinstance(node, TextNode):
        return bool(node.text.strip())
    return isinstance(node, ThoughtNode | CallNode) or (isinstance(node, InvalidNode) and not node.problem.harmless)


def read_reply(pieces: Iterable[Piece], start: State = START) -> Reply:
    """Read a whole reply. `start` is the state in which its prompt ended."""
    reader = ReplyReader(start)
    for piece in pieces:
        reader.feed(piece)
    return reader.finish()
