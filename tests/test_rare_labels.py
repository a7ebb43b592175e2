"""`--class-weight balanced` with rare and stray labels, and labels that a model never gives."""

import random

import numpy as np
import pytest
from helpers import topic_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import textclf_cli
from textclf_cli.core.csr import Csr
from textclf_cli.core.runtime import Runtime
from textclf_cli.io.batch import object_batches
from textclf_cli.io.rejects import Rejects
from textclf_cli.training import holdout
from textclf_cli.training.class_weights import balanced_weights, sources_by_label
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.plan import read_plan

WORDS = ["".join(random.Random(seed).choices("abcdefghijklmnopqrstuvwxyz", k=6)) for seed in range(400)]


def rare_rows(common, rare, seed=0):
    """Random words, of which the rare label's texts take three from the first 20."""
    chance = random.Random(seed)
    rows = [{"text": " ".join(chance.sample(WORDS, 8)), "label": "common"} for _ in range(common)]
    for _ in range(rare):
        rows.append({"text": " ".join(chance.sample(WORDS[:20], 3) + chance.sample(WORDS, 5)), "label": "rare"})
    return rows


def test_weights_on_paper():
    ids = np.repeat([0, 1, 2], [1000, 10, 2])
    labels = Csr.from_sizes(np.ones(len(ids), np.int64), ids)
    weights = balanced_weights(np.ones(len(ids)), labels, np.arange(len(ids), dtype=np.uint64))
    np.testing.assert_allclose(np.unique(weights / weights[0]), [1, 2**3, 1000 / 10])


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), min_size=1))
def test_a_source_counts_once_for_each_of_its_labels(pairs):
    sources, ids = np.array(sorted(pairs, key=lambda pair: pair[0])).T
    counts = sources_by_label(Csr.from_sizes(np.ones(len(ids), np.int64), ids), sources.astype(np.uint64))
    assert counts.tolist() == [len(set(sources[ids == label])) for label in range(ids.max() + 1)]


@pytest.mark.parametrize(("arch", "typos"), [("linear", 2), ("nb", 2), ("maxent", 2), ("svm", 2), ("linear", 12)])
def test_a_stray_label_takes_no_other_labels_texts(arch, typos):
    rows = topic_rows(900, noise=0.1)
    rows += [row | {"label": "fod"} for row in topic_rows(3 * typos, seed=2) if row["label"] == "food"]
    model = textclf_cli.train(rows, arch=arch, class_weight="balanced", jobs=1)
    assert textclf_cli.evaluate(model, topic_rows(300, seed=1))["accuracy"] >= 0.98


def test_all_rows_of_a_rare_label_are_scored_and_it_is_found():
    model = textclf_cli.train(rare_rows(5000, 10), class_weight="balanced", jobs=1)
    assert [label["support"] for label in model.summary["held_out"]["labels"]] == [5000, 10]
    recalls = [label["recall"] for label in textclf_cli.evaluate(model, rare_rows(300, 300, seed=1))["labels"]]
    assert np.mean(recalls) > 0.75


@pytest.mark.parametrize(("several", "scored", "in_sample"), [(True, 40, 20), (False, 12, 2)])
def test_further_rare_rows_calibrate_but_leave_the_mix_true(several, scored, in_sample, monkeypatch):
    monkeypatch.setattr(holdout, "MOST_ROWS", 102)  # so there are 20 parts, as with large data
    data = read_plan(object_batches(rare_rows(2000, 40)), None, TrainOptions(), Rejects(), Runtime())[0].data
    folds = holdout.folds(data, several, balanced=True)
    rare = np.concatenate([data.labels.ids[fold.scored] == 1 for fold in folds])
    sample = np.concatenate([fold.in_sample for fold in folds])
    assert (rare.sum(), (rare & sample).sum()) == (scored, in_sample)
    assert rare[sample].mean() == pytest.approx(40 / 2040)
    assert not any(np.isin(fold.scored, fold.learned).any() for fold in folds)


def test_a_label_that_is_never_given_is_named(caplog):
    rows = topic_rows(300) + [row | {"label": "stray"} for row in topic_rows(3, seed=2)]
    assert textclf_cli.train(rows).summary["labels_never_given"] == ["stray"]
    assert 'never gave this label when it was scored: ["stray"]' in caplog.text


def test_a_label_that_dev_lacks_is_not_named_for_that():
    dev = [row for row in topic_rows(90, seed=1) if row["label"] != "food"]
    assert textclf_cli.train(topic_rows(150), dev=dev).summary["labels_never_given"] == []
