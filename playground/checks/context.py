"""One block of a prompt beside the messages that made it. Rendering reuses blocks, so checks of one can be kept."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.conversation import Conversation, Message, Text, Tool
from playground.prompt import Field, Prompt
from playground.prompt.prompt import Block
from playground.prompt.tracing import FieldKind


class BlockContext:
    """What a check of one block may look at. Characters and messages are counted from the start of the block."""

    def __init__(self, prompt: Prompt, block: Block, first_message: int) -> None:
        document = prompt.document
        self.checkpoint: Checkpoint = prompt.checkpoint
        self.block, self.text = block, block.text
        self.first, self.last = block is prompt.blocks[0], block is prompt.blocks[-1]
        self.raw = not isinstance(document, Conversation)
        self.messages: Sequence[Message] = ()
        self.tools: Sequence[Tool] = ()
        self.preserves = self.sanitized = False
        if isinstance(document, Conversation):
            self.messages = document.messages[first_message : first_message + block.message_count]
            self.tools = (self.first and document.tools) or ()
            self.preserves = bool(document.preserve_thinking)
            self.sanitized = bool(document.sanitize_control_tokens)
        self.stream = block.stream
        self.fields = fields_of(block, self.messages)
        self.placed: defaultdict[tuple[int, FieldKind], list[Field]] = defaultdict(list)
        for field in self.fields:
            self.placed[field.message, field.kind].append(field)
        # Messages from here on are in the turn that the model is working on.
        self.current = last_question(self.messages) + 1 if self.last else len(self.messages)

    def node_at(self, position: int) -> syntax.Node:
        """The grammar's node that holds the character at `position`."""
        nodes = self.stream.nodes
        return nodes[max(bisect_right(nodes, position, key=lambda node: node.start) - 1, 0)]

    def nodes_of(self, index: int, kind: FieldKind) -> list[syntax.Node]:
        """What the grammar read where a message's fields of one kind were printed."""
        nodes = (self.node_at(field.start) for field in self.placed[index, kind])
        return list({node.start: node for node in nodes}.values())

    def field_before(self, position: int) -> Field | None:
        """The last field that starts at or before `position`."""
        found = bisect_right(self.fields, position, key=lambda field: field.start)
        return self.fields[found - 1] if found else None

    def message_at(self, position: int) -> int | None:
        """The index of the message that was last printed at or before `position`."""
        field = self.field_before(position)
        return field.message if field and field.message >= 0 else None

    def span_of(self, index: int, kind: FieldKind) -> tuple[int, int] | None:
        """The characters that a message's fields of one kind cover, or None if the template printed none."""
        fields = self.placed[index, kind]
        return (fields[0].start, fields[-1].end) if fields else None


def is_large(checkpoint: Checkpoint) -> bool | None:
    """Whether this is Gemma 4 12B or larger, which is told by the length of its context. None if that is unknown."""
    return False if checkpoint.is_toy else {131_072: False, 262_144: True}.get(checkpoint.context_length or 0)


def is_small(checkpoint: Checkpoint) -> bool:
    """Whether this is known to be Gemma 4 E2B or E4B."""
    return is_large(checkpoint) is False and not checkpoint.is_toy and checkpoint.format is syntax.Format.GEMMA4


def last_question(messages: Sequence[Message]) -> int:
    """The index of the last user message, or -1."""
    return next((index for index in reversed(range(len(messages))) if messages[index].role == "user"), -1)


def fields_of(block: Block, messages: Sequence[Message]) -> Sequence[Field]:
    """Where a block prints its messages' texts. If the template rewrites text, each is searched for."""
    if block.traced:
        return block.fields
    fields, done = [], 0
    for index, message in enumerate(messages):
        reached = done
        for kind, text in _texts(message):
            start = block.text.find(text, reached)
            start = block.text.rfind(text, 0, reached + len(text)) if start < 0 and kind != "thought" else start
            if start >= 0:
                fields.append(Field(index, kind, start, start + len(text)))
                done = max(done, start)
    return sorted(fields, key=lambda field: field.start)


def _texts(message: Message) -> Iterator[tuple[FieldKind, str]]:
    kind: FieldKind = "result" if message.role == "tool" else "text"
    texts: list[tuple[FieldKind, str | None]] = [("thought", message.reasoning_content)]
    texts += [("call", call.function.name) for call in message.tool_calls or ()]
    texts += [("result", result.name) for result in message.tool_responses or ()]
    texts += [(kind, part.text) for part in message.parts if isinstance(part, Text)]
    return ((kind, text.strip()) for kind, text in texts if text and text.strip())
