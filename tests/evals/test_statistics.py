import random
from itertools import combinations
from statistics import fmean

import pytest

from reins.evals.statistics import difference_interval, pass_at, rate_interval


def test_wilsons_interval_has_its_known_values():
    assert rate_interval([1] * 8 + [0] * 2) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert rate_interval([0] * 20) == pytest.approx((0, 0.1611), abs=1e-4)


@pytest.mark.parametrize("k", [1, 2, 5])
def test_pass_at_k_is_the_share_of_draws_with_a_solved_run(k):
    draws = combinations([True, True, False, False, False, False], k)
    assert pass_at(k, 6, 2) == pytest.approx(fmean(map(any, draws)))


@pytest.mark.parametrize(("tasks", "repeats"), [(5, 1), (20, 1), (20, 5)])
def test_intervals_cover_the_truth_when_tasks_differ_in_difficulty(tasks, repeats):
    chance, rates, differences = random.Random(0), [], []

    def observed(rate):
        return fmean(chance.random() < rate for _ in range(repeats))

    for _ in range(1_000):
        ease = [chance.choice([0.05, 0.95]) for _ in range(tasks)]
        a, b = [observed(p) for p in ease], [observed(0.8 * p) for p in ease]
        low, high = rate_interval(a)
        rates.append(low <= 0.5 <= high)
        low, high = difference_interval(
            [after - before for before, after in zip(a, b, strict=True)]
        )
        differences.append(low <= -0.1 <= high)
    assert fmean(rates) >= 0.92 and fmean(differences) >= 0.92
