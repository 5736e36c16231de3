"""Pictures, clips and videos. Each kind of media has one handler, which decodes, counts, previews and exports it.

Only the bytes that are given are ever read: no path is opened, and no URL is fetched.
"""

from collections.abc import Mapping
from typing import Any

from playground.caching import Cache
from playground.conversation.document import Media, MediaKind
from playground.conversation.media.audio import AudioHandler, AudioPreview, trim
from playground.conversation.media.data_urls import data_url
from playground.conversation.media.handler import CACHE_BYTES, MediaHandler, ModelInfo, decoding
from playground.conversation.media.image import ImageHandler, ImagePreview
from playground.conversation.media.video import VideoHandler, sound_of
from playground.errors import LimitError, PlaygroundError
from playground.limits import MAX_FILE_BYTES, MEDIA_LIMITS, MediaLimits, refuse_above

__all__ = [
    "HANDLERS",
    "AudioHandler",
    "AudioPreview",
    "ImageHandler",
    "ImagePreview",
    "MediaHandler",
    "ModelInfo",
    "VideoHandler",
    "attach",
    "check_limits",
    "data_url",
    "handlers_for",
    "sound_of",
    "trim",
]

# In the order in which they are offered a file. Video comes before audio, which would take its sound.
HANDLERS: Mapping[MediaKind, type[MediaHandler[Any]]] = {
    each.kind: each for each in (ImageHandler, VideoHandler, AudioHandler)
}


def attach(data: bytes, name: str, limits: MediaLimits = MEDIA_LIMITS, *, prefer: MediaKind = "image") -> list[Media]:
    """Turn a file into message parts, stored so that transformers reads the same pixels and samples as we do.

    The content decides the kind, but for a video with `prefer="audio"`, of which only the sound is taken. A picture
    or a video gives one part, and a clip one for every 30 seconds.
    """
    with decoding(name):
        refuse_above(len(data), MAX_FILE_BYTES, "bytes")
        for handler in sorted(HANDLERS.values(), key=lambda each: each.kind != prefer):
            if parts := handler.parts_of(data, name, limits):
                return parts
        kinds = " nor ".join(handler.file_types for handler in HANDLERS.values())
        raise PlaygroundError(f"It is neither {kinds}, or it is damaged.")


def check_limits(media: Media, limits: MediaLimits) -> None:
    """Refuse a part that is past `limits` and did not come from `attach`. Rendering reports whatever else is wrong."""
    try:
        HANDLERS[media.type].read(media, limits)
    except PlaygroundError as error:
        if isinstance(error, LimitError):
            raise


def handlers_for(model: ModelInfo) -> dict[MediaKind, MediaHandler[Any]]:
    """One model's handlers, which share a cache of decoded files, tensors and previews."""
    cache: Cache[Any] = Cache(CACHE_BYTES)
    return {kind: handler(model, cache) for kind, handler in HANDLERS.items()}
