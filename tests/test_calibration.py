import numpy as np
import pytest

from textclf_cli.models.calibration import Calibration, fit_sigmoids, fit_softmax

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
