"""Which tokens a trainer learns from: what the model itself would have generated."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from playground import syntax
from playground.checkpoint import Template, TemplateError
from playground.checkpoint.vocabulary import Encoded, Numbers
from playground.conversation import Conversation, Message
from playground.prompt.prompt import Author, Prompt, Tokens, pieces
from playground.syntax.tokens import EMPTY_THOUGHT, THOUGHT_OPENER, TURN_CLOSERS, TURN_OPENERS

Range = tuple[int, int]
T = TypeVar("T", bound=Tokens)

_INNER = (syntax.THINK, syntax.CHANNEL_OPEN, syntax.CHANNEL_CLOSE, syntax.RESULT_OPEN, syntax.RESULT_CLOSE)
_MARKER = re.compile("|".join(map(re.escape, (*_INNER, *TURN_OPENERS, *TURN_CLOSERS))))
_ROLE = re.compile(r"(\w*)\n?")


class _Turn(NamedTuple):
    role: str
    start: int  # After its header
    markers: list[re.Match[str]]
    end: int  # After its closer and that one's newline


def trained(prompt: Prompt) -> NDArray[np.bool_]:
    """By token. A token that only partly lies in the model's output counts, as it does in transformers."""
    turns = list(_turns(prompt))
    ranges = np.array([each for each in _output(prompt, turns) if each[0] < each[1]], np.int32).reshape(-1, 2)
    holders = np.maximum(np.searchsorted(prompt.starts, ranges[:, 0], "right") - 1, 0)
    firsts, lasts = np.searchsorted(prompt.starts, [prompt.starts[holders], ranges[:, 1]])
    mask = np.zeros(len(prompt), np.bool_)
    for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
        mask[first:last] = True
    # A tool's pictures stand in the model's turn. The last entry serves tokens that belong to no message.
    own = np.array([*(message.role == "assistant" for message in _messages(prompt)), False])
    mask &= (prompt.parts != syntax.Part.MEDIA) | own[prompt.messages]
    return mask


def with_empty_thought(prompt: Prompt) -> Prompt:
    """With thinking off, the last model turn starts as a large model's does when it is run: with an empty thought."""
    for place in reversed(empty_thought_places(prompt)):
        encoded = prompt.checkpoint.vocabulary.encode([EMPTY_THOUGHT])[0]
        # Blocks are cut before user messages, so every place lies in the last.
        block = prompt.blocks[-1]
        local = place - len(prompt.text) + len(block.text)
        size = len(EMPTY_THOUGHT)
        fields = [f._replace(start=f.start + size, end=f.end + size) if f.start >= local else f for f in block.fields]
        block = _inserted(block, local, encoded)
        stream = syntax.read(pieces(block.text, block.ids, block.starts, prompt.checkpoint))
        block = replace(block, fields=fields, stream=stream)
        prompt = replace(_inserted(prompt, place, encoded), blocks=[*prompt.blocks[:-1], block])
    return prompt


def empty_thought_places(prompt: Prompt) -> list[int]:
    """Where in the text `with_empty_thought` inserts it. There are none if it would change nothing."""
    turns = list(_turns(prompt))
    if syntax.CHANNEL_OPEN not in prompt.checkpoint.controls or _thinks(prompt, turns):
        return []
    last_user = max((index for index, turn in enumerate(turns) if turn.role == "user"), default=-1)
    later = _later_thoughts(prompt)
    return [
        turn.start
        for turn in turns[last_user + 1 :]
        if prompt.text.endswith(f"{syntax.TURN_OPEN}model\n", 0, turn.start)
        and (not prompt.text.startswith(syntax.CHANNEL_OPEN, turn.start) or turn.start in later)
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
        parts=widened(tokens.parts, syntax.Part.THOUGHT),
        authors=widened(tokens.authors, Author.TEMPLATE),
        messages=widened(tokens.messages, tokens.messages[at - 1]),
        attachments=[replace(each, start=each.start + count * (each.start >= at)) for each in tokens.attachments],
    )


def _messages(prompt: Prompt) -> Sequence[Message]:
    return prompt.document.messages if isinstance(prompt.document, Conversation) else ()


