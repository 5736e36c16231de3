"""What makes one row of a dataset teach the wrong thing, or nothing."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checks import edits, labels, training_edits
from playground.checks.boundaries import thinking_is_on
from playground.checks.finding import quoted
from playground.checks.garbled import find_garbled
from playground.checks.named_tools import check_named_tools
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation, Message
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.prompt.training import trained

# A </think> between spaces or in quotes is only mentioned.
_STRAY_MARKER = re.compile(
    r"""<functioncall>|</think>(?= *\n)|(?<![ `'"])</think>(?![`'"])|<\|im_start\|>|\[/?INST\]"""
)
# Excel translates #N/A and #VALUE!.
_NO_VALUE = re.compile(r"nan|<NA>|\[object Object\]|#N/?[ABDV]|#[A-ZÀ-Ý¡¿/0]{3,10}[!?]")
_AS_MISSING = "as a program writes a value that it lacks"
_MEDIA_TAG = re.compile(r"(?:^|\n)<(?:image|audio|video)>|<(?:image|audio|video)>$")


def check_training_row(prompt: Prompt, prompt_size: int | None) -> Iterator[RawFinding]:
    """Check what a row trains. `prompt_size` is the number of messages before its completion, if it has one."""
    yield from labels.check_labels(prompt)
    yield from _thoughtless_turns(prompt)
    if not isinstance(conversation := prompt.document, Conversation):
        yield from _leftover_header(prompt)
        return
    messages = conversation.messages
    yield from check_empty_answers(conversation)
    yield from check_null_padding(conversation, prompt.checkpoint, prompt.text)
    for index, message in enumerate(messages):
        if garbled := find_garbled(message.text):
            detail = f"Message {index + 1} has {quoted(garbled)}, as when UTF-8 was opened in another encoding."
            yield RawFinding(Code.GARBLED_TEXT, detail, message_index=index)
        if message.role == "assistant":
            yield from _foreign_answer(prompt.checkpoint, conversation, index)
        elif message.role == "user" and not (message.media or message.text.strip()):
            yield RawFinding(Code.EMPTY_QUESTION, f"The question in message {index + 1} is empty.", message_index=index)
        elif message.role == "user" and (mark := _NO_VALUE.fullmatch(message.text.strip().rpartition("\n\n")[2])):
            detail = f"The question in message {index + 1} has {mark[0]}, {_AS_MISSING}."
            yield RawFinding(Code.EMPTY_QUESTION, detail, message_index=index)
        elif not isinstance(message.content, str) or "<" in message.content:
            yield from _missing_media(message, index)
    if any(message.is_excluded for message in messages):
        if not prompt.traced:
            detail = "This template rewrites text, so the answers with `weight: 0` cannot be told from the others."
            yield RawFinding(Code.UNKNOWN_MASK, detail)
        elif not trained(prompt).any():
            yield RawFinding(Code.NOTHING_TRAINED, "Every answer has `weight: 0`, so this row teaches nothing.")
    for index in range(len(messages) if prompt_size is None else prompt_size, len(messages)):
        if messages[index].role == "tool" or messages[index].tool_responses:
            detail = "The completion holds a tool's result. TRL trains all of it, so the model learns to invent them."
            yield RawFinding(Code.TRAINED_RESULT, detail, message_index=index)


def _leftover_header(prompt: Prompt) -> Iterator[RawFinding]:
    headers = [node for node in prompt.stream.nodes if isinstance(node, syntax.TurnOpenNode)]
    if [each.role for each in headers[-2:]] == ["model", "model"] and not ends_with_answer(prompt):
        detail = "An empty model turn follows the last answer, as when `add_generation_prompt` was left on. "
        yield RawFinding(Code.EMPTY_ANSWER, detail + "Remove it.", (headers[-1].start, len(prompt.text)))


def ends_with_answer(prompt: Prompt) -> bool:
    """Whether a row's last turn is one that the model learns from. A text without turns counts as one turn."""
    if isinstance(prompt.document, Conversation):
        return prompt.document.messages[-1].role == "assistant"
    starts = [node.start for node in prompt.stream.nodes if isinstance(node, syntax.TurnOpenNode)]
    return prompt.document.is_labelled or bool(trained(prompt)[prompt.starts >= max(starts, default=0)].any())


def check_empty_answers(conversation: Conversation) -> Iterator[RawFinding]:
    """Report each trained answer that has neither text nor a call, and that no other continues."""
    for index, (message, following) in enumerate(pairwise([*conversation.messages, None])):
        if not message or message.role != "assistant" or (following and following.role == "assistant"):
            continue
        if message.tool_calls or message.is_excluded:
            continue
        if not (text := message.text.strip()):
            detail = f"The answer in message {index + 1} is empty. It teaches the model to stop without a word."
            yield RawFinding(Code.EMPTY_ANSWER, detail, message_index=index)
        elif _NO_VALUE.fullmatch(text):
            detail = f"The answer in message {index + 1} is {text}, {_AS_MISSING}."
            yield RawFinding(Code.EMPTY_ANSWER, detail, message_index=index)


def check_null_padding(conversation: Conversation, checkpoint: Checkpoint, text: str | None) -> Iterator[RawFinding]:
    """Report nulls in tools and arguments if they change `text`, the prompt, or are why there is none."""
    calls = [(n, call) for n, message in enumerate(conversation.messages) for call in message.tool_calls or ()]
    index = next((n for n, call in calls if _has_null(call.function.arguments)), None)
    in_tools = "None" in conversation.tools_key and any(_has_null(tool.root) for tool in conversation.tools or ())
    if index is None and not in_tools:
        return
    with suppress(PlaygroundError):
        if render(training_edits.REMOVE_NULLS.edit(conversation), checkpoint, keep=False).text != text:
            detail = f"{'The tools' if in_tools else 'The arguments'} hold nulls that reach the prompt. Arrow and "
            detail += "Parquet give each row every key that any row has, and the model would learn those keys."
            yield RawFinding(Code.NULL_PADDING, detail, None, index, "tools" if in_tools else "tool_calls", cause=True)


def _has_null(value: Any) -> bool:
    items = value.values() if type(value) is dict else value
    return any(each is None or (type(each) in (dict, list) and _has_null(each)) for each in items)


def _foreign_answer(checkpoint: Checkpoint, conversation: Conversation, index: int) -> Iterator[RawFinding]:
    message = conversation.messages[index]
    if checkpoint.format is not syntax.Format.GEMMA4 or message.is_excluded:
        return
    declared = {tool.name for tool in conversation.tools or ()}
    for markup in syntax.foreign_markup(message.text):
        if markup.kind == "thought" and not edits.split_thought(message.text):
            detail = f"This answer opens {markup.notation} and never closes them. It may have been cut short."
            yield RawFinding(Code.FOREIGN_ANSWER, detail, None, index, "content")
        # An answer may well be JSON with a name in it.
        if markup.kind == "call" and (markup.notation != "JSON" or markup.calls[0].name in declared):
            detail = f"This answer writes a call in {markup.notation}. The model would learn that in place of its own "
            yield RawFinding(Code.FOREIGN_ANSWER, detail + "calls, which servers parse.", None, index, "content")
            return
    if found := training_edits.foreign_end(message.text) or _STRAY_MARKER.search(message.text):
        detail = f"This answer has {found[0].strip()}, another model's marker. The model would learn to write it."
        yield RawFinding(Code.FOREIGN_ANSWER, detail, None, index, "content")
    if conversation.tools and not message.tool_calls:
        yield from check_named_tools(message.text, conversation.tools, Code.FOREIGN_ANSWER, index)


def _missing_media(message: Message, index: int) -> Iterator[RawFinding]:
    if absent := next((part for part in message.media if not part.url), None):
        detail = f"No file was read for the {absent.type} {absent.name or 'here'}, so its tokens are missing."
        yield RawFinding(Code.MISSING_MEDIA, detail, None, index, "content")
    elif found := _MEDIA_TAG.search(message.text):
        detail = f"{found[0].strip()} marks the place of a file, but the row has none. The model gets it as plain text."
        yield RawFinding(Code.MISSING_MEDIA, detail, None, index, "content")


def _thoughtless_turns(prompt: Prompt) -> Iterator[RawFinding]:
    """The template drops the thoughts of finished turns, but a trainer still trains those turns."""
    if not thinking_is_on(prompt):
        return
    mask, last_question = trained(prompt), prompt.text.rfind(f"{syntax.TURN_OPEN}user\n")
    for offset, block in prompt.placed_blocks():
        for header, first in pairwise(block.stream.nodes):
            if not (isinstance(header, syntax.TurnOpenNode) and header.role == "model"):
                continue
            token = prompt.span(offset + first.start, offset + first.end)[0]
            if mask[token] and not (isinstance(first, syntax.ThoughtNode) and first.text.strip()):
                span, owner = (offset + header.start, offset + first.end), int(prompt.messages[token])
                yield _thoughtless(span, owner if owner >= 0 else None, is_earlier=span[0] < last_question)


def _thoughtless(span: tuple[int, int], index: int | None, *, is_earlier: bool) -> RawFinding:
    cause = "the template keeps no thought of an earlier turn" if is_earlier else "it has no thought"
    detail = f"This turn is trained with thinking on, but {cause}. The model learns to skip thinking."
    return RawFinding(Code.THOUGHTLESS_TURN, detail, span, index, mild=not is_earlier, fixable=is_earlier)
