import os
import random
from pathlib import Path

import pytest
from helpers import on_terminal, tagged_rows, textclf, topic_rows, write_jsonl

import textclf_cli


def train(rows, *options, status=0):
    return textclf("train", "-o", "m.tclf", *options, stdin=rows, status=status)


def predict(*texts):
    return [answer["prediction"] for answer in textclf_cli.load("m.tclf").predict(texts)]


def test_the_summary_has_evals_fields_and_a_baseline(model):
    rows = topic_rows(300) + [row for row in topic_rows(300, seed=1) if row["label"] == "sport"]
    result = train([*rows, {"text": "a"}, {"text": "b", "label": None}, {"text": " ", "label": "food"}])
    summary = result.record
    assert (summary["rows"], summary["unlabelled"], summary["empty"]) == (400, 2, 1)
    assert "2 rows with no label" in result.stderr
    assert summary["bytes"] == os.path.getsize("m.tclf") and summary["held_out"]["accuracy"] > 0.97
    assert (summary["baseline"]["label"], summary["baseline"]["accuracy"]) == ("sport", 0.5)
    only_in_eval = {"in_training", "roc_auc", "average_precision"}
    assert {*summary["held_out"], *only_in_eval} == textclf("eval", "-m", model, stdin=rows).record.keys()


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "no rows"),
        ([{"text": "a", "class": "x"}], "--label FIELD"),
        ([{"text": t, "label": "x"} for t in "abc"], "two or more"),
        ([{"text": t, "label": []} for t in "abc"], "empty list"),
        ([row | {"label": index} for index, row in enumerate(topic_rows(60))] * 2, "looks like an id"),
    ],
)
def test_data_that_cannot_be_learned_leaves_the_old_model(rows, cause):
    Path("m.tclf").write_text("old")
    assert cause in train(rows, status=65).stderr
    assert os.listdir() == ["m.tclf"] and Path("m.tclf").read_text() == "old"


def test_labels_come_back_as_the_type_they_went_in():
    types = {"food": True, "sport": 1, "travel": 'a "b"\n\ud83d'}
    train([row | {"label": types[row["label"]]} for row in topic_rows(90)])
    result = textclf("predict", "-m", "m.tclf", stdin=[{"text": text} for text in ("soup", "goal", "visa")])
    assert repr(result.column("prediction")) == repr(list(types.values()))


@pytest.mark.parametrize("wrap", [str, lambda label: [label]])
@pytest.mark.parametrize("copies", [1, 4])
def test_two_texts_are_enough(wrap, copies):
    train([{"text": "very good", "label": wrap("up")}, {"text": "so bad", "label": wrap("down")}] * copies)
    assert predict("very good", "so bad") == [wrap("up"), wrap("down")]


def test_any_script():
    texts = {"zh": ["今天天气很好", "今天下雨了"], "th": ["วันนี้อากาศดี", "วันนี้ฝนตก"], "hi": ["आज मौसम अच्छा", "आज बारिश"]}
    train([{"text": text, "label": label} for label, some in texts.items() for text in some])
    assert predict("天气", "อากาศ", "मौसम") == list(texts)


def test_the_model_remembers_its_fields():
    rows = [{"ticket": {"body": row["text"]}, "subject": "re", "team": row["label"]} for row in topic_rows(60)]
    train(rows, "--text", "subject", "--text", "ticket.body", "--label", "team")
    assert textclf("eval", "-m", "m.tclf", stdin=rows).record["accuracy"] == 1


def test_row_order_and_jobs_change_no_byte():
    rows = topic_rows(20_000, noise=0.3)
    rows += [row | {"label": "food"} for row in rows[:50]]
    train(rows, "-j", 1)
    first = Path("m.tclf").read_bytes()
    train(sorted(rows, key=lambda row: row["label"]), "-j", 4)
    assert Path("m.tclf").read_bytes() == first
    train(rows, "--seed", 1)
    assert Path("m.tclf").read_bytes() != first


def test_duplicates_do_not_leak_into_the_held_out_score():
    rows = topic_rows(300, noise=1)
    assert (
        train([*rows, *(row | {"text": row["text"].upper()} for row in rows)] * 3).record["held_out"]["accuracy"] < 0.45
    )


