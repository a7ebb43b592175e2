"""Tables that would be misread in silence, honest ones that look like them, and the fast path."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textclf_cli.errors import DataError
from textclf_cli.io.formats.source import Run, Source
from textclf_cli.io.formats.table_input import TableOptions, read_table, read_table_blocks


def outcome(reader, text, options, piece):
    """Each row's line and record, and then the error, if any."""
    data = text.encode()
    source = Source("in", (data[at : at + piece] for at in range(0, len(data), piece)), "utf-8")
    found = []
    try:
        for row in reader(source, ",", options, lambda notice: None):
            if isinstance(row, Run):
                found += zip(row.lines, map(json.loads, row.jsonl.splitlines()), strict=True)
            else:
                found.append((row.line, row.record if isinstance(row.record, dict) else str(row.record)))
    except DataError as error:
        found.append((0, str(error)))
    return found


def read(text, piece=1 << 18, **options):
    """The records or faults of a table, which both readers must agree on."""
    slow = outcome(read_table, text, TableOptions(**options), piece)
    assert outcome(read_table_blocks, text, TableOptions(**options), piece) == slow
    return [record for _, record in slow]


def written(rows, **dialect):
    table = io.StringIO()
    csv.writer(table, **dialect).writerows(rows)
    return table.getvalue()


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("columns", [("label", "text"), ("text", "label"), ("id", "text"), ("id", "text", "label")])
@pytest.mark.parametrize(("opens", "closes"), [(0, 1), (3, 9), (250, 290)])
def test_stray_quotes_do_not_merge_rows(delimiter, columns, opens, closes):
    rows = [{"id": f"t-{at}", "text": f"a soup of kind {at}", "label": ["hot", "cold"][at % 2]} for at in range(300)]
    rows[opens]["text"] = '"' + rows[opens]["text"]
    rows[closes]["text"] += '"'
    rows = [{name: row[name] for name in columns} for row in rows]
    table = "".join(delimiter.join(cells) + "\n" for cells in [columns, *(row.values() for row in rows)])
    assert read(table)[-1].startswith(f"in:{opens + 2}: a quote opens here and closes on line {closes + 2}")
    assert read(table, no_quotes=True) == rows
    assert len(read(table, multiline=True)) == 300 - (closes - opens)


@pytest.mark.parametrize("labels", [["", "", "", ""], ["a", "", "b", "c"], ["a label of many words"] * 4])
def test_stray_quotes_among_missing_or_long_labels(labels):
    texts = ["plain soup", '"opens a quote', "more soup", 'a pot of 12"']
    table = "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in zip(texts, labels, strict=True))
    assert "--no-quotes" in read(table)[-1]


def test_a_number_with_a_comma_is_no_label():
    assert len(read(written([["text", "label"], ["hot", 0], ["costs 1,000\nthanks", 1]]))) == 2


@pytest.mark.parametrize("delimiter", "\t,")
@pytest.mark.parametrize("order", [1, -1])
def test_honest_texts_pass(delimiter, order):
    texts = ["Hello\nThanks, Bob", "Hi, you\nbye", "a\n\tb\n\tc", "see\n\nhot\nsoup", "label", "text", "ok\nName:\tAnn"]
    rows = [["label", "text"][::order], *(["hot", text][::order] for text in texts)]
    table = written(rows, delimiter=delimiter)
    assert [record["text"] for record in read(table + "\ufeff" + table)] == texts * 2


@pytest.mark.parametrize(
    "second", ["label,text,id", '\ufeff"Label","Text","ID"', "label,text", "source,id,label,text", "label,text,when"]
)
def test_the_header_of_another_file_stops(second):
    found = read(f"id,text,label\n1,soup,hot\n{second}\ncold,ice,2\n")
    assert len(found) == 2 and found[1].startswith("in:3: ") and "another order" in found[1]


def test_rows_that_hold_names_of_columns_pass():
    assert len(read("id,text,label\n1,label,text\nID,Text,Label\n2,soup,hot\n")) == 2
    assert read("text,hot,cold\nsoup,hot,\nboth,hot,cold\n")[1] == {"text": "both", "hot": "hot", "cold": "cold"}


@pytest.mark.parametrize("place", [0, 2, 40])
def test_text_that_spills_into_nameless_columns(place):
    lines = ["ham,see you,,,\n", "spam,win now,,,\n"] * 25
    lines[place] = "ham,one, two, three, four\n"
    found = read("v1,v2,,,\n" + "".join(lines) + "ham,hi,,a note,\n")
    assert len(found) == 51 and found[place] == {"v1": "ham", "v2": "one, two, three, four"}
    assert found[-1] == {"v1": "ham", "v2": "hi", "column_4": "a note"}


@pytest.mark.parametrize("cell", [r'"say \"hi\" now"', r'"a 27\""', r'"\"a\", b"', r'"C:\new \"x\" \\"'])
def test_backslash_escapes(cell):
    table = f'text,label\n{cell},a\n"b, c",d\n'
    assert "--backslash-escapes" in read(table)[0]
    text = cell[1:-1].replace('\\"', '"').replace("\\\\", "\\")
    assert read(table, backslash_escapes=True) == [{"text": text, "label": "a"}, {"text": "b, c", "label": "d"}]


def test_an_escaped_delimiter():
    table = "text,label\nhot\\, wet,a\nb,c\n"
    assert "--backslash-escapes" in read(table)[0] and read(table, backslash_escapes=True)[0]["text"] == "hot, wet"


def test_a_bare_na_among_quoted_labels():
    table = '"text","label"\n"say ""hi""","EU"\n"b","NA"\n"c",NA\n'
    assert [record["label"] for record in read(table)] == ["EU", "NA", None]
    rows = read_table(Source("in", iter([table.encode()]), "utf-8"), ",", TableOptions(), print)
    assert [row.bare or {} for row in rows] == [{}, {}, {"label": "NA"}]
    for honest in ("text,label\na,EU\nb,NA\n", 'text,label\n"a","EU, UK"\n"b",NA\n'):
        assert read(honest)[-1]["label"] == "NA"


def test_plain_rows_come_in_runs():
    table = written([["text", "label"], *([f'é "{at}"\n\\\0', "a"] for at in range(40_000))]).encode()
    runs = list(read_table_blocks(Source("in", iter([table]), "utf-8"), ",", TableOptions(), print))
    assert len(runs) == 2 and runs[1].lines[-1] == 80_000
    assert json.loads(runs[1].jsonl.splitlines()[-1]) == {"text": 'é "39999"\n\\\0', "label": "a"}


PIECES = [*',,,""\n\n\r \t\\é\u3000\ufeff\x01a1', "\r\n", "text", "Label", "NA", '"a",b\n']


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from(["text,label\n", ",text,label,\r\n", '"text","label"\n"a","b"\n', "text\n", "text,label\r"]),
    st.lists(st.sampled_from(PIECES), max_size=30),
    st.sampled_from([7, 1000]),
    st.booleans(),
)
def test_the_fast_path_reads_what_the_csv_module_reads(header, pieces, piece, no_quotes):
    table = header + "".join(pieces)
    options = TableOptions(delimiter=",", header=1, no_quotes=no_quotes)
    assert outcome(read_table_blocks, table, options, piece) == outcome(read_table, table, options, piece)
