"""What a label column means: each shape gets its one reading, or stops and names an option for each."""

import json
import re
import shlex

import numpy as np
import pytest
from helpers import TOPICS, tagged_rows, textclf, topic_rows, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st

import textclf_cli
from textclf_cli import DataError, UsageError
from textclf_cli.data.label_options import LabelOptions
from textclf_cli.data.label_reading.printed import parse_printed
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.io.batch import ObjectBatch
from textclf_cli.io.fields import MISSING, find

NAMES = list(TOPICS)


def read_records(records, numeric=False, **options):
    reader = LabelReader(LabelOptions(**options), numeric=numeric)
    batch = ObjectBatch(records, 1)
    labels = reader.read(batch)
    for fault in batch.faults.values():
        raise fault
    return reader.settle(labels, lambda notice: None)


def read(values, **options):
    return read_records([{"label": value} for value in values], **options)


@pytest.mark.parametrize(
    "cells",
    [
        [[1, 1, 0], [0, 0, 1], [0, 0, 0]],
        [[True, True, False], [False, False, True], [False] * 3],
        [["yes", "Yes", "no"], ["0", "0.0", "1.0"], [0.0] * 3],
        ["[1 1 0]", "[0. 0. 1.]", "[False False False]"],
        ['["a", "b"]', "['c']", "[]"],
        ["['a'\n 'b']", "array(['c'], dtype=object)", "set()"],
        ["[np.str_('a'), np.str_('b')]", "('c',)", "()"],
        ['c("a", "b")', "c", "character(0)"],
        [{"a": 1, "b": 1.0, "c": 0}, {"c": True, "a": False}, {"a": "no", "b": None}],
        ["{'a': 1, 'b': True}", '{"c": 1.0, "a": 0.0}', '{"a": false}'],
    ],
)
def test_shapes_of_several_labels(cells):
    first, second, third = read(cells, label_names=["a", "b", "c"])
    assert (first, third) == (["a", "b"], []) and second in ("c", ["c"])


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ([[1, 1, 0], [0, 0, 1], None], {}, [[0, 1], [2], None]),
        ([[1, 0], [0, 1]], {}, [0, 1]),
        ([{"a": 1, "b": 0}, {"a": 0, "b": 1}, {}], {}, ["a", "b", None]),
        ([{"spam": 1}, {"spam": 0}], {}, [["spam"], []]),
        ([{"a": 0.4, "b": 0.3}, {"a": -2, "b": 3}, {"a": 1, "b": 1}], {"label_scores": "best"}, ["a", "b", None]),
        ([{"a": 0.5, "b": 0.9}, {"a": 0.1, "b": 0.2}], {"label_scores": "0.5"}, [["a", "b"], []]),
        ([[0.1, 0.7, 0.2], [0.6, 0.2, 0.2]], {"label_scores": "best"}, [1, 0]),
        (["a | b", "[a|b]", "b", ""], {"label_separator": "|"}, [["a", "b"], ["a", "b"], ["b"], []]),
        ([-1, "-1.0", 0, 1, 2], {"unlabelled": -1}, [None, None, 0, 1, 2]),
        ([["a"], ["b"], [], "[]"], {"unlabelled": "[]"}, ["a", "b", None, None]),
        ([["a", "b"], ["?"], []], {"unlabelled": "?"}, [["a", "b"], None, []]),
        ([[1, 1, 0], [-1, -1, -1], [0, 0, 1]], {"unlabelled": -1}, [[0, 1], None, [2]]),
        ([[1, 1, 0], ["c"]], {"label_names": ["a", "b", "c"]}, [["a", "b"], ["c"]]),
        ([0, "2", 1.0, "a"], {"label_names": ["a", "b", "c"]}, ["a", "c", "b", "a"]),
        ([[0, 2], [1]], {"label_names": ["a", "b", "c"]}, [["a", "c"], ["b"]]),
        ([1, 2], {"label_names": {"1": "bad", "2": "good"}}, [1, 2]),
        ([{"b", "a"}, set()], {}, [["a", "b"], []]),
        ([[1, 1, 0], [0, 0, 0]], {"unlabelled": "[]"}, [[0, 1], None]),
        (["[0,5]", "(5,10]"], {"label_names": ["[0,5]"]}, ["[0,5]", "(5,10]"]),
        (["4", "nan"], {"numeric": True}, [4, None]),
        ([[1, None, None], [2, 5, None]], {}, [[1], [2, 5]]),
        (['{"choices": ["a", "b"]}', "a"], {}, [["a", "b"], "a"]),
        (['{"intent": "a"}', "[['b']]"], {"labels_as_is": True}, ['{"intent": "a"}', "[['b']]"]),
        (['{a,"b c"}', "WrappedArray(a, d)", "'a', 'e'"], {"label_separator": ","}, [["a", x] for x in ("b c", *"de")]),
        (["3,7", " 4 ", 1e3, "-2e-1", ""], {"numeric": True}, [3.7, 4, 1000, -0.2, None]),
    ],
)
def test_readings(cells, options, expected):
    assert read(cells, **options) == expected


