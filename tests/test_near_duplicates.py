"""Near-duplicates are one source: in the hold-out, split, audit and --dev, and in what a model may show."""

import random
import string
from pathlib import Path

import numpy as np
import pytest
from helpers import jsonl, parse, textclf, topic_rows, write_jsonl, write_vectors
from hypothesis import given, settings
from hypothesis import strategies as st

import textclf_cli
from textclf_cli.data import piece_learning
from textclf_cli.data.inputs import source_hashes
from textclf_cli.data.near_duplicates import sources_of
from textclf_cli.data.shingles import stable_hashes, wording_hashes
from textclf_cli.data.training_sketch import seen_in_training, sketch_of
from textclf_cli.errors import DataError
from textclf_cli.text import pieces

MESSAGE = "my parcel was left in the rain outside the wrong house and the books inside are ruined"
DISCLAIMER = " This message is confidential and meant only for its addressee. If it reached you in error, delete it."
CHINESE = "我上周在你们店里买的那台洗衣机到现在还没有送到家里来"


def made_up(count, words=12, seed=0):
    """Texts that have nothing to do with each other."""
    chance = random.Random(seed)
    vocabulary = ["".join(chance.choices(string.ascii_lowercase, k=5)) for _ in range(2000)]
    return [" ".join(chance.choices(vocabulary, k=words)) for _ in range(count)]


def unlearnable(count):
    return [{"text": text, "label": "ab"[index % 2]} for index, text in enumerate(made_up(count))]


def with_tickets(rows, copies=4):
    chance = random.Random(0)
    return [row | {"text": f"{row['text']} #{chance.randrange(10**6)}"} for row in rows for _ in range(copies)]


def source_count(texts):
    return len(set(sources_of(texts)[0].tolist()))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("cancel order", "RE: Fwd: cancel order"),
        ("cancel order", "Ticket #48213: cancel order!"),
        (MESSAGE, f"Any news on this?\n> {MESSAGE}"),
        (f"Dear Ann, {MESSAGE}", f"Dear Bob, {MESSAGE}"),
        (CHINESE, f"回复\N{FULLWIDTH COLON}{CHINESE}"),
    ],
)
def test_near_duplicates_are_one_source(first, second):
    assert source_count([first, second]) == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("cancel order", "do not cancel order"),
        ("cancel my order for the shirt", "do not cancel my order for the shirt"),
        ("error 404", "error 500"),
        ("my A320 is late", "my A380 is late"),
        ("123456", "654321"),
        ("我想取消我的订单", "我不想取消我的订单"),
    ],
)
def test_short_texts_that_differ_stay_apart(first, second):
    assert source_count([first, second]) == 2


def test_boilerplate_joins_nothing_and_hides_nothing():
    bodies = made_up(100, words=6)
    signed = [body + DISCLAIMER for body in bodies]
    assert source_count(signed) == 100
    plain_sources, signed_sources = sources_of(bodies, signed)
    assert (plain_sources == signed_sources).mean() > 0.9


def test_a_template_that_fills_the_data_is_not_one_source():
    assert source_count([f"your parcel {number} has been sent" for number in range(1000, 1100)]) == 100


def test_no_chain_joins_unlike_texts():
    words = made_up(1, words=220)[0].split()
    windows = [" ".join(words[start : start + 20]) for start in range(0, 200, 4)]
    sources = sources_of(windows)[0]
    assert len(set(sources.tolist())) < len(windows)
    # Windows five places apart have no word in common, so nothing in a source is as far as that from its leader.
    leaders = [source_hashes(windows)[0].tolist().index(source) for source in sources.tolist()]
    assert max(abs(place - leader) for place, leader in enumerate(leaders)) < 5


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.text(max_size=30), max_size=8), st.randoms(use_true_random=False))
def test_neither_order_nor_room_changes_the_sources(odd_texts, chance):
    texts = [*odd_texts, *(f"{text} {end}" for text in made_up(20) for end in ("", "thank you", "any news"))]
    shuffled = chance.sample(texts, len(texts))
    expected = dict(zip(texts, sources_of(texts)[0], strict=True))
    assert dict(zip(shuffled, sources_of(shuffled, room=0)[0], strict=True)) == expected


def test_the_hold_out_is_not_flattered():
    rows = unlearnable(400)
    replies = [row | {"text": f"Any news?\n> {row['text']}"} for row in rows]
    assert textclf_cli.train(with_tickets(rows) + replies).summary["held_out"]["accuracy"] < 0.6


def test_dev_rows_that_are_learned_from_are_left_out():
    rows = topic_rows(200)
    replies = [row | {"text": f"RE: {row['text']}"} for row in rows]
    assert textclf_cli.train(rows[:120], dev=replies[110:]).summary["held_out"]["rows"] == 80
    with pytest.raises(DataError, match="120 of 125 texts are in the training rows"):
        textclf_cli.train(rows[:120], dev=replies[:125])


@pytest.mark.parametrize("mode", [[], ["--hash"]])
def test_split_keeps_near_duplicates_on_one_side(mode):
    rows = with_tickets([row | {"n": n} for n, row in enumerate(unlearnable(60))])
    records = textclf("split", *mode, stdin=rows + [row | {"text": "RE: " + row["text"]} for row in rows]).records
    assert len({(record["n"], record["split"]) for record in records}) == 60
    assert {record["split"] for record in records} == {"train", "test"}


