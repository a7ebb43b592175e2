"""The commands that faults.py runs, and the files that they read."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from random import Random
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
TEXTCLF = [sys.executable, "-m", "textclf_cli"]
TOPICS = {"food": "soup cheese crème oven", "sport": "goal coach match 足球", "travel": "ferry hotel visa airport"}


class Recipe(NamedTuple):
    """A command line whose last argument is the input that faults tamper with, and the output that it is given."""

    arguments: str
    output: str = "-o out"
    seconds: float = 0.1  # roughly how long it works once it has read its input

    @property
    def command(self) -> str:
        return self.arguments.split()[0]


RECIPES = {
    "train": Recipe("train rows.jsonl"),
    "train a network": Recipe("train --arch cnn --dim 8 --filters 4 --epochs 2 --jobs 1 -q rows.jsonl", seconds=4),
    "train with a checkpoint": Recipe(
        "train --arch boe --dim 8 --epochs 12 --patience 12 --jobs 1 --checkpoint run.ckpt -q rows.jsonl", seconds=4
    ),
    "train an encoder": Recipe("train --arch encoder --encoder encoder --freeze --jobs 1 -q rows.jsonl", seconds=8),
    "train from names": Recipe(
        "train --label-names names.txt --label team --labels-as-is --encoder encoder --jobs 1 -q rows.jsonl", seconds=8
    ),
    "train from CSV": Recipe("train rows.csv"),
    "predict": Recipe("predict -m linear.tclf rows.jsonl"),
    "predict to Parquet": Recipe("predict -m linear.tclf rows.parquet", "-o out.parquet", seconds=0.5),
    "predict to a workbook": Recipe("predict -m linear.tclf rows.jsonl", "-o out.xlsx", seconds=0.5),
    "predict to a folder": Recipe("predict -m linear.tclf first.jsonl rows.jsonl", "--output-dir out"),
    "predict Parquet to a folder": Recipe("predict -m linear.tclf first.jsonl rows.parquet", "--output-dir out"),
    "explain": Recipe("explain -m linear.tclf rows.jsonl"),
    "eval": Recipe("eval -q -m linear.tclf rows.jsonl"),
    "eval against": Recipe("eval -q -m other.tclf --against other.tclf --by label rows.jsonl"),
    "calibrate": Recipe("calibrate -q -m other.tclf rows.jsonl"),
    "drift": Recipe("drift -m linear.tclf --effect 3 rows.jsonl"),
    "drift from a baseline": Recipe("drift -m other.tclf --effect 3 --baseline first.jsonl rows.jsonl"),
    "audit": Recipe("audit rows.jsonl"),
    "pick": Recipe("pick -q -n 20 --encoder none --label team -m other.tclf rows.jsonl", seconds=0.5),
    "label": Recipe("label -q -m linear.tclf rows.jsonl", seconds=1),
    "inspect": Recipe("inspect linear.tclf"),
    "import": Recipe("import fasttext.bin"),
    "tokenize": Recipe("tokenize rows.jsonl"),
    "augment": Recipe("augment --dropout 0.2 --balance rows.jsonl"),
    "augment Parquet": Recipe("augment -q --dropout 0.2 rows.parquet", "-o out.parquet", seconds=0.5),
    "convert": Recipe("convert rows.jsonl"),
    "convert to CSV": Recipe("convert --to csv rows.jsonl"),
    "convert to Parquet": Recipe("convert --to parquet rows.jsonl", seconds=0.5),
    "convert to ODS": Recipe("convert --to ods rows.xlsx", seconds=0.5),
    "split": Recipe("split rows.jsonl"),
    "split to a folder": Recipe("split rows.jsonl", "--output-dir out"),
    "split Parquet to a folder": Recipe("split --to parquet rows.parquet", "--output-dir out"),
    "vectors train": Recipe("vectors train --dim 8 --epochs 1 --jobs 1 rows.jsonl"),
    "vectors nearest": Recipe("vectors nearest soup --vectors words.vec"),
    "vectors plot": Recipe("vectors plot soup goal ferry --vectors words.vec"),
    "vectors embed": Recipe("vectors embed --device cpu -m network.tclf rows.jsonl"),
}


def prepare(inputs: Path, recipes: Iterable[Recipe]) -> None:
    """Makes a folder of the files that these recipes read. Those that are slow to make are made only if named."""
    chance = Random(0)
    inputs.mkdir()
    lines = []
    for index in range(600):
        topic, other = chance.choices(list(TOPICS), k=2)
        words = [*chance.choices(TOPICS[topic].split(), k=4), f"word{index}", "the"]
        row = {"text": " ".join(words), "label": topic if index % 20 else other}
        lines.append(json.dumps(row, ensure_ascii=False) + "\n")
    (inputs / "rows.jsonl").write_text("".join(lines), encoding="utf-8")
    (inputs / "first.jsonl").write_text("".join(lines[:50]), encoding="utf-8")
    (inputs / "names.txt").write_text("\n".join(TOPICS))
    words = " ".join(TOPICS.values()).split()
    rows = (f"{word} {chance.gauss():.4f} {chance.gauss():.4f} {chance.gauss():.4f}\n" for word in words)
    (inputs / "words.vec").write_text("".join(rows), encoding="utf-8")
    shutil.copy(ROOT / "tests/saved_models/format2-linear.tclf", inputs / "other.tclf")  # it has not learned these rows
    shutil.copy(ROOT / "tests/saved_models/format1-boe.tclf", inputs / "network.tclf")

    named = {argument for recipe in recipes for argument in recipe.arguments.split()}
    for name in ("linear.tclf", "rows.parquet", "rows.xlsx", "rows.csv"):
        if name in named:
            command = "train" if name.endswith(".tclf") else "convert"
            subprocess.run([*TEXTCLF, command, "rows.jsonl", "-o", name], cwd=inputs, capture_output=True, check=True)
    sys.path.append(str(ROOT / "tests"))
    if "encoder" in named:
        from helpers import write_encoder

        write_encoder(inputs / "encoder")
    if "fasttext.bin" in named:
        from fasttext_files import TinyModel

        TinyModel().write(inputs / "fasttext.bin")
