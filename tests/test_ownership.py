"""A command rewrites only fields that have the shape of its own."""

import pytest
from helpers import textclf

from textclf_cli.io.field_sets import AUDITED, CASCADED, COPIED, EXPLAINED, PREDICTED, TOKENIZED
from textclf_cli.io.ownership import OwnedFields

ANSWER = {"prediction": "a", "confidence": 0.5}
WHY = {"for": "a", "versus": "b", "method": "exact", "margin": 1, "base": 0.5, "explanation": []}
STAMP = {"name": "word", "keep_case": False, "version": 1, "text": ["text"]}
MARK = {"source": "0123456789abcdef", "methods": ["swap"]}
PREDICT = OwnedFields((PREDICTED,), outdated=(EXPLAINED, CASCADED))


@pytest.mark.parametrize(
    ("fields", "record"),
    [
        (PREDICTED, ANSWER | {"top": [{"label": 1, "probability": 0}], "text_truncated": True}),
        (PREDICTED, ANSWER | {"abstained": None, "guess": None, "top": None, "text_truncated": None}),
        (PREDICTED, {"prediction": "half an emoji \ud83d", "confidence": 0.12345600000000001}),
        (PREDICTED, {"prediction": False, "confidence": 0.999999}),
        (PREDICTED, {"prediction": [], "confidence": []}),
        (PREDICTED, {"prediction": None, "confidence": None, "abstained": "empty", "top": []}),
        (PREDICTED, {"prediction": None, "confidence": 0.9, "abstained": "out_of_scope"}),
        (PREDICTED, {"prediction": None, "confidence": None, "abstained": "out_of_scope"}),
        (PREDICTED, {"prediction": None, "confidence": [0.6], "abstained": "low_confidence", "guess": ["a"]}),
        (EXPLAINED, WHY),
        (AUDITED, {"suggested": ["a"], "suspicion": 0, "findings": ["overlap"]}),
        (TOKENIZED, {"tokenizer": STAMP | {"ids": True}, "tokens": ["a"], "token_ids": [3]}),
        (COPIED, {"augmented": MARK}),
    ],
)
def test_our_shapes_are_rewritten(fields, record):
    assert OwnedFields((fields,)).collisions(record) == []
    assert OwnedFields((fields,), into="x").collisions({"x": record}) == []
    assert OwnedFields((fields,), into="x").collisions({"x": record | {"note": "mine"}}) == ["x"]


@pytest.mark.parametrize(
    ("fields", "record", "named"),
    [
        (PREDICTED, {"prediction": "a"}, "prediction"),
        *[(PREDICTED, ANSWER | {"confidence": one}, "prediction") for one in (93, 1, True, None, "0.5", 0.12345678)],
        (PREDICTED, {"prediction": {"a": 1}, "confidence": 0.5}, "prediction"),
        (PREDICTED, {"prediction": ["a", "b"], "confidence": [0.5]}, "prediction"),
        (PREDICTED, {"prediction": None, "confidence": None}, "prediction"),
        (PREDICTED, ANSWER | {"top": True}, "top"),
        (PREDICTED, ANSWER | {"top": [{"label": "a", "probability": 0.5, "note": "mine"}]}, "top"),
        (PREDICTED, ANSWER | {"guess": "mine"}, "guess"),
        (PREDICTED, ANSWER | {"abstained": "unknown"}, "abstained"),
        (PREDICTED, ANSWER | {"text_truncated": False}, "text_truncated"),
        (EXPLAINED, {"explanation": "late goal", "versus": "Leeds", "margin": 2}, "versus"),
        (EXPLAINED, WHY | {"running": True}, "running"),
        (AUDITED, {"suspicion": 0.5, "findings": ["fraud"], "suggested": "call"}, "suggested"),
        (TOKENIZED, {"tokenizer": "bert-base", "tokens": 512}, "tokenizer"),
        (TOKENIZED, {"tokenizer": STAMP, "tokens": ["a"], "offsets": [[0, 1]]}, "offsets"),
        (COPIED, {"augmented": MARK | {"by": "me"}}, "augmented"),
    ],
)
def test_all_else_is_a_collision(fields, record, named):
    assert OwnedFields((fields,)).collisions(record)[0] == named
    assert OwnedFields((fields,), overwrite=True).collisions(record) == []


def test_only_our_outdated_fields_go():
    def gone(record):
        return set(PREDICT.stale(record)) & set(record) - set(ANSWER)

    assert gone(ANSWER | WHY | {"answered_by_model": "big"}) == {*WHY, "answered_by_model"}
    assert gone(dict(sorted((ANSWER | {"answered_by_model": "big"}).items()))) == {"answered_by_model"}
    assert (
        gone({"answered_by_model": "mine", "explanation": "late goal", "versus": "Leeds", "margin": 2} | ANSWER)
        == set()
    )


def test_predict_keeps_a_vendor_s_fields(model):
    record = {"text": "soup", "prediction": "vendor says 4", "confidence": "high", "top": True}
    assert '"prediction" of its own' in textclf("predict", "-m", model, stdin=[record], status=65).stderr


def test_what_the_commands_write_is_recognised(model, tagger):
    rows = [{"text": text} for text in ("soup", "", "ζζζ", "the", "soup goal ferry")]
    for one in (model, tagger):
        for record in textclf(
            "explain", "-m", one, "--top", 2, "--running", "--min-confidence", 0.9, stdin=rows
        ).records:
            assert PREDICTED.made(record) and EXPLAINED.made(record), record
    rows = [{"a": "soup today", "b": "goal"}, {"a": ["soup"], "b": None}]
    options = "--text", "a", "--text", "b", "--ngrams", 2, "--offsets", "--counts", "--save-vocab", "v"
    assert all(map(TOKENIZED.made, textclf("tokenize", *options, stdin=rows).records))
