"""A message's content: its texts and media. No URL is fetched, and a path is read only from a folder."""

import base64
import os
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from playground import limits
from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.limits import MEDIA_LIMITS, MediaLimits
from playground.reading import privacy, values
from playground.reading.fields import keep_unknown
from playground.reading.opened import ConversionLog
from playground.reading.values import error_at, expect, take

_TEXT_TYPES = ("text", "input_text", "output_text")
_MEDIA_TYPES = {
    **dict.fromkeys(("image", "image_url", "input_image"), "image"),
    **dict.fromkeys(("audio", "input_audio", "audio_url"), "audio"),
    **dict.fromkeys(("video", "video_url", "input_video"), "video"),
}
_SERVER_TYPES = ("audio_url", "video_url", "input_video")  # Not OpenAI's, but servers take them.
_SOURCE_KEYS = ("url", "path", "base64", *_MEDIA_TYPES, "source")
_ABOUT_THE_FILE = ("type", "name", "format", "mime_type", "media_type")
_KNOWN = ("text", "url", *_ABOUT_THE_FILE)
_OPTIONS = {"video": ("start", "end", "num_frames", "max_soft_tokens", "grey_frames")}


class MediaAccess(NamedTuple):
    """Where the paths of media are read from, if anywhere, and how large a file may be."""

    folder: Path | None = None
    limits: MediaLimits = MEDIA_LIMITS
    must_exist: bool = True  # In a dataset a missing file is a finding, so that the rest of its row is still checked.


def is_part(value: Any) -> bool:
    """Whether a value is a part of a message's content, and not a tool's data."""
    return isinstance(value, dict) and value.get("type") in (*_TEXT_TYPES, *_MEDIA_TYPES)


def content(value: Any, report: ConversionLog, index: int, media: MediaAccess) -> str | list[Json]:
    """The content of the message at `index`, as a text or as parts whose media is in data URLs."""
    if isinstance(value, str):
        return value
    place = f"message {index + 1}"
    if isinstance(value, int | float):
        report.warn("content-not-text", "The content was read as text.", "The template would leave it out.", place)
        return values.shown(value)
    if is_part(value):
        report.warn("content-not-a-list", "The one part was put in a list.", "The template fails on it.", place)
        value = [value]
    if not isinstance(value, list):
        raise error_at(f"{place}, content", f"expected text or a list of parts, but got {values.shown(value)}.")
    if any(isinstance(one, str) and isinstance(other, str) for one, other in pairwise(value)):
        said = "The content is a list of texts, and the prompt would join them with nothing between. Make it one text."
        report.loss("text-list", said, place)
    parts = []
    for n, old in enumerate(value):
        path = f"messages[{index}].content[{n}]"
        for new in _parts(old, report, f"{place}, part {n + 1}", path, media):
            parts.append(keep_unknown(new, (*_KNOWN, *_OPTIONS.get(new["type"], ())), path, report))
    return parts


def _parts(value: Any, report: ConversionLog, place: str, path: str, media: MediaAccess) -> list[Json]:
    part = {"text": value} if isinstance(value, str) else values.record(value, place)
    written = part.pop("type", None)
    kind = expect(written or next((key for key in ("text", *_MEDIA_TYPES) if key in part), None), str, f"{place}, type")
    kind = kind.lower()
    if kind == "refusal":  # OpenAI's word for an answer that declines
        refusal = expect(part.pop("refusal", None), str, f"{place}, refusal")
        return [part | {"type": "text", "text": refusal}]
    if kind not in (*_TEXT_TYPES, *_MEDIA_TYPES):
        message = f"A part of type {values.shown(kind)} was left out: only text, images, audio and video are read."
        report.loss("part-left-out", message, place)
        return []
    plain = _MEDIA_TYPES.get(kind, "text")
    if written in ("image_url", "input_audio") or (written in _SERVER_TYPES and report.for_server):
        report.note("openai-media", f"`{written}` was read as a part of type `{plain}`.", place)
    elif written != plain:
        report.warn("part-type", f'Read as a part of type "{plain}".', "The template would skip it or fail.", place)
    if plain == "text":
        return [part | {"type": "text", "text": expect(part.get("text", ""), str, f"{place}, text")}]
    return _media(part | {"type": plain}, report, place, path, media)


def _media(part: Json, report: ConversionLog, place: str, path: str, media: MediaAccess) -> list[Json]:
    encoded = "base64" in part
    key = next((key for key in _SOURCE_KEYS if key in part), None)
    source = take(part, *_SOURCE_KEYS)
    if isinstance(source, dict):
        encoded, nested = "data" in source, values.record(source, place)
        source = take(nested, "data", "url", "path")
        keep_unknown(nested, _ABOUT_THE_FILE, f"{path}.{key}", report)
    if not source:
        return [part]
    if part["type"] == "video" and isinstance(source, list):
        report.loss("part-left-out", "A video given as a list of frames was left out. Give its file.", place)
        return []
    source = expect(source, str, f"{place}, source")
    name = expect(part.get("name", ""), str, f"{place}, name")
    if source.startswith(("http://", "https://", "gs://", "s3://")):
        report.note("url-not-fetched", "URLs are never fetched. Attach the file to count its tokens.", place)
        return [{"name": privacy.public_address(source)} | part]
    if encoded or source.startswith("data:"):
        data = _decoded(source, place)
    elif media.folder is None:
        report.note("path-not-read", "Paths are not read here. Attach the file to count its tokens.", place)
        return [{"name": source} | part]
    elif media.must_exist or os.path.isfile(media.folder / source.removeprefix("file://")):  # noqa: PTH113  It never raises.
        data, name = _file(media.folder / source.removeprefix("file://"), place), name or Path(source).name
    else:
        report.note("file-not-found", f"There is no file at {source[:200]}. Paths are relative to the dataset.", place)
        return [{"name": source} | part]
    # Its decoders are slow to import, and text needs none.
    from playground.conversation.media import attach

    try:
        attached = attach(data, name or f"the {part['type']}", media.limits, prefer=part["type"])
    except PlaygroundError as error:
        raise type(error)(str(error_at(place, str(error)))) from error
    if attached[0].type != part["type"]:
        raise error_at(place, f"the part's type is {part['type']}, but its file is {attached[0].type}.")
    if attached[0].type == "video":
        report.note("sound-left-out", "The model gets a video's frames and none of its sound.", place)
    if len(attached) == 1:
        return [part | {"url": attached[0].url, "name": attached[0].name if name else None}]
    message = f"The clip was split into {len(attached)}, because the model hears 30 seconds at a time."
    report.warn("clip-split", message, "transformers would keep only the first 30 seconds.", place)
    return [part | each.plain() for each in attached]


def _decoded(source: str, place: str) -> bytes:
    text = source.partition(",")[2] if source.startswith("data:") else source
    try:
        return base64.b64decode("".join(text.split()) + "==", altchars=b"-_")
    except ValueError as error:
        raise error_at(place, "its data is not valid base64. A log may have cut it short.") from error


def _file(path: Path, place: str) -> bytes:
    try:
        if not path.is_file():
            raise error_at(place, f"there is no file at {path}. Paths are relative to the conversation's file.")
        limits.refuse_above(path.stat().st_size, limits.MAX_FILE_BYTES, f"bytes in {path.name}")
        return path.read_bytes()
    except OSError as error:
        raise error_at(place, f"its file cannot be read: {error.strerror}.") from error
