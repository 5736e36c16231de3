"""Video files: when each frame is shown, and the upright pixels of the few frames that are asked for."""

import gc
import io
import os
import sys
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from playground.conversation.media import tags
from playground.errors import PlaygroundError
from playground.limits import MAX_FRAME_PIXELS, MAX_VIDEO_FRAMES, MEDIA_LIMITS, MediaLimits, refuse_above

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

# MP4, MOV, WebM and Matroska. FFmpeg's playlists and the like would open the files and URLs that they name.
_FFMPEG_OPTIONS = {"format_whitelist": "mov,matroska", "protocol_whitelist": "none"}
_THREADS = 4  # Each holds a few frames.
_ALIVE: "WeakSet[Video]" = WeakSet()


@cache
def _guard_forks() -> None:
    """From now on, a forked process never frees the videos that it inherits, whether they are in use or garbage.

    FFmpeg's decoder and scaler have threads, which a fork lacks, so freeing either there waits for ever. ZeroGPU,
    `datasets.map` and torch's data loaders all fork.
    """
    inherited: list[Video] = []

    def keep_inherited() -> None:
        inherited.extend(_ALIVE)
        gc.freeze()

    if sys.platform != "win32":
        os.register_at_fork(after_in_child=keep_inherited)


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """What is known of a video without decoding it."""

    size: tuple[int, int]  # Its upright width and height
    times: NDArray[np.float64]  # For each frame, the second at which it is shown
    seconds: float
    fps: float  # The average, as transformers takes it
    has_sound: bool


