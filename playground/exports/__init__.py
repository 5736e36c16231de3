"""A Prompt as files for other programs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

from playground.exports import data, openai, page, snippet
from playground.exports.page import html
from playground.prompt import Prompt


@dataclass(frozen=True, kw_only=True)
class Export:
    """One kind of file that a prompt can be saved as."""

    label: str
    file_name: str
    media_type: str
    write: Callable[[Prompt], str]
    # Why the file alone does not give this prompt, if so. Show it, because not every format has room for a remark.
    caveat: Callable[[Prompt], str | None] = lambda _: None
    holds_media: bool = False  # Whether the attached files are written into it


_JSON = "application/json"

EXPORTS: Mapping[str, Export] = MappingProxyType(
    {
        "conversation": Export(
            label="Conversation",
            file_name="conversation.json",
            media_type=_JSON,
            write=data.document,
            caveat=snippet.conversation_caveat,
            holds_media=True,
        ),
        "text": Export(
            label="Exact text",
            file_name="prompt.txt",
            media_type="text/plain",
            write=data.text,
            caveat=data.text_caveat,
        ),
        "ids": Export(label="IDs", file_name="ids.json", media_type=_JSON, write=data.ids, caveat=data.media_caveat),
        "labels": Export(
            label="input_ids and labels",
            file_name="labels.json",
            media_type=_JSON,
            write=data.labels,
            caveat=data.media_caveat,
        ),
        "openai": Export(
            label="OpenAI request",
            file_name="request.json",
            media_type=_JSON,
            write=openai.write,
            caveat=openai.caveat,
            holds_media=True,
        ),
        "html": Export(label="HTML page", file_name="prompt.html", media_type="text/html", write=page.write),
        "python": Export(
            label="Python snippet",
            file_name="prompt.py",
            media_type="text/x-python",
            write=snippet.write,
            caveat=snippet.caveat,
            holds_media=True,
        ),
    }
)

__all__ = ["EXPORTS", "Export", "html"]
