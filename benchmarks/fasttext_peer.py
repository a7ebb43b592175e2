"""Labels each line of a file with a fastText runtime: fasttext_peer.py MODULE MODEL LINES. Writes nothing."""

import sys
from importlib import import_module

module, model_path, lines_path = sys.argv[1:]
model = import_module(module).load_model(model_path)
with open(lines_path, encoding="utf-8", newline="\n") as file:
    while lines := file.readlines(1 << 20):
        model.predict([line[:-1] for line in lines])
