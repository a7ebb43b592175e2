"""Training past memory, and with many labels, at a size that tests can afford."""

import os
import random
import resource
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import FILLER, textclf, topic_rows, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

import textclf_cli
from textclf_cli.core import units
from textclf_cli.core.spill import SpillArray
from textclf_cli.data.text_store import TextStore, take
from textclf_cli.models import file
from textclf_cli.models.linear import corpus
from textclf_cli.models.linear import nbsvm as default
from textclf_cli.models.linear.label_sharing import best_strength
from textclf_cli.models.linear.vocabulary_kernel import Vocabulary

TEXTS = st.text(st.characters()) | st.lists(st.text(), max_size=3)


@given(st.lists(st.lists(st.integers(0, 2**32 - 1))), st.integers(0, 40))
def test_a_tape_is_its_pieces_end_to_end(pieces, room):
    spill = SpillArray.of((np.array(piece, np.uint32) for piece in pieces), np.uint32, room)
    spill.release()
    assert spill.values.tolist() == [value for piece in pieces for value in piece]


@given(st.lists(st.lists(TEXTS, max_size=5), max_size=5), st.integers(0, 600))
def test_stored_texts_come_back_as_they_went_in(batches, room):
    store, texts = TextStore(room), [text for batch in batches for text in batch]
    for batch in batches:
        store.extend(batch, np.arange(len(batch))[::-1])
    stored = store.finish()
    assert list(stored) == texts and list(take(stored, np.arange(len(texts))[::-1])) == texts[::-1]


@given(st.lists(st.integers(0, 30)), st.integers(1, 4))
def test_pruning_keeps_the_common_keys(keys, least):
    vocabulary, asked = Vocabulary(), np.arange(31, dtype=np.uint32)
    vocabulary.number(np.array(keys, np.uint32))
    vocabulary.prune(least)
    vocabulary.look_up(asked)
    kept = {key: int(vocabulary.counts[id]) for key, id in enumerate(asked) if id != 2**32 - 1}
    assert kept == {key: count for key, count in Counter(keys).items() if count >= least}


@pytest.mark.parametrize(
    "options",
    [{}, {"char_ngrams": False, "feature": "label2"}, {"arch": "nb"}, {"tokenizer": "sentencepiece", "vocab_size": 60}],
    ids=str,
)
def test_temporary_files_change_no_byte_of_a_linear_model(monkeypatch, options):
    rows = [row | {"label2": n % 2} for n, row in enumerate(topic_rows(6000, noise=0.1))]
    roomy = textclf_cli.train(rows, **options).to_bytes()
    monkeypatch.setattr(units, "LEAST_MEMORY", 1)
    monkeypatch.setattr(corpus, "BYTES_A_COLUMN", 1)
    monkeypatch.setattr(corpus, "BYTES_A_DENSE_WEIGHT", 1)
    spilled, finish = [], SpillArray.finish
    monkeypatch.setattr(SpillArray, "finish", lambda spill: (spilled.append(spill.on_disk), finish(spill))[1])
    assert textclf_cli.train(rows, memory="2MB", **options).to_bytes() == roomy and any(spilled)


def test_temporary_files_change_no_byte_of_a_network(monkeypatch):
    options = {"arch": "boe", "dim": 8, "epochs": 1, "jobs": 1}
    roomy = textclf_cli.train(topic_rows(3000), **options).to_bytes()
    monkeypatch.setattr(units, "LEAST_MEMORY", 1)
    assert textclf_cli.train(topic_rows(3000), memory="500kB", **options).to_bytes() == roomy


def test_a_vocabulary_that_keeps_growing_is_pruned(monkeypatch):
    monkeypatch.setattr(units, "LEAST_MEMORY", 1)
    rows = [row | {"text": f"{row['text']} x{n} y{n}"} for n, row in enumerate(topic_rows(30_000))]
    model = textclf_cli.train(rows, memory="4MB")
    assert len(model.scorer.keys) <= 4000 and textclf_cli.evaluate(model, topic_rows(90, seed=1))["accuracy"] == 1


