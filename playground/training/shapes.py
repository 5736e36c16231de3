"""Which rows of a JSON file `load_dataset` has to see early, since it learns all types from the file's start."""

from collections.abc import Sequence
from types import NoneType
from typing import Any

from playground.checks.loading import is_date

LEARNED_BYTES = 10 << 20  # Its default `chunksize`. A later row with a new column, key or type stops it.


class Shape:
    """What has stood at one place in the rows so far: in a column, under a key, or in a list."""

    def __init__(self, *, is_row: bool = False) -> None:
        self._is_row = is_row
        self._types: set[type] = set()
        self._has_text = False  # Other than dates, which get a type of their own
        self._key_sets: set[frozenset[str]] = set()
        self._inner: dict[str | None, Shape] = {}  # By key. A list's items are under None.

    @property
    def _takes_anything(self) -> bool:
        """Where objects differ in their keys, or stand beside other values, `load_dataset` keeps each as JSON."""
        is_mixed = len(self._types) > 1 and not self._types.isdisjoint((dict, list))
        return not self._is_row and (is_mixed or len(self._key_sets) > 1)

    @property
    def _variety(self) -> int:
        return len(self._types) + self._has_text + len(self._key_sets) + len(self._inner)

    def add(self, values: Sequence[Any]) -> bool:
        """Take these values into account, and tell whether they show anything new."""
        if self._takes_anything:
            return False
        before, types = self._variety, set(map(type, values)) - {NoneType}
        self._types |= types
        if str in types and not self._has_text:
            self._has_text = any(isinstance(each, str) and not is_date(each) for each in values)
        inner: dict[str | None, list[Any]] = {}
        for each in () if types.isdisjoint((dict, list)) else values:
            if isinstance(each, list):
                inner.setdefault(None, []).extend(each)
            elif isinstance(each, dict):
                self._key_sets |= set() if self._is_row else {frozenset(each)}
                for key, value in each.items():
                    inner.setdefault(key, []).append(value)
        self._inner |= {key: Shape() for key in inner.keys() - self._inner.keys()}
        news = [self._inner[key].add(held) for key, held in inner.items()]
        return any(news) or self._variety > before
