"""Whether the stream is well formed, whoever wrote it."""

import re
from collections.abc import Iterator

from playground import syntax
from playground.checks.finding import Fault, Remedy
from playground.checks.stretch import Stretch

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


def replacing(label: str, pattern: str, replacement: str) -> Remedy:
    return Remedy(label, lambda text: re.sub(pattern, replacement, text))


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


ONE_BOS = Remedy("Start with one <bos>", lambda text: syntax.BOS + text.lstrip().replace(syntax.BOS, ""))
_NO_EOS = replacing("Remove <eos>", r"<eos>(?!\s*\Z)", "")
_REMEDIES = {
    "unclosed-turn": Remedy("Close the turn", _close_turns),
    "unknown-role": Remedy("Use the standard role", _rename_roles),
    "no-newline-after-role": replacing("Add the newline", rf"({_OPENER}) *(system|user|model)[ \r]*\n?", r"\1\2\n"),
    "no-newline-after-turn": replacing("Add the newline", rf"({_CLOSER})(?={_OPENER})", r"\1\n"),
    "outside-turn": replacing("Remove the extra space", rf"({_CLOSER})\s+(?={_OPENER}|\Z)", r"\1\n"),
    "thought-label": replacing("Add the label", r"<\|channel>(?:\s*thought\b[ \r]*\n?)?", "<|channel>thought\n"),
}


def faults(stretch: Stretch) -> Iterator[Fault]:
    if stretch.checkpoint.format is not syntax.Format.OTHER:
        yield from _problems(stretch)
        yield from _places(stretch)


def _problems(stretch: Stretch) -> Iterator[Fault]:
    for problem in stretch.stream.problems:
        if problem.code == "malformed-declaration" and stretch.tools:
            continue  # It is reported with its tool.
        span = problem.start, problem.end
        if problem.code == "truncated-call":
            yield Fault("open-call", "note", "The prompt ends inside a call. The model will complete it.", span)
            continue
        said = f"{_HEADLINES.get(problem.code, 'The stream is ill formed.')} {problem.message}"
        remedy = _REMEDIES.get(problem.code) if stretch.raw else None
        at = stretch.message_at(problem.end if problem.code.startswith("malformed") else problem.start)
        yield Fault(problem.code, "warning", said, span, at, remedy=remedy, symptom=True)


def _places(stretch: Stretch) -> Iterator[Fault]:
    """Nodes that are sound in themselves, but stand in the wrong place."""

    def fault(node: syntax.Node, code: str, said: str, remedy: Remedy | None = None) -> Fault:
        span, at = (node.start, node.end), stretch.message_at(node.end)
        return Fault(code, "warning", said, span, at, remedy=remedy if stretch.raw else None, symptom=not stretch.raw)

    turns, after_result = 0 if stretch.first else 1, False
    for node in stretch.stream.nodes:
        if isinstance(node, syntax.TurnOpen):
            if node.role == "system" and turns and node.token == syntax.TURN_OPEN:
                said = "A system turn comes late. The model was trained with just one, at the very start."
                yield fault(node, "late-system", said)
            turns += 1
        elif isinstance(node, syntax.Mark):
            if node.token == syntax.BOS and (node.start or not stretch.first):
                said = "<bos> appears after the start. Usually the template wrote one and the tokenizer added another: "
                yield fault(node, "extra-bos", said + "encode with add_special_tokens=False.", ONE_BOS)
            elif node.token == syntax.EOS and (stretch.text[node.end : node.end + 8].strip() or not stretch.last):
                said = "<eos> stands in the middle. It tells the model that the text is over; a turn needs no such end."
                yield fault(node, "extra-eos", said, _NO_EOS)
        elif stretch.raw and isinstance(node, syntax.Media) and node.role == "model" and not after_result:
            said = f"This {node.kind} is in the model's turn. The model expects it in the user's, or after a result."
            yield fault(node, "misplaced-media", said)
        if not isinstance(node, syntax.Media):
            after_result = isinstance(node, syntax.ToolResult)
    if stretch.raw:
        yield from _old_thoughts(stretch)


def _old_thoughts(stretch: Stretch) -> Iterator[Fault]:
    """Thoughts beside calls may stay, as with preserve_thinking."""
    waiting: syntax.Thought | None = None
    for node in stretch.stream.nodes:
        if isinstance(node, syntax.Thought) and node.text.strip():
            waiting = node
        elif isinstance(node, syntax.ToolCall):
            waiting = None
        elif waiting and isinstance(node, syntax.TurnOpen) and node.role == "user":
            said = "A finished turn still has its thought. The model was trained on histories without them."
            yield Fault("old-thought", "warning", said, (waiting.start, waiting.end))
            waiting = None
