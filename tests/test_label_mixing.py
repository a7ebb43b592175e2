"""What the default model does after its first weights: reweighting, mixing the labels, and shifting them."""

import random
import tracemalloc

import numpy as np
import pytest
from helpers import topic_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import textclf_cli
from textclf_cli.data.inputs import Inputs
from textclf_cli.models.calibration import Calibration, fit_softmax_sparingly
from textclf_cli.models.linear import fit
from textclf_cli.models.linear.label_mixing import FitScores, Likeness, Mixing, best_candidate
from textclf_cli.models.top_label import for_best_label
from textclf_cli.training import fitting

WORDS = ["".join(random.Random(seed).choices("abcdefghijklmnopqrstuvwxyz", k=6)) for seed in range(2000)]


def graded_rows(count, seed):
    """Five grades, which only the share of kind and unkind words tells apart."""
    chance, rows = random.Random(seed), []
    for index in range(count):
        grade = index % 5
        words = [WORDS[chance.randrange(150) + 150 * (chance.random() < 0.05 + 0.225 * grade)] for _ in range(14)]
        rows.append({"text": " ".join(words + chance.sample(WORDS[300:], 3)), "label": f"grade{grade}"})
    return rows


def test_graded_labels_gain_and_the_held_out_figure_stays_true(monkeypatch):
    train, test = graded_rows(1000, seed=0), graded_rows(2000, seed=1)
    model = textclf_cli.train(train, char_ngrams=False)
    report = textclf_cli.evaluate(model, test)
    monkeypatch.setattr(fitting, "can_mix", lambda data: False)
    unmixed = textclf_cli.evaluate(textclf_cli.train(train, char_ngrams=False), test)
    assert report["accuracy"] > unmixed["accuracy"] + 0.08
    assert model.summary["held_out"]["accuracy"] == pytest.approx(report["accuracy"], abs=0.05)
    assert report["ece"] < 0.06


def intent_rows(count, seed):
    """Eighty labels, drawn at random. A text has words of its label's own, and some that all labels use."""
    chance = random.Random(seed)
    labels = chance.choices(range(80), k=count)
    texts = [chance.sample(WORDS[100 + 6 * label :][:6], 2) + chance.sample(WORDS[:100], 5) for label in labels]
    return [{"text": " ".join(text), "label": f"intent{label}"} for text, label in zip(texts, labels, strict=True)]


def test_labels_of_one_or_two_rows_are_not_given_away_by_the_folds_that_learned_them(monkeypatch):
    monkeypatch.setattr("textclf_cli.models.linear.label_mixing.LEAST_ROWS", 100)
    train, test = intent_rows(160, seed=0), intent_rows(1000, seed=1)
    accuracy = textclf_cli.evaluate(textclf_cli.train(train, char_ngrams=False), test)["accuracy"]
    monkeypatch.setattr(fitting, "can_mix", lambda data: False)
    assert accuracy > textclf_cli.evaluate(textclf_cli.train(train, char_ngrams=False), test)["accuracy"] - 0.02


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 1 << 30))
def test_mixed_weights_give_the_mixed_scores(seed):
    chance = np.random.default_rng(seed)
    scorer = textclf_cli.train(topic_rows(9)).scorer
    mixing = Mixing(chance.normal(size=(3, 3)).astype(np.float32), chance.normal(size=3).astype(np.float32))
    inputs = Inputs([row["text"] for row in topic_rows(9)])
    expected = scorer.scores(inputs).values @ mixing.matrix + mixing.offset
    np.testing.assert_allclose(mixing.fold_into(scorer).scores(inputs).values, expected, atol=0.03)


def independent_scores(seed, rows=1500, labels=6):
    """Scores whose softmax is the truth, so that nothing can improve them."""
    chance = np.random.default_rng(seed)
    scores = chance.normal(0, 0.6, (rows, labels)).astype(np.float32)
    return scores, (3 * scores + chance.gumbel(size=scores.shape)).argmax(axis=1)


def is_mixed(scores, labels):
    fits, rows = [FitScores(scores, Likeness.of(scores))], np.arange(len(labels))
    return best_candidate(fits, rows, labels, np.ones(len(labels), np.float32)) is not None


def test_scores_that_are_already_right_are_seldom_mixed_or_shifted():
    mixed = shifted = 0
    for seed in range(20):
        scores, labels = independent_scores(seed)
        mixed += is_mixed(scores, labels)
        shifted += any(fit_softmax_sparingly(scores, np.eye(6)[labels], np.ones(len(labels))).shifts)
    assert mixed <= 4 and shifted <= 4


def test_scores_that_are_wrong_are_never_turned_upside_down():
    scores, labels = independent_scores(0)
    fits, rows = [FitScores(-scores, Likeness.of(-scores))], np.arange(len(labels))
    best = best_candidate(fits, rows, labels, np.ones(len(labels), np.float32))
    assert best is None or (best.scores.argmax(axis=1) == labels).mean() < 1 / 6


