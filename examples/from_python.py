"""Trains, saves, loads and predicts through the Python API."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import textclf_cli

with Path(__file__).with_name("tickets.jsonl").open() as lines:
    trained = textclf_cli.train(map(json.loads, lines))
print("held-out accuracy:", trained.summary["held_out"]["accuracy"])

with TemporaryDirectory() as folder:
    trained.save(Path(folder, "router.tclf"))
    model = textclf_cli.load(Path(folder, "router.tclf"))

for answer in model.predict(["Please refund the second charge.", "Where is my parcel?"], top=2):
    print(answer)
