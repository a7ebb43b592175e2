"""`train --label-names`, with a tiny encoder in which each topic's words lie near its name."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import TOPICS, on_terminal, tagged_rows, textclf, topic_rows, write_encoder, write_jsonl

import textclf_cli
from textclf_cli.models.encoder import encoder
from textclf_cli.semisupervised import embedding, pool
from textclf_cli.semisupervised.confidence import accuracy_from_strata

ROWS, TEST = topic_rows(240), topic_rows(90, seed=1)
POOL = [{"text": row["text"]} for row in ROWS]
NAMES = list(TOPICS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def train(folder):
    return lambda rows, **options: textclf_cli.train(rows, **{"label_names": NAMES, "encoder": folder} | options)


@pytest.fixture(scope="module")
def taught(train):
    return train(POOL)


def accuracy(model, rows=TEST):
    return np.mean(
        [answer["prediction"] == row["label"] for answer, row in zip(model.predict(rows), rows, strict=True)]
    )


def test_no_labels_give_a_model_and_no_score(taught):
    summary = taught.summary
    assert accuracy(taught) > 0.95 and summary["arch"] == "linear"
    assert (summary["held_out"], summary["baseline"], taught.header.profile["held_out"]) == (None, None, None)
    assert (summary["labelled"], summary["pseudo_labelled"]) == (0, 240)
    assert "no accuracy" in summary["not_scored"]
    assert np.mean([answer["confidence"] for answer in taught.predict(TEST)]) < 0.92


def test_labels_in_another_field_are_not_passed_over(train):
    rows = [{"text": row["text"], "Team": row["label"].title() if at % 9 == 0 else ""} for at, row in enumerate(ROWS)]
    with pytest.raises(textclf_cli.DataError, match="--label Team to learn from them, or --labels-as-is"):
        train(rows)
    assert train(rows, labels_as_is=True).summary["labelled"] == 0


def test_an_earlier_models_answers_are_not_taken_for_labels(train, taught):
    rows = [row | answer for row, answer in zip(POOL, taught.predict(POOL), strict=True)]
    assert train(rows).summary["labelled"] == 0


def test_typical_texts_are_shown_but_not_kept(taught):
    truth = {row["text"]: row["label"] for row in ROWS}
    for one in taught.summary["label_shares"]:
        assert one["share"] == pytest.approx(1 / 3, abs=0.03)
        assert [truth[text] for text in one["typical"]] == [one["label"]] * 3
        assert one["typical"][0].encode() not in taught.to_bytes() + pickle.dumps(taught)


def test_the_command_loops_without_loading_the_encoder_again(taught, folder):
    Path("teams.txt").write_text("food\nsport\ntravel\n")
    write_jsonl("pool.jsonl", POOL)
    shown = on_terminal("train", "--label-names", "teams.txt", "--encoder", folder, "pool.jsonl", "-o", "m")
    assert "No row has a label, so there is no accuracy" in shown and "typical texts" in shown and "33." in shown

    write_jsonl("gold.jsonl", [row | {"picked_as": "uncertain"} for row in ROWS[:90]])
    again = ["train", "--like", "m", "--encoder", folder, "gold.jsonl", "pool.jsonl", "-o", "m"]
    result = textclf(*again, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert " torch" not in result.stderr
    assert [result.record[name] for name in ("labelled", "pseudo_labelled", "held_out")] == [90, 150, None]
    assert "`pick`" in result.record["not_scored"]


def test_scores_come_only_from_real_labels(train):
    """A third of these labels are wrong, which a score on the teacher's answers would not show."""
    noisy = topic_rows(150, seed=2, noise=0.5)
    for model in (train(POOL + noisy), train(POOL, dev=noisy), train(POOL + noisy, arch="encoder")):
        assert model.summary["held_out"]["rows"] == 150 and 0.5 < model.summary["held_out"]["accuracy"] < 0.75
        assert np.mean([answer["confidence"] for answer in model.predict(TEST)]) < 0.8


def test_rows_of_one_label_are_no_test_of_all(train):
    model = train(POOL + topic_rows(180, seed=2)[::3])
    assert model.summary["held_out"] is None and "lack labels" in model.summary["not_scored"]
    assert accuracy(model) > 0.95


