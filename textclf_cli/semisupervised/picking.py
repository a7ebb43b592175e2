"""Chooses the rows that are most worth labelling, by greedy maximum coverage weighted by uncertainty.

A labelled row covers the rows that are like it. Each pick is the row that adds most coverage of the rows which the
model is unsure of. So picks are uncertain, typical of many rows, and unlike each other and the labelled ones.
"""

import heapq

import numpy as np

from textclf_cli.semisupervised.geometry import Floats, Rows, best_similarity, unit

CANDIDATES_A_PICK = 10
LEAST_CANDIDATES = 400
MOST_CANDIDATES = 3000  # their table of similarities is held whole
PICKS_AT_ONCE = MOST_CANDIDATES // CANDIDATES_A_PICK
DUPLICATE_COSINE = 0.95  # between centred vectors
LEAST_WEIGHT = 1e-3  # so that rows of which the model is sure are still picked for their variety


def margin_uncertainty(probabilities: Floats, multi_label: bool = False) -> Floats:
    """For each row, from 0 to 1: how near its two likeliest labels are, or how near to even any one label's odds."""
    if multi_label or probabilities.shape[1] == 1:
        margins = np.abs(2 * probabilities - 1).min(axis=1)
    else:
        top_two = np.partition(probabilities, -2, axis=1)[:, -2:]
        margins = top_two[:, 1] - top_two[:, 0]
    return np.asarray(1 - margins, np.float32)


def pick_rows(
    vectors: Floats, count: int, uncertainty: Floats | None = None, labelled: Floats | None = None, seed: int = 0
) -> Rows:
    """The rows of `vectors` to label, in the order picked. `labelled` has the vectors of the texts that have labels.

    Without `uncertainty` the picks are a varied first set. Near-duplicates of a pick or of a labelled text are never
    picked, so there may be fewer than `count`.
    """
    if not len(vectors):
        return np.empty(0, np.intp)
    if labelled is None:
        labelled = vectors[:0]
    centre = _centre(vectors, labelled)
    points, known = unit(vectors - centre), unit(labelled - centre)
    waiting = np.random.default_rng(seed).permutation(len(points))
    if uncertainty is None:
        weights = np.ones(len(points), np.float32)
    else:
        weights = np.maximum(uncertainty, LEAST_WEIGHT)
        waiting = waiting[np.argsort(-uncertainty[waiting], kind="stable")]

    picked: list[int] = []
    while len(picked) < count and len(waiting):
        wanted = min(count - len(picked), PICKS_AT_ONCE)
        size = MOST_CANDIDATES if uncertainty is None else max(CANDIDATES_A_PICK * wanted, LEAST_CANDIDATES)
        candidates = waiting[:size]
        chosen, still_open = _cover_greedily(points[candidates], weights[candidates], known, wanted)
        picked += candidates[chosen].tolist()
        known = np.concatenate([known, points[candidates[chosen]]])
        waiting = np.concatenate([candidates[still_open], waiting[size:]])
    return np.array(picked, np.intp)


def _centre(vectors: Floats, labelled: Floats) -> Floats:
    """The mean, as if there were also one zero vector. Among very few texts, copies then still point the same way."""
    total = vectors.sum(axis=0, dtype=np.float64) + labelled.sum(axis=0, dtype=np.float64)
    return np.asarray(total / (len(vectors) + len(labelled) + 1), np.float32)


def _cover_greedily(points: Floats, weights: Floats, known: Floats, count: int) -> tuple[list[int], Rows]:
    """Up to `count` picks by lazy greedy facility location, and the rows that could still be picked after them.

    A row's gain only falls as others are picked, so an old gain is a bound, and few rows need a second look.
    """
    similarities = points @ points.T
    coverage = np.maximum(best_similarity(points, known), 0)

    def gain(row: int) -> float:
        return float(np.maximum(similarities[row] - coverage, 0) @ weights)

    chosen: list[int] = []
    queue = [(-gain(row), row) for row in range(len(points))]
    heapq.heapify(queue)
    while queue and len(chosen) < count:
        _, row = heapq.heappop(queue)
        if coverage[row] >= DUPLICATE_COSINE:
            continue
        entry = (-gain(row), row)
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        else:
            chosen.append(row)
            np.maximum(coverage, similarities[row], out=coverage)
    return chosen, np.array(sorted(row for _, row in queue), np.intp)
