"""One request with its response, and the line that it takes in a recording."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
from pydantic_core import from_json

from playground.errors import PlaygroundError
from playground.reading import Row
from playground.reading.opened import ConversionLog
from playground.reading.privacy import without_credentials
from playground.traffic.metadata import Metadata

# What the model reads stays whole, even a tool's parameter that is called "password".
_PROMPT_KEYS = ("messages", "input", "prompt", "system", "instructions", "tools", "functions")
_SCHEMA_KEYS = ("response_format", "format", "text", "json_schema", "output_config")
_LINE_START = b'{"request"'


@dataclass(kw_only=True)
class Body:
    """The bytes of a request or a response as they travelled."""

    content: bytearray = field(default_factory=bytearray)
    encoding: str = "identity"  # Its Content-Encoding

    def text(self) -> str:
        """The bytes, decompressed and read as UTF-8."""
        try:
            headers = {"content-encoding": self.encoding}
            return httpx.Response(200, headers=headers, content=bytes(self.content)).text
        except httpx.DecodingError:
            return ""


@dataclass(kw_only=True)
class Exchange:
    """A request and its response. It holds no header and no query, since those are where credentials travel."""

    path: str
    request: Body
    response: Body = field(default_factory=Body)
    metadata: Metadata = field(default_factory=Metadata)


def request_data(exchange: Exchange) -> Any:
    """The request's JSON without any credentials in it, or its text if it is not JSON."""
    data = _parsed(exchange.request.text())
    if not isinstance(data, dict):
        return data
    log = ConversionLog()
    settings = {key: value for key, value in data.items() if key not in (*_PROMPT_KEYS, *_SCHEMA_KEYS)}
    kept = without_credentials(settings, log)
    if isinstance(tools := data.get("tools"), list):  # A remote tool comes with the key for its own server.
        kept["tools"] = [without_credentials(each, log) if _is_remote(each) else each for each in tools]
    return {key: kept.get(key, value) for key, value in data.items() if key in kept or key not in settings}


def _is_remote(tool: Any) -> bool:
    return isinstance(tool, dict) and tool.get("type") == "mcp"


def line_of(exchange: Exchange, request: Any) -> bytes:
    """The exchange as one line of JSON, with `request` from `request_data`. A streamed response stays a text."""
    row = {
        "request": request,
        "response": _parsed(exchange.response.text()) or None,
        "path": exchange.path,
        "metadata": exchange.metadata.model_dump(exclude_defaults=True),
    }
    return json.dumps(row, ensure_ascii=False).encode() + b"\n"


def row_of(number: int, line: bytes) -> Row:
    """A line as the reader would give it from a file."""
    return Row(number=number, text=line.decode(), collection="recording")


def _parsed(text: str) -> Any:
    try:  # Unlike Python's parser, pydantic's refuses deep nesting, and text that could not be written as UTF-8.
        return from_json(text)
    except ValueError:
        return text


def prepare(path: Path) -> None:
    """Make the file if there is none, and refuse one that cannot be written or that holds something else."""
    append(path, b"")
    with path.open("rb") as file:
        if not _LINE_START.startswith(file.read(len(_LINE_START))):
            raise PlaygroundError(f"{path} is not a recording, so nothing is added to it. Name another file.")


def append(path: Path, line: bytes) -> None:
    """Add a line, and return once it is on the disk. Only its owner can read a new file."""
    try:
        with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            if line and file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # A crash cut the last line short, which must not spoil this one.
                    line = b"\n" + line
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise PlaygroundError(f"{path} cannot be written: {error.strerror}.") from error