def test_a_text_counts_once_and_keeps_its_label_in_any_order(train):
    gold = [row | {"id": id} for id, row in enumerate(ROWS[:9])]
    shouted = [{"text": row["text"].upper(), "id": id} for id, row in enumerate(ROWS)]
    summary = train(gold + shouted + shouted, id="id").summary
    assert (summary["rows"], summary["labelled"]) == (240, 9)


def test_dev_texts_leave_the_pool(train):
    summary = train(POOL, dev=ROWS[:60]).summary
    assert summary["held_out"]["rows"] == 60 and summary["pseudo_labelled"] == 180


def test_a_large_pool_is_sampled_alike_in_any_order(train, monkeypatch):
    monkeypatch.setattr(pool, "MOST_TEXTS", 120)
    one, other = train(POOL), train(POOL[::-1])
    assert (one.summary["rows"], one.summary["unlabelled"]) == (120, 120) and one.to_bytes() == other.to_bytes()


def test_the_encoder_can_be_kept(train, taught, folder):
    model = textclf_cli.train([row["text"] for row in POOL], like=taught, encoder=folder, arch="encoder")
    assert accuracy(textclf_cli.from_bytes(model.to_bytes())) > 0.95 and model.summary["held_out"] is None
    assert accuracy(train(ROWS[:2], arch="encoder")) > 0.9  # no row is about travel
    with pytest.raises(textclf_cli.UsageError, match="--no-freeze"):
        train(POOL, arch="encoder", epochs=2)


def test_names_change_nothing_for_an_encoder_once_each_has_eight_texts(train, folder):
    with_a_rare_label = [row for row in ROWS[:90] if row["label"] != "food"] + ROWS[:1]
    for rows in (ROWS[:23], ROWS[:6] * 8, with_a_rare_label):
        assert "label_shares" in train(rows, arch="encoder").summary
    named, plain = train(ROWS[:24], arch="encoder"), textclf_cli.train(ROWS[:24], arch="encoder", encoder=folder)
    np.testing.assert_array_equal(named.probabilities(TEST), plain.probabilities(TEST))


def test_labelled_rows_alone_need_no_encoder(caplog):
    model = textclf_cli.train(ROWS, label_names=[*NAMES, "music"], encoder="./absent")
    assert model.labels == NAMES and model.summary["held_out"] and "music" in caplog.text


def test_codes_need_descriptions_or_rows(train):
    with pytest.raises(textclf_cli.DataError, match="add a description"):
        train(POOL, label_names=["Q1", "Q2", "Q3"], encoder="./absent")
    described = {1: "soup bread cheese", 2: "goal coach match", 3: "hotel flight ferry"}
    model = train([*POOL, {"text": "oven", "label": 1}], label_names=described)
    assert [answer["prediction"] for answer in model.predict(["pepper recipe", "visa cruise"])] == [1, "3"]


def test_a_label_that_only_rows_have_is_learned_too(train, caplog):
    assert accuracy(train(POOL + ROWS[2:30:3], label_names=NAMES[:2])) > 0.95 and "travel" in caplog.text


def test_several_labels_a_text(train):
    rows = tagged_rows(300)
    texts = [{"text": row["text"]} for row in rows]
    test = [row | {"label": sorted(row["label"])} for row in tagged_rows(90, seed=1)]

    def share_right(model):
        return np.mean(
            [sorted(a["prediction"]) == row["label"] for a, row in zip(model.predict(test), test, strict=True)]
        )

    assert 0.4 < share_right(train(texts, multi_label=True)) < share_right(train(texts + rows[:60]))


def test_the_none_label_need_not_be_named(train):
    strays = [row | {"label": "other"} for row in ROWS[2:30:3]]
    model = train(POOL + strays, label_names=NAMES[:2], none_label="other")
    assert [answer.get("abstained") for answer in model.predict(["soup bread", "hotel ferry"])] == [
        None,
        "out_of_scope",
    ]
    assert train(POOL, none_label="other").header.none_label == "other"


@pytest.mark.parametrize("options", [{}, {"arch": "nb", "class_weight": "balanced"}, {"multi_label": True}], ids=str)
@pytest.mark.parametrize("count", [1, 4])
def test_a_few_texts_are_enough_to_start(train, count, options):
    model = train(POOL[:count], **options)
    assert model.labels == NAMES and np.isfinite(model.probabilities(TEST)).all()