def test_a_full_temporary_folder_is_a_clear_error_and_nothing_is_left():
    os.mkdir("tmp")
    write_jsonl("in", [{"text": f"{n} " + "word " * 20_000, "label": n % 2} for n in range(200)])

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    options = {"env": {"TMPDIR": os.path.abspath("tmp")}, "preexec_fn": small_disk, "status": 74}
    assert "set TMPDIR" in textclf("train", "in", "--memory", "200MB", "-o", "m", **options).stderr
    assert sorted(os.listdir()) == ["in", "tmp"] and os.listdir("tmp") == []


def grid(count, seed=0, several=False):
    """400 labels, each a colour and a shape."""
    chance, rows = random.Random(seed), []
    for _ in range(count):
        colour, shape = chance.randrange(20), chance.randrange(20)
        words = [f"colour{colour}", f"shape{shape}", *chance.choices(FILLER, k=3)]
        label = f"{colour}x{shape}"
        rows.append({"text": " ".join(chance.sample(words, 5)), "label": [label, colour] if several else label})
    return rows


@pytest.fixture(scope="module")
def sparse():
    return textclf_cli.train(grid(6000), dev=grid(300, seed=2), char_ngrams=False)


def test_many_labels_are_learned_as_well_as_by_dense_weights(sparse, monkeypatch):
    monkeypatch.setattr(default, "MOST_DENSE_LABELS", 1000)
    dense = textclf_cli.train(grid(6000), dev=grid(300, seed=2), char_ngrams=False)
    assert (sparse.header.settings["layout"], dense.header.settings["layout"]) == ("sparse", "dense")
    ours, theirs = (textclf_cli.evaluate(model, grid(1000, seed=1))["accuracy"] for model in (sparse, dense))
    assert ours >= theirs - 0.02 > 0.8


def test_many_labels_a_row():
    model = textclf_cli.train(grid(6000, several=True), dev=grid(300, 2, True), char_ngrams=False)
    assert textclf_cli.evaluate(model, grid(300, 1, True))["micro_f1"] > 0.85


def test_sparse_weights_reload_explain_and_fit_a_size(monkeypatch):
    monkeypatch.setattr(default, "MOST_DENSE_LABELS", 2)
    model, texts = textclf_cli.train(topic_rows(300), max_size="6kB"), ["soups and ovens", "goal goal", "visa"]
    model.save("m")
    assert os.path.getsize("m") <= 6000 and textclf_cli.load("m").predict(texts) == model.predict(texts)
    for found, label in zip(textclf_cli.explanations(model, texts, items=0), ["food", "sport", "travel"], strict=True):
        total = found["base"] + sum(item["weight"] for item in found["explanation"])
        assert found["prediction"] == label and total == pytest.approx(found["margin"], abs=1e-3)


@pytest.mark.parametrize(("name", "value"), [("scorer/labels", 400), ("scorer/sizes", 65535)])
def test_sparse_indexes_out_of_range_never_reach_the_kernel(sparse, name, value):
    sparse.save("m")
    header, tensors, _ = file.read("m")
    Path("m").write_bytes(file.encode(header, tensors | {name: np.append(tensors[name][:-1], np.uint16(value))}))
    with pytest.raises(textclf_cli.ModelError):
        textclf_cli.load("m")


def test_labels_borrow_from_their_like_only_if_that_helps():
    """Labels 0 and 1 are alike. Borrowing puts both of them above label 2, which stands alone."""
    neighbours = [(np.array(ids, int), np.ones(len(ids), np.float32)) for ids in ([1], [0], [])]
    scores = np.tile(np.array([[0], [-0.2], [0.1]], np.float32), 50)
    assert best_strength(scores, np.full(50, 0), neighbours) == 0.25
    assert (
        best_strength(scores, np.full(50, 2), neighbours)
        == best_strength(scores[:, :3], np.full(3, 0), neighbours)
        == 0
    )


def test_word_frequencies_need_dense_weights(monkeypatch):
    monkeypatch.setattr(default, "MOST_DENSE_LABELS", 2)
    assert textclf_cli.train(topic_rows(30), frequency_feature=True).header.settings["layout"] == "dense"
