"""What is written is read back, wherever a pipe cuts it."""

import io
import json

from helpers import parse
from hypothesis import given
from hypothesis import strategies as st

from textclf_cli.io.formats.json_input import read_json
from textclf_cli.io.formats.source import Source
from textclf_cli.io.formats.table_input import TableOptions, read_table
from textclf_cli.io.formats.table_output import TableWriter
from textclf_cli.io.formats.values import to_json

CELLS = st.text('ab07é😀 ,;|\t"\r\n\u2028\\').map(lambda text: "x" + text)
TABLES = st.lists(st.fixed_dictionaries({"text": CELLS, "label": CELLS, "note": CELLS}), min_size=1, max_size=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(st.characters(), max_size=20),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)
RECORDS = st.lists(st.dictionaries(st.text(max_size=3), VALUES, max_size=3), max_size=4)
SIZES = st.integers(1, 40)


def arriving(data, size):
    return Source("in", (data[at : at + size] for at in range(0, len(data), size)), "utf-8")


@given(TABLES, st.sampled_from(",;\t"), SIZES)
def test_tables(records, delimiter, size):
    output, notices = io.BytesIO(), []
    writer = TableWriter(output.write, delimiter)
    for record in records:
        writer.write([record])
    writer.finish()
    rows = read_table(arriving(output.getvalue(), size), ",", TableOptions(), notices.append)
    assert [row.record for row in rows] == records and notices == []


@given(RECORDS, st.sampled_from([None, 2]), SIZES)
def test_json_arrays(records, indent, size):
    data = json.dumps(records, indent=indent).encode()
    rows = read_json(arriving(data, size))
    assert parse(b"\n".join(to_json(row.record) for row in rows)) == json.loads(data)
