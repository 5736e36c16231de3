"""A picture or clip in its place in a prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from playground.conversation import Media, MediaKind
from playground.conversation.media.handler import MediaHandler, Region, Tensors


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """A media part of a message, and the `count` soft tokens from position `start` that stand for it."""

    kind: MediaKind
    message: int
    part: int  # Its index among the message's parts
    start: int
    count: int
    key: str  # Differs whenever the content or the budget does
    media: Media = field(repr=False)
    budget: int | None
    handler: MediaHandler[Any] = field(repr=False)

    def tensors(self) -> Tensors:
        """A batch of one, under the model's own argument names. The arrays are shared: do not write to them."""
        return self.handler.tensors(self.media, self.budget)

    def regions(self) -> list[Region]:
        """Its pieces, whose `tokens` count from `start`."""
        return self.handler.regions(self.media, self.budget)

    def blanked(self, regions: Sequence[Region]) -> Media:
        """A part to put in its place, with these regions made grey or silent."""
        return self.handler.blanked(self.media, regions)

    def lossless_url(self, *, resized: bool) -> str:
        """The file as a PNG or WAV data URL for a server. A picture can be `resized` as the model needs it."""
        return self.handler.lossless_url(self.media, self.budget, resized=resized)
