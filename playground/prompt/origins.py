"""Who wrote each range of a prompt's characters, and which message it belongs to."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

from playground import syntax
from playground.conversation import Message
from playground.prompt.prompt import Author, Field

Range = tuple[int, int, int]


def authors(fields: Sequence[Field], messages: Sequence[Message]) -> list[Range]:
    """Who wrote each field: the user, the model or a tool."""

    def author(field: Field) -> Author:
        if field.kind == "result":
            return Author.TOOL
        return Author.MODEL if field.message >= 0 and messages[field.message].role == "assistant" else Author.USER

    return [(field.start, field.end, author(field)) for field in fields]


def owners(fields: Sequence[Field], stream: syntax.Stream) -> list[Range]:
    """Which message each range belongs to: its fields, and in Gemma's formats the markers round them too."""
    fields = [field for field in fields if field.message >= 0]
    if not fields or stream.format is syntax.Format.OTHER:
        return [(field.start, field.end, field.message) for field in fields]
    nodes = stream.nodes
    node_starts = [node.start for node in nodes]
    openers = [node.start for node in nodes if isinstance(node, syntax.TurnOpenNode)]
    last = nodes[-1]
    if isinstance(last, syntax.ThoughtNode) and not last.closed:  # The template asks for a thought after a result.
        openers.append(last.start)

    def between(start: int, end: int) -> list[int]:
        return openers[bisect_left(openers, start) : bisect_left(openers, end)]

    def cut(left: int, right: int) -> tuple[int, int]:
        """Where one message ends and the next begins, given where their fields do."""
        if found := between(left, right):
            return found[0], found[-1]
        holder = max(node_starts[bisect_right(node_starts, right) - 1], left)
        return holder, holder

    ranges = []
    start = cut(0, fields[0].start)[1]
    for field, following in pairwise(fields):
        if field.message != following.message:
            end, next_start = cut(field.end, following.start)
            ranges.append((start, end, field.message))
            start = next_start
    ranges.append((start, min(between(fields[-1].end, last.end), default=last.end), fields[-1].message))
    return ranges + [(node.start, node.end, -1) for node in nodes if isinstance(node, syntax.DeclarationNode)]
