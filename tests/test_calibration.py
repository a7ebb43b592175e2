import tracemalloc

import numpy as np
import pytest

from textclf_cli.models.calibration import Calibration, fit_sigmoids, fit_softmax, recalibrated
from textclf_cli.models.damping import with_damping

ROWS = 20_000


@pytest.mark.parametrize("scale", [0.5, 1, 9])
def test_a_known_temperature_is_recovered(scale):
    random = np.random.default_rng(0)
    scores = random.normal(size=(ROWS, 4))
    truth = np.eye(4, dtype=bool)[(scale * scores + random.gumbel(size=scores.shape)).argmax(axis=1)]
    assert fit_softmax(scores, truth, np.ones(ROWS), True).scales[0] == pytest.approx(scale, rel=0.05)


def test_known_sigmoids_are_recovered_and_cut_at_half_the_best_f1():
    random = np.random.default_rng(0)
    scores = random.normal(size=(ROWS, 3))
    actual = 1 / (1 + np.exp(-(scores * [1, 2, 3] + [-1, -3, -2])))
    truth = random.random(scores.shape) < actual
    calibration = fit_sigmoids(scores, truth, np.ones(ROWS), each_label=False)
    assert np.abs(calibration.probabilities(scores) - actual).mean() < 0.015
    chosen = actual > calibration.thresholds
    f1 = 2 * (chosen & truth).sum() / (chosen.sum() + truth.sum())
    assert calibration.thresholds[0] == pytest.approx(f1 / 2, abs=0.07)


def test_a_few_easy_rows_do_not_make_certainty():
    truth = np.eye(2, dtype=bool)[[0, 1] * 5]
    assert (
        0.8 < fit_softmax(truth * 2.0 - 1, truth, np.ones(10), True).probabilities(np.array([[1.0, -1]]))[0, 0] < 0.97
    )


def test_the_softmax_agrees_with_numpys():
    scores = np.random.default_rng(0).normal(0, 8, (500, 37)).astype(np.float32)
    powers = np.exp(scores.astype(float) * 1.5 + np.arange(37) / 8)
    found = Calibration([1.5] * 37, list(np.arange(37) / 8)).probabilities(scores)
    np.testing.assert_allclose(found, powers / powers.sum(axis=1, keepdims=True), rtol=3e-5, atol=1e-20)


def drawn(logits, random):
    """A label for each row, with the probabilities of a softmax of its logits."""
    return np.eye(logits.shape[1], dtype=bool)[(logits + random.gumbel(size=logits.shape)).argmax(axis=1)]


def fitted(scores, truth):
    weights = np.ones(len(scores))
    plain = fit_softmax(scores, truth, weights, False)
    return plain, with_damping(plain, scores, truth, weights)


def test_damping_on_paper():
    calibration = Calibration([1, 1], [0, 0], damping=0.5, damped_from=1)
    scores = np.array([[4, -4], [0.5, -0.5]], np.float32)  # leads of 4, which is halved, and of 0.5, which is not
    np.testing.assert_allclose(calibration.logits(scores), [[2, -2], [0.5, -0.5]])
    np.testing.assert_allclose(calibration.probabilities(scores)[:, 0], 1 / (1 + np.exp([-4, -1])), rtol=1e-5)


def test_scores_that_grow_with_length_are_damped_and_keep_their_labels():
    random = np.random.default_rng(0)
    logits = random.normal(0, 1.5, (6000, 5))
    scores, truth = (logits * random.lognormal(2, 1.5, (6000, 1))).astype(np.float32), drawn(logits, random)
    plain, damped = fitted(scores[:3000], truth[:3000])
    scores, truth = scores[3000:], truth[3000:]

    def error(calibration):
        probabilities = calibration.probabilities(scores)
        assert (probabilities.argmax(axis=1) == scores.argmax(axis=1)).all()
        confidences, right = probabilities.max(axis=1), truth[np.arange(3000), scores.argmax(axis=1)]
        return np.abs(np.bincount((confidences * 10).astype(int), right - confidences)).sum() / 3000

    assert error(plain) > 0.15 and error(damped) < 0.06


def test_one_temperature_stays_where_it_is_right():
    random = np.random.default_rng(0)
    scores = random.normal(size=(3000, 5)).astype(np.float32)
    plain, damped = fitted(scores, drawn(2 * scores, random))
    assert damped == plain


def test_recalibration_stretches_damped_logits_alike():
    random, old = np.random.default_rng(0), Calibration([2] * 4, [0, 0.5, 0, 0], damping=0.6, damped_from=1.5)
    scores = random.normal(0, 2, (ROWS, 4)).astype(np.float32)
    new = recalibrated(old, scores, drawn(old.logits(scores) / 2, random))
    np.testing.assert_allclose(new.logits(scores), old.logits(scores) / 2, rtol=0.05, atol=1e-3)


@pytest.mark.parametrize("thresholds", [None, [0.5] * 500])
def test_recalibration_takes_few_bytes_a_score(thresholds):
    scores = np.random.default_rng(0).normal(size=(2000, 500)).astype(np.float32)
    truth = scores == scores.max(axis=1, keepdims=True)
    tracemalloc.start()
    recalibrated(Calibration([1] * 500, [0] * 500, thresholds), scores, truth)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * scores.size
