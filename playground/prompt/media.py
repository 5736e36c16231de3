"""A picture, a clip or a video's frame in its place in a prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from playground.conversation import Media, MediaKind
from playground.conversation.media.handler import MediaHandler, Region, Tensors


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """The `count` soft tokens from position `start`, and the media part that they stand for.

    A video has one attachment for each sampled frame.
    """

    kind: MediaKind
    message: int
    part: int  # Its index among the message's parts
    start: int
    count: int
    key: str  # Differs whenever the content or the budget does
    media: Media = field(repr=False)
    budget: int | None
    handler: MediaHandler[Any] = field(repr=False)
    frame: int | None = None  # Its index among all the frames of its video

    def tensors(self) -> Tensors:
        """A batch of one, under the model's own argument names. The arrays are shared: do not write to them."""
        return self.handler.tensors(self.media, self.budget, self.frame)

    def blanked(self, regions: Sequence[Region]) -> Media:
        """A part to put in its place, with these regions made plain or silent."""
        return self.handler.blanked(self.media, regions)

    def lossless_url(self, *, resized: bool) -> str:
        """The file as a PNG or WAV data URL for a server. A picture can be `resized` as the model needs it."""
        return self.handler.lossless_url(self.media, self.budget, resized=resized)


def by_part(attachments: Sequence[Attachment]) -> list[list[Attachment]]:
    """The attachments of each media part, in order."""
    parts: dict[tuple[int, int], list[Attachment]] = {}
    for each in attachments:
        parts.setdefault((each.message, each.part), []).append(each)
    return list(parts.values())


def regions(attachments: Sequence[Attachment]) -> Iterator[tuple[Attachment, Region, list[int]]]:
    """Each piece of the media that can be blanked: its part's first attachment, and its positions in the prompt."""
    for runs in by_part(attachments):
        first = runs[0]
        positions = [position for each in runs for position in range(each.start, each.start + each.count)]
        for region in first.handler.regions(first.media, first.budget):
            yield first, region, [positions[token] for token in region.tokens]
