"""The cache that the whole package uses."""

import threading
from collections.abc import Hashable
from operator import itemgetter
from typing import Generic, TypeVar

from cachetools import LRUCache

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """A thread-safe cache that drops the least recently used values once their sizes add up to `capacity`."""

    def __init__(self, capacity: int) -> None:
        self._entries: LRUCache[Hashable, tuple[Value, int]] = LRUCache(capacity, getsizeof=itemgetter(1))
        self._lock = threading.Lock()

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
