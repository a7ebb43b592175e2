"""nb, maxent and svm against scikit-learn on the same features, and the options that design those."""

import copy
import random
from pathlib import Path

import numpy as np
import pytest
from helpers import TOPICS, tagged_rows, textclf, topic_rows, write_vectors
from scipy.special import log_softmax
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import textclf_cli
from textclf_cli.data.inputs import Inputs
from textclf_cli.models.linear.naive_bayes import BayesLearner

THREE = topic_rows(400, noise=0.3)
DATA = {"three": THREE, "two": [row for row in THREE if row["label"] != "food"], "tags": tagged_rows(200)}
NEW = [row["text"] + " soup soup unseen" for row in topic_rows(60, seed=1)]


def unlike(rows):
    """Rows for `dev`, which only makes a model learn from all its own rows."""
    return [row | {"text": " ".join(reversed(row["text"].split()))} for row in rows]


def reference(estimator, rows, values="tfidf", **options):
    kind = TfidfVectorizer if values == "tfidf" else CountVectorizer
    vectorizer = kind(token_pattern=r"\S+", binary=values == "binary", **({"ngram_range": (1, 2)} | options))
    labels = [row["label"] for row in rows]
    if isinstance(labels[0], list):
        estimator, labels = OneVsRestClassifier(estimator), MultiLabelBinarizer().fit_transform(labels)
    return estimator.fit(vectorizer.fit_transform(row["text"] for row in rows), labels), vectorizer


def scores(model, texts):
    """Without the discount for unknown words, which scikit-learn does not have."""
    scorer = copy.copy(model.scorer)
    object.__setattr__(scorer, "coverage", None)
    return scorer.scores(Inputs(texts)).values


@pytest.mark.parametrize("values", ["binary", "count", "tfidf"])
@pytest.mark.parametrize("data", DATA)
def test_naive_bayes_log_probabilities_before_compression(data, values, monkeypatch):
    rows, exact, estimate = DATA[data], [], BayesLearner.estimate

    def spy(learner, fit, sums, delta):
        estimate(learner, fit, sums, delta)
        exact.append((learner.data.inputs.texts, fit.scores(fit.subset.rows)))

    monkeypatch.setattr(BayesLearner, "estimate", spy)
    model = textclf_cli.train(rows, arch="nb", values=values, delta=0.5, dev=unlike(rows[:9]))
    estimator, vectorizer = reference(MultinomialNB(alpha=0.5), rows, values)
    for (texts, ours), tolerance in ((exact[0], 1e-4), ((NEW, scores(model, NEW)), 0.15)):
        logs = -np.logaddexp(0, -ours) if data == "tags" else log_softmax(ours, axis=1)
        np.testing.assert_allclose(logs, np.log(estimator.predict_proba(vectorizer.transform(texts))), atol=tolerance)


@pytest.mark.parametrize("values", ["count", "tfidf"])
@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("arch", ["svm", "maxent"])
def test_decision_values_agree(arch, data, values):
    cost = 1 if values == "tfidf" else 0.05
    model = textclf_cli.train(DATA[data], arch=arch, values=values, cost=cost)
    kind = LinearSVC if arch == "svm" else LogisticRegression
    estimator, vectorizer = reference(kind(C=cost, tol=1e-7, max_iter=9999), DATA[data], values)
    expected = estimator.decision_function(vectorizer.transform(NEW))
    # scikit-learn's logistic regression does not regularise the bias.
    ours = scores(model, NEW)[:, 1] if data == "two" else scores(model, NEW)
    np.testing.assert_allclose(ours, expected, atol=0.03 if arch == "svm" else 0.2)


def test_ngram_order_minimum_count_and_stop_words_are_scikit_learns():
    Path("stop").write_text("The\nwith\n")
    model = textclf_cli.train(THREE, arch="svm", ngrams=3, min_count=3, stop_words="stop")
    estimator, vectorizer = reference(LinearSVC(), THREE, ngram_range=(1, 3), min_df=3, stop_words=["the", "with"])
    assert model.describe()["settings"]["features"] == len(vectorizer.vocabulary_)
    np.testing.assert_allclose(scores(model, NEW), estimator.decision_function(vectorizer.transform(NEW)), atol=0.03)
    assert b"stop\\" not in model.to_bytes()


def test_the_built_in_stop_words_keep_negations():
    rows = [{"text": "it is not good", "label": "down"}, {"text": "it is the good", "label": "up"}]
    answers = textclf_cli.train(rows, arch="nb", stop_words="english").predict(["not", "it is the"])
    assert [answer["prediction"] for answer in answers] == ["down", None]


