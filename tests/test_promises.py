"""A stored precision is true of new traffic: with rows out of scope, rows that were learned, copies and a fallback."""

import os
import random
import re
import shlex
import subprocess
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ENVIRONMENT,
    ROOT,
    TOPICS,
    sentence,
    tagged_rows,
    textclf,
    topic_rows,
    with_textclf_on_the_path,
    write_jsonl,
)
from test_calibrate import traffic

import textclf_cli
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs, source_hashes
from textclf_cli.errors import DataError, ModelError, UsageError
from textclf_cli.io.frames import open_data
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.answers import answers, selector
from textclf_cli.models.architecture import Scores
from textclf_cli.models.calibration import Calibration
from textclf_cli.models.cascade import Cascade
from textclf_cli.operations.calibrate import CalibrateOptions, calibrate

NAMES = "first", "second"


def calibrated(model, rows, memory=2 * 10**9, **options):
    return calibrate(model, open_data(rows), None, CalibrateOptions(**options), Rejects(), Runtime(memory=memory))


def precision_and_coverage(given, rows):
    right = [one["prediction"] == row["label"] for one, row in zip(given, rows, strict=True) if one["prediction"]]
    return np.mean(right), len(right) / len(rows)


def chatter(count, seed):
    """Rows out of scope. Each touches two topics, so a model that does not know such rows is unsure of it."""
    chance = random.Random(seed)
    return [{"text": sentence(chance, chance.sample(list(TOPICS), 2)), "label": "none"} for _ in range(count)]


def nonsense(count, seed):
    """Random words with random labels, which a model can learn by heart but not predict."""
    chance, words = random.Random(seed), [a + b + c for a in "bdfgklmn" for b in "aeiou" for c in "prstvz"]
    return [{"text": " ".join(chance.sample(words, 12)), "label": chance.choice("ab")} for _ in range(count)]


def saved(model, path):
    model.save(path)
    return textclf_cli.load(path)


@pytest.fixture
def router(model):
    return textclf_cli.load(model)


def scores_of(probabilities, logit):
    ones = np.ones(len(probabilities), np.int32)
    return Scores(logit(np.array(probabilities, np.float32)), ones, ones, ones == 0)


def test_the_none_label_is_never_an_answer():
    scores = scores_of([[0.8, 0.1, 0.1], [0.1, 0.2, 0.7], [0.5, 0.1, 0.4]], np.log)
    found = answers(scores, Calibration([1] * 3, [0] * 3), ["a", "b", 0], min_confidence=0.75, none_label=0)
    refusal = {"prediction": None, "abstained": "out_of_scope", "guess": 0}
    assert found[1] == refusal | {"confidence": pytest.approx(0.7, abs=1e-4)}
    assert [one.get("abstained") for one in found] == [None, "out_of_scope", "low_confidence"]
    assert list(map(selector(["0"], ["a", "b", 0], [0]), found)) == [False, True, False]

    scores = scores_of([[0.9, 0.1, 0.6], [0.6, 0.1, 0.9], [0.1, 0.1, 0.4]], lambda p: np.log(p / (1 - p)))
    found = answers(scores, Calibration([1] * 3, [0] * 3, [0.5] * 3), ["a", "b", "none"], none_label="none")
    assert [one["prediction"] for one in found] == [["a"], None, []]


def test_an_answer_to_a_row_with_the_none_label_is_a_mistake(router):
    wary, summary = calibrated(router, topic_rows(400, 1) + chatter(400, 1), precision=0.9, none_label="none")
    rows = topic_rows(600, 2) + chatter(600, 2)
    assert precision_and_coverage(router.predict(rows), rows)[0] < 0.51
    precision, coverage = precision_and_coverage(wary.predict(rows), rows)
    assert precision >= 0.9 and coverage > 0.4
    assert summary["out_of_scope"] == pytest.approx(400, abs=10) and wary.header.none_label == "none"


def test_out_of_scope_rows_cannot_be_dropped_by_accident(router):
    in_scope = topic_rows(400, 1)
    wary, _ = calibrated(router, in_scope + chatter(400, 1), precision=0.9, none_label="none")
    for model in wary, textclf_cli.train(topic_rows(300, 3), like=wary):
        for few in 0, 20:
            with pytest.raises(DataError, match="--forget-out-of-scope"):
                calibrated(model, in_scope + chatter(few, 2))
        assert calibrated(model, in_scope + chatter(350, 2))[1]["out_of_scope_answered"] < 0.15
    forgetful, _ = calibrated(wary, in_scope, forget_out_of_scope=True)
    assert calibrated(forgetful, in_scope)[1]["out_of_scope"] == 0
    with pytest.raises(DataError, match='none label "misspelt"'):
        calibrated(router, in_scope + chatter(400, 1), precision=0.9, none_label="misspelt")