class Video:
    """An open video file. Frames cost least when they are asked for in order. It is not safe for threads."""

    def __init__(self, container: "InputContainer", stream: "VideoStream", limits: MediaLimits) -> None:
        from av.video.reformatter import VideoReformatter

        if not stream.codec_context:
            raise PlaygroundError("Its pictures are in a codec that FFmpeg cannot decode. Export it as H.264.")
        self._container, self._stream = container, stream
        self._scaler = VideoReformatter()  # PyAV's default one belongs to the thread, so a fork would free it.
        _ALIVE.add(self)
        _guard_forks()
        self.file_bytes = container.size or 0
        self.media_type = "video/webm" if "webm" in container.format.name else "video/mp4"
        refuse_above(stream.width * stream.height, MAX_FRAME_PIXELS, "pixels in a frame")
        stream.codec_context.options = {"max_pixels": str(MAX_FRAME_PIXELS)}  # The size can change on the way.
        stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", _THREADS

        self._pts, self._keyframes, end = self._index(limits)
        self._frames: Iterator[VideoFrame] = iter(())
        self._wanted = end  # The timestamp that was last asked for. This one makes the first request seek.
        first = self._decode(0)
        self._stored_size, self._rotation = (first.width, first.height), round(first.rotation / 90) % 4 * 90

        begin, seconds = self._seconds(int(self._pts[0])), self._seconds(end)
        # WebM states no count, so transformers reads it only with torchcodec, whose arithmetic this is.
        stated = stream.frames == len(self._pts) or seconds == begin
        self.timeline = Timeline(
            size=(first.height, first.width) if self._rotation % 180 else self._stored_size,
            times=self._seconds(self._pts - self._pts[0]),
            seconds=seconds - begin,
            fps=float(stream.average_rate or 1) if stated else len(self._pts) / (seconds - begin),
            has_sound=bool(container.streams.audio),
        )
        refuse_above(round(self.timeline.seconds, 3), limits.seconds, "seconds of video")

    def frame(self, index: int, longest_side: int | None = None) -> Image.Image:
        """A frame as upright RGB, in the size of the first or shrunk to `longest_side`."""
        scale = min(longest_side / max(self._stored_size), 1) if longest_side else 1
        width, height = (max(round(side * scale), 1) for side in self._stored_size)
        pixels = self._scaler.reformat(self._decode(index), width, height, "rgb24").to_ndarray()
        return Image.fromarray(pixels).rotate(self._rotation, expand=True)

    def close(self) -> None:
        """Free the file and the decoder now, which the garbage collector would do only some time later."""
        self._frames = iter(())
        self._container.close()

    def _seconds(self, pts: Any) -> Any:
        unit = self._stream.time_base
        assert unit  # Both containers must state one.
        return pts * float(unit.numerator) / unit.denominator

    def _index(self, limits: MediaLimits) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
        """The timestamps of all frames and of the keyframes, and that of the end. Packets are read, not decoded."""
        shown, keyframes, end = [], [], 0
        for packet in self._container.demux(self._stream):
            if packet.is_corrupt:
                raise PlaygroundError("Its end is missing. Copy or export it again.")
            if packet.pts is None:
                continue
            if packet.is_keyframe:
                keyframes.append(packet.pts)
            if not packet.is_discard:  # A phone trims by marking frames as not shown.
                shown.append(packet.pts)
                end = max(end, packet.pts + (packet.duration or 0))
                refuse_above(len(shown), MAX_VIDEO_FRAMES, "frames of video")
        if not (shown and keyframes):
            raise PlaygroundError("It holds no frame.")
        pixels = len(shown) * self._stream.width * self._stream.height
        refuse_above(pixels, limits.video_pixels, "pixels in all the frames together")
        return np.sort(shown), np.sort(keyframes), end

    def _decode(self, index: int) -> "VideoFrame":
        """Decode on from the last frame asked for, or from the keyframe before this one if that is nearer."""
        from av import FFmpegError

        pts = int(self._pts[index])
        keyframe = int(self._keyframes[max(bisect_right(self._keyframes, pts) - 1, 0)])
        if not keyframe <= self._wanted < pts:
            self._container.seek(keyframe, stream=self._stream)
            self._frames = self._decoded()
        self._wanted = pts
        with suppress(FFmpegError):
            for frame in self._frames:
                if frame.pts is not None and frame.pts >= pts:
                    self._wanted = frame.pts
                    return frame
        raise PlaygroundError(f"Frame {index + 1:,} of the video is damaged. Export it again.")

    def _decoded(self) -> Iterator["VideoFrame"]:
        decoder = self._stream.codec_context
        for packet in self._container.demux(self._stream):
            # Only for H.264 is it sure that nothing depends on a non-reference frame: HEVC has layers of them.
            passed = decoder.name == "h264" and packet.pts is not None and packet.pts < self._wanted
            decoder.skip_frame = "NONREF" if passed else "DEFAULT"
            yield from decoder.decode(packet)


def identify(data: bytes, limits: MediaLimits = MEDIA_LIMITS) -> str | None:
    """The media type of a video that can be read, or None if the bytes are of another kind."""
    if not (video := open_video(io.BytesIO(data), limits)):
        return None
    video.close()
    return video.media_type


def unseen(data: bytes) -> list[tags.Blank]:
    """Where a video file has its tags, and an MP4 its tracks of data and subtitles, in which cameras log their GPS."""
    import av

    blanks = tags.video_tags(data)
    with av.open(io.BytesIO(data), "r", container_options=_FFMPEG_OPTIONS, metadata_errors="ignore") as container:
        tracks = [*container.streams.data, *container.streams.subtitles]
        if tracks and "mp4" in container.format.name:
            packets = (each for each in container.demux(tracks) if each.size)
            blanks += [tags.Blank(each.pos, each.pos + each.size) for each in packets if each.pos and each.pos > 0]
    return blanks


def open_video(file: Any, limits: MediaLimits = MEDIA_LIMITS) -> Video | None:
    """The video in a binary file, or None if the file is of another kind. A song's cover is not a video."""
    import av
    from av.stream import Disposition

    try:
        container = av.open(file, "r", container_options=_FFMPEG_OPTIONS, metadata_errors="ignore")
    except av.FFmpegError:
        return None
    streams = [each for each in container.streams.video if not each.disposition & Disposition.attached_pic]
    return Video(container, streams[0], limits) if streams else None
