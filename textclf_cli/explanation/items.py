"""Adds the weights of features up into words and phrases that do not overlap, and ranks them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.explanation.layout import Ints, Layout
from textclf_cli.io.decoding import Record

Floats = NDArray[np.floating[Any]]
PHRASE_SHARE = 0.5  # of the strength of a pair and both its words, which the pair needs to be shown as one


class Items(NamedTuple):
    firsts: Ints  # words of the layout, ascending
    lasts: Ints
    weights: Floats


def into_items(layout: Layout, firsts: Ints, lasts: Ints, weights: Floats) -> Items:
    """A feature of several words is shared out among them. A pair that says more than its words is a phrase."""
    count, extents = len(layout.spans), lasts - firsts
    if not len(weights):
        return Items(firsts[:0], firsts[:0], weights[:0])
    own, pairs = np.bincount(firsts + count * np.minimum(extents, 2), weights, 3 * count).reshape(3, -1)[:2]
    joined, totals = _phrases(layout, own, pairs), _shared_out(own, pairs)
    if len(long := np.flatnonzero(extents > 1)):
        shares = weights[long] / (extents[long] + 1)
        totals += np.cumsum(
            np.bincount(firsts[long], shares, count + 1) - np.bincount(lasts[long] + 1, shares, count + 1)
        )[:-1]
    starts = np.flatnonzero(np.insert(~joined, 0, True))
    return Items(starts, np.append(starts[1:], count) - 1, np.add.reduceat(totals, starts))


def _shared_out(own: Floats, pairs: Floats) -> Floats:
    """More of a pair's weight goes to the word that says more by itself: to "great" in "a great"."""
    sizes = np.abs(own) + 1e-9
    to_second = pairs[:-1] * sizes[1:]
    to_second /= sizes[:-1] + sizes[1:]
    totals = own + pairs
    totals[:-1] -= to_second
    totals[1:] += to_second
    return totals


def _phrases(layout: Layout, own: Floats, pairs: Floats) -> NDArray[np.bool_]:
    """For each word but the last, whether it makes one item with the next."""
    strengths = np.pad(np.abs(pairs[:-1]), 1)
    inner = strengths[1:-1]
    joined = (inner > PHRASE_SHARE * (inner + np.abs(own[:-1]) + np.abs(own[1:]))) & (inner > strengths[:-2])
    joined &= (inner >= strengths[2:]) & (layout.part_of_word[1:] == layout.part_of_word[:-1])
    found = np.flatnonzero(joined)
    edges = zip(layout.initials(found), layout.initials(found + 1), strict=True)
    joined[found] = [(one + two).isalnum() for one, two in edges]  # not ", but"
    return np.asarray(joined)


def ranked(layout: Layout, items: Items, most: int) -> list[list[Record]]:
    """For each row, its strongest items, or all if `most` is 0."""
    rows = layout.row_of_word[items.firsts]
    strengths = np.abs(items.weights).astype(np.float32).view(np.uint32)  # their bits sort as they do
    order = np.argsort(rows << 32 | ~strengths, kind="stable")
    bounds = np.searchsorted(rows, np.arange(len(layout.row_words)))
    if most:
        order = order[np.arange(len(order)) - bounds[rows] < most]
        bounds = np.searchsorted(rows[order], np.arange(len(layout.row_words)))
    found = described(layout, items.firsts[order], items.lasts[order], items.weights[order], "weight")
    edges = bounds.tolist()
    return [found[part] for part in map(slice, edges, edges[1:])]


def described(layout: Layout, firsts: Ints, lasts: Ints, values: Floats, name: str) -> list[Record]:
    page, shifts = layout.page, layout.part_starts[layout.part_of_word[firsts]]
    columns = shifts, layout.spans[firsts, 0], layout.spans[lasts, 1], values.astype(float).round(6)
    found: list[Record] = [
        {"text": page[shift + start : shift + end], "start": start, "end": end, name: value}
        for shift, start, end, value in zip(*(column.tolist() for column in columns), strict=True)
    ]
    if len(layout.fields) > 1:
        for item, part in zip(found, layout.part_of_word[firsts].tolist(), strict=True):
            item["field"] = layout.fields[part % len(layout.fields)]
    return found