def test_what_is_missing_comes_with_the_command_to_run(monkeypatch):
    def offline(name, *_):
        raise textclf_cli.ModelError(f"cannot load {name}")

    monkeypatch.setattr(encoder, "frozen_encoder", offline)
    with pytest.raises(textclf_cli.ModelError, match="hf download some/encoder"):
        textclf_cli.train(POOL, label_names=NAMES, encoder="some/encoder")
    monkeypatch.setattr(embedding, "find_spec", lambda name: None)
    with pytest.raises(textclf_cli.UsageError, match="pip install"):
        textclf_cli.train(POOL, label_names=NAMES, encoder="some/encoder")


def test_an_encoder_that_misses_the_point_is_not_listened_to(train, caplog):
    """The label is one small word, which the topics drown in the encoder's vectors."""
    rows = [{"text": f"{row['text']} x{n % 2}", "label": NAMES[n % 2]} for n, row in enumerate(topic_rows(420, seed=3))]
    model = train(rows[:60] + [{"text": row["text"]} for row in rows[60:360]], label_names=NAMES[:2])
    assert accuracy(model, rows[360:]) > 0.95 and model.summary["pseudo_labelled"] == 0 and "alone" in caplog.text


def test_the_english_encoder_is_not_given_another_script():
    with pytest.raises(textclf_cli.DataError, match="multilingual"):
        textclf_cli.train(["суп и хлеб", "гол на стадионе"], label_names=NAMES)


@pytest.mark.parametrize("options", [{}, {"tokenizer": "char"}, {"feature": "shop"}], ids=str)
def test_a_name_that_no_text_fits_is_reported_and_still_learned(train, caplog, options):
    model = train([row | {"shop": 1} for row in POOL[::3] + POOL[1::3]], **options)
    assert model.summary["labels_never_given"] == ["travel"] and "no text was given" in caplog.text
    assert model.summary["rows"] == model.header.profile["rows"] == 160
    assert model.predict([{"text": "travel", "shop": 2}])[0]["prediction"] == "travel"


def test_the_pool_is_training_data_to_eval_but_open_to_pick(train):
    model = train(POOL + ROWS[:20], dev=ROWS[200:])
    assert textclf_cli.evaluate(model, ROWS[20:200])["in_training"] > 0.95
    assert textclf_cli.evaluate(model, ROWS[200:])["in_training"] == 0
    with pytest.raises(textclf_cli.DataError, match="--like MODEL --dev FILE"):
        textclf_cli.calibrate(model, ROWS[20:200], precision=0.8)
    picked = textclf_cli.pick(POOL[:40], 40, model=model, random=True)
    assert {row["text"] for row in picked} == {row["text"] for row in POOL[20:40]}


def test_too_few_texts_keep_the_encoder_unless_linear_is_asked_for(train, caplog):
    model = train(POOL[:12])
    assert model.header.arch == "encoder" and "--arch linear is much faster" in caplog.text
    assert accuracy(textclf_cli.from_bytes(model.to_bytes())) > 0.95
    for options in ({"arch": "linear"}, {"ngrams": 1}, {"keep_case": True}, {"max_size": "1MB"}):
        assert train(POOL[:12], **options).header.arch == "linear"


@pytest.mark.parametrize("noise", [0, 0.6])
def test_picked_rows_raise_the_confidence_only_if_they_bear_the_model_out(train, noise):
    picked = [row | {"picked_as": "uncertain"} for row in topic_rows(90, seed=2, noise=noise)]
    model = train(POOL + picked)
    assert model.summary["held_out"] is None
    confidence = np.mean([answer["confidence"] for answer in model.predict(TEST)])
    assert (confidence > 0.95) == (noise == 0)


def test_picked_rows_count_by_their_share_of_the_pool():
    is_right, confidences = np.repeat([0.0, 1.0], 50), np.full(20, 0.9)  # standard errors of 0.05 and 0
    assert accuracy_from_strata(is_right, confidences, 100) == pytest.approx((0.5 - 0.05) / 2 + 0.9 / 2)
    assert accuracy_from_strata(is_right, confidences, 9900) == pytest.approx((0.5 - 0.05) * 0.01 + 0.9 * 0.99)
