import sqlite3

import numpy as np
import pytest
from helpers import textclf, topic_rows

import textclf_cli


def test_it_trains_the_same_bytes_as_the_command(model):
    assert textclf_cli.train(iter(topic_rows(300))).to_bytes() == model.read_bytes()


def test_it_predicts_and_evaluates_as_the_commands_do(model):
    rows, loaded = topic_rows(9000, seed=4, noise=0.1), textclf_cli.load(model)
    answers = loaded.predict((row["text"] for row in rows), top=2)
    assert [row | answer for row, answer in zip(rows, answers, strict=True)] == (
        textclf("predict", "-m", model, "--top", 2, stdin=rows).records
    )
    assert textclf_cli.evaluate(loaded, rows) == textclf("eval", "-m", model, stdin=rows).record


def test_what_a_text_may_be(model):
    loaded = textclf_cli.load(model)
    values = [np.str_("soup"), ["goal"], {"Text": "visa"}, None, float("nan")]
    assert [answer["prediction"] for answer in loaded.predict(values)] == ["food", "sport", "travel", None, None]
    assert loaded.predict([]) == []
    with pytest.raises(textclf_cli.UsageError, match="list of texts"):
        loaded.predict("soup")
    with pytest.raises(textclf_cli.DataError, match="text 2"):
        loaded.predict(["soup", b"soup"])


def test_it_trains_from_a_database_cursor_and_numpy_labels():
    with sqlite3.connect(":memory:") as database:
        database.row_factory = sqlite3.Row
        cursor = database.execute("select 'soup' as text, 1 as label union select 'goal', 2")
        assert textclf_cli.train(cursor, jobs=2).labels == [1, 2]
    rows = [{"text": text, "label": label} for text, label in zip("ab", np.arange(2), strict=True)]
    assert repr(textclf_cli.train(rows).labels) == "[0, 1]"


def test_a_bad_record_is_named():
    with pytest.raises(textclf_cli.DataError, match=":2: a record is a dict"):
        textclf_cli.train([{"text": "a", "label": "b"}, "c"])


def test_options_may_be_numpy_numbers_and_single_names():
    rows = [row | {"user": 1} for row in topic_rows(30)]
    model = textclf_cli.train(rows, seed=np.int64(1), jobs=-1, feature="user")
    assert model.to_bytes() == textclf_cli.train(rows, seed=1, feature=["user"]).to_bytes()
    with pytest.raises(textclf_cli.UsageError, match="min_confidence"):
        textclf_cli.evaluate(model, rows, min_confidence=5)
