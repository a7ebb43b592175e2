"""Chooses the rows that are most worth labelling, by greedy maximum coverage weighted by uncertainty.

A labelled row covers the rows that are like it. Each pick is the row that adds most coverage of the rows which the
model is unsure of. So picks are uncertain, typical of many rows, and unlike each other and the labelled ones.
"""

import heapq
from collections.abc import Callable, Sequence

import numpy as np

from textclf_cli.core.arrays import Floats
from textclf_cli.data.text_store import take
from textclf_cli.io.fields import Text
from textclf_cli.semisupervised.geometry import Rows, best_similarity, unit

CANDIDATES_A_PICK = 20
LEAST_CANDIDATES = 800
MOST_CANDIDATES = 3000  # their table of similarities is held whole
PICKS_AT_ONCE = 300
DRAW_POWER = 8  # a row's chance in the draw is its uncertainty to this power
DUPLICATE_COSINE = 0.95  # between centred vectors
LEAST_WEIGHT = 1e-3  # so that rows of which the model is sure are still picked for their variety


def pick_texts(
    texts: Sequence[Text],
    count: int,
    vectorize: Callable[[Sequence[Text]], Floats],
    uncertainty: Floats | None,
    labelled: Sequence[Text],
    seed: int,
) -> Rows:
    """`pick_rows` for texts. Vectors are costly, so it looks at more texts only while there are too few picks."""
    if not len(texts):
        return np.empty(0, np.intp)
    if uncertainty is None:
        order = np.random.default_rng(seed).permutation(len(texts))
        size = max(CANDIDATES_A_PICK * count, MOST_CANDIDATES)
    else:
        order = _candidate_order(uncertainty, seed)
        size = max(CANDIDATES_A_PICK * count, LEAST_CANDIDATES)
    while True:
        rows = order[:size]
        vectors = vectorize([*take(texts, rows), *labelled])
        doubts = None if uncertainty is None else uncertainty[rows]
        picked = pick_rows(vectors[: len(rows)], count, doubts, vectors[len(rows) :], seed)
        if len(picked) == count or size >= len(texts):
            return rows[picked]
        size *= 4


def _candidate_order(uncertainty: Floats, seed: int) -> Rows:
    """Takes turns between the most uncertain rows and a random draw that leans to uncertain ones.

    The most uncertain are often junk or foreign text. Coverage passes over those only if it has others to choose from.
    """
    noise = np.random.default_rng(seed).gumbel(size=len(uncertainty))
    drawn = np.argsort(-DRAW_POWER * np.log(np.maximum(uncertainty, LEAST_WEIGHT)) - noise)
    in_turn = np.column_stack([np.argsort(-uncertainty, kind="stable"), drawn]).ravel()
    return np.asarray(in_turn[np.sort(np.unique(in_turn, return_index=True)[1])], np.intp)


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
    chance = np.random.default_rng(seed)
    waiting = chance.permutation(len(points))
    if uncertainty is None:
        weights = chance.uniform(0.5, 1, len(points)).astype(np.float32)  # so that another seed gives another set
    else:
        weights = np.maximum(uncertainty**2, LEAST_WEIGHT)  # squared, or many rows of slight doubt outweigh the rest
        waiting = waiting[np.argsort(-uncertainty[waiting], kind="stable")]

    picked: list[int] = []
    while len(picked) < count and len(waiting):
        wanted = min(count - len(picked), PICKS_AT_ONCE)
        candidates = waiting[:MOST_CANDIDATES]
        chosen, still_open = _cover_greedily(points[candidates], weights[candidates], known, wanted)
        picked += candidates[chosen].tolist()
        known = np.concatenate([known, points[candidates[chosen]]])
        waiting = np.concatenate([candidates[still_open], waiting[MOST_CANDIDATES:]])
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
