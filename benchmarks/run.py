"""Prints the tables of docs/benchmarks.md. Needs `fasttext`, `taskset` and GNU `time`."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import accuracy
import augmentation
import classical
import explaining
import networks
import speed
import tokenizing
import unattended
from common import Workspace

TABLES = {
    "accuracy": accuracy.benchmark,
    "train": speed.train,
    "predict": speed.predict,
    "memory": speed.memory,
    "tokenize": tokenizing.speed,
    "augment": augmentation.speed,
    "leakage": augmentation.leakage,
    "augment-effect": augmentation.effect,
    "classical": classical.benchmark,
    "networks": networks.accuracy,
    "pretrained": networks.pretrained,
    "network-speed": networks.speed,
    "skip-gram": networks.skip_gram,
    "explain": explaining.quality,
    "explain-speed": explaining.speed,
    "unattended": unattended.benchmark,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME/train.jsonl[.xz] and NAME/test.jsonl[.xz]")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--work", type=Path, help="keep the derived files (2 GB) in this folder, for the next run")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        folder = arguments.work or Path(temporary)
        folder.mkdir(exist_ok=True)
        for name in arguments.only:
            TABLES[name](Workspace(arguments.data, folder))


if __name__ == "__main__":
    main()
