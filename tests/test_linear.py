"""The linear kernels, against NumPy."""

import numpy as np
import pytest
from helpers import topic_rows

import textclf_cli
from textclf_cli.data.inputs import Inputs
from textclf_cli.models.linear import corpus
from textclf_cli.models.linear.vocabulary_kernel import Vocabulary


@pytest.mark.parametrize("labels", [2, 3, 9])
def test_scores_follow_the_documented_formula(labels, monkeypatch):
    monkeypatch.setattr(corpus, "SMALL_DATA_TOKENS", 0)
    rows = [row | {"label": index % labels} for index, row in enumerate(topic_rows(400))]
    model = textclf_cli.train(rows)
    scorer, texts = model.scorer, [" ".join(row["text"] for row in topic_rows(n, seed=3)) + " new" for n in (1, 90)]
    assert not scorer.spec.char_ngrams
    scales, squares = (
        (bits.astype(np.uint32) << 16).view(np.float32) for bits in (scorer.quantization_scales, scorer.squared_scales)
    )
    for text, actual in zip(texts, scorer.scores(Inputs(texts)).values, strict=True):
        found = np.isin(
            scorer.keys, scorer.spec.features(model.tokenizer, scorer.stop_keys, Inputs([text])).all_keys()[1]
        )
        expected = scales[found] @ scorer.weights[found] / np.sqrt(squares[found].sum()) + scorer.bias
        np.testing.assert_allclose(actual[: len(expected)], expected, atol=1e-4)


def test_the_vocabulary_numbers_keys_in_order_of_first_sight():
    keys = np.random.default_rng(0).integers(0, 2**32, 90_000, np.uint32).repeat(3)
    np.random.default_rng(1).shuffle(keys)
    keys[:2] = 0, 2**32 - 1
    vocabulary, ids = Vocabulary(), keys.copy()
    vocabulary.number(ids)
    assert vocabulary.keys.tolist() == list(dict.fromkeys(keys.tolist()))
    assert (vocabulary.keys[ids] == keys).all() and (vocabulary.counts == np.bincount(ids)).all()