HIERARCHY = ["billing|refund", "billing|other", "login|reset", "login|locked", "login|other", "other"]


@pytest.mark.parametrize(
    "cells",
    [
        [-1, 0, 1],
        [-1, 1],
        [-2, -1, 0, 1, 2],
        [*range(150)],
        ["NA", "EU", "APAC"],
        ["none", "racism", "unknown"],
        ["nan", "eng", "fra", "deu"],
        ["?", "!", "."],
        ["+", "-"],
        ["007", "1.10", "1.1", "2.5", "3.5", "4.5", "7"],
        [0, 0.5, 1],
        ["[bug]", "[feature]", "(1)", "f(x)"],
        HIERARCHY,
        [label.replace("|", " > ") for label in HIERARCHY],
        [f"{thing}#{aspect}" for thing in ("FOOD", "DRINKS") for aspect in ("PRICE", "QUALITY", "STYLE", "GENERAL")],
        ["positive", "very positive", "negative", "very negative"],
        ["pop", "rock", "pop rock"],
        ["Credit reporting", "Credit reporting, repair, or other reports", "Payday loan, title loan", "Mortgage"],
        ["en-de", "de-en", "fr-de"],
        [["a", "b"], ["a"], [], [], []],
        [["a"], ["b"]],
        [["spam"], []],
        [[0], [1], [0, 1]],
        [0, 1, [0, 1], [1, 0]],
        [[0, 1], [2], [1, 2], [0]],
        [["todo", "home"], ["work"]],
        ["todo", "In progress", "done"],
        ["billing", "billing,refunds", "billing,refunds", "login"],
        ["12/15", 12, 15, "12-15"],
        ["pt", "es", "es-es", "pt-pt"],
        ["250.01", "401.9", "428.0", "414.01", "427.31", "584.9", "V58.61"],
        [["x", "y"], ["y", "n"], ["n", "x"]],
        [[0, 1], [2, 3]],
    ],
)
def test_real_labels_stay_as_they_are(cells):
    assert read(cells) == cells


def option_values(message):
    """Each option that a message names, as a keyword."""
    for name, value in re.findall(r"(--[a-z-]+)(?:[ =]('[^']*'|\S+))?", message):
        is_flag = name in ("--labels-as-is", "--numeric")
        yield {name[2:].replace("-", "_"): is_flag or shlex.split(value)[0]}


