# mypy: disable-error-code="attr-defined,has-type,no-any-return,type-arg,union-attr,untyped-decorator,valid-type"
"""The loops that run once for each item of an explanation. All offsets must lie within the page."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, double
from cython.cimports.libc.stdint import int64_t, uint8_t


def describe_spans(
    page: str,
    shifts: cython.const[int64_t][:],
    starts: cython.const[int64_t][:],
    ends: cython.const[int64_t][:],
    values: cython.const[double][:],
    name: str,
) -> list:
    """A dict for each span, with its text, its offsets, and its value under `name`.

    A span's offsets count from its shift, which is where its own text starts on the page.
    """
    blank: dict = {"text": None, "start": None, "end": None, name: None}
    items = []
    at: Py_ssize_t
    for at in range(values.shape[0]):
        item: dict = blank.copy()  # faster than inserting the keys
        item["text"] = page[shifts[at] + starts[at] : shifts[at] + ends[at]]
        item["start"] = starts[at]
        item["end"] = ends[at]
        item[name] = values[at]
        items.append(item)
    return items


def are_alphanumeric(page: str, places: cython.const[int64_t][:]) -> Any:
    """Whether the character at each place is a letter or a digit."""
    result = np.empty(places.shape[0], np.uint8)
    flags: uint8_t[::1] = result
    at: Py_ssize_t
    for at in range(places.shape[0]):
        character: cython.Py_UCS4 = page[places[at]]
        flags[at] = character.isalnum()
    return result.view(bool)


def strongest(weights: cython.const[cython.float][::1], bounds: cython.const[int64_t][::1], most: Py_ssize_t) -> Any:
    """The indexes of each row's `most` largest weights, largest first, by insertion. Equal ones keep their order.

    Row i has the weights from `bounds[i]` up to `bounds[i + 1]`.
    """
    result = np.empty(weights.shape[0], np.int64)
    order: int64_t[::1] = result
    end: Py_ssize_t = 0
    row: Py_ssize_t
    item: Py_ssize_t
    with cython.nogil:
        for row in range(bounds.shape[0] - 1):
            start: Py_ssize_t = end
            for item in range(bounds[row], bounds[row + 1]):
                if end - start < most:
                    end += 1
                elif weights[item] <= weights[order[end - 1]]:
                    continue
                place: Py_ssize_t = end - 1
                while place > start and weights[order[place - 1]] < weights[item]:
                    order[place] = order[place - 1]
                    place -= 1
                order[place] = item
    return result[:end]
