"""fastText texts of several lines, tables held in one JSON object, comments in JSON, and archives."""

import csv
import io
import json
import tarfile
import zipfile

import pytest

from textclf_cli.errors import DataError
from textclf_cli.io.decoding import decode_record
from textclf_cli.io.formats.json_input import read_json, read_jsonl
from textclf_cli.io.formats.json_layouts import has_preamble, may_be_one_table
from textclf_cli.io.formats.source import Source
from textclf_cli.io.formats.text_input import read_fasttext
from textclf_cli.io.formats.values import to_json
from textclf_cli.io.formats.wrong_format import container_advice

TEXTS = ['Subject: "soup"\n\nToo hot\nThanks', "one line", "two\nlines"]
ROWS = [{"text": text, "label": label} for text, label in zip(TEXTS, "aba", strict=True)]


def read(reader, text, *options):
    rows = reader(Source("in", iter([text.encode()]), "utf-8"), *options)
    return [decode_record(to_json(row.record)) if isinstance(row.record, dict) else str(row.record) for row in rows]


@pytest.mark.parametrize("layout", ["label first", "label last", "one cell"])
def test_fasttext_texts_that_a_csv_writer_quoted(layout):
    file = io.StringIO()
    for row in ROWS:
        cells = [f"__label__{row['label']}", row["text"]]
        forms = {"label first": cells, "label last": cells[::-1], "one cell": [" ".join(cells)]}
        csv.writer(file, delimiter="\t").writerow(forms[layout])
    assert read(read_fasttext, file.getvalue()) == read(read_fasttext, file.getvalue(), True) == ROWS


@pytest.mark.parametrize("form", ["__label__{label} {text}\n", "{text} __label__{label}\n"])
def test_fasttext_lines_with_no_label_among_the_others(form):
    text = "".join(form.format(**row) for row in ROWS)
    with pytest.raises(DataError, match=r"--multiline .* --no-multiline"):
        read(read_fasttext, text)
    assert read(read_fasttext, text, True) == ROWS
    assert len(read(read_fasttext, text, False)) == 6


@pytest.mark.parametrize("form", ["__label__a {}\n", "{} __label__a\n"])
def test_stray_quotes_in_fasttext_lines_stay(form):
    texts = ['"open', "between", 'a 27"', '"whole"', '"last']
    assert [row["text"] for row in read(read_fasttext, "".join(map(form.format, texts)))] == texts


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "table",
    [
        {"text": TEXTS, "label": ["a", "b", "a"]},
        {"text": dict(enumerate(TEXTS)), "label": dict(enumerate("aba"))},
        dict(enumerate(ROWS)),
        {"columns": ["text", "label"], "index": [0, 1, 2], "data": [list(row.values()) for row in ROWS]},
        {"schema": {"fields": [{"name": "text"}, {"name": "label"}]}, "data": ROWS},
    ],
    ids=["lists", "columns", "index", "split", "table"],
)
def test_a_table_in_one_object(table, indent):
    text = json.dumps(table, indent=indent)
    assert read(read_json, text) == ROWS
    assert may_be_one_table(text) == (indent is None)
    assert len(read(read_json, f"{text}\n{text}")) == 2 and not may_be_one_table(f"{text}\n{text}")


def test_the_ids_of_rows_are_kept():
    found = read(read_json, '{"text":{"x":"hot","y":"cold"},"label":{"y":1}}')
    assert found == [{"index": "x", "text": "hot"}, {"index": "y", "text": "cold", "label": 1}]


@pytest.mark.parametrize(
    "record",
    [{"label": ["a", "b"], "text": "hi"}, {"text": {"en": "hi"}, "meta": {"id": 1}}, {"data": [{"text": "hi"}]}],
)
def test_a_record_is_no_table(record):
    assert read(read_json, json.dumps(record)) == [record] and not may_be_one_table(json.dumps(record))


def test_columns_of_unequal_length_stop():
    with pytest.raises(DataError, match='"text" has 3 values and "label" has 2'):
        read(read_json, '{"text":["a","b","c"],"label":["x","y"]}')


@pytest.mark.parametrize("comment", ["// made, today\n", "/* made,\ntoday */ ", "# one\n\n# two\n"])
def test_a_comment_in_json_is_named(comment):
    text = comment + json.dumps(ROWS, indent=1)
    assert has_preamble(text, named_json=False) and not has_preamble(comment + "text,label\n", named_json=False)
    for commented in (text, f'[{{"text":"a"}},\n{comment}{{"text":"b"}}]'):
        with pytest.raises(DataError, match="JSON has no comments"):
            read(read_json, commented)
    assert "no comments" in read(read_jsonl, comment + '{"text":"a"}\n')[0]


def test_an_archive_is_called_one():
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("rows.csv", "text\nsoup\n")
    with tarfile.open(fileobj=tarred, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("rows.csv"))
    assert 'zip archive, which starts with "rows.csv"; unpack it' in container_advice(zipped.getvalue())
    assert "tar archive" in container_advice(tarred.getvalue())
