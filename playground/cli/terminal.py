"""Writing to stdout and stderr: safely on a terminal, exactly to a file, and without failing on a closed pipe."""

import json
import os
import re
import sys
from typing import Any, TextIO

from playground.errors import PlaygroundError

_ESCAPES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(text: str, end: str = "\n") -> bool:
    """Print a result, and return False if its reader has just left, as `head` does.

    A terminal would obey escape codes in a prompt or a reply, so there they are spelt out.
    """
    return _write(sys.stdout, (_harmless(text) if sys.stdout.isatty() else text) + end)


def show_json(data: Any) -> None:
    """Print a result as one line of JSON."""
    show(json.dumps(data))


def tell(text: str, end: str = "\n") -> None:
    """Print anything that is not a result, on stderr."""
    _write(sys.stderr, _harmless(text) + end)


def _write(stream: TextIO, text: str) -> bool:
    """After a pipe closes the command goes on in silence, since its exit status must still be true."""
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python would fail again as it flushes at exit.
        if not isinstance(error, BrokenPipeError) and stream is not sys.stderr:
            raise PlaygroundError(f"The output cannot be written: {error.strerror}.") from error
        return False
    return True


def _harmless(text: str) -> str:
    return _ESCAPES.sub(lambda match: repr(match[0])[1:-1], text)
