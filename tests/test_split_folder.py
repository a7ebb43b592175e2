"""Splitting a part further never costs the rows of another part."""

from pathlib import Path

from helpers import textclf, topic_rows


def test_a_piped_part_does_not_replace_the_test_part():
    textclf("split", "--output-dir", "out", stdin=topic_rows(60))
    train, test = Path("out/train.jsonl").read_bytes(), Path("out/test.jsonl").read_bytes()
    assert "rows that the new parts lack" in textclf("split", "--output-dir", "out", stdin=train, status=2).stderr
    textclf("split", "--parts", "train=80,dev=20", "--output-dir", "out", stdin=train)
    assert Path("out/test.jsonl").read_bytes() == test