def ambiguous(common, rare):
    """The word "maybe" has both labels."""
    chance = random.Random(0)
    kinds = [("maybe", "common")] * common + [("maybe", "rare")] * rare + [("plain", "common")] * 900
    return [{"text": f"{word} {chance.random()}", "label": label} for word, label in kinds]


def test_balanced_class_weights_favour_the_rare_label():
    train(ambiguous(200, 60))
    assert predict("maybe 0.123456789") == ["common"]
    train(ambiguous(200, 60), "--class-weight", "balanced")
    assert predict("maybe 0.123456789", "plain 0.123456789") == ["rare", "common"]


def test_row_weights():
    rows = [row | {"w": "9" if row["label"] == "rare" else 1} for row in ambiguous(200, 60)]
    assert train([*rows, {"text": "x", "label": "other", "w": 0}], "--weight", "w").record["labels"] == [
        "common",
        "rare",
    ]
    assert predict("maybe 0.123456789") == ["rare"]
    for bad in ({"w": -1}, {"w": None}, {}):
        assert "weight" in train([{"text": "a", "label": "b"} | bad], "--weight", "w", status=65).stderr


def test_balanced_multi_label_training_works():
    assert train(tagged_rows(300), "--class-weight", "balanced").record["held_out"]["macro_f1"] > 0.95


def test_dev_rows_score_and_calibrate_but_are_not_learned():
    dev = [*topic_rows(29, seed=1), {"text": "zebra", "label": "animal"}]
    summary = train(topic_rows(300), "--dev", write_jsonl("dev.jsonl", dev)).record
    assert (summary["rows"], summary["held_out"]["rows"]) == (300, 30)
    assert summary["held_out"]["accuracy"] == round(29 / 30, 6) and predict("zebra") == [None]
    assert "--dev" in train(topic_rows(30), "--dev", write_jsonl("dev.jsonl", []), status=65).stderr


def test_max_size_keeps_the_useful_features():
    chance = random.Random(0)
    rows = [row | {"text": f"{row['text']} x{chance.getrandbits(20)}"} for row in topic_rows(2000)]
    assert train(rows).record["bytes"] > 30_000
    summary = train(rows, "--max-size", "4kB").record
    assert 3000 < summary["bytes"] <= 4000 and summary["held_out"]["accuracy"] > 0.95
    for size in ("100", "big"):
        assert "--max-size" in train(rows, "--max-size", size, status=2).stderr


def test_a_terminal_gets_progress_and_a_table():
    shown = on_terminal("train", write_jsonl("rows.jsonl", topic_rows(90)), "-o", "m.tclf")
    assert "Learning" in shown and "90 held-out rows" in shown
    assert "Learning" not in on_terminal("train", "rows.jsonl", "-o", "m.tclf", "-q")


def test_a_label_that_looks_like_a_slip_is_pointed_out():
    assert '["food", "food."]' in train([*topic_rows(60), {"text": "soup", "label": "food."}]).stderr


def test_a_word_is_readable_only_from_five_source_texts():
    rows = [
        {"text": f"{word} {n}", "label": "food"} for word, count in (("four", 4), ("five", 5)) for n in range(count)
    ]
    words = textclf_cli.train([*topic_rows(60), *rows, *rows]).words()
    assert "five" in words and "four" not in words


@pytest.mark.parametrize("nesting", [[], ["--into", "noise"]])
def test_copies_neither_leak_nor_count_as_evidence(nesting):
    rows = [*topic_rows(300, noise=1), {"text": "my card is 4111111111111111 thanks", "label": "food"}]
    copies = textclf("augment", "--swap", 0.3, "--copies", 8, *nesting, stdin=rows).stdout
    assert train(copies).record["held_out"]["accuracy"] < 0.45 and b"4111111" not in Path("m.tclf").read_bytes()


def test_repeating_every_row_changes_no_answer():
    rows, texts = topic_rows(200, noise=0.4), [row["text"] for row in topic_rows(200, seed=1)]
    once, often = (textclf_cli.train(rows * n, char_ngrams=False).probabilities(texts) for n in (1, 9))
    assert abs(once - often).mean() < 0.02
