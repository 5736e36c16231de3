"""The runs that two long sequences share, in near linear time.

Short stretches that occur equally often on both sides anchor the alignment, as lines do in patience diff. The gaps
between anchors are aligned again with shorter stretches, and small gaps exactly.
"""

from bisect import bisect_left
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Symbols = NDArray[np.int64]

_WIDTHS = (12, 6, 3)
_SMALL = 100


class Match(NamedTuple):
    """A run of equal symbols: where it starts on each side, and its length."""

    left: int
    right: int
    length: int


def common_prefix(left: NDArray[Any], right: NDArray[Any]) -> int:
    """How many symbols the two sequences start with alike."""
    size = min(len(left), len(right))
    differs = left[:size] != right[:size]
    return int(differs.argmax()) if differs.any() else size


def shared(left: Symbols, right: Symbols) -> list[Match]:
    """The runs that both sequences have, in order, with neighbours joined."""
    runs: list[Match] = []
    for run in _shared(left, right, 0, 0, _WIDTHS):
        if runs and run.length:
            x, y = runs[-1].left + runs[-1].length, runs[-1].right + runs[-1].length
            # An insertion that could stand in several places is put in the last, as a cache would see it.
            if x == run.left or y == run.right:
                moved = common_prefix(left[x : x + run.length], right[y : y + run.length])
                runs[-1] = runs[-1]._replace(length=runs[-1].length + moved)
                run = Match(run.left + moved, run.right + moved, run.length - moved)
        if run.length:
            runs.append(run)
    return runs


def _shared(left: Symbols, right: Symbols, x: int, y: int, widths: tuple[int, ...]) -> Iterator[Match]:
    head = common_prefix(left, right)
    tail = common_prefix(left[head:][::-1], right[head:][::-1])
    yield Match(x, y, head)
    left, right, x, y = left[head : len(left) - tail], right[head : len(right) - tail], x + head, y + head
    if len(left) and len(right) and max(len(left), len(right)) <= _SMALL:
        for a, b, length in SequenceMatcher(None, left.tolist(), right.tolist(), autojunk=False).get_matching_blocks():
            yield Match(x + a, y + b, length)
    elif len(left) and len(right) and widths:
        i = j = 0
        for a, b, length in [*_anchors(left, right, widths[0]), (len(left), len(right), 0)]:
            yield from _shared(left[i:a], right[j:b], x + i, y + j, widths[1:])
            yield Match(x + a, y + b, length)
            i, j = a + length, b + length
    yield Match(x + len(left), y + len(right), tail)


def _anchors(left: Symbols, right: Symbols, width: int) -> list[tuple[int, int, int]]:
    if min(len(left), len(right)) < width:
        return []
    (left_order, left_keys, left_first, left_count), (right_order, right_keys, right_first, right_count) = (
        _grouped(_hashes(side, width)) for side in (left, right)
    )
    _, in_left, in_right = np.intersect1d(left_keys, right_keys, assume_unique=True, return_indices=True)
    if (even := left_count[in_left] == right_count[in_right]).any():
        in_left, in_right = in_left[even], in_right[even]
    # The nth occurrence on the left is paired with the nth on the right.
    counts = np.minimum(left_count[in_left], right_count[in_right])
    nth = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    a = left_order[np.repeat(left_first[in_left], counts) + nth]
    b = right_order[np.repeat(right_first[in_right], counts) + nth]
    order = np.argsort(a)
    order = order[left[a[order]] == right[b[order]]]  # So that a collision of hashes cannot make a false match
    if not len(order):
        return []
    order = order[_rising(b[order])]
    a, b = a[order], b[order]
    starts = np.flatnonzero(np.append(True, (np.diff(a) != 1) | (np.diff(b) != 1)))
    return list(zip(a[starts].tolist(), b[starts].tolist(), np.diff(starts, append=len(a)).tolist(), strict=True))


def _hashes(symbols: Symbols, width: int) -> Symbols:
    hashes = np.zeros(len(symbols) - width + 1, np.int64)
    for offset in range(width):
        hashes = hashes * 0x5851F42D4C957F2D + symbols[offset : offset + len(hashes)]
    return hashes


def _grouped(hashes: Symbols) -> tuple[Symbols, Symbols, Symbols, Symbols]:
    """The positions in order of hash, and for each distinct hash its value, first place in that order and count."""
    order = np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    first = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    return order, ordered[first], first, np.diff(first, append=len(order))


def _rising(values: Symbols) -> Symbols:
    """The indices of a longest rising subsequence."""
    if (np.diff(values) > 0).all():
        return np.arange(len(values))
    lowest: list[int] = []
    lengths = []
    for value in values.tolist():
        length = bisect_left(lowest, value)
        lowest[length : length + 1] = (value,)
        lengths.append(length)
    chosen, wanted = [], len(lowest) - 1
    for index in reversed(range(len(lengths))):
        if lengths[index] == wanted:
            chosen.append(index)
            wanted -= 1
    return np.array(chosen[::-1])
