"""Taking out of a file what its sender cannot see: where, when and by whom it was made.

A stored file travels in links and exports. Nothing is encoded anew here, so its pixels and samples stay the same.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from PIL import ExifTags, Image

from playground.limits import MAX_VIDEO_FRAMES, refuse_above

# In compressed data, FF is followed by 00 or by a restart marker. Any other byte begins a segment.
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_END_OF_IMAGE, _JFIF, _EXIF, _ADOBE = 0xD9, 0xE0, 0xE1, 0xEE

_TAG_BOXES = (b"udta", b"meta", b"uuid", b"sefd")  # `uuid` holds XMP, and `sefd` is Samsung's.
_PARENT_BOXES = (b"moov", b"trak", b"mdia")
_DATED_BOXES = (b"mvhd", b"tkhd", b"mdhd")

_MATROSKA = b"\x1a\x45\xdf\xa3"
_PARENT_ELEMENTS = (0x18538067, 0x1549A966)  # Segment and Info
# Tags, Attachments, Chapters, Title, DateUTC, and the checksum that would cover the last two
_TAG_ELEMENTS = (0x1254C367, 0x1941A469, 0x1043A770, 0x7BA9, 0x4461, 0xBF)
_VOID = b"\xec"


class Blank(NamedTuple):
    """A stretch of a file that is overwritten with `head`, and with zeros after that."""

    start: int
    end: int
    head: bytes = b""


def plain_jpeg(data: bytes, orientation: int) -> bytes:
    """The file with only what a decoder needs. Comments, thumbnails and whatever follows the picture go too."""
    kept, position = [data[:2]], 2
    if orientation != 1:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        kept.append(_jpeg_segment(_EXIF, exif.tobytes()))
    while (marker := _JPEG_MARKER.search(data, position)) and marker[0][1] != _END_OF_IMAGE:
        kind, start = marker[0][1], marker.end()
        end = start + int.from_bytes(data[start : start + 2])
        body = data[start + 2 : end]
        kept.append(data[position : marker.start()])
        # Two of the applications' segments say which colour space the picture is in.
        if kind == _JFIF and body.startswith(b"JFIF\0"):
            kept.insert(1, _jpeg_segment(kind, body[:12] + bytes(2)))  # A thumbnail of 0 × 0
        elif kind < _JFIF or (kind == _ADOBE and body.startswith(b"Adobe")):
            kept.append(_jpeg_segment(kind, body))
        position = end
    return b"".join([*kept, data[position : marker.end() if marker else None]])


def plain_png(data: bytes) -> bytes:
    """The file of an opaque RGB or grey picture, with only the chunks that hold it."""
    kept, position, kind = [data[:8]], 8, b""
    while position < len(data) and kind != b"IEND":
        end, kind = position + 12 + int.from_bytes(data[position : position + 4]), data[position + 4 : position + 8]
        if kind in (b"IHDR", b"IDAT", b"IEND"):
            kept.append(data[position:end])
        position = end
    return b"".join(kept)


def video_tags(data: bytes) -> list[Blank]:
    """Where the tags and dates of an MP4, MOV, WebM or Matroska file are. Blanking them moves no other byte."""
    pieces = _matroska_elements(data) if data.startswith(_MATROSKA) else _mp4_boxes(data)
    blanks = []
    for number, blank in enumerate(pieces):
        refuse_above(number, MAX_VIDEO_FRAMES, "pieces in the video's file")
        if blank:
            blanks.append(blank)
    return blanks


def blanked(data: bytes, blanks: list[Blank]) -> bytearray:
    """A copy of the file with these stretches overwritten."""
    result = bytearray(data)
    for start, end, head in blanks:
        result[start:end] = head.ljust(end - start, b"\0")
    return result


def _jpeg_segment(kind: int, body: bytes) -> bytes:
    return bytes([0xFF, kind]) + (len(body) + 2).to_bytes(2) + body


def _mp4_boxes(data: bytes) -> Iterator[Blank | None]:
    """For each box, what is to be blanked of it. A box of tags becomes a `free` one, which readers skip."""
    position = 0
    while position + 8 < len(data):
        size, kind, body = (
            int.from_bytes(data[position : position + 4]),
            data[position + 4 : position + 8],
            position + 8,
        )
        if size == 1:  # The size follows, in 64 bits.
            size, body = int.from_bytes(data[body : body + 8]), body + 8
        end = min(position + size, len(data)) if size else len(data)
        if end < body:
            return
        if kind in _TAG_BOXES:
            yield Blank(position + 4, end, b"free" + data[position + 8 : body])
        elif kind in _DATED_BOXES and end - body >= 20:
            yield Blank(body + 4, body + (20 if data[body] else 12))  # Two dates, of 64 bits each in version 1
        else:
            yield None
        position = body if kind in _PARENT_BOXES else end


def _matroska_elements(data: bytes) -> Iterator[Blank | None]:
    """For each element, what is to be blanked of it. An element of tags becomes a Void, which readers skip."""
    position = 0
    while position < len(data):
        # An ID and a size each say how long they are by their leading zeros.
        after_id = position + 9 - data[position].bit_length()
        if after_id >= len(data):
            return
        width = 9 - data[after_id].bit_length()
        body, unknown = after_id + width, (1 << 7 * width) - 1  # A browser's recording leaves sizes unknown.
        kind, size = int.from_bytes(data[position:after_id]), int.from_bytes(data[after_id:body]) & unknown
        end = body if kind in _PARENT_ELEMENTS or size == unknown else min(body + size, len(data))
        yield Blank(position, end, _void(end - position)) if kind in _TAG_ELEMENTS and end <= len(data) else None
        position = end


def _void(length: int) -> bytes:
    """The head of a Void element that takes `length` bytes in all."""
    width = min(length - 1, 8)
    return _VOID + (1 << 7 * width | length - 1 - width).to_bytes(width)
