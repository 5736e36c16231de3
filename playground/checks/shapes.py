"""Which rows of a JSON file `load_dataset` has to see early, since it learns all types from the file's start."""

from collections.abc import Iterator, Sequence
from types import NoneType
from typing import Any

from playground.checks.loading import ADVICE, is_date
from playground.checks.registry import Code, RawFinding
from playground.reading import Row

LEARNED_BYTES = 10 << 20  # Its default `chunksize`. A later row with a new column, key or type stops it.
_BATCH = 500  # Rows that are in memory as objects at once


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

    def misfit(self, value: Any) -> list[str] | None:
        """The keys that lead to a part of `value` which cannot be cast to this shape. None if all of it can."""
        if value is None or self._takes_anything:
            return None
        if not isinstance(value, dict | list):
            is_number = isinstance(value, int) and float in self._types
            is_same = type(value) in self._types and (not isinstance(value, str) or self._has_text or is_date(value))
            return None if self._has_text or is_number or is_same else []
        if type(value) not in self._types:
            return []
        for key, held in value.items() if isinstance(value, dict) else ((None, each) for each in value):
            if (path := self._inner[key].misfit(held) if key in self._inner else []) is not None:
                return path if key is None else [key, *path]
        return None


class LateRowChecker:
    """Follows the rows of JSON Lines, to find one that does not fit what `load_dataset` learns from the first."""

    def __init__(self) -> None:
        self._early: list[str] = []  # Parsed only if a later row comes, which spares small files the work
        self._size, self._shape = 0, Shape(is_row=True)

    def check(self, row: Row) -> Iterator[RawFinding]:
        """What is wrong with the next row of the file. An array is loaded whole, and a table has its types."""
        if not row.text or row.in_array:
            return
        if self._size <= LEARNED_BYTES:
            self._early.append(row.text)
            self._size += len(row.text.encode(errors="replace")) + len("\r\n")
            return
        while self._early:
            self._shape.add(
                [
                    each
                    for text in self._early[-_BATCH:]
                    if isinstance(each := Row(number=1, text=text).original(), dict)
                ]
            )
            del self._early[-_BATCH:]
        if path := self._shape.misfit(row.original()):
            detail = f"Row {row.number:,} has a `{'.'.join(path)}` unlike any in the file's first 10 MB. "
            yield RawFinding(Code.TRAINER_COLUMN, f"{detail}`load_dataset` can fail on that, or change it.{ADVICE}")
