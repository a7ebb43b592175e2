"""`pick`, and what its marks and those of `audit` do to scores."""

import random
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import TOPICS, sentence, tagged_rows, textclf, topic_rows

import textclf_cli
from textclf_cli import DataError, UsageError
from textclf_cli.semisupervised import embedding
from textclf_cli.semisupervised.uncertainty import spread_uncertainty


def pick(records, count, **options):
    return textclf_cli.pick(records, count, encoder="none", jobs=1, **options)


def texts(records):
    return [record["text"] for record in records]


def unlabelled(rows):
    return [{"text": row["text"]} for row in rows]


def marked(rows, mark="uncertain"):
    return [row | {"picked_as": mark} for row in rows]


@pytest.fixture(scope="module")
def model():
    return textclf_cli.train(topic_rows(300, noise=0.1), jobs=1)


def test_the_uncertain_texts_are_found_among_many(model):
    chance = random.Random(1)
    mixed = [sentence(chance, chance.sample(list(TOPICS), 2)) for _ in range(500)]
    picked = pick(texts(topic_rows(6000, seed=1)) + mixed, 10, model=model)
    assert len(picked) == 10 and len(set(texts(picked)) & set(mixed)) >= 8  # by chance, under 1
    assert {record["picked_as"] for record in picked} == {"uncertain"}


