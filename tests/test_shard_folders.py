"""`predict --output-dir` on a folder of partitions."""

import os
from pathlib import Path

import pytest
from helpers import parse, textclf, topic_rows, write_jsonl

from textclf_cli import UsageError
from textclf_cli.io.shard_names import shard_names


def make(*paths):
    for seed, path in enumerate(paths):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_jsonl(path, topic_rows(5, seed))


def test_partitions_keep_their_paths_and_a_rerun_does_only_the_new_one(model):
    make("corpus/2026/part-0.jsonl", "corpus/2027/part-0.jsonl")
    arguments = "predict", "-m", model, "--output-dir", "kept", "--stats", "stats.json", "corpus"
    textclf(*arguments)
    make("corpus/2028/part-0.jsonl")
    textclf(*arguments)
    (stats,) = parse(Path("stats.json").read_bytes())
    assert (stats["written"], stats["skipped_files"]) == (15, 2)
    for year in ("2026", "2027", "2028"):
        given, written = (parse(Path(folder, year, "part-0.jsonl").read_bytes()) for folder in ("corpus", "kept"))
        assert [row["text"] for row in written if row["prediction"]] == [row["text"] for row in given]


def test_a_subfolder_may_be_named_as_the_lock_or_a_receipt_is(model):
    names = "lock/x.jsonl", "day", "day.json/part-0"
    make(*(f"in/{name}" for name in names))
    textclf("predict", "-m", model, "--output-dir", "out", "in")
    assert [len(parse(Path("out", name).read_bytes())) for name in names] == [5, 5, 5]


def test_a_folder_stands_for_its_data_files_alone():
    data = ["LICENSE.csv", "_day=1/part-00000", "_misc/x.jsonl", "_rest.jsonl", "a/b/c.jsonl"]
    others = ["_SUCCESS", "_temporary/x.jsonl", "a/.c.jsonl.crc", "README.md", "~$book.xlsx", "out/old.jsonl"]
    make(*(f"in/{name}" for name in data + others))
    os.symlink("..", "in/a/circle")
    assert shard_names(["in"], "in/out") == {f"in/{name}": name for name in data}


@pytest.mark.parametrize(
    ("paths", "output_dir", "message"),
    [
        (["in/a/x.jsonl", "in/b/x.jsonl"], "out", "name the folder that holds them both"),
        (["in", "in/a/x.jsonl"], "out", "the same file twice"),
        (["in"], "in", "also uses"),
    ],
)
def test_no_two_files_share_a_path(paths, output_dir, message):
    make("in/a/x.jsonl", "in/b/x.jsonl")
    with pytest.raises(UsageError, match=message):
        shard_names(paths, output_dir)