def test_a_learned_none_label_stays():
    model = textclf_cli.train(topic_rows(150) + chatter(50, 0), none_label="none")
    with pytest.raises(UsageError, match="learned"):
        calibrated(model, topic_rows(300, 1), none_label="food")


def test_the_precision_that_a_refusal_offers_is_then_proved(router):
    rows = topic_rows(500, 1, noise=0.3)
    with pytest.raises(DataError) as refusal:
        calibrated(router, rows, precision=0.99)
    precision, coverage = re.search(r"prove is (\S+), with a coverage of (\S+)%", str(refusal.value)).groups()
    summary = calibrated(router, rows, precision=float(precision))[1]
    assert 100 * summary["coverage"] == pytest.approx(float(coverage), abs=0.06)
    with pytest.raises(DataError, match="no threshold"):
        calibrated(router, rows, precision=float(precision) + 0.01)


@pytest.mark.parametrize("sampled", [False, True])
def test_rows_that_were_learned_prove_nothing(sampled):
    learned = nonsense(1000, 0)
    model = textclf_cli.train(learned, arch="nb")
    assert precision_and_coverage(model.predict(learned), learned)[0] > 0.95
    if sampled:  # as in format 1: the lowest hashes, here of a fifth of the texts
        hashes = np.sort(source_hashes([row["text"] for row in learned])[0] >> np.uint64(32))
        model = replace(model, sketch=hashes[:200].astype("<u4").tobytes())
    with pytest.raises(DataError, match="in the training data"):
        calibrated(model, learned, precision=0.8)
    for count in 100, 400:
        with pytest.raises(DataError, match="no threshold"):
            calibrated(model, learned[:count] + nonsense(1000, 1), precision=0.7)


def test_traffic_may_repeat_a_few_training_texts(router):
    summary = calibrated(router, topic_rows(10) * 60 + topic_rows(400, 1), precision=0.95)[1]
    assert summary["rows"] == pytest.approx(400, abs=10) and summary["in_training"] == pytest.approx(0.6, abs=0.01)


def test_a_copy_of_a_training_text_is_known_without_its_source():
    learned, new = ([row | {"text": row["text"] + ", no?"} for row in nonsense(200, seed)] for seed in (0, 1))
    copies = textclf("augment", "--swap", 0.5, "--copies", 3, "--no-original", stdin=learned[:100] + new).records
    summary = calibrated(textclf_cli.train(learned), copies)[1]
    assert (summary["rows"], summary["in_training"]) == (200, 0.3333)


def test_copies_count_once(router):
    with pytest.raises(DataError, match="these give 30, counting the copies"):
        calibrated(router, topic_rows(30, 1) * 20, precision=0.95)


@pytest.mark.parametrize("per_label", [False, True])
def test_a_precision_holds_for_a_pair(router, per_label):
    fallback = saved(textclf_cli.train(topic_rows(600, 5), arch="nb"), "second")
    first, summary = calibrated(router, traffic(1500, 1), precision=0.95, fallback=fallback, per_label=per_label)
    rows = traffic(3000, 2)
    texts = Inputs([row["text"] for row in rows])
    assert precision_and_coverage(Cascade(first, fallback, NAMES, 0.85).answer(texts, texts, 0, 0), rows)[0] < 0.9
    pair = Cascade.checked(saved(first, "first"), fallback, NAMES, None)
    precision, coverage = precision_and_coverage(pair.answer(texts, texts, 0, 0), rows)
    assert precision >= 0.95 and coverage == pytest.approx(summary["with_fallback"]["coverage"], abs=0.04)


def test_a_multi_label_pair(tagger):
    fallback = saved(textclf_cli.train(tagged_rows(300, 5)), "second")
    rows = tagged_rows(600, 1)
    first, summary = calibrated(textclf_cli.load(tagger), rows, precision=0.95, fallback=fallback, fallback_below=1)
    texts = Inputs([row["text"] for row in rows])
    found = Cascade.checked(first, fallback, NAMES, None).answer(texts, texts, 0, 0)
    assert summary["with_fallback"]["passed_on"] > 0.9
    assert np.mean([one["prediction"] is not None for one in found]) == pytest.approx(
        summary["with_fallback"]["coverage"], abs=0.02
    )


