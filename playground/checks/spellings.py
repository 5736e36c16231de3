"""Text that is a control token without being meant as one, and text that is meant as one without being one."""

import re
from collections.abc import Iterator

import numpy as np

from playground import syntax
from playground.alignment import common_prefix
from playground.checks import edits, tags
from playground.checks.context import BlockContext
from playground.checks.finding import listed
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation, RawPrompt
from playground.conversation.document import strings
from playground.prompt import Author, Prompt
from playground.syntax import Format

_TURN = re.compile(
    rf"\s*+(?:<bos>)?\s*+(?:{syntax.TURN_OPENER_PATTERN}|<\|im_start\|>)(?:system|user|model|assistant)\n"
)
_EFFECTS = {
    **dict.fromkeys(syntax.TURN_CLOSERS, "the turn ends there"),
    **dict.fromkeys(syntax.TURN_OPENERS, "a new turn starts there"),
    syntax.QUOTE: "a string starts or ends there",
}
_MOST_BROKEN = 2  # Characters. IDs that were cut out of a longer list may break one at each end.


def check_imitations(context: BlockContext) -> Iterator[RawFinding]:
    """Report tags that this checkpoint reads as ordinary text. One that is only mentioned is a note."""
    checkpoint = context.checkpoint
    if checkpoint.format is Format.OTHER or not checkpoint.template:
        return
    seen = set()
    for found in tags.TAG.finditer(context.text):
        if found[0] in checkpoint.controls or not (tag := tags.classify(found, checkpoint.format)):
            continue
        field = context.field_before(found.start())
        field = field if field and found.start() < field.end else None
        if (field, found[0]) in seen:
            continue
        seen.add((field, found[0]))
        code, index = Code(tag.code), field.message if field and field.message >= 0 else None
        finding = RawFinding(code, tag.message, found.span(), index)
        answer = context.messages[index] if index is not None and context.messages[index].role == "assistant" else None
        if answer and code is Code.FOREIGN_THINKING and edits.split_thought(answer.text):
            if not found[0].startswith("</") or "<think" not in answer.text:
                yield finding._replace(field="content", fixable=checkpoint.format is Format.GEMMA4)
        elif field or (context.raw and _only_mentioned(context, found)):
            yield finding._replace(mild=True, fixable=False)
        else:
            yield finding._replace(fixable=bool(tag.meant), cause=code is not Code.FOREIGN_THINKING)


def _only_mentioned(context: BlockContext, found: re.Match[str]) -> bool:
    """Whether a tag of a raw prompt is in the middle of a line or in a code block in a sound turn, or in a result."""
    node = context.node_at(found.start())
    inside = node.start < found.start() and context.text[found.start() - 1] != "\n"
    is_fenced = context.text.count("```", node.start, found.start()) % 2 == 1
    is_in_question = node.role != "model" and not context.text.endswith("system\n", 0, found.start())
    return node.role is not None and not context.stream.problems and (inside or is_fenced or is_in_question)


def check_markers_in_messages(context: BlockContext) -> Iterator[RawFinding]:
    """Report a message that is already formatted, and a result that only the playground keeps as plain text."""
    for index, message in enumerate(context.messages):
        if message.role != "tool" and _TURN.match(message.text):
            detail = "This text is formatted twice. It already has turn markers, and the template wraps it in more."
            yield RawFinding(Code.FORMATTED_TWICE, detail, context.span_of(index, "text"), index, "content", cause=True)
        for number, result in enumerate(message.tool_responses or ()):
            if not result.plain_text or context.sanitized:
                continue
            if found := context.checkpoint.control_pattern.search("\0".join(strings(result.response))):
                detail = f"This result spells {found[0]}, which is kept as plain text here. transformers makes it the "
                detail += "real token unless it gets sanitize_control_tokens=True."
                span = context.span_of(index, "result")
                yield RawFinding(Code.PLAIN_RESULT, detail, span, index, f"tool_responses[{number}]")


def check_typed_controls(prompt: Prompt, conversation: Conversation) -> Iterator[RawFinding]:
    """Report each message whose text spells control tokens, and so gives the model the real ones."""
    groups: dict[int, dict[str, int]] = {}
    positions = prompt.typed
    rows = zip(positions.tolist(), prompt.messages[positions].tolist(), prompt.ids[positions].tolist(), strict=True)
    for position, index, token in rows:
        spelling = prompt.checkpoint.vocabulary.piece(token)
        message = conversation.messages[index] if index >= 0 else None
        if message and prompt.parts[position] == syntax.Part.MEDIA and message.media:
            continue  # It marks the place of an attachment.
        start = int(prompt.starts[position])
        if spelling == syntax.THINK and index == 0 and prompt.text[:start] == f"{syntax.BOS}{syntax.TURN_OPEN}system\n":
            detail = "<|think|> in the system text switches thinking on. It is the real control token, as in the guide."
            yield RawFinding(Code.TYPED_CONTROL, detail, (start, start + len(spelling)), 0, "content", mild=True)
        else:
            groups.setdefault(index, {}).setdefault(spelling, position)
    for index, group in groups.items():
        spelling, position = next(iter(group.items()))
        start = int(prompt.starts[position])
        source = "A tool's result" if prompt.authors[position] == Author.TOOL else "This text"
        noun = "tokens" if len(group) > 1 else "token"
        detail = f"{source} spells {listed(list(group))}, and the model gets the real control {noun}."
        detail += f" So {_EFFECTS[spelling]}." if spelling in _EFFECTS else " The tokenizer cannot tell the two apart."
        owner, field = (index, None) if index >= 0 else (None, "tools")
        yield RawFinding(Code.TYPED_CONTROL, detail, (start, start + len(spelling)), owner, field, cause=True)


def check_ids(prompt: Prompt, raw: RawPrompt) -> Iterator[RawFinding]:
    """Report IDs that the tokenizer would not give for their own text."""
    if isinstance(raw.prompt, str):
        return
    usual = prompt.checkpoint.vocabulary.encode([prompt.text])[0].ids
    if np.array_equal(usual, prompt.ids):
        return
    first = min(common_prefix(usual, prompt.ids), len(usual) - 1, len(prompt) - 1)
    start = int(prompt.starts[first])
    if spelt := prompt.checkpoint.control_pattern.match(prompt.text, start):
        detail = f"{spelt[0]} is spelt out in ordinary tokens. The model does not get the control token."
        meant = prompt.state.role is None and not prompt.checkpoint.is_control[prompt.ids[1:]].any()
        yield RawFinding(Code.SPELT_CONTROL, detail, spelt.span(), mild=not meant, fixable=meant, cause=meant)
    elif prompt.text.count("\ufffd") > _MOST_BROKEN:
        detail = "These IDs give broken characters, and are probably another tokenizer's. Nothing that they seem to "
        detail += "say can be trusted. Choose the model that they were made for."
        yield RawFinding(Code.OTHER_TOKENIZER, detail, (0, len(prompt.text)), cause=True)
    else:
        detail = "These IDs are not the tokenizer's own for their text. They were generated, encoded in pieces, or "
        detail += "made for another model."
        yield RawFinding(Code.UNUSUAL_IDS, detail, (start, start + 1))
