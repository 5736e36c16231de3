"""The handler of sound clips."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import ClassVar

import numpy as np
from pydantic import Field, computed_field

from playground import syntax
from playground.conversation.document import Json, Media
from playground.conversation.media import audio_files
from playground.conversation.media.audio_files import CLIP_SAMPLES, CLIP_SECONDS, RATE, Samples
from playground.conversation.media.data_urls import data_of, data_url
from playground.conversation.media.handler import (
    Architecture,
    Cost,
    Markers,
    MediaHandler,
    Preview,
    Region,
    Tensors,
)
from playground.errors import PlaygroundError
from playground.limits import MediaLimits

_PEAKS = 200
_REGIONS, _REGION_TOKENS = 8, 10  # At most so many, of at least so many tokens of 40 ms
_TIMES_IN_NAME = re.compile(r" ([0-9]{1,9}(?:\.[0-9]+)?)–[0-9.]+ s\)\Z")
_MARKERS = Markers(syntax.AUDIO, syntax.AUDIO_OPEN, syntax.AUDIO, syntax.AUDIO_CLOSE)


class AudioPreview(Preview):
    """A clip's length, its start in the recording that it was cut from, and the peaks of its waveform."""

    seconds: float | None = None
    peaks: list[float] = Field(default_factory=list)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def start(self) -> float:
        return _start_seconds(self.name)


