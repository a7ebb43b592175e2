"""The kernel that ranks and describes the items of explanations, against plain Python."""

from itertools import accumulate

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from textclf_cli.explanation.items import into_items
from textclf_cli.explanation.items_kernel import are_alphanumeric, strongest
from textclf_cli.explanation.layout import Layout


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


def test_weights_are_added_up_into_words_and_phrases_as_on_paper():
    layout = Layout([["not good at all", "fine"]], ["text"])
    # not, good, "not good", at, "at all", "good at all", fine
    firsts, lasts = np.array([0, 1, 0, 2, 2, 1, 4]), np.array([0, 1, 1, 2, 3, 3, 4])
    items = into_items(layout, firsts, lasts, np.array([-1, 1, -6, 2, 1, 3, 5.0]))
    assert (items.firsts.tolist(), items.lasts.tolist()) == ([0, 2, 3, 4], [1, 2, 3, 4])
    # The trigram gives 1 to each word. "at all" goes to "at", since "all" weighs nothing alone.
    assert items.weights.round(6).tolist() == [-5, 4, 1, 5]
