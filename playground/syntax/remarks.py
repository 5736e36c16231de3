"""What is found in a whole reply after the grammar has read it: calls in other notations, loops and reserved tokens."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from playground.syntax.degenerate import RESERVED_TOKEN, final_loop
from playground.syntax.foreign import foreign_markup
from playground.syntax.nodes import Call, InvalidNode, Node, Problem, TextNode, ThoughtNode
from playground.syntax.notation import brief
from playground.syntax.tokens import CALL_OPEN, Part


def note_on(code: str, message: str, text: str, start: int, end: int) -> Problem:
    """A harmless problem about a range of `text`."""
    return Problem(code=code, message=message, start=start, end=end, position=start, raw=text[start:end], harmless=True)


def with_foreign_calls(nodes: list[Node], text: str) -> Iterator[Node]:
    """The nodes, in which each call that a text writes in another notation has become an `InvalidNode`."""
    for is_text, group in groupby(nodes, lambda node: isinstance(node, TextNode)):
        run = list(group)
        yield from _split_text(text, run[0].start, run[-1].end) if is_text else run


def _split_text(text: str, start: int, end: int) -> Iterator[Node]:
    def words(start: int, end: int) -> TextNode:
        return TextNode(start=start, end=end, role="model", part=Part.TEXT, text=text[start:end])

    done = start
    for markup in foreign_markup(text[start:end]):
        if markup.kind != "call":
            continue
        yield words(done, begin := start + markup.start)
        done = start + markup.end
        message = f"A call is written as text, in {markup.notation}. Gemma 4's own begin with {CALL_OPEN}."
        repairs: list[Call | None] = [*markup.calls] or [None]
        for number, call in enumerate(repairs):
            problem = replace(note_on("foreign-call", message, text, begin, done), harmless=False, repair=call)
            # Several calls share one text, which the answer keeps once.
            yield InvalidNode(
                start=begin, end=done, role="model", part=Part.TOOL, problem=problem, in_answer=not number
            )
    yield words(done, end)


def breakdown_notes(nodes: list[Node], text: str) -> Iterator[Problem]:
    """A note on the reserved tokens among the nodes, and one on each loop."""
    if not nodes:
        return
    if reserved := list(RESERVED_TOKEN.finditer(text, nodes[0].start, nodes[-1].end)):
        more = f" and {len(reserved) - 1:,} more" if len(reserved) > 1 else ""
        message = f"The reply holds the reserved token {reserved[0][0]}{more}. A sound model does not write those."
        yield note_on("reserved-token", message, text, *reserved[0].span())
    for node in nodes:
        words = node.text if isinstance(node, TextNode | ThoughtNode) else text[node.start : node.end]
        if loop := final_loop(words):
            start, period = loop
            repeated, times = brief(words[start : start + period]), (len(words) - start) // period
            message = f"The model is stuck in a loop. It writes {repeated!r} {times:,} times over."
            start = max(text.find(words[start:], node.start), node.start)
            yield note_on("loop", message, text, start, node.end)
