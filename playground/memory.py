"""Tuning of Python's garbage collector, and of glibc, which keeps freed memory for later."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_ARENA_MAX = -8
_ARENAS = 2
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@contextmanager
def importing() -> Iterator[None]:
    """Pause the collector, and have it skip from then on all that exists. Imports make many objects and no garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def release() -> None:
    """Return what has been freed to the system."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def share_between_threads() -> None:
    """Let threads reuse what others have freed. Otherwise each one that decodes a large picture keeps that much."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, _ARENAS)
