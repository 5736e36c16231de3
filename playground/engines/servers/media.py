"""Media in the form that servers take, and what to say when a server counts it differently."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from playground.checkpoint import Checkpoint
from playground.conversation import MediaKind
from playground.engines.protocol import Notice
from playground.errors import PlaygroundError
from playground.prompt import Attachment


def text_segments(ids: list[int], attachments: Sequence[Attachment]) -> list[list[int]]:
    """The IDs before, between and after the media, less each opener and closer, which servers write themselves."""
    starts = [0, *(each.start + each.count + 1 for each in attachments)]
    ends = [*(each.start - 1 for each in attachments), len(ids)]
    return [ids[start:end] for start, end in zip(starts, ends, strict=True)]


def parts_of(message: dict[str, Any]) -> Iterator[tuple[MediaKind, str]]:
    """The kind and the base64 data of each media part of a message in OpenAI's form."""
    for part in message["content"] if isinstance(message.get("content"), list) else ():
        match part:
            case {"image_url": {"url": str(url)}} | {"image_url": str(url)}:
                if not url.startswith("data:"):
                    raise PlaygroundError("The tokens of a picture that is given by its address cannot be counted.")
                yield "image", url.partition(",")[2]
            case {"input_audio": {"data": data}}:
                yield "audio", data


def placeholder_id(kind: MediaKind, checkpoint: Checkpoint) -> int:
    """The one token that stands for a file before it is expanded."""
    return checkpoint.vocabulary.added[checkpoint.media[kind].markers.placeholder]


def expanded_ids(kind: MediaKind, count: int, checkpoint: Checkpoint) -> list[int]:
    """The opener, `count` soft tokens and the closer."""
    markers = checkpoint.media[kind].markers
    return checkpoint.vocabulary.ids(markers.before.strip() + markers.soft * count + markers.after.strip())


def first_difference(theirs: Sequence[int], ours: Sequence[int]) -> int:
    """The position of the first token that two prompts do not share."""
    return next(index for index, (one, other) in enumerate(zip_longest(theirs, ours)) if one != other)


def count_notice(theirs: int, ours: int, remedy: str) -> Iterator[Notice]:
    """A notice if the two prompts differ in length. `remedy` is a sentence on how to mend that."""
    if theirs != ours:
        yield Notice(
            text=f"With its media, the server's prompt has {theirs:,} tokens, and the one shown has {ours:,}. {remedy}"
        )


def difference_notice(theirs: list[int], ours: list[int], remedy: str) -> Iterator[Notice]:
    """A notice if the two prompts differ at all."""
    yield from count_notice(len(theirs), len(ours), remedy)
    if len(theirs) == len(ours) and theirs != ours:
        position = first_difference(theirs, ours)
        yield Notice(text=f"With its media, the server's prompt differs from the one shown from token {position:,} on.")
