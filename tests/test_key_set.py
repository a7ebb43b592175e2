"""The set of hashes, and the counting that `drift` builds on it, against plain Python."""

from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from textclf_cli.evaluation.repeats import Fingerprints, copies_among
from textclf_cli.text.key_set_kernel import KeySet

KEYS = st.lists(st.integers(0, 3) | st.integers(2**32 - 4, 2**32 - 1) | st.integers(0, 2**32 - 1), max_size=20)


@settings(derandomize=True, deadline=None)
@given(KEYS, KEYS)
def test_a_key_set_has_its_keys_and_no_others(members, others):
    asked = members + others
    found = KeySet(np.array(members, np.uint32)).has(np.array(asked, np.uint32))
    assert found.tolist() == [key in members for key in asked]
    copies = copies_among(np.array(asked, np.uint64), np.array(members, np.uint64))
    assert copies.tolist() == [members.count(key) for key in asked]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from([0, 1, 2, 3, 2**32 - 1]), max_size=8), max_size=8))
def test_a_template_is_the_sum_of_the_common_shingles(texts):
    shingles = [shingle for text in texts for shingle in text]
    counts, expected = Counter(shingles), []
    for text in texts:
        common = [shingle for shingle in text if counts[shingle] >= 5]
        expected.append(sum(common) if len(common) >= max(3, len(text) / 2) else 7)
    sizes = np.array([len(text) for text in texts], np.int64)
    fingerprints = Fingerprints(np.full(len(texts), 7, np.uint64), sizes, np.array(shingles, np.uint32))
    assert fingerprints.templates().tolist() == expected
