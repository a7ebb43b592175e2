"""tokenize, augment, explain and vectors give for dicts what they give for a file of the same records."""

import copy
import datetime
import json

import pytest

import textclf_cli
from textclf_cli.core.runtime import Runtime
from textclf_cli.errors import UsageError
from textclf_cli.io.frames import open_data
from textclf_cli.io.reading import open_inputs
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import ListWriter
from textclf_cli.operations.augment import AugmentOptions, augment
from textclf_cli.operations.explain import ExplainOptions, explain
from textclf_cli.operations.tokenize import TokenizeOptions, tokenize
from textclf_cli.operations.vectors import VectorLookup, VectorOptions, nearest_words, project_words, train_vectors

TOPICS = {"food": "the soup and the bread were hot", "sport": "a late goal won the match"}
ROWS = [{"text": f"{text} on day {day}", "label": label} for day in range(15) for label, text in TOPICS.items()]


def run(operation, source, options):
    writer = ListWriter()
    operation(source, writer, options, Rejects(), Runtime())
    return writer.records


def both_ways(operation, rows, options, folder):
    path = folder / "rows.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    before = copy.deepcopy(rows)
    from_dicts = run(operation, open_data(iter(rows)), options)
    assert from_dicts == run(operation, open_inputs([str(path)]), options)
    assert rows == before
    return from_dicts


def test_tokenize_with_a_first_pass(tmp_path):
    records = both_ways(tokenize, ROWS, TokenizeOptions(save_vocab=str(tmp_path / "v"), text="text"), tmp_path)
    vocabulary = (tmp_path / "v").read_text().split("\n")
    assert [vocabulary[id] for id in records[0]["token_ids"]] == ROWS[0]["text"].split()


def test_augment_a_mix_of_tokenized_and_raw_records(tmp_path):
    rows = run(tokenize, open_data(ROWS[:5]), TokenizeOptions(offsets=True)) + ROWS[5::2]
    options = AugmentOptions(rates={"dropout": 0.5}, dropout_with="random", balance=True)
    once = both_ways(augment, rows, options, tmp_path)
    copies = [record for record in once if "augmented" in record and "tokens" in record]
    assert copies and all(record["tokens"] == record["text"].split() for record in copies)
    assert len(both_ways(augment, once, AugmentOptions(rates={"swap": 0.9}), tmp_path)) > len(once)


def test_augment_follows_a_path_and_keeps_what_json_cannot_hold():
    row = {"Mail": {"Body": "hot soup", "to": "x"}, "day": datetime.date(2020, 1, 2)}
    original, changed = run(augment, open_data([row]), AugmentOptions(rates={"dropout": 1}, text=["mail.body"]))
    assert original == row and row["Mail"]["Body"] == "hot soup"
    assert changed["Mail"] == {"Body": "<unk> <unk>", "to": "x"} and changed["day"] == row["day"]


@pytest.mark.parametrize("options", [ExplainOptions(running=True), ExplainOptions(top=2), ExplainOptions(overall=True)])
def test_explain(options, tmp_path):
    model = textclf_cli.train(ROWS, arch="nb")
    records = both_ways(lambda *arguments: explain(model, *arguments), ROWS, options, tmp_path)
    assert len(records) == (len(TOPICS) if options.overall else len(ROWS))


def test_vectors_need_no_file():
    vectors = train_vectors(open_data(ROWS), VectorOptions(dim=8, epochs=1), Rejects(), Runtime())
    assert set(vectors.words) == {"on", "day", *" ".join(TOPICS.values()).split()}
    (found,) = nearest_words("the", VectorLookup(vectors=vectors, vector_limit=3))
    assert {near["word"] for near in found["nearest"]} == {"on", "day"}
    left, right = project_words(["soup", "goal"], VectorLookup(vectors=vectors))
    assert left["x"] == -right["x"] != 0


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        (TokenizeOptions, {"ngrams": 1}, "--ngrams is a whole number from 2 to 10"),
        (AugmentOptions, {"rates": {"dropuot": 0.1}}, "did you mean 'dropout'"),
        (AugmentOptions, {"rates": {"dropout": 0.1}, "dropout_with": "x"}, "unk, random or delete"),
        (AugmentOptions, {"rates": {"swap": 0.1}, "copies": 1.5}, "--copies is a whole number"),
        (ExplainOptions, {"min_confidence": float("nan")}, "--min-confidence is a number from 0 to 1"),
        (VectorOptions, {"negatives": 64}, "--negatives"),
        (VectorLookup, {}, "pass either"),
    ],
)
def test_options_check_themselves(kind, given, message):
    with pytest.raises(UsageError, match=message):
        kind(**given)
