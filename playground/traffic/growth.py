"""What fills the context as a conversation grows."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checks.finding import listed
from playground.checks.registry import Code, RawFinding
from playground.conversation import SYSTEM_ROLES, Conversation
from playground.prompt import Author, Prompt
from playground.reading import Opened

_FULL_SHARES = (0.5, 0.75, 0.9)
_LARGE_GROWTH = 2_000  # Tokens


def nodes_of(prompt: Prompt) -> Iterator[tuple[syntax.Node, int]]:
    """What the grammar has already read in each block, with the character at which that block starts."""
    return ((node, offset) for offset, block in prompt.placed_blocks() for node in block.stream.nodes)


def context_shares(prompt: Prompt) -> tuple[tuple[str, int], ...]:
    """How many of a prompt's tokens each kind of content takes."""
    names = ["markers"]
    owners = np.zeros(len(prompt), np.int64)

    def assign(name: str, tokens: slice | np.ndarray[tuple[int, ...], np.dtype[np.bool_]]) -> None:
        if name not in names:
            names.append(name)
        owners[tokens] = names.index(name)

    is_text = prompt.parts == syntax.Part.TEXT
    assign("user messages", is_text)
    assign("answers", is_text & (prompt.authors == Author.MODEL))
    messages = prompt.document.messages if isinstance(prompt.document, Conversation) else []
    system = [index for index, each in enumerate(messages) if each.role in SYSTEM_ROLES]
    assign("system messages" if system[1:] else "the system message", is_text & np.isin(prompt.messages, system))
    assign("thoughts", prompt.parts == syntax.Part.THOUGHT)
    assign("media", prompt.parts == syntax.Part.MEDIA)
    assign("calls", prompt.parts == syntax.Part.TOOL)
    for node, offset in nodes_of(prompt):
        if isinstance(node, syntax.DeclarationNode | syntax.ResultNode):
            name = "tool declarations" if isinstance(node, syntax.DeclarationNode) else f"results of {node.name[:64]}"
            assign(name, slice(*prompt.span(offset + node.start, offset + node.end)))
    counts = Counter(dict(zip(names, np.bincount(owners, minlength=len(names)).tolist(), strict=True)))
    return tuple((+counts).most_common(10))


def check_growth(
    earlier: int, size: int, context: tuple[tuple[str, int], ...], opened: Opened, checkpoint: Checkpoint
) -> Iterator[RawFinding]:
    """Say what fills the context when a prompt doubles, or passes a half, three quarters or nine tenths of it."""
    room = asked if type(asked := opened.request.get("num_ctx")) is int and asked > 0 else checkpoint.context_length
    if room and any(earlier < share * room <= size for share in _FULL_SHARES):
        lead = f"The prompt now takes {size / room:.0%} of a context of {room:,} tokens."
    elif earlier and size - earlier >= max(earlier, _LARGE_GROWTH):
        lead = f"The prompt grew from {earlier:,} to {size:,} tokens."
    else:
        return
    largest = listed([f"{name} ({count:,})" for name, count in context[:3]])
    yield RawFinding(Code.CONTEXT_GROWTH, f"{lead} Most of it is {largest}.")
