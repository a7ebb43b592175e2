"""`TextClassifier` behaves as scikit-learn expects."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import tagged_rows, topic_rows
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.estimator_checks import parametrize_with_checks

import textclf_cli
from textclf_cli import TextClassifier

ROWS = topic_rows(60)
X = [row["text"] for row in ROWS]
Y = [row["label"] for row in ROWS]


def spelt(numbers):
    """A text for each row of numbers, whose words say which intervals the numbers lie in."""
    if sparse.issparse(numbers):
        return numbers
    rows = np.asarray(numbers, float).reshape(len(np.asarray(numbers)), -1)
    letters = str.maketrans("0123456789-.", "abcdefghijmp")
    return [
        " ".join(
            f"{column}x{step}x{np.floor(value * step)}" for column, value in enumerate(row) for step in (1, 2)
        ).translate(letters)
        for row in rows
    ]


class OnNumbers(TextClassifier):
    """scikit-learn's checks feed only numbers, and skip an estimator of texts. This one spells the numbers out."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(spelt(X), y, sample_weight)

    def predict_proba(self, X):
        return super().predict_proba(spelt(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        tags.input_tags.one_d_array = False
        tags.no_validation = True
        return tags


# Calibration holds rows out, and holds out a row's copies with it, so a weight of 2 is not exactly two rows.
EXPECTED_FAILURES = {"check_sample_weight_equivalence_on_dense_data": "held-out rows differ"}


@parametrize_with_checks([OnNumbers(jobs=1)], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_trains_the_model_that_train_does():
    fitted = TextClassifier(ngrams=1).fit(X, Y)
    model = textclf_cli.train(ROWS, ngrams=1, label_case="keep", labels_as_is=True)
    assert fitted.model_.to_bytes() == model.to_bytes()
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fitted)).predict_proba(X), model.probabilities(X), atol=1e-6)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([7, -1, 3], np.int8),
        np.array([2.0, 0.0, 10.0], np.float32),
        np.array([True, False, False]),
        np.array(["10", "9", "9.0"]),
        np.array(["Spam", "spam", "SPAM"], object),
        np.array(["", "a", "a "]),
        np.array([b"b", b"a", b"c"]),
        np.array([3, 2**70, 1], object),
    ],
    ids=str,
)
def test_classes_keep_their_values_and_type(classes):
    y = np.tile(classes, 20)
    fitted = TextClassifier().fit(X, y)
    predicted = fitted.predict(X)
    assert fitted.classes_.tolist() == sorted(set(classes.tolist())) and predicted.tolist() == y.tolist()
    assert fitted.classes_.dtype == predicted.dtype == y.dtype


def test_every_row_gets_a_class():
    assert set(TextClassifier().fit(X, Y).predict(["", None, pd.NA, "新"])) <= set(Y)


def test_weights_decide_between_rows_that_disagree():
    texts, y = ["soup", "soup", "goal"] * 10, ["a", "b", "c"] * 10
    assert TextClassifier().fit(texts, y, [9, 1, 1] * 10).predict(["soup"]) == ["a"]
    assert TextClassifier(class_weight={"b": 9}).fit(texts, y).predict(["soup"]) == ["b"]
    without_a = TextClassifier().fit(texts, y, [0, 1, 1] * 10)
    assert without_a.predict_proba(["soup"])[0, 0] == 0 and without_a.predict(["soup", "goal"]).tolist() == ["b", "c"]


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, lambda y: pd.DataFrame(y).astype("Int64")])
def test_an_indicator_matrix_is_multi_label(container):
    rows = tagged_rows(150)
    y = MultiLabelBinarizer(classes=["food", "never", "sport", "travel"]).fit_transform(row["label"] for row in rows)
    fitted = TextClassifier().fit([row["text"] for row in rows], container(y))
    assert fitted.predict(["soup bread goal coach", "the a we"]).tolist() == [[1, 0, 1, 0], [0, 0, 0, 0]]
    assert fitted.classes_.tolist() == [0, 1, 2, 3] and fitted.predict_proba(["soup"])[0, 1] == 0


def test_tiny_folds_train():
    texts, y = ["soup", "goal", "goal match"], ["food", "sport", "sport"]
    assert cross_val_predict(TextClassifier(), texts, y, cv=KFold(3)).tolist() == ["sport"] * 3


def test_it_cross_validates_in_worker_processes():
    scores = cross_val_score(TextClassifier(jobs=1), pd.Series(X), pd.Categorical(Y), cv=2, n_jobs=2)
    assert scores.tolist() == cross_val_score(TextClassifier(jobs=1), X, Y, cv=2).tolist() and scores.min() > 0.9


def test_a_grid_search_sets_an_architectures_options_in_a_pipeline():
    frame = pd.DataFrame({"id": range(60), "body": X})
    pipeline = make_pipeline(ColumnTransformer([("body", "passthrough", ["body"])]), TextClassifier("svm"))
    grid = {"textclassifier__cost": np.array([1e-4, 1.0]), "textclassifier__ngrams": [1]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(frame, Y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    best = search.best_estimator_[-1]
    assert best.model_.describe()["training"]["options"] == {"cost": best.get_params()["cost"], "ngrams": 1}
    assert clone(best).get_params() == best.get_params() and "ngrams=1" in repr(best)


def test_it_reads_the_named_columns_of_a_table():
    frame = pd.DataFrame({"subject": "", "body": X, "label": "ignored"})
    assert TextClassifier(text=["subject", "body"]).fit(frame, Y).score(frame, Y) == 1
    assert TextClassifier().fit(frame[["body"]], Y).score(X, Y) == 1
    assert TextClassifier().fit(X, Y).score(frame[["body"]], Y) == 1


def test_it_reads_every_column_that_a_transformer_passes_on():
    frame = pd.DataFrame({"subject": [None, *X[1:30], *[""] * 30], "body": [X[0], *[np.nan] * 29, *X[30:]], "id": 1})
    columns = ColumnTransformer([("texts", "passthrough", ["subject", "body"])])
    pipeline = make_pipeline(columns, TextClassifier()).fit(frame, Y)
    assert pipeline.predict(frame).tolist() == Y
    assert np.exp(pipeline.predict_log_proba(frame)) == pytest.approx(pipeline[-1].predict_proba(X))


def test_a_search_gives_each_notice_once(caplog):
    texts = [*[""] * 7, *X[7:]]
    for _ in range(3):
        TextClassifier().fit(texts, Y)
    assert caplog.messages == ["left out 7 rows with an empty text"]


@pytest.mark.parametrize(
    ("options", "texts", "y", "message"),
    [
        ({"ngram": 2}, X, Y, "did you mean 'ngrams'"),
        ({"random_state": 1}, X, Y, "use seed"),
        ({"C": 1}, X, Y, "use cost"),
        ({}, pd.DataFrame({"subject": X, "body": X}), Y, r'columns \["subject", "body"\]; .*text='),
        ({}, X, Y[1:], "X has 60 rows and y has 59"),
        ({}, X, pd.array([*Y[1:], None]), "first in row 59"),
        ({}, X, [[label] * (1 + (label == "food")) for label in Y], "MultiLabelBinarizer"),
        ({}, sparse.eye(60).tocsr(), Y, "raw texts"),
    ],
)
def test_mistakes_are_explained(options, texts, y, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier(**options).fit(texts, y)


def test_a_table_is_read_by_the_fields_of_the_model_that_is_retrained():
    table = pd.DataFrame(topic_rows(60)).rename(columns={"text": "body"})
    classifier = TextClassifier(like=textclf_cli.train(table, text="body"))
    assert classifier.fit(table, table["label"]).score(table, table["label"]) == 1