def test_delta_is_chosen_from_the_data():
    chance = random.Random(0)
    skewed = [
        {"text": " ".join(f"{label}{chance.randrange(60)}x" for _ in range(3)) + " the" * 9, "label": label}
        for label in ["a"] * 900 + ["b"] * 40
    ]
    assert textclf_cli.train(skewed, arch="nb").summary["delta"] < 1


@pytest.mark.parametrize("arch", ["linear", "nb", "maxent", "svm"])
def test_features_beyond_words(arch):
    def accuracy(rows, **options):
        return textclf_cli.train(rows, arch=arch, **options).summary["held_out"]["accuracy"]

    chance = random.Random(0)
    sizes = [{"text": f"{n} " + "x " * (3 if n % 2 else 40), "label": n % 2} for n in range(300)]
    assert accuracy(sizes, values="binary", ngrams=1, char_ngrams=False, length_feature=True) > 0.95
    endings = [{"text": f"w{chance.getrandbits(30)}{end}", "label": end} for end in ["ing", "ed"] * 100]
    assert accuracy(endings, char_ngrams=True) > 0.95
    rare = [{"text": f"a b{n if n % 2 else n // 20 * 2}", "label": n % 2} for n in range(400)]
    model = textclf_cli.train(rare, arch=arch, char_ngrams=False, frequency_feature=True)
    assert [answer["prediction"] for answer in model.predict(["a unseen", "a b4"])] == [1, 0]


def test_record_fields_are_features():
    rows = [{"text": f"hello {n}", "user": {"id": n % 4}, "tags": ["x"], "label": n % 2} for n in range(200)]
    textclf("train", "--arch", "maxent", "--feature", "user.id", "--feature", "tags", "-o", "m", stdin=rows)
    new = [{"text": "hello", "user": {"id": id}, "tags": None} for id in (2, "3", 1.0)]
    assert textclf("predict", "-m", "m", stdin=new).column("prediction") == [0, 1, 1]
    assert "user.id" in textclf("predict", "-m", "m", stdin=[{"text": "hello"}], status=65).stderr
    textclf("train", "--feature", "label", "-o", "m", stdin=rows, status=2)


def test_the_exact_rbf_kernel_is_scikit_learns():
    vectors = write_vectors("v.txt")
    model = textclf_cli.train(
        THREE, arch="svm", kernel="rbf", vectors="v.txt", gamma=0.7, landmarks=0, dev=unlike(THREE[:9])
    )

    def means(texts):
        return np.array([np.mean([vectors[w] for w in text.split() if w in vectors], axis=0) for text in texts])

    points = means(row["text"] for row in THREE)
    values, directions = np.linalg.eigh(rbf_kernel(points, gamma=0.7))
    whitening = directions[:, values > 1e-9] / np.sqrt(values[values > 1e-9])
    estimator = LinearSVC(tol=1e-6).fit(rbf_kernel(points, gamma=0.7) @ whitening, [row["label"] for row in THREE])
    expected = estimator.decision_function(rbf_kernel(means(NEW), points, gamma=0.7) @ whitening)
    np.testing.assert_allclose(scores(model, NEW), expected, atol=0.02)


def test_the_rbf_kernel_learns_what_no_line_can():
    write_vectors("v.txt")
    chance, topics = random.Random(0), [TOPICS["food"], TOPICS["sport"]]
    pairs = [(chance.randrange(2), chance.randrange(2)) for _ in range(400)]
    rows = [{"text": f"{chance.choice(topics[a])} {chance.choice(topics[b])}", "label": a == b} for a, b in pairs]
    options = ["--arch", "svm", "--kernel", "rbf", "--vectors", "v.txt", "--landmarks", 30]
    assert textclf("train", *options, "-o", "m", stdin=rows).record["held_out"]["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--delta", 1], "--delta does not apply to --arch linear"),
        (["--arch", "svm", "--gamma", 1], "--gamma does not apply to --kernel linear"),
        (["--arch", "svm", "--kernel", "rbf"], "--vectors"),
        (["--arch", "nb", "--ngrams", 99], "--ngrams cannot be"),
        (["--arch", "nb", "--values", "log"], "tfidf"),
        (["--arch", "forest"], "maxent"),
    ],
)
def test_wrong_usage(options, cause):
    assert cause in textclf("train", "-o", "m", *options, status=2).stderr
