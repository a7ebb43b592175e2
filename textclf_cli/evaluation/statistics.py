"""Exact binomial tests, and the intervals and effect sizes that go with them."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from textclf_cli.core.arrays import Array

Z_95 = 1.959964
ROUNDING = 1e-9  # p-values that differ by a smaller share than this are equal


def binomial_cdf(count: int, trials: int, chance: float) -> float:
    """The probability of `count` successes or fewer."""
    if count >= trials:
        return 1.0
    return min(float(_binomial_chances(count, trials, chance).sum()), 1)


def _binomial_chances(count: int, trials: int, chance: float) -> Array:
    """The probability of each number of successes from 0 to `count`."""
    steps = np.arange(1, count + 1)
    ratios = np.log((trials - steps + 1) / steps) + math.log(chance / (1 - chance))
    logs = trials * math.log1p(-chance) + np.concatenate([[0], np.cumsum(ratios)])
    return np.asarray(np.exp(logs))


def rise_p_value(before: int, rows_before: int, now: int, rows_now: int) -> float:
    """The chance of so high a rate now, if nothing had changed."""
    return binomial_cdf(before, before + now, rows_before / (rows_before + rows_now))


def effect_size(before: float, now: float) -> float:
    """Cohen's h, between two shares."""
    return 2 * (math.asin(math.sqrt(now)) - math.asin(math.sqrt(before)))


def wilson_interval(count: int, rows: int) -> list[float]:
    """The 95% Wilson score interval for the fraction `count / rows`."""
    centre = (count + Z_95**2 / 2) / (rows + Z_95**2)
    reach = Z_95 * math.sqrt(count * (rows - count) / rows + Z_95**2 / 4) / (rows + Z_95**2)
    return [round(centre - reach, 6), round(centre + reach, 6)]


def paired_interval(gained: int, lost: int, rows: int) -> list[float]:
    """For the change in a share of the same rows, with half a row added to each cell (Agresti and Min 2005)."""
    rows += 2
    reach = Z_95 * math.sqrt(gained + lost + 1 - (gained - lost) ** 2 / rows) / rows
    return [round((gained - lost) / rows - reach, 6), round((gained - lost) / rows + reach, 6)]


def sign_test(lost: int, gained: int) -> float:
    """The chance of so few gains among the rows that changed, if losses were no likelier (exact McNemar)."""
    return binomial_cdf(gained, gained + lost, 0.5)


def adjusted_sign_tests(lost: Sequence[int], gained: Sequence[int]) -> list[float]:
    """The p-values of several sign tests, adjusted for their number by the discrete Bonferroni method.

    A test of few rows can never give a small p-value, so it should not count against the others. Each p-value
    is replaced by the sum, over all tests, of the chance that the test gives one as small.
    """
    p_values = np.array([sign_test(down, up) for down, up in zip(lost, gained, strict=True)])
    adjusted = np.zeros(len(p_values))
    for changed, tests in Counter(down + up for down, up in zip(lost, gained, strict=True)).items():
        attainable = np.concatenate([[0], np.cumsum(_binomial_chances(changed, changed, 0.5))])
        reached = np.searchsorted(attainable, p_values * (1 + ROUNDING), side="right") - 1
        adjusted += tests * attainable[reached]
    return list(np.minimum(adjusted, 1).tolist())


def ratio_drop_p_value(old_above: Array, old_below: Array, new_above: Array, new_below: Array) -> float:
    """One-sided test that sum(above) / sum(below) fell, from each row's part in both sums (paired delta method)."""
    old, new = old_above.sum() / old_below.sum(), new_above.sum() / new_below.sum()
    influence = (new_above - new * new_below) / new_below.sum() - (old_above - old * old_below) / old_below.sum()
    # The floor is what one changed row would give. Without it, a few rows that all agree would seem certain.
    error = max(float(np.linalg.norm(influence)), 1 / min(old_below.sum(), new_below.sum()))
    return math.erfc((old - new) / error / math.sqrt(2)) / 2
