"""Exact binomial tests, and the intervals and effect sizes that go with them."""

import math

import numpy as np

Z_95 = 1.959964


def at_most(count: int, trials: int, chance: float) -> float:
    """The probability of `count` successes or fewer."""
    if count >= trials:
        return 1.0
    steps = np.arange(1, count + 1)
    ratios = np.log((trials - steps + 1) / steps) + math.log(chance / (1 - chance))
    logs = trials * math.log1p(-chance) + np.concatenate([[0], np.cumsum(ratios)])
    return min(float(np.exp(logs).sum()), 1)


def rise_p_value(before: int, rows_before: int, now: int, rows_now: int) -> float:
    """The chance of so high a rate now, if nothing had changed."""
    return at_most(before, before + now, rows_before / (rows_before + rows_now))


def effect_size(before: float, now: float) -> float:
    """Cohen's h, between two shares."""
    return 2 * (math.asin(math.sqrt(now)) - math.asin(math.sqrt(before)))


def wilson_interval(count: int, rows: int) -> list[float]:
    centre = (count + Z_95**2 / 2) / (rows + Z_95**2)
    reach = Z_95 * math.sqrt(count * (rows - count) / rows + Z_95**2 / 4) / (rows + Z_95**2)
    return [round(centre - reach, 6), round(centre + reach, 6)]


def paired_interval(gained: int, lost: int, rows: int) -> list[float]:
    """For the change in a share of the same rows, with half a row added to each cell (Agresti and Min 2005)."""
    rows += 2
    reach = Z_95 * math.sqrt(gained + lost + 1 - (gained - lost) ** 2 / rows) / rows
    return [round((gained - lost) / rows - reach, 6), round((gained - lost) / rows + reach, 6)]
