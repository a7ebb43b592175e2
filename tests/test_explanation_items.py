"""The kernel that ranks and describes the items of explanations, against plain Python."""

from itertools import accumulate

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from textclf_cli.explanation.items_kernel import are_alphanumeric, strongest


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 5), max_size=12), max_size=5), st.integers(1, 6))
def test_the_strongest_items_are_those_of_a_stable_sort(rows, most):
    weights = [weight for row in rows for weight in row]
    bounds = list(accumulate(map(len, rows), initial=0))
    expected = []
    for start, row in zip(bounds, rows, strict=False):
        expected += sorted(range(start, start + len(row)), key=lambda at: -weights[at])[:most]
    assert strongest(np.array(weights, np.float32), np.array(bounds, np.int64), most).tolist() == expected


def test_letters_and_digits_are_those_of_python():
    page = "".join(map(chr, range(0x20000)))
    assert are_alphanumeric(page, np.arange(len(page))).tolist() == [character.isalnum() for character in page]
