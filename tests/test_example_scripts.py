"""The nightly and weekly scripts take the formats that the commands take."""

from pathlib import Path

from helpers import parse, topic_rows, write_jsonl
from test_promises import script

import textclf_cli


def as_workbook(path, rows):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(textclf_cli.convert(write_jsonl("rows.jsonl", rows), to="xlsx"))
    Path(path).with_name(f"~${Path(path).name}").write_bytes(b"\x05Priya")  # as while Excel has it open


def test_a_week_of_workbooks():
    history = [row | {"Chat #": number} for number, row in enumerate(topic_rows(150))]
    write_jsonl("history.jsonl", history)
    write_jsonl("recent.jsonl", topic_rows(100, 1))
    write_jsonl("gold.jsonl", topic_rows(100, 2))
    textclf_cli.train(history, id="Chat #").save("router.tclf")
    as_workbook("inbox/monday.xlsx", topic_rows(100, 3))
    as_workbook("corrections/week-1.xlsx", history[:4])
    Path("inbox/older").mkdir()  # a folder is not the newest file
    assert script("nightly.sh") + script("weekly.sh") == "" and Path("drift.json").exists()
    assert sum(bool(row["prediction"]) for row in textclf_cli.convert("labelled/monday.xlsx")) == 100
    assert parse(Path("train.json").read_bytes())[0]["superseded"] == 4
