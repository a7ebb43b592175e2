"""Choosing the rows that are most worth labelling."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textclf_cli.semisupervised import picking
from textclf_cli.semisupervised.geometry import unit
from textclf_cli.semisupervised.picking import pick_rows
from textclf_cli.semisupervised.uncertainty import margin_uncertainty
from textclf_cli.semisupervised.word_vectors import hashed_word_vectors

GROUPS = np.repeat(np.arange(6), [200, 40, 30, 20, 20, 20])
VECTORS = unit(np.eye(32)[GROUPS] + np.random.default_rng(0).normal(0, 0.04, (len(GROUPS), 32)))


def test_margins():
    chances = np.array([[0.5, 0.4, 0.1], [0.0, 0.1, 0.9]], np.float32)
    assert margin_uncertainty(chances) == pytest.approx([0.9, 0.2])
    assert margin_uncertainty(chances, multi_label=True) == pytest.approx([1, 0.2])


def test_a_first_set_covers_every_group():
    assert sorted(GROUPS[pick_rows(VECTORS, 6)]) == [0, 1, 2, 3, 4, 5]


def test_picks_are_unlike_labelled_rows():
    assert sorted(GROUPS[pick_rows(VECTORS, 4, labelled=VECTORS[GROUPS < 2][::10])]) == [2, 3, 4, 5]


def test_picks_are_uncertain_and_unlike_each_other():
    uncertainty = np.where(GROUPS >= 4, 0.9, 0.01).astype(np.float32)
    assert sorted(GROUPS[pick_rows(VECTORS, 2, uncertainty)]) == [4, 5]


def test_the_seed_decides(monkeypatch):
    monkeypatch.setattr(picking, "MOST_CANDIDATES", 50)
    first, again, other = (pick_rows(VECTORS, 6, seed=seed).tolist() for seed in (1, 1, 2))
    assert first == again != other


@settings(max_examples=60)
@given(st.lists(st.integers(0, 9), max_size=40), st.sets(st.integers(0, 9)), st.integers(0, 12), st.booleans())
def test_copies_are_never_picked_and_all_else_can_be(kinds, labelled, count, has_model):
    axes = np.eye(10, dtype=np.float32)
    uncertainty = np.linspace(0, 1, len(kinds), dtype=np.float32) if has_model else None
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MOST_CANDIDATES", "PICKS_AT_ONCE"):
            patch.setattr(picking, name, 3)
        picked = [kinds[row] for row in pick_rows(axes[kinds], count, uncertainty, axes[sorted(labelled)])]
    assert len(picked) == len(set(picked) - labelled) == min(count, len(set(kinds) - labelled))


def test_word_vectors_find_shared_words():
    texts = ["My card is lost!", "my CARD is lost", "lost card today", "rain in Spain", "我的卡丢了", "卡丢了", "", "?"]
    vectors = hashed_word_vectors(texts)
    cosines = vectors @ vectors.T
    assert np.diag(cosines) == pytest.approx(1, abs=1e-5) and cosines[0, 1] == pytest.approx(1, abs=1e-5)
    assert cosines[0, 2] > 0.25 > abs(cosines[0, 3]) and cosines[4, 5] > 0.5
    assert len(pick_rows(vectors, 8)) == 7
