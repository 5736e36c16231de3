"""Which tokens a trainer learns from: those that the model itself would have generated."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from playground import syntax
from playground.checkpoint.vocabulary import Encoded, Numbers
from playground.conversation import IGNORED_LABEL, Conversation, Message, RawPrompt
from playground.prompt.prompt import Author, Prompt, Tokens, pieces
from playground.syntax import EMPTY_THOUGHT, THOUGHT_OPENER, Format, Part, ThoughtNode, TurnOpenNode

Range = tuple[int, int]
T = TypeVar("T", bound=Tokens)


def trained(prompt: Prompt) -> NDArray[np.bool_]:
    """For each token, whether it is trained: as a training row's own labels say, and otherwise as it should be."""
    match prompt.document:
        case RawPrompt(labels=list(labels)):
            return np.not_equal(labels, IGNORED_LABEL)
        case RawPrompt(completion_start=int(start)):
            return np.arange(len(prompt)) >= (prompt.span(start, start)[0] if start < len(prompt.text) else len(prompt))
    return should_train(prompt)


def labels_of(prompt: Prompt) -> list[int]:
    """The labels of a training row. They are not shifted: transformers' models do that themselves."""
    if isinstance(prompt.document, RawPrompt) and prompt.document.labels is not None:
        return prompt.document.labels
    labels: list[int] = np.where(trained(prompt), prompt.ids, IGNORED_LABEL).tolist()
    return labels


def should_train(prompt: Prompt) -> NDArray[np.bool_]:
    """For each token, whether the model would have generated it, in an answer that has no `weight: 0`.

    One that lies only partly in the model's output counts, as in transformers.
    """
    if len(prompt.blocks) > 1 and not len(prompt.typed):  # The grammar has read each block already.
        streams = [(offset, block.stream) for offset, block in prompt.placed_blocks()]
    else:
        streams = [(0, _template_stream(prompt))]
    output = _other_output(prompt) if streams[0][1].format is Format.OTHER else _gemma_output(prompt, streams)
    ranges = np.array([(start, end) for start, end in output if start < end], np.int32).reshape(-1, 2)
    holders = np.maximum(np.searchsorted(prompt.starts, ranges[:, 0], "right") - 1, 0)
    firsts, lasts = np.searchsorted(prompt.starts, [prompt.starts[holders], ranges[:, 1]])
    mask = np.zeros(len(prompt), np.bool_)
    for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
        mask[first:last] = True
    # A tool's pictures stand in the model's turn. The last entry serves tokens that belong to no message.
    by_model = np.array([*(message.role == "assistant" for message in _messages(prompt)), False])
    mask &= (prompt.parts != Part.MEDIA) | by_model[prompt.messages]
    if any(excluded := _excluded(_messages(prompt))):
        mask &= ~np.array([*excluded, False])[_owners(prompt)]
    return mask


def _excluded(messages: Sequence[Message]) -> list[bool]:
    """A result goes with its call, because the token that hands over to the tool is counted as the result's."""
    flags: list[bool] = []
    for message in messages:
        flags.append(flags[-1] if flags and message.role == "tool" else message.is_excluded)
    return flags


def _owners(prompt: Prompt) -> Numbers:
    """Each token's message. Outside Gemma's formats a marker has none, and goes with the text before it."""
    last_owned = np.maximum.accumulate(np.where(prompt.messages >= 0, np.arange(len(prompt)), 0))
    return prompt.messages[last_owned]


def with_empty_thought(prompt: Prompt) -> Prompt:
    """With thinking off, start the last model turn as a large model's starts when it is run: with an empty thought."""
    for place in reversed(empty_thought_places(prompt)):
        encoded = prompt.checkpoint.vocabulary.encode([EMPTY_THOUGHT])[0]
        # Blocks are cut before user messages, so every place lies in the last.
        block = prompt.blocks[-1]
        local = place - len(prompt.text) + len(block.text)
        size = len(EMPTY_THOUGHT)
        fields = [f._replace(start=f.start + size, end=f.end + size) if f.start >= local else f for f in block.fields]
        block = _inserted(block, local, encoded)
        stream = syntax.read(pieces(block.text, block.starts, prompt.checkpoint.is_control[block.ids]))
        block = replace(block, fields=fields, stream=stream)
        prompt = replace(_inserted(prompt, place, encoded), blocks=[*prompt.blocks[:-1], block])
    return prompt


def empty_thought_places(prompt: Prompt) -> list[int]:
    """Where in the text `with_empty_thought` inserts it. There are none if it would change nothing."""
    stream = _template_stream(prompt)
    if syntax.CHANNEL_OPEN not in prompt.checkpoint.controls or stream.thinks:
        return []
    headers = [node for node in stream.nodes if isinstance(node, TurnOpenNode)]
    last_user = max((index for index, header in enumerate(headers) if header.role == "user"), default=-1)
    later = _later_thoughts(prompt)
    return [
        header.end
        for header in headers[last_user + 1 :]
        if prompt.text.endswith(f"{syntax.TURN_OPEN}model\n", 0, header.end)
        and (not prompt.text.startswith(syntax.CHANNEL_OPEN, header.end) or header.end in later)
    ]


