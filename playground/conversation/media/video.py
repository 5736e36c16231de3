"""The handler of videos."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from playground import syntax
from playground.caching import Cache
from playground.conversation.document import Budget, Json, Media
from playground.conversation.media.audio import clips_of
from playground.conversation.media.data_urls import DataUrlFile, data_url
from playground.conversation.media.handler import (
    Architecture,
    Cost,
    Markers,
    MediaHandler,
    ModelInfo,
    Region,
    Run,
    Tensors,
    content_key,
)
from playground.conversation.media.image import ImageHandler, ImagePreview
from playground.conversation.media.tags import blanked
from playground.conversation.media.video_files import Timeline, Video, identify, open_video, unseen
from playground.errors import PlaygroundError
from playground.limits import MAX_SAMPLED_FRAMES, MediaLimits

_MARKERS = Markers(syntax.VIDEO, syntax.IMAGE_OPEN, syntax.VIDEO, syntax.IMAGE_CLOSE)
_DEFAULTS = {"num_frames": 32, "max_soft_tokens": 70, "do_normalize": True}  # Of transformers' video processors
_THUMBNAIL_SIDE = 384
_DECODER_BYTES = 32  # Roughly what an open decoder holds for each pixel of a frame
_REGIONS = 8
_GREY = (128, 128, 128)
_GREY_FRAME = -1  # In place of the index of a frame that is blanked


class VideoOptions(BaseModel):
    """The keys of a video part that say what the model gets of it. One that is unset is the checkpoint's own."""

    start: float = Field(default=0, ge=0, le=10**9)  # In seconds, as is `end`
    end: float | None = Field(default=None, ge=0, le=10**9)
    num_frames: int | None = Field(default=None, ge=1, le=MAX_SAMPLED_FRAMES)
    max_soft_tokens: Budget | None = None  # For each frame
    grey_frames: frozenset[int] = frozenset()  # The indexes of the frames that are blanked

    @classmethod
    def of(cls, media: Media) -> "VideoOptions":
        """The options of a part."""
        try:
            return cls.model_validate(media.plain())
        except ValidationError as error:
            detail = error.errors()[0]
            demand = detail["msg"].removeprefix("Input ")
            raise PlaygroundError(f"The `{detail['loc'][0]}` of {media.label} {demand}.") from error


class FramePreview(BaseModel):
    """One sampled frame: the time that the prompt gives it, the second at which it is really shown, and a JPEG."""

    timestamp: str
    second: float
    preview: str


class VideoPreview(ImagePreview):
    """A video's sampled frames. The fields that it shares with a picture are those of one frame, but for `tokens`."""

    seconds: float | None = None
    total_frames: int | None = None
    has_sound: bool = False
    frames: list[FramePreview] = Field(default_factory=list)
    most_frames: int = MAX_SAMPLED_FRAMES


