"""How sure a pass rate is, and whether two of them differ by more than chance."""

from collections.abc import Iterable
from math import comb, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

LEVEL = 0.05  # How often chance alone may pass for a difference


class Count(NamedTuple):
    """How many runs passed, out of how many."""

    passed: int
    runs: int


def interval(count: Count) -> tuple[float, float]:
    """The 95% Wilson interval of a pass rate."""
    passed, runs = count
    z = NormalDist().inv_cdf(1 - LEVEL / 2)
    centre, spread = passed + z * z / 2, z * sqrt(passed * (runs - passed) / runs + z * z / 4)
    return max((centre - spread) / (runs + z * z), 0), min((centre + spread) / (runs + z * z), 1)


def compare(questions: Iterable[tuple[Count, Count]]) -> tuple[float, float]:
    """How many more passes the first variant has than chance would give it, and the two-sided p-value of that.

    It takes both variants' counts on each question. If they were alike, a question's passes would fall on either
    one's runs at random. This is Fisher's exact test for one question, and McNemar's for one run of each.
    """
    chances, seen, surplus = np.ones(1), 0, 0.0
    for first, second in questions:
        passed, runs = first.passed + second.passed, first.runs + second.runs
        if 0 < passed < runs:
            total = comb(runs, passed)
            ways = [comb(first.runs, n) * comb(second.runs, passed - n) for n in range(min(passed, first.runs) + 1)]
            chances = np.convolve(chances, [each / total for each in ways])
            seen += first.passed
            surplus += first.passed - passed * first.runs / runs
    return surplus, min(1.0, 2 * float(min(chances[: seen + 1].sum(), chances[seen:].sum())))
