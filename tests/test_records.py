"""Records in and out, through `predict`."""

import bz2
import gzip
import json
import lzma
import os
from pathlib import Path

import pytest
from helpers import jsonl, parse, textclf, topic_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from textclf_cli.io.batch import FastSchema, LineBatch
from textclf_cli.io.blocks import LineBlock
from textclf_cli.io.filtering import with_fields
from textclf_cli.io.ownership import FieldSet, OwnedFields

SOUP, GOAL = b'{"text":"cheese soup"}\n', b'{"text":"goal referee"}\n'


def predictions(model, stdin, *options):
    return textclf("predict", "-m", model, *options, stdin=stdin).column("prediction")


def test_other_fields_come_through_as_written(model):
    line = b'{"z": 12345678901234567890123, "price":1.10 , "e":1e999,"u":"\\u00e9", "n":NaN,"text":"soup" }'
    assert textclf("predict", "-m", model, stdin=line).stdout.startswith(line[:-1] + b',"prediction":"food",')


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + SOUP + b"\xef\xbb\xbf" + GOAL,
        (SOUP + GOAL).replace(b"\n", b"\r\n"),
        b"\n  \n" + SOUP + b"\r\n\t" + GOAL[:-1],
        gzip.compress(SOUP) + gzip.compress(GOAL),
        bz2.compress(SOUP + GOAL),
        lzma.compress(SOUP + GOAL),
    ],
    ids=["bom", "crlf", "blanks", "gzip", "bzip2", "xz"],
)
def test_forms_that_change_nothing(model, data):
    clean = textclf("predict", "-m", model, stdin=SOUP + GOAL).stdout
    Path("in").write_bytes(data)
    assert textclf("predict", "-m", model, "in", "-", stdin=data).stdout == clean * 2


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_output_is_compressed_by_suffix_and_read_back(model, suffix):
    textclf("predict", "-m", model, "-o", f"out.{suffix}", stdin=SOUP)
    assert not Path(f"out.{suffix}").read_bytes().startswith(b"{")
    with xopen(f"out.{suffix}", "rb") as file:
        assert parse(file.read())[0]["prediction"] == "food"
    assert predictions(model, b"", f"out.{suffix}") == ["food"]
    os.truncate(f"out.{suffix}", os.path.getsize(f"out.{suffix}") - 5)
    assert "cut short" in textclf("predict", "-m", model, f"out.{suffix}", status=65).stderr


def test_ordinary_oddities_pass(model):
    texts = [rb'"soup \ud83d"', '"soup\u2028\u0085x"'.encode(), rb'"soup\u0000"', b'["soup"]', b"42", b"NaN", b"null"]
    result = textclf("predict", "-m", model, stdin=b"\n".join(b'{"text":%s}' % text for text in texts))
    assert [r["prediction"] or r["abstained"] for r in result.records] == ["food"] * 4 + ["unknown", "empty", "empty"]
    assert result.stderr == ""


