"""How the prompt starts and ends, and whether that suits the model's size and the thinking switch."""

import re
from collections.abc import Iterator
from functools import lru_cache

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checks import edits, structure
from playground.checks.finding import FixRule, RawFinding
from playground.conversation import Conversation
from playground.prompt import Prompt
from playground.syntax import EMPTY_THOUGHT, Format

_MARKERS = {
    Format.GEMMA4: (syntax.TURN_OPEN, syntax.TURN_CLOSE),
    Format.GEMMA3: (syntax.START_OF_TURN, syntax.END_OF_TURN),
}
_ASKS_TO_THINK = re.compile(r"\bthink (?:it through|step by step|carefully|hard)\b", re.IGNORECASE)
_ADD_EMPTY = FixRule("Add the empty thought", lambda text: text + EMPTY_THOUGHT)
_DROP_EMPTY = FixRule("Remove the empty thought", lambda text: text.removesuffix(EMPTY_THOUGHT))


@lru_cache(maxsize=8)
def _is_large(checkpoint: Checkpoint) -> bool | None:
    """Gemma 4's two classes of size differ in context length. With any other length, it is not known."""
    return False if checkpoint.is_toy else {131_072: False, 262_144: True}.get(checkpoint.context_length or 0)


def faults(prompt: Prompt) -> Iterator[RawFinding]:
    checkpoint, head, tail = prompt.checkpoint, prompt.blocks[0].stream, prompt.blocks[-1].stream
    if checkpoint.format is Format.OTHER:
        return
    raw = not isinstance(prompt.document, Conversation)
    if not len(prompt) or prompt.ids[0] != checkpoint.controls.get(syntax.BOS, prompt.ids[0]):
        said = "The prompt does not start with <bos>. Gemma answers badly without it."
        said += " Some servers add it themselves, after they log the prompt." * raw
        yield RawFinding("missing-bos", "warning", said, (0, 1), remedy=structure.ONE_BOS if raw else None)
    if checkpoint.template:
        yield from _last_turn(prompt, tail, raw)
    if checkpoint.template and tail.format is Format.GEMMA4:
        yield from _thinking(prompt, head, tail, raw)


def _last_turn(prompt: Prompt, tail: syntax.Stream, raw: bool) -> Iterator[RawFinding]:
    opener, closer = _MARKERS[prompt.checkpoint.format]
    header = f"{opener}model\n"
    if prompt.checkpoint.format is Format.GEMMA4 and _is_large(prompt.checkpoint) and syntax.THINK not in prompt.text:
        header += EMPTY_THOUGHT
    document = prompt.document
    fault = RawFinding("no-model-turn", "warning", "", (len(prompt.text) - 1, len(prompt.text)), symptom=True)
    if isinstance(document, Conversation):
        fault = fault._replace(at=len(document.messages) - 1, remedy=edits.REPLY_AS_USUAL)
    if tail.format is Format.OTHER:
        said = "The prompt has no turns. An instruction model will go on with the text instead of answering it."

        def wrap(text: str) -> str:
            return f"{syntax.BOS}{opener}user\n{text.removeprefix(syntax.BOS).strip()}{closer}\n{header}"

        remedy = FixRule("Make it a user turn", wrap) if raw else None
        yield fault._replace(code="no-turns", message=said, span=(0, len(prompt.text)), remedy=remedy)
    elif prompt.state.role != "model":
        speaker = next((node.role for node in reversed(tail.nodes) if node.role is not None), None)
        if speaker == "model" and not (isinstance(document, Conversation) and document.asks_for_reply):
            return  # A finished transcript
        said = "No model turn is open at the end. The model has to guess that it is its turn to speak."
        ending = "\n" if prompt.state.role is None else f"{closer}\n"
        remedy = FixRule("Open a model turn", lambda text: f"{text.rstrip()}{ending}{header}")
        yield fault._replace(message=said, remedy=remedy if raw else fault.remedy)


def _thinking(prompt: Prompt, head: syntax.Stream, tail: syntax.Stream, raw: bool) -> Iterator[RawFinding]:
    size, large = len(prompt.text), _is_large(prompt.checkpoint)
    on = _thinks(head)
    last = tail.nodes[-1]
    if isinstance(last, syntax.ThoughtNode) and last.opened and prompt.text.endswith(EMPTY_THOUGHT):
        span = size - len(EMPTY_THOUGHT), size
        if on:
            said = "Thinking is on, but the prompt ends in a closed, empty thought. The model will answer without one."
            said += " A typed <|think|> does not stop this template adding it." * (not raw)
            yield RawFinding(
                "thought-closed", "warning", said, span, remedy=_DROP_EMPTY if raw else edits.THINK_BY_SWITCH
            )
        elif large is False:
            said = "The empty thought at the end is meant for the large models. E2B and E4B were trained without it."
            yield RawFinding("empty-thought-on-small", "warning", said, span, remedy=_DROP_EMPTY if raw else None)
    elif large and not on and isinstance(last, syntax.TurnOpenNode) and prompt.text.endswith("model\n"):
        said = "This model may think though thinking is off. Large models need an empty thought at the prompt's end."
        span = size - (last.end - last.start), size
        yield RawFinding("no-empty-thought", "warning", said, span, remedy=_ADD_EMPTY if raw else None)
    if not on:
        yield from _while_off(prompt, tail)


def _thinks(head: syntax.Stream) -> bool:
    for node in head.nodes:
        if isinstance(node, syntax.TurnCloseNode):
            break
        if isinstance(node, syntax.MarkNode) and node.token == syntax.THINK:
            return True
    return False


def _while_off(prompt: Prompt, tail: syntax.Stream) -> Iterator[RawFinding]:
    """Only the last round counts, because thinking may be switched off in the middle of a conversation."""
    offset = len(prompt.text) - tail.nodes[-1].end
    remedy = edits.THINK if isinstance(prompt.document, Conversation) else FixRule("Add <|think|>", _add_think)
    for node in reversed(tail.nodes):
        if isinstance(node, syntax.ThoughtNode) and (node.text.strip() or not node.closed):
            said = (
                "The prompt has a thought, but thinking is off. The model sees reasoning that no <|think|> asked for."
            )
            span = offset + node.start, offset + node.end
            owner = int(prompt.messages[prompt.span(*span)[0]])
            yield RawFinding("thought-while-off", "warning", said, span, owner if owner >= 0 else None, remedy=remedy)
            return
        if node.role != "user":
            continue
        if isinstance(node, syntax.TurnOpenNode):
            return
        if isinstance(node, syntax.TextNode) and (found := _ASKS_TO_THINK.search(node.text)):
            said = "Thinking is off. Asking in words gives no hidden thought; that takes <|think|> in the system turn."
            start = offset + node.start
            yield RawFinding("thinking-off", "note", said, (start + found.start(), start + found.end()), remedy=remedy)
            return


def _add_think(text: str) -> str:
    before, opener, rest = text.partition(syntax.TURN_OPEN)
    if rest.startswith("system\n"):
        return f"{before}{opener}system\n{syntax.THINK}\n" + rest.removeprefix("system\n")
    return f"{before}{opener}system\n{syntax.THINK}\n{syntax.TURN_CLOSE}\n{opener}{rest}"
