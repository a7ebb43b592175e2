"""The linear kernels, against NumPy."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from helpers import topic_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import textclf_cli
from textclf_cli.data.inputs import Inputs
from textclf_cli.models.linear import corpus, nbsvm
from textclf_cli.models.linear.feature_spec import FeatureSpec
from textclf_cli.models.linear.vocabulary_kernel import Vocabulary
from textclf_cli.text.tokenizer import WORDS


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
        keys = scorer.spec.features(model.tokenizer, scorer.stop_keys, Inputs([text])).all_keys()[1]
        counts = (scorer.keys[:, None] == keys).sum(axis=1)
        expected = (counts * scales) @ scorer.weights / np.sqrt(counts**2 @ squares) + scorer.bias
        np.testing.assert_allclose(actual[: len(expected)], expected, atol=1e-4)


def key_counts(text, **fields):
    features = FeatureSpec(**fields).features(WORDS, np.zeros(0, np.uint32), Inputs(["b b b a", text]))
    sizes, keys = features.all_keys()
    return Counter(keys[sizes[0] :].tolist())


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abcde"), st.integers(1, 200)), max_size=8), st.integers(1, 3))
def test_a_word_counts_again_each_time_that_its_occurrences_double(runs, ngrams):
    text = "".join(f"{word} " * times for word, times in runs)
    occurrences = key_counts(text, ngrams=ngrams, counted=True)
    expected = {key: times.bit_length() if key % 2 else 1 for key, times in occurrences.items()}
    assert key_counts(text, ngrams=ngrams, sublinear=True) == expected


@pytest.mark.parametrize("most_dense_labels", [256, 2], ids=["dense", "sparse"])
@pytest.mark.parametrize("word", ["cheese", "cheesey"], ids=["known", "unseen"])
def test_repeating_a_texts_only_word_leaves_its_unit_vector_alone(word, most_dense_labels, monkeypatch):
    monkeypatch.setattr(nbsvm, "MOST_DENSE_LABELS", most_dense_labels)
    scorer = textclf_cli.train(topic_rows(60), ngrams=1).scorer
    scorer = replace(scorer, spec=FeatureSpec(ngrams=1, sublinear=True, char_ngrams=True), coverage=None)
    once, often = scorer.scores(Inputs([word, f"{word} " * 9])).values
    assert np.abs(once - scorer.bias).max() > 0.1
    np.testing.assert_allclose(often, once, atol=1e-5)


def test_it_hears_what_a_long_text_repeats():
    chance, topics = random.Random(0), ["roads", "software", "catering", "cleaning"]
    filler = [f"{first}{second}" for first in "bcdfghjk" for second in ("ale", "one", "ump", "ist", "ery")]
    rows = []
    for topic in topics * 60:  # every notice names every topic, but its own more often
        words = topics + [topic] * 4 + chance.choices(filler, k=60)
        rows.append({"text": " ".join(chance.sample(words, len(words))), "label": topic})
    assert textclf_cli.train(rows, ngrams=1).summary["held_out"]["accuracy"] > 0.9
    assert textclf_cli.train(rows, ngrams=1, values="binary").summary["held_out"]["accuracy"] < 0.7


def test_the_vocabulary_numbers_keys_in_order_of_first_sight():
    keys = np.random.default_rng(0).integers(0, 2**32, 90_000, np.uint32).repeat(3)
    np.random.default_rng(1).shuffle(keys)
    keys[:2] = 0, 2**32 - 1
    vocabulary, ids = Vocabulary(), keys.copy()
    vocabulary.number(ids)
    assert vocabulary.keys.tolist() == list(dict.fromkeys(keys.tolist()))
    assert (vocabulary.keys[ids] == keys).all() and (vocabulary.counts == np.bincount(ids)).all()