def test_mixed_scores_do_not_depend_on_the_order_in_which_blas_adds():
    chance = np.random.default_rng(0)
    scores, matrix = chance.normal(size=(2, 200, 200)).astype(np.float32)
    offset, order = np.zeros(200, np.float32), chance.permutation(200)
    mixed = Mixing(matrix, offset).apply(scores)
    assert np.array_equal(mixed, Mixing(matrix[order], offset).apply(scores[:, order]))
    np.testing.assert_allclose(mixed, scores.astype(float) @ matrix, atol=2e-4)
    assert np.allclose(Likeness.of(scores).similarities, Likeness.of(scores[order]).similarities, atol=1e-5)


def test_hundreds_of_labels_are_not_compared_pair_by_pair(monkeypatch):
    monkeypatch.delattr(Likeness, "of")
    rows = [{"text": WORDS[index], "label": f"label{index % 300}"} for index in range(600)]
    assert textclf_cli.train(rows, frequency_feature=True, char_ngrams=False).scorer.sizes is None


def test_rescaling_makes_no_copy_of_all_the_duals(monkeypatch):
    rescale, shares = fit.DualAscent.rescale, []

    def rescale_and_measure(ascent, factors):
        tracemalloc.start()
        rescale(ascent, factors)
        shares.append(tracemalloc.get_traced_memory()[1] / ascent.duals.nbytes)
        tracemalloc.stop()

    monkeypatch.setattr(fit, "BLOCK_DUALS", 1000)
    monkeypatch.setattr(fit.DualAscent, "rescale", rescale_and_measure)
    textclf_cli.train(intent_rows(3000, seed=0), dev=intent_rows(50, seed=1))
    assert max(shares) < 0.5


def test_a_label_whose_scores_are_too_high_is_shifted_back():
    scores, labels = independent_scores(0, rows=10_000)
    scores[:, 0] += 0.2
    shifts = fit_softmax_sparingly(scores, np.eye(6)[labels], np.ones(len(labels))).shifts
    assert shifts[0] - np.mean(shifts[1:]) == pytest.approx(-3 * 0.2, abs=0.1)


@pytest.mark.parametrize("damping", [0, 0.4])
def test_a_known_damping_is_recovered_from_right_and_wrong_answers(damping):
    scores, _ = independent_scores(0, rows=20_000)
    actual = Calibration([4.0] * 6, [0.0] * 6, damping=damping, damped_from=1.2)
    labels = (actual.logits(scores) + np.random.default_rng(1).gumbel(size=scores.shape)).argmax(axis=1)
    found = for_best_label(Calibration([3.3] * 6, [0.0] * 6), scores, np.eye(6)[labels], np.ones(len(labels)))
    assert found.damping == pytest.approx(damping, abs=0.08)
    assert np.abs(found.probabilities(scores) - actual.probabilities(scores)).max(axis=1).mean() < 0.01


@pytest.mark.parametrize("scores", [np.zeros((200, 3)), np.eye(3)[np.arange(200) % 3]], ids=["constant", "perfect"])
def test_scores_without_noise_are_left_alone(scores):
    assert not is_mixed(scores.astype(np.float32), np.arange(200) % 3)


def test_after_rescaling_the_weights_are_still_the_sum_of_the_rows_times_their_duals(monkeypatch):
    rescale, checked = fit.DualAscent.rescale, []

    def rescale_and_check(ascent, factors):
        rescale(ascent, factors)
        weights, subset = ascent.fit.weights, ascent.subset
        expected = np.zeros((len(factors), 3))
        for row in subset.rows:
            columns, counts = subset.count(np.array([row]), np.ones(len(subset.data), np.float32), once=False)
            expected[columns] += np.outer(counts * ascent.fit.inverse_norms[row], ascent.duals[row])
        expected *= weights.scaling.squared_scales[:, None]
        np.testing.assert_allclose(weights.matrix[:, :3], expected, atol=1e-4)
        checked.append(factors.std())

    monkeypatch.setattr(fit.DualAscent, "rescale", rescale_and_check)
    textclf_cli.train(topic_rows(30, noise=0.2), dev=topic_rows(9, seed=1))
    assert checked and min(checked) > 0.05


def test_tags_of_one_row_each_are_given_to_texts_like_theirs():
    texts = {"refund": "refund my order", "delivery": "where is the parcel", "login": "reset a password"}
    model = textclf_cli.train([{"text": text, "label": [tag]} for tag, text in texts.items()])
    answers = model.predict([{"text": text} for text in ("refund order", "the parcel", "password reset")])
    assert [answer["prediction"] for answer in answers] == [[tag] for tag in texts]


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}], ids=str)
def test_a_dev_file_of_one_label_does_not_turn_the_model_towards_it(options):
    train, others, test = (graded_rows(1500, seed) for seed in range(3))
    dev = [row for row in others if row["label"] == others[0]["label"]]
    model = textclf_cli.train(train, dev=dev, **options)
    given = [answer["prediction"] for answer in model.predict(test)]
    assert given.count(dev[0]["label"]) < 1.5 * [row["label"] for row in test].count(dev[0]["label"])
    assert not any(model.header.calibration.shifts)
