"""The one function that makes every Prompt."""

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from playground import limits
from playground.caching import Cache
from playground.checkpoint import Checkpoint, Template, TemplateError
from playground.conversation import Conversation, Document, Json, Message, RawPrompt
from playground.conversation.document import frozen
from playground.errors import PlaygroundError
from playground.prompt import blocks, plain_text
from playground.prompt.placeholders import MediaExpander
from playground.prompt.prompt import Block, Prompt
from playground.prompt.template_input import template_message
from playground.prompt.tracing import TemplateOutput, write
from playground.syntax import Format


def render(document: Document, checkpoint: Checkpoint, *, shortcuts: bool = True, keep: bool = True) -> Prompt:
    """The prompt that `checkpoint` gets. Without `shortcuts`, the template renders it in one piece.

    Without `keep`, only the declarations of tools are cached, which suits the rows of a dataset.
    """
    if isinstance(document, RawPrompt):
        return _joined([blocks.of_raw(document, checkpoint)], document, checkpoint)
    if not checkpoint.template:
        raise PlaygroundError(f"{checkpoint.name} is a base model with no chat template. Give it a raw prompt.")
    if not document.messages:
        raise PlaygroundError("The conversation has no messages.")
    renderer = _Renderer(document, checkpoint, checkpoint.template)
    try:
        return _joined(renderer.in_blocks(keep=keep) if shortcuts else renderer.whole(), document, checkpoint)
    except TemplateError as error:
        raise TemplateError(error.cause + renderer.failing_message(), error.line) from error


def _block_cache(checkpoint: Checkpoint) -> Cache[Block]:
    return Cache(capacity=2_000_000)  # In tokens


def _declarations_cache(checkpoint: Checkpoint) -> Cache[Block]:
    """The system turns with tools that rows of a dataset have had. Most sets repeat a few."""
    return Cache(capacity=100_000)  # In tokens


class _Range(NamedTuple):
    """The messages of one block, and whether the block begins or ends the prompt."""

    start: int
    end: int
    first: bool
    last: bool


