"""How the prompt starts and ends, and whether that suits the model's size and the thinking switch."""

import re
from collections.abc import Iterator

from playground import syntax
from playground.checks.context import is_large
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation
from playground.prompt import Prompt
from playground.syntax import EMPTY_THOUGHT, Format

_SPARE_SPACE = re.compile(rf"{syntax.TURN_OPENER_PATTERN}model\n(\s++)\Z")
_ASKS_TO_THINK = re.compile(r"\bthink (?:it through|step by step|carefully|hard)\b", re.IGNORECASE)


def check_boundaries(prompt: Prompt) -> Iterator[RawFinding]:
    """Check the `<bos>`, the last turn, and the thought that the prompt ends in or lacks."""
    checkpoint, tail = prompt.checkpoint, prompt.blocks[-1].stream
    if checkpoint.format is Format.OTHER:
        return
    if not len(prompt) or prompt.ids[0] != checkpoint.controls.get(syntax.BOS, prompt.ids[0]):
        detail = "The prompt does not start with <bos>. Gemma answers badly without it."
        if not isinstance(prompt.document, Conversation):
            detail += " Some servers and trainers add it themselves, so check the IDs that the model gets."
        yield RawFinding(Code.MISSING_BOS, detail, (0, 1))
    if checkpoint.template:
        yield from _last_turn(prompt, tail)
    if checkpoint.template and tail.format is Format.GEMMA4:
        yield from _thinking(prompt, tail)


def thinking_is_on(prompt: Prompt) -> bool:
    """Whether the first turn has `<|think|>`, from the switch or typed."""
    return prompt.blocks[0].stream.thinks


def _last_turn(prompt: Prompt, tail: syntax.Stream) -> Iterator[RawFinding]:
    document, size = prompt.document, len(prompt.text)
    last = len(document.messages) - 1 if isinstance(document, Conversation) else None
    if tail.format is Format.OTHER:
        detail = "The prompt has no turns. An instruction model will go on with the text instead of answering it. "
        detail += "Give its questions and answers as messages, or in a dataset as two columns (see --columns)."
        yield RawFinding(Code.NO_TURNS, detail, (0, size), last, symptom=True)
    elif not isinstance(document, Conversation) and (spare := _SPARE_SPACE.search(prompt.text, max(size - 100, 0))):
        detail = "Spare space follows the last header. The model was trained with one newline there, and nothing else."
        yield RawFinding(Code.NO_NEWLINE_AFTER_ROLE, detail, spare.span(1))
    elif prompt.state.role != "model":
        is_finished = next((node.role for node in reversed(tail.nodes) if node.role is not None), None) == "model"
        if isinstance(document, Conversation):  # A template may print the model's role under another name.
            is_finished = (is_finished or document.messages[-1].is_answer) and not document.asks_for_reply
        else:
            is_finished = is_finished or document.is_labelled  # It is for training, and asks for no reply.
        if is_finished:
            return
        detail = "No model turn is open at the end. The model has to guess that it is its turn to speak."
        yield RawFinding(Code.NO_MODEL_TURN, detail, (size - 1, size), last, symptom=True)


def _thinking(prompt: Prompt, tail: syntax.Stream) -> Iterator[RawFinding]:
    size, on, last = len(prompt.text), thinking_is_on(prompt), tail.nodes[-1]
    bare_header = isinstance(last, syntax.TurnOpenNode) and prompt.text.endswith("model\n")
    if isinstance(last, syntax.ThoughtNode) and last.opened and prompt.text.endswith(EMPTY_THOUGHT):
        span = size - len(EMPTY_THOUGHT), size
        if on:
            detail = "Thinking is on, but the prompt ends in a closed, empty thought. "
            detail += "The model will answer without one."
            if isinstance(prompt.document, Conversation):
                detail += " A typed <|think|> does not stop this template adding it."
            yield RawFinding(Code.THOUGHT_CLOSED, detail, span)
        elif is_large(prompt.checkpoint) is False:
            detail = "The empty thought at the end is meant for the large models. E2B and E4B were trained without it."
            yield RawFinding(Code.EMPTY_THOUGHT_ON_SMALL, detail, span)
    elif not on and bare_header and is_large(prompt.checkpoint):
        detail = "This model may think though thinking is off. Large models need an empty thought at the prompt's end."
        yield RawFinding(Code.NO_EMPTY_THOUGHT, detail, (size - (last.end - last.start), size))
    if not on:
        yield from _while_off(prompt, tail)


def _while_off(prompt: Prompt, tail: syntax.Stream) -> Iterator[RawFinding]:
    """Only the last round counts, because thinking may be switched off in the middle of a conversation."""
    offset = len(prompt.text) - tail.nodes[-1].end
    for node in reversed(tail.nodes):
        if isinstance(node, syntax.ThoughtNode) and (node.text.strip() or not node.closed):
            detail = "The prompt has a thought that no <|think|> asked for. "
            detail += "Thinking is off here, as it is unless something switches it on."
            span = offset + node.start, offset + node.end
            owner = int(prompt.messages[prompt.span(*span)[0]])
            yield RawFinding(Code.THOUGHT_WHILE_OFF, detail, span, owner if owner >= 0 else None)
            return
        if node.role != "user":
            continue
        if isinstance(node, syntax.TurnOpenNode):
            return
        if isinstance(node, syntax.TextNode) and (found := _ASKS_TO_THINK.search(node.text)):
            detail = "Thinking is off. Asking in words gives no hidden thought; "
            detail += "that takes <|think|> in the system turn."
            start = offset + node.start
            yield RawFinding(Code.THINKING_OFF, detail, (start + found.start(), start + found.end()))
            return
