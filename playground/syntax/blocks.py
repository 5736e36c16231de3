"""Turns a finished declaration, call, result or stretch of text into nodes."""

import re

from playground.syntax import tokens as t
from playground.syntax.nodes import Call, HandOverNode, TextNode, ThoughtNode
from playground.syntax.notation import BlockText, NotationError, Parser
from playground.syntax.repair import LooseCall, is_prose, loose_calls, repair_call
from playground.syntax.runs import BLOCKS
from playground.syntax.tokens import CONTROLS, Part, Piece
from playground.syntax.writer import NodeWriter

# A name, and then a line that does not open the arguments. More text would not mend that, so it is not just cut short.
_NO_BRACE = re.compile(r"\s*+\w++:[^{}()<\n]++\n\s*+[^{]")


def write_block(
    record: NodeWriter, opener: str, body: list[Piece], ender: str | None, *, in_thought: bool, can_rewind: bool
) -> list[Piece] | None:
    """Record the block that `ender` (None at the end of the stream) closes or interrupts.

    If the block really ended earlier, return the pieces after that point. They and `ender` must be read again.
    """
    kind, part = BLOCKS[opener], CONTROLS[opener].part
    source = BlockText.join(body)
    closed = ender == kind.closer
    raw = opener + source.text + (kind.closer if closed else "")

    if opener == t.RESULT_OPEN and not closed and not source.text.lstrip().startswith(f"{kind.word}:"):
        if source.text.strip():
            record.problem("missing-result", f"Text follows {opener} where a tool's result belongs.", opener)
        record.node(HandOverNode, len(opener), part)
        return body

    try:
        call = Parser(source).block(kind.word)
    except NotationError as error:
        message, position = error.message, error.position
    else:
        if closed:
            _note_inner_controls(record, len(opener), body)
            record.node(kind.node, len(raw), part, name=call.name, arguments=call.arguments)
            return None
        message, position = f"The {kind.noun} is not closed: {kind.closer} is missing.", len(source.text)

    # Had the model written a stop token, it would have stopped by itself and not at the token limit.
    truncated = ender is None and not any(control and text in t.STOPS for text, control in body)
    if can_rewind and not truncated and (cut := _swallowed_end(body, kind.closer)) is not None:
        unread = write_block(record, opener, body[:cut], body[cut].text, in_thought=in_thought, can_rewind=False)
        resume = cut + 1 if body[cut].text == kind.closer else cut
        return (unread or []) + body[resume:]

    code = f"malformed-{kind.noun}"
    repair: Call | str | None = None
    if is_prose(source.text, kind.word):
        if in_thought:
            record.problem("stray-token", f"The thought mentions {opener}.", opener)
            record.node(ThoughtNode, len(raw), Part.THOUGHT, text=raw, opened=False, closed=False)
            return None
        message, position, repair = f"{opener} is not followed by a {kind.noun}.", 0, raw
    elif truncated and not _NO_BRACE.match(source.text):
        code, message, position = f"truncated-{kind.noun}", f"The text ends inside a {kind.noun}.", len(source.text)
    elif opener == t.CALL_OPEN:
        repair = repair_call(source, closed=closed)
    position += len(opener)
    problem = record.problem(code, message, raw, position=position, harmless=False, repair=repair)
    record.invalid(part, problem, in_answer=isinstance(repair, str))
    return None


def _swallowed_end(body: list[Piece], closer: str) -> int | None:
    """Where a string that was never closed ran over the end of its block, or failing that of its turn."""
    if body.count(Piece(t.QUOTE, True)) % 2 == 0:
        return None
    ends = [index for index, (text, control) in enumerate(body) if control and (text == closer or text in t.STOPS)]
    # After a closer that follows no brace the string goes on, as when it only mentions the closer.
    return next(
        (index for index in ends if body[index].text != closer or body[index - 1].text.rstrip().endswith("}")), None
    )


def _note_inner_controls(record: NodeWriter, offset: int, body: list[Piece]) -> None:
    seen = {t.QUOTE}
    for text, control in body:
        if control and text not in seen:
            seen.add(text)
            message = f"{text} inside a string is the real control token, not text that spells it."
            record.problem("control-in-string", message, text, offset=offset)
        offset += len(text)


def write_text(record: NodeWriter, pieces: list[Piece]) -> None:
    """Record text, which may hold stray delimiters and closers and, in a model's turn, calls with no opener."""
    source, base = BlockText.join(pieces), record.cursor
    if record.role is None:
        what = "A spare newline or space" if source.text.isspace() else "This text"
        record.problem("outside-turn", f"{what} is outside any turn.", source.text)
    calls = list(loose_calls(source)) if record.role == "model" else []
    # Beside other words, what looks like a call may be an example, so the answer keeps it.
    in_answer = bool(calls) and _has_other_words(source.text, calls)
    upcoming = iter(calls)
    call = next(upcoming, None)
    end = 0
    for text, control in pieces:
        end += len(text)
        while (start := record.cursor - base) < end:
            if call and call.start <= start:
                raw = source.text[start : call.end]
                if call.mentioned:
                    record.node(TextNode, len(raw), Part.TEXT, text=raw)
                else:
                    problem = record.problem("malformed-call", call.message, raw, harmless=False, repair=call.repair)
                    record.invalid(Part.TOOL, problem, in_answer=in_answer)
                call = next(upcoming, None)
            elif control:
                record.stray(text, Part.TOOL)
            else:
                words = source.text[start : min(end, call.start) if call else end]
                record.node(TextNode, len(words), Part.TEXT, text=words)


def _has_other_words(text: str, calls: list[LooseCall]) -> bool:
    starts, ends = [0, *(call.end for call in calls)], [*(call.start for call in calls), len(text)]
    return any(text[start:end].strip() for start, end in zip(starts, ends, strict=True))
