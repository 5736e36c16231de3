"""Texts, thoughts and roles that the messages hold and the prompt lacks or garbles."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from playground import syntax
from playground.checks import edits
from playground.checks.context import BlockContext
from playground.checks.finding import quoted
from playground.checks.registry import Code, RawFinding
from playground.conversation import Message, Text
from playground.conversation.roles import ROLES

_TWO_SENTENCES = re.compile(r"[.!?:][^\W\da-z_]")
_FUSED = "Two parts run together as {}. The template puts nothing between them, so make them one text."
_INDENTED_BLOCK = re.compile(r"\n*+(?P<first>(?:    |\t)[ \t]*+\S.*+|   ?\S.*+(?=\n++  ))")


def check_dropped(context: BlockContext) -> Iterator[RawFinding]:
    """Check that each message's role, text and thought reach the prompt, and stay apart from their neighbours."""
    for index, message in enumerate(context.messages):
        opens = context.first and index == 0
        # Templates take "developer" for "system" only in the first message.
        if message.role not in ROLES or (message.role == "developer" and not opens):
            yield from _role(context, index, message)
        if message.role == "user" and message.tool_call_id:
            detail = "This message has a tool_call_id, but the role “user”. A result needs the role “tool”."
            yield RawFinding(Code.RESULT_AS_TURN, detail, context.span_of(index, "text"), index, "role", fixable=False)
        if message.role != "tool":
            yield from _text(context, index, message)
        if message.reasoning_content and not context.placed[index, "thought"]:
            yield from _dropped_thought(context, index, message)
    yield from _run_together(context)


def _role(context: BlockContext, index: int, message: Message) -> Iterator[RawFinding]:
    if context.stream.format is syntax.Format.OTHER:
        return
    if message.role == "model":
        text = "The role “model” is not treated as “assistant”. Its messages do not share a turn with a tool's results."
    else:
        text = f"The model does not know the role {quoted(message.role)}. The template prints a role as it is given."
    span = context.span_of(index, "text")
    yield RawFinding(Code.UNKNOWN_ROLE, text, span, index, "role", cause=True)


def _text(context: BlockContext, index: int, message: Message) -> Iterator[RawFinding]:
    fields, text = context.placed[index, "text"], message.text
    has_parts = isinstance(message.content, list) and bool(message.content)
    if has_parts and not context.block.traced and str(message.plain()["content"]) in context.text:
        detail = "This text is garbled. The template expects one string here, and prints the whole list of parts."
        yield RawFinding(Code.LOST_TEXT, detail, context.span_of(index, "text"), index, "content")
        return
    if len(fields) == 1 and fields[0].end - fields[0].start == len(text.strip()):
        return
    span = context.span_of(index, "text")
    printed = _squeezed("".join([context.text[field.start : field.end] for field in fields]))
    if printed == _squeezed(text) or (message.media and fields and syntax.CHANNEL_OPEN not in text):
        return  # A placeholder that is typed in a text grows there.
    thought = edits.split_thought(text)
    if thought and printed == _squeezed(thought[1]):
        if thought[0] and (index >= context.current or (context.preserves and message.tool_calls)):
            detail = "The model will not see this thought. The template cuts channels out of content, and replays only "
            detail += "reasoning_content."
            yield RawFinding(Code.THOUGHT_IN_CONTENT, detail, span, index, "content")
    elif syntax.CHANNEL_OPEN in text or syntax.CHANNEL_CLOSE in text:
        detail = f"Part of this text is cut out. The template removes {syntax.CHANNEL_CLOSE} from a model's text, and "
        detail += f"whatever follows {syntax.CHANNEL_OPEN} up to there."
        yield RawFinding(Code.LOST_TEXT, detail, span, index, "content")
    else:
        detail = f"The prompt lacks this text. The template drops or rewrites {quoted(text.strip())}."
        yield RawFinding(Code.LOST_TEXT, detail, span, index, "content")


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _dropped_thought(context: BlockContext, index: int, message: Message) -> Iterator[RawFinding]:
    following = context.messages[index + 1 : index + 2]
    if index >= context.current:
        detail = "The model will not see this thought. Its turn is the last one, yet this template leaves it out."
        yield RawFinding(Code.LOST_THOUGHT, detail, None, index, "reasoning_content")
    elif context.preserves and not message.tool_calls and following and following[0].tool_calls:
        detail = "preserve_thinking does not keep this thought. It keeps only those on a message with calls, and text "
        detail += "before a call needs a message of its own."
        yield RawFinding(Code.UNPRESERVED_THOUGHT, detail, None, index, "reasoning_content")
    elif _is_interrupted(context.messages, index):
        detail = "The model will not see this thought. A user message follows its call before any answer, and the "
        detail += "template drops the thoughts before it. To let the model go on, send only the result."
        yield RawFinding(Code.LOST_THOUGHT, detail, None, index, "reasoning_content", mild=True)