def test_a_text_with_no_number_or_wrapping_splits_by_its_usual_hash():
    texts = ["Well, there!", "row 7", MESSAGE + "?", CHINESE]
    assert stable_hashes(texts).tolist() == source_hashes(texts)[0].tolist()


def test_audit_finds_near_overlap_and_only_exact_conflicts():
    rows = topic_rows(90)
    other_label = [rows[0] | {"label": "sport"}, {"text": "RE: " + rows[3]["text"], "label": "sport"}]
    write_jsonl("test", [{"text": f"Ticket 48213: {rows[10]['text']}"}])
    records = textclf("audit", "--test", "test", "--memory", "200MB", stdin=rows + other_label).records
    assert [record["text"] for record in records if "overlap" in record["findings"]] == [rows[10]["text"]]
    assert [record["text"] for record in records if "conflict" in record["findings"]] == [rows[0]["text"]] * 2


def test_audit_has_one_row_for_each_source_of_copies():
    rows = topic_rows(90)
    copies = [
        row | {"text": f"{row['text']} {end}", "augmented": {"source": f"{source:016x}", "alone": True}}
        for row, source in zip(rows, source_hashes([row["text"] for row in rows])[0], strict=True)
        for end in ("one", "two")
    ]
    textclf("audit", "--report", "report", stdin=rows[:2] + copies)
    assert parse(Path("report").read_bytes())[0]["rows"] == 90


def test_the_sketch_knows_its_texts_and_no_number():
    texts = made_up(3000)
    sketch = sketch_of(wording_hashes(texts[:1000]), None)
    seen = seen_in_training(sketch, [f"RE: {text} (ticket 4821)" for text in texts])
    assert seen.mask.tolist() == [True] * 1000 + [False] * 2000 and seen.complete
    one, other = (sketch_of(wording_hashes([f"my pin is {pin}", pin]), None) for pin in ("482913", "777000"))
    assert one == other


def test_a_model_of_copies_knows_their_absent_sources():
    rows = topic_rows(90)
    copies = textclf("augment", "--swap", 1, "--no-original", stdin=rows).records
    assert seen_in_training(textclf_cli.train(copies).sketch, [row["text"] for row in rows]).mask.all()


def test_a_sampled_sketch_estimates_the_share():
    texts = made_up(4000)
    unmarked = np.sort(source_hashes(texts[:1000])[0] >> np.uint64(32)).astype("<u4")
    for sketch in (sketch_of(wording_hashes(texts[:1000]), max_size=62_500), unmarked[:250].tobytes()):
        seen = seen_in_training(sketch, texts)
        assert seen.mask[:1000].sum() == seen.mask.sum() == 250 and not seen.complete
        assert seen.share == pytest.approx(0.25, abs=0.04)
    assert seen_in_training(unmarked.tobytes(), texts).complete


def test_a_model_lists_no_word_of_one_thread_and_no_long_number():
    thread = [f"{reply}\n> {MESSAGE} zanzibar" for reply in ("thanks", "any news", "hello", "well", "please help")]
    unlike = [f"{text} 4111111111111111 marmalade" for text in made_up(6)]
    words = textclf_cli.train(topic_rows(90) + [{"text": text, "label": "food"} for text in thread + unlike]).words()
    assert "marmalade" in words and "zanzibar" not in words and "4111111111111111" not in words


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_no_piece_comes_from_fewer_than_five_sources(kind):
    secret = f"{MESSAGE} xyzzyqux xyzzyqux"
    texts = [row["text"] for row in topic_rows(200)] + ["RE: " * times + secret for times in range(6)]
    tokenizer = pieces.from_bytes(piece_learning.learn(texts, kind, 500, keep_case=False))
    assert not [piece for piece in tokenizer.vocabulary() if "zy" in piece]
    assert tokenizer.tokens(["passport"]) == [["▁passport"]]


def test_no_rbf_landmark_is_a_training_text():
    vectors, rows = write_vectors("v.txt"), topic_rows(60)
    model = textclf_cli.train(with_tickets(rows, copies=5), arch="svm", kernel="rbf", vectors="v.txt")
    points = np.array([np.mean([vectors[word] for word in row["text"].split()], axis=0) for row in rows])
    landmarks = model.scorer.network.landmarks.numpy()
    assert np.linalg.norm(points[:, None] - landmarks, axis=2).min() > 0.02
    assert textclf_cli.evaluate(model, topic_rows(60, seed=1))["accuracy"] > 0.95


def test_a_split_folder_holds_no_part_of_an_earlier_split():
    rows, three = jsonl(topic_rows(60)), ["--parts", "train=60,dev=20,test=20"]
    textclf("split", *three, "--output-dir", "out", stdin=rows)
    old_dev = Path("out/dev.jsonl").read_bytes()
    assert "dev.jsonl" in textclf("split", "--output-dir", "out", stdin=rows).stderr
    before = {path: path.read_bytes() for path in Path("out").glob("*.jsonl")}
    assert sorted(path.name for path in before) == ["test.jsonl", "train.jsonl"]

    Path("out/dev.jsonl").write_bytes(old_dev)  # now it is the user's own
    assert "would overlap" in textclf("split", "--seed", 1, "--output-dir", "out", stdin=rows, status=2).stderr
    assert "not replaced" in textclf("split", *three, "--seed", 1, "--output-dir", "out", stdin=rows, status=2).stderr
    after = {path: path.read_bytes() for path in Path("out").glob("*.jsonl")}
    assert after == before | {Path("out/dev.jsonl"): old_dev}