@dataclass(frozen=True)
class _Renderer:
    """Renders one conversation, whole or a block at a time."""

    conversation: Conversation
    checkpoint: Checkpoint
    template: Template

    def whole(self) -> list[Block]:
        return blocks.of_rendered(
            [self._rendered(_Range(0, len(self.conversation.messages), True, True))], self.checkpoint
        )

    def in_blocks(self, *, keep: bool) -> list[Block]:
        """A block for each user message and what follows it. In Google's templates none depends on the others."""
        conversation, messages = self.conversation, self.conversation.messages
        if not self.template.revision or self.checkpoint.format is not Format.GEMMA4:
            return self.whole()
        # Declarations are long and seldom change, so their system turn is a block even if it holds no message.
        cuts = [n for n, message in enumerate(messages) if message.role == "user" and (n or conversation.tools)]
        ranges = [
            _Range(start, end, first=number == 0, last=number == len(cuts))
            for number, (start, end) in enumerate(pairwise([0, *cuts, len(messages)]))
        ]
        made: list[Block] = []
        if keep:
            made = self._cached(ranges, self.checkpoint.derived(_block_cache))
        elif cuts and conversation.tools:
            made = [
                *self._cached(ranges[:1], self.checkpoint.derived(_declarations_cache)),
                self._one_block(ranges[1:]),
            ]
        # What is left open in one block changes how the grammar reads the next.
        if not (made and all(block.well_formed for block in made[:-1])):
            made = [self._one_block(ranges)]
        # Where origins are unknown, media goes to the placeholders of the whole prompt in their order.
        is_exact = all(block.traced for block in made) or not any(message.media for message in messages)
        return made if is_exact else self.whole()

    def _one_block(self, ranges: Sequence[_Range]) -> Block:
        return blocks.of_rendered([blocks.RenderedMessages.join(list(map(self._rendered, ranges)))], self.checkpoint)[0]

    def _cached(self, ranges: Sequence[_Range], cache: Cache[Block]) -> list[Block]:
        messages = self.conversation.messages
        switches = frozen(self.conversation.model_dump(exclude={"messages", "tools", "add_generation_prompt"}))
        keys = [(switches, *self._key(each)) for each in ranges]
        found = [cache.get(key) for key in keys]
        missing = [index for index, block in enumerate(found) if block is None]
        made = (
            blocks.of_rendered([self._rendered(ranges[index]) for index in missing], self.checkpoint) if missing else []
        )
        for index, block in zip(missing, made, strict=True):
            # A key keeps its data URLs alive, so they weigh too.
            own = messages[ranges[index].start : ranges[index].end]
            held = sum(len(part.url or "") for message in own for part in message.media)
            found[index] = cache.put(keys[index], block, len(block) + 200 + held // 100)
        return [block for block in found if block is not None]

    def failing_message(self) -> str:
        """Words that name the first message at which the template fails, since templates never say."""

        def fails(count: int) -> bool:
            with suppress(TemplateError):
                self._write(self.conversation.messages[:count], first=True, last=True)
                return False
            return True

        count = len(self.conversation.messages)
        # A system message alone is too little for some templates, so the search starts from two.
        index = bisect_left(range(2, count + 1), True, key=fails) + 1
        return f" (at message {index + 1}, role {self.conversation.messages[index].role})" if 1 < index < count else ""

    def _key(self, part: _Range) -> list[Hashable]:
        conversation = self.conversation
        head = conversation.tools_key if part.first else None
        tail = conversation.asks_for_reply if part.last else None
        return [head, tail, *[message.key for message in conversation.messages[part.start : part.end]]]

    def _rendered(self, part: _Range) -> blocks.RenderedMessages:
        messages = self.conversation.messages[part.start : part.end]
        writer = partial(self._write, first=part.first, last=part.last)
        output = writer(messages)
        protected = any(result.plain_text for message in messages for result in message.tool_responses or ())
        marked = protected or bool(self.conversation.sanitize_control_tokens)
        if not any(message.media for message in messages):
            return blocks.RenderedMessages(output=output, messages=messages, marked=marked)
        media = MediaExpander(
            conversation=self.conversation, checkpoint=self.checkpoint, messages=messages, write=writer
        )
        output = media.expand(output)
        return blocks.RenderedMessages(
            output=output, messages=messages, marked=marked, placements=media.placements, obstacles=media.obstacles
        )

    def _write(self, messages: Sequence[Message], *, first: bool, last: bool) -> TemplateOutput:
        conversation = self.conversation
        variables: Json = {"add_generation_prompt": last and conversation.asks_for_reply}
        for name in ("enable_thinking", "preserve_thinking"):
            if (value := getattr(conversation, name)) is not None:
                variables[name] = value
        if first and conversation.tools:
            variables["tools"] = [tool.root for tool in conversation.tools]
        data = [template_message(message, conversation, self.template) for message in messages]
        if conversation.sanitize_control_tokens:
            data, variables = plain_text.protect([data, variables], self.checkpoint)
        for result in (result for message in data for result in message.get("tool_responses", ())):
            if result.get("plain_text"):
                result |= plain_text.protect(result, self.checkpoint, keys=True)
        return write(self.checkpoint, data, variables, first=first, last=last)


def _joined(parts: Sequence[Block], document: Document, checkpoint: Checkpoint) -> Prompt:
    sizes = [len(block.ids) for block in parts]
    limits.refuse_above(sum(sizes), limits.MAX_TOKENS, "tokens")
    characters, messages, tokens = (
        [0, *accumulate(counts)][:-1]
        for counts in ([len(block.text) for block in parts], [block.message_count for block in parts], sizes)
    )
    owners = np.concatenate([block.messages for block in parts])
    obstacles = {each.moved(messages[index]) for index, block in enumerate(parts) for each in block.obstacles}
    return Prompt(
        document=document,
        checkpoint=checkpoint,
        blocks=parts,
        text="".join(block.text for block in parts),
        ids=np.concatenate([block.ids for block in parts]),
        starts=np.concatenate([block.starts for block in parts]) + np.repeat(np.array(characters, np.int32), sizes),
        parts=np.concatenate([block.parts for block in parts]),
        authors=np.concatenate([block.authors for block in parts]),
        messages=np.where(owners < 0, owners, owners + np.repeat(np.array(messages, np.int32), sizes)),
        state=parts[-1].state,
        traced=all(block.traced for block in parts),
        obstacles=list(dict.fromkeys(map(str, sorted(obstacles)))),
        attachments=[
            replace(each, message=each.message + messages[index], start=each.start + tokens[index])
            for index, block in enumerate(parts)
            for each in block.attachments
        ],
    )
