"""`train --none-label`."""

import random

import pytest
from helpers import FILLER, tagged_rows, textclf, topic_rows

import textclf_cli

CHATTER = ["hello", "thanks", "weather", "joke", "song", "birthday"]


def chatter_rows(count, label="other", seed=0):
    chance = random.Random(seed)
    return [
        {"text": " ".join(chance.sample(CHATTER, 2) + chance.choices(FILLER, k=5)), "label": label}
        for _ in range(count)
    ]


def test_the_model_refuses_such_rows_and_that_counts_as_right():
    rows = topic_rows(150) + chatter_rows(100)
    summary = textclf("train", "--none-label", "other", "-o", "m.tclf", stdin=rows).record
    assert summary["none_label"] == "other" and summary["labels_never_given"] == []
    held_out = summary["held_out"]
    assert held_out["accuracy"] > 0.97 and held_out["out_of_scope"] == 100 and held_out["out_of_scope_refused"] > 0.97
    assert summary["baseline"]["accuracy"] == 0.4  # by refusing everything
    refused, answered = textclf_cli.load("m.tclf").predict(["hello joke", "soup recipe"])
    assert (refused["prediction"], refused["abstained"], answered["prediction"]) == (None, "out_of_scope", "food")


@pytest.mark.parametrize(
    ("in_data", "asked"), [("Other", " other"), (-1, "-1"), (0, "0.0"), (0, 0), ("7", 7), (False, "False")]
)
def test_the_label_is_kept_as_the_data_spells_it(in_data, asked):
    model = textclf_cli.train(topic_rows(30) + chatter_rows(20, in_data), none_label=asked)
    assert repr(model.header.none_label) == repr(in_data)
    assert model.predict(["hello joke"])[0]["abstained"] == "out_of_scope"


@pytest.mark.parametrize("options", [{"none_label": "othre"}, {"none_label": "OTHER", "label_case": "keep"}])
def test_a_label_that_no_row_has_is_an_error(options):
    with pytest.raises(textclf_cli.DataError, match=r"no row has the --none-label.*other"):
        textclf_cli.train(topic_rows(30) + chatter_rows(20), **options)


@pytest.mark.parametrize("bad", ["", ["other"], {}, float("nan")])
def test_it_must_be_one_label(bad):
    with pytest.raises(textclf_cli.UsageError, match="one label"):
        textclf_cli.train(topic_rows(30), none_label=bad)


def test_retraining_keeps_it_even_without_such_rows(caplog):
    rows = topic_rows(60) + chatter_rows(30)
    old = textclf_cli.train(rows, none_label="other")
    assert textclf_cli.train(rows, like=old).predict(["hello joke"])[0]["abstained"] == "out_of_scope"
    assert textclf_cli.train(topic_rows(60), like=old).header.none_label == "other"
    assert "no training row has the none label" in caplog.text


def test_multi_label():
    model = textclf_cli.train(tagged_rows(300) + chatter_rows(100, ["other"]), none_label="other")
    refused, answered = model.predict(["the hello joke we today", "the soup recipe we today"])
    assert (refused["abstained"], answered["prediction"]) == ("out_of_scope", ["food"])
    assert model.summary["held_out"]["out_of_scope_refused"] > 0.95


def test_a_search_keeps_it():
    model = textclf_cli.train(
        topic_rows(60) + chatter_rows(30), none_label="other", arch="auto", encoder="none", budget="0.2s"
    )
    assert model.header.none_label == "other" and "--none-label other" in model.summary["command"]


def test_scarce_out_of_scope_rows_count_three_times_unless_dev_gives_the_mix():
    """A fifth of the rows with one text are out of scope: odds of 1 to 4, which become 3 to 4."""
    rows = ([{"text": "maybe", "label": "a"}] * 4 + [{"text": "maybe", "label": "other"}]) * 200
    rows = [row | {"text": f"maybe {index}"} for index, row in enumerate(rows)]
    dev = [row | {"text": f"maybe {index + 5000}"} for index, row in enumerate(rows)]
    for given, expected in ((None, 3 / 7), (dev, 1 / 5)):
        model = textclf_cli.train(rows, dev=given, none_label="other", char_ngrams=False)
        assert model.probabilities(dev)[:, 1].mean() == pytest.approx(expected, abs=0.04)
