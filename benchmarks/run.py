"""Prints the tables of docs/benchmarks.md. Needs `fasttext`, `taskset` and GNU `time`."""

import argparse
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from common import Workspace

# Each is a function of a module beside this one. Only the chosen are imported, as their peers are large.
TABLES = {
    "accuracy": "accuracy.benchmark",
    "cuts": "accuracy.cuts",
    "hundreds-of-labels": "many_labels.benchmark",
    "scores": "scores.speed",
    "train": "speed.train",
    "train-every-set": "everywhere.train",
    "predict": "everywhere.predict",
    "cores": "speed.cores",
    "python": "everywhere.python",
    "start-up": "everywhere.start_up",
    "commands": "everywhere.commands",
    "memory": "speed.memory",
    "many-rows": "scale.many_rows",
    "many-labels": "scale.many_labels",
    "torchrun": "scale.torchrun",
    "long-text": "endurance.long_text",
    "tokenize": "tokenizing.speed",
    "augment": "augmentation.speed",
    "leakage": "augmentation.leakage",
    "augment-effect": "augmentation.effect",
    "classical": "classical.benchmark",
    "networks": "networks.accuracy",
    "pretrained": "networks.pretrained",
    "network-speed": "networks.speed",
    "skip-gram": "networks.skip_gram",
    "encoder": "encoders.fine_tuned_accuracy",
    "encoder-frozen": "encoders.frozen_accuracy",
    "github-issues": "encoders.github_issues",
    "never-worse": "encoders.never_worse",
    "encoder-long-texts": "encoders.long_texts",
    "setfit": "encoders.setfit",
    "encoder-start-up": "encoders.start_up",
    "encoder-memory": "encoders.memory",
    "out-of-scope": "encoders.out_of_scope",
    "few-examples": "encoders.few_examples",
    "encoder-speed": "encoders.speed",
    "distillation": "encoders.distillation",
    "architectures": "choosing.architectures",
    "auto": "choosing.auto",
    "autotune": "choosing.autotune",
    "explain": "explaining.quality",
    "explain-speed": "explaining.speed",
    "unattended": "unattended.benchmark",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME/train.jsonl[.xz] and NAME/test.jsonl[.xz]")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--peers", help="a Python that has fasttext-turbo and fasttext-new, for the tables of speed")
    parser.add_argument("--work", type=Path, help="keep the derived files (12 GB) in this folder, for the next run")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        folder = arguments.work or Path(temporary)
        folder.mkdir(exist_ok=True)
        for name in arguments.only:
            module, function = TABLES[name].split(".")
            getattr(import_module(module), function)(Workspace(arguments.data, folder, arguments.peers))


if __name__ == "__main__":
    main()
