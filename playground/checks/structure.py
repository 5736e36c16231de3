"""Whether the stream is well formed, whoever wrote it."""

from collections.abc import Iterator

from playground import syntax
from playground.checks.context import BlockContext
from playground.checks.registry import Code, RawFinding

_HEADLINES = {
    Code.UNCLOSED_TURN: "A turn is never closed.",
    Code.UNOPENED_TURN: "A turn is closed twice, or never opened.",
    Code.OUTSIDE_TURN: "Something belongs to no speaker.",
    Code.UNKNOWN_ROLE: "The model does not know this role.",
    Code.NO_NEWLINE_AFTER_ROLE: "A turn's header is malformed.",
    Code.NO_NEWLINE_AFTER_TURN: "Two turns touch.",
    Code.UNCLOSED_THOUGHT: "A thought is never closed.",
    Code.MALFORMED_CALL: "The model will see a malformed call.",
    Code.MALFORMED_RESULT: "The model will see a malformed result.",
    Code.MALFORMED_DECLARATION: "The model will see a malformed declaration.",
    Code.MISSING_RESULT: "A call has no result.",
}


def check_structure(context: BlockContext) -> Iterator[RawFinding]:
    """Report the grammar's problems, and sound nodes that stand in the wrong place."""
    if context.checkpoint.format is not syntax.Format.OTHER:
        yield from _problems(context)
        yield from _places(context)
        if context.raw:
            yield from _old_thoughts(context)


def _problems(context: BlockContext) -> Iterator[RawFinding]:
    for problem in context.stream.problems:
        span = problem.start, problem.end
        if problem.code == "truncated-call":
            yield RawFinding(Code.OPEN_CALL, "The prompt ends inside a call. The model will complete it.", span)
            continue
        code = Code(problem.code)
        if code is Code.MALFORMED_DECLARATION and context.tools:
            continue  # It is reported with its tool.
        detail = f"{_HEADLINES.get(code, 'The stream is ill formed.')} {problem.message}"
        index = context.message_at(problem.end if code.startswith("malformed") else problem.start)
        yield RawFinding(code, detail, span, index, fixable=context.raw, symptom=True)


def _places(context: BlockContext) -> Iterator[RawFinding]:
    def finding(node: syntax.Node, code: Code, detail: str) -> RawFinding:
        return RawFinding(code, detail, (node.start, node.end), context.message_at(node.end), symptom=not context.raw)

    turns, after_result = 0 if context.first else 1, False
    for node in context.stream.nodes:
        if isinstance(node, syntax.TurnOpenNode):
            if node.role == "system" and turns and node.token == syntax.TURN_OPEN:
                detail = "A system turn comes late. The model was trained with just one, at the very start."
                yield finding(node, Code.LATE_SYSTEM, detail)
            turns += 1
        elif isinstance(node, syntax.MarkNode):
            if node.token == syntax.BOS and (node.start or not context.first):
                cause = "If your code made this prompt, have it encode with add_special_tokens=False."
                if turns or not context.first:
                    cause = "Several prompts may have been joined, as by TRL's wrapped packing."
                yield finding(
                    node, Code.EXTRA_BOS, f"<bos> appears after the start, and a prompt needs just one. {cause}"
                )
            elif (
                context.raw
                and node.token == syntax.THINK
                and node.role == "system"
                and not context.text.endswith("system\n", 0, node.start)
            ):
                detail = "<|think|> comes late in the system turn. The model was trained with it at the very start."
                yield finding(node, Code.MISPLACED, detail)
            elif node.token == syntax.EOS and (context.text[node.end : node.end + 8].strip() or not context.last):
                detail = "<eos> stands in the middle. It tells the model that the text is over; "
                yield finding(node, Code.EXTRA_EOS, detail + "a turn needs no such end.")
        elif context.raw and isinstance(node, syntax.MediaNode) and node.role == "model" and not after_result:
            detail = f"This {node.kind} is in the model's turn. The model expects it in the user's, or after a result."
            yield finding(node, Code.MISPLACED_MEDIA, detail)
        if not isinstance(node, syntax.MediaNode):
            after_result = isinstance(node, syntax.ResultNode)


def _old_thoughts(context: BlockContext) -> Iterator[RawFinding]:
    """Thoughts beside calls may stay, as with preserve_thinking."""
    waiting: syntax.ThoughtNode | None = None
    for node in context.stream.nodes:
        if isinstance(node, syntax.ThoughtNode) and node.text.strip():
            waiting = node
        elif isinstance(node, syntax.CallNode):
            waiting = None
        elif waiting and isinstance(node, syntax.TurnOpenNode) and node.role == "user":
            detail = "A finished turn still has its thought. The model was trained on histories without them."
            yield RawFinding(Code.OLD_THOUGHT, detail, (waiting.start, waiting.end))
            waiting = None
