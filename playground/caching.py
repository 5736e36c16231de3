"""The two kinds of cache that the package uses."""

import functools
import sys
import threading
from collections.abc import Hashable
from operator import itemgetter
from typing import TYPE_CHECKING, Generic, TypeVar

from cachetools import LRUCache

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """A thread-safe cache that drops the least recently used values once their sizes add up to `capacity`."""

    def __init__(self, capacity: int) -> None:
        self._entries: LRUCache[Hashable, tuple[Value, int]] = LRUCache(capacity, getsizeof=itemgetter(1))
        self._lock = threading.Lock()

    @property
    def is_full(self) -> bool:
        return self._entries.currsize >= self._entries.maxsize

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            try:
                return self._entries[key][0]
            except KeyError:
                return None

    def put(self, key: Hashable, value: Value, size: int = 1) -> Value:
        """Store `value`, unless it is larger than the whole cache, and return it."""
        if size <= self._entries.maxsize:
            with self._lock:
                self._entries[key] = value, size
        return value


if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property  # noqa: TID251
else:

    class cached_property(functools.cached_property):  # noqa: TID251
        """Python 3.12's `cached_property`. That of 3.11 has one lock for all instances: a slow one stalls the rest."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))
