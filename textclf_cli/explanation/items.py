"""Adds the weights of features up into words and phrases that do not overlap, and ranks them."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import offsets, positions_in_rows
from textclf_cli.explanation.items_kernel import describe_spans, strongest
from textclf_cli.explanation.layout import Ints, Layout
from textclf_cli.explanation.phrases_kernel import join_phrases, split_pairs, strong_pairs, sum_by_first_word
from textclf_cli.io.decoding import Record

Floats = NDArray[np.floating[Any]]
PHRASE_FRACTION = 0.5  # of the strength of a pair and both its words, which the pair needs to be shown as one

MOST_BY_INSERTION = 64  # items of a row; more are found faster by sorting


class Items(NamedTuple):
    """Words and phrases, each a run of the layout's words, with their weights."""

    firsts: Ints  # words of the layout, ascending
    lasts: Ints
    weights: Floats


def into_items(layout: Layout, firsts: Ints, lasts: Ints, weights: Floats) -> Items:
    """Adds the weights of features, each a run of words, into one weight for each word or phrase.

    A feature of several words is divided among them. A pair that weighs more than its words becomes a phrase.
    """
    if not len(weights):
        return Items(firsts[:0], firsts[:0], weights[:0])
    count = len(layout.spans)
    own, pairs, long = sum_by_first_word(firsts, lasts, np.asarray(weights, float), count)
    totals = split_pairs(own, pairs)
    if len(long):  # these are spread evenly, by a difference array
        per_word = weights[long] / (lasts[long] - firsts[long] + 1)
        steps = np.bincount(firsts[long], per_word, count + 1) - np.bincount(lasts[long] + 1, per_word, count + 1)
        totals += np.cumsum(steps)[:-1]
    return Items(*join_phrases(totals, _phrases(layout, own, pairs)))


def _phrases(layout: Layout, own: Floats, pairs: Floats) -> Ints:
    """The words that make one item with the next."""
    found: Ints = strong_pairs(own, pairs, PHRASE_FRACTION)
    found = found[layout.part_of_word[found] == layout.part_of_word[found + 1]]
    return np.asarray(found[layout.are_alphanumeric(found) & layout.are_alphanumeric(found + 1)])  # not ", but"


def ranked(layout: Layout, items: Items, most: int) -> list[list[Record]]:
    """For each row, its strongest items, or all if `most` is 0."""
    bounds = np.searchsorted(items.firsts, layout.row_words)
    sizes = np.diff(bounds)
    strengths = np.abs(items.weights).astype(np.float32)
    if 0 < most <= MOST_BY_INSERTION:
        order = strongest(strengths, bounds, most)
    else:
        # One sort by row and then by falling strength: the bits of a positive float sort as it does.
        rows = layout.row_of_word[items.firsts]
        order = np.argsort(rows << 32 | ~strengths.view(np.uint32), kind="stable")
        if most:
            order = order[positions_in_rows(sizes) < most]
    if most:
        sizes = np.minimum(sizes, min(most, len(order)))
    found = described(layout, items.firsts[order], items.lasts[order], items.weights[order], "weight")
    return [found[start:end] for start, end in pairwise(offsets(sizes).tolist())]


def described(layout: Layout, firsts: Ints, lasts: Ints, values: Floats, name: str) -> list[Record]:
    """A record for each run of words: its text, its offsets in its own field, and its value under `name`."""
    shifts = layout.part_starts[layout.part_of_word[firsts]]
    starts, ends = layout.spans[firsts, 0], layout.spans[lasts, 1]
    found: list[Record] = describe_spans(layout.page, shifts, starts, ends, values.astype(float).round(6), name)
    if len(layout.fields) > 1:
        for item, part in zip(found, layout.part_of_word[firsts].tolist(), strict=True):
            item["field"] = layout.fields[part % len(layout.fields)]
    return found
