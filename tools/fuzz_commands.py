"""Fuzz targets that run whole commands, so that the training kernels and the writers run too."""

import os
import shutil
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import fuzz_inputs as make
import typer
from fuzz_inputs import linear_models, maybe_compressed, written

from textclf_cli.commands.app import build_app

STAMP = {"name": "word", "keep_case": False, "version": 1, "text": ["text"], "ngrams": 2, "offsets": True}
EARLIER_FIELDS = [
    {"tokenizer": STAMP, "ngrams": [], "offsets": []},
    {"tokenizer": STAMP | {"ids": True, "vocab": "missing.txt"}, "token_ids": []},
    {"prediction": "food", "confidence": 0.5, "guess": "food"},
    {"augmented": {"source": "0123456789abcdef", "methods": ["swap"]}},
    {"picked_as": "uncertain", "audited_label": "sport", "suggested": "food"},
]
NETWORKS = [
    "--arch boe --dim 4",
    "--arch rnn --dim 4 --hidden 4",
    "--arch cnn --dim 4 --filters 2",
    "--arch vdcnn --max-length 32 --k 2 --filters 2 --hidden 4",
]
WORD_LISTS = [
    b'# teams\n- food: soup and cheese,\n"a: b": goals\nsport\ttravel\ntravel\n',
    b'{"food": "soup", "sport": "a goal", "travel": ""}',
    b"food\nsport\ntravel\n<unk>\n",
]
SILENTLY = "-o", os.devnull, "--rejects", os.devnull


def odd_records(chance: Random) -> bytes:
    """Damaged JSONL, in which some records repeat and some have the fields of an earlier run."""
    rows = [make.record(chance) for _ in range(chance.choice([2, 12, 30]))]
    rows += rows[:2] * chance.choice([0, 0, 0, 30])
    rows += [make.altered(chance, rows[0] | chance.choice(EARLIER_FIELDS)), rows[1] | chance.choice(EARLIER_FIELDS)]
    if chance.random() < 0.2:
        rows = [row | {"label": [row["label"]]} for row in rows[:-2]]
    return maybe_compressed(chance, b"".join(make.json_line(chance, row) + b"\n" for row in rows))


def in_any_format(chance: Random, name: str) -> str:
    """Writes odd records to a file, which is usually JSONL."""
    path = written(odd_records(chance), f"{name}.jsonl")
    if suffix := chance.choice([None, None, None, "csv", "parquet", "arrow"]):
        run_command("convert", path, "-o", f"{name}.{suffix}", "--rejects", os.devnull)
    return f"{name}.{suffix or 'jsonl'}"


def commands(chance: Random) -> None:
    model, other = (str(chance.choice(linear_models())) for _ in range(2))
    arch = chance.choice(["linear", "linear", "nb", "maxent", "svm"])
    training = ["--arch", arch, "--tokenizer", chance.choice(["word", "char"])]
    training += chance.choice([[], [], ["--none-label", "travel"], ["--class-weight", "balanced"], ["--id", "id"]])
    earlier = written(odd_records(chance), "earlier")
    name, options = chance.choice(
        [
            *[("train", training)] * 6,
            ("train", ["--numeric", "--label", "id"]),
            ("train", ["--dev", earlier]),
            *[(name, ["-m", model]) for name in ("predict", "explain", "eval", "calibrate", "drift")],
            ("predict", ["-m", model, "--fallback", other, "--top", "2", "--score", "food"]),
            ("explain", ["-m", model, "--html", "page.html"]),
            ("eval", []),
            ("eval", ["-m", model, "--against", other, "--by", "id", "--html", "page.html", "--junit", "gates.xml"]),
            ("calibrate", ["-m", model, "--precision", "0.2", "--assurance", "0.5", "--out-of-scope", earlier]),
            ("drift", ["-m", model, "--baseline", earlier]),
            ("audit", ["--test", earlier]),
            ("pick", ["-n", "3", "--label", "b", *chance.choice([["--random"], ["--encoder", "none", "-m", model]])]),
            ("split", chance.choice([[], ["--hash"], ["--group", "label"]])),
            ("tokenize", ["--offsets", "--counts", "--ngrams", "3"]),
            ("augment", ["--dropout", "0.3", "--dropout-with", "random", "--balance"]),
            ("vectors train", ["--min-count", "1", "--dim", "3", "--epochs", "1"]),
        ]
    )
    writes_records = name in ("predict", "audit", "pick", "split", "tokenize", "augment")
    output = chance.choice([os.devnull, "output.csv", "output.parquet"]) if writes_records else os.devnull
    run_command(name, *options, in_any_format(chance, "input"), "-o", output, "--rejects", os.devnull)


def networks(chance: Random) -> None:
    """Trains a tiny network, uses it, and trains it again from a damaged checkpoint."""
    records, checkpoint = written(odd_records(chance)), Path("run.ckpt")
    checkpoint.unlink(missing_ok=True)
    training = [*chance.choice(NETWORKS).split(), "--epochs", "1", "--jobs", "1", "--checkpoint", checkpoint.name]
    training += [records, "--rejects", os.devnull, "-o", "network.tclf"]
    run_command("train", *training)
    trained = Path("network.tclf").read_bytes()
    run_command("inspect", "network.tclf")
    run_command(chance.choice(["predict", "explain", "vectors embed"]), "-m", "network.tclf", records, *SILENTLY)
    checkpoint.write_bytes(make.damaged(chance, checkpoint.read_bytes()))
    run_command("train", *training)
    assert Path("network.tclf").read_bytes() == trained, "a damaged checkpoint changed the model"
    run_command(chance.choice(["vectors nearest", "vectors plot"]), "-m", "network.tclf", "soup", "goal", "the")


def folders(chance: Random) -> None:
    """Runs a command with `--output-dir` again after one of its files or receipts has been damaged."""
    shutil.rmtree("out", ignore_errors=True)
    name, *options = chance.choice([["split"], ["predict", "-m", str(chance.choice(linear_models()))]])
    arguments = [*options, in_any_format(chance, "shard"), "--output-dir", "out", "--rejects", os.devnull]
    run_command(name, *arguments)
    outputs = {path: path.read_bytes() for path in Path("out").glob("[!.]*")}
    victim = chance.choice(sorted([*outputs, *Path("out/.textclf").glob("*.json")]))
    victim.write_bytes(make.damaged(chance, victim.read_bytes()))
    run_command(name, *arguments)
    assert {path: path.read_bytes() for path in outputs} == outputs, "the rerun is wrong"


def side_files(chance: Random) -> None:
    """Damaged label names, stop words and vocabularies, and a folder of classes."""
    words, records = written(maybe_compressed(chance, chance.choice(WORD_LISTS)), "words"), written(odd_records(chance))
    for label in ("food", "sport"):
        os.makedirs(f"classes/{label}", exist_ok=True)
        written(make.damaged(chance, make.text(chance).encode(errors="replace")), f"classes/{label}/text.txt")
    name, *options = chance.choice(
        [
            ["split", "--label-names", words, records],
            ["train", "--stop-words", words, records],
            ["tokenize", "--vocab", words, records],
            ["convert", "classes"],
        ]
    )
    run_command(name, *options, *SILENTLY)


@cache
def parser(name: str) -> Any:
    return typer.main.get_command(build_app([name], completion=False))


def run_command(name: str, *arguments: str) -> None:
    """In this process, with standard output thrown away."""
    stdout = os.dup(1)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        parser(name).main([*name.split(), *arguments], standalone_mode=False)
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
