"""IDs and labels, and what a file of tokens alone leaves out."""

import json

import numpy as np

from playground.checkpoint import TOY_NOTICE
from playground.conversation import Conversation, Document, RawPrompt, save
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.prompt.media import by_part
from playground.prompt.training import labels_of
from playground.reading import Kind, read


def document(prompt: Prompt) -> str:
    """The conversation file."""
    saved = prompt.document
    holds_toy_ids = prompt.checkpoint.is_toy and isinstance(saved, RawPrompt) and not isinstance(saved.prompt, str)
    return save(saved.replace(notice=TOY_NOTICE) if holds_toy_ids else saved)


def ids(prompt: Prompt) -> str:
    """The IDs as a JSON array, or as an object if a notice has to go with them."""
    remarks = notices(prompt)
    return (
        json.dumps({"notice": " ".join(remarks), "input_ids": prompt.ids.tolist()} if remarks else prompt.ids.tolist())
        + "\n"
    )


def labels(prompt: Prompt) -> str:
    """A training row of `input_ids` and `labels`."""
    row = {"input_ids": prompt.ids.tolist(), "labels": labels_of(prompt)}
    remarks = notices(prompt)
    return json.dumps(({"notice": " ".join(remarks)} if remarks else {}) | row) + "\n"


def notices(prompt: Prompt) -> list[str]:
    """The remarks that must go with this prompt's IDs: that they are a toy's, or that media is left out."""
    return [remark for remark in (prompt.checkpoint.is_toy and TOY_NOTICE, media_caveat(prompt)) if remark]


def media_count(prompt: Prompt) -> int:
    """How many media parts the prompt's conversation has."""
    document = prompt.document
    return sum(len(message.media) for message in document.messages) if isinstance(document, Conversation) else 0


def media_caveat(prompt: Prompt) -> str | None:
    """What a file of tokens alone lacks of the prompt's media, if anything."""
    if len(by_part(prompt.attachments)) < media_count(prompt):
        return "Some media could not be counted, so its soft tokens are missing."
    return "The soft tokens only hold the places of the media, which is not included." if prompt.attachments else None


def text(prompt: Prompt) -> str:
    """The prompt's text, unless no way of opening it would give this prompt again."""
    if prompt.checkpoint.vocabulary.ids(prompt.text) != prompt.ids.tolist():
        raise PlaygroundError(
            "This text would be encoded to other IDs, as when a control token is kept as plain text. "
            "Export the IDs or the conversation instead."
        )
    if not (_reopens(prompt) or _reopens(prompt, "prompt")):
        raise PlaygroundError(
            "A file of this text would be opened as another prompt. "
            "Export the IDs or the conversation instead, or copy the stream's Text view."
        )
    return prompt.text


def text_caveat(prompt: Prompt) -> str | None:
    """What it takes, beside the prompt's text, to get this prompt again."""
    if not _reopens(prompt):
        return "This text looks like something else. To get this prompt again, open it as a raw prompt (`--as prompt`)."
    return media_caveat(prompt)


def _reopens(prompt: Prompt, kind: Kind | None = None) -> bool:
    try:
        opened = read(prompt.text.encode(), kind=kind)
    except PlaygroundError:
        return False
    return opened.has_prompt and gives(opened.document, prompt)


def gives(document: Document, prompt: Prompt) -> bool:
    """Whether `document` renders to the IDs of `prompt`."""
    try:
        return np.array_equal(render(document, prompt.checkpoint).ids, prompt.ids)
    except PlaygroundError:
        return False
