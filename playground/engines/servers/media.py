"""Media in the form that servers take, and what to say when a server counts it differently."""

from collections.abc import Iterator, Sequence

from playground.checkpoint import Checkpoint, processors
from playground.conversation import MediaKind, audio, images
from playground.conversation.media import data_url, pixels, samples
from playground.engines.protocol import Notice, for_kind
from playground.prompt import Attachment


def as_url(attachment: Attachment, engine: str, *, resized: bool) -> str:
    """A data URL of a PNG or WAV file, so that the server has no say in rotation, transparency or resampling."""
    return for_kind(_WRITERS, attachment.kind, engine)(attachment, resized)


def _png_url(attachment: Attachment, resized: bool) -> str:
    image = pixels(attachment.media)
    if resized and (processor := processors.of(attachment.checkpoint).image):
        grid = processor.grid(image.size, attachment.budget)
        image = image.resize((grid.width, grid.height), processor.resample)
    return data_url("image/png", images.png(image))


def _wav_url(attachment: Attachment, resized: bool) -> str:
    return data_url("audio/wav", audio.wav(samples(attachment.media)))


_WRITERS = {"image": _png_url, "audio": _wav_url}


def text_segments(ids: list[int], attachments: Sequence[Attachment]) -> list[list[int]]:
    """The IDs before, between and after the media, less each opener and closer, which servers write themselves."""
    starts = [0, *(each.start + each.count + 1 for each in attachments)]
    ends = [*(each.start - 1 for each in attachments), len(ids)]
    return [ids[start:end] for start, end in zip(starts, ends, strict=True)]


def placeholder_id(kind: MediaKind, checkpoint: Checkpoint) -> int:
    """The one token that stands for a file before it is expanded."""
    return checkpoint.vocabulary.added[processors.of(checkpoint).markers[kind].placeholder]


def expanded_ids(kind: MediaKind, count: int, checkpoint: Checkpoint) -> list[int]:
    """The opener, `count` soft tokens and the closer."""
    markers = processors.of(checkpoint).markers[kind]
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