class VideoHandler(MediaHandler[Video]):
    """Videos. Gemma 4 gets evenly spaced frames, each after its time and prepared as a picture is, and no sound."""

    kind = "video"
    architectures: ClassVar[Mapping[str, Architecture]] = {
        "gemma4": Architecture(_MARKERS, "Gemma4VideoProcessor"),
        "gemma4_unified": Architecture(_MARKERS, "Gemma4UnifiedVideoProcessor"),
    }
    preview_class = VideoPreview
    tower, settings_key, argument = "vision_config", "video_processor", "videos"
    noun = "video"
    file_types = "an MP4, MOV or WebM video"
    capable_models = "Gemma 4"

    @classmethod
    def parts_of(cls, data: bytes, name: str, limits: MediaLimits) -> list[Media]:
        if not (media_type := identify(data, limits)):
            return []
        return [Media(type=cls.kind, url=data_url(media_type, blanked(data, unseen(data))), name=name)]

    @staticmethod
    def decode(url: str, limits: MediaLimits) -> Video | None:
        return open_video(DataUrlFile(url), limits)

    @staticmethod
    def openai_part(url: str) -> Json:
        return {"type": "video_url", "video_url": {"url": url}}

    def __init__(self, model: ModelInfo, cache: Cache[Any]) -> None:
        super().__init__(model, cache)
        self.settings = _DEFAULTS | self.settings
        # The video processors need torchvision. With their settings, the image processors give the same tensors.
        as_pictures = replace(model, processor_config={ImageHandler.settings_key: self.settings})
        self._pictures = ImageHandler(as_pictures, cache)
        self.unsupported_reason = self.unsupported_reason or self._pictures.unsupported_reason

    def timeline(self, media: Media) -> Timeline:
        """A video's size, rate and frame times. They are kept apart, so that counting waits for no decoder."""
        key = "timeline", content_key(media)
        if (timeline := self._cache.get(key)) is None:
            with self._decoded(media) as video:
                timeline = self._cache.put(key, video.timeline, video.timeline.times.nbytes)
        return timeline  # type: ignore[no-any-return]

    def sampled(self, media: Media) -> list[int]:
        """The indexes of the frames that the model gets. Of a video that has too few, it gets all."""
        timeline, options = self.timeline(media), VideoOptions.of(media)
        # The frame that is on the screen at `start` counts: in a screen recording it can stay for minutes.
        first = int(np.searchsorted(timeline.times, options.start, "right")) - 1
        end = len(timeline.times) if options.end is None else int(np.searchsorted(timeline.times, options.end))
        if options.start > timeline.seconds or (options.end is not None and options.end <= options.start):
            raise PlaygroundError(
                f"Nothing of {media.label} is left after trimming. "
                f"Choose a start before the end, within 0–{round(timeline.seconds, 2):g} s."
            )
        count = min(options.num_frames or self.settings["num_frames"], end - first)
        return [first + number * (end - first) // count for number in range(count)]

    def regions(self, media: Media, budget: int | None) -> list[Region]:
        """Stretches of frames. A single frame would matter little, since its neighbours show much the same."""
        cost, frames, fps = self.cost(media), self.sampled(media), self.timeline(media).fps
        each, count = cost.count or 0, min(_REGIONS, len(frames))
        return [
            Region(
                "–".join(dict.fromkeys(_timestamp(frames[at], fps) for at in (start, end - 1))),
                list(range(start * each, end * each)),
                (start / len(frames), 0, end / len(frames), 1),
            )
            for start, end in pairwise(len(frames) * cut // count for cut in range(count + 1))
        ]

    def _blanked(self, content: Video, media: Media, regions: Sequence[Region]) -> Media:
        """Encoding the video anew would change every frame, so the part only lists the ones that are grey."""
        frames = self.sampled(media)
        stretches = (frames[round(each.box[0] * len(frames)) : round(each.box[2] * len(frames))] for each in regions)
        return media.replace(grey_frames=sorted(VideoOptions.of(media).grey_frames.union(*stretches)))

    def _measure(self, content: Video) -> tuple[tuple[int, ...], int]:
        width, height = content.timeline.size
        return (width, height), _DECODER_BYTES * width * height + content.file_bytes * 4 // 3

    def _cost(self, media: Media, size: tuple[int, ...], budget: int | None) -> Cost:
        """The conversation's budget is for pictures: at 1120, a video would take 35,000 tokens unasked."""
        options, fps = VideoOptions.of(media), self.timeline(media).fps
        budget, grey = int(options.max_soft_tokens or self.settings["max_soft_tokens"]), options.grey_frames
        runs = [
            Run(f"{' ' if number else ''}{_timestamp(frame, fps)} ", _GREY_FRAME if frame in grey else frame)
            for number, frame in enumerate(self.sampled(media))
        ]
        count = self._pictures.grid(size, budget).tokens
        return Cost(count=count, budget=budget, runs=runs, obstacle=self.unsupported_reason)

    def _tensors(self, content: Video, budget: int | None, frame: int | None) -> tuple[Tensors, int]:
        assert frame is not None
        picture = Image.new("RGB", content.timeline.size, _GREY) if frame == _GREY_FRAME else content.frame(frame)
        tensors, count = self._pictures._tensors(picture, budget, None)
        return {
            "pixel_values_videos": tensors["pixel_values"],
            "video_position_ids": tensors["image_position_ids"],
            "num_frames_per_video": np.ones(1, np.int64),
        }, count

    def _preview(self, content: Video, media: Media, budget: int | None) -> Json:
        timeline = content.timeline
        frames = [
            FramePreview(
                timestamp=_timestamp(frame, timeline.fps),
                second=round(timeline.times[frame], 2),
                preview=self._thumbnail(content, media, frame),
            )
            for frame in self.sampled(media)
        ]
        details = {
            "seconds": timeline.seconds,
            "total_frames": len(timeline.times),
            "has_sound": timeline.has_sound,
            "frames": frames,
            "size": timeline.size,
            "preview": frames[0].preview,
        }
        return details | (self._pictures.layout(timeline.size, budget) if self.can_count else {})

    def _thumbnail(self, video: Video, media: Media, frame: int) -> str:
        key = "thumbnail", content_key(media), frame
        if (url := self._cache.get(key)) is None:
            file = io.BytesIO()
            video.frame(frame, _THUMBNAIL_SIDE).save(file, "JPEG", quality=80)
            url = data_url("image/jpeg", file.getvalue())
            self._cache.put(key, url, len(url))
        return str(url)

    def _lossless_url(self, content: Video, budget: int | None, *, resized: bool) -> str:
        raise PlaygroundError("A server would choose its own frames of a video. Run it with the local engine.")


def sound_of(video: Media, limits: MediaLimits) -> list[Media]:
    """The sound of a video part, as trimmed, in clips of up to 30 seconds."""
    options = VideoOptions.of(video)
    return clips_of(video, options.start, options.end, limits)


def _timestamp(frame: int, fps: float) -> str:
    """The time that transformers writes before a frame. It assumes a steady rate, whatever the file says."""
    return f"{int(frame / fps // 60):02d}:{int(frame / fps % 60):02d}"
