"""Lets labels borrow weights from those like them, as the leaves of a taxonomy can from their branch."""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.models.linear.csr import by_column, largest
from textclf_cli.models.linear.csr_kernel import Adder
from textclf_cli.models.linear.fit import Counts, Floats

COMPARED_WEIGHTS, MOST_NEIGHBOURS = 200, 300
LEAST_LIKENESS = 0.3  # as a share of the nearest label's
SHARES = (0.25, 0.5, 1, 2, 4)
SIGNIFICANT = 2.5  # standard deviations


def neighbours_of(by_label: list[Counts], energies: Floats) -> list[Counts]:
    """For each label, those whose strongest weights are most like its own, with shares that add up to 1."""
    profiles = []
    for columns, values in by_label:
        plain = values.clip(0) / np.sqrt(energies[columns] + np.float32(1e-12))
        strongest = largest(plain, COMPARED_WEIGHTS)
        profiles.append((columns[strongest], plain[strongest] / (np.linalg.norm(plain[strongest]) + np.float32(1e-12))))
    index, result = Adder(*by_column(profiles, len(energies)), len(by_label)), []
    for label, profile in enumerate(profiles):
        others, likeness = index.add_up(*profile)
        likeness[others == label] = 0
        near = largest(likeness, MOST_NEIGHBOURS)
        near = near[likeness[near] > LEAST_LIKENESS * likeness.max(initial=0)]
        result.append(Counts(others[near], likeness[near] / likeness[near].sum()))
    return result


def best_share(scores: Floats, truth: NDArray[np.int32], neighbours: list[Counts]) -> float:
    """How much to borrow: nothing, unless it clearly helps. `scores` is labels by rows not learned yet."""
    borrowed = np.stack([shares @ (scores[others] + 1) for others, shares in neighbours])
    before, best, most = scores.argmax(axis=0) == truth, 0.0, 0
    for share in SHARES:
        after = (scores + share * borrowed).argmax(axis=0) == truth
        if (gain := after.sum() - before.sum()) > max(most, SIGNIFICANT * np.sqrt((after != before).sum())):
            best, most = share, gain
    return best
