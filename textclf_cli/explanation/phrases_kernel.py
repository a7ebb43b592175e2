# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""The loops of `items.into_items`, which run once for each feature or word.

`own` has the weight of each word alone, and `pairs` that of each word with the next.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint, double
from cython.cimports.libc.math import fabs
from cython.cimports.libc.stdint import int64_t


def sum_by_first_word(
    firsts: cython.const[int64_t][:],
    lasts: cython.const[int64_t][:],
    weights: cython.const[double][:],
    words: Py_ssize_t,
) -> tuple[Any, Any, Any]:
    """Returns `own`, `pairs`, and the indexes of the features that are longer than a pair."""
    result, long = np.zeros((2, words)), np.empty(weights.shape[0], np.int64)
    sums: double[:, ::1] = result
    long_view: int64_t[::1] = long
    long_count: Py_ssize_t = 0
    at: Py_ssize_t
    with cython.nogil:
        for at in range(weights.shape[0]):
            if not 0 <= firsts[at] <= lasts[at] < words:
                with cython.gil:
                    raise AssertionError("a feature must be a run of the words")
            if lasts[at] - firsts[at] <= 1:
                sums[lasts[at] - firsts[at], firsts[at]] += weights[at]
            else:
                long_view[long_count] = at
                long_count += 1
    return result[0], result[1], long[:long_count]


def split_pairs(own: double[::1], pairs: double[::1]) -> Any:
    """Each word's total weight. More of a pair's goes to the word that weighs more alone: to "great" in "a great"."""
    result = np.add(own, pairs)
    totals: double[::1] = result
    from_previous: double = 0
    word: Py_ssize_t
    with cython.nogil:
        for word in range(own.shape[0] - 1):
            first: double = fabs(own[word]) + 1e-9
            second: double = fabs(own[word + 1]) + 1e-9
            to_second: double = pairs[word] * second / (first + second)
            totals[word] = totals[word] - to_second + from_previous
            from_previous = to_second
        totals[own.shape[0] - 1] += from_previous
    return result


def strong_pairs(own: double[::1], pairs: double[::1], fraction: double) -> Any:
    """The first words of the pairs that have over `fraction` of the strength of the pair and both its words.

    A pair must also outweigh those that overlap it, so no two of them overlap.
    """
    result = np.empty(own.shape[0], np.int64)
    found: int64_t[::1] = result
    count: Py_ssize_t = 0
    before: double = 0
    word: Py_ssize_t
    with cython.nogil:
        for word in range(own.shape[0] - 1):
            strength: double = fabs(pairs[word])
            after: double = fabs(pairs[word + 1]) if word + 2 < own.shape[0] else 0
            is_strong: bint = strength > fraction * (strength + fabs(own[word]) + fabs(own[word + 1]))
            found[count] = word
            count += is_strong & (strength > before) & (strength >= after)
            before = strength
    return result[:count]


def join_phrases(totals: double[::1], phrases: int64_t[::1]) -> tuple[Any, Any, Any]:
    """The first word, last word and weight of each item. Each of `phrases`, ascending, makes one with the next word."""
    count: Py_ssize_t = totals.shape[0] - phrases.shape[0]
    bounds, weights = np.empty((2, count), np.int64), np.empty(count)
    bound_view: int64_t[:, ::1] = bounds
    weight_view: double[::1] = weights
    joined: Py_ssize_t = 0
    item: Py_ssize_t
    with cython.nogil:
        for item in range(count):
            word: Py_ssize_t = item + joined
            bound_view[0, item] = word
            weight_view[item] = totals[word]
            if joined < phrases.shape[0] and phrases[joined] == word:
                weight_view[item] += totals[word + 1]
                joined += 1
            bound_view[1, item] = item + joined
    return bounds[0], bounds[1], weights
