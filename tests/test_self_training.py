"""Learning a head from names, unlabelled rows and labelled ones, on made-up vectors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from textclf_cli.models.calibration import Calibration
from textclf_cli.semisupervised import self_training
from textclf_cli.semisupervised.confidence import cautious_calibration
from textclf_cli.semisupervised.geometry import nearest_neighbours, unit
from textclf_cli.semisupervised.logistic import fit_logistic
from textclf_cli.semisupervised.pseudo_labels import outliers
from textclf_cli.semisupervised.self_training import Head, learn_head
from textclf_cli.semisupervised.summary import summarise_labels

WIDTH = 48
AXES = np.eye(WIDTH, dtype=np.float32)
COMMON = 3 * AXES[-1]  # an encoder's vectors all lie in one narrow cone
NAMES = unit(COMMON + AXES[:4] + 0.6 * AXES[[1, 1, 8, 9]] * [[1], [0], [1], [1]])  # the first half means the second


def texts(sizes, seed=0, noise=0.25):
    """Vectors and their labels. Label i lies along axis i."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return unit(COMMON + AXES[labels] + np.random.default_rng(seed).normal(0, noise, (len(labels), WIDTH))), labels


def one_hot(labels, count=4):
    return np.eye(count, dtype=np.float32)[labels]


TEST, TEST_LABELS = texts([300] * 4, seed=1)


def accuracy(head):
    return (head.logits(TEST).argmax(axis=1) == TEST_LABELS).mean()


def test_the_pool_improves_on_the_nearest_name():
    nearest = ((TEST @ NAMES.T).argmax(axis=1) == TEST_LABELS).mean()
    assert 1 - accuracy(learn_head(texts([150] * 4)[0], NAMES).head) < (1 - nearest) / 2


def test_clusters_are_not_made_equal():
    pool, _ = texts([400, 200, 200, 0])
    shares = [label.share for label in summarise_labels(learn_head(pool, NAMES).head, pool)]
    assert shares == pytest.approx([0.5, 0.25, 0.25, 0], abs=0.05)


@pytest.mark.parametrize("noise", [0.25, 0.6, 1.2])
def test_confidence_is_cautious_without_labels(noise):
    pool, labels = texts([150] * 4, noise=noise)
    learned = learn_head(pool, NAMES)
    logits = learned.head.logits(pool)
    chances = cautious_calibration(Calibration([1] * 4, [0] * 4), logits, learned.accuracy).probabilities(logits)
    assert 0.25 < chances.max(axis=1).mean() <= (chances.argmax(axis=1) == labels).mean() + 0.02  # a standard error
    assert np.array_equal(chances.argmax(axis=1), logits.argmax(axis=1))


def test_labelled_rows_of_one_label_do_not_swamp_the_rest():
    labelled, labels = texts([300], seed=2)
    assert accuracy(learn_head(texts([150] * 4)[0], NAMES, labelled, one_hot(labels)).head) > 0.95


@pytest.mark.parametrize("names", [NAMES[[1, 0, 3, 2]], 0 * NAMES], ids=["misleading", "codes"])
@pytest.mark.parametrize("pool_size", [0, 100])
def test_labelled_rows_outweigh_names(names, pool_size):
    labelled, labels = texts([20] * 4, seed=2)
    assert accuracy(learn_head(texts([pool_size] * 4)[0], names, labelled, one_hot(labels)).head) > 0.95


def test_texts_that_fit_no_name_get_the_none_label():
    def strays(seed):
        return unit(COMMON + np.random.default_rng(seed).normal(0, 0.2, (60, WIDTH)))

    pool = np.concatenate([texts([150] * 4, noise=0.15)[0], strays(3)])
    head = learn_head(pool, np.vstack([NAMES, 0 * COMMON]), none_label=4).head
    assert (head.logits(strays(4)).argmax(axis=1) == 4).mean() > 0.6
    assert (head.logits(texts([100] * 4, 5, 0.15)[0]).argmax(axis=1) == 4).mean() < 0.05


