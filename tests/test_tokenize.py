import hashlib
import os
from pathlib import Path

import pytest
import sentencepiece
from helpers import jsonl, textclf, topic_rows, write_jsonl
from hypothesis import given
from hypothesis import strategies as st
from test_tokenizer import FAMILY, KNOWN, TRICKY

import textclf_cli
from textclf_cli.data import piece_learning
from textclf_cli.text.tokenizer import TokenizerSettings, make_tokenizer

ROWS = topic_rows(60)
LEARN = ["--tokenizer", "sentencepiece", "--save-tokenizer", "sp.model"]


def tokenize(text, *options):
    return textclf("tokenize", *options, stdin=[{"text": text}]).record


def test_fields_worked_by_hand():
    record = tokenize(
        "Stra\u00dfe\u00a0to STRASSE, e\u0301", "--ngrams", 3, "--offsets", "--counts", "--save-vocab", "v"
    )
    assert record["tokens"] == ["strasse", "to", "strasse", ",", "é"]
    assert record["offsets"] == [[0, 6], [7, 9], [10, 17], [17, 18], [19, 21]]
    assert record["ngrams"][3:5] == [", é", "strasse to strasse"] and len(record["ngrams"]) == 7
    assert record["token_counts"] == {"strasse": 2, "to": 1, ",": 1, "é": 1}
    assert (Path("v").read_text(), record["token_ids"]) == ("<unk>\nstrasse\n,\nto\né\n", [1, 3, 1, 2, 4])
    Path("v").write_bytes(b"\xef\xbb\xbfto\t9\r\n<unk>\r\n")
    assert tokenize("to be", "--vocab", "v")["token_ids"] == [0, 1]


def test_characters_keep_spaces_and_clusters():
    text = f"Hi\u2003\u1112\u1161\u11ab कि{FAMILY}<unk>"
    assert tokenize(text, "--tokenizer", "char", "--keep-case")["tokens"] == [*"Hi 한 ", "कि", FAMILY, "<unk>"]
    assert tokenize(" \t", "--tokenizer", "char")["tokens"] == []


def test_offsets_name_their_field():
    record = textclf("tokenize", "--text", "a", "--text", "b", "--offsets", stdin=[{"a": "x y", "b": "zz"}]).record
    assert record["offsets"] == [[0, 1, "a"], [2, 3, "a"], [0, 2, "b"]]


@given(st.text(KNOWN | TRICKY, max_size=25), st.sampled_from(["word", "char"]))
def test_spans_are_in_order_and_hold_their_tokens(text, name):
    tokenizer = make_tokenizer(TokenizerSettings(name))
    (tokens,), (spans,) = tokenizer.tokens([text]), tokenizer.spans([text])
    assert spans.ravel().tolist() == sorted(spans.ravel())
    assert tokenizer.tokens([[text[start:end]] for start, end in spans]) == [[token] for token in tokens]


def test_a_second_run_leaves_nothing_stale_and_own_tokens_are_safe():
    first = textclf("tokenize", "--offsets", "--ngrams", 2, stdin=ROWS).stdout
    assert textclf("tokenize", stdin=first).stdout == textclf("tokenize", stdin=ROWS).stdout
    assert "--into" in textclf("tokenize", stdin=[{"text": "a", "tokens": 3}], status=65).stderr


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_sentencepiece_is_learned_repeatably_and_agrees_with_the_library(kind):
    rows = [*ROWS[:20], {"text": "Quokka wombat " * 9000 + "z" * 5000}]
    records = textclf("tokenize", *LEARN, "--pieces", kind, "--ids", "-j", 1, stdin=rows).records
    saved = Path("sp.model").read_bytes()
    library = sentencepiece.SentencePieceProcessor(model_proto=saved)
    assert [r["tokens"] for r in records] == library.encode([row["text"] for row in rows], out_type=str)
    assert records[0]["token_ids"] == library.encode(rows[0]["text"]) and library.piece_to_id("q") != library.unk_id()
    assert records[0]["tokenizer"]["sha256"] == hashlib.sha256(saved).hexdigest()
    textclf("tokenize", *LEARN, "--pieces", kind, stdin=rows[::-1])
    assert Path("sp.model").read_bytes() == saved
    record = tokenize("soup <unk> \ud83d", "--tokenizer", "sp.model", "--offsets")
    assert record["offsets"][record["tokens"].index("<unk>")] == [5, 10]


def test_the_sample_does_not_depend_on_order(monkeypatch):
    monkeypatch.setattr(piece_learning, "SAMPLE_CHARACTERS", 500)
    lines = [row["text"] for row in topic_rows(300)]
    assert (
        piece_learning._sample(lines) == piece_learning._sample(lines[::-1] * 2)
        and len(piece_learning._sample(lines)) < 20
    )