@pytest.mark.parametrize(
    ("cells", "option"),
    [
        *(
            (["a", "b", f"a{mark}b", f"b{mark}a"], "--label-separator")
            for mark in ("#", ", ", ";", "||", "/", " ", " and ")
        ),
        (["a", "b", "a+b"], "--label-separator +"),
        (["a", "b", "a|urgent", "b|urgent"], "--label-separator '|'"),
        (["[a, b]", "[a]", "[b]"], "--label-separator ,"),
        (["1,0,0", "0,1,1", "0,0,1"], "--label-separator ,"),
        ([-1, 0, 1, 2], "--unlabelled=-1"),
        (["-1.0", "1.0", "2.0"], "--unlabelled=-1.0"),
        ([-100, 0, 1], "--unlabelled=-100"),
        ([1, 2, 3, 999], "--unlabelled 999"),
        (["a", "b", -1], "--unlabelled=-1"),
        (["0", "1", "NA"], "--unlabelled NA"),
        *((["a", "b", mark], "--unlabelled") for mark in ("?", "-", "NULL", "nan", "#N/A", "\\N", "Unlabeled")),
        ([["a"], ["b"], []], "--unlabelled '[]'"),
        (["a", "b", "[]"], "--unlabelled '[]'"),
        ([1.5, 2, 2.7, 3.1, 4, 4.9], "--numeric"),
        (["1 0 0", "0 1 1", "0 0 1"], "--label-separator ' '"),
        (["Billing", "Login", "Billing, login"], "--label-separator ,"),
        ([[1, -1, -1], [-1, 1, 1], [-1, -1, 1]], "--label-scores 1"),
        *((["a", "b", mark], "--unlabelled") for mark in ("<NOT_LABELED>", "__unlabeled__", "#DIV/0!")),
    ],
)
def test_two_readings_stop_and_each_named_option_works(cells, option):
    with pytest.raises(DataError, match=re.escape(option)) as stop:
        read(cells)
    one, other = (read(cells, **keywords) for keywords in option_values(str(stop.value)))
    assert option == "--numeric" or one != other


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([f"{label},{word}" for label in "ab" for word in ('"Hi', "My", "Parcel", "The")], {}, "text stuck on"),
        ([f"{label}:{word}" for label in "ab" for word in ("I", "My", "Parcel", "The")], {}, "text stuck on"),
        (["a", "b", "a,Hello"], {}, "text stuck on"),
        ([1, 2], {"label_names": ["a", "b"]}, "the label 2 is not among the --label-names"),
        ([{"a": 0.7, "b": 0.3}], {}, "--label-scores best.*--label-scores 0.5"),
        ([[0.7, 0.3], [0.2, 0.8]], {}, "--label-scores best"),
        ([{"name": "a"}], {}, "--label OUTER.INNER"),
        ([[1, 0, 0], [0, 1]], {}, "some have 2 places and some 3"),
        ([[1, 0, 0], [0, 1, 1], [-1, -1, -1]], {}, "--unlabelled"),
        ([[1, 0, 0], [0, 1, 1]], {"label_names": ["a", "b"]}, "3 places, but there are label names for 2"),
        (["[0,5]", "(5,10]"], {}, "--label-names"),
        ([[1, None, None], [None, 1, 1]], {}, "has a blank place"),
        (["(0, 5)", "(5, 10)"], {}, "look like ranges"),
        (["1,5", "2", "2,7", "3,1", "4", "4,9"], {}, "--numeric.*--label-separator ,"),
        (["[{'name': 'a', 'score': 0}]"], {}, "--label FIELD.0.name.*--labels-as-is"),
        (["1,234"], {"numeric": True}, "not plainly a number"),
        ([True], {"numeric": True}, "not plainly a number"),
        ([1, 2.5, 5, -1], {"numeric": True}, "--unlabelled=-1"),
    ],
)
def test_other_stops(cells, options, message):
    with pytest.raises(DataError, match=message):
        read(cells, **options)


def test_yes_or_no_columns():
    def columns(*rows, **options):
        return read_records([dict(zip("ab", row, strict=True)) for row in rows], label=["a", "b"], **options)

    assert columns(("1", "0"), (True, "yes"), ("0.0", "N"), ("", None)) == [["a"], ["a", "b"], [], None]
    assert columns(("WAHR", "FALSCH")) == [["a"]]
    assert columns((1, 0), (-1, -1), unlabelled=-1) == [["a"], None]
    ticks = [("x", ""), ("", "X"), ("", "")]
    with pytest.raises(DataError, match="1 rows have every label column blank"):
        columns(*ticks)
    assert columns(*ticks, unlabelled="[]") == [["a"], ["b"], None]
    assert columns(*ticks, labels_as_is=True) == [["a"], ["b"], []]
    with pytest.raises(DataError, match='"b" is "refund", not a yes or a no'):
        columns((1, "refund"))
    with pytest.raises(DataError, match='no row has the field "c"'):
        read_records([{"a": 1, "b": 0}], label=["a", "c"])


