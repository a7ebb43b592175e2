"""The CSR type, against plain lists."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from textclf_cli.core.csr import Csr, offsets, positions_in_rows, row_sums


def test_offsets_and_positions():
    assert offsets([2, 0, 3]).tolist() == [0, 2, 2, 5]
    assert offsets([]).tolist() == [0]
    assert positions_in_rows(np.array([2, 0, 3])).tolist() == [0, 1, 0, 1, 2]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 5), max_size=4), min_size=1, max_size=6), st.data())
def test_it_agrees_with_lists(lists, data):
    ids = np.array([id for row in lists for id in row])
    matrix = Csr.from_sizes(np.array([len(row) for row in lists]), ids, ids.astype(np.float32) / 2)
    rows = data.draw(st.lists(st.integers(0, len(lists) - 1), max_size=8))
    taken, wanted = matrix.take(np.array(rows, np.int64)), [lists[row] for row in rows]
    assert taken.ids.tolist() == [id for row in wanted for id in row]
    assert taken.owners.tolist() == [number for number, row in enumerate(wanted) for _ in row]
    assert row_sums(taken.values, taken.starts).tolist() == [sum(row) / 2 for row in wanted]
    assert taken.dense(4).tolist() == [[column in row for column in range(4)] for row in wanted]