def test_a_first_set_is_varied_and_seeded():
    rows = [row | {"topic": row["label"], "label": None} for row in topic_rows(300)]
    first, again, other = (pick(rows, 9, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert {record["topic"] for record in first} == set(TOPICS)


def test_near_duplicates_and_labelled_or_learned_texts_are_never_picked(model):
    learned = topic_rows(300, noise=0.1)
    new = "my parcel never came although the courier wrote twice that it was left with a neighbour down the road"
    known = "please close the account that my late father opened with you some years ago in another town"
    pool = [*texts(learned), *(f"RE: {text}" for text in texts(learned)), "", known + " thank you"]
    pool += [f"{new} ticket {number}" for number in range(1000, 1100)] + [new + " thanks"]
    records = [{"text": text} for text in pool] + [{"text": known, "label": "food"}]
    (only,) = pick(records, 50, model=model)
    assert only["text"].startswith(new)


def test_any_model_will_do():
    tagger = textclf_cli.train(tagged_rows(150), jobs=1)
    refuser = textclf_cli.train(topic_rows(150), none_label="sport", jobs=1)
    for one in tagger, refuser:
        assert len(pick(unlabelled(topic_rows(60, seed=5)), 5, model=one)) == 5
    chances = np.array([[0.5, 0, 0.5], [0.5, 0.5, 0], [0, 1, 0]], np.float32)
    assert spread_uncertainty(chances, [10, 20, 30]) == pytest.approx([1, 0.5, 0])


def test_a_random_sample_has_the_real_mix(model):
    pool = ["soup again"] * 900 + texts(topic_rows(100, seed=3))
    sample = textclf_cli.pick(pool, 200, model=model, random=True)
    assert 165 < Counter(texts(sample))["soup again"] < 195 and sample[0]["picked_as"] == "random"


@pytest.mark.parametrize("gold_is_given", [True, False])
def test_a_sample_drawn_after_rounds_still_has_the_hard_records(model, gold_is_given):
    chance = random.Random(1)
    hard = {sentence(chance, chance.sample(list(TOPICS), 2)) for _ in range(600)}
    pool = [{"text": text} for text in [*texts(topic_rows(2400, seed=1)), *sorted(hard)]]
    gold = [record | {"label": "food"} for record in pick(pool, 450, model=model)]
    assert len(hard & set(texts(gold))) > 300  # so that about 10% of the others are hard, and not 20%
    if gold_is_given:
        sample = textclf_cli.pick(pool + gold, 500, random=True)
    else:
        sample = textclf_cli.pick(pool, 500, random=True, model=textclf_cli.train(topic_rows(90) + gold))
    assert len(sample) == 500 and not set(texts(sample)) & set(texts(gold))
    assert len(hard & set(texts(sample))) == pytest.approx(100, abs=22)


def test_a_late_sample_has_the_common_texts_and_is_not_filled_up_with_easy_ones(caplog):
    pool = unlabelled(topic_rows(500, seed=3))
    gold = [record | {"label": "food"} for record in pick(pool, 50)]
    sample = textclf_cli.pick(pool + [{"text": "soup again"}] * 500 + gold, 900, random=True)
    assert 170 < len(sample) < 230 and 75 < texts(sample).count("soup again") < 125
    assert "no fair sample" in caplog.text and "too high" not in caplog.text


@pytest.mark.parametrize("seed", range(4))
def test_texts_that_were_labelled_at_random_do_not_shrink_a_sample(seed):
    rows = topic_rows(300, seed=seed)
    assert len(textclf_cli.pick(unlabelled(rows), 100, random=True, model=textclf_cli.train(rows[:150]))) == 100


def test_a_sample_says_so_if_the_reserve_was_picked_from(caplog):
    rows = topic_rows(200, seed=3)
    textclf_cli.pick(unlabelled(rows) + marked(rows[:50]), 20, random=True)
    assert "may be too high" in caplog.text


def test_without_torch_texts_are_compared_by_their_words(monkeypatch):
    monkeypatch.setattr(embedding, "is_at_hand", lambda name: True)
    monkeypatch.setitem(sys.modules, "torch", None)
    pool = texts(topic_rows(60))
    assert textclf_cli.pick(pool, 3, jobs=1) == pick(pool, 3)


def test_the_command_is_lossless_and_keeps_a_field_of_the_users_own():
    line = b'{"n": 1.10,  "text": "soup \\u00e9", "picked_as": "random"}\n'
    result = textclf("pick", "-n", 2, "--encoder", "none", stdin=line + b'{"text": "goal", "label": 0}\n')
    assert result.stdout == line.replace(b', "picked_as": "random"', b',"picked_as":"varied"')
    assert "picked 1 records, not 2" in result.stderr
    with pytest.raises(DataError, match="--overwrite"):
        pick([{"text": "soup", "picked_as": "gift"}], 1)
    with pytest.raises(UsageError):
        pick(["soup"], 0)
    assert pick([], 3) == []


def test_picked_rows_are_learned_but_never_scored(caplog):
    hard = marked(topic_rows(90, seed=1, noise=0.7))
    summary = textclf_cli.train(topic_rows(300) + hard, jobs=1).summary
    assert (summary["rows"], summary["held_out"]["rows"]) == (390, 300)
    assert textclf_cli.train(hard, jobs=1).summary["held_out"] is None and "set the confidence" in caplog.text
    dev = marked(topic_rows(60, seed=2), "random") + hard
    assert textclf_cli.train(topic_rows(300), dev=dev, jobs=1).summary["held_out"]["rows"] == 60


def test_picked_rows_prove_nothing_even_after_csv(model):
    fair, hard = topic_rows(200, seed=2), marked(topic_rows(90, seed=1, noise=0.7))
    Path("gold.csv").write_bytes(textclf("convert", "--to", "csv", stdin=hard + fair).stdout)
    rows = textclf_cli.convert("gold.csv")
    assert textclf_cli.evaluate(model, rows) == textclf_cli.evaluate(model, fair)
    assert textclf_cli.evaluate(model, rows, against=model) == textclf_cli.evaluate(model, fair, against=model)
    for judge in textclf_cli.evaluate, textclf_cli.calibrate:
        with pytest.raises(DataError, match="pick --random"):
            judge(model, hard)


@pytest.mark.parametrize("in_place", [False, True])
def test_taking_every_suggestion_does_not_raise_the_held_out_score(in_place):
    rows = topic_rows(400, noise=0.15)
    before = textclf_cli.train(rows, jobs=1).summary["held_out"]["accuracy"]
    taken = {record["text"]: record | {"label": record["suggested"]} for record in textclf_cli.audit(rows, jobs=1)[0]}
    corrected = [taken.get(row["text"], row) for row in rows] if in_place else rows + list(taken.values())
    summary = textclf_cli.train(corrected, jobs=1).summary
    assert len(taken) > 25 and summary["rows"] == 400
    assert summary["held_out"]["accuracy"] == pytest.approx(before, abs=0.06)


def test_suggestions_do_not_leak_the_labels_of_held_out_rows():
    """The labels are random, so an honest score is that of chance: 0.2, give or take 0.02 on 400 held-out rows."""
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefgh", k=5)) for _ in range(3000)]
    rows = [{"text": " ".join(chance.sample(words, 8)), "label": chance.choice("abcde")} for _ in range(2000)]
    taken = [record | {"label": record["suggested"]} for record in textclf_cli.audit(rows, jobs=1)[0]]
    assert len(taken) > 1000
    assert textclf_cli.train(rows + taken, jobs=1).summary["held_out"]["accuracy"] < 0.27


def test_a_correction_reaches_repeats_and_the_last_one_wins():
    def corrected(old, new):
        return {"text": "odd one", "label": new, "audited_label": old}

    def label_rows(*corrections, repeats=3):
        rows = [*topic_rows(30), *[{"text": "Odd one", "label": "food"}] * repeats, *corrections]
        return textclf_cli.train(rows, jobs=1).header.profile["label_rows"]

    assert label_rows(corrected("food", "sport")) == [10, 13, 10]
    assert label_rows(corrected("food", "food")) == [13, 10, 10]
    assert label_rows(*[corrected("food", "sport")] * 3, *[corrected("sport", "travel")] * 3) == [10, 10, 13]
    assert label_rows(corrected("food", "sport"), corrected("sport", "travel")) == [10, 10, 13]
    assert label_rows(corrected("food", "sport"), corrected("food", "travel"), repeats=1) == [10, 10, 11]


def test_a_label_that_may_mean_none_is_not_guessed_at():
    rows = topic_rows(30) + [row | {"label": -1} for row in topic_rows(30, seed=1)]
    with pytest.raises(DataError, match="--unlabelled"):
        pick(rows, 5)
    assert [record["label"] for record in pick(rows, 5, unlabelled=-1)] == [-1] * 5
    assert len(pick([row | {"label": []} for row in rows], 5)) == 5


def test_texts_that_the_model_cannot_read_get_only_their_share(model):
    chance = random.Random(2)
    foreign = [" ".join("".join(chance.choices("абвгдежзик", k=5)) for _ in range(6)) for _ in range(900)]
    picked = pick(texts(topic_rows(3000, seed=1)) + foreign, 20, model=model)
    assert len(set(texts(picked)) & set(foreign)) <= 6
