"""Base64 data URLs, which is how a message part holds its file. A video's is too large to be copied about."""

import base64
import hashlib
import io
from typing import Any

_CHUNK = 3 << 20  # A multiple of 3, so that the base64 of consecutive chunks can be joined


def data_url(media_type: str, data: bytes | bytearray) -> str:
    """The bytes as a base64 data URL."""
    url = f"data:{media_type};base64,"
    for start in range(0, len(data), _CHUNK):
        url += base64.b64encode(data[start : start + _CHUNK]).decode()  # CPython grows it in place; `join` copies.
    return url


def data_of(url: str) -> bytes:
    """The bytes that a data URL holds."""
    return base64.b64decode(url[url.index(",") + 1 :])


def digest(text: str) -> str:
    """The SHA-256 of a data URL or another text, in hexadecimal."""
    total = hashlib.sha256()
    for start in range(0, len(text), _CHUNK):
        total.update(text[start : start + _CHUNK].encode())
    return total.hexdigest()


class DataUrlFile(io.RawIOBase):
    """The bytes of a data URL as a file that decodes only what is read. Its base64 must have no line breaks."""

    def __init__(self, url: str) -> None:
        self._url, self._payload = url, url.index(",") + 1
        self.size = (len(url) - self._payload) // 4 * 3 - url[-2:].count("=")
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self.size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        # Every 4 characters stand for 3 bytes.
        group, skipped = divmod(self._position, 3)
        start = self._payload + 4 * group
        text = self._url[start : start + 4 * ((skipped + len(buffer) + 2) // 3)]
        data = base64.b64decode(text, validate=True)[skipped : skipped + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