def test_an_unproved_pair_is_refused(router):
    rows = traffic(900, 1)
    fallback = saved(textclf_cli.train(topic_rows(300, 5)), "second")
    promising, promising_fallback = (calibrated(one, rows, precision=0.95)[0] for one in (router, fallback))
    paired, _ = calibrated(router, rows, precision=0.95, fallback=fallback, fallback_below=0.7)
    assert Cascade.checked(paired, fallback, NAMES, None).threshold == 0.7
    for first, second, below in [
        (promising, fallback, None),
        (router, promising_fallback, None),
        (promising, promising_fallback, None),
        (paired, router, None),
        (paired, fallback, 0.9),
        (calibrated(paired, rows)[0], fallback, None),
    ]:
        with pytest.raises(ModelError, match="textclf calibrate -m first --fallback second"):
            Cascade.checked(first, second, NAMES, below)


def test_a_refusal_is_not_passed_to_a_fallback_that_cannot_refuse(router):
    first = textclf_cli.train(topic_rows(300) + chatter(100, 0), none_label="none")
    texts = Inputs([row["text"] for row in chatter(50, 1)])
    alone, paired = first.answer(texts), Cascade(first, router, NAMES, 1).answer(texts, texts, 0, 0)
    refused = [one.get("abstained") == "out_of_scope" for one in alone]
    assert any(refused) and refused == [one["answered_by_model"] == "first" for one in paired]


def test_the_command_that_predict_names_makes_the_pair_work(router):
    """The fallback reads another field, in which the hard rows are easy."""

    def with_body(rows, seed):
        chance = random.Random(seed)
        return [row | {"body": sentence(chance, [row["label"]])} for row in rows]

    calibrated(router, traffic(900, 1), precision=0.95)[0].save("my model")
    textclf_cli.train(with_body(topic_rows(300, 5), 5), text="body").save("big")
    predict, rows = ["predict", "-m", "my model", "--fallback", "big"], with_body(traffic(300, 2), 2)
    command = shlex.split(textclf(*predict, stdin=rows, status=65).stderr.split("`")[1])
    textclf(*command[1:], stdin=with_body(traffic(900, 1), 1))
    precision, coverage = precision_and_coverage(textclf(*predict, stdin=rows).records, rows)
    assert precision >= 0.95 and coverage > 0.95


def test_memory_does_not_grow_with_rows_times_labels():
    def rows(count, seed):
        names = [row["text"].replace(" ", "") for row in nonsense(400, 9)]
        some = enumerate(nonsense(count, seed))
        return [{"text": f"{names[at % 400]} {row['text'][:15]}", "label": at % 400} for at, row in some]

    model, recent = textclf_cli.train(rows(2400, 0), arch="nb"), rows(16_000, 1)
    tracemalloc.start()
    summary = calibrated(model, recent, memory=200 * 10**6, precision=0.5)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert summary["coverage"] > 0.5 and peak < 60 * 10**6  # at 55 bytes a score, it would be 350 MB


def script(name, status=0):
    env = ENVIRONMENT | with_textclf_on_the_path()
    done = subprocess.run(["bash", ROOT / "examples/unattended" / name, "."], capture_output=True, env=env, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def test_the_weekly_retrain_keeps_its_precision_or_changes_nothing(model):
    write_jsonl("history.jsonl", [row | {"id": at} for at, row in enumerate(topic_rows(300))])
    write_jsonl("recent.jsonl", topic_rows(400, 1))
    write_jsonl("gold.jsonl", topic_rows(300, 2))
    foreign = write_jsonl("out-of-scope.jsonl", [{"text": row["text"]} for row in chatter(400, 1)])
    textclf(
        "calibrate", "-m", model, "--precision", 0.9, "--out-of-scope", foreign, "recent.jsonl", "-o", "router.tclf"
    )
    assert script("weekly.sh") == ""
    rows = topic_rows(600, 3) + chatter(600, 3)
    assert precision_and_coverage(textclf_cli.load("router.tclf").predict(rows), rows)[0] >= 0.9

    before = Path("router.tclf").read_bytes()
    os.remove(foreign)
    assert "out of scope at the last calibration" in script("weekly.sh", status=65)
    assert Path("router.tclf").read_bytes() == before and not list(Path().glob("candidate*"))


def test_the_nightly_job_is_silent_on_an_empty_inbox(router):
    router.save("router.tclf")
    assert "no inbox" in script("nightly.sh", status=1)
    os.mkdir("inbox")
    Path("drift.json").write_text("last night's")
    assert script("nightly.sh") == "" and not Path("drift.json").exists()
    Path("inbox/monday.jsonl").touch()
    assert script("nightly.sh") == "" and Path("labelled/monday.jsonl").read_bytes() == b""
