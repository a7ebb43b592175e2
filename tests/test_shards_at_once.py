"""`--output-dir` works on several compressed shards at once, and ends as if it had taken them in turn."""

import gzip
import os
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from helpers import jsonl, start, textclf, topic_rows

from textclf_cli.io.rejects import Rejects
from textclf_cli.io.shards import run_shards

ROWS = jsonl(topic_rows(100))


def write_shards(*parts):
    for number, part in enumerate(parts):
        Path(f"{number}.xz").write_bytes(gzip.compress(part, 1))  # the suffix chooses only the output's format
    return [f"{number}.xz" for number in range(len(parts))]


def test_shards_overlap():
    all_working = threading.Barrier(3, timeout=60)

    def process(path, output, rejects, jobs):
        all_working.wait()
        return Counter(read=1)

    assert run_shards(write_shards(*[ROWS] * 3), "out", [], process, Rejects(), jobs=3) == {"read": 3}


@pytest.mark.parametrize(
    ("options", "status", "finished"),
    [
        (["--rejects", "bad"], 0, "0123"),
        (["--rejects", "bad", "--max-rejects", 2], 65, "01"),
        (["--rejects", "bad", "--max-rejects", "0.02%"], 65, "03"),
        ([], 65, "0"),
    ],
)
def test_outputs_rejects_and_errors_are_the_same_for_any_jobs(model, options, status, finished):
    shards = write_shards(ROWS * 100, ROWS + b"one\n", b"{two\n{three\n", ROWS)

    def outcome(jobs):
        result = textclf("predict", "-m", model, "-j", jobs, "--output-dir", jobs, *options, *shards, status=status)
        files = {path.relative_to(jobs): path.read_bytes() for path in Path(jobs).rglob("*") if path.is_file()}
        assert sorted(os.listdir(jobs)) == [".textclf", *(f"{number}.xz" for number in finished)]
        return result.stderr, files, options and Path("bad").read_bytes()

    assert outcome("1") == outcome("4")


def test_a_stopped_run_leaves_no_draft(model):
    with start("predict", "-m", model, "-j", 3, "--output-dir", "out", *write_shards(*[ROWS * 3000] * 4)) as process:
        while not Path("out/.textclf/lock").exists() and process.poll() is None:
            time.sleep(0.005)
        time.sleep(0.1)  # for the drafts to be opened; they have no names to wait for
        process.terminate()
        assert process.wait() == 143
    assert [path.name for path in Path("out").rglob("*")] == [".textclf", "lock"]