class AudioHandler(MediaHandler[Samples]):
    """Sound, as clips of 16 kHz mono and at most 30 seconds."""

    kind = "audio"
    architectures: ClassVar[Mapping[str, Architecture]] = {
        "gemma4": Architecture(_MARKERS, "Gemma4AudioFeatureExtractor"),
        "gemma4_unified": Architecture(_MARKERS, "Gemma4UnifiedAudioFeatureExtractor"),
    }
    preview_class = AudioPreview
    tower, settings_key, argument = "audio_config", "feature_extractor", "audio"
    noun = "clip"
    file_types = "a WAV, MP3, FLAC, OGG, Opus, M4A or WebM clip"
    capable_models = "Gemma 4 E2B, E4B or 12B"

    @classmethod
    def parts_of(cls, data: bytes, name: str, limits: MediaLimits) -> list[Media]:
        if (samples := audio_files.decode(data, limits)) is None:
            return []
        ranges = audio_files.split(samples)
        if len(ranges) == 1:
            return [_clip(samples, name)]
        return [
            _clip(samples[start:end], f"{name} (part {number} of {len(ranges)}, {_times(start, end)})")
            for number, (start, end) in enumerate(ranges, 1)
        ]

    @staticmethod
    def decode(url: str, limits: MediaLimits) -> Samples | None:
        return audio_files.decode(data_of(url), limits)

    @staticmethod
    def openai_part(url: str) -> Json:
        header, _, data = url.partition(";base64,")
        return {"type": "input_audio", "input_audio": {"data": data, "format": header.rpartition("/")[2] or "wav"}}

    def count(self, length: int) -> int:
        """The soft tokens of a clip with this many samples."""
        if self._takes_samples:
            return math.ceil(length / int(self.settings.get("audio_samples_per_token", 640)))
        frame = round(RATE * float(self.settings.get("frame_length_ms", 20)) / 1000)
        hop = round(RATE * float(self.settings.get("hop_length_ms", 10)) / 1000)
        # Half a frame of silence leads, a frame needs one sample more than its length, and four make a token.
        frames = (min(length, CLIP_SAMPLES) + frame // 2 - frame - 1) // hop + 1
        return math.ceil(max(frames, 0) / 4)

    def regions(self, media: Media, budget: int | None) -> list[Region]:
        """Stretches of equal length."""
        (length,) = self.facts(media).size
        tokens = self.count(length)
        count = max(min(_REGIONS, tokens // _REGION_TOKENS), 1)
        return [
            Region(
                _times(length * start // tokens, length * end // tokens),
                list(range(start, end)),
                (start / tokens, 0, end / tokens, 1),
            )
            for start, end in pairwise(tokens * cut // count for cut in range(count + 1))
            if end > start
        ]

    def _blanked(self, content: Samples, media: Media, regions: Sequence[Region]) -> Media:
        samples = content.copy()
        for start, _, end, _ in (region.box for region in regions):
            samples[round(start * len(samples)) : round(end * len(samples))] = 0
        return media.replace(url=_wav_url(samples))

    @property
    def _takes_samples(self) -> bool:
        """The 12B model takes samples as they are, and the others a spectrogram."""
        return self.model.config.get("model_type") == "gemma4_unified"

    def _missing_support(self) -> str | None:
        reason = super()._missing_support()
        if not reason and self.settings.get("sampling_rate", RATE) != RATE:
            name = self.model.name
            return f"The feature extractor of {name} is not set to Gemma's {RATE} Hz. Correct its sampling_rate."
        return reason

    def _measure(self, content: Samples) -> tuple[tuple[int, ...], int]:
        return content.shape, content.nbytes

    def _cost(self, media: Media, size: tuple[int, ...], budget: int | None) -> Cost:
        (length,) = size
        seconds, count, obstacle = length / RATE, self.count(length), None
        if length > CLIP_SAMPLES:
            obstacle = (
                f"{media.label} lasts {seconds:g} s, which is {seconds - CLIP_SECONDS:g} s more than the model "
                f"takes. Trim it to {CLIP_SECONDS} s, or attach the file anew to have it split."
            )
        elif not count:
            obstacle = f"{media.label} lasts {seconds * 1000:g} ms, too short to give a token. Use a longer clip."
        return Cost(count=count, obstacle=obstacle)

    def _tensors(self, content: Samples, budget: int | None, frame: int | None) -> tuple[Tensors, int]:
        tensors = dict(self._processor([content], return_tensors="np"))
        return tensors, tensors["input_features_mask"][0, :: 1 if self._takes_samples else 4].sum()

    def _preview(self, content: Samples, media: Media, budget: int | None) -> Json:
        peaks = [round(float(np.abs(each).max()), 3) for each in np.array_split(content, min(_PEAKS, len(content)))]
        return {"seconds": len(content) / RATE, "peaks": peaks, "preview": _wav_url(content)}

    def _lossless_url(self, content: Samples, budget: int | None, *, resized: bool) -> str:
        return _wav_url(content)


def trim(media: Media, start_seconds: float, end_seconds: float) -> Media:
    """The part of a clip between two times. They count from the start of the whole recording, as in the clip's name."""
    samples, offset = AudioHandler.read(media), round(_start_seconds(media.name) * RATE)
    start, end = (round(min(len(samples), max(0, each * RATE - offset))) for each in (start_seconds, end_seconds))
    if start >= end:
        raise PlaygroundError(
            f"Nothing of {media.label} lies between {start_seconds:g} s and {end_seconds:g} s. "
            f"Choose a start before the end, within {_times(offset, offset + len(samples))}."
        )
    if end - start == len(samples):
        return media
    return _clip(samples[start:end], f"{media.label} (trimmed to {_times(offset + start, offset + end)})")


def clips_of(media: Media, start_seconds: float, end_seconds: float | None, limits: MediaLimits) -> list[Media]:
    """The sound of any part between two times, as clips that are named after it."""
    offset, last = round(start_seconds * RATE), None if end_seconds is None else round(end_seconds * RATE)
    if not len(samples := AudioHandler.read(media, limits)[offset:last]):
        raise PlaygroundError(f"{media.label} has no sound between these times.")
    return [
        _clip(samples[start:end], f"{media.label} (sound, {_times(offset + start, offset + end)})")
        for start, end in audio_files.split(samples)
    ]


def _start_seconds(name: str | None) -> float:
    """Where a clip starts in its recording. Only its name records that, as in "talk.wav (part 2 of 2, 30–42 s)"."""
    return float(times[1]) if (times := _TIMES_IN_NAME.search(name or "")) else 0.0


def _clip(samples: Samples, name: str) -> Media:
    return Media(type=AudioHandler.kind, url=_wav_url(samples), name=name)


def _wav_url(samples: Samples) -> str:
    return data_url("audio/wav", audio_files.wav(samples))


def _times(start: int, end: int) -> str:
    return f"{round(start / RATE, 2):g}–{round(end / RATE, 2):g} s"
