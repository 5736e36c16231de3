"""Sound files to 16 kHz mono samples, and back to a WAV that holds them exactly."""

import io
import struct
from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from playground import limits
from playground.errors import PlaygroundError

Samples = NDArray[np.float32]
_Pieces = Iterator[tuple[int, Samples]]  # Each with its rate

RATE = 16_000
CLIP_SECONDS = 30  # The most that Gemma takes at once
CLIP_SAMPLES = CLIP_SECONDS * RATE

# Containers that hold their own sound. FFmpeg's playlists and the like would open the files and URLs that they name.
_FFMPEG_OPTIONS = {
    "format_whitelist": "wav,w64,aiff,caf,flac,mp3,aac,ogg,mov,matroska,amr,asf",
    "protocol_whitelist": "none",
}


def decode(data: bytes) -> Samples | None:
    """What `librosa.load(file, sr=16000)` gives, or None if the bytes are of another kind."""
    pieces = _by_libsndfile(data) or _by_ffmpeg(data)
    if pieces is None:
        return None
    stretches = [
        _resampled(np.concatenate([samples for _, samples in group]), rate)
        for rate, group in groupby(_bounded(pieces), key=lambda piece: piece[0])
    ]
    if not sum(map(len, stretches)):
        raise PlaygroundError("It holds no sound.")
    return np.concatenate(stretches)


def split(samples: Samples) -> list[tuple[int, int]]:
    """Consecutive ranges of 30 s at most. The last has a second at least, since a sliver would give no token."""
    cuts = [min(cut, len(samples) - RATE) for cut in range(CLIP_SAMPLES, len(samples), CLIP_SAMPLES)]
    return list(pairwise([0, *cuts, len(samples)]))


def wav(samples: Samples) -> bytes:
    """16 bits where that loses nothing, and otherwise floats. libsndfile would stamp the time into a file of floats."""
    whole = (samples * 32_768).clip(-32_768, 32_767).astype("<i2")
    encoding, values = (1, whole) if np.array_equal(whole / np.float32(32_768), samples) else (3, samples.astype("<f4"))
    layout = struct.pack(
        "<IHHIIHH", 16, encoding, 1, RATE, RATE * values.itemsize, values.itemsize, values.itemsize * 8
    )
    body = b"WAVEfmt " + layout + b"data" + struct.pack("<I", values.nbytes) + values.tobytes()
    return b"RIFF" + struct.pack("<I", len(body)) + body


def _by_libsndfile(data: bytes) -> _Pieces | None:
    """The decoder of librosa and transformers, so it goes first."""
    import soundfile

    try:
        file = soundfile.SoundFile(io.BytesIO(data))
    except soundfile.LibsndfileError:
        return None
    _refuse_long(file.frames / file.samplerate)

    def pieces() -> _Pieces:
        with file:
            while len(block := file.read(1 << 20, dtype="float32", always_2d=True)):
                yield file.samplerate, block.T.mean(axis=0)

    return pieces()


def _by_ffmpeg(data: bytes) -> _Pieces | None:
    import av

    try:
        container = av.open(io.BytesIO(data), "r", container_options=_FFMPEG_OPTIONS, metadata_errors="ignore")
    except av.FFmpegError:
        return None
    _refuse_long((container.duration or 0) / av.time_base)

    def pieces() -> _Pieces:
        with container:
            floats = av.AudioResampler("fltp")
            for frame in container.decode(audio=0) if container.streams.audio else ():
                for each in floats.resample(frame):
                    yield each.sample_rate, each.to_ndarray().mean(axis=0)

    return pieces()


def _bounded(pieces: _Pieces) -> _Pieces:
    """A browser's recording does not state its length, so it is also counted as it comes."""
    seconds = 0.0
    for rate, samples in pieces:
        seconds += len(samples) / rate
        _refuse_long(round(seconds, 3))
        if not np.isfinite(samples).all():
            raise PlaygroundError("Some of its samples are not numbers. Export it again.")
        yield rate, samples


def _refuse_long(seconds: float) -> None:
    limits.refuse_above(seconds, limits.MAX_AUDIO_SECONDS, "seconds of audio")


def _resampled(samples: Samples, rate: int) -> Samples:
    if rate == RATE:
        return samples
    import librosa

    return librosa.resample(samples, orig_sr=rate, target_sr=RATE)
