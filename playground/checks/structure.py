"""Whether the stream is well formed, whoever wrote it."""

import re
from collections.abc import Iterator

from playground import syntax
from playground.checks.context import BlockContext
from playground.checks.finding import FixRule, RawFinding

_OPENER = r"(?:<\|turn>|<start_of_turn>)"
_CLOSER = r"(?:<turn\|>|<end_of_turn>)"
_HEADLINES = {
    "unclosed-turn": "A turn is never closed.",
    "unopened-turn": "A turn is closed twice, or never opened.",
    "outside-turn": "The model will not know who is speaking.",
    "unknown-role": "The model does not know this role.",
    "no-newline-after-role": "A turn's header is incomplete.",
    "no-newline-after-turn": "Two turns touch.",
    "unclosed-thought": "A thought is never closed.",
    "malformed-call": "The model will see a malformed call.",
    "malformed-result": "The model will see a malformed result.",
    "malformed-declaration": "The model will see a malformed declaration.",
    "missing-result": "A call has no result.",
}


def replacing(label: str, pattern: str, replacement: str) -> FixRule:
    return FixRule(label, lambda text: re.sub(pattern, replacement, text))


def _close_turns(text: str) -> str:
    pieces = re.split(f"({_OPENER})", text)
    for index in range(2, len(pieces) - 1, 2):
        if not re.search(_CLOSER, pieces[index]):
            closer = syntax.TURN_CLOSE if pieces[index - 1] == syntax.TURN_OPEN else syntax.END_OF_TURN
            pieces[index] += f"{closer}\n"
    return "".join(pieces)


def _rename_roles(text: str) -> str:
    names = {"assistant": "model", "human": "user"}
    return re.sub(rf"({_OPENER})(\w+)", lambda found: found[1] + names.get(found[2].lower(), found[2].lower()), text)


ONE_BOS = FixRule("Start with one <bos>", lambda text: syntax.BOS + text.lstrip().replace(syntax.BOS, ""))
_NO_EOS = replacing("Remove <eos>", r"<eos>(?!\s*\Z)", "")
_REMEDIES = {
    "unclosed-turn": FixRule("Close the turn", _close_turns),
    "unknown-role": FixRule("Use the standard role", _rename_roles),
    "no-newline-after-role": replacing("Add the newline", rf"({_OPENER}) *(system|user|model)[ \r]*\n?", r"\1\2\n"),
    "no-newline-after-turn": replacing("Add the newline", rf"({_CLOSER})(?={_OPENER})", r"\1\n"),
    "outside-turn": replacing("Remove the extra space", rf"({_CLOSER})\s+(?={_OPENER}|\Z)", r"\1\n"),
    "thought-label": replacing("Add the label", r"<\|channel>(?:\s*thought\b[ \r]*\n?)?", "<|channel>thought\n"),
}


def faults(context: BlockContext) -> Iterator[RawFinding]:
    if context.checkpoint.format is not syntax.Format.OTHER:
        yield from _problems(context)
        yield from _places(context)


def _problems(context: BlockContext) -> Iterator[RawFinding]:
    for problem in context.stream.problems:
        if problem.code == "malformed-declaration" and context.tools:
            continue  # It is reported with its tool.
        span = problem.start, problem.end
        if problem.code == "truncated-call":
            yield RawFinding("open-call", "note", "The prompt ends inside a call. The model will complete it.", span)
            continue
        said = f"{_HEADLINES.get(problem.code, 'The stream is ill formed.')} {problem.message}"
        remedy = _REMEDIES.get(problem.code) if context.raw else None
        at = context.message_at(problem.end if problem.code.startswith("malformed") else problem.start)
        yield RawFinding(problem.code, "warning", said, span, at, remedy=remedy, symptom=True)


def _places(context: BlockContext) -> Iterator[RawFinding]:
    """Nodes that are sound in themselves, but stand in the wrong place."""

    def fault(node: syntax.Node, code: str, said: str, remedy: FixRule | None = None) -> RawFinding:
        span, at = (node.start, node.end), context.message_at(node.end)
        return RawFinding(
            code, "warning", said, span, at, remedy=remedy if context.raw else None, symptom=not context.raw
        )

    turns, after_result = 0 if context.first else 1, False
    for node in context.stream.nodes:
        if isinstance(node, syntax.TurnOpenNode):
            if node.role == "system" and turns and node.token == syntax.TURN_OPEN:
                said = "A system turn comes late. The model was trained with just one, at the very start."
                yield fault(node, "late-system", said)
            turns += 1
        elif isinstance(node, syntax.MarkNode):
            if node.token == syntax.BOS and (node.start or not context.first):
                said = "<bos> appears after the start. Usually the template wrote one and the tokenizer added another: "
                yield fault(node, "extra-bos", said + "encode with add_special_tokens=False.", ONE_BOS)
            elif node.token == syntax.EOS and (context.text[node.end : node.end + 8].strip() or not context.last):
                said = "<eos> stands in the middle. It tells the model that the text is over; a turn needs no such end."
                yield fault(node, "extra-eos", said, _NO_EOS)
        elif context.raw and isinstance(node, syntax.MediaNode) and node.role == "model" and not after_result:
            said = f"This {node.kind} is in the model's turn. The model expects it in the user's, or after a result."
            yield fault(node, "misplaced-media", said)
        if not isinstance(node, syntax.MediaNode):
            after_result = isinstance(node, syntax.ResultNode)
    if context.raw:
        yield from _old_thoughts(context)


def _old_thoughts(context: BlockContext) -> Iterator[RawFinding]:
    """Thoughts beside calls may stay, as with preserve_thinking."""
    waiting: syntax.ThoughtNode | None = None
    for node in context.stream.nodes:
        if isinstance(node, syntax.ThoughtNode) and node.text.strip():
            waiting = node
        elif isinstance(node, syntax.CallNode):
            waiting = None
        elif waiting and isinstance(node, syntax.TurnOpenNode) and node.role == "user":
            said = "A finished turn still has its thought. The model was trained on histories without them."
            yield RawFinding("old-thought", "warning", said, (waiting.start, waiting.end))
            waiting = None
