"""Texts, thoughts and roles that the messages hold and the prompt lacks or garbles."""

from collections.abc import Iterator
from itertools import pairwise

from playground import syntax
from playground.checks import edits
from playground.checks.context import BlockContext
from playground.checks.finding import RawFinding, quoted
from playground.conversation import Message, Text

_ROLES = ("system", "user", "assistant", "tool")


def faults(context: BlockContext) -> Iterator[RawFinding]:
    for index, message in enumerate(context.messages):
        if message.role not in _ROLES:
            yield from _role(context, index, message)
        if message.role != "tool":
            yield from _text(context, index, message)
        if message.reasoning_content and not context.placed[index, "thought"]:
            yield from _dropped_thought(context, index, message)
    yield from _run_together(context)


def _role(context: BlockContext, index: int, message: Message) -> Iterator[RawFinding]:
    opens = context.first and index == 0
    if context.stream.format is syntax.Format.OTHER or (opens and message.role == "developer"):
        return
    if message.role == "model":
        text = "The role “model” is not treated as “assistant”. Its messages do not share a turn with a tool's results."
    else:
        text = f"The model does not know the role {quoted(message.role)}. The template prints a role as it is given."
    span = context.span_of(index, "text")
    yield RawFinding("unknown-role", "warning", text, span, index, "role", edits.RENAME_ROLE, cause=True)


def _text(context: BlockContext, index: int, message: Message) -> Iterator[RawFinding]:
    fields, text = context.placed[index, "text"], message.text
    if len(fields) == 1 and fields[0].end - fields[0].start == len(text.strip()):
        return
    span = context.span_of(index, "text")
    printed = _squeezed("".join([context.text[field.start : field.end] for field in fields]))
    if printed == _squeezed(text) or (message.media and fields and syntax.CHANNEL_OPEN not in text):
        return  # A placeholder that is typed in a text grows there.
    thought = edits.split_thought(text)
    if thought and printed == _squeezed(thought[1]):
        if thought[0] and (index >= context.current or (context.preserves and message.tool_calls)):
            said = "The model will not see this thought. The template cuts channels out of content, and replays only "
            said += "reasoning_content."
            yield RawFinding("thought-in-content", "warning", said, span, index, "content", edits.MOVE_THOUGHT)
    elif syntax.CHANNEL_OPEN in text or syntax.CHANNEL_CLOSE in text:
        said = f"Part of this text is cut out. The template removes {syntax.CHANNEL_CLOSE} from a model's text, and "
        said += f"whatever follows {syntax.CHANNEL_OPEN} up to there."
        yield RawFinding("lost-text", "warning", said, span, index, "content")
    else:
        said = f"The prompt lacks this text. The template drops or rewrites {quoted(text.strip())}."
        remedy = None if isinstance(message.content, str) else edits.MERGE_PARTS
        yield RawFinding("lost-text", "warning", said, span, index, "content", remedy)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _dropped_thought(context: BlockContext, index: int, message: Message) -> Iterator[RawFinding]:
    following = context.messages[index + 1 : index + 2]
    if index >= context.current:
        said = "The model will not see this thought. Its turn is the last one, yet this template leaves it out."
        yield RawFinding("lost-thought", "warning", said, None, index, "reasoning_content")
    elif context.preserves and not message.tool_calls and following and following[0].tool_calls:
        said = "preserve_thinking does not keep this thought. It keeps only those on a message with calls, and text "
        said += "before a call needs a message of its own."
        yield RawFinding("unpreserved-thought", "note", said, None, index, "reasoning_content")


def _run_together(context: BlockContext) -> Iterator[RawFinding]:
    texts = [field for field in context.fields if field.kind == "text" and field.end > field.start]
    for left, right in pairwise(texts):
        if left.end != right.start:
            continue
        span = max(left.start, left.end - 12), min(right.end, right.start + 12)
        seam = quoted(context.text[slice(*span)])
        if left.message != right.message:
            said = f"Two messages run together as {seam}. They share one turn, with nothing between them."
            remedy = edits.JOIN_ANSWERS
            yield RawFinding("joined-messages", "warning", said, span, right.message, "content", remedy, symptom=True)
        elif _loses_space(context.messages[left.message]):
            said = f"Two parts run together as {seam}. The template trims the space off each text part."
            yield RawFinding("joined-parts", "warning", said, span, right.message, "content", edits.MERGE_PARTS)


def _loses_space(message: Message) -> bool:
    seams = (
        a.text[-1:] + b.text[:1] for a, b in pairwise(message.parts) if isinstance(a, Text) and isinstance(b, Text)
    )
    return any(seam != seam.strip() for seam in seams)
