"""Accuracy, calibration and size on every set, beside scikit-learn's LinearSVC."""

import json

import numpy as np
from common import TEXTCLF, heading, read, row, run
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC
from sklearn_peer import vectorizer

import textclf_cli


def ours(work, name):
    model, test = work.folder / f"{name}.tclf", work.plain(name, "test")
    run(TEXTCLF, "train", "-q", work.plain(name, "train"), "-o", model)
    report = json.loads(run(TEXTCLF, "eval", "-q", stdin=run(TEXTCLF, "predict", "-m", model, test)))
    if report["multi_label"]:
        return 100 * report["micro_f1"], model.stat().st_size / 1e6, np.nan, np.nan
    loaded, records = textclf_cli.load(model), read(test)
    truth = [loaded.labels.index(record["label"]) for record in records]
    loss = log_loss(np.log(loaded.probabilities(records) + 1e-12), truth)
    return 100 * report["accuracy"], model.stat().st_size / 1e6, report["ece"], loss


def log_loss(logits, truth):
    return -log_softmax(logits, axis=1)[np.arange(len(truth)), truth].mean()


def peer(train, test, characters):
    """Its score, with the best multi-label cut-off on the test file, and its log loss."""
    features = vectorizer(characters)
    x, test_x = (
        features.fit_transform([r["text"] for r in train]),
        features.transform([r["text"] for r in test]),
    )
    labels, test_labels = [r["label"] for r in train], [r["label"] for r in test]
    if isinstance(labels[0], list):
        binarizer = MultiLabelBinarizer()
        scores = OneVsRestClassifier(LinearSVC()).fit(x, binarizer.fit_transform(labels)).decision_function(test_x)
        truth = binarizer.transform(test_labels)
        chosen = [scores > cut for cut in np.arange(-0.8, 0.1, 0.05)]
        return max(200 * (c * truth).sum() / (c.sum() + truth.sum()) for c in chosen), np.nan

    def margins(rows, of):
        scores = LinearSVC().fit(x[rows], y[rows]).decision_function(of)
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores

    names, y = np.unique(labels, return_inverse=True)
    truth, rows = np.searchsorted(names, test_labels), np.random.default_rng(0).permutation(len(y))
    held, rest = np.split(rows, [len(rows) // 10])
    held_scores, scores = margins(rest, x[held]), margins(rows, test_x)
    scale = minimize_scalar(lambda s: log_loss(s * held_scores, y[held]), bounds=(0.1, 30)).x
    return 100 * (scores.argmax(axis=1) == truth).mean(), log_loss(scale * scores, truth)


def benchmark(work):
    columns = (
        "textclf",
        "scikit-learn",
        "Model, MB",
        "Calibration error",
        "Log loss",
        "scikit-learn's log loss",
    )
    heading("Accuracy, or micro-F1 if multi-label", "Set", *columns)
    table = []
    for name in work.sets:
        score, size, ece, loss = ours(work, name)
        train, test = read(work.plain(name, "train")), read(work.plain(name, "test"))
        peer_scores, peer_losses = zip(*(peer(train, test, characters) for characters in (False, True)), strict=True)
        table.append([score, max(peer_scores), size, ece, loss, min(peer_losses)])
        show(name, table[-1])
    show("**mean**", np.nanmean(table, axis=0))

    heading("`--max-size` on ag_news", "Option", "Model, MB", "Accuracy")
    for size in ("2MB", "500kB"):
        model = work.folder / "small.tclf"
        run(TEXTCLF, "train", "-q", work.plain("ag_news", "train"), "--max-size", size, "-o", model)
        report = json.loads(run(TEXTCLF, "eval", "-m", model, work.plain("ag_news", "test")))
        row(size, f"{model.stat().st_size / 1e6:.2f}", f"{100 * report['accuracy']:.1f}")


def show(name, values):
    digits = (1, 1, 1, 3, 3, 3)
    row(name, *("" if np.isnan(value) else f"{value:.{d}f}" for value, d in zip(values, digits, strict=True)))