def test_text_fields(model):
    assert predictions(model, [{" Text ": "soup"}, {"TEXT": "goal", "text": "soup"}]) == ["food", "food"]
    rows = [{"a": {"B": "soup"}}, {"a.b": "goal", "a": {"b": "soup"}}, {"c": ["hotel"], "a": {"b": "the"}}]
    assert predictions(model, rows, "--text", "a.b", "--text", "c") == ["food", "sport", "travel"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"body":"x"}', "--text FIELD"),
        (b'{"Text":"x","TEXT":"y"}', "could each be"),
        (b'{"text":{"a":1}}', "not a string"),
        (b'{"text":"x"', "not JSON"),
        (b'{"text":"x"}{"text":"y"}', "not JSON"),
        (b'"x"', "not an object"),
        (b'{"text":"x","other":"\xff"}', "not UTF-8"),
        (b'{"text":"x","deep":' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested"),
        (b'{"text":"x","confidence":3}', "--into NAME"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_stops_the_run_or_is_set_aside(model, line, cause):
    Path("in.jsonl").write_bytes(SOUP + b"\n" + line + b"\n" + GOAL)
    stopped = textclf("predict", "-m", model, "in.jsonl", status=65)
    assert stopped.stderr.startswith("textclf: in.jsonl:3: ") and cause in stopped.stderr
    assert stopped.stdout.count(b"\n") == 1 and stopped.stdout.endswith(b'}\n{"textclf_failed":')

    went_on = textclf("predict", "-m", model, "in.jsonl", "--rejects", "bad.jsonl")
    assert went_on.column("prediction") == ["food", "sport"] and "rejected 1 of 3" in went_on.stderr
    (reject,) = parse(Path("bad.jsonl").read_bytes())
    assert (reject["file"], reject["line"]) == ("in.jsonl", 3) and cause in reject["error"]
    assert reject["record"].encode(errors="surrogateescape") == line


def test_a_record_over_two_lines_is_not_hidden_by_two_on_one(model):
    textclf("predict", "-m", model, stdin=b'{"text":\n"a"}\n{"text":"b"}{"text":"c"}\n', status=65)


def test_line_numbers_hold_across_blocks(model):
    Path("in").write_bytes(SOUP * 60_000 + b"oops\n" + SOUP * 60_000)
    result = textclf("predict", "-m", model, "in", "-j", 3, status=65)
    assert "in:60001:" in result.stderr and result.stdout.count(b"\n") == 60_000


@pytest.mark.parametrize(("limit", "status"), [("2", 0), ("1", 65), ("20%", 0), ("19.9%", 65), ("many", 2)])
def test_max_rejects(model, limit, status):
    options = ["--rejects", "bad", "--max-rejects", limit, "-o", "out"]
    textclf("predict", "-m", model, *options, stdin=b"x\ny\n" + SOUP * 8, status=status)
    assert sorted(os.listdir()) == {0: ["bad", "out"], 65: ["bad"], 2: []}[status]


def test_rejecting_every_row_fails(model):
    assert "every one" in textclf("predict", "-m", model, "--rejects", "bad", stdin=b"x\ny\n", status=65).stderr


def test_a_line_past_the_limit_is_refused(model):
    assert "64 MiB" in textclf("predict", "-m", model, "/dev/zero", status=65).stderr


def test_an_earlier_runs_fields_are_all_rewritten(model):
    line = b'{"id": 1.10, "text":"soup", "n":NaN}'
    first = textclf("predict", "-m", model, "--top", 2, "--min-confidence", 1, stdin=line).stdout
    assert textclf("predict", "-m", model, stdin=first).stdout == textclf("predict", "-m", model, stdin=line).stdout


def test_into_chains_models_and_overwrite_replaces(model, tagger):
    row = {"text": "soup", "confidence": "mine"}
    first = textclf("predict", "-m", model, "--into", "a", stdin=[row]).stdout
    second = textclf("predict", "-m", tagger, "--into", "b", stdin=first).stdout
    again = textclf("predict", "-m", model, "--into", "a", stdin=second)
    assert again.stdout.count(b'"a"') == 1 and again.record["confidence"] == "mine"
    assert (again.record["a"]["prediction"], list(again.record["b"])) == ("food", ["prediction", "confidence"])
    textclf("predict", "-m", model, "--into", "confidence", stdin=[row], status=65)
    assert textclf("predict", "-m", model, "--overwrite", stdin=[row]).record["confidence"] > 0.5


def test_results_do_not_depend_on_jobs_or_neighbours(model):
    rows = [row | {"id": index} for index, row in enumerate(topic_rows(30_000, seed=1))]
    one = textclf("predict", "-m", model, "-j", 1, stdin=rows).stdout
    assert [record["id"] for record in parse(one)] == list(range(30_000))
    backwards = textclf("predict", "-m", model, "-j", 4, stdin=jsonl(rows[::-1])).stdout
    assert backwards.splitlines()[::-1] == one.splitlines()


VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["new", '"}']), inner, max_size=2),
    max_leaves=4,
)
RECORDS = st.dictionaries(st.sampled_from(["new", "old"]) | st.text(max_size=3), VALUES, max_size=4)


@given(st.lists(RECORDS, min_size=1, max_size=4), st.sampled_from([(",", ":"), (" ,\t", " : ")]))
def test_splicing_is_a_dictionary_update(records, separators):
    data = "\n".join(json.dumps(record, separators=separators) for record in records).encode()
    batch = LineBatch(LineBlock.of(data), FastSchema([], ["new", "old"]))
    output = with_fields(batch, OwnedFields((FieldSet(("new", "old")),), overwrite=True), [{"new": 1}] * len(records))
    expected = [[*(pair for pair in r.items() if pair[0] not in ("new", "old")), ("new", 1)] for r in records]
    assert [list(record.items()) for record in parse(output)] == expected


EDGES = b"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5"


@given(
    st.lists(st.sampled_from(EDGES), max_size=5),
    st.text(),
)
@settings(max_examples=1500)
def test_the_check_of_utf8_agrees_with_python(odd, text):
    data = b'{"a' + text.encode() + bytes(odd) + b"}"
    assert LineBlock.of(data).utf8 == (data.decode(errors="replace").encode() == data)
