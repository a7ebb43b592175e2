"""Labels as people type them into a spreadsheet, and lists of them in messages."""

from dataclasses import replace

import msgspec
import pytest
from helpers import topic_rows
from test_labels import resolve

from textclf_cli import DataError, train
from textclf_cli.data.labels import LabelSet, count_spellings
from textclf_cli.errors import quote


def test_words_may_be_joined_in_any_way():
    values = ["Sign up", "Sign up", "Sign_up", "Sign-up", "Sign  up"]
    labels, said = resolve(values)
    assert labels == ["Sign up"] * 5 and '"Sign_up" as "Sign up"' in said[0]
    assert resolve(values, "keep")[0] == values


@pytest.mark.parametrize(
    "listed", ["A,A-,A+", "-1,1", "1-2,1_2,12", "_x,x,x_", "a-b,a b,ab", "re-sign,resign", "food__drink,food_drink"]
)
def test_other_marks_still_tell_labels_apart(listed):
    values = listed.split(",")
    assert resolve(values) == (values, [])


def test_a_model_finds_its_label_in_another_spelling_unless_it_has_both():
    assert LabelSet(["x", "card_lost"]).find("Card lost") == 1
    assert resolve(["card lost", "card_lost"], known=["card lost", "card_lost"])[0] == ["card lost", "card_lost"]


def test_a_model_with_both_spellings_still_reads_a_slip_of_case():
    known = ["card lost", "card_lost"]
    assert LabelSet(known).find("CARD_LOST") == 1 and LabelSet(known).find("card-lost") is None
    assert resolve(["Card_lost", "Card lost", "card-lost"], known=known)[0] == ["card_lost", "card lost", "card-lost"]


def test_later_rows_may_bring_a_third_spelling():
    label_set, said = LabelSet(), []
    for rows in (["sign up", "sign up", "sign_up"], ["sign-up"]):  # the training rows, and then those of --dev
        label_set.add(count_spellings(rows), "auto", said.append)
    assert label_set.labels == ["sign up"] and "sign_up" not in said[1]


def test_a_few_rows_in_another_case_are_slips_where_other_labels_have_them():
    rare, slips = ["Refund"] * 3 + ["refund"], ["Order"] * 10 + ["order"]
    assert set(resolve(rare + slips)[0]) == {"Refund", "Order"}
    for values in (rare, slips + ["US"] * 9 + ["us"] * 5):
        with pytest.raises(DataError, match="differ only in case"):
            resolve(values)


def test_retraining_renames_a_label_only_when_no_row_has_the_old_spelling():
    def spelt(label, seed, count):
        return [row | {"label": label} if row["label"] == "food" else row for row in topic_rows(count, seed)]

    old = train(spelt("fast food", 0, 30))
    assert "fast food" in train(spelt("fast food", 0, 30) + spelt("fast_food", 1, 60), like=old).labels
    assert "fast_food" in train(spelt("fast_food", 1, 60), like=old).labels


def test_retraining_joins_an_old_models_labels_only_when_asked():
    names = {"food": "on line", "sport": "on_line", "travel": "travel"}
    rows = [row | {"label": names[row["label"]]} for row in topic_rows(60)]
    old = train(rows, label_case="keep")
    old = replace(old, header=msgspec.structs.replace(old.header, label_case="auto"))  # as 0.3.0 made it
    assert train(rows, like=old).labels == ["on line", "on_line", "travel"]
    assert len(train(rows, like=old, label_case="fold").labels) == 2


def test_a_long_list_is_cut_between_its_items():
    assert quote(["alpha", "beta", "gamma", "delta", "epsilon"], 30) == '["alpha", "beta"] and 3 more'
    assert quote(["a" * 40], 10) == '["aaaaa...'
