import os
import re

import pytest
from helpers import on_terminal, textclf, topic_rows, write_jsonl
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from textclf_cli.evaluation.evaluate import report
from textclf_cli.evaluation.metrics import Outcomes

ROWS = [
    {"label": "a", "prediction": "a", "confidence": 0.9},
    {"label": "a", "prediction": "b", "confidence": 0.9},
    {"label": "b", "prediction": "b", "confidence": 0.5},
    {"label": "b", "prediction": None, "confidence": 0.3},
    {"label": None, "prediction": "a", "confidence": 0.5},
]


def test_a_case_worked_on_paper():
    record = textclf("eval", stdin=ROWS).record
    assert [list(point.values()) for point in record.pop("curve")] == [[0.5, 0.75, 0.666667], [0.9, 0.5, 0.5]]
    assert [list(point.values()) for point in record.pop("reliability")] == [[0.5, 1, 1], [0.9, 0.5, 2]]
    assert record == {
        "rows": 4,
        "accuracy": 0.5,
        "macro_f1": 0.583333,  # (2/3 + 1/2) / 2
        "micro_f1": 0.5,
        "ece": 0.433333,  # (|1 - 1.8| + |1 - 0.5|) / 3
        "coverage": 0.75,
        "answered_precision": 0.666667,
        "abstained": 1,
        "rejected": 0,
        "in_scope_accuracy": None,
        "in_training": None,
        "out_of_scope": 0,
        "out_of_scope_refused": None,
        "text_truncated": 0,
        "unlabelled": 1,
        "multi_label": False,
        "labels": [
            {"label": "a", "precision": 1, "recall": 0.5, "f1": 0.666667, "support": 2},
            {"label": "b", "precision": 0.5, "recall": 0.5, "f1": 0.5, "support": 2},
        ],
        "confusions": [{"label": "a", "prediction": "b", "rows": 1}, {"label": "b", "prediction": None, "rows": 1}],
    }


LABEL = st.sampled_from("abcd")


@given(
    st.lists(st.tuples(LABEL, LABEL), min_size=1) | st.lists(st.tuples(*[st.lists(LABEL, min_size=1)] * 2), min_size=1)
)
def test_scores_agree_with_scikit_learn(pairs):
    gold, predicted = map(list, zip(*pairs, strict=True))
    ours = report(Outcomes(gold, predicted, [None] * len(gold)), None, "auto", print)
    labels = [row["label"] for row in ours["labels"]]
    if ours["multi_label"]:
        binarizer = MultiLabelBinarizer(classes=[*labels, "unused"]).fit([])
        gold, predicted, labels = binarizer.transform(gold), binarizer.transform(predicted), range(len(labels))
    options = {"labels": list(labels), "zero_division": 0}
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(gold, predicted), abs=1e-6)
    for average in ("micro", "macro"):
        expected = metrics.f1_score(gold, predicted, average=average, **options)
        assert ours[f"{average}_f1"] == pytest.approx(expected, abs=1e-6)
    table = metrics.precision_recall_fscore_support(gold, predicted, **options)
    for name, expected in zip(("precision", "recall", "f1", "support"), table, strict=True):
        assert [row[name] for row in ours["labels"]] == pytest.approx(expected, abs=1e-6)


def test_with_a_model_or_through_predict_is_the_same(model):
    rows = [*topic_rows(99, seed=2, noise=0.2), {"text": "soup", "label": "drink"}]
    direct = textclf("eval", "-m", model, stdin=rows)
    assert "never seen" in direct.stderr and direct.record["rows"] == 100
    nested = textclf("predict", "-m", model, "--into", "x", stdin=rows).stdout
    assert textclf("eval", "--from", "x", stdin=nested).record == direct.record | {"in_training": None}


def test_gold_labels_follow_the_label_rules():
    rows = [{"label": gold, "prediction": said} for gold, said in [("1", 1), (" SPAM", "spam"), (True, 1)]]
    assert textclf("eval", stdin=rows).record["accuracy"] == 0.666667


def test_rejected_rows_count_as_errors():
    record = textclf("eval", "--rejects", "bad", stdin=b'{"label":"a","prediction":"a"}\noops\n').record
    assert [record[name] for name in ("rows", "accuracy", "micro_f1", "macro_f1")] == [2, 0.5, 0.5, 0.5]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "no rows"),
        ([{"prediction": "a"}], "--label"),
        ([{"label": "a"}], "-m MODEL"),
        ([ROWS[0] | {"confidence": 90}], "0 to 1"),
    ],
)
def test_nothing_to_score_fails(rows, cause):
    assert cause in textclf("eval", stdin=rows, status=65).stderr


@pytest.mark.parametrize(
    ("gates", "status"),
    [
        (["--min", "accuracy=0.5", "--max", "ece=0.5"], 0),
        (["--min", "accuracy=0.5", "--min", "macro_f1=0.6"], 1),
        (["--max", "abstained=0"], 1),
        (["--min", "accuracy=90"], 2),
        (["--min", "accuracy=nan"], 2),
        (["--min", "speed=1"], 2),
        (["--min", "precision:a=1", "--min", "support:B=2"], 0),
        (["--min", "recall:a=0.8"], 1),
        (["--min", "recall:absent=0"], 1),
    ],
)
def test_gates(gates, status):
    textclf("eval", *gates, "-o", "report", stdin=ROWS, status=status)
    assert os.listdir() == ([] if status == 2 else ["report"])  # a failed gate still has its report


def test_a_terminal_gets_tables_in_which_labels_stay_text():
    label = "[bold]:smile:\x1b[2J"
    write_jsonl("in", [*ROWS, {"label": label, "prediction": "a"}])
    shown = on_terminal("eval", "in", env={"NO_COLOR": "1"})
    assert "Confusion matrix" in shown and r"[bold]:smile:\x1b[2J" in shown
    assert "\x1b[2J" not in shown and not re.search(r"\x1b\[(\d;)?3\dm", shown)