def test_a_model_keeps_no_path_or_sentence_of_an_existing_sentencepiece_file():
    Path("secret-corpus.txt").write_text("\n".join(row["text"] for row in ROWS))
    options = {"vocab_size": 60, "self_test_sample_size": 60, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(input="secret-corpus.txt", model_prefix="secret-sp", **options)
    textclf("train", "--tokenizer", "secret-sp.model", "-o", "m", stdin=ROWS)
    os.remove("secret-sp.model")
    assert b"secret" not in Path("m").read_bytes() and ROWS[0]["text"].encode() not in Path("m").read_bytes()
    assert textclf_cli.evaluate(textclf_cli.load("m"), ROWS)["accuracy"] == 1


@pytest.mark.parametrize("options", [[], ["--keep-case"], ["--tokenizer", "char"], LEARN], ids=str)
def test_training_on_stamped_records_makes_the_model_of_plain_training(options):
    rows = [{"body": row["text"].title(), "label": row["label"]} for row in ROWS]
    stamped = textclf("tokenize", "--text", "body", *options, stdin=rows)
    textclf("train", "-o", "piped", stdin=stamped.stdout)
    textclf("train", "--text", "body", *options[:2], "-o", "plain", stdin=rows)
    piped, plain = Path("piped").read_bytes(), Path("plain").read_bytes()
    if options == LEARN:  # only the header differs: `train` records how it learned a vocabulary, for --like
        piped, plain = (data[8 + int.from_bytes(data[:8], "little") :] for data in (piped, plain))
    assert piped == plain
    assert textclf("tokenize", "-m", "plain", stdin=rows).column("tokens") == stamped.column("tokens")
    raw = textclf("predict", "-m", "piped", stdin=rows).column("confidence")
    assert textclf("predict", "-m", "piped", stdin=stamped.stdout).column("confidence") == raw


def test_edited_tokens_are_an_error_that_names_the_way_out(model):
    edited = [record | {"tokens": record["tokens"][1:]} for record in textclf("tokenize", stdin=ROWS).records]
    for command in (["train", "-o", "m"], ["predict", "-m", model]):
        assert "--text tokens" in textclf(*command, stdin=edited, status=65).stderr
        textclf(*command, "--text", "tokens", stdin=edited)
    textclf("train", "-o", "m", stdin=[row | {"tokens": ["x"], "tokenizer": "spacy"} for row in ROWS])


def test_two_tokenizers_in_one_run_are_an_error():
    words, chars = (textclf("tokenize", "--tokenizer", name, stdin=ROWS).stdout for name in ("word", "char"))
    assert ":61: " in textclf("train", "-o", "m", "--rejects", "bad", stdin=words + chars, status=65).stderr
    textclf("train", "-o", "m", "--tokenizer", "word", stdin=chars, status=2)
    textclf("train", "-o", "m", "--dev", write_jsonl("dev", topic_rows(30, seed=9)), stdin=chars + jsonl(ROWS))
    assert textclf_cli.load("m").tokenizer.settings.name == "char"


def test_a_moved_sentencepiece_file_can_be_named_again(model):
    stamped = textclf("tokenize", *LEARN, stdin=ROWS).stdout
    os.rename("sp.model", "moved.model")
    assert "--tokenizer FILE" in textclf("train", "-o", "m", stdin=stamped, status=65).stderr
    textclf("train", "-o", "m", "--tokenizer", "moved.model", stdin=stamped)
    assert len(textclf("predict", "-m", model, stdin=stamped).records) == len(ROWS)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (LEARN[:2], 2),
        (["--tokenizer", "wrod"], 2),
        (["--ids"], 2),
        (["--vocab-size", 99], 2),
        (["--tokenizer", __file__], 65),
        ([*LEARN, "--vocab-size", 5], 65),
    ],
)
def test_refusals(options, status):
    assert textclf("tokenize", *options, stdin=ROWS, status=status).stdout == b"" and os.listdir() == []


def test_augment_names_a_stamped_vocabulary_that_is_gone():
    rows = textclf("tokenize", "--save-vocab", "vocab.txt", stdin=[{"text": "cheese soup today"}]).stdout
    Path("vocab.txt").unlink()
    assert "is no longer at" in textclf("augment", "--dropout", 1, stdin=rows, status=65).stderr


def test_a_sentencepiece_file_with_odd_fields_or_pieces():
    learning = ["--tokenizer", "sentencepiece", "--save-tokenizer", "sp.model"]
    rows = [{"text": "crème soup"}]
    tokens, data = textclf("tokenize", *learning, stdin=rows).record["tokens"], Path("sp.model").read_bytes()
    Path("sp.model").write_bytes(data + b"\x15abcd" + b"\x7b\x12\x01\xff\x7c")  # field 2 as a number, and in a group
    assert textclf("tokenize", "--tokenizer", "sp.model", stdin=rows).record["tokens"] == tokens
    Path("sp.model").write_bytes(data.replace(b"\x02\xc3\xa8", b"\x02\xc3\xc3", 1))
    textclf("tokenize", "--tokenizer", "sp.model", stdin=rows, status=65)
