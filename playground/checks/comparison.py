"""Two prompts, aligned token by token."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from playground import alignment
from playground.alignment import Match, Symbols
from playground.checks import differences
from playground.checks.finding import counted
from playground.prompt import Prompt

_WORD = re.compile(r"<[^<>\s]{1,24}>|\w+|.", re.DOTALL)
_CONTEXT, _SHOWN_HUNKS, _SHOWN_CHARACTERS = 6, 50, 400


@dataclass(frozen=True, kw_only=True, slots=True)
class Hunk:
    """A range of tokens on each side that is equal, or that differs in the way that `explanation` says."""

    equal: bool
    left: tuple[int, int]  # Tokens
    right: tuple[int, int]
    explanation: str = ""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Two prompts, and where they agree and differ."""

    left: Prompt
    right: Prompt
    by_text: bool  # The vocabularies differ, so IDs mean nothing to each other.
    common_prefix: int  # Tokens that a cache could reuse: none, across vocabularies
    explanation: str  # Of the first difference
    hunks: list[Hunk]  # They cover both prompts, equal and differing by turns.

    @property
    def same(self) -> bool:
        """Whether there is no difference."""
        return all(hunk.equal for hunk in self.hunks)


def compare(left: Prompt, right: Prompt, *, names: differences.Names = ("left", "right")) -> Comparison:
    """Align two prompts, by ID if they share a vocabulary and otherwise by text, and explain each difference.

    Where the two will not be shown side by side, `names` says what the explanations call them.
    """
    by_text = not _one_vocabulary(left, right)
    symbols: dict[str, int] = {}
    if by_text:
        runs = list(_text_runs(left, right, symbols))
    else:
        runs = [(x, x + n, y, y + n) for x, y, n in alignment.shared(_tokens(left, symbols), _tokens(right, symbols))]
    hunks, i, j = [], 0, 0
    for x, x_end, y, y_end in [*runs, (len(left), len(left), len(right), len(right))]:
        if x > i or y > j:
            explanation = differences.explain(left, (i, x), right, (j, y), names)
            hunks.append(Hunk(equal=False, left=(i, x), right=(j, y), explanation=explanation))
        if x_end > x:
            hunks.append(Hunk(equal=True, left=(x, x_end), right=(y, y_end)))
        i, j = x_end, y_end
    first = next((hunk for hunk in hunks if not hunk.equal), None)
    if first:
        explanation = f"{differences.place(left, first.left, right, first.right, names)} {first.explanation}"
    else:
        explanation = "The texts are the same, in different vocabularies." if by_text else "The prompts are the same."
    prefix = 0 if by_text else first.left[0] if first else len(left)
    return Comparison(
        left=left, right=right, by_text=by_text, common_prefix=prefix, explanation=explanation, hunks=hunks
    )


def _one_vocabulary(left: Prompt, right: Prompt) -> bool:
    ours, theirs = left.checkpoint.vocabulary, right.checkpoint.vocabulary
    if ours is theirs:
        return True
    return all(ours.piece(token) == theirs.piece(token) for token in np.union1d(left.ids, right.ids).tolist())


def _media(prompt: Prompt, symbols: dict[str, int]) -> Iterator[tuple[int, int, int]]:
    """The soft tokens of each attachment, and a negative number that stands for what they will hold."""
    for each in prompt.attachments:
        yield each.start, each.start + each.count, -symbols.setdefault(each.key, len(symbols) + 1)


def _tokens(prompt: Prompt, symbols: dict[str, int]) -> Symbols:
    tokens = prompt.ids.astype(np.int64)
    for start, end, symbol in _media(prompt, symbols):
        tokens[start:end] = symbol
    return tokens


def _words(prompt: Prompt, symbols: dict[str, int]) -> tuple[Symbols, list[int]]:
    """The words as numbers, and for each of them and the end the token that starts there, or -1."""
    words = _WORD.findall(prompt.text)
    numbers = np.array([symbols.setdefault(word, len(symbols) + 1) for word in words], np.int64)
    edges = np.cumsum([0, *map(len, words)])
    starts = np.append(prompt.starts, len(prompt.text))
    for start, end, symbol in _media(prompt, symbols):
        numbers[slice(*np.searchsorted(edges, starts[[start, end]]))] = symbol
    tokens = np.searchsorted(starts, edges)
    return numbers, np.where(starts[tokens] == edges, tokens, -1).tolist()


def _text_runs(left: Prompt, right: Prompt, symbols: dict[str, int]) -> Iterator[tuple[int, int, int, int]]:
    """Runs of equal words, each shortened until both its ends are between tokens on both sides."""
    (ours, our_tokens), (theirs, their_tokens) = _words(left, symbols), _words(right, symbols)

    def edge(run: Match, steps: range) -> int:
        return next((n for n in steps if our_tokens[run.left + n] >= 0 <= their_tokens[run.right + n]), 0)

    for run in alignment.shared(ours, theirs):
        start, end = edge(run, range(run.length + 1)), edge(run, range(run.length, -1, -1))
        if start < end:
            x, y = run.left, run.right
            yield our_tokens[x + start], our_tokens[x + end], their_tokens[y + start], their_tokens[y + end]


def as_text(comparison: Comparison) -> str:
    """A comparison for the terminal. Texts are quoted as in Python, so space shows and escape codes do no harm."""
    left, right = comparison.left, comparison.right
    sizes = f"Left: {counted(len(left), 'token')}. Right: {counted(len(right), 'token')}."
    if comparison.by_text:
        lines = [comparison.explanation, f"{sizes} The vocabularies differ, so the texts are compared."]
    else:
        lines = [comparison.explanation, f"{sizes} Common prefix: {counted(comparison.common_prefix, 'token')}."]
    differing = [hunk for hunk in comparison.hunks if not hunk.equal]
    for hunk in differing[:_SHOWN_HUNKS]:
        lines += ["", f"@@ left {hunk.left[0]}, right {hunk.right[0]} @@ {hunk.explanation}"]
        before = max(hunk.left[0] - _CONTEXT, 0), hunk.left[0]
        for sign, prompt, (start, end) in ((" ", left, before), ("-", left, hunk.left), ("+", right, hunk.right)):
            if end > start:
                text = differences.text_of(prompt, (start, end))
                ids = f"  {prompt.ids[start:end].tolist()}" if sign != " " and end - start <= 12 else ""
                more = "…" if len(text) > _SHOWN_CHARACTERS else ""
                lines.append(f"{sign} {text[:_SHOWN_CHARACTERS]!r}{more}{ids}")
    if len(differing) > _SHOWN_HUNKS:
        lines += ["", f"And {counted(len(differing) - _SHOWN_HUNKS, 'more difference')}."]
    return "\n".join(lines)
