"""How a checkpoint turns pictures and clips into soft tokens and tensors.

Tensors come from transformers' own image processors and feature extractors. Those import torch, so the counts are
worked out here from the same settings, and every tensor is checked against its count.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import find_spec
from typing import Any, NamedTuple, get_args

from numpy.typing import NDArray
from PIL.Image import Image

from playground import syntax
from playground.checkpoint.loading import read_json
from playground.checkpoint.model import Checkpoint
from playground.conversation import MediaKind
from playground.conversation.audio import CLIP_SAMPLES, RATE, Samples
from playground.conversation.document import Budget
from playground.errors import PlaygroundError

Tensors = dict[str, NDArray[Any]]

BUDGETS: tuple[int, ...] = get_args(Budget)


class Markers(NamedTuple):
    placeholder: str  # What the template writes
    before: str
    soft: str
    after: str


class Grid(NamedTuple):
    """A resized picture. Its soft tokens run along the rows."""

    width: int
    height: int
    columns: int
    rows: int

    @property
    def tokens(self) -> int:
        return self.columns * self.rows


@dataclass(frozen=True, kw_only=True)
class _Family:
    markers: Mapping[MediaKind, Markers]
    image_class: str
    audio_class: str = ""
    has_pil_class: bool = True
    square: bool = False  # Every picture is squeezed into one size, and there is no budget.
    raw_audio: bool = False  # Samples go in as they are, and not as a spectrogram.


_GEMMA4: Mapping[MediaKind, Markers] = {
    "image": Markers(syntax.IMAGE, syntax.IMAGE_OPEN, syntax.IMAGE, syntax.IMAGE_CLOSE),
    "audio": Markers(syntax.AUDIO, syntax.AUDIO_OPEN, syntax.AUDIO, syntax.AUDIO_CLOSE),
}
_GEMMA3 = Markers(
    syntax.START_OF_IMAGE, f"\n\n{syntax.START_OF_IMAGE}", syntax.IMAGE_SOFT_TOKEN, f"{syntax.END_OF_IMAGE}\n\n"
)
_FAMILIES = {
    "gemma4": _Family(markers=_GEMMA4, image_class="Gemma4ImageProcessor", audio_class="Gemma4AudioFeatureExtractor"),
    "gemma4_unified": _Family(
        markers=_GEMMA4,
        image_class="Gemma4UnifiedImageProcessor",
        audio_class="Gemma4UnifiedAudioFeatureExtractor",
        has_pil_class=False,
        raw_audio=True,
    ),
    "gemma3": _Family(markers={"image": _GEMMA3}, image_class="Gemma3ImageProcessor", square=True),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class ImageProcessor:
    family: _Family
    settings: Mapping[str, Any]
    square_tokens: int

    @property
    def resample(self) -> int:
        """Pillow's number for the filter."""
        return int(self.settings.get("resample", 2 if self.family.square else 3))

    def budget(self, asked: int | None) -> int | None:
        return None if self.family.square else asked or int(self.settings.get("max_soft_tokens", 280))

    def grid(self, size: tuple[int, int], asked: int | None) -> Grid:
        if not (budget := self.budget(asked)):
            target, side = self.settings.get("size", {"width": 224, "height": 224}), math.isqrt(self.square_tokens)
            return Grid(target["width"], target["height"], side, side)
        width, height = size
        cell = self.settings.get("patch_size", 16) * self.settings.get("pooling_kernel_size", 3)
        # In transformers' order of operations, because the rounding decides the count.
        scale = math.sqrt(budget * cell**2 / (width * height))
        columns, rows = math.floor(scale * width / cell), math.floor(scale * height / cell)
        if not rows:
            columns, rows = min(width // height, budget), 1
        elif not columns:
            columns, rows = 1, min(height // width, budget)
        return Grid(columns * cell, rows * cell, columns, rows)

    def tensors(self, image: Image, asked: int | None) -> Tensors:
        # Gemma3Processor switches pan and scan off, whatever the settings say.
        options = {"do_pan_and_scan": False} if self.family.square else {"max_soft_tokens": self.budget(asked)}
        made = dict(self._processor([image], return_tensors="np", **options))
        made.pop("num_crops", None)
        _agree(made.pop("num_soft_tokens_per_image", [self.square_tokens])[0], self.grid(image.size, asked).tokens)
        return made

    @cached_property
    def _processor(self) -> Any:
        """The class that AutoProcessor takes here."""
        return _built(self.family.image_class + ("" if _has_torchvision() else "Pil"), self.settings)


@dataclass(frozen=True, kw_only=True, eq=False)
class AudioProcessor:
    family: _Family
    settings: Mapping[str, Any]

    def count(self, length: int) -> int:
        if self.family.raw_audio:
            return math.ceil(length / int(self.settings.get("audio_samples_per_token", 640)))
        frame = round(RATE * float(self.settings.get("frame_length_ms", 20)) / 1000)
        hop = round(RATE * float(self.settings.get("hop_length_ms", 10)) / 1000)
        # Half a frame of silence leads, a frame needs one sample more than its length, and four make a token.
        frames = (min(length, CLIP_SAMPLES) + frame // 2 - frame - 1) // hop + 1
        return math.ceil(max(frames, 0) / 4)

    def tensors(self, samples: Samples) -> Tensors:
        made = dict(self._extractor([samples], return_tensors="np"))
        _agree(made["input_features_mask"][0, :: 1 if self.family.raw_audio else 4].sum(), self.count(len(samples)))
        return made

    @cached_property
    def _extractor(self) -> Any:
        return _built(self.family.audio_class, self.settings)


@dataclass(frozen=True, kw_only=True)
class Processors:
    markers: Mapping[MediaKind, Markers]
    image: ImageProcessor | None  # None where not even a count is known
    audio: AudioProcessor | None
    reasons: Mapping[MediaKind, str | None]


def unsupported_reason(checkpoint: Checkpoint, kind: MediaKind) -> str | None:
    """Why this kind of media cannot be run here, if so."""
    return of(checkpoint).reasons[kind]


@lru_cache(maxsize=8)
def of(checkpoint: Checkpoint) -> Processors:
    family = _FAMILIES.get(checkpoint.config.get("model_type", ""))
    general, older = (read_json(checkpoint.path / f"{stem}_config.json") for stem in ("processor", "preprocessor"))
    # transformers once saved these settings in a file of their own.
    image, audio = (
        general.get(key) or (older if f"{key}_type" in older else None)
        for key in ("image_processor", "feature_extractor")
    )
    reasons: dict[MediaKind, str | None] = {
        "image": _reason(checkpoint, family, "image", image),
        "audio": _reason(checkpoint, family, "audio", audio),
    }
    pictures = sounds = None
    if family and image and not reasons["image"]:
        given = {key: value for key, value in image.items() if value is not None}
        pictures = ImageProcessor(family=family, settings=given, square_tokens=general.get("image_seq_length", 256))
        if not family.has_pil_class and not _has_torchvision():
            reasons["image"] = f'{checkpoint.name} needs torchvision for images: run `pip install ".[torchvision]"`.'
    if family and audio and not reasons["audio"]:
        sounds = AudioProcessor(family=family, settings=audio)
    return Processors(markers=family.markers if family else _GEMMA4, image=pictures, audio=sounds, reasons=reasons)


def _reason(
    checkpoint: Checkpoint, family: _Family | None, kind: MediaKind, settings: Mapping[str, Any] | None
) -> str | None:
    name = checkpoint.name
    tower, noun, tool, able = {
        "image": ("vision_config", "images", "image processor", "Gemma 4, or Gemma 3 of 4B or more"),
        "audio": ("audio_config", "audio", "feature extractor", "Gemma 4 E2B, E4B or 12B"),
    }[kind]
    if checkpoint.path.is_file():
        return f"A GGUF file holds no {tool} for {noun}. Choose the model's Hub ID or folder."
    if checkpoint.config.get(tower) is None:
        return f"{name} takes no {noun}. Choose {able}."
    if not family or kind not in family.markers:
        return f"The playground cannot prepare {noun} for the architecture of {name}. Choose {able}."
    if not settings:
        return (
            f"{name} has no settings for its {tool}. Copy processor_config.json from the model that it was made from."
        )
    if (soft := family.markers[kind].soft) not in checkpoint.controls:
        return f"The tokenizer of {name} has no {soft}. Copy the tokenizer from the model that it was made from."
    if settings.get("sampling_rate", RATE) != RATE:
        return f"The {tool} of {name} is not set to Gemma's {RATE} Hz. Correct its sampling_rate."
    return None


def _has_torchvision() -> bool:
    return find_spec("torchvision") is not None


def _built(class_name: str, settings: Mapping[str, Any]) -> Any:
    import transformers

    return getattr(transformers, class_name).from_dict(dict(settings))


def _agree(made: int, counted: int) -> None:
    if made != counted:
        raise PlaygroundError(
            f"This model's processor made {made} soft tokens where {counted} were shown. "
            "Restore the processor_config.json of the model that it was made from."
        )
