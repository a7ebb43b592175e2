"""Accuracy, calibration and size on every set, beside scikit-learn's LinearSVC."""

import json
import random

import numpy as np
from common import TEXTCLF, heading, read, row, run
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC
from sklearn_peer import vectorizer

import textclf_cli

# The headline mean leaves out these later sets. scikit-learn has no figure for the first.
LATER_SETS = ("cooking", "curekart", "github_issues", "ohsumed", "yelp5_small")
CUT_SIZES, DRAWS, CUT_TEST_ROWS = (300, 1000), 5, 2000
ENOUGH_FOR_CALIBRATION = 1000  # test rows


def in_scope(test, train):
    """The test rows whose label the training rows have, if there is one label a row."""
    if isinstance(train[0]["label"], list):
        return test
    labels = {record["label"] for record in train}
    return [record for record in test if record["label"] in labels]


def ours(train, test):
    """The score, the size in MB, the calibration error and the log loss."""
    model = textclf_cli.train(train)
    report, size = textclf_cli.evaluate(model, test), len(model.to_bytes()) / 1e6
    if report["multi_label"]:
        return 100 * report["micro_f1"], size, np.nan, np.nan
    known = in_scope(test, train)
    truth = [model.labels.index(record["label"]) for record in known]
    loss = log_loss(np.log(model.probabilities(known) + 1e-12), truth)
    return 100 * report["accuracy"], size, report["ece"], loss


def log_loss(logits, truth):
    return -log_softmax(logits, axis=1)[np.arange(len(truth)), truth].mean()


def peer(train, test, characters, with_loss):
    """Its score, with the best multi-label cut-off on the test file, and its log loss if asked."""
    features = vectorizer(characters)
    x, test_x = (
        features.fit_transform([r["text"] for r in train]),
        features.transform([r["text"] for r in test]),
    )
    labels, test_labels = [r["label"] for r in train], [r["label"] for r in test]
    if isinstance(labels[0], list):
        binarizer = MultiLabelBinarizer().fit(labels + test_labels)
        scores = OneVsRestClassifier(LinearSVC()).fit(x, binarizer.transform(labels)).decision_function(test_x)
        truth = binarizer.transform(test_labels)
        chosen = [scores > cut for cut in np.arange(-0.8, 0.1, 0.05)]
        return max(200 * (c * truth).sum() / (c.sum() + truth.sum()) for c in chosen), np.nan

    if not with_loss:
        return 100 * LinearSVC().fit(x, labels).score(test_x, test_labels), np.nan

    def margins(rows, of):
        svm = LinearSVC().fit(x[rows], y[rows])
        scores = svm.decision_function(of)
        for_all_labels = np.full((len(scores), len(names)), -1.0)  # a label may have no row among these
        for_all_labels[:, svm.classes_] = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return for_all_labels

    names, y = np.unique(labels, return_inverse=True)
    truth, rows = np.searchsorted(names, test_labels), np.random.default_rng(0).permutation(len(y))
    held, rest = np.split(rows, [len(rows) // 10])
    held_scores, scores = margins(rest, x[held]), margins(rows, test_x)
    scale = minimize_scalar(lambda s: log_loss(s * held_scores, y[held]), bounds=(0.1, 30)).x
    return 100 * (scores.argmax(axis=1) == truth).mean(), log_loss(scale * scores, truth)


def best_peer(work, name, train, test, with_loss):
    """The better score and log loss of the peer's two settings. They are kept in the --work folder under `name`."""

    def write(file):
        scores, losses = zip(*(peer(train, test, characters, with_loss) for characters in (False, True)), strict=True)
        file.write(json.dumps([max(scores), min(losses)]).encode())

    return json.loads(work.made(f"{name}.scikit-learn.json", write).read_text())


def rows_of(work, name):
    train = read(work.plain(name, "train"))
    return train, in_scope(read(work.plain(name, "test")), train)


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
    table, worst_error = {}, 0
    for name in sorted(set(work.sets) - {"cooking"}):
        train, test = rows_of(work, name)
        score, size, ece, loss = ours(train, test)
        peer_score, peer_loss = best_peer(work, name, train, test, with_loss=True)
        table[name] = [score, peer_score, size, ece, loss, peer_loss]
        show(name, table[name])
        if len(test) >= ENOUGH_FOR_CALIBRATION:
            worst_error = np.fmax(worst_error, ece)
    headline = [values for name, values in table.items() if name not in LATER_SETS]
    show(f"**mean of {len(headline)}**", np.nanmean(headline, axis=0))
    print(f"\nThe least lead is {min(values[0] - values[1] for values in table.values()):+.1f} points.")
    print(f"The largest calibration error on {ENOUGH_FOR_CALIBRATION:,} test rows or more is {worst_error:.3f}.")

    heading("`--max-size` on ag_news", "Option", "Model, MB", "Accuracy")
    for size in ("2MB", "500kB"):
        model = work.folder / "small.tclf"
        run(TEXTCLF, "train", "-q", work.plain("ag_news", "train"), "--max-size", size, "-o", model)
        report = json.loads(run(TEXTCLF, "eval", "-m", model, work.plain("ag_news", "test")))
        row(size, f"{model.stat().st_size / 1e6:.2f}", f"{100 * report['accuracy']:.1f}")


def show(name, values):
    digits = (1, 1, 1, 3, 3, 3)
    row(name, *("" if np.isnan(value) else f"{value:.{d}f}" for value, d in zip(values, digits, strict=True)))


def cuts(work):
    heading(
        f"Points ahead of scikit-learn on small cuts, mean of {DRAWS} draws", "Set", *map("{} rows".format, CUT_SIZES)
    )
    leads = []
    for name in work.sets:
        if name != "cooking":
            train, test = rows_of(work, name)
            test = random.Random(0).sample(test, min(len(test), CUT_TEST_ROWS))
            leads.append([mean_lead(work, name, train, test, size) for size in CUT_SIZES])
            row(name, *map(signed, leads[-1]))
    row("**mean**", *map(signed, np.nanmean(leads, axis=0)))
    row("**worst**", *map(signed, np.nanmin(leads, axis=0)))


def mean_lead(work, name, train, test, size):
    if size >= len(train):
        return np.nan
    leads = []
    for draw in range(DRAWS):
        cut = random.Random(draw).sample(train, size)
        theirs = best_peer(work, f"{name}.{size}.{draw}", cut, test, with_loss=False)[0]
        leads.append(ours(cut, test)[0] - theirs)
    return np.mean(leads)


def signed(value):
    return "" if np.isnan(value) else f"{value:+.1f}"
