"""What one picture or clip becomes for a checkpoint: its soft tokens, its tensors and its preview."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from playground.caching import Cache
from playground.checkpoint import Checkpoint, processors
from playground.checkpoint.processors import Tensors
from playground.conversation import Media, MediaKind, audio, images
from playground.conversation.media import data_url, facts, label, pixels, samples
from playground.errors import PlaygroundError

_PEAKS = 200
_UNKNOWN: dict[MediaKind, dict[str, Any]] = {
    "image": dict.fromkeys(["preview", "size", "resized", "columns", "rows", "budget"]) | {"budgets": []},
    "audio": {"preview": None, "seconds": None, "peaks": []},
}
_THUMBNAIL = 768  # The longest side of a preview that no model decides

# Both in bytes
_TENSORS: Cache[Tensors] = Cache(capacity=600_000_000)
_DESCRIPTIONS: Cache[dict[str, Any]] = Cache(capacity=700_000_000)


@dataclass(frozen=True, kw_only=True)
class Attachment:
    kind: MediaKind
    message: int
    part: int  # Its index among the message's parts
    start: int  # The position of its first soft token
    count: int
    key: str  # Differs whenever the content or the budget does
    media: Media = field(repr=False)
    budget: int | None
    checkpoint: Checkpoint = field(repr=False)

    def tensors(self) -> Tensors:
        """A batch of one, under the model's own argument names. The arrays are shared: do not write to them."""
        own = processors.of(self.checkpoint)
        key = self.checkpoint.path, self.key
        if made := _TENSORS.get(key):
            return dict(made)
        if self.kind == "image" and own.image and not own.reasons["image"]:
            made = own.image.tensors(pixels(self.media), self.budget)
        elif self.kind == "audio" and own.audio:
            made = own.audio.tensors(samples(self.media))
        else:
            raise PlaygroundError(own.reasons[self.kind])
        return dict(_TENSORS.put(key, made, sum(array.nbytes for array in made.values())))


@dataclass(frozen=True, kw_only=True)
class Cost:
    count: int | None = None  # None where it cannot be known
    budget: int | None = None
    obstacle: str | None = None


def cost(media: Media, checkpoint: Checkpoint, max_soft_tokens: int | None) -> Cost:
    own = processors.of(checkpoint)
    obstacle = own.reasons[media.type]
    try:
        if media.type == "image" and own.image:
            count = own.image.grid(facts(media).size, max_soft_tokens).tokens
            return Cost(count=count, budget=own.image.budget(max_soft_tokens), obstacle=obstacle)
        if media.type == "audio" and own.audio:
            count = own.audio.count(length := facts(media).length)
            return Cost(count=count, obstacle=_unfit(media, length, count))
    except PlaygroundError as error:
        obstacle = str(error)
    return Cost(obstacle=obstacle)


def describe(media: Media, checkpoint: Checkpoint, max_soft_tokens: int | None = None) -> dict[str, Any]:
    """For the page, as JSON data. It never raises: what is unknown is None, and `obstacle` says why."""
    spent = cost(media, checkpoint, max_soft_tokens)
    head = {"kind": media.type, "name": media.name, "tokens": spent.count, "obstacle": spent.obstacle}
    head |= _UNKNOWN[media.type]
    try:
        key = checkpoint.path, facts(media).digest, spent.budget
        if not (body := _DESCRIPTIONS.get(key)):
            body = _picture(media, checkpoint, spent.budget) if media.type == "image" else _sound(media)
            _DESCRIPTIONS.put(key, body, len(body["preview"]))
    except PlaygroundError as error:
        return head | {"obstacle": str(error)}
    return head | body


def _unfit(media: Media, length: int, count: int) -> str | None:
    seconds = length / audio.RATE
    if length > audio.CLIP_SAMPLES:
        return (
            f"{label(media)} lasts {seconds:g} s, which is {seconds - audio.CLIP_SECONDS:g} s more than the model "
            f"takes. Trim it to {audio.CLIP_SECONDS} s, or attach the file anew to have it split."
        )
    if not count:
        return f"{label(media)} lasts {seconds * 1000:g} ms, too short to give a token. Use a longer clip."
    return None


def _picture(media: Media, checkpoint: Checkpoint, budget: int | None) -> dict[str, Any]:
    image, processor = pixels(media), processors.of(checkpoint).image
    body: dict[str, Any] = {"size": list(image.size), "budget": budget, "budgets": []}
    if not processor:
        scale = min(1, _THUMBNAIL / max(image.size))
        shown = image.resize((math.ceil(image.width * scale), math.ceil(image.height * scale)))
    else:
        grid = processor.grid(image.size, budget)
        shown = image.resize((grid.width, grid.height), processor.resample)
        body |= {"resized": list(shown.size), "columns": grid.columns, "rows": grid.rows}
        for each in processors.BUDGETS if budget else ():
            body["budgets"].append({"budget": each, "tokens": processor.grid(image.size, each).tokens})
    return body | {"preview": data_url("image/png", images.png(shown))}


def _sound(media: Media) -> dict[str, Any]:
    sound = samples(media)
    peaks = [round(float(np.abs(each).max()), 3) for each in np.array_split(sound, min(_PEAKS, len(sound)))]
    return {"seconds": len(sound) / audio.RATE, "peaks": peaks, "preview": data_url("audio/wav", audio.wav(sound))}
