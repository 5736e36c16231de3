"""The statistics, against scipy's."""

from random import Random

import pytest
from scipy import stats

from playground.experiments import ExperimentSummary, RunFigures
from playground.experiments.statistics import Count, compare, interval


def test_against_scipy():
    random = Random(0)
    for _ in range(50):
        runs = random.randrange(1, 30)
        first, second = Count(random.randint(0, runs), runs), Count(random.randint(0, runs), runs)
        assert interval(first) == pytest.approx(stats.binomtest(*first).proportion_ci(method="wilson"), abs=1e-9)
        table = [[each.passed, runs - each.passed] for each in (first, second)]
        assert compare([(first, second)])[1] == pytest.approx(stats.fisher_exact(table).pvalue)
        pairs = [(Count(1, 1), Count(0, 1))] * first.passed + [(Count(0, 1), Count(1, 1))] * (second.passed + 1)
        mcnemar = stats.binomtest(first.passed, len(pairs)).pvalue
        assert compare([*pairs, (Count(1, 1), Count(1, 1))])[1] == pytest.approx(mcnemar)


def summary(outcomes):
    found = ExperimentSummary()
    for each in outcomes:
        found.add(each)
    return found


def test_alike_variants_are_seldom_told_apart():
    random, alarms = Random(1), 0
    for _ in range(200):
        rates = [random.random() for _ in range(3)]
        outcomes = [
            RunFigures(row, name, random.random() < rate)
            for name in "abcd"
            for row, rate in enumerate(rates)
            for _ in range(8)
        ]
        alarms += any(each.real for each in summary(outcomes).differences)
    assert alarms <= 10


def test_greedy_samples_are_one_piece_of_evidence():
    def conclusions(greedy):
        return " ".join(summary(RunFigures(1, name, name == "b", greedy=greedy) for name in "ab" * 20).conclusions)

    assert "b passes more often than a" in conclusions(greedy=False)
    assert "may be chance" in conclusions(greedy=True) and "count as one" in conclusions(greedy=True)
