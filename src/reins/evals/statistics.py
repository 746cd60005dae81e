"""Confidence intervals for solve rates.

The task is the unit: its repeats are not independent trials.
"""

import math
from collections.abc import Sequence

Z = 1.959964  # 95% of a normal distribution lies within this many deviations
Interval = tuple[float, float]


def rate_interval(rates: Sequence[float]) -> Interval:
    """Wilson's interval for the mean of the tasks' solve rates.

    With repeats it errs on the wide side, since nothing between 0 and 1 varies more than a coin.
    """
    n, mean = len(rates), sum(rates) / len(rates)
    centre = (mean + Z**2 / (2 * n)) / (1 + Z**2 / n)
    half = Z * math.sqrt(mean * (1 - mean) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return max(0.0, centre - half), min(1.0, centre + half)


def difference_interval(differences: Sequence[float]) -> Interval:
    """The interval for the mean of each task's change in solve rate, after Bonett and Price.

    One imagined gain and one imagined loss are added, so that a few tasks which happen to agree
    do not look like certainty.
    """
    padded = [*differences, 1.0, -1.0]
    mean = sum(padded) / len(padded)
    half = Z * math.sqrt(sum((each - mean) ** 2 for each in padded)) / len(padded)
    return max(-1.0, mean - half), min(1.0, mean + half)


def pass_at(k: int, runs: int, solved: int) -> float:
    """The chance that at least one of k runs, drawn from these, is solved."""
    return 1 - math.comb(runs - solved, k) / math.comb(runs, k)
