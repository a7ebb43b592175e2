"""Kinds of data on which the default model, or its confidence, once fell far short."""

import random

import numpy as np
import pytest

import textclf_cli
from textclf_cli.models.calibration import Calibration, with_true_confidence
from textclf_cli.models.linear import nbsvm


@pytest.mark.parametrize(("labels", "right"), [(2, 0.7), (5, 0.4), (5, 0.9)])
def test_the_best_labels_confidence_becomes_its_share_of_right_answers(labels, right):
    rows = 20_000
    scores = np.tile(-np.arange(labels, dtype=np.float32), (rows, 1))
    truth = np.eye(labels, dtype=bool)[(np.arange(rows) >= right * rows).astype(int)]  # a miss is a near miss
    calibration = Calibration([1.0] * labels, [0.0] * labels)
    for _ in range(2):  # one call moves only so far
        calibration = with_true_confidence(calibration, scores, truth, np.ones(rows))
    assert calibration.probabilities(scores[:1])[0, 0] == pytest.approx(right, abs=0.015)


def posts(sizes, seed):
    """Long texts of random words, of which only a few tell the label."""
    chance, rows = random.Random(seed), []
    words = ["".join(random.Random(n).choices("abcdefghijklmnop", k=6)) for n in range(4000)]
    for label, size in enumerate(sizes):
        own = words[3000 + 10 * label :][:10]
        for _ in range(size):
            text = chance.sample(own, 5) + chance.choices(words[:3000], [1 / (n + 1) for n in range(3000)], k=150)
            rows.append({"text": " ".join(chance.sample(text, len(text))), "label": f"topic{label}"})
    return rows


@pytest.mark.parametrize("most_dense_labels", [256, 2], ids=["dense", "sparse"])
def test_labels_of_two_long_texts_hold_their_own_beside_larger_ones(most_dense_labels, monkeypatch):
    monkeypatch.setattr(nbsvm, "MOST_DENSE_LABELS", most_dense_labels)
    model = textclf_cli.train(posts([2] * 30 + [10] * 10, seed=0), char_ngrams=False)
    assert textclf_cli.evaluate(model, posts([5] * 30, seed=1))["accuracy"] > 0.9
