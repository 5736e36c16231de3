"""Texts, thoughts and roles that the messages hold and the prompt lacks or garbles."""

from collections.abc import Iterator
from itertools import pairwise

from playground import syntax
from playground.checks import edits
from playground.checks.finding import Fault, quoted
from playground.checks.stretch import Stretch
from playground.conversation import Message, Text

_ROLES = ("system", "user", "assistant", "tool")


def faults(stretch: Stretch) -> Iterator[Fault]:
    for index, message in enumerate(stretch.messages):
        if message.role not in _ROLES:
            yield from _role(stretch, index, message)
        if message.role != "tool":
            yield from _text(stretch, index, message)
        if message.reasoning_content and not stretch.placed[index, "thought"]:
            yield from _dropped_thought(stretch, index, message)
    yield from _run_together(stretch)


def _role(stretch: Stretch, index: int, message: Message) -> Iterator[Fault]:
    opens = stretch.first and index == 0
    if stretch.stream.format is syntax.Format.OTHER or (opens and message.role == "developer"):
        return
    if message.role == "model":
        text = "The role “model” is not treated as “assistant”. Its messages do not share a turn with a tool's results."
    else:
        text = f"The model does not know the role {quoted(message.role)}. The template prints a role as it is given."
    span = stretch.span_of(index, "text")
    yield Fault("unknown-role", "warning", text, span, index, "role", edits.RENAME_ROLE, cause=True)


def _text(stretch: Stretch, index: int, message: Message) -> Iterator[Fault]:
    fields, text = stretch.placed[index, "text"], message.text
    if len(fields) == 1 and fields[0].end - fields[0].start == len(text.strip()):
        return
    span = stretch.span_of(index, "text")
    printed = _squeezed("".join([stretch.text[field.start : field.end] for field in fields]))
    if printed == _squeezed(text) or (message.media and fields and syntax.CHANNEL_OPEN not in text):
        return  # A placeholder that is typed in a text grows there.
    thought = edits.split_thought(text)
    if thought and printed == _squeezed(thought[1]):
        if thought[0] and (index >= stretch.current or (stretch.preserves and message.tool_calls)):
            said = "The model will not see this thought. The template cuts channels out of content, and replays only "
            said += "reasoning_content."
            yield Fault("thought-in-content", "warning", said, span, index, "content", edits.MOVE_THOUGHT)
    elif syntax.CHANNEL_OPEN in text or syntax.CHANNEL_CLOSE in text:
        said = f"Part of this text is cut out. The template removes {syntax.CHANNEL_CLOSE} from a model's text, and "
        said += f"whatever follows {syntax.CHANNEL_OPEN} up to there."
        yield Fault("lost-text", "warning", said, span, index, "content")
    else:
        said = f"The prompt lacks this text. The template drops or rewrites {quoted(text.strip())}."
        remedy = None if isinstance(message.content, str) else edits.MERGE_PARTS
        yield Fault("lost-text", "warning", said, span, index, "content", remedy)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _dropped_thought(stretch: Stretch, index: int, message: Message) -> Iterator[Fault]:
    following = stretch.messages[index + 1 : index + 2]
    if index >= stretch.current:
        said = "The model will not see this thought. Its turn is the last one, yet this template leaves it out."
        yield Fault("lost-thought", "warning", said, None, index, "reasoning_content")
    elif stretch.preserves and not message.tool_calls and following and following[0].tool_calls:
        said = "preserve_thinking does not keep this thought. It keeps only those on a message with calls, and text "
        said += "before a call needs a message of its own."
        yield Fault("unpreserved-thought", "note", said, None, index, "reasoning_content")


def _run_together(stretch: Stretch) -> Iterator[Fault]:
    texts = [field for field in stretch.fields if field.kind == "text" and field.end > field.start]
    for left, right in pairwise(texts):
        if left.end != right.start:
            continue
        span = max(left.start, left.end - 12), min(right.end, right.start + 12)
        seam = quoted(stretch.text[slice(*span)])
        if left.message != right.message:
            said = f"Two messages run together as {seam}. They share one turn, with nothing between them."
            remedy = edits.JOIN_ANSWERS
            yield Fault("joined-messages", "warning", said, span, right.message, "content", remedy, symptom=True)
        elif _loses_space(stretch.messages[left.message]):
            said = f"Two parts run together as {seam}. The template trims the space off each text part."
            yield Fault("joined-parts", "warning", said, span, right.message, "content", edits.MERGE_PARTS)


def _loses_space(message: Message) -> bool:
    seams = (
        a.text[-1:] + b.text[:1] for a, b in pairwise(message.parts) if isinstance(a, Text) and isinstance(b, Text)
    )
    return any(seam != seam.strip() for seam in seams)
