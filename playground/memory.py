"""Getting freed memory back from glibc, which keeps it for later. With another C library, these do nothing."""

import ctypes
import platform

_M_ARENA_MAX = -8
_ARENAS = 2
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def release() -> None:
    """Return what has been freed to the system."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def share_between_threads() -> None:
    """Let threads reuse what others have freed. Otherwise each one that decodes a large picture keeps that much."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, _ARENAS)
