"""`eval --against`."""

import random

import pytest
from helpers import textclf, topic_rows
from scipy import stats

import textclf_cli
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.labels import LabelSet
from textclf_cli.evaluation.against import verdicts
from textclf_cli.evaluation.comparison import compare
from textclf_cli.evaluation.metrics import Outcomes
from textclf_cli.evaluation.statistics import adjusted_sign_tests
from textclf_cli.io.batch import Place
from textclf_cli.io.frames import open_data
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.file import PrecisionTarget
from textclf_cli.operations.evaluate import EvaluateOptions, evaluate


def failed(comparison, new=None, old=None, allow_drop=False):
    return " ".join(verdict.failure or "" for verdict in verdicts(comparison, new, old, allow_drop)).strip()


def failures(gold, new, old, guesses=None, none_label=None):
    """For two lists of predictions. Both models have the same best `guesses`, if these are given."""
    places = [Place("gold", row + 1) for row in range(len(gold))]
    sides = [Outcomes(gold, side, [], guesses or side, places) for side in (new, old)]
    labels = LabelSet(sorted({*gold, *new, *old, *(guesses or [])} - {None}))
    return failed(compare(*sides, labels, 0.05, none_label) | {"gone_labels": []})


def noisy(gold, labels, accuracy, chance):
    return [label if chance.random() < accuracy else (label + 1) % labels for label in gold]


@pytest.mark.parametrize(("labels", "rows"), [(77, 10), (150, 10), (150, 60)])
def test_losing_all_ten_rows_of_one_label_fails_among_many_that_change(labels, rows):
    chance, rest = random.Random(1), list(range(1, labels)) * rows
    old, new = [0] * 10 + noisy(rest, labels, 0.85, chance), [1] * 10 + noisy(rest, labels, 0.85, chance)
    assert "the label 0 is significantly worse: 10 rows lost" in failures([0] * 10 + rest, new, old)


def test_equally_good_models_seldom_fail():
    chance, gold = random.Random(0), list(range(20)) * 25
    alarms = [failures(gold, noisy(gold, 20, 0.7, chance), noisy(gold, 20, 0.7, chance)) for _ in range(200)]
    assert sum(map(bool, alarms)) <= 0.05 * 200


def test_adjusted_p_values_worked_on_paper():
    # Two rows can give 1/4 at best, and three rows 1/8, so only the second test counts against the first.
    assert adjusted_sign_tests([3, 1, 2], [0, 2, 0]) == pytest.approx([2 / 8, 1, 2 / 8 + 1 / 4])
    assert adjusted_sign_tests([30], [12]) == pytest.approx([stats.binom.cdf(12, 42, 0.5)])


def test_the_same_guesses_fail_if_the_answers_are_worse():
    gold, guesses = ["a"] * 400, ["a"] * 300 + ["b"] * 100
    careful, timid = ["a"] * 300 + [None] * 100, ["a"] * 200 + [None] * 200
    assert "precision of the answers fell from 100.0% to 75.0%" in failures(gold, guesses, careful, guesses)
    assert "coverage of rows in scope fell from 75.0% to 50.0%" in failures(gold, timid, careful, guesses)
    assert failures(gold, ["a"] * 285 + [None] * 115, careful, guesses) == ""


def test_refusing_more_out_of_scope_rows_is_no_drop_and_refusing_fewer_is():
    gold, eager, careful = ["a"] * 100 + ["x"] * 100, ["a"] * 200, ["a"] * 100 + [None] * 100
    assert failures(gold, careful, eager, eager, "x") == ""
    assert failures(gold, ["a"] * 80 + [None] * 120, eager, eager, "x") == ""  # 180 rows are right, not 100
    assert "out-of-scope rows fell from 100.0% to 0.0%" in failures(gold, eager, careful, eager, "x")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"precision": 0.8}, "fell from 0.95 to 0.8"),
        ({"assurance": 0.5}, "assurance fell"),
        ({"per_label": False}, "each label"),
        ({"out_of_scope": 0}, "out-of-scope"),
        ({"thresholds": None}, "calibrate it"),
    ],
)
def test_a_weaker_promise_fails_even_if_drops_are_allowed(change, cause):
    old = {"precision": 0.95, "assurance": 0.9, "per_label": True, "thresholds": [0.5], "out_of_scope": 0.3}
    assert cause in failed({}, PrecisionTarget(**old | change), PrecisionTarget(**old), allow_drop=True)
    assert failed({}, PrecisionTarget(**old), PrecisionTarget(**old | change), allow_drop=True) == ""


def against(new, old, rows):
    return evaluate(new, open_data(rows), EvaluateOptions(against=old), Rejects(), Runtime())["against"]


def test_a_label_that_is_gone_fails_on_a_single_row(model):
    new = textclf_cli.train([row for row in topic_rows(90) if row["label"] != "travel"])
    assert 'lacks the labels ["travel"]' in failed(against(new, textclf_cli.load(model), topic_rows(3, seed=5)))


def test_rows_that_either_model_learned_from_are_left_out_or_refused(model):
    new = textclf_cli.train(topic_rows(90, seed=1))
    rows = topic_rows(20) + topic_rows(30, seed=1) + topic_rows(40, seed=2)
    comparison = against(new, textclf_cli.load(model), rows)
    assert comparison["rows"] == 40
    new.save("new")
    assert "learned from 100%" in textclf("eval", "-m", "new", "--against", model, stdin=rows[:50], status=65).stderr


def test_a_model_that_keeps_only_a_sample_of_its_training_texts_refuses_them_too():
    rows = topic_rows(2000)
    small = textclf_cli.train(rows, max_size="20kB")
    with pytest.raises(textclf_cli.DataError, match="learned from"):
        against(small, small, rows)
    assert against(small, small, topic_rows(200, seed=1))["rows"] >= 199
