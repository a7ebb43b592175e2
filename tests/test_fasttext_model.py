"""A model imported from fastText works wherever a trained one does."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from fasttext_files import WORDS, TinyModel, numbered_labels
from helpers import ENVIRONMENT, FILLER, TOPICS, textclf, topic_rows, write_jsonl

import textclf_cli
from textclf_cli import ModelError, UsageError, import_fasttext
from textclf_cli.data.inputs import Inputs
from textclf_cli.explanation.overall import from_model
from textclf_cli.models import file
from textclf_cli.models.calibration import recalibrated
from textclf_cli.models.cascade import Cascade

WORDS_ONLY = {"word_ngrams": 1, "minn": 0, "maxn": 0, "buckets": 0}


def imported(loss="softmax", **options):
    return import_fasttext(TinyModel(loss, **options).write())


def topic_model(loss="softmax", **options):
    """Each topic's words vote for it and against the others."""
    words = [word for topic in TOPICS.values() for word in topic]
    tiny = TinyModel(loss, words=dict.fromkeys([*words, *FILLER, "</s>"], 9), dim=3, **WORDS_ONLY)
    rows = np.zeros_like(tiny.input)
    rows[: len(words)] = np.repeat(20 * np.eye(3) - 10, 8, axis=0)
    for old, new in ((tiny.input, rows), (tiny.output, np.eye(3))):
        tiny.data = tiny.data.replace(old.astype("<f4").tobytes(), new.astype("<f4").tobytes())
    return import_fasttext(tiny.write(), **options)


def test_unknown_words_are_answered_and_blank_texts_are_not():
    tiny = TinyModel(**WORDS_ONLY)
    unknown, blank, cut, ended = import_fasttext(tiny.write()).predict(["zzz", " \n", "soup </s> goal", "soup </s> "])
    assert unknown["confidence"] == pytest.approx(max(tiny.probabilities("zzz")), abs=1e-4)
    assert blank["abstained"] == "empty"
    assert cut == ended | {"text_truncated": True} and "text_truncated" not in ended


def test_a_text_with_no_row_at_all_is_unknown():
    assert imported(words={"soup": 5}, **WORDS_ONLY).predict(["zzz"])[0]["abstained"] == "unknown"


@pytest.mark.parametrize("loss", ["ova", "ns"])
def test_sigmoid_losses_give_every_label_from_one_half(loss):
    answers = topic_model(loss).predict(["soup", "the soup goal hotel"], top=1)
    assert [answer["prediction"] for answer in answers] == [["food"], []]
    assert len(answers[1]["top"]) == 1


def test_recalibration_keeps_a_label_at_exactly_one_half():
    model = topic_model("ova")
    scores = model.scorer.scores(Inputs(["soup goal", "the"])).values  # for "the", every logit is 0
    for truth in np.random.default_rng(0).random((8, 2, 3)) < 0.5:
        calibration = recalibrated(model.header.calibration, scores, truth)
        assert calibration.chosen(calibration.probabilities(scores)).tolist() == [[True, True, False], [True] * 3]


@pytest.mark.parametrize("loss", ["softmax", "ova"])
def test_eval(loss):
    report = textclf_cli.evaluate(topic_model(loss), topic_rows(30))
    assert (report["micro_f1"], report["roc_auc"], report["in_training"]) == (1, 1, None)


def test_data_and_options_may_keep_fasttexts_prefix():
    model, rows = topic_model(), topic_rows(90, noise=0.1)
    prefixed = [row | {"label": "__label__" + row["label"]} for row in rows]
    assert textclf_cli.evaluate(model, prefixed) == textclf_cli.evaluate(model, rows)
    assert textclf_cli.calibrate(model, rows).summary["in_training"] is None
    assert textclf_cli.calibrate(model, prefixed).to_bytes() == textclf_cli.calibrate(model, rows).to_bytes()
    expected = textclf_cli.predict(model, rows, score="food", keep="sport")
    assert textclf_cli.predict(model, rows, score="__label__food", keep="__label__sport") == expected != []


@pytest.mark.parametrize("labels", [2, 3, 9])
@pytest.mark.parametrize("loss", ["softmax", "hs", "ova"])
def test_explanations_add_up_to_the_references_margin(loss, labels):
    tiny = TinyModel(loss, labels=numbered_labels(labels), word_ngrams=3)
    model = import_fasttext(tiny.write())
    texts = ["😀 café,  __label__l0 the\ngood! 中文很好 \u200b x", "soup </s> goal", ["the soup", "", "goal", "zzz"]]
    for text, found in zip(texts, textclf_cli.explanations(model, texts, items=0), strict=True):
        text = text if isinstance(text, str) else " ".join(text)
        chances = dict(zip(model.labels, tiny.probabilities(text), strict=True))
        against = chances[found["versus"]] if found["versus"] else 1 - chances[found["for"]]
        assert found["margin"] == pytest.approx(np.log(chances[found["for"]] / against), abs=1e-3)
        weights = [item["weight"] for item in found["explanation"]]
        assert found["base"] + sum(weights) == pytest.approx(found["margin"], abs=1e-4)
        assert all(text[item["start"] : item["end"]] == item["text"] for item in found["explanation"])


