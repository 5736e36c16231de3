"""A cache that is bounded by the size of what it holds, and safe to share between threads."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """Two generations: when the young one fills up, the old one is forgotten. A hit costs one dictionary look-up."""

    def __init__(self, capacity: int) -> None:
        self._half = capacity // 2
        self._young: dict[Hashable, tuple[Value, int]] = {}
        self._old: dict[Hashable, tuple[Value, int]] = {}
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        if entry := self._young.get(key):
            return entry[0]
        entry = self._old.get(key)
        return self.put(key, *entry) if entry else None

    def put(self, key: Hashable, value: Value, size: int = 1) -> Value:
        with self._lock:
            if self._size + size > self._half:
                self._old, self._young, self._size = self._young, {}, 0
            self._young[key] = value, size
            self._size += size
        return value
