"""What makes one row of a dataset teach the wrong thing, or nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checks import labels, training_edits
from playground.checks.boundaries import thinking_is_on
from playground.checks.context import is_large, is_small, last_question
from playground.checks.registry import Code, RawFinding
from playground.checks.repeats import check_repeated_messages
from playground.checks.thought_status import thoughts
from playground.checks.training_texts import check_texts
from playground.conversation import Conversation, Message
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.prompt.recover import held_conversation
from playground.prompt.training import empty_thought_places, trained


def check_training_row(prompt: Prompt, prompt_size: int | None) -> Iterator[RawFinding]:
    """Check what a row trains. `prompt_size` is the number of messages before its completion, if it has one."""
    yield from labels.check_labels(prompt)
    yield from _thoughtless_turns(prompt)
    yield from _leftover_header(prompt)
    yield from check_empty_thought(prompt)
    if not isinstance(conversation := prompt.document, Conversation):
        yield from _held_texts(prompt)
        return
    messages = conversation.messages
    yield from check_texts(conversation, prompt.checkpoint)
    yield from check_null_padding(conversation, prompt.checkpoint, prompt.text)
    yield from _calls_without_tools(conversation)
    yield from check_repeated_messages(conversation)
    yield from _untrained_thoughts(prompt, messages, prompt_size or 0)
    for index, message in enumerate(messages):
        if message.role != "assistant" and not isinstance(message.content, str):
            yield from _missing_media(message, index)
    if any(message.is_excluded for message in messages):
        if not prompt.traced:
            detail = "This template rewrites text, so the answers with `weight: 0` cannot be told from the others."
            yield RawFinding(Code.UNKNOWN_MASK, detail)
        elif not trained(prompt).any():
            yield RawFinding(Code.NOTHING_TRAINED, "Every answer has `weight: 0`, so this row teaches nothing.")
    if excluded := [n for n, each in enumerate(messages) if each.is_excluded and n >= (prompt_size or 0)]:
        detail = (
            f"Message {excluded[0] + 1} has `weight: 0`. TRL ignores that and trains it, unless the set is written "
        )
        yield RawFinding(Code.IGNORED_WEIGHT, detail + "with `fix --tokenize`.", message_index=excluded[0])
    if prompt_size is not None:
        yield from _others_in_completion(messages, prompt_size)


def _others_in_completion(messages: Sequence[Message], start: int) -> Iterator[RawFinding]:
    """By default TRL trains all of a completion, whoever wrote it."""
    effect = "TRL trains all of it, so the model learns to invent them. Move it to the prompt, unless that has it."
    effect += " `fix --tokenize` masks it too, but takes no preference pairs."
    for index, message in enumerate(messages[start:], start):
        if message.role == "tool" or message.tool_responses:
            detail = f"The completion holds a tool's result. {effect}"
            yield RawFinding(Code.TRAINED_RESULT, detail, message_index=index)
        elif message.role != "assistant":
            detail = f"The completion holds a {message.role} message. {effect}"
            yield RawFinding(Code.TRAINED_QUESTION, detail, message_index=index)


def _held_texts(prompt: Prompt) -> Iterator[RawFinding]:
    """Check the messages in a row of text or IDs. A message that was cut off is not an empty one."""
    if held := held_conversation(prompt):
        cut = [] if prompt.state.role is None else [len(held.messages) - 1]
        for each in check_texts(held, prompt.checkpoint):
            if each.code not in (Code.EMPTY_ANSWER, Code.EMPTY_QUESTION) or each.message_index not in cut:
                yield each._replace(message_index=None, field=None, fixable=False)


def check_empty_thought(prompt: Prompt) -> Iterator[RawFinding]:
    """With thinking off, a large model is run with an empty thought and a small one without, so rows should match."""
    checkpoint, place = prompt.checkpoint, prompt.text.find(f"model\n{syntax.EMPTY_THOUGHT}")
    if not ends_with_answer(prompt) or thinking_is_on(prompt):
        return
    if is_large(checkpoint) and empty_thought_places(prompt):
        detail = "This model is run with an empty thought before its answer, and Google advises training it so. "
        detail += "Its tokens are not counted here. Starting from rows of messages, either train with TRL's "
        detail += "`assistant_only_loss=True`, or write IDs with the command `fix --empty-thought`, which takes no "
        detail += "preference pairs or media."
        yield RawFinding(Code.NO_EMPTY_THOUGHT, detail, mild=True, fixable=False)
    elif is_small(checkpoint) and place >= 0:
        detail = "This row has the large models' empty thought. E2B and E4B are run without it."
        span = place + len("model\n"), place + len(f"model\n{syntax.EMPTY_THOUGHT}")
        yield RawFinding(Code.EMPTY_THOUGHT_ON_SMALL, detail, span, fixable=False)


def ends_with_answer(prompt: Prompt) -> bool:
    """Whether a row's last turn is one that the model learns from. A text without turns counts as one turn."""
    if isinstance(prompt.document, Conversation):
        return prompt.document.messages[-1].role == "assistant"
    headers = _headers(prompt)
    if prompt.document.is_labelled:  # The audit of its labels tells of a turn that is cut short or not trained.
        return not headers or headers[-1].role == "model" or prompt.state.role is not None
    return _trains_after(prompt, headers[-1].start if headers else 0)


