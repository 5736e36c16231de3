"""The one grammar for prompts, logs and replies.

Text is only collected as it arrives, and read when a control token or the end of the stream closes its run. That is
why the result cannot depend on how the text was split.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto

from playground.syntax import tokens as t
from playground.syntax.blocks import write_block, write_text
from playground.syntax.nodes import (
    START,
    MarkNode,
    MediaNode,
    State,
    Stream,
    TextNode,
    ThoughtNode,
    TurnCloseNode,
    TurnOpenNode,
)
from playground.syntax.notation import brief
from playground.syntax.repair import is_prose, may_hold_calls
from playground.syntax.runs import BLOCKS, MEDIA, TokenRun
from playground.syntax.tokens import CONTROLS, THOUGHT_LABEL, Format, Part, Piece
from playground.syntax.writer import NodeWriter

_ROLES = {turn.opener: turn.roles for turn in t.TURNS.values()}
_HOMES = {
    t.THINK: "system",
    t.TOOL_OPEN: "system",
    t.CHANNEL_OPEN: "model",
    t.CALL_OPEN: "model",
    t.RESULT_OPEN: "model",
}
_TAKE_NEWLINE = t.TURN_CLOSERS | {t.THINK}
_END_THOUGHT = t.TURN_OPENERS | t.STOPS
_END_BLOCK = _END_THOUGHT | {t.CHANNEL_OPEN, t.CHANNEL_CLOSE, *BLOCKS, *(kind.closer for kind in BLOCKS.values())}
_HEADER = re.compile(r"(\S*+)\n|[ \t]*+(system|user|model|\w*+)")
_TURN_OPEN, _TURN_END = Piece(t.TURN_OPEN, True), [Piece(t.TURN_CLOSE, True), Piece("\n", False)]
_LOOSE_LABEL = re.compile(r"\s*+thought\b[ \t]*+\r?\n?")


class _Phase(Enum):
    """Where the grammar stands as to thoughts, which decides what the word `thought` and a newline would mean next."""

    BEFORE_TEXT = auto()  # After a header or a block. The label would begin a thought that lacks its opener.
    IN_TEXT = auto()  # It would be an ordinary word.
    BEFORE_LABEL = auto()  # A channel is open, and its label is due.
    IN_THOUGHT = auto()  # It would be an ordinary word of the thought.
    CLOSED_BEFORE_LABEL = auto()  # A channel was closed without its label, which may still come.


class Grammar:
    """Reads a stream piece by piece. Call `feed` for each piece, and `finish` for the nodes and problems."""

    def __init__(self, start: State) -> None:
        self.record = NodeWriter(start.role, cursor=-sum(len(piece.text) for piece in start.open_call))
        self.part = Part.STRUCTURE  # of the last piece's first character
        self._run = TokenRun()
        self._format = Format.OTHER
        if start.in_thought:
            self._phase = _Phase.IN_THOUGHT if start.mid_text else _Phase.BEFORE_LABEL
        else:
            self._phase = _Phase.IN_TEXT if start.mid_text else _Phase.BEFORE_TEXT
        self._saw_control = False  # if never, the control tokens may have been stripped
        self._rewinding = False  # pieces that an unclosed string swallowed are being read again
        for piece in start.open_call:
            self.feed(piece)

    def feed(self, piece: Piece) -> None:
        """Take the next control token or text."""
        if not piece.text:
            return
        if self._run.opener in BLOCKS and (piece.text == t.QUOTE or not piece.control):  # Most pieces of a tool
            self._run.add(piece)
            self.part = CONTROLS[self._run.opener].part
        elif piece.control:
            self._saw_control = True
            self._control(piece)
        else:
            self._text(piece.text)

    def feed_plain_turn(self, after_opener: list[Piece]) -> bool:
        """Take a whole Gemma 4 turn that holds only ordinary text, and say whether it was one.

        Most turns are, and this reads them as `feed` would, in a fifth of the time.
        """
        record, run = self.record, self._run
        is_between_turns = record.role is None and not (run.opener or run.pieces or self.in_thought)
        if after_opener[1:] != _TURN_END or not is_between_turns or self._format is Format.GEMMA3:
            return False
        role, _, text = after_opener[0].text.partition("\n")
        if role not in _ROLES[t.TURN_OPEN] or not text or may_hold_calls(text):
            return False
        start = record.cursor
        opened = start + len(t.TURN_OPEN) + len(role) + 1
        closed = opened + len(text)
        record.cursor = closed + len(t.TURN_CLOSE) + 1
        record.nodes += [
            TurnOpenNode(start=start, end=opened, role=role, part=Part.STRUCTURE, token=t.TURN_OPEN),
            TextNode(start=opened, end=closed, role=role, part=Part.TEXT, text=text),
            TurnCloseNode(start=closed, end=record.cursor, role=role, part=Part.STRUCTURE, token=t.TURN_CLOSE),
        ]
        self._format, self._phase, self.part = Format.GEMMA4, _Phase.BEFORE_TEXT, Part.STRUCTURE
        self._saw_control = True
        return True

    @property
    def in_thought(self) -> bool:
        """Whether a channel is open."""
        return self._phase in (_Phase.BEFORE_LABEL, _Phase.IN_THOUGHT)

    @property
    def _label_due(self) -> bool:
        return self._phase in (_Phase.BEFORE_LABEL, _Phase.CLOSED_BEFORE_LABEL)

    @property
    def state(self) -> State:
        """The role and the thought that are open now."""
        return State(role=None if self._run.opener in t.TURN_CLOSERS else self.record.role, in_thought=self.in_thought)

    @property
    def opens_thought(self) -> bool:
        """Whether the open run began with the opener of a thought."""
        return self._run.opener == t.CHANNEL_OPEN

    @property
    def in_block(self) -> bool:
        """Whether a call, result or declaration is open, and is more than a sentence that mentions its opener."""
        run = self._run
        return run.opener in BLOCKS and (run.in_string or not is_prose(run.words(), BLOCKS[run.opener].word))

    def pending(self) -> tuple[Part, str]:
        """What the open run says so far, as THOUGHT or TEXT, without a label or what may yet become one."""
        run = self._run
        if run.opener not in ("", t.CHANNEL_OPEN):
            return Part.TEXT, ""
        text = run.words()
        part = Part.THOUGHT if self.in_thought else Part.TEXT
        if self._phase not in (_Phase.IN_TEXT, _Phase.IN_THOUGHT) and THOUGHT_LABEL.startswith(text.lstrip()):
            return part, ""
        if self._lacks_opener(text):
            return Part.THOUGHT, text.removeprefix(THOUGHT_LABEL)
        return part, text[len(self._label(run)) :]

    def finish(self) -> Stream:
        """Close whatever is open, and return the reading of the whole stream."""
        run = self._run
        open_call = (Piece(run.opener, True), *run.merged()) if run.opener == t.CALL_OPEN else ()
        while self._run.opener or self._run.pieces:
            self._close(None)
        nodes, problems = self.record.nodes, self.record.problems
        last = nodes[-1] if nodes else None
        mid_text = (
            isinstance(last, TextNode | ThoughtNode) and bool(last.text) and (self.in_thought or last.part is Part.TEXT)
        )
        if open_call and problems and problems[-1].code != "truncated-call":
            open_call = ()
        if self._format is Format.OTHER:  # a base model's prompt, or another family's, has no turns to be outside of
            problems = [problem for problem in problems if problem.code != "outside-turn"]
        state = State(role=self.record.role, in_thought=self.in_thought, mid_text=mid_text, open_call=open_call)
        return Stream(nodes=nodes, problems=problems, state=state, format=self._format)

    def _text(self, text: str) -> None:
        opener = self._run.opener
        if opener in t.TURN_OPENERS or (opener in _TAKE_NEWLINE and text[0] == "\n"):
            head, newline, rest = text.partition("\n")
            self._run.add(Piece(head + newline, False))
            if newline:
                self._close(None)
                self.feed(Piece(rest, False))
            self.part = Part.STRUCTURE
            return
        if opener in _TAKE_NEWLINE or opener in MEDIA:
            self._close(None)
        self._run.add(Piece(text, False))
        self.part = Part.THOUGHT if self.in_thought else Part.TEXT

    def _control(self, piece: Piece) -> None:
        token = piece.text
        while not self._absorbs(token):
            if not (self._run.opener or self._run.pieces):
                self._open(token)
                return
            part = self._part_of(token)
            if self._close(token):
                self.part = part
                return
        self._run.add(piece)
        self.part = self._part_of(token)

    def _absorbs(self, token: str) -> bool:
        run = self._run
        if run.opener in MEDIA:
            return token in MEDIA[run.opener].placeholders
        if run.opener in BLOCKS:
            return token not in _END_BLOCK or (run.in_string and not self._rewinding)
        # These may belong to a call that lacks its opener.
        return token in (t.QUOTE, t.CALL_CLOSE) and not run.opener and bool(run.pieces) and not self.in_thought

    def _part_of(self, token: str) -> Part:
        if self._run.opener in BLOCKS:
            return CONTROLS[self._run.opener].part
        return CONTROLS[token].part if token in CONTROLS else Part.STRUCTURE

    def _open(self, token: str) -> None:
        record = self.record
        self.part = self._part_of(token)
        if self.in_thought and (token in _END_THOUGHT or token == t.CHANNEL_OPEN):
            record.problem("unclosed-thought", f"{token} comes before the thought's {t.CHANNEL_CLOSE}.", token)
            self._phase = _Phase.BEFORE_TEXT
        if token in _HOMES and record.role != _HOMES[token]:
            record.problem("misplaced", f"{token} belongs in a {_HOMES[token]} turn.", token)
        if token == t.CHANNEL_OPEN:
            self._phase = _Phase.BEFORE_LABEL
        if token in _HOMES or token in MEDIA or token in t.TURN_OPENERS or token in t.TURN_CLOSERS:
            self._run = TokenRun(token)
        elif token == t.CHANNEL_CLOSE and self.in_thought:
            self._close_thought(TokenRun(), closed=True)
        elif token in (t.BOS, t.EOS) or token not in CONTROLS:
            record.node(MarkNode, len(token), self.part, token=token)
        else:
            hint = " If the prompt opened the thought, read the reply as starting inside it."
            record.stray(token, self.part, hint if token == t.CHANNEL_CLOSE else "")

    def _close(self, ender: str | None) -> bool:
        """Write the open run's nodes, and say whether `ender` is its closer and so used up."""
        run, self._run = self._run, TokenRun()
        if run.opener and self._phase is _Phase.IN_TEXT:
            self._phase = _Phase.BEFORE_TEXT
        if run.opener in BLOCKS:
            return self._close_block(run, ender)
        if run.opener in MEDIA:
            return self._close_media(run, ender)
        if run.opener in t.TURN_OPENERS:
            self._close_header(run)
        elif run.opener in t.TURN_CLOSERS:
            self._close_turn(run, ender)
        elif run.opener == t.THINK:
            self.record.node(MarkNode, len(t.THINK), Part.THOUGHT, token=t.THINK)
            if run.pieces:
                self.record.node(MarkNode, 1, Part.STRUCTURE, token="\n")
        else:
            if ender in (t.CHANNEL_CLOSE, t.CALL_OPEN) and self._lacks_opener(run.words()):
                message = f"The thought has its label but no {t.CHANNEL_OPEN}."
                line = "".join(piece.text for piece in run.pieces).partition("\n")[0]  # It may hold a stray token.
                self.record.problem("unopened-thought", message, f"{line}\n")
                self._phase = _Phase.BEFORE_LABEL
            if self.in_thought:
                return self._close_thought(run, closed=ender == t.CHANNEL_CLOSE)
            self._close_text(run)
        return False

    def _close_block(self, run: TokenRun, ender: str | None) -> bool:
        rewinding = self._rewinding
        body = run.merged()
        rest = write_block(self.record, run.opener, body, ender, in_thought=self.in_thought, can_rewind=not rewinding)
        if rest is None:
            return ender == BLOCKS[run.opener].closer
        # No piece is read more than twice, which keeps the time linear.
        self._rewinding = True
        for piece in rest:
            self.feed(piece)
        self._rewinding = rewinding
        return False

    def _close_media(self, run: TokenRun, ender: str | None) -> bool:
        kind, _, closer = MEDIA[run.opener]
        opened = closer is not None
        closed = opened and ender == closer
        raw = run.opener + "".join(piece.text for piece in run.pieces) + (closer if closer and closed else "")
        # Gemma 3's template writes the opener alone, and its processor adds the rest.
        if opened and not closed and raw != t.START_OF_IMAGE:
            self.record.problem("unclosed-media", f"{run.opener} has no {closer}.", run.opener)
        placeholders = len(run.pieces) if opened else len(run.pieces) + 1  # With no opener, the run starts with one.
        fields = {"placeholders": placeholders, "opened": opened, "closed": closed}
        self.record.node(MediaNode, len(raw), Part.MEDIA, kind="video" if t.VIDEO in raw else kind, **fields)
        return closed

    def _close_header(self, run: TokenRun) -> None:
        record, text = self.record, run.words()
        header = _HEADER.match(text)
        assert header  # its second branch matches the empty string
        role, raw = header[1] or header[2] or "", run.opener + header[0]
        if record.role is not None:
            record.problem("unclosed-turn", f"A turn opens before the {brief(record.role)} turn is closed.", raw)
        if header[1] is None:
            record.problem(
                "no-newline-after-role", f"A role and a newline must follow {run.opener}, with no space.", raw
            )
        if role not in _ROLES[run.opener]:
            message = f"The role is “{brief(role)}”, but the model knows only {', '.join(_ROLES[run.opener])}."
            if not role and run.opener == t.TURN_OPEN:
                message = f"{t.TURN_OPEN} opens a turn, but no role follows. To close a turn, write {t.TURN_CLOSE}."
            record.problem("unknown-role", message, raw)
        self._check_format(run.opener)
        record.role, self._phase = role, _Phase.BEFORE_TEXT
        record.node(TurnOpenNode, len(raw), Part.STRUCTURE, token=run.opener)
        self.feed(Piece(text[header.end() :], False))

    def _close_turn(self, run: TokenRun, ender: str | None) -> None:
        record = self.record
        if record.role is None:
            record.problem("unopened-turn", f"{run.opener} closes a turn that is not open.", run.opener)
        if ender in t.TURN_OPENERS and not run.pieces:
            record.problem("no-newline-after-turn", f"A newline must follow {run.opener}.", run.opener)
        self._check_format(run.opener)
        record.node(TurnCloseNode, len(run.opener + run.words()), Part.STRUCTURE, token=run.opener)
        record.role = None

    def _check_format(self, token: str) -> None:
        (format,) = CONTROLS[token].formats
        if self._format is Format.OTHER:
            self._format = format
        elif format is not self._format:
            self.record.problem(
                "mixed-formats", f"{token} is from another Gemma generation than the first turn.", token
            )

    def _label(self, run: TokenRun) -> str:
        text = run.words()
        if run.opener and (loose := _LOOSE_LABEL.match(text)):
            return loose[0]
        return THOUGHT_LABEL if self._label_due and text.startswith(THOUGHT_LABEL) else ""

    def _lacks_opener(self, text: str) -> bool:
        return self._phase is _Phase.BEFORE_TEXT and self.record.role == "model" and text.startswith(THOUGHT_LABEL)

    def _close_thought(self, run: TokenRun, *, closed: bool) -> bool:
        text = run.words()
        label = self._label(run)
        if run.opener and label != THOUGHT_LABEL and (text or closed):
            self.record.problem("thought-label", f"“thought” and a newline must follow {run.opener}.", run.opener)
        length = (
            len(run.opener) + sum(len(piece.text) for piece in run.pieces) + (len(t.CHANNEL_CLOSE) if closed else 0)
        )
        self.record.node(
            ThoughtNode, length, Part.THOUGHT, text=text[len(label) :], opened=bool(run.opener), closed=closed
        )
        if self._label_due and not label:
            self._phase = _Phase.CLOSED_BEFORE_LABEL if closed else _Phase.BEFORE_LABEL
        else:
            self._phase = _Phase.BEFORE_TEXT if closed else _Phase.IN_THOUGHT
        return closed

    def _close_text(self, run: TokenRun) -> None:
        record, pieces = self.record, run.merged()
        first = pieces[0].text
        if first.startswith(THOUGHT_LABEL) and (label := self._label(run)):
            record.problem("thought-label", "The thought's label comes after the thought was closed.", label)
            record.node(MarkNode, len(label), Part.THOUGHT, token=label)
            pieces[0] = Piece(first.removeprefix(label), False)
        elif not self._saw_control and self._lacks_opener(first):
            message = "The control tokens seem to have been removed. "
            message += "Decode with skip_special_tokens=False, in the server if there is one."
            record.problem("stripped-tokens", message, THOUGHT_LABEL, harmless=False)
        self._phase = _Phase.IN_TEXT
        write_text(record, pieces)


def read(pieces: Iterable[Piece], start: State = START) -> Stream:
    """Read a whole stream that begins in the state `start`."""
    grammar, pieces, index = Grammar(start), list(pieces), 0
    while index < len(pieces):
        if pieces[index] == _TURN_OPEN and grammar.feed_plain_turn(pieces[index + 1 : index + 4]):
            index += 4
        else:
            grammar.feed(pieces[index])
            index += 1
    return grammar.finish()
