"""Media in the form that servers take, and what to say when a server counts it differently."""

from collections.abc import Iterator, Sequence

from playground.checkpoint import Checkpoint, processors
from playground.conversation import MediaKind, audio, images
from playground.conversation.media import data_url, pixels, samples
from playground.engines.protocol import Notice
from playground.prompt import Attachment


def url(attachment: Attachment, *, resized: bool) -> str:
    """As PNG or WAV, so that the server's decoders have no say in rotation, transparency or resampling."""
    if attachment.kind == "audio":
        return data_url("audio/wav", audio.wav(samples(attachment.media)))
    image = pixels(attachment.media)
    if resized and (processor := processors.of(attachment.checkpoint).image):
        grid = processor.grid(image.size, attachment.budget)
        image = image.resize((grid.width, grid.height), processor.resample)
    return data_url("image/png", images.png(image))


def between(ids: list[int], attachments: Sequence[Attachment]) -> list[list[int]]:
    """The IDs before, between and after the media, less each opener and closer, which servers write themselves."""
    starts = [0, *(each.start + each.count + 1 for each in attachments)]
    ends = [*(each.start - 1 for each in attachments), len(ids)]
    return [ids[start:end] for start, end in zip(starts, ends, strict=True)]


def placeholder(kind: MediaKind, checkpoint: Checkpoint) -> int:
    return checkpoint.vocabulary.added[processors.of(checkpoint).markers[kind].placeholder]


def expanded(kind: MediaKind, count: int, checkpoint: Checkpoint) -> list[int]:
    markers = processors.of(checkpoint).markers[kind]
    return checkpoint.vocabulary.ids(markers.before.strip() + markers.soft * count + markers.after.strip())


def miscount(theirs: int, ours: int, options: str) -> Iterator[Notice]:
    if theirs != ours:
        yield Notice(
            text=f"With its media, the server's prompt has {theirs:,} tokens, and the one shown has {ours:,}. "
            f"For pictures, start the server with {options}."
        )


def difference(theirs: list[int], ours: list[int], options: str) -> Iterator[Notice]:
    yield from miscount(len(theirs), len(ours), options)
    if len(theirs) == len(ours) and theirs != ours:
        position = next(index for index, token in enumerate(ours) if token != theirs[index])
        yield Notice(text=f"With its media, the server's prompt differs from the one shown from token {position:,} on.")
