"""`predict --stats` and `--output-dir`."""

import gzip
import os
import random
import time
from pathlib import Path

import pytest
from helpers import jsonl, parse, start, textclf, topic_rows


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def stats():
    return parse(Path("stats").read_bytes())[0]


@pytest.fixture
def shards():
    for number in range(20):
        Path(f"{number}.jsonl.gz").write_bytes(
            gzip.compress(jsonl(topic_rows(1500, seed=number)) + b"oops \xff\n" * (number == 3))
        )
    return [f"{number}.jsonl.gz" for number in range(20)]


def test_stats_account_for_every_line(model):
    lines = b'{"text":"soup"}\n\n{"text":""}\noops\n{"text":"goal"}\n'
    textclf("predict", "-m", model, "--keep", "food", "--rejects", "bad", "--stats", "stats", stdin=lines)
    assert stats() == {
        "read": 4,
        "written": 1,
        "abstained": 1,
        "not_kept": 2,
        "rejected": 1,
        "blank": 1,
        "skipped_files": 0,
    }


def test_a_rerun_skips_only_what_is_the_same(model, tagger, shards):
    def skipped(*options):
        textclf("predict", *shards, "--output-dir", "out", "--rejects", "bad", "--stats", "stats", "-m", *options)
        assert (stats()["written"], len(parse(Path("bad").read_bytes()))) == (30_000, 1)
        return stats()["skipped_files"]

    assert (skipped(model), skipped(model, "-j", 1)) == (0, 20)
    assert gzip.decompress(Path("out", shards[0]).read_bytes()) == textclf("predict", "-m", model, shards[0]).stdout
    Path(shards[0]).write_bytes(Path(shards[1]).read_bytes())
    os.remove(f"out/{shards[6]}")
    assert (skipped(model), skipped(model, "--top", 1), skipped(tagger, "--top", 1)) == (18, 0, 0)
    textclf("predict", "-m", tagger, "--top", 1, *shards, "--output-dir", "out", status=65)


def test_killed_and_overlapping_runs_end_as_an_undisturbed_one(model, shards):
    command, chance = ["predict", "-m", model, *shards, "--rejects", "/dev/null", "--output-dir"], random.Random(0)
    textclf(*command, "calm")
    for finished in sorted(chance.sample(range(19), 6)):
        with start(*command, "rough") as process:
            while not os.path.exists(f"rough/{shards[finished]}") and process.poll() is None:
                time.sleep(0.001)
            time.sleep(chance.random() * 0.005)
            process.kill()
    with start(*command, "rough") as first, start(*command, "rough") as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert contents("rough") == contents("calm")


def test_refusals(model, shards):
    for options in ([], [shards[0], f"./{shards[0]}"], [shards[0], "-o", "x"]):
        textclf("predict", "-m", model, "--output-dir", "out", *options, status=2)
    textclf("predict", "-m", model, "--output-dir", ".", shards[0], status=2)
