"""`eval`'s ranking figures, its groups, and its table of several models."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import on_terminal, tagged_rows, textclf, topic_rows, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

import textclf_cli
from textclf_cli.errors import DataError, GateError, UsageError
from textclf_cli.evaluation import groups, score_table
from textclf_cli.evaluation.paired import jackknife
from textclf_cli.evaluation.ranking import areas

GOLD = [row | {"side": n % 2} for n, row in enumerate(topic_rows(120, seed=7, noise=0.4))]


@pytest.fixture(scope="module")
def router(model):
    return textclf_cli.load(model)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=30))
def test_areas_agree_with_scikit_learn_under_ties(rows):
    scores, truth = map(np.array, zip(*rows, (2, True), (3, False), strict=True))
    expected = roc_auc_score(truth, scores), average_precision_score(truth, scores)
    assert areas(scores, scores[truth]) == pytest.approx(expected)


@pytest.mark.parametrize("in_memory", [1 << 22, 100])
def test_a_models_areas_agree_with_scikit_learn(router, monkeypatch, in_memory):
    monkeypatch.setattr(score_table, "SCORES_IN_MEMORY", in_memory)
    monkeypatch.setattr("textclf_cli.models.model.MOST_SCORES_AT_ONCE", 50)
    report = textclf_cli.evaluate(router, [{"text": "soup"}, *GOLD])
    truth = np.array([[row["label"] == label for label in router.labels] for row in GOLD])
    scores = np.array([[one["score"] for one in router.predict(GOLD, score=label)] for label in router.labels]).T
    for name, reference in ("roc_auc", roc_auc_score), ("average_precision", average_precision_score):
        assert report[name] == pytest.approx(reference(truth, scores), abs=1e-6)
        assert [row[name] for row in report["labels"]] == pytest.approx(
            reference(truth, scores, average=None), abs=1e-6
        )


def test_unreadable_rows_rank_last_and_unseen_labels_by_chance(router):
    rows = [("soup", "food"), ("", "food"), ("goal", "sport"), ("hotel", "drink")]
    report = textclf_cli.evaluate(router, [{"text": text, "label": label} for text, label in rows])
    found = {row["label"]: row["roc_auc"] for row in report["labels"]}
    assert found == {"food": 0.5, "sport": 1, "travel": None, "drink": 0.5}


def test_too_many_scores_give_null(router, monkeypatch, caplog):
    monkeypatch.setattr(score_table, "MOST_SCORES", 100)
    assert textclf_cli.evaluate(router, GOLD)["roc_auc"] is None and "rows times labels" in caplog.text


def test_written_scores_rank_as_the_model_does(router):
    rows = [*GOLD, {"text": "", "label": "food"}]
    direct = textclf_cli.evaluate(router, rows)
    scored = textclf_cli.evaluate(None, textclf_cli.predict(router, rows, score="food"), score="food")
    assert scored["roc_auc"] == direct["labels"][0]["roc_auc"]
    all_labels, some = (textclf_cli.evaluate(None, textclf_cli.predict(router, rows, top=n)) for n in (3, 2))
    assert all_labels["roc_auc"] == pytest.approx(direct["roc_auc"], abs=0.01) and some["roc_auc"] is None


def test_precision_at_k_worked_on_paper():
    top = [{"label": label, "probability": 0.1} for label in "abc"]
    rows = [{"label": gold, "prediction": ["a"], "top": top} for gold in (["a", "c"], ["b", "z", "y"])]
    report = textclf_cli.evaluate(None, rows)
    assert [report[f"precision_at_{k}"] for k in (1, 3, 5)] == [0.5, 0.5, None]
    assert [report[f"recall_at_{k}"] for k in (1, 3, 5)] == [0.2, 0.6, None]


def test_precision_at_k_is_the_same_with_a_model_or_through_predict(router):
    rows = [*tagged_rows(60, seed=1), {"text": "", "label": ["food"]}]
    for one in textclf_cli.train(tagged_rows(150)), router:
        direct, piped = (
            textclf_cli.evaluate(one, rows),
            textclf_cli.evaluate(None, textclf_cli.predict(one, rows, top=3)),
        )
        assert direct["precision_at_1"] == piped["precision_at_1"] == pytest.approx(40 / 61, abs=1e-6)
        assert direct["recall_at_3"] == piped["recall_at_3"] == pytest.approx(60 / 61, abs=1e-6)


def test_each_group_is_scored_as_it_would_be_alone(router):
    report = textclf_cli.evaluate(router, [{"text": "soup", "side": 0}, *GOLD], by="side")
    assert [group.pop("value") for group in report["groups"]] == [0, 1]
    for side, group in enumerate(report["groups"]):
        assert group.items() <= textclf_cli.evaluate(router, GOLD[side::2]).items()


def test_untidy_groups(monkeypatch):
    rows = [{"label": "a", "prediction": "a", "m": {"g": value}} for value in (1, "1", [1, "x", "x"], None, "", [])]
    found = textclf_cli.evaluate(None, rows, by="m.g")["groups"]
    assert [(group["value"], group["rows"]) for group in found] == [(None, 3), (1, 3), ("x", 1)]
    monkeypatch.setattr(groups, "MOST_GROUPS", 2)
    for field, cause in ("m", "cannot group"), ("typo", "no labelled row has"), ("m.g", "too many"):
        with pytest.raises(DataError, match=cause):
            textclf_cli.evaluate(None, rows, by=field)


def test_gates_on_areas_and_groups(router):
    textclf_cli.evaluate(router, GOLD, by="side", min={"roc_auc:food": 0.6, "each.average_precision": 0.4})
    with pytest.raises(GateError, match=r"side 0: roc_auc is .*; side 1: roc_auc is"):
        textclf_cli.evaluate(router, GOLD, by="side", min={"each.roc_auc": 0.99})
    for gate in "each.accuracy", "spearman":
        with pytest.raises(UsageError):
            textclf_cli.evaluate(router, GOLD, min={gate: 0.5})


def test_the_jackknife_of_a_mean_is_the_paired_t_test():
    new, old = np.random.default_rng(0).normal(size=(2, 25))
    found = jackknife(lambda kept: {"x": new[kept].mean()}, lambda kept: {"x": old[kept].mean()}, 25)["x"]
    expected = stats.ttest_rel(new, old)
    assert found.interval == pytest.approx(expected.confidence_interval(), abs=0.002)
    assert found.p_value(1) == pytest.approx(stats.ttest_rel(new, old, alternative="greater").pvalue, abs=0.002)


def test_several_models_make_one_table(model, router):
    weak = textclf_cli.train([row for row in topic_rows(60, seed=3) if row["label"] != "food"])
    report = textclf_cli.evaluate([model, weak], GOLD)
    first, second = report["models"]
    assert first == {"model": str(model), "changes": None} | textclf_cli.evaluate(router, GOLD)
    assert second.items() >= textclf_cli.evaluate(weak, GOLD).items()
    for change in second["changes"]:
        assert change["change"] == pytest.approx(second[change["metric"]] - first[change["metric"]], abs=1e-5)
        assert change["interval"][0] < change["change"] < change["interval"][1] < 0

    weak.save("<weak>")
    arguments = "eval", "-m", model, "-m", "<weak>", "--by", "side", write_jsonl("gold", GOLD)
    failed = textclf(*arguments, "--min", "accuracy=0.65", "--junit", "xml", "--html", "page", status=1)
    assert "<weak>: accuracy is" in failed.stderr and 'tests="2" failures="1"' in Path("xml").read_text()
    assert "&lt;weak&gt;" in Path("page").read_text() and "<weak>" not in Path("page").read_text()
    assert re.search(r"<weak> +-\d+\.\d% \(-", on_terminal(*arguments, env={"NO_COLOR": "1", "COLUMNS": "200"}))
