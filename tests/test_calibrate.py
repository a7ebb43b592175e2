import random
from pathlib import Path

import numpy as np
import pytest
from helpers import TOPICS, sentence, tagged_rows, textclf, topic_rows, write_jsonl
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from textclf_cli.abstention.thresholds import NEVER, Decisions, best_provable, lowest_threshold
from textclf_cli.evaluation.statistics import binomial_cdf, wilson_interval
from textclf_cli.models.file import PrecisionTarget


def traffic(count, seed):
    """A quarter of the texts are about two topics, and have the label of either."""
    chance, rows = random.Random(seed), topic_rows(count, seed)
    for row in rows[::4]:
        row["text"] = sentence(chance, [row["label"], chance.choice([t for t in TOPICS if t != row["label"]])])
    return rows


def calibrate(model, rows, *options, status=0):
    return textclf("calibrate", "-m", model, *options, "-o", "new", stdin=rows, status=status)


def decided(confidences, right, weights=1.0):
    rows = np.arange(len(right))
    return Decisions(rows, np.zeros_like(rows), confidences, right, np.broadcast_to(weights, len(right)))


@given(st.integers(1, 5000), st.floats(0, 1), st.floats(0.001, 0.999))
def test_binomial_arithmetic_is_scipys(trials, share, chance):
    count = int(share * trials)
    assert binomial_cdf(count, trials, chance) == pytest.approx(stats.binom.cdf(count, trials, chance), abs=1e-9)
    expected = stats.binomtest(count, trials).proportion_ci(method="wilson")
    assert wilson_interval(count, trials) == pytest.approx(expected, abs=1e-5)


def test_a_threshold_on_paper():
    confidences, promise = np.linspace(0.99, 0.01, 99), PrecisionTarget(0.9, 0.95, False)
    assert lowest_threshold(decided(confidences, np.arange(99) < 36), promise) == confidences[35]  # 0.9**36 < 0.025
    assert lowest_threshold(decided(confidences, np.arange(99) < 35), promise) == NEVER


def test_copies_are_no_proof_but_do_spoil_the_precision():
    promise, sure = PrecisionTarget(0.9, 0.95, False), np.full(200, 0.9)
    assert lowest_threshold(decided(sure, np.ones(200, bool), 1 / 5), promise) == 0.9  # 40 texts
    assert lowest_threshold(decided(sure, np.ones(200, bool), 1 / 10), promise) == NEVER  # 20 texts
    right = np.arange(200) < 150  # and 50 copies of one mistake
    assert lowest_threshold(decided(sure, right, np.where(right, 1, 1 / 50)), promise) == NEVER


@given(st.integers(20, 400), st.floats(0.3, 1))
def test_the_best_provable_precision_is_the_clopper_pearson_bound(rows, share):
    hits = int(share * rows)
    bound = stats.binomtest(hits, rows).proportion_ci(0.95, method="exact").low
    precision, _ = best_provable(
        decided(np.full(rows, 0.5), np.arange(rows) < hits), PrecisionTarget(0.9999, 0.95, False)
    )
    assert bound - 0.01 < precision <= bound


def test_the_true_precision_meets_the_promise_as_often_as_assured():
    chance, met = np.random.default_rng(0), 0
    for _ in range(300):
        confidences = chance.uniform(0.5, 1, 1000)
        threshold = lowest_threshold(
            decided(confidences, chance.random(1000) < confidences), PrecisionTarget(0.9, 0.95, False)
        )
        met += (1 + threshold) / 2 >= 0.9
    assert met >= 285


@pytest.mark.parametrize("mode", ["--overall", "--per-label"])
def test_predict_then_keeps_the_promise(model, mode):
    summary = calibrate(model, traffic(1500, 1), "--precision", 0.95, mode).record
    before, after = (textclf("eval", "-m", path, stdin=traffic(3000, 2)).record for path in (model, "new"))
    assert before["answered_precision"] < 0.9 < 0.95 <= after["answered_precision"]
    assert after["coverage"] == pytest.approx(summary["coverage"], abs=0.04) and after["coverage"] > 0.65
    assert set(textclf("predict", "-m", "new", stdin=traffic(99, 3)).stdout.split(b'"')) >= {
        b"low_confidence",
        b"guess",
    }


def test_confidence_follows_recent_traffic_and_the_labels_stay(model):
    rows = topic_rows(1000, 2, noise=0.4)
    calibrate(model, topic_rows(1000, 1, noise=0.4))
    before, after = (textclf("eval", "-m", path, stdin=rows).record for path in (model, "new"))
    assert before["ece"] > 0.2 > 0.08 > after["ece"] and before["confusions"] == after["confusions"]


def test_multi_label(tagger):
    rows = [
        row | {"text": row["text"] + " soup"} if n % 6 == 0 else row for n, row in enumerate(tagged_rows(1200, seed=1))
    ]
    calibrate(tagger, rows[:600], "--precision", 0.97)
    assert textclf("eval", "-m", "new", stdin=rows[600:]).record["answered_precision"] >= 0.97


def test_out_of_scope_rows_raise_the_threshold(model):
    foreign = write_jsonl("foreign", traffic(1200, 5)[::4])
    plain = calibrate(model, traffic(1200, 1), "--precision", 0.93).record
    wary = calibrate(model, traffic(1200, 1), "--precision", 0.93, "--out-of-scope", foreign).record
    assert wary["threshold"] > plain["threshold"] and wary["out_of_scope_answered"] < 0.2 < wary["coverage"]


def test_it_says_when_rows_are_few(model):
    assert "at least 72" in calibrate(model, topic_rows(30, 1), "--precision", 0.95, status=65).stderr
    assert "no threshold" in calibrate(model, topic_rows(300, 1, noise=0.9), "--precision", 0.9, status=65).stderr
    assert not Path("new").exists()
    result = calibrate(model, topic_rows(150, 1), "--precision", 0.95, "--per-label")
    assert result.record["labels_with_too_few_rows"] == list(TOPICS)
    calibrate(model, topic_rows(150), "--precision", 95, status=2)


def test_a_retrain_never_switches_abstention_off_in_silence(model):
    gold = write_jsonl("gold", traffic(600, 2))
    textclf("calibrate", "-m", model, "--precision", 0.95, "-o", "old", stdin=traffic(900, 1))
    assert "calibrate" in textclf("train", "--like", "old", "-o", "next", stdin=topic_rows(300)).stderr
    for command in ("predict", "explain"):
        assert "not calibrated" in textclf(command, "-m", "next", gold, status=65).stderr
    for unready in (model, "next"):
        assert "calibrate it" in textclf("eval", "-m", unready, "--against", "old", gold, status=1).stderr
    assert calibrate("next", traffic(900, 1)).record["precision"] == 0.95
    textclf("eval", "-m", "new", "--against", "old", gold)
    assert "--like old" in textclf("train", "-o", "old", "-q", stdin=topic_rows(30)).stderr
