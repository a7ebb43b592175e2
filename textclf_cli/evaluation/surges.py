"""Tests whether more rows have some trait than before, where the rows repeat each other.

Repeats are evidence, but less than as many different messages: retries and mailings come in bursts. So the counts
are divided by the usual size of a burst (the design effect of a cluster sample), and the few largest bursts
count once, unless the repeats together are a flood.
"""

from typing import NamedTuple

import numpy as np

from textclf_cli.core.arrays import Array, Rows
from textclf_cli.evaluation.repeats import copies_among
from textclf_cli.evaluation.statistics import effect_size, rise_p_value

FLOOD_ROWS, FLOOD_SHARE = 50, 0.08  # repeats that reach both are a large part of the traffic, and no mere burst
CHANCE_BURSTS = 3  # so many may have the same trait by chance


def flood_size(rows: int) -> float:
    """The fewest rows that are a flood in a batch of so many."""
    return max(FLOOD_ROWS, FLOOD_SHARE * rows)


class Surge(NamedTuple):
    effect: float  # Cohen's h
    p_value: float


class Bursts:
    """How the rows of earlier traffic and of a batch repeat. Each row has a key, which is equal for one message."""

    def __init__(self, earlier_keys: Array, keys: Array) -> None:
        self.keys = keys
        copies, earlier_copies = copies_among(keys, keys), copies_among(keys, earlier_keys)
        self.excess = np.maximum(copies - 1 - earlier_copies * len(keys) / len(earlier_keys), 0)
        # A message that both sides have is popular, and its repeats are independent. It gets a size of 0.
        self.sizes = copies * (earlier_copies == 0)
        self.earlier_sizes = copies_among(earlier_keys, earlier_keys) * (copies_among(earlier_keys, keys) == 0)

    def surge(self, earlier_rows: Rows, rows: Rows) -> Surge:
        """Tests a rise, given the rows of each side that have the trait."""
        all_before, all_now = len(self.earlier_sizes), len(self.sizes)
        count = len(rows) - self._chance_repeats(rows)
        usual = max(
            map(_mean_size, [self.earlier_sizes, self.earlier_sizes[earlier_rows], np.delete(self.sizes, rows)])
        )
        p_value = rise_p_value(int(np.ceil(len(earlier_rows) / usual)), all_before, int(count / usual), all_now)
        return Surge(effect_size(len(earlier_rows) / all_before, count / all_now), p_value)

    def _chance_repeats(self, rows: Rows) -> float:
        """How many of these rows are the repeats of their largest bursts, or 0 if all their repeats are a flood."""
        messages = rows[np.unique(self.keys[rows], return_index=True)[1]]
        repeats = np.sort(self.excess[messages])
        return float(repeats[-CHANCE_BURSTS:].sum()) if repeats.sum() < flood_size(len(self.keys)) else 0


def _mean_size(sizes: Array) -> float:
    """The size of the burst that a row is in, on average."""
    return float(sizes[sizes > 0].mean()) if sizes.any() else 1
