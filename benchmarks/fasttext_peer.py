"""Runs a Python runtime of fastText with the arguments of the `fasttext` command.

fasttext_peer.py MODULE predict-prob MODEL LINES    (writes nothing)
fasttext_peer.py MODULE supervised -input FILE -output STEM [-SETTING VALUE]...
"""

import json
import sys
from importlib import import_module


def predict(runtime, model_path, lines_path):
    model = runtime.load_model(model_path)
    with open(lines_path, encoding="utf-8", newline="\n") as file:
        while lines := file.readlines(1 << 20):
            model.predict([line[:-1] for line in lines])


def train(runtime, *arguments):
    given = {name.removeprefix("-"): value for name, value in zip(arguments[::2], arguments[1::2], strict=True)}
    source, stem, loss = given.pop("input"), given.pop("output"), given.pop("loss", "softmax")
    numbers = {name: json.loads(value) for name, value in given.items()}
    runtime.train_supervised(input=source, loss=loss, **numbers).save_model(f"{stem}.bin")


module, job, *rest = sys.argv[1:]
{"predict-prob": predict, "supervised": train}[job](import_module(module), *rest)