def _own(prompt: Prompt, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    """The matches that the template wrote. A trainer's mask follows those, whatever the messages spell."""
    found = list(pattern.finditer(prompt.text))
    places = np.searchsorted(prompt.starts, np.array([each.start() for each in found], np.int32), "right") - 1
    by_template = np.isin(prompt.authors[places], (Author.TEMPLATE, Author.UNKNOWN)).tolist()
    controls = prompt.checkpoint.controls
    return [
        each
        for each, token, own in zip(found, prompt.ids[places].tolist(), by_template, strict=True)
        if own and controls.get(each[0], token) == token
    ]


def _turns(prompt: Prompt) -> Iterator[_Turn]:
    text, turn = prompt.text, None
    for marker in _own(prompt, _MARKER):
        if marker[0] in TURN_OPENERS and (header := _ROLE.match(text, marker.end())):
            if turn:
                yield turn._replace(end=marker.start())
            turn = _Turn(header[1], header.end(), [], len(text))
        elif turn and marker[0] in TURN_CLOSERS:
            yield turn._replace(end=marker.end() + text.startswith("\n", marker.end()))
            turn = None
        elif turn:
            turn.markers.append(marker)
    if turn:
        yield turn


def _thinks(prompt: Prompt, turns: Sequence[_Turn]) -> bool:
    return any(marker[0] == syntax.THINK for turn in turns[:1] for marker in turn.markers)


def _later_thoughts(prompt: Prompt) -> set[int]:
    """Where the thoughts open whose message continues a turn, even if the message before it printed nothing."""
    messages = _messages(prompt)
    return {
        prompt.text.rfind(THOUGHT_OPENER, 0, field.start)
        for field in prompt.fields
        if field.kind == "thought" and field.message and messages[field.message - 1].role in ("assistant", "tool")
    }


def _output(prompt: Prompt, turns: Sequence[_Turn]) -> Iterator[Range]:
    """The ranges of characters that the model wrote."""
    if not turns:
        yield from _other_output(prompt)
    thinks = _thinks(prompt, turns)
    later = _later_thoughts(prompt) if thinks else set()
    for turn in turns:
        if turn.role == "model":
            start = turn.start
            for given_start, given_end in _given(prompt.text, turn, thinks, later):
                yield start, given_start
                start = given_end
            yield start, turn.end


def _given(text: str, turn: _Turn, thinks: bool, later: set[int]) -> Iterator[Range]:
    """What the application puts into a model's turn: results, the empty thought, and the opener after a result."""
    result = turn.start
    for marker in turn.markers:
        start, end = marker.span()
        if marker[0] == syntax.RESULT_OPEN:
            # The model writes the first opener of a round, to hand over.
            result = end if text.endswith(syntax.CALL_CLOSE, 0, start) or result != start else start
        elif marker[0] == syntax.RESULT_CLOSE:
            yield result, end
            result = end
        elif not thinks and text.endswith(EMPTY_THOUGHT, 0, end) and end - len(EMPTY_THOUGHT) == turn.start:
            yield turn.start, end
        elif text.startswith(THOUGHT_OPENER, start) and thinks and (start > turn.start or start in later):
            yield start, start + len(THOUGHT_OPENER)


def _other_output(prompt: Prompt) -> Iterator[Range]:
    """Without Gemma's turns, an answer runs from the template's generation prompt through the next stop token."""
    checkpoint, text = prompt.checkpoint, prompt.text
    header = _header(checkpoint.template) if checkpoint.template else ""
    answers = [(each.end(), each.end()) for each in _own(prompt, re.compile(re.escape(header)))] if header else []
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


@lru_cache(maxsize=8)
def _header(template: Template) -> str:
    """The first line of what a template adds to ask for a reply. The rest may open a thought, which history lacks."""
    with suppress(TemplateError):
        question = [{"role": "user", "content": "?"}]
        without, asking = (template.render(question, add_generation_prompt=flag) for flag in (False, True))
        if asking.startswith(without) and (line := re.match(r"\s*(\S[^\n]*\n*)", asking[len(without) :])):
            return line[1]
    return ""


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
