"""The linear kernels, against NumPy and scikit-learn."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import topic_rows
from sklearn.svm import LinearSVC

import textclf_cli
from textclf_cli.models.linear import corpus
from textclf_cli.models.linear.solver_kernel import RowReader, Solver
from textclf_cli.models.linear.vocabulary_kernel import Vocabulary
from textclf_cli.records.labels import LabelRows
from textclf_cli.text.features_kernel import Features


@pytest.mark.parametrize("labels", [1, 3, 7])
def test_the_solver_reaches_liblinears_optimum(labels):
    random = np.random.default_rng(0)
    present = random.random((200, 30)) < 0.3
    truth = present @ random.normal(size=(30, labels)) + random.normal(size=(200, labels)) > 0
    energies, costs = (random.uniform(0.2, 2, size).astype(np.float32) for size in (30, 200))
    rows = corpus.Lists(np.append(0, present.sum(axis=1).cumsum()), present.nonzero()[1].astype(np.uint32))
    no_words = corpus.Lists(np.zeros(1, np.int64), np.zeros(1, np.uint32))
    reader = RowReader(SimpleNamespace(rows=rows, words=no_words, keys=range(30), longest_row=0))
    lengths, bias = np.zeros((200, 2), np.float32), np.zeros(labels, np.float32)
    weights = np.zeros((30, {1: 1, 3: 4, 7: 8}[labels]), np.float32)
    reader.measure(np.arange(200), energies, lengths)
    solver = Solver(
        reader, LabelRows.of(truth.sum(axis=1), truth.nonzero()[1]), costs, energies, lengths, weights, bias
    )
    for _ in range(100):
        solver.visit(random.permutation(200))
    ours = reader.add_up(np.arange(200), weights)[:, :labels] * lengths[:, :1] + bias

    x = present * np.sqrt(energies)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    for label in range(labels):
        reference = LinearSVC(intercept_scaling=0.5, tol=1e-8).fit(x, truth[:, label], sample_weight=costs)
        np.testing.assert_allclose(ours[:, label], reference.decision_function(x), atol=2e-3)


@pytest.mark.parametrize("labels", [2, 3, 9])
def test_scores_follow_the_documented_formula(labels, monkeypatch):
    monkeypatch.setattr(corpus, "SMALL_DATA_TOKENS", 0)
    rows = [row | {"label": index % labels} for index, row in enumerate(topic_rows(400))]
    model = textclf_cli.train(rows)
    scorer, texts = model.scorer, [" ".join(row["text"] for row in topic_rows(n, seed=3)) + " new" for n in (1, 90)]
    assert not scorer.char_ngrams
    steps, energies = ((bits.astype(np.uint32) << 16).view(np.float32) for bits in (scorer.steps, scorer.energies))
    for text, actual in zip(texts, scorer.scores(texts).values, strict=True):
        found = np.isin(scorer.keys, Features(model.tokenizer.scanner([text])).all_keys()[1])
        expected = steps[found] @ scorer.weights[found] / np.sqrt(energies[found].sum()) + scorer.bias
        np.testing.assert_allclose(actual[: len(expected)], expected, atol=1e-4)


def test_the_vocabulary_numbers_keys_in_order_of_first_sight():
    keys = np.random.default_rng(0).integers(0, 2**32, 90_000, np.uint32).repeat(3)
    np.random.default_rng(1).shuffle(keys)
    keys[:2] = 0, 2**32 - 1
    vocabulary, ids = Vocabulary(), keys.copy()
    vocabulary.number(ids)
    assert vocabulary.keys.tolist() == list(dict.fromkeys(keys.tolist()))
    assert (vocabulary.keys[ids] == keys).all() and (vocabulary.counts == np.bincount(ids)).all()
