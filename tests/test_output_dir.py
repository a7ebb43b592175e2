"""`--output-dir` replaces only its own work on the same input."""

import hashlib
import json
import os
from collections import Counter
from itertools import permutations
from pathlib import Path

import pytest
from helpers import textclf

from textclf_cli.errors import DataError, UsageError
from textclf_cli.io.batch import Reject
from textclf_cli.io.receipts import Receipt, open_folder
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.shards import run_shards


def put(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    return path


def shout(*paths, recipe="one", limit=None, folder="out"):
    """Runs a filter that writes its lines in capitals, and rejects the line `bad`."""

    def process(path, output, rejects, jobs):
        lines = Path(path).read_bytes().split()
        output.write(b" ".join(line.upper() for line in lines if line != b"bad"))
        rejects.take(len(lines), [Reject(path, 1, "bad", line, False) for line in lines if line == b"bad"])
        return Counter(read=len(lines))

    return run_shards(paths, folder, recipe, process, Rejects(len, limit), jobs=1)


def test_the_command_spares_a_file_that_it_did_not_write(model):
    put("out/b", "mine")
    paths = [put(name, '{"text":"soup"}\n') for name in "ab"]
    assert "out/b has no receipt" in textclf("predict", "-m", model, "--output-dir", "out", *paths, status=2).stderr
    assert (Path("out/b").read_text(), Path("out/a").exists()) == ("mine", False)


def test_an_edited_output_is_spared():
    shout(put("a", "x"))
    put("out/a", "corrected")
    with pytest.raises(UsageError, match="has changed since"):
        shout("a")
    assert Path("out/a").read_text() == "corrected"


def test_another_input_of_the_same_name_is_refused():
    shout(put("mon/export", "monday"))
    with pytest.raises(UsageError, match=r"made from .*mon/export, not from tue/export"):
        shout(put("tue/export", "tuesday"))
    assert Path("out/export").read_text() == "MONDAY"
    assert shout(put("moved/export", "monday"))["skipped_files"] == 1
    shout(os.path.abspath(put("mon/export", "monday again")))
    assert Path("out/export").read_text() == "MONDAY AGAIN"


def test_a_receipt_that_names_no_input_goes_by_the_bytes():
    before, after = (hashlib.sha256(text).hexdigest() for text in (b"x", b"X"))
    put("out/a", "X")
    receipt = {"made_from": ["one", before], "output": after, "counts": {"read": 1}, "rejects": []}
    put("out/.textclf/a.json", json.dumps(receipt))
    with pytest.raises(UsageError, match="made from other records"):
        shout(put("a", "y"))
    assert shout(put("a", "x"))["skipped_files"] == 1
    shout(put("a", "y"))
    assert Path("out/a").read_text() == "Y"


@pytest.mark.parametrize("first_run", [True, False])
def test_a_run_that_dies_between_receipt_and_file_resumes(monkeypatch, first_run):
    def replace(draft, target, real=os.replace):
        if Path(target).name == "a":
            raise KeyboardInterrupt
        real(draft, target)

    if not first_run:
        shout(put("a", "old"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", replace)
        shout(put("a", "new"))
    assert (shout("a")["skipped_files"], Path("out/a").read_text()) == (0, "NEW")


@pytest.mark.parametrize("order", list(permutations("abc")))
def test_a_share_of_bad_rows_is_judged_whatever_the_order(order):
    put("a", "bad"), put("b", "bad " + "ok " * 8), put("c", "ok " * 190)  # 2 of 200
    shout(*order, limit="1%")
    assert sorted(os.listdir("out")) == [".textclf", "a", "b", "c"]
    with pytest.raises(DataError, match="2 of 200 rows were bad"):
        shout(*order, limit="0.9%", folder="strict")
    assert sorted(path.name for path in Path("strict").rglob("*")) == [".textclf", "c", "c.json", "lock"]


def test_a_folder_lists_and_removes_only_its_own_files():
    put("out/same", "ours"), put("out/theirs", "mine")
    with open_folder("out") as folder:
        for name in ("new", "same", "theirs"):
            with folder.draft(name) as sink:
                sink.write(b"ours")
        folder.publish("new", Receipt("test"))
        folder.publish("same", Receipt("test"))
        with pytest.raises(UsageError):
            folder.publish("theirs", Receipt("test"))
        with pytest.raises(UsageError):
            folder.remove("theirs")
        folder.remove("new")
        assert list(folder.written()) == ["same"]
    assert (sorted(os.listdir("out")), Path("out/theirs").read_text()) == ([".textclf", "same", "theirs"], "mine")