def _inserted(tokens: T, place: int, encoded: Encoded) -> T:
    at, count = int(np.searchsorted(tokens.starts, place)), len(encoded.ids)
    place = int(tokens.starts[at]) if at < len(tokens) else place  # A raw prompt's newlines can be one token.

    def widened(array: Numbers, value: int | Numbers) -> Numbers:
        return np.concatenate([array[:at], np.full(count, value, np.int32), array[at:]])

    starts = widened(tokens.starts, encoded.starts + place)
    starts[at + count :] += len(EMPTY_THOUGHT)
    return replace(
        tokens,
        text=tokens.text[:place] + EMPTY_THOUGHT + tokens.text[place:],
        ids=widened(tokens.ids, encoded.ids),
        starts=starts,
        parts=widened(tokens.parts, Part.THOUGHT),
        authors=widened(tokens.authors, Author.TEMPLATE),
        messages=widened(tokens.messages, tokens.messages[at - 1]),
        attachments=[
            replace(each, start=each.start + count) if each.start >= at else each for each in tokens.attachments
        ],
    )


def _messages(prompt: Prompt) -> Sequence[Message]:
    return prompt.document.messages if isinstance(prompt.document, Conversation) else ()


def _template_stream(prompt: Prompt) -> syntax.Stream:
    """The grammar's reading with typed control tokens taken as text. A trainer's mask follows the template's alone."""
    if not len(prompt.typed):
        return prompt.stream
    is_control = prompt.checkpoint.is_control[prompt.ids]
    is_control[prompt.typed] = False
    return syntax.read(pieces(prompt.text, prompt.starts, is_control))


def _later_thoughts(prompt: Prompt) -> set[int]:
    """Where the thoughts open whose message continues a turn, even if the message before it printed nothing."""
    messages = _messages(prompt)
    return {
        prompt.text.rfind(THOUGHT_OPENER, 0, field.start)
        for field in prompt.fields
        if field.kind == "thought" and field.message and messages[field.message - 1].role in ("assistant", "tool")
    }


def _gemma_output(prompt: Prompt, streams: Sequence[tuple[int, syntax.Stream]]) -> Iterator[Range]:
    """The characters of the model's turns, less what the application writes there. Streams come with offsets."""
    text, thinks = prompt.text, streams[0][1].thinks
    later = _later_thoughts(prompt) if thinks else set()
    for offset, stream in streams:
        for previous, node in pairwise(stream.nodes):
            if node.role != "model" or isinstance(node, TurnOpenNode):
                continue
            start, end, opens_turn = offset + node.start, offset + node.end, isinstance(previous, TurnOpenNode)
            if _is_result(text, node, offset):
                if not opens_turn and not _is_result(text, previous, offset):  # The model writes this, to hand over.
                    yield start, start + len(syntax.RESULT_OPEN)
            elif not isinstance(node, ThoughtNode) or not text.startswith(THOUGHT_OPENER, start):
                yield start, end
            elif thinks and (not opens_turn or start in later):  # After a result, the template opens the thought.
                yield start + len(THOUGHT_OPENER), end
            elif thinks or not opens_turn or node.text or not node.closed:  # Else it is the template's empty thought.
                yield start, end


def _is_result(text: str, node: syntax.Node, offset: int) -> bool:
    """Whether a node is a tool's result, well formed or not."""
    return node.part is Part.RESULT and text.endswith(syntax.RESULT_CLOSE, offset + node.start, offset + node.end)


def _other_output(prompt: Prompt) -> Iterator[Range]:
    """Without Gemma's turns, an answer runs from the template's generation prompt through the next stop token."""
    checkpoint, text = prompt.checkpoint, prompt.text
    answers = [(end, end) for end in _header_ends(prompt)]
    if not _messages(prompt) and not answers and not checkpoint.is_control[prompt.ids[1:-1]].any():
        # Plain text is learnt whole, but for the first token, which nothing predicts.
        yield int(prompt.starts[1]) if len(prompt) > 1 else len(text), len(text)
    edges = np.append(prompt.starts, len(text))
    stops = np.flatnonzero(np.isin(prompt.ids, list(checkpoint.stop_ids)))
    stop_starts = edges[stops]
    from_texts = not any(start < len(text) for start, _ in answers)
    answers = list(_answer_texts(prompt)) if from_texts else answers
    for (start, end), (following, _) in zip(answers, [*answers[1:], (len(text), 0)], strict=False):
        index = int(np.searchsorted(stop_starts, end))
        if index < len(stops) and stop_starts[index] < following:
            yield start, int(edges[stops[index] + 1])
        elif from_texts:
            yield start, end
        else:
            closer = checkpoint.control_pattern.search(text, start, following)
            yield start, closer.end() if closer else following


def _header_ends(prompt: Prompt) -> Iterator[int]:
    """Where each generation prompt that the template wrote ends. One that a message only spells does not count."""
    template = prompt.checkpoint.template
    if template and template.reply_header:
        for header in re.finditer(re.escape(template.reply_header), prompt.text):
            if prompt.authors[prompt.span(*header.span())[0]] in (Author.TEMPLATE, Author.UNKNOWN):
                yield header.end()


def _answer_texts(prompt: Prompt) -> Iterator[Range]:
    """For templates with no generation prompt, each answer is found by its words, in order."""
    messages = _messages(prompt)
    yield from ((f.start, f.end) for f in prompt.fields if f.message >= 0 and messages[f.message].role == "assistant")
    position = 0
    for message in () if prompt.traced else messages:
        words = message.text.strip()
        if words and (start := prompt.text.find(words, position)) >= 0:
            position = start + len(words)
            if message.role == "assistant":
                yield start, position