def _is_interrupted(messages: Sequence[Message], index: int) -> bool:
    """Whether this message has calls, and the model writes nothing more in its turn."""
    message = messages[index]
    if not message.tool_calls or (message.tool_responses and message.text.strip()):  # That text follows the results.
        return False
    later = (messages[each].role for each in range(index + 1, len(messages)))
    return next((role for role in later if role != "tool"), "user") == "user"


def _run_together(context: BlockContext) -> Iterator[RawFinding]:
    texts = [field for field in context.fields if field.kind == "text" and field.end > field.start]
    for left, right in pairwise(texts):
        if left.end != right.start:
            continue
        span = max(left.start, left.end - 12), min(right.end, right.start + 12)
        seam = quoted(context.text[slice(*span)])
        if left.message != right.message:
            detail = f"Two messages run together as {seam}. They share one turn, with nothing between them."
            yield RawFinding(Code.JOINED_MESSAGES, detail, span, right.message, "content", symptom=True)
        elif _loses_space(context.messages[left.message]):
            detail = f"Two parts run together as {seam}. The template trims the space off each text part."
            yield RawFinding(Code.JOINED_PARTS, detail, span, right.message, "content")
        elif _fuses(context.text[left.end - 1 : left.end + 1], context.messages[left.message]):
            yield RawFinding(Code.JOINED_PARTS, _FUSED.format(seam), span, right.message, "content", fixable=False)
    for index, message in enumerate(context.messages):  # A result's parts are printed as one string.
        for one, other in _neighbouring_texts(message) if message.role == "tool" else ():
            if _fuses(one[-1:] + other[:1], message) and (both := one[-12:] + other[:12]) in context.text:
                yield RawFinding(Code.JOINED_PARTS, _FUSED.format(quoted(both)), None, index, "content", fixable=False)


def _neighbouring_texts(message: Message) -> Iterator[tuple[str, str]]:
    return ((a.text, b.text) for a, b in pairwise(message.parts) if isinstance(a, Text) and isinstance(b, Text))


def _fuses(seam: str, message: Message) -> bool:
    """Whether these two characters join sentences, words or numbers. A streamed answer may be cut inside a word."""
    is_one_word = len(seam) == 2 and seam.isascii() and seam.isalnum()
    return bool(_TWO_SENTENCES.match(seam)) or (is_one_word and message.role != "assistant")


def _loses_space(message: Message) -> bool:
    seams = (one[-1:] + other[:1] for one, other in _neighbouring_texts(message))
    return any(seam != seam.strip() for seam in seams)


def check_indents(context: BlockContext) -> Iterator[RawFinding]:
    """Report an indented block, such as a function's body, whose first line the template trims."""
    for index, message in enumerate(context.messages):
        if (block := _INDENTED_BLOCK.match(message.text)) and block["first"] not in context.text:
            detail = "The first line loses its indent. The template trims each text, so put "
            detail += "code in a fence, or after a line that is not indented."
            yield RawFinding(Code.LOST_INDENT, detail, None, index, "content", mild=message.role != "assistant")
