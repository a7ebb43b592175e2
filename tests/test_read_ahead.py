"""Several compressed files are read at once, and nothing but the speed shows it."""

import bz2
import gzip
import lzma
import os
import tempfile
import threading
from collections import Counter
from pathlib import Path

import pytest
from helpers import jsonl, start, textclf, topic_rows

from textclf_cli.core.threads import ordered_map
from textclf_cli.io import inputs, read_ahead
from textclf_cli.io.batch import FastSchema
from textclf_cli.io.filtering import run_filter
from textclf_cli.io.reading import open_inputs
from textclf_cli.io.rejects import Rejects

PARTS = [jsonl(topic_rows(rows, seed)) for seed, rows in enumerate([8000, 3, 0, 8000, 500, 700])]


@pytest.fixture
def shards():
    packers = [lambda data: lzma.compress(data, preset=0), bz2.compress, gzip.compress] * 2
    packers[4] = bytes
    for number, (part, pack) in enumerate(zip(PARTS, packers, strict=True)):
        Path(str(number)).write_bytes(pack(part))
    return [str(number) for number in range(len(PARTS))]


def test_the_same_bytes_for_any_jobs(model, shards):
    expected = textclf("predict", "-m", model, stdin=b"".join([*PARTS, PARTS[1], *PARTS])).stdout
    for jobs in (1, 2, 7):
        assert textclf("predict", "-m", model, "-j", jobs, *shards, "-", *shards, stdin=PARTS[1]).stdout == expected


def test_errors_come_in_the_order_of_the_files(model, shards):
    Path("3").write_bytes(Path("3").read_bytes()[:-20])
    Path("5").write_bytes(b"\x1f\x8bnot gzip")
    alone, together = (textclf("predict", "-m", model, "-j", jobs, *shards, status=65) for jobs in (1, 7))
    assert together.stderr.startswith("textclf: 3: the compressed data is damaged")
    assert together.stdout == alone.stdout and together.stdout.count(b"\n") >= 8003
    Path("1").write_bytes(bz2.compress(PARTS[1] + b"oops\n"))
    assert textclf("predict", "-m", model, "-j", 7, *shards, status=65).stderr.startswith("textclf: 1:4: ")


def test_a_pipe_among_files_streams_and_is_opened_in_its_turn(model, shards):
    os.mkfifo("fifo")
    with start("predict", "-m", model, "-j", 4, "-", "1", "fifo", "1") as process:
        process.stdin.write(b'{"text":"soup"}\n')
        process.stdin.flush()
        assert b'"food"' in process.stdout.readline()
        with pytest.raises(OSError):  # nobody is reading it yet
            os.open("fifo", os.O_WRONLY | os.O_NONBLOCK)
        process.stdin.close()
        Path("fifo").write_bytes(gzip.compress(PARTS[1]))
        assert process.stdout.read().count(b"\n") == 9
    assert process.returncode == 0


def test_a_pool_reads_as_many_files_at_once_as_it_has_jobs(shards, monkeypatch):
    all_reading = threading.Barrier(3, timeout=60)

    def read(path):
        all_reading.wait()
        yield b'{"n":%s}\n' % path.encode()

    monkeypatch.setattr(inputs, "read_chunks", read)
    batches = inputs.read_files(shards[:3], FastSchema(["n"]), print)
    assert list(ordered_map(lambda batch: batch.column("n"), batches, 3)) == [[0], [1], [2]]


@pytest.mark.parametrize(("disk", "head_start"), [("roomy", 31), ("missing", 11), ("full", 11)])
def test_a_head_start_is_bounded_and_loses_nothing(shards, monkeypatch, disk, head_start):
    monkeypatch.setattr(read_ahead, "MEMORY_A_FILE", 100)
    monkeypatch.setattr(read_ahead, "DISK_A_FILE", 200)
    if disk == "missing":
        monkeypatch.setattr(tempfile, "tempdir", "no such folder")
    if disk == "full":
        if not os.path.exists("/dev/full"):
            pytest.skip("needs /dev/full")
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda buffering: open("/dev/full", "wb", buffering))  # noqa: SIM115
    chunks, taken = [b"%10d" % number for number in range(100)], Counter()

    def read(path):
        for chunk in chunks:
            taken[path] += 1
            yield chunk

    before = set(threading.enumerate())
    files = read_ahead.read_ahead(shards[:4], read, jobs=3)
    first = next(files)
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert taken == {"1": head_start, "2": head_start}
    assert [list(first), *map(list, files)] == [chunks] * 4


@pytest.mark.parametrize("jobs", [1, 2, 7])
@pytest.mark.parametrize("error", [RuntimeError, MemoryError, SystemExit])
def test_a_worker_that_raises_fails_the_run_after_the_rows_before_it(shards, jobs, error):
    def process(batch):
        if batch.block.source == "4":
            raise error
        return bytes(batch.block.data)

    written = []
    with pytest.raises(error):
        run_filter(open_inputs(shards).batches(FastSchema(["text"])), process, written.append, Rejects(), jobs)
    assert b"".join(written) == b"".join(PARTS[:4])


@pytest.mark.parametrize("jobs", [1, 2, 7])
def test_stop_iteration_from_a_worker_is_not_the_end_of_the_data(jobs):
    with pytest.raises(RuntimeError):
        list(ordered_map(lambda items: next(iter(items)), [[1], [], [3]], jobs))
