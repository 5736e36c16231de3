"""Turning bytes into text, and refusing by name what is not text."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import IO, NamedTuple

from charset_normalizer import from_bytes

from playground.errors import PlaygroundError

CHUNK = 1 << 16
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}  # In order of preference
_MEDIA = "Attach it to a message."
_NOT_TEXT = {
    rb"%PDF-": "a PDF. Copy the text out of it.",
    rb"PK\x03\x04": "a ZIP archive, or a Word or Excel file. Unpack it, or save it as text.",
    rb"\xd0\xcf\x11\xe0|\{\\rtf": "a word processor's or a spreadsheet's file. Save it as plain text.",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "a compressed file. Unpack it.",
    rb"PAR1\x15": "a Parquet file. Here it must be exported as JSON Lines.",
    rb"ARROW1\x00|\xff{4}": "an Arrow file. Export it as Parquet or JSON Lines.",
    rb"GGUF.\x00|.{4}\x00{4}\{\"": "a model's weights. Choose it as the model.",
    rb"SQLite format 3\x00": "an SQLite database. Export its rows as JSON Lines.",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*|RIFF.{4}WEBP|BM.{4}\x00{4}": f"a picture. {_MEDIA}",
    rb"RIFF.{4}WAVE|ID3[\x02-\x04]|fLaC[\x00\x80]|OggS\x00|\x00.{3}ftyp|\x1aE\xdf\xa3": f"a media file. {_MEDIA}",
}


class NotTextError(PlaygroundError):
    """The input is not text. Whoever takes media too may try it as a picture or a clip."""

    may_be_media = True


class UnsupportedFileError(NotTextError):
    """The input is known to be neither text nor media, as a PDF is."""

    may_be_media = False


class Decoded(NamedTuple):
    """A file's text, which is decoded piece by piece as it is needed."""

    chunks: Iterator[str]
    encoding: str  # "UTF-8", "UTF-16" or "Windows-1252"


def first_bytes(file: IO[bytes]) -> bytes:
    """The start of a file, which stays unread."""
    if hasattr(file, "peek"):
        return bytes(file.peek(8)[:8])
    start = file.read(8)
    file.seek(-len(start), io.SEEK_CUR)
    return start


def decode(file: IO[bytes] | gzip.GzipFile) -> Decoded:
    """The start of the file decides its encoding. A bad byte further on is kept for its row to report."""
    head = bytearray(_read(file, 2 * CHUNK))
    while head[-1:] >= b"\x80" and len(head) < 8 * CHUNK and (more := _read(file, 2)):  # Not inside a character
        head += more
    for signature, name in _NOT_TEXT.items():
        if re.match(signature, head, re.DOTALL):
            raise (NotTextError if name.endswith(_MEDIA) else UnsupportedFileError)(f"This is {name}")
    # How plausible the text looks must not count: a prompt is full of odd signs.
    matches = from_bytes(head, cp_isolation=list(_ENCODINGS), threshold=float("inf"), preemptive_behaviour=False)
    match = min(matches, key=lambda each: list(_ENCODINGS).index(each.encoding), default=None)
    if match is None or "\0" in str(match):
        raise NotTextError("This is not text in UTF-8, UTF-16 or Windows-1252. If it is text, save it as UTF-8.")
    pieces = chain([bytes(head)], iter(lambda: _read(file, CHUNK), b""))
    codec = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    return Decoded(_chunks(pieces, codec), _ENCODINGS[match.encoding])


def _read(file: IO[bytes] | gzip.GzipFile, size: int) -> bytes:
    try:
        return file.read(size)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise PlaygroundError(f"The gzip file is damaged or cut short. {error}") from error


def _chunks(pieces: Iterator[bytes], codec: str) -> Iterator[str]:
    try:
        yield from codecs.iterdecode(pieces, codec, "surrogateescape")
    except UnicodeError as error:
        raise PlaygroundError("The text is damaged or cut short in the middle of a character.") from error
