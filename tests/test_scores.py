"""`predict --score` and `--min-score`."""

import os

import numpy as np
import pytest
from helpers import textclf, topic_rows, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

import textclf_cli
from textclf_cli.errors import DataError, UsageError
from textclf_cli.models.calibration import Calibration
from textclf_cli.models.label_scores import log_odds, scores_of_label

MIXED = [{"text": text} for text in ("soup", "soup goal", "goal coach", "hotel", "", "Привет")]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 40), st.sampled_from([0.1, 3, 300]), st.sampled_from([0, 0.4]))
def test_log_odds_agree_with_scipy(labels, spread, damping):
    chance = np.random.default_rng(labels)
    scores = (spread * chance.normal(size=(9, labels))).astype(np.float32)
    calibration = Calibration([1.5] * labels, list(chance.normal(size=labels)), damping=damping)
    logits = calibration.logits(scores).astype(float)
    expected = [logits[:, id] - logsumexp(np.delete(logits, id, axis=1), axis=1) for id in range(labels)]
    np.testing.assert_allclose(log_odds(calibration, scores, range(labels)).T, expected, rtol=1e-4, atol=1e-4)


def test_sure_scores_do_not_tie():
    margins = np.arange(-900, 900, 0.25)
    scores = np.column_stack([margins, 0 * margins]).astype(np.float32)
    for calibration in Calibration([1, 1], [0, 0]), Calibration([1, 1], [0, 0], thresholds=[0.5, 0.5]):
        found = scores_of_label(calibration, scores, 0)
        assert (np.diff(found) > 0).all() and found[0] > 0 and found[-1] < 1
        np.testing.assert_allclose(found, np.exp(-np.logaddexp(0, -margins)), rtol=1e-5, atol=1e-250)
        np.testing.assert_allclose(1 - found, np.exp(-np.logaddexp(0, margins)), rtol=1e-5, atol=3e-9)


def test_the_score_is_the_labels_probability_even_where_the_model_abstains(model, tagger):
    for one in map(textclf_cli.load, (model, tagger)):
        answers = one.predict(MIXED, score="sport", min_confidence=0.999, top=1)
        assert [a["score"] for a in answers] == [a["score"] for a in one.predict(MIXED, score="sport")]
        expected = one.probabilities(MIXED)[:4, one.labels.index("sport")]
        assert [answer.pop("score") for answer in answers] == [
            *(pytest.approx(p, rel=1e-4) for p in expected),
            None,
            None,
        ]
        assert answers == one.predict(MIXED, min_confidence=0.999, top=1)


def test_min_score_keeps_rows_that_another_label_wins(model):
    scored = textclf_cli.predict(model, MIXED, score="sport")
    least = scored[0]["score"]  # of "soup"
    kept = textclf("predict", "-m", model, "--score", "sport", "--min-score", least, "--stats", "stats", stdin=MIXED)
    assert kept.records == [record for record in scored[:4] if record["score"] >= least]
    assert kept.records[0]["prediction"] == "food"
    both = textclf_cli.predict(model, MIXED, score="sport", min_score=0, keep="travel")
    assert [record["text"] for record in both] == ["hotel"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"keep": "food", "min_confidence": 0.02}, "--score food --min-score 0.02"),
        ({"min_score": 0.5}, "needs --score"),
        ({"score": "food", "min_score": 2}, "from 0 to 1"),
        ({"score": "food", "min_score": float("nan")}, "from 0 to 1"),
        ({"score": "drink"}, "no label"),
    ],
)
def test_mistakes_are_usage_errors(model, options, cause):
    with pytest.raises(UsageError, match=cause):
        textclf_cli.predict(model, MIXED, **options)


def test_a_users_own_score_is_never_lost(model):
    (answered,) = textclf_cli.predict(model, [{"text": "soup"}])
    for record in {"score": 0.123456789, "text": "soup"}, answered | {"score": 0.123456789}:
        assert textclf_cli.predict(model, [record])[0]["score"] == 0.123456789
        assert textclf_cli.explain(model, [record])[0]["score"] == 0.123456789
        assert textclf_cli.predict(model, [record], score="food", into="x")[0]["score"] == 0.123456789
        with pytest.raises(DataError, match='"score" of its own'):
            textclf_cli.predict(model, [record], score="food")
        assert textclf_cli.predict(model, [record], score="food", overwrite=True)[0]["score"] > 0.5


@pytest.mark.parametrize("into", [None, "x"])
def test_our_own_score_is_replaced(model, into):
    first = textclf_cli.predict(model, MIXED, score="food", into=into)
    assert textclf_cli.predict(model, first, score="sport", into=into) == textclf_cli.predict(
        model, MIXED, score="sport", into=into
    )
    assert ("score" in textclf_cli.predict(model, first, into=into)[0]) == (into is None)


def test_a_score_comes_from_the_model_that_answered(model):
    other = textclf_cli.train([*topic_rows(90, noise=0.3), *[{"text": "paint", "label": "art"}] * 5])
    first, second = (textclf_cli.predict(one, MIXED[:4], score="sport") for one in (model, other))
    found = textclf_cli.predict(model, MIXED[:4], score="sport", fallback=other)
    passed_on = [record["answered_by_model"] == "fallback" for record in found]
    assert any(passed_on) and not all(passed_on)
    assert [one["score"] for one in found] == [(second if on else first)[n]["score"] for n, on in enumerate(passed_on)]
    with pytest.raises(UsageError, match="no label"):
        textclf_cli.predict(other, MIXED, score="art", fallback=model)


def test_shards_are_redone_for_another_threshold(model):
    def lines_kept(least):
        textclf("predict", "-m", model, "--score", "food", "--min-score", least, "--output-dir", "out", "in.jsonl")
        with open(os.path.join("out", "in.jsonl")) as file:
            return len(file.readlines())

    write_jsonl("in.jsonl", topic_rows(30))
    assert (lines_kept(0.5), lines_kept(0)) == (10, 30)
