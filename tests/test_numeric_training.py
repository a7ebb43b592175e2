"""`train --numeric`: bins, calibration and the summary."""

import json
import math
import random

import numpy as np
import pytest
from helpers import FILLER, ROOT, on_terminal, parse, textclf, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

import textclf_cli
from textclf_cli import DataError, UsageError
from textclf_cli.training.numeric_bins import MOST_BINS, Bins
from textclf_cli.training.numeric_calibration import fit_expectation

GRADES = ["awful", "poor", "fair", "good", "superb"]


def rated_rows(count, seed=0, scale=lambda mean: mean):
    """The label is the mean grade of three words, from 1 to 5."""
    chance = random.Random(seed)
    rows = []
    for _ in range(count):
        grades = chance.sample(range(15), 3)
        words = [GRADES[grade // 3] + "abc"[grade % 3] for grade in grades] + chance.choices(FILLER, k=4)
        chance.shuffle(words)
        rows.append({"text": " ".join(words), "label": scale(1 + sum(grade // 3 for grade in grades) / 3)})
    return rows


def predictions(model, rows):
    return np.array([answer["prediction"] for answer in model.predict([row["text"] for row in rows])])


@pytest.mark.parametrize(
    "scale",
    [round, lambda mean: f"{mean:.2f}", lambda mean: math.exp(1.5 * mean), lambda mean: -1e-6 * mean, lambda m: m // 3],
    ids=["whole", "strings", "skewed", "tiny", "two values"],
)
def test_it_explains_most_of_the_variance(scale):
    model = textclf_cli.train(rated_rows(500, scale=scale), numeric=True, jobs=1)
    test = rated_rows(200, seed=1, scale=scale)
    truth = np.array([float(row["label"]) for row in test])
    errors = predictions(model, test) - truth
    assert np.square(errors).mean() < 0.4 * truth.var() and abs(errors.mean()) < 0.1 * truth.std()


def test_the_summary_has_the_figures_of_the_dev_rows():
    rows, dev = rated_rows(300), rated_rows(100, seed=1)
    model = textclf_cli.train(rows, dev=dev, numeric=True, jobs=1)
    truth, predicted = np.array([row["label"] for row in dev]), predictions(model, dev)
    held_out, baseline = model.summary["held_out"], model.summary["baseline"]
    assert held_out["rows"] == 100
    assert held_out["mae"] == pytest.approx(np.abs(predicted - truth).mean(), rel=1e-4)
    assert held_out["rmse"] == pytest.approx(np.sqrt(np.square(predicted - truth).mean()), rel=1e-4)
    assert held_out["spearman"] == pytest.approx(spearmanr(truth, predicted).statistic, rel=1e-4)
    assert baseline["prediction"] == pytest.approx(np.mean([row["label"] for row in rows]))
    assert textclf_cli.train(rows[::-1], dev=dev, like=model, jobs=1).to_bytes() == model.to_bytes()


def test_an_outlier_does_not_drag_the_predictions(caplog):
    rows, test = rated_rows(300), rated_rows(100, seed=1)
    rows[0]["label"] = 1e9
    predicted = predictions(textclf_cli.train(rows, numeric=True, jobs=1), test)
    assert np.abs(predicted - [row["label"] for row in test]).mean() < 0.35
    assert "1 labels, such as 1e+09, are far from all the others" in caplog.text


@pytest.mark.parametrize("arch", ["nb", "maxent", "svm"])
def test_other_architectures(arch):
    summary = textclf_cli.train(rated_rows(300), numeric=True, arch=arch, jobs=1).summary
    assert summary["held_out"]["rmse"] < 0.7 * summary["baseline"]["rmse"]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=60).filter(lambda numbers: len(set(numbers)) > 1))
def test_any_numbers_get_bins_and_a_finite_calibration(numbers):
    numbers = np.array(numbers)
    bins = Bins.of(numbers)
    assert 2 <= len(bins.values) <= MOST_BINS and set(map(float, bins.nearest(numbers))) == set(bins.values)
    soft = bins.spread(numbers).probabilities.astype(float)
    assert np.allclose(soft.sum(axis=1), 1)
    calibration = fit_expectation(soft, numbers, np.ones(len(numbers)), bins.values)
    assert np.isfinite([*calibration.scales, *calibration.shifts]).all()


def test_scores_that_say_nothing_give_the_mean():
    chance = np.random.default_rng(0)
    numbers, scores, bins = (
        chance.choice([0.0, 0, 0, 1, 10], 2000),
        chance.normal(size=(2000, 3)),
        np.array([0.0, 1, 10]),
    )
    predicted = fit_expectation(scores, numbers, np.ones(2000), bins).probabilities(scores) @ bins
    assert predicted.mean() == pytest.approx(numbers.mean(), abs=0.05) and predicted.std() < 0.1 * numbers.std()


@pytest.mark.parametrize(
    "options", [{"class_weight": "balanced"}, {"none_label": 0}, {"label": ["a", "b"]}, {"soft_labels": "top"}]
)
def test_options_for_classes_are_refused(options):
    with pytest.raises(UsageError, match="--numeric"):
        textclf_cli.train([], numeric=True, **options)


def test_a_search_goes_by_the_squared_error():
    summary = textclf_cli.train(rated_rows(200), numeric=True, arch="auto", budget=0.5, encoder="none", jobs=1).summary
    (chosen,) = (trial for trial in summary["leaderboard"] if trial["chosen"])
    explained = 1 - (summary["held_out"]["rmse"] / summary["baseline"]["rmse"]) ** 2
    assert summary["metric"] == "r2" and chosen["score"] == pytest.approx(explained, abs=0.01)


def test_a_saved_model_still_gives_its_numbers():
    folder = ROOT / "tests/saved_models/numeric"
    expected = parse((folder / "format2-linear.jsonl").read_bytes())
    predicted = predictions(textclf_cli.load(folder / "format2-linear.tclf"), expected)
    assert predicted == pytest.approx([row["prediction"] for row in expected], abs=1e-4)


def test_one_value_is_refused():
    with pytest.raises(DataError, match='every row\'s "label" is 3'):
        textclf_cli.train(rated_rows(20, scale=lambda mean: 3), numeric=True)


def test_split_gives_each_part_the_same_spread():
    rows = textclf_cli.split(rated_rows(200), numeric=True, folds=2)
    first, second = ([row["label"] for row in rows if row["split"] == fold] for fold in (1, 2))
    assert np.mean(first) == pytest.approx(np.mean(second), abs=0.06)


def test_the_commands():
    write_jsonl("rated.jsonl", rated_rows(120))
    assert "--numeric" in textclf("train", "rated.jsonl", "-o", "m", status=65).stderr
    assert "Spearman" in str(on_terminal("train", "--numeric", "rated.jsonl", "-o", "m"))
    assert json.loads(textclf("eval", "-m", "m", stdin=rated_rows(50, seed=1)).stdout)["spearman"] > 0.7
    with pytest.raises(UsageError, match="calibrate does not apply to a numeric model"):
        textclf_cli.calibrate("m", rated_rows(50, seed=1))
