"""A greeting, a signature or a quotation does not make a text new, and filled-in templates are not old."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
from helpers import TOPICS, textclf, topic_rows, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from test_near_duplicates import made_up, source_count
from test_promises import calibrated, chatter, nonsense, precision_and_coverage, script

import textclf_cli
from textclf_cli.data import piece_learning
from textclf_cli.data.near_duplicates import sources_of
from textclf_cli.data.shingles import stable_hashes, wording_hashes
from textclf_cli.data.training_sketch import is_templated, seen_in_training, sketch_of
from textclf_cli.errors import DataError
from textclf_cli.evaluation.overlap import can_leave_out
from textclf_cli.text import pieces
from textclf_cli.text.keys import word_keys
from textclf_cli.text.tokenizer import WORDS

KNOWN_WRAPPINGS = [
    "[EXTERNAL] {}",
    "RE: [EXT] Fwd: {}",
    "**SPAM** {}",
    "Hi, {}",
    "Dear support team,\n\n{}",
    "Olá Zoë\n{}\nObrigado,\nJoão",
    "{}. Thanks, Ann Lee",
    "{} Sent from my iPhone",
    "{}\n-- \nAnn Lee | Acme Ltd | +44 20 7946 0000",
    "Hello Bob,\r\n{}\r\n\r\nBest regards,\r\nAnn\r\nThis email is confidential.",
]
OTHER_WRAPPINGS = ["{} Acme Ltd is registered in England", "Caution, outside sender. {}. Ann at Acme", "Well?\n> {}"]


def wrapped(rows, wrapping):
    return [row | {"text": wrapping.format(row["text"])} for row in rows]


@pytest.mark.parametrize("wrapping", KNOWN_WRAPPINGS)
def test_a_wrapped_text_has_the_source_and_the_side_of_the_bare_one(wrapping):
    texts = ["cancel my order", wrapping.format("cancel my order"), wrapping.format("do not cancel my order")]
    assert source_count(texts[:2]) == 1 and source_count(texts) == 2
    if "{}." not in wrapping:
        assert len(set(stable_hashes(texts[:2]).tolist())) == 1


@pytest.mark.parametrize(
    "wrapping",
    [
        "{} -- John Smith, Acme Ltd",
        "Dear Mary-Jane Smith, {}",
        "Hi Ann - {} - Bob",
        "{} Regards Ann",
        "{} Thanks, Dr. Kim Lee",
    ],
)
def test_a_short_text_with_a_less_usual_name_or_signature_has_the_source_of_the_bare_one(wrapping):
    texts = ["Cancel it.", wrapping.format("Cancel it."), wrapping.format("Do not cancel it.")]
    assert source_count(texts[:2]) == 1 and source_count(texts) == 2


def test_a_dash_or_a_short_sentence_is_no_signature():
    assert source_count(["order - cancel", "order - refund", "error -- disk full", "error -- no network"]) == 4
    assert source_count(["Hi my new card is broken, please help", "Hi I have lost my pin, please help"]) == 2


def test_a_short_footer_that_many_texts_have_is_found_without_a_list():
    bodies = made_up(100, words=4)
    bare, first, second = sources_of(bodies, *([f"{body} {end}" for body in bodies] for end in ("a b c", "d e f g")))
    assert bare.tolist() == first.tolist() == second.tolist() and len(set(bare.tolist())) == 100


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Got it. Thanks, but cancel my order", "Got it. Thanks, but keep my order"),
        ("I saw it. Best film ever", "I saw it. Best avoided"),
        ("money sent from my account", "money sent from my card"),
        ("hi cancel order, please", "hi track order, please"),
        ("Any news?\nThanks,\nBob\n> my card is lost", "Any news?\nThanks,\nBob\n> my parcel is late"),
        ("hello", "thanks"),
    ],
)
def test_the_message_is_not_taken_for_wrapping(first, second):
    assert source_count([first, second]) == 2


@pytest.mark.parametrize("wrapping", KNOWN_WRAPPINGS + OTHER_WRAPPINGS)
def test_the_sketch_knows_a_wrapped_text(wrapping):
    texts = made_up(200, words=9)
    seen = seen_in_training(sketch_of(wording_hashes(texts[:100]), None), list(map(wrapping.format, texts)))
    assert seen.mask.tolist() == [True] * 100 + [False] * 100


def test_the_sketch_does_not_take_a_short_text_for_part_of_another():
    sketch = sketch_of(wording_hashes(["cancel my order for the shirt", "not yet"]), None)
    assert not seen_in_training(sketch, ["do not cancel my order for the shirt", "Has it come? Not yet."]).mask.any()


def test_a_sampled_sketch_estimates_the_share_of_wrapped_texts():
    texts = made_up(4000)
    sketch = sketch_of(wording_hashes(texts[:2000]), max_size=125_000)
    assert seen_in_training(sketch, list(map(OTHER_WRAPPINGS[0].format, texts))).share == pytest.approx(0.5, abs=0.07)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["hi", "[", "]", "\n", "-", "thanks", ",", "re", ":", "7", "case", "é", "好"])))
def test_any_text_with_a_wording_is_known_by_its_sketch(tokens):
    texts = [" ".join(tokens)]
    hashes = wording_hashes(texts)
    assert seen_in_training(sketch_of(hashes, None), texts).mask[0] == (hashes[0] != 0)


@pytest.mark.parametrize("change", ["footer", "augment"])
def test_no_command_takes_changed_training_rows_for_new_ones(change):
    rows = nonsense(200, 0)
    textclf_cli.train(rows).save("m")
    if change == "footer":
        write_jsonl("old", wrapped(rows, OTHER_WRAPPINGS[0]))
    else:
        Path("old").write_bytes(textclf("augment", "--swap", 0.5, "--no-original", stdin=rows).stdout)
    textclf("calibrate", "-m", "m", "--precision", 0.9, "old", "-o", "promising", status=65)
    assert "learned from 100%" in textclf("eval", "-m", "m", "--against", "m", "old", status=65).stderr
    assert "learned from 100%" in textclf("drift", "-m", "m", "--baseline", "old", stdin=rows, status=65).stderr


@pytest.mark.parametrize("wrapping", [KNOWN_WRAPPINGS[-1], "{}\n" + made_up(1, words=60, seed=1)[0]])
def test_nor_does_dev(wrapping):
    rows = nonsense(8, 0) + topic_rows(60)
    model = textclf_cli.train(rows, dev=wrapped(rows[:8], wrapping) + nonsense(60, 1))
    assert model.summary["held_out"]["rows"] == 60


def test_the_few_rows_left_of_a_training_file_are_not_trusted():
    assert can_leave_out(np.repeat([1.0, 0.0], [3000, 250]))
    assert not can_leave_out(np.repeat([1.0, 0.0], [9000, 250]))


def test_a_mistake_on_a_learned_row_still_counts():
    """A third of the traffic is one training text, whose right label has since changed."""
    training = topic_rows(300)
    model, new = textclf_cli.train(training), topic_rows(400, 1)
    surest = max(zip(training, model.predict(training), strict=True), key=lambda pair: pair[1]["confidence"])[0]
    assert calibrated(model, new + [surest] * 200, precision=0.9)[1]["rows"] == pytest.approx(400, abs=10)
    with pytest.raises(DataError, match="no threshold"):
        calibrated(
            model,
            new + [surest | {"label": next(name for name in TOPICS if name != surest["label"])}] * 200,
            precision=0.9,
        )


def templated(count, seed, slots):
    """Rows from 24 templates, a tenth of them with a random label."""
    chance, forms, rows = random.Random(seed), made_up(24, words=10), []
    for _ in range(count):
        form = chance.randrange(len(forms))
        slot = slots.format(number=chance.randrange(10**6), name=chance.choice(TOPICS["food"] + TOPICS["sport"]))
        label = chance.randrange(3) if chance.random() < 0.1 else form % 3
        rows.append({"text": f"{forms[form][:35]} {slot} {forms[form][36:]}", "label": "abc"[label]})
    return rows


@pytest.mark.parametrize("slots", ["{number}", "{name}", "{name} {number}"])
def test_templated_traffic_can_be_calibrated_and_gated(slots):
    training, recent, later = (templated(count, seed, slots) for seed, count in enumerate([1500, 500, 2000]))
    model = textclf_cli.train(training)
    assert is_templated(model.sketch)
    promising, summary = calibrated(model, recent, precision=0.85)
    precision, coverage = precision_and_coverage(promising.predict(later), later)
    assert precision >= 0.85 and coverage > 0.9 and summary["in_training"] < 0.15
    assert textclf_cli.evaluate(model, recent, against=model)["against"]["rows"] > 400
    assert textclf_cli.train(training, dev=recent).summary["held_out"]["rows"] > 400


def test_copies_with_ticket_numbers_are_no_templates():
    rows = [row | {"text": f"{row['text']} #{1000 + at}"} for at, row in enumerate(nonsense(100, 0) * 10)]
    with pytest.raises(DataError, match="in the training data"):
        calibrated(textclf_cli.train(rows), rows, precision=0.9)


SECRETS = "my password is xyzzyqux and the pin is 482913 for card 4111 1111 2222 3333"
THREADS = {
    "replies": [f"{own}\n> {SECRETS}" for own in made_up(6, words=40)],
    "many replies": [f"{own}\n> {SECRETS}" for own in made_up(120, words=40)],
    "inline": [f"{own[:99]}\n> {SECRETS.replace(' and', chr(10) + '> and')}\n{own[99:]}" for own in made_up(6, 40)],
    "names": [f"password for {name} is xyzzyqux, {name} has pin 482913" for name in made_up(6, words=1)],
}


@pytest.mark.parametrize("texts", THREADS.values(), ids=THREADS)
def test_a_secret_that_several_sources_repeat_stays_out_of_the_model(texts):
    unlike = [f"{text[:35]} marmalade 705566 {text[36:]}" for text in made_up(6, seed=1)]
    rows = topic_rows(150) + [{"text": text, "label": "food"} for text in texts + unlike]
    model = textclf_cli.train(rows)
    assert "marmalade" in model.words() and "xyzzyqux" not in model.words()
    assert np.isin(word_keys(WORDS, ["705566", "482913", "2222"]), model.scorer.keys).tolist() == [True, False, False]
    learned = piece_learning.learn([row["text"] for row in rows], "bpe", 2000, keep_case=False)
    vocabulary = pieces.from_bytes(learned).vocabulary()
    assert "▁marmalade" in vocabulary and not [piece for piece in vocabulary if "yzzy" in piece]


def test_codes_in_a_template_are_learned_and_the_number_in_its_footer_is_not():
    codes, footer = {"card": 40412, "bank": 50233}, "Write to us or call the desk on 5550142 at any time"
    owns = iter(made_up(400, words=30))
    rows = [
        {"text": f"{next(owns)} the payment failed with code {code} and was not retried. {footer}", "label": label}
        for label, code in codes.items()
        for _ in range(200)
    ]
    model = textclf_cli.train(rows[:150] + rows[250:])
    assert textclf_cli.evaluate(model, rows[150:250])["accuracy"] > 0.95
    assert np.isin(word_keys(WORDS, ["40412", "50233", "5550142"]), model.scorer.keys).tolist() == [True, True, False]


def test_a_footer_costs_no_other_number_and_its_own_is_in_no_ngram():
    owns = iter(made_up(600, words=20))
    rows = [
        {"text": f"{next(owns)} windows {a} office {b} {next(owns)} Or call the desk on 555 0142 {word}", "label": a}
        for a, b, word in [("10", "11", "today"), ("11", "10", "today"), ("11", "10", "soon")] * 100
    ]
    model = textclf_cli.train(rows[:240])
    assert textclf_cli.evaluate(model, rows[240:])["accuracy"] > 0.95
    asked = textclf_cli.predict(model, [{"text": f"{number} soon"} for number in ("0142", "7777")])
    assert asked[0]["confidence"] == asked[1]["confidence"]


def test_the_nightly_baseline_has_the_rows_out_of_scope(model):
    textclf_cli.load(model).save("router.tclf")
    write_jsonl("recent.jsonl", topic_rows(400, 1))
    write_jsonl("out-of-scope.jsonl", [{"text": row["text"]} for row in chatter(400, 1)])
    os.mkdir("inbox")
    write_jsonl("inbox/monday.jsonl", topic_rows(200, 2) + chatter(200, 2))
    assert script("nightly.sh") == ""
    os.remove("out-of-scope.jsonl")
    script("nightly.sh", status=1)
