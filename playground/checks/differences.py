"""One difference between two prompts, in plain words."""

import numpy as np

from playground import syntax
from playground.checks.finding import counted, quoted
from playground.conversation import Conversation
from playground.prompt import Prompt

Range = tuple[int, int]
Names = tuple[str, str]  # What the two prompts are called, after "the"

# What it means if only one side has the token. The first that applies is given.
_ALONE = {
    syntax.THINK: "Only the {side} has thinking on, with <|think|>.",
    syntax.TOOL_OPEN: "The {side} declares a tool that the other does not.",
    syntax.CALL_OPEN: "The {side} has a tool call here, and the other does not.",
    syntax.RESULT_CLOSE: "The {side} has a tool's result here, and the other does not.",
    syntax.CHANNEL_OPEN: "The {side} has a thought here, and the other does not.",
    **{turn.opener: "The {side} opens a turn here, and the other does not." for turn in syntax.TURNS.values()},
    **{turn.closer: "The {side} closes a turn here, and the other does not." for turn in syntax.TURNS.values()},
    syntax.BOS: "The {side} has a <bos> that the other lacks.",
}
_PARTS = {
    syntax.Part.THOUGHT: "a thought",
    syntax.Part.TOOL: "a tool's declaration or call",
    syntax.Part.RESULT: "a tool's result",
}


def text_of(prompt: Prompt, tokens: Range) -> str:
    """The text of a range of tokens."""
    start, end = (prompt.starts[token] if token < len(prompt) else len(prompt.text) for token in tokens)
    return prompt.text[start:end]


def place(left: Prompt, ours: Range, right: Prompt, theirs: Range, names: Names) -> str:
    """A sentence that says where two prompts part, given the first ranges of tokens that differ."""
    if ours[0] == len(left) or theirs[0] == len(right):
        short, long, rest = (*names, theirs) if ours[0] == len(left) else (names[1], names[0], ours)
        return f"The {long} is the {short} and {counted(rest[1] - rest[0], 'more token')}."
    prompt, start = (left, ours[0]) if ours[1] > ours[0] else (right, theirs[0])
    detail = f"The prompts part at token {ours[0]:,}"
    if part := _PARTS.get(syntax.Part(prompt.parts[start])):
        detail += f", in {part}"
    if isinstance(prompt.document, Conversation) and (index := int(prompt.messages[start])) >= 0:
        detail += f", in message {index + 1}"
    return f"{detail}."


def explain(left: Prompt, ours: Range, right: Prompt, theirs: Range, names: Names) -> str:
    """A sentence that says how a range of the left prompt's tokens differs from a range of the right's."""
    a, b = text_of(left, ours), text_of(right, theirs)
    sides = (names[0], left, ours, a, b), (names[1], right, theirs, b, a)
    if (
        a
        and b
        and (left.parts[slice(*ours)] == syntax.Part.MEDIA).all()
        and right.parts[theirs[0]] == syntax.Part.MEDIA
    ):
        sizes = ours[1] - ours[0], theirs[1] - theirs[0]
        if a == b:
            return "The placeholders are equal, but the media behind them is not the same."
        return f"The media differs: the {names[0]} has {counted(sizes[0], 'token')}, and the {names[1]} {sizes[1]:,}."
    if a == b:
        for side, prompt, tokens, *_ in sides:
            if (found := _controls(prompt, tokens)) and prompt.checkpoint.is_control[prompt.ids[slice(*tokens)]].all():
                return f"The {side} has {min(found)} as a control token, and the other has it as plain text."
        return f"The same text, {quoted(a)}, is split into different tokens."
    if any(
        all(any(token in text for text in (a, b)) for token in pair)
        for pair in (syntax.TURN_OPENERS, syntax.TURN_CLOSERS)
    ):
        return f"The turn markers are of different Gemma generations: {quoted(a)} and {quoted(b)}."
    # A thought that starts here on one side only is the news, even if the other side has its like further on.
    thinks = [_opens_thought(prompt, tokens[0]) for _, prompt, tokens, *_ in sides]
    if thinks[0] != thinks[1]:
        side, prompt, (start, _), *_ = sides[thinks[1]]
        if prompt.text.startswith(syntax.EMPTY_THOUGHT, prompt.starts[start]):
            return f"The {side} has the empty thought that large models get with thinking off, and the other does not."
        return _ALONE[syntax.CHANNEL_OPEN].format(side=side)
    alone = _controls(left, ours) ^ _controls(right, theirs)
    for token in (token for token in _ALONE if token in alone):
        for side, _, _, own, other in sides:
            if token in own and token not in other:
                return _ALONE[token].format(side=side)
    contrast = f"The {names[0]} has {quoted(a)} where the {names[1]} has {quoted(b)}."
    if not (a and b):
        contrast = f"Only the {names[0] if a else names[1]} has {quoted(a or b)}."
    return f"Only the spacing differs. {contrast}" if "".join(a.split()) == "".join(b.split()) else contrast


def _opens_thought(prompt: Prompt, token: int) -> bool:
    return token < len(prompt) and bool(prompt.ids[token] == prompt.checkpoint.controls.get(syntax.CHANNEL_OPEN))


def _controls(prompt: Prompt, tokens: Range) -> set[str]:
    ids = prompt.ids[slice(*tokens)]
    return set(map(prompt.checkpoint.vocabulary.piece, np.unique(ids[prompt.checkpoint.is_control[ids]]).tolist()))
