import copy
import re
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, parse, textclf, topic_rows

import textclf_cli
from textclf_cli.commands.app import COMMANDS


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


ROWS = topic_rows(120, seed=2, noise=0.1)


@pytest.mark.parametrize(
    ("arguments", "call"),
    [
        (
            "predict -m {} --top 2 --keep food --into p",
            lambda model, rows: textclf_cli.predict(model, rows, top=2, keep="food", into="p"),
        ),
        (
            "predict -m {0} --fallback {0} --fallback-below 0.99",
            lambda model, rows: textclf_cli.predict(model, rows, fallback=model, fallback_below=0.99),
        ),
        ("explain -m {} --for food", lambda model, rows: textclf_cli.explain(model, rows, label_for="food")),
        ("tokenize --ngrams 2 --text text", lambda model, rows: textclf_cli.tokenize(rows, ngrams=2, text="text")),
        ("augment --dropout 0.3 --seed 4", lambda model, rows: textclf_cli.augment(rows, dropout=0.3, seed=4)),
        ("split --parts a=0.5,b=0.5", lambda model, rows: textclf_cli.split(rows, parts={"a": 0.5, "b": 0.5})),
        ("audit", lambda model, rows: textclf_cli.audit(rows)[0]),
        ("drift -m {} --effect 9", lambda model, rows: [textclf_cli.drift(model, rows, effect=9)]),
        ("eval -m {0} --against {0}", lambda model, rows: [textclf_cli.evaluate(model, rows, against=model)]),
        ("inspect {}", lambda model, rows: [textclf_cli.inspect(model)]),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_a_function_gives_what_its_command_writes(arguments, call, model):
    written = textclf(*arguments.format(model).split(), stdin=ROWS).stdout
    expected = parse(written.replace(b"<stdin>", b"<records>"))
    rows = copy.deepcopy(ROWS)
    assert expected and call(model, rows) == expected and rows == ROWS
    assert call(model, pd.DataFrame(ROWS)) == expected


def test_every_command_has_its_function():
    renamed = {"eval": "evaluate", "vectors train": "train_vectors", "vectors embed": "embed"}
    renamed |= {"vectors nearest": "nearest_words", "vectors plot": "plot_words", "import": "import_fasttext"}
    assert {renamed.get(name, name) for name in COMMANDS} - {"vectors"} <= set(textclf_cli.__all__)
    assert all(callable(getattr(textclf_cli, name)) for name in textclf_cli.__all__)


def test_calibrate_gives_the_commands_model_and_summary(model):
    rows = topic_rows(600, seed=9)
    written = textclf("calibrate", "-m", model, "--precision", 0.9, "-o", "m", stdin=rows).record
    calibrated = textclf_cli.calibrate(textclf_cli.load(model), rows, precision=0.9)
    assert calibrated.to_bytes() == Path("m").read_bytes() and {"model": "m"} | calibrated.summary == written
    assert "sha256" not in calibrated.describe()


def test_a_fallback_that_was_calibrated_before_it_was_saved_is_known_after(model):
    fallback = textclf_cli.train(topic_rows(90, seed=3))
    first = textclf_cli.calibrate(model, topic_rows(600, seed=9), precision=0.9, fallback=fallback)
    fallback.save("fallback")
    for second in (fallback, "fallback"):
        assert textclf_cli.predict(first, ["soup and bread"], fallback=second)[0]["prediction"] == "food"


def test_a_gate_that_is_not_met_raises_with_the_report(model):
    report = textclf_cli.evaluate(model, ROWS, min={"accuracy": 0.5, "recall:food": 0.5}, max={"rejected": 0})
    with pytest.raises(textclf_cli.GateError, match="accuracy is") as raised:
        textclf_cli.evaluate(model, ROWS, min={"accuracy": 1})
    assert raised.value.report == report
    assert textclf_cli.evaluate(None, textclf_cli.predict(model, ROWS))["accuracy"] == report["accuracy"]

    worse = textclf_cli.train([row | {"text": row["text"][:3]} for row in topic_rows(30)])
    with pytest.raises(textclf_cli.GateError):
        textclf_cli.evaluate(worse, ROWS, against=model)
    assert "against" in textclf_cli.evaluate(worse, ROWS, against=model, allow_drop=True)


def test_convert_reads_and_writes_other_formats():
    Path("rows.csv").write_text("text;tags\nsoup, hot;a|b\n")
    rows = textclf_cli.convert(Path("rows.csv"), delimiter=";", label="tags", label_separator="|")
    assert rows == [{"text": "soup, hot", "tags": ["a", "b"]}]
    assert textclf_cli.convert(["rows.csv"], delimiter=";", to="tsv").splitlines() == ["text\ttags", "soup, hot\ta|b"]


def test_vectors_are_those_of_the_commands():
    textclf("vectors", "train", "--dim", 8, "-j", 1, "-o", "theirs.vec", stdin=ROWS)
    vectors = textclf_cli.train_vectors([row["text"] for row in ROWS], dim=8, jobs=1)
    textclf_cli.save_vectors(vectors, "ours.vec")
    assert Path("ours.vec").read_bytes() == Path("theirs.vec").read_bytes()
    nearest = textclf("vectors", "nearest", "--vectors", "ours.vec", "--top", 2, "soup").records
    assert textclf_cli.nearest_words(["soup"], vectors=Path("ours.vec"), top=2) == nearest
    points = textclf_cli.plot_words(["soup", "goal"], vectors=vectors, svg="words.svg")
    assert [point["word"] for point in points] == ["soup", "goal"] and "goal" in Path("words.svg").read_text()


def test_embed_adds_a_networks_vector():
    network = textclf_cli.train(ROWS, arch="boe", dim=8, epochs=1, jobs=1)
    first, second, other = (row["vector"] for row in textclf_cli.embed(network, ["soup", "soup", "goal"]))
    assert len(first) == 8 and first == second != other


@pytest.mark.parametrize(
    ("call", "nearest"),
    [
        (lambda model: textclf_cli.train(ROWS, ngram=2), "ngrams"),
        (lambda model: textclf_cli.train(ROWS, job=2), "jobs"),
        (lambda model: textclf_cli.load("m", devise="cpu"), "device"),
        (lambda model: model.predict(ROWS, min_confidense=0.5), "min_confidence"),
        (lambda model: textclf_cli.predict(model, ROWS, fall_back=model), "fallback"),
        (lambda model: textclf_cli.evaluate(model, ROWS, lable="x"), "label"),
        (lambda model: textclf_cli.explanations(model, ROWS, item=1), "items"),
        (lambda model: textclf_cli.calibrate(model, ROWS, precison=0.9), "precision"),
        (lambda model: textclf_cli.augment(ROWS, drop_out=0.1), "dropout"),
        (lambda model: textclf_cli.audit(ROWS, tests=ROWS), "test"),
        (lambda model: textclf_cli.nearest_words(["a"], vector="v"), "vectors"),
    ],
)
def test_a_mistyped_keyword_gets_the_nearest_name(call, nearest, model):
    with pytest.raises(textclf_cli.UsageError, match=f"did you mean '{nearest}'"):
        call(textclf_cli.load(model))


def test_importing_and_using_it_loads_no_heavy_package():
    program = """if True:
        import sys, textclf_cli
        assert "numpy" not in sys.modules
        from textclf_cli import *
        train([{"text": "a", "label": 1}, {"text": "b", "label": 2}]).predict([{"text": "a"}])
        print({"pandas", "polars", "pyarrow", "scipy", "sklearn", "torch", "transformers"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"set()"


def test_the_manuals_examples_run():
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    Path("tickets.jsonl").write_bytes((ROOT / "examples/tickets.jsonl").read_bytes())
    names = {}
    for example in examples:
        exec(example, names)
    assert names["answer"]["prediction"] == "billing" and names["search"].best_score_ > 0.5
