"""Distillation and cascades."""

import numpy as np
import pytest
from helpers import tagged_rows, textclf, topic_rows

import textclf_cli
from textclf_cli.core.csr import Csr
from textclf_cli.data.targets import SoftLabels, sparse_targets, targets


def unlabelled(rows):
    return [{"text": row["text"]} for row in rows]


def test_targets_worked_by_hand():
    labels = Csr.from_sizes(np.array([1, 1]), np.array([2, 0]))
    soft = SoftLabels(np.array([[2, 1], [-1, -1]]), np.array([[0.6, 0.2], [0, 0]], np.float32))
    np.testing.assert_allclose(targets(labels, soft, 4, False), [[0.1, 0.2, 0.6, 0.1], [1, 0, 0, 0]], atol=1e-6)
    np.testing.assert_allclose(targets(labels, soft, 4, True), [[0, 0.2, 0.6, 0], [1, 0, 0, 0]], atol=1e-6)
    sparse = sparse_targets(labels, soft, False)
    starts, ids, shares = sparse.starts, sparse.ids, sparse.values
    assert (starts.tolist(), ids.tolist(), shares.tolist()) == ([0, 2, 3], [2, 1, 0], pytest.approx([0.75, 0.25, 1]))


def test_a_student_learns_through_a_pipe_beside_gold_rows(model):
    taught = textclf("predict", "-m", model, "--top", 5, stdin=[*unlabelled(topic_rows(300, 1)), {"text": ""}]).records
    gold = [taught[0] | {"text": f"piano {n}", "label": "music"} for n in range(20)]
    summary = textclf("train", "--soft-labels", "top", "-o", "m", stdin=taught + gold).record
    assert (summary["rows"], summary["soft_labelled"], summary["unlabelled"]) == (320, 300, 1)
    assert textclf("predict", "-m", "m", stdin=[{"text": "piano"}, {"text": "soup"}]).column("prediction") == [
        "music",
        "food",
    ]


def test_a_multi_label_teacher_under_another_name(tagger):
    taught = textclf("predict", "-m", tagger, "--top", 3, "--into", "t", stdin=unlabelled(tagged_rows(400, 1))).records
    student = textclf_cli.train(taught, soft_labels="t.top")
    assert student.header.multi_label and textclf_cli.evaluate(student, tagged_rows(90, 2))["micro_f1"] > 0.95


@pytest.mark.parametrize("arch", ["linear", "maxent", "boe"])
def test_a_student_is_as_unsure_as_its_teacher(arch):
    chances = {"food": 0.9, "sport": 0.65, "travel": 0.2}
    tops = {
        name: [{"label": 1, "probability": str(p)}, {"label": 0, "probability": 1 - p}] for name, p in chances.items()
    }
    rows = [{"text": row["text"], "top": tops[row["label"]]} for row in topic_rows(900)]
    found = textclf_cli.train(rows, soft_labels="top", arch=arch).probabilities(topic_rows(300, 1))[:, 1]
    assert found.reshape(-1, 3).mean(axis=0) == pytest.approx(list(chances.values()), abs=0.08)


@pytest.mark.parametrize(
    "record", [{}, {"top": "a"}, {"top": [{"label": "a"}]}, {"top": [{"label": "a", "probability": 2}]}]
)
def test_bad_soft_labels_are_bad_records(record):
    with pytest.raises(textclf_cli.DataError, match=r":4: .*soft.labels"):
        textclf_cli.train([*topic_rows(3), {"text": "x"} | record], soft_labels="top")


def test_a_cascade_is_each_model_on_its_own_records(model):
    textclf("train", "-o", "weak", stdin=[row for row in topic_rows(90, noise=0.2) if "visa" not in row["text"]])
    rows = [*topic_rows(60, seed=1), {"text": "visa"}, {"text": ""}]
    first, second = (textclf("predict", "-m", name, "--top", 2, stdin=rows).records for name in ("weak", model))
    below = sorted(answer["confidence"] or 0 for answer in first)[30] + 1e-6
    both = textclf(
        "predict", "-m", "weak", "--fallback", model, "--fallback-below", below, "--top", 2, stdin=rows
    ).records
    for one, two, found in zip(first, second, both, strict=True):
        passed = (one["confidence"] or 0) < below and one["text"]
        assert found == (two | {"answered_by_model": str(model)} if passed else one | {"answered_by_model": "weak"})
    assert textclf("predict", "-m", "weak", "--top", 2, stdin=both).records == first  # nothing stale


def test_a_cascade_needs_models_that_go_together(model, tagger):
    textclf("train", "-o", "other", stdin=[{"text": "a", "label": 1}, {"text": "b", "label": 2}])
    assert "same kind" in textclf("predict", "-m", model, "--fallback", tagger, status=2).stderr
    assert "none of the model's labels" in textclf("predict", "-m", model, "--fallback", "other", status=2).stderr
