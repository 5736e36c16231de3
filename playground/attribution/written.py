"""A model message as the tokens that the model would have written, after the prompt that it would have had.

That is not how the message stands in a later prompt, where templates drop thoughts and reorder text and calls.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from playground import syntax
from playground.caching import cached_property
from playground.chat.generation import opening
from playground.chat.turn import runnable
from playground.checkpoint import Checkpoint
from playground.conversation import Conversation, Document, Message
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.prompt.training import should_train

_UNLIKELY = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class WrittenReply:
    """What a model wrote in one go: the IDs that follow `prompt`, up to and with the stop token."""

    conversation: Conversation  # What the model had been given
    prompt: Prompt
    index: int  # Of the message that holds the reply
    message: Message  # As much of that message as was written in this go
    ids: Sequence[int]

    @cached_property
    def texts(self) -> list[str]:
        """Each token's text. A character of several tokens stands with the last of them."""
        return list(map(self.prompt.checkpoint.vocabulary.decoder(), self.ids))

    @cached_property
    def text(self) -> str:
        return "".join(self.texts)

    def tokens_at(self, start: int, end: int) -> range:
        """The tokens that a range of characters touches."""
        edges = np.cumsum([0, *map(len, self.texts)])
        first = np.searchsorted(edges, edges[np.searchsorted(edges, start, "right") - 1])
        return range(first, np.searchsorted(edges, end))

    def find(self, text: str) -> range | None:
        """The tokens at the last place that reads `text`."""
        start = self.text.rfind(text)
        return self.tokens_at(start, start + len(text)) if text and start >= 0 else None


def written_replies(document: Document, checkpoint: Checkpoint, index: int | None = None) -> list[WrittenReply]:
    """The replies that the model message at `index` holds, by default the last model message.

    There are two if it has calls, their results and an answer, since the model stopped for the results.
    """
    if not isinstance(document, Conversation):
        raise PlaygroundError("A raw prompt has no model message to score. Give a conversation that has one.")
    messages = document.messages
    by_model = [number for number, message in enumerate(messages) if message.role == "assistant"]
    if not by_model or index not in (None, *by_model):
        raise PlaygroundError("There is no model message to score. Run the conversation, or write a reply into it.")
    index = by_model[-1] if index is None else index
    earlier, message = messages[:index], messages[index]
    if not earlier:
        raise PlaygroundError("This model message opens the conversation, so it has no prompt to be scored under.")
    steps = [(earlier, message)]
    if message.tool_responses and message.is_answer:
        calling = message.replace(content="")
        steps = [(earlier, calling), ([*earlier, calling], Message(role="assistant", content=message.content))]
    replies = []
    for before, written in steps:
        conversation = document.replace(messages=before, add_generation_prompt=True)
        prompt = runnable(render(conversation, checkpoint))
        ids = [*_thought_ids(prompt, written), *_answer_ids(conversation, checkpoint, written)]
        replies.append(WrittenReply(conversation=conversation, prompt=prompt, index=index, message=written, ids=ids))
    return replies


def find_span(replies: Sequence[WrittenReply], text: str | None) -> tuple[WrittenReply, range]:
    """The last place in a message's replies that reads `text`, or without a text, all of the last reply."""
    if text is None:
        return replies[-1], range(len(replies[-1].ids))
    for reply in reversed(replies):
        if span := reply.find(text):
            return reply, span
    shown = "".join(reply.text for reply in replies)
    raise PlaygroundError(f"The model message does not contain {text!r}. It ends: {shown[-200:]!r}")


def first_unlikely(probabilities: Sequence[float], earlier: Sequence[float] = ()) -> int | None:
    """The position of the first token below 10%.

    Sampling picks such tokens now and then. So if their `earlier` probabilities are known, it must also have halved.
    """
    bounds = [min(_UNLIKELY, each / 2) for each in earlier] + [_UNLIKELY] * (len(probabilities) - len(earlier))
    return next((position for position, each in enumerate(probabilities) if each < bounds[position]), None)


def _thought_ids(prompt: Prompt, message: Message) -> list[int]:
    if not (thought := message.reasoning_content):
        return opening(prompt, "answer", "")
    if syntax.CHANNEL_OPEN not in prompt.checkpoint.controls:
        return []  # Like its template, a model without a thought channel never sees one.
    return opening(prompt, "thought", f"{thought}\n{syntax.CHANNEL_CLOSE}")


def _answer_ids(before: Conversation, checkpoint: Checkpoint, message: Message) -> list[int]:
    """The text and the calls, as the template writes them, through the stop token."""
    answer = Message(role="assistant", content=message.content, tool_calls=message.tool_calls)
    if checkpoint.format is syntax.Format.GEMMA4 and answer.tool_calls and answer.text.strip():
        # The model writes its text before it calls, and the template puts it after.
        text, calls = answer.replace(tool_calls=None), answer.replace(content="")
        return _answer_ids(before, checkpoint, text)[:-1] + _answer_ids(before, checkpoint, calls)
    if answer.media:
        raise PlaygroundError("This model message holds media, which a model cannot write. Remove that part.")
    whole = render(before.replace(messages=[*before.messages, answer], add_generation_prompt=False), checkpoint)
    written = should_train(whole)
    if whole.traced and checkpoint.format is not syntax.Format.OTHER:  # It may share a turn with the one before.
        written &= whole.messages == len(before.messages)
    positions = np.flatnonzero(written).tolist()
    start = max((later for earlier, later in pairwise([-2, *positions]) if later > earlier + 1), default=None)
    if start is None:
        raise PlaygroundError("The template leaves this model message out, so there is nothing to score.")
    ids: list[int] = whole.ids[start : positions[-1] + 1].tolist()
    stop = next((position for position, token in enumerate(ids) if token in checkpoint.stop_ids), None)
    if stop is None:
        return ids
    # A model that calls hands over to the tool, where early templates close its turn.
    hands_over = checkpoint.format is syntax.Format.GEMMA4 and answer.tool_calls
    return [*ids[:stop], checkpoint.controls[syntax.RESULT_OPEN] if hands_over else ids[stop]]
