"""Media in the form that servers take, and what to say when a server counts it differently."""

from collections.abc import Iterator, Sequence

from playground.checkpoint import Checkpoint
from playground.conversation import MediaKind
from playground.engines.protocol import Notice
from playground.prompt import Attachment


def text_segments(ids: list[int], attachments: Sequence[Attachment]) -> list[list[int]]:
    """The IDs before, between and after the media, less each opener and closer, which servers write themselves."""
    starts = [0, *(each.start + each.count + 1 for each in attachments)]
    ends = [*(each.start - 1 for each in attachments), len(ids)]
    return [ids[start:end] for start, end in zip(starts, ends, strict=True)]


def placeholder_id(kind: MediaKind, checkpoint: Checkpoint) -> int:
    """The one token that stands for a file before it is expanded."""
    return checkpoint.vocabulary.added[checkpoint.media[kind].markers.placeholder]


def expanded_ids(kind: MediaKind, count: int, checkpoint: Checkpoint) -> list[int]:
    """The opener, `count` soft tokens and the closer."""
    markers = checkpoint.media[kind].markers
    return checkpoint.vocabulary.ids(markers.before.strip() + markers.soft * count + markers.after.strip())


def count_notice(theirs: int, ours: int, options: str) -> Iterator[Notice]:
    """A notice if the two prompts differ in length. `options` are those of the server that would mend it."""
    if theirs != ours:
        yield Notice(
            text=f"With its media, the server's prompt has {theirs:,} tokens, and the one shown has {ours:,}. "
            f"For pictures, start the server with {options}."
        )


def difference_notice(theirs: list[int], ours: list[int], options: str) -> Iterator[Notice]:
    """A notice if the two prompts differ at all."""
    yield from count_notice(len(theirs), len(ours), options)
    if len(theirs) == len(ours) and theirs != ours:
        position = next(index for index, token in enumerate(ours) if token != theirs[index])
        yield Notice(text=f"With its media, the server's prompt differs from the one shown from token {position:,} on.")
