import os
import re

import numpy as np
import pytest
from helpers import on_terminal, textclf, topic_rows, write_jsonl
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import textclf_cli
from textclf_cli.display.evaluation_page import evaluation_page
from textclf_cli.display.reports import show_fields, show_summary
from textclf_cli.evaluation.metrics import Outcomes
from textclf_cli.evaluation.outcomes import report

ROWS = [
    {"label": "a", "prediction": "a", "confidence": 0.9},
    {"label": "a", "prediction": "b", "confidence": 0.9},
    {"label": "b", "prediction": "b", "confidence": 0.5},
    {"label": "b", "prediction": None, "confidence": 0.3},
    {"label": None, "prediction": "a", "confidence": 0.5},
]
UNRANKED = {"roc_auc": None, "average_precision": None}


def test_a_case_worked_on_paper():
    record = textclf("eval", stdin=ROWS).record
    assert [list(point.values()) for point in record.pop("curve")] == [[0.5, 0.75, 0.666667], [0.9, 0.5, 0.5]]
    assert [list(point.values()) for point in record.pop("reliability")] == [[0.5, 1, 1], [0.9, 0.5, 2]]
    assert record == {
        "rows": 4,
        "accuracy": 0.5,
        "macro_f1": 0.583333,  # (2/3 + 1/2) / 2
        "micro_f1": 0.5,
        "roc_auc": None,
        "average_precision": None,
        "ece": 0.433333,  # (|1 - 1.8| + |1 - 0.5|) / 3
        "coverage": 0.75,
        "answered_precision": 0.666667,
        "abstained": 1,
        "rejected": 0,
        "in_scope_accuracy": None,
        "in_scope_coverage": None,
        "in_training": None,
        "out_of_scope": 0,
        "out_of_scope_refused": None,
        "text_truncated": 0,
        "unlabelled": 1,
        "multi_label": False,
        "labels": [
            {"label": "a", "precision": 1, "recall": 0.5, "f1": 0.666667, "support": 2} | UNRANKED,
            {"label": "b", "precision": 0.5, "recall": 0.5, "f1": 0.5, "support": 2} | UNRANKED,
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
    unranked = UNRANKED | {"labels": [row | UNRANKED for row in direct.record["labels"]]}
    assert textclf("eval", "--from", "x", stdin=nested).record == direct.record | {"in_training": None} | unranked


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


OUT_OF_SCOPE_ROWS = [
    {"label": "a", "prediction": "a", "confidence": 0.9, "text_truncated": True},
    {"label": "a", "prediction": None, "confidence": 0.9, "abstained": "out_of_scope"},
    {"label": "other", "prediction": None, "confidence": 0.9, "abstained": "out_of_scope"},
    {"label": "other", "prediction": None, "confidence": 0.5, "abstained": "low_confidence", "guess": "a"},
    {"label": "other", "prediction": "a", "confidence": 0.9},
]


def test_out_of_scope_rows_worked_on_paper():
    gate = "--min", "out_of_scope_refused=0.7"
    record = textclf("eval", "--none-label", "other", *gate, stdin=OUT_OF_SCOPE_ROWS, status=1).record
    expected = {
        "accuracy": 0.6,
        "macro_f1": 0.583333,  # (1/2 + 2/3) / 2
        "micro_f1": 0.6,
        "ece": 0.42,  # (|2 - 3.6| + |0 - 0.5|) / 5
        "coverage": 0.4,
        "answered_precision": 0.5,
        "out_of_scope": 3,
        "out_of_scope_refused": 0.666667,
        "in_scope_accuracy": 0.5,
        "in_scope_coverage": 0.5,
        "text_truncated": 1,
    }
    assert {name: record[name] for name in expected} == expected
    assert record["curve"][-1] == {"threshold": 0.9, "coverage": 0.4, "precision": 0.5}
    assert [list(cell.values()) for cell in record["confusions"]] == [["a", None, 1], ["other", "a", 1]]


@given(st.lists(st.tuples(LABEL, LABEL | st.none()), max_size=30))
def test_a_refusal_scores_as_a_prediction_of_the_none_label(pairs):
    gold, predicted = map(list, zip(("d", "a"), *pairs, strict=True))
    ours = report(Outcomes(gold, predicted, [None] * len(gold)), None, "auto", print, "d")
    spelt_out = [label or "d" for label in predicted]
    for average in ("micro", "macro"):
        assert ours[f"{average}_f1"] == pytest.approx(metrics.f1_score(gold, spelt_out, average=average), abs=1e-6)
    refused = np.array(spelt_out)[np.array(gold) == "d"] == "d"
    assert ours["out_of_scope_refused"] == pytest.approx(refused.mean(), abs=1e-6)


def test_out_of_scope_rows_with_several_labels():
    gold = [["x"], ["x"], ["x"], ["a", "x"], []]
    predicted = [None, [], ["a"], ["a"], []]
    ours = report(Outcomes(gold, predicted, [None] * 5), None, "auto", print, "x")
    assert [ours[name] for name in ("out_of_scope", "out_of_scope_refused", "accuracy")] == [3, 0.666667, 0.8]


def test_a_model_brings_its_none_label_and_one_without_gets_a_hint(caplog):
    gold = topic_rows(30, seed=1)
    record = textclf_cli.evaluate(textclf_cli.train(topic_rows(150), none_label="travel"), gold)
    assert (record["accuracy"], record["out_of_scope"], record["out_of_scope_refused"]) == (1, 10, 1)
    assert "--none-label" not in caplog.text
    textclf_cli.evaluate(textclf_cli.train([row for row in topic_rows(90) if row["label"] != "travel"]), gold)
    assert "--none-label=travel" in caplog.text


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("into", [None, "x"])
def test_written_refusals_score_as_the_model_does_without_naming_its_none_label(multi_label, into):
    def rows(count, seed):
        found = topic_rows(count, seed=seed, noise=0.1)
        return [row | {"label": [row["label"]]} for row in found] if multi_label else found

    model, gold = textclf_cli.train(rows(150, 0), none_label="travel"), rows(60, 1)
    direct = textclf_cli.evaluate(model, gold)
    nested = ["--from", into] if into else []
    written = textclf("eval", *nested, stdin=textclf_cli.predict(model, gold, into=into)).record
    names = "accuracy", "macro_f1", "coverage", "out_of_scope", "out_of_scope_refused", "in_scope_accuracy"
    assert [written[name] for name in names] == [direct[name] for name in names]
    assert written["out_of_scope"] == sum("travel" in row["label"] for row in gold)
    assert written["out_of_scope_refused"] > 0.5


def test_a_gate_on_a_ranking_says_what_it_lacks():
    rows = [{"label": label, "prediction": "a"} for label in "ab"]
    assert "--score LABEL" in textclf("eval", "--min", "roc_auc=0.5", stdin=rows, status=1).stderr


def test_training_rows_are_reported_and_can_be_gated(model):
    rows = [row | {"text": "RE: " + row["text"]} for row in topic_rows(30)] + topic_rows(90, seed=2)
    result = textclf("eval", "-m", model, "--max", "in_training=0.1", "--html", "page", stdin=rows, status=1)
    assert result.record["in_training"] == 0.25 and "learned from 25%" in result.stderr
    with open("page") as page:
        assert f"<b>Model:</b> {model}\n<b>Data:</b> standard input" in page.read()


def test_the_page_names_the_matrix_columns_and_keeps_them_text():
    label = '"><script>'
    record = report(Outcomes([label, "b"], ["b", None], [None] * 2), None, "auto", print)
    page = evaluation_page(record, [], {"Data": label}).decode()
    assert re.findall("<span>(.*?)</span>", page) == ["b", "&quot;&gt;&lt;script&gt;", "(abstained)"]
    assert page.count("<script>") == 1


def test_a_terminal_gets_words_for_empty_values_and_hears_of_thin_labels(capsys):
    show_fields({"labels": [], "threshold": None, "per_label": False, "names": ["a", 2]})
    assert " ".join(capsys.readouterr().out.split()) == "labels none threshold none per_label no names a, 2"
    model = textclf_cli.train([*topic_rows(60), {"text": "tea", "label": "drink"}])
    show_summary({"model": "m", "bytes": 1} | model.summary)
    assert "Too few rows to learn well: drink" in capsys.readouterr().out