def test_a_vague_none_label_does_not_take_the_texts_that_lie_near_its_word():
    """Half of the first label's texts lie towards the word, as one topic of the news does towards "other"."""
    pool = texts([150] * 4, noise=0.15)[0]
    pool[:75] = unit(pool[:75] + 0.3 * AXES[20])
    names = np.vstack([NAMES, unit(COMMON + 0.5 * AXES[[0]] + AXES[20])])

    def taken(**options):
        return (learn_head(pool, names, none_label=4, **options).head.logits(pool).argmax(axis=1) == 4).mean()

    assert taken(none_is_vague=True) < 0.04 and taken() > 0.1


def test_suspects_are_outliers_only_if_they_are_among_the_farthest():
    cosines = np.linspace(0, 1, 20)[:, None]
    assert outliers(cosines).tolist() == []
    assert outliers(cosines, np.arange(20) % 2 == 0).tolist() == [0, 2]


def test_several_labels_a_text():
    random = np.random.default_rng(0)
    truth = (random.random((900, 4)) < 0.35).astype(np.float32)
    vectors = unit(COMMON + truth @ AXES[:4] + random.normal(0, 0.15, (900, WIDTH)))

    def share_right(labelled):
        rows = slice(labelled, 600)
        head = learn_head(vectors[rows], NAMES, vectors[:labelled], truth[:labelled], multi_label=True).head
        return ((head.chosen(vectors[600:])) == truth[600:]).mean()

    assert 0.75 < share_right(0) < share_right(200)
    assert share_right(200) > 0.95


def test_a_large_pool_is_sampled_by_the_seed(monkeypatch):
    monkeypatch.setattr(self_training, "MOST_POOL", 300)
    first, again, other = (learn_head(TEST, NAMES, seed=seed).head for seed in (1, 1, 2))
    assert np.array_equal(first.weights, again.weights) and not np.array_equal(first.weights, other.weights)
    assert accuracy(first) > 0.95


@settings(max_examples=60)
@given(st.integers(1, 40), st.integers(0, 5), st.integers(1, 4), st.booleans(), st.booleans(), st.booleans())
def test_tiny_and_repetitive_data_give_probabilities(rows, labelled, label_count, all_alike, multi_label, has_none):
    vectors = TEST[[0] * rows] if all_alike else TEST[::30][:rows]
    truth = one_hot(np.arange(len(vectors[:labelled])) % label_count, label_count)
    options = {"multi_label": multi_label, "none_label": 0 if has_none else None}
    head = learn_head(vectors[labelled:], NAMES[:label_count], vectors[:labelled], truth, **options).head
    chances = head.probabilities(TEST[:9])
    assert chances.dtype == np.float32 and ((chances >= 0) & (chances <= 1)).all()


@pytest.mark.parametrize("multi_label", [False, True])
def test_logistic_regression_agrees_with_scikit_learn(multi_label):
    points, labels = texts([30] * 3)
    points = points - points.mean(axis=0)
    truth = one_hot(labels, 3)[:, :1] if multi_label else one_hot(labels, 3)
    ours = fit_logistic(points, truth, np.zeros((truth.shape[1], WIDTH), np.float32), 5, multi_label)
    theirs = LogisticRegression(C=5, fit_intercept=False, tol=1e-8).fit(points, truth[:, 0] if multi_label else labels)
    assert ours == pytest.approx(theirs.coef_, abs=0.05)


def test_nearest_neighbours_agree_with_a_sort():
    points = unit(np.random.default_rng(0).normal(size=(300, 8)))
    assert np.array_equal(nearest_neighbours(points, 4), np.argsort(-points @ points.T)[:, 1:5])


def test_typical_rows_are_central_and_differ():
    vectors = np.array([[1, 1], [1, 0], [1, 0], [1, -0.8], [-4, -0.2]], np.float32)
    head = Head(np.array([[1, 0], [-1, 0], [0, 0]], np.float32), np.zeros(3, np.float32), multi_label=False)
    assert summarise_labels(head, vectors, examples=2) == [(0.8, [1, 3]), (0.2, [4]), (0, [])]
