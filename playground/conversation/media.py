"""Files to media parts, and media parts to pixels and samples. Only the bytes that are given are ever read."""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from PIL.Image import Image

from playground import limits
from playground.caching import Cache
from playground.conversation import audio, images
from playground.conversation.document import Media, MediaKind
from playground.errors import PlaygroundError

_KINDS: dict[MediaKind, str] = {
    "image": "a JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or HEIC picture",
    "audio": "a WAV, MP3, FLAC, OGG, Opus, M4A or WebM clip",
}


@dataclass(frozen=True, kw_only=True)
class Facts:
    """All that counting tokens needs."""

    digest: str
    size: tuple[int, int] = (0, 0)  # Of a picture: width and height, upright
    length: int = 0  # Of a clip: samples at 16 kHz


# In bytes, the URL included. Facts are apart so that they outlive the pixels.
_FACTS: Cache[Facts] = Cache(capacity=2 * limits.MAX_FILE_BYTES)
_DECODED: Cache[Image | audio.Samples] = Cache(capacity=600_000_000)
_FAULTS: Cache[str] = Cache(capacity=2 * limits.MAX_FILE_BYTES)  # A damaged file is not decoded per key press either.


def attach(data: bytes, name: str) -> list[Media]:
    """A picture, or a clip in pieces of up to 30 s, stored so that transformers reads the same pixels and samples."""
    with _reading(name):
        limits.refuse_above(len(data), limits.MAX_FILE_BYTES, "bytes")
        if image := images.identify(data):
            decoded = images.decode(image)
            media_type = images.portable_type(image, data)
            url = data_url(media_type, data) if media_type else data_url("image/png", images.png(decoded))
            frames = images.frames(image)
            name += f" (first of {frames} frames)" if frames > 1 else ""
            media = Media(type="image", url=url, name=name)
            _remember(media, decoded)
            return [media]
        if (sound := audio.decode(data)) is None:
            raise PlaygroundError(f"It is damaged, or it is neither {_KINDS['image']} nor {_KINDS['audio']}.")
    return _clips(sound, name)


def trim(media: Media, start_seconds: float, end_seconds: float) -> Media:
    sound = samples(media)
    seconds = len(sound) / audio.RATE
    start, end = (round(min(seconds, max(0, each)) * audio.RATE) for each in (start_seconds, end_seconds))
    if start >= end:
        raise PlaygroundError(
            f"Nothing of {label(media)} lies between {start_seconds:g} s and {end_seconds:g} s. "
            f"Choose a start before the end, within its {seconds:g} s."
        )
    if end - start == len(sound):
        return media
    return _clip(sound[start:end], f"{label(media)} (trimmed to {_range(start, end)})")


def facts(media: Media) -> Facts:
    return _FACTS.get((media.type, media.url)) or _remember(media, _decoded(media))


def pixels(media: Media) -> Image:
    if not isinstance(decoded := _decoded(media), Image):
        raise PlaygroundError(f"{label(media)} is a clip, not a picture.")
    return decoded


def samples(media: Media) -> audio.Samples:
    if isinstance(decoded := _decoded(media), Image):
        raise PlaygroundError(f"{label(media)} is a picture, not a clip.")
    return decoded


def label(media: Media) -> str:
    return media.name or f"The {media.type}"


def data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _clips(sound: audio.Samples, name: str) -> list[Media]:
    ranges = audio.split(sound)
    if len(ranges) == 1:
        return [_clip(sound, name)]
    return [
        _clip(sound[start:end], f"{name} (part {number} of {len(ranges)}, {_range(start, end)})")
        for number, (start, end) in enumerate(ranges, 1)
    ]


def _clip(sound: audio.Samples, name: str) -> Media:
    media = Media(type="audio", url=data_url("audio/wav", audio.wav(sound)), name=name)
    _remember(media, sound.copy())  # A slice would keep the whole recording alive.
    return media


def _range(start: int, end: int) -> str:
    return f"{round(start / audio.RATE, 2):g}–{round(end / audio.RATE, 2):g} s"


def _decoded(media: Media) -> Image | audio.Samples:
    key = media.type, media.url
    if (decoded := _DECODED.get(key)) is None:
        with _reading(label(media)):
            if fault := _FAULTS.get(key):
                raise PlaygroundError(fault)
            try:
                decoded = _decode(media)
            except Exception as error:
                _FAULTS.put(key, _fault(error), len(media.url or ""))
                raise
        _remember(media, decoded)
    return decoded


def _decode(media: Media) -> Image | audio.Samples:
    header, _, payload = (media.url or "").partition(",")
    if not (header.startswith("data:") and header.endswith(";base64")):
        cause = "Its url is not a base64 data URL, and nothing is fetched" if media.url else "The part holds no data"
        raise PlaygroundError(f"{cause}. Attach the file, or remove the part.")
    limits.refuse_above(len(payload) * 3 // 4, limits.MAX_FILE_BYTES, "bytes")
    data = base64.b64decode(payload)
    if media.type == "image" and (image := images.identify(data)):
        return images.decode(image)
    if media.type == "audio" and (sound := audio.decode(data)) is not None:
        return sound
    raise PlaygroundError(f"It is damaged, or it is not {_KINDS[media.type]}.")


def _remember(media: Media, decoded: Image | audio.Samples) -> Facts:
    url = media.url or ""
    digest = hashlib.sha256(url.encode()).hexdigest()[:16]
    if isinstance(decoded, Image):
        known, weight = Facts(digest=digest, size=decoded.size), 4 * decoded.width * decoded.height
    else:
        known, weight = Facts(digest=digest, length=len(decoded)), decoded.nbytes
    _DECODED.put((media.type, url), decoded, weight + len(url))
    return _FACTS.put((media.type, url), known, len(url))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Decoders raise anything from SyntaxError to EOFError.
        raise PlaygroundError(f"{name} cannot be read. {_fault(error)}") from error


def _fault(error: Exception) -> str:
    return str(error) if isinstance(error, PlaygroundError) else f"It is damaged ({error}). Export it again."