@pytest.mark.parametrize(
    ("kept", "rejected", "mark"),
    [
        ({"answer": "accept"}, {"answer": "reject"}, "answer=reject"),
        ({"answer": "accept"}, {"answer": "ignore"}, "answer=ignore"),
        ({"QA": "Approved"}, {"QA": "Rejected"}, "QA=Rejected"),
        ({"status": ""}, {"status": "discarded"}, "status=discarded"),
        ({"is_correct": "TRUE"}, {"is_correct": "FALSE"}, "is_correct=FALSE"),
        ({"accepted": 1}, {"accepted": 0}, "accepted=0"),
        ({}, {"rejected": True}, "rejected=true"),
        ({"review": "approved"}, {"review": "declined"}, "review=declined"),
        ({"meta": {"answer": "accept"}}, {"meta": {"answer": "reject"}}, "meta.answer=reject"),
        ({"label_ok": "yes"}, {"label_ok": "no"}, "label_ok=no"),
        ({"is_valid": True}, {"is_valid": False}, "is_valid=false"),
    ],
)
def test_rejected_labels(kept, rejected, mark):
    records = [{"label": "a"} | kept, {"label": "b"} | kept, {"label": "a"} | rejected]
    with pytest.raises(DataError, match=f"--unlabelled {mark} .*--labels-as-is"):
        read_records(records)
    assert read_records(records, unlabelled=mark) == ["a", "b", None]
    assert read_records(records, labels_as_is=True) == ["a", "b", "a"]


@pytest.mark.parametrize(
    "others",
    [
        [{"status": "rejected"}, {"status": "shipped"}, {"status": "approved"}],
        [{"decision": "accept"}, {"decision": "reject"}, {"decision": "accept"}],  # the label in words
        [{"prediction": "a", "correct": correct} for correct in (True, False, False)],
        [{"rejected": "A worse reply."}] * 3,
        [{"is_valid": held_out} for held_out in (False, False, True)],
        [{"loan_status": status} for status in ("approved", "approved", "rejected")],
        [{"validated": checked} for checked in (True, True, False)],
    ],
)
def test_fields_that_are_no_verdict(others):
    assert read_records([{"label": label} | other for label, other in zip("aba", others, strict=True)]) == [*"aba"]


def test_paths_go_through_lists():
    record = {"a": [{"b": ["x", "y"]}, {"B": ["z"]}], "c": {"0": "key"}}
    paths = ("a.0.b.1", "a.-1.b.0", "c.0", "a.2.b", "a.b", "a.0.b.0.0")
    assert [find(record, path) for path in paths] == ["y", "z", "key", MISSING, MISSING, MISSING]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=6), max_size=4))
def test_any_printed_list_of_strings_comes_back(labels):
    for text in json.dumps(labels), repr(labels), str(np.array(labels, object)), repr(list(np.array(labels))):
        assert parse_printed(text) == labels


def as_vectors(rows):
    return [row | {"label": [int(name in row["label"]) for name in NAMES]} for row in rows]


def as_columns(rows):
    return [{"text": row["text"]} | {name: str(name in row["label"]) for name in NAMES} for row in rows]


def as_joined(rows):
    return [row | {"label": ";".join(row["label"])} for row in rows] + [{"text": "not seen yet", "label": "?"}]


@pytest.mark.parametrize(
    ("shaped", "options"),
    [
        (as_vectors, {"label_names": NAMES}),
        (as_columns, {"label": NAMES}),
        (as_joined, {"label_separator": ";", "unlabelled": "?"}),
    ],
)
def test_every_function_reads_alike_and_the_model_remembers(shaped, options):
    rows, test = tagged_rows(90), tagged_rows(45, seed=1)
    plain = textclf_cli.train(rows, dev=test, jobs=1)
    textclf_cli.train(shaped(rows), dev=shaped(test), jobs=1, **options).save("m")
    model = textclf_cli.load("m")
    texts = [row["text"] for row in test]
    assert model.predict(texts) == plain.predict(texts)
    assert plain.summary["no_class"] == 30

    expected = textclf_cli.evaluate(plain, test)["labels"]
    assert textclf_cli.evaluate(model, shaped(test))["labels"] == expected
    written = textclf_cli.evaluate(None, textclf_cli.predict(model, shaped(test)), **options)["labels"]
    assert [row["f1"] for row in written] == [row["f1"] for row in expected]
    calibrations = [textclf_cli.calibrate(*one).header.calibration for one in ((model, shaped(test)), (plain, test))]
    assert calibrations[0] == calibrations[1]
    assert textclf_cli.train(shaped(rows), like=model, dev=shaped(test), jobs=1).predict(texts) == plain.predict(texts)
    assert textclf_cli.audit(shaped(rows), **options)[1]["rows"] == 90

    for function, more in ((textclf_cli.split, {}), (textclf_cli.augment, {"dropout": 0.3, "balance": True})):
        made = function(shaped(rows[:80])[:80], **more, **options)
        assert [(row["text"], row.get("split")) for row in made] == [
            (row["text"], row.get("split")) for row in function(rows[:80], **more)
        ]