def _headers(prompt: Prompt) -> list[syntax.TurnOpenNode]:
    return [node for node in prompt.stream.nodes if isinstance(node, syntax.TurnOpenNode)]


def _trains_after(prompt: Prompt, place: int) -> bool:
    return bool(trained(prompt)[prompt.starts >= place].any())


def _leftover_header(prompt: Prompt) -> Iterator[RawFinding]:
    headers = _headers(prompt)[-2:] if prompt.state.role == "model" else []
    if [each.role for each in headers] == ["model", "model"] and not _trains_after(prompt, headers[1].end):
        detail = "An empty model turn follows the last answer, as when `add_generation_prompt` was left on. "
        yield RawFinding(Code.EMPTY_ANSWER, detail + "Remove it.", (headers[1].start, len(prompt.text)))


def _calls_without_tools(conversation: Conversation) -> Iterator[RawFinding]:
    """Some sets describe their tools in the system text. Where tools are declared, every prompt's calls are checked."""
    for index, message in enumerate(() if conversation.tools else conversation.messages):
        for call in message.tool_calls or ():
            if (name := call.function.name) not in conversation.messages[0].text:
                detail = f"The model calls {name}, but the row has no `tools`. It learns to call what it was not given."
                yield RawFinding(Code.UNDECLARED_TOOL, detail, None, index, "tool_calls")
                return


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


def _missing_media(message: Message, index: int) -> Iterator[RawFinding]:
    if absent := next((part for part in message.media if not part.url), None):
        detail = f"No file was read for the {absent.type} {absent.name or 'here'}, so its tokens are missing."
        yield RawFinding(Code.MISSING_MEDIA, detail, None, index, "content")


def _thoughtless_turns(prompt: Prompt) -> Iterator[RawFinding]:
    """The template drops the thoughts of finished turns, but a trainer still trains those turns."""
    if not thinking_is_on(prompt):
        return
    mask, question = trained(prompt), prompt.text.rfind(f"{syntax.TURN_OPEN}user\n")
    for offset, block in prompt.placed_blocks():
        for header, first in pairwise(block.stream.nodes):
            # After a result in the last turn, a run begins inside a thought.
            resumes = isinstance(header, syntax.ResultNode) and isinstance(first, syntax.TextNode | syntax.CallNode)
            begins = isinstance(header, syntax.TurnOpenNode) and header.role == "model"
            if not (begins or (resumes and offset + header.start > question)):
                continue
            token = prompt.span(offset + first.start, offset + first.end)[0]
            is_cut = prompt.state.in_thought and offset + first.end == len(prompt.text)
            if mask[token] and not is_cut and not (isinstance(first, syntax.ThoughtNode) and first.text.strip()):
                start, owner = first.start if resumes else header.start, int(prompt.messages[token])
                span = offset + start, offset + first.end
                yield _thoughtless(span, owner if owner >= 0 else None, is_earlier=span[0] < question)


def _untrained_thoughts(prompt: Prompt, messages: Sequence[Message], start: int) -> Iterator[RawFinding]:
    """With thinking off an earlier turn is rightly trained without its thought, but the row's author may not know."""
    earlier = range(start, last_question(messages))
    held = [index for index in earlier if messages[index].reasoning_content and not messages[index].is_excluded]
    if held and not thinking_is_on(prompt):
        statuses = thoughts(prompt)
        detail = "This thought is not trained, since the template keeps no thought of an earlier turn. To train it, "
        detail += "end a row with this turn, and switch thinking on."
        for index in held:
            if not statuses[index].kept:
                yield RawFinding(Code.LOST_THOUGHT, detail, None, index, "reasoning_content", mild=True)


def _thoughtless(span: tuple[int, int], index: int | None, *, is_earlier: bool) -> RawFinding:
    cause = "the template keeps no thought of an earlier turn" if is_earlier else "it has no thought"
    detail = f"With thinking on, this message teaches the model to skip thinking, since {cause}."
    detail += " `fix --tokenize` leaves such a turn out of training." if is_earlier else ""
    return RawFinding(Code.THOUGHTLESS_TURN, detail, span, index, mild=not is_earlier, fixable=is_earlier)
