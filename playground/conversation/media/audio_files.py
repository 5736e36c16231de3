"""Sound files to 16 kHz mono samples, and back to a WAV that holds them exactly."""

import io
import struct
from collections.abc import Iterator
from itertools import chain, groupby, pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from playground.errors import PlaygroundError
from playground.limits import MEDIA_LIMITS, MediaLimits, refuse_above

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

Samples = NDArray[np.float32]

RATE = 16_000
CLIP_SECONDS = 30  # The most that Gemma takes at once
CLIP_SAMPLES = CLIP_SECONDS * RATE

# Containers that hold their own sound. FFmpeg's playlists and the like would open the files and URLs that they name.
_FFMPEG_OPTIONS = {
    "format_whitelist": "wav,w64,aiff,caf,flac,mp3,aac,ogg,mov,matroska,amr,asf",
    "protocol_whitelist": "none",
}


def decode(data: bytes, limits: MediaLimits = MEDIA_LIMITS) -> Samples | None:
    """The samples of a sound file, or None if the bytes are of another kind.

    FFmpeg decodes, because librosa's own decoder knows no M4A or WebM and cuts short an MP3 that states no length.
    """
    import av

    try:
        container = av.open(io.BytesIO(data), "r", container_options=_FFMPEG_OPTIONS, metadata_errors="ignore")
    except av.FFmpegError:
        return None
    stretches = []
    with container:
        # Files that were joined end to end can change their rate on the way.
        for (rate, *_), frames in groupby(_frames(container, limits), lambda f: (f.rate, f.layout.name, f.format.name)):
            stretches.append(_resampled(_mono(frames), rate))
    if not stretches:
        raise PlaygroundError("It holds no sound.")
    return np.concatenate(stretches)


def warm_up() -> None:
    """Import the resampler now. That takes seconds, which can pass while a person chooses or records a clip."""
    _resampled(np.zeros(2, np.float32), 2 * RATE)


def split(samples: Samples) -> list[tuple[int, int]]:
    """Cut a recording into ranges of 30 s at most. The last has a second at least, since a sliver gives no token."""
    cuts = [min(cut, len(samples) - RATE) for cut in range(CLIP_SAMPLES, len(samples), CLIP_SAMPLES)]
    return list(pairwise([0, *cuts, len(samples)]))


def wav(samples: Samples) -> bytes:
    """The samples as a WAV file: of 16 bits where that loses nothing, and otherwise of floats.

    libsndfile would stamp the time into a file of floats, so that equal clips would differ.
    """
    whole = (samples * 32_768).clip(-32_768, 32_767).astype("<i2")
    encoding, values = (1, whole) if np.array_equal(whole / np.float32(32_768), samples) else (3, samples.astype("<f4"))
    layout = struct.pack(
        "<IHHIIHH", 16, encoding, 1, RATE, RATE * values.itemsize, values.itemsize, values.itemsize * 8
    )
    body = b"WAVEfmt " + layout + b"data" + struct.pack("<I", values.nbytes) + values.tobytes()
    return b"RIFF" + struct.pack("<I", len(body)) + body


def _frames(container: "InputContainer", limits: MediaLimits) -> Iterator["AudioFrame"]:
    import av

    mp3 = container.format.name == "mp3"
    if not mp3:  # Its length may be a guess.
        refuse_above((container.duration or 0) / av.time_base, limits.seconds, "seconds of audio")
    seconds, samples = 0.0, 0
    for packet in container.demux(container.streams.audio[0]) if container.streams.audio else ():
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            if mp3 and not bytes(packet).startswith(b"\xff"):  # A tag between or after the frames
                continue
            raise
        for frame in frames:
            # A browser's recording states no length, so it is counted too.
            seconds, samples = seconds + frame.samples / frame.rate, samples + frame.samples
            refuse_above(round(seconds, 3), limits.seconds, "seconds of audio")
            refuse_above(samples, limits.samples, "samples of audio")
            yield frame


def _mono(frames: Iterator["AudioFrame"]) -> Samples:
    import av

    floats = av.AudioResampler("flt", frame_size=1 << 16)
    blocks = (block for frame in chain(frames, [None]) for block in floats.resample(frame))
    samples: Samples = np.concatenate([block.to_ndarray().reshape(block.samples, -1).mean(axis=1) for block in blocks])
    if not np.isfinite(samples).all():
        raise PlaygroundError("Some of its samples are not numbers. Export it again.")
    return samples


def _resampled(samples: Samples, rate: int) -> Samples:
    if rate == RATE:
        return samples
    import librosa

    return librosa.resample(samples, orig_sr=rate, target_sr=RATE)