def test_a_models_own_labels_raise_no_doubt():
    odd = dict(zip(NAMES, (-1, 2, 3), strict=True))
    rows = [row | {"label": odd[row["label"]]} for row in topic_rows(60)]
    model = textclf_cli.train(rows, none_label=-1)
    assert textclf_cli.evaluate(model, rows)["accuracy"] > 0.9
    with pytest.raises(DataError, match="--unlabelled '\\?'"):
        textclf_cli.evaluate(model, [*rows, {"text": "a refund", "label": "?"}])


def test_fasttext_lines_have_the_same_labels():
    write_jsonl("rows.jsonl", [{"text": "one", "label": [1, 0, 1]}, {"text": "two", "label": [0, 1, 0]}])
    lines = textclf_cli.convert("rows.jsonl", to="fasttext", label_names=["a", "b", "c"])
    assert lines == "__label__a __label__c one\n__label__b two\n"
    write_jsonl("rows.jsonl", [{"text": "one", "label": label} for label in ("a", "b", "a#b")])
    with pytest.raises(DataError, match="--label-separator"):
        textclf_cli.convert("rows.jsonl", to="fasttext")


def test_the_likely_label_fields_are_named():
    rows = [
        {"id": n, "text": row["text"], "meta": [{"category": row["label"]}], "spam": n % 2, "urgent": "no"}
        for n, row in enumerate(topic_rows(30))
    ]
    with pytest.raises(DataError, match=r"perhaps --label meta\.0\.category or --label spam --label urgent$"):
        textclf_cli.train(rows)


def test_options_that_do_not_go_together():
    with pytest.raises(UsageError, match="--label-separator does not apply"):
        textclf_cli.split([], label=["a", "b"], label_separator="|")
    with pytest.raises(UsageError, match="--label-scores takes best or"):
        textclf_cli.train([], label_scores="top")


def test_a_bare_na_among_quoted_labels(tmp_path):
    lines = [f'"{row["text"]}","{row["label"]}"\n' for row in topic_rows(30)]
    (tmp_path / "r.csv").write_text('"text","label"\n' + "".join(lines) + '"not seen",NA\n"in America","NA"\n')
    assert "--unlabelled NA" in textclf("train", tmp_path / "r.csv", "-o", "m", status=65).stderr
    assert json.loads(textclf("train", tmp_path / "r.csv", "--unlabelled", "NA", "-o", "m").stdout)["labels"] == sorted(
        NAMES
    )


def test_convert_stops_at_a_bare_na_too(tmp_path):
    """As a null it would pass the next command unnoticed."""
    (tmp_path / "r.csv").write_text('"text","label","note"\n"one","a","x"\n"two",NA,"y"\n"three","b",NA\n')

    def converted(**options):
        return [(row["label"], row["note"]) for row in textclf_cli.convert(tmp_path / "r.csv", **options)]

    with pytest.raises(DataError, match=r"r\.csv:3: .*--unlabelled NA.*--labels-as-is"):
        converted()
    assert converted(unlabelled="NA") == [("a", "x"), (None, "y"), ("b", None)]
    assert converted(labels_as_is=True) == [("a", "x"), ("NA", "y"), ("b", None)]
    with pytest.raises(UsageError, match="give --text and the label options to the next command"):
        converted(unlabelled="-1")
