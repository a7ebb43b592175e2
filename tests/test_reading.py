"""Files and dicts go through the same reading loop and filter, and every spill through one file."""

import copy
import json
import os
import threading
from pathlib import Path

import pytest
from helpers import jsonl, topic_rows
from hypothesis import given, settings
from hypothesis import strategies as st

from textclf_cli import DataError, load
from textclf_cli.core.spill import SpillFile
from textclf_cli.core.threads import jobs_here
from textclf_cli.io.batch import OBJECTS_A_BATCH, FastSchema, LineBatch
from textclf_cli.io.blocks import LineBlock
from textclf_cli.io.frames import open_data
from textclf_cli.io.reading import open_inputs, prescan, scan
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import ListWriter
from textclf_cli.operations.predict import PredictOptions, Predictor, predict

SCHEMA = FastSchema(["text"])
ONE_BAD = [{"text": "a"}, {"body": "b"}, {"text": "c"}]


@pytest.fixture(params=["file", "dicts"])
def source_of(request):
    def from_file(rows):
        Path("in").write_bytes(jsonl(rows))
        return open_inputs(["in"])

    return from_file if request.param == "file" else lambda rows: open_data(iter(rows))


def texts(batch):
    return batch.required_columns(["text"], "--text")[0]


def test_a_first_pass_leaves_the_counting_to_the_second(source_of):
    source, kept = source_of(ONE_BAD).rereadable(), []
    rejects = Rejects(kept.append)
    assert list(prescan(source.batches(SCHEMA), texts, rejects)) == [["a", "c"]]
    assert [batch.good(read) for batch, read in scan(source.batches(SCHEMA), texts, rejects, 2)] == [["a", "c"]]
    assert (rejects.rows, rejects.count) == (3, 1)
    assert [json.loads(line)["line"] for line in kept] == [2]


def test_the_loop_applies_the_limit_that_needs_every_row(source_of):
    with pytest.raises(DataError, match="1 of 3 rows were bad"):
        list(scan(source_of(ONE_BAD).batches(SCHEMA), texts, Rejects(len, "10%")))


def test_a_filter_writes_the_rows_before_a_bad_one(source_of, model):
    output = ListWriter()
    with pytest.raises(DataError, match=':2: no field "text"'):
        predict(Predictor(load(model), PredictOptions()), source_of(ONE_BAD), output, Rejects(), jobs=2)
    assert [record["text"] for record in output.records] == ["a"]


@pytest.mark.parametrize("options", [{}, {"into": "ours", "top": 2}, {"keep": ["food"]}, {"min_confidence": 0.99}])
def test_dicts_get_what_lines_get_and_stay_unchanged(model, options):
    earlier = {"text": "soup", "prediction": None, "confidence": None, "abstained": "empty"}
    rows = [*topic_rows(30), earlier, {"text": "soup", "prediction": "mine"}, {"text": ""}, {}]
    before = copy.deepcopy(rows)
    Path("in").write_bytes(jsonl(rows))
    predictor = Predictor(load(model), PredictOptions(**options))
    from_lines, from_dicts = ListWriter(), ListWriter()
    counts = predict(predictor, open_inputs(["in"]), from_lines, Rejects(len), jobs=1)
    assert predict(predictor, open_data(rows), from_dicts, Rejects(len), jobs=1) == counts
    assert json.dumps(from_dicts.records) == json.dumps(from_lines.records)
    assert 0 < counts["written"] == len(from_dicts.records) and rows == before


def test_a_programs_iterator_stays_on_its_thread():
    def cursor():
        for _ in range(2 * OBJECTS_A_BATCH + 1):
            yield {"text": threading.get_ident()}

    read = scan(open_data(cursor()).batches(SCHEMA), texts, Rejects(), jobs=4)
    assert {thread for _, threads in read for thread in threads} == {threading.get_ident()}


def test_a_source_knows_from_its_first_batch_how_many_threads_it_feeds():
    batches = (LineBatch(LineBlock.of(b'{"text":%d}' % jobs_here()), SCHEMA) for _ in range(3))
    assert [read for _, read in scan(batches, texts, Rejects(), jobs=4)] == [[4]] * 3


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.binary()))
def test_a_spill_file_gives_back_each_piece_in_any_order(pieces):
    spill = SpillFile()
    extents = [spill.append(piece) for piece in pieces]
    assert [spill.read(extent) for extent in reversed(extents)] == pieces[::-1]


def test_a_disk_that_fills_within_a_piece_spoils_no_other(monkeypatch):
    spill, real_pwrite = SpillFile(), os.pwrite

    def pwrite(descriptor, data, offset):
        if offset >= 8:
            raise OSError(28, "No space left on device")
        return real_pwrite(descriptor, data[:2], offset)

    monkeypatch.setattr(os, "pwrite", pwrite)
    first = spill.append(b"first")
    with pytest.raises(OSError, match="set TMPDIR"):
        spill.append(b"too long")
    assert [spill.read(first), spill.read(spill.append(b"ok"))] == [b"first", b"ok"]