@pytest.mark.parametrize("labels", [2, 9])
@pytest.mark.parametrize("text", ["😀 __label__l0  café\nzzz goal", ["😀 __label__l0", "café", "zzz", "goal"]])
def test_each_word_gets_its_own_rows_share(labels, text):
    tiny = TinyModel(labels=numbered_labels(labels), **WORDS_ONLY)
    (found,) = textclf_cli.explanations(import_fasttext(tiny.write()), [text], items=0, label="l0", versus="l1")
    shares = dict(zip(WORDS, tiny.input @ (tiny.output[0] - tiny.output[1]) / 3, strict=True))
    weights = {item["text"]: item["weight"] for item in found["explanation"] if item["weight"]}
    assert weights == pytest.approx({"café": shares["café"], "goal": shares["goal"]}, abs=1e-4)
    assert found["base"] == pytest.approx(shares["</s>"], abs=1e-4)


def test_a_trees_weights_are_integrated_gradients():
    tiny = TinyModel("hs", labels=numbered_labels(9), **WORDS_ONLY)
    model = import_fasttext(tiny.write())
    (found,) = textclf_cli.explanations(model, ["soup goal"], items=0, label="l8", versus="l0")

    def margin(hidden):
        chances = tiny.leaf_probabilities(tiny.output @ hidden)
        return np.log(chances[8] / chances[0])

    hidden = tiny.input[tiny.rows("soup goal")].mean(axis=0)
    for item in found["explanation"]:
        step = 1e-6 * tiny.input[list(WORDS).index(item["text"])] / 3
        slopes = [(margin(at * hidden + step) - margin(at * hidden)) / 1e-6 for at in (np.arange(100) + 0.5) / 100]
        assert item["weight"] == pytest.approx(np.mean(slopes), abs=2e-3)
    assert len(found["explanation"]) == 2 and found["method"] == "integrated_gradients"


def test_the_models_own_words_explain_its_labels():
    for report in from_model(topic_model(), 8):
        assert {item["text"] for item in report["items"]} == set(TOPICS[report["label"]])


def test_drift_sees_words_as_fasttext_does():
    model, rows = topic_model(), topic_rows(200)
    assert not textclf_cli.drift(model, rows, baseline=rows)["drift"]
    report = textclf_cli.drift(model, [{"text": row["text"] + " Soup!"} for row in rows], baseline=rows)
    assert report["drift"] and [word["word"] for word in report["new_words"]] == ["Soup!"]


def test_it_can_be_either_half_of_a_cascade():
    ours, theirs = textclf_cli.train(topic_rows(60), jobs=1), topic_model()
    for first, second, hard_text in ((theirs, ours, "soup goal"), (ours, theirs, "qqq")):
        inputs = Inputs(["soup oven", hard_text])
        answers = Cascade(first, second, ("first", "second"), 0.85).answer(inputs, inputs, 0, 0)
        assert [answer["answered_by_model"] for answer in answers] == ["first", "second"]


def test_it_can_teach():
    texts = [row["text"] for row in topic_rows(90)]
    taught = [answer | {"text": text} for text, answer in zip(texts, topic_model().predict(texts, top=3), strict=True)]
    student = textclf_cli.train(taught, soft_labels="top", jobs=1)
    assert textclf_cli.evaluate(student, topic_rows(30, seed=1))["accuracy"] == 1


def test_calibrate_and_against_in_the_lean_install(model):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("import sys; sys.modules.update(torch=None, sentencepiece=None)")
    lean = {"PYTHONPATH": os.pathsep.join(filter(None, ["site", ENVIRONMENT.get("PYTHONPATH")]))}
    topic_model().save("m")
    write_jsonl("recent.jsonl", topic_rows(600, seed=7, noise=0.06))
    summary = textclf("calibrate", "-m", "m", "--precision", 0.9, "recent.jsonl", "-o", "sure", env=lean).record
    assert summary["coverage"] > 0.9 and textclf_cli.load("sure").describe()["promise"]["precision"] == 0.9
    report = textclf("eval", "-m", "sure", "--against", model, stdin=topic_rows(60, seed=8), env=lean).record
    assert report["accuracy"] > 0.9 and "against" in report


def test_it_cannot_be_trained_but_can_lend_its_fields():
    old, rows = topic_model(text="body"), [{"body": row["text"], "label": row["label"]} for row in topic_rows(30)]
    for options in ({"like": old}, {"arch": "fasttext"}):
        with pytest.raises(UsageError, match=r"only from `textclf import`.*--arch linear"):
            textclf_cli.train(rows, **options)
    new = textclf_cli.train(rows, like=old, arch="linear", jobs=1)
    assert new.header.text_fields == ["body"] and new.header.tokenizer.name == "word"


def test_a_used_model_survives_pickling():
    model, texts = imported("hs", quantise=True, kept=30), ["the soup", "中文"]
    expected = model.probabilities(texts)
    assert pickle.loads(pickle.dumps(model)).probabilities(texts).tolist() == expected.tolist()


@pytest.mark.parametrize("name", ["rows", "word_hashes", "word_sizes", "kept_buckets", "output", "label_counts"])
def test_a_model_whose_tensors_disagree_is_refused(name):
    model = imported(labels=numbered_labels(9), quantise=True, kept=30)
    tensors = model.scorer.tensors() | {name: model.scorer.tensors()[name][1:]}
    Path("m").write_bytes(file.encode(model.header, {f"scorer/{key}": value for key, value in tensors.items()}))
    with pytest.raises(ModelError, match="does not match"):
        textclf_cli.load("m")
