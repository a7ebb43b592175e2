from collections import Counter, defaultdict
from pathlib import Path

import pytest
from helpers import jsonl, parse, textclf

from textclf_cli.data.inputs import source_hashes

ROWS = [{"text": f"row {index}", "label": "rare" if index % 10 == 0 else "common"} for index in range(200)]


def sides(records, key):
    found = defaultdict(set)
    for record in records:
        found[key(record)].add(record["split"])
    return found


def test_parts_are_stratified_seeded_and_lossless():
    records = textclf("split", "--parts", "train=70,dev=10,test=20%", stdin=ROWS).records
    assert [{"text": r["text"], "label": r["label"]} for r in records] == ROWS
    assert Counter(r["split"] for r in records if r["label"] == "rare") == {"train": 14, "dev": 2, "test": 4}
    assert Counter(r["split"] for r in records) == {"train": 140, "dev": 20, "test": 40}
    first = textclf("split", stdin=ROWS).column("split")
    assert textclf("split", stdin=ROWS[::-1]).column("split") == first[::-1]
    assert textclf("split", "--seed", 1, stdin=ROWS).column("split") != first


def test_folds_as_files_hold_the_lines_unchanged():
    textclf("split", "--folds", 4, "--output-dir", "out", "--rejects", "bad", stdin=b"oops\n" + jsonl(ROWS))
    files = [Path("out", f"fold{number}.jsonl").read_bytes() for number in (1, 2, 3, 4)]
    assert [Counter(row["label"] for row in parse(data)) for data in files] == [{"common": 45, "rare": 5}] * 4
    assert sorted(b"".join(files).splitlines()) == sorted(jsonl(ROWS).splitlines())
    textclf("split", "out/fold1.jsonl", "--folds", 2, "--output-dir", "out", status=2)
    assert len(list(Path("out").glob("*.jsonl"))) == 4


@pytest.mark.parametrize("mode", [[], ["--hash"]])
@pytest.mark.parametrize("source_text", ["row {}", "another field {}"])
def test_duplicates_and_copies_stay_together(mode, source_text):
    rows = []
    for index, row in enumerate(ROWS):
        mark = {"source": f"{source_hashes([source_text.format(index)])[0][0]:016x}", "methods": []}
        rows += [row | {"n": index}, {"text": f"copy {index}", "label": row["label"], "augmented": mark, "n": index}]
    rows += [{"text": f" ROW  {index}", "n": index} for index in range(200)]
    found = sides(textclf("split", *mode, stdin=rows).records, lambda record: record["n"])
    assert Counter(map(len, found.values())) == {1: 200} and set.union(*found.values()) == {"train", "test"}


def test_groups_tied_by_a_duplicate_stay_together():
    rows = [row | {"user": index // 4} for index, row in enumerate(ROWS)]
    rows += [{"text": f"row {8 * pair}", "label": "common", "user": str(2 * pair + 1)} for pair in range(25)]
    records = textclf("split", "--folds", 5, "--group", "user", stdin=rows).records
    assert {len(folds) for folds in sides(records, lambda record: int(record["user"]) // 2).values()} == {1}
    assert Counter(record["split"] for record in records) == dict.fromkeys(range(1, 6), 45)


def test_by_hash_a_row_keeps_its_side_as_the_file_grows():
    later = textclf("split", "--hash", stdin=[*({"text": f"new {n}"} for n in range(1800)), *ROWS]).column("split")
    assert later[-200:] == textclf("split", "--hash", stdin=ROWS).column("split")
    assert later.count("test") == pytest.approx(400, abs=60)


def test_a_split_column_of_the_users_own_is_not_lost():
    rows = [row | {"split": "mine"} for row in ROWS]
    assert "--into" in textclf("split", stdin=rows, status=65).stderr
    assert set(textclf("split", "--overwrite", stdin=rows).column("split")) == {"train", "test"}


@pytest.mark.parametrize(
    ("options", "status"),
    [(["--parts", "a=0.5,b=0.2"], 2), (["--parts", "../a=0.5,b=0.5"], 2), (["--folds", 5], 65), (["--group", "x"], 65)],
)
def test_refusals(options, status):
    assert textclf("split", *options, stdin=ROWS[:3], status=status).stdout == b""


def test_an_unchanged_record_is_not_taken_for_the_source_of_the_next():
    rows = [one for row in ROWS for one in ({"text": "thanks", "label": "x"}, row)]
    copies = textclf("augment", "--swap", 1, "--no-original", stdin=rows).stdout
    assert set(textclf("split", "--hash", stdin=copies).column("split")[1::2]) == {"train", "test"}
