"""Data, timing and tables for the benchmarks."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from xopen import xopen

TEXTCLF = str(Path(sys.executable).with_name("textclf"))
PEER = [sys.executable, str(Path(__file__).with_name("sklearn_peer.py"))]
# Both would make Python slower than it is for users.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k not in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE")}
PEER_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|\S")


def read(path):
    with open(path, encoding="utf-8", newline="\n") as file:
        return [json.loads(line) for line in file]


def write(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def cleaned(text):
    """As the peers want it: lower case, with punctuation and Chinese characters split off."""
    return " ".join(PEER_TOKEN.findall(text.lower()))


class Workspace:
    """Uncompressed and derived files, made on first use."""

    def __init__(self, data, folder, peers=None):
        self.data, self.folder = data, folder
        self.peers = peers  # a Python that has fasttext-turbo and fasttext-new
        self.sets = sorted({path.parent.name for path in data.glob("*/train.jsonl*")})

    def made(self, name, write):
        path = self.folder / name
        if not path.exists():
            with open(path.with_suffix(".part"), "wb") as file:
                write(file)
            path.with_suffix(".part").rename(path)
        return path

    def plain(self, name, part):
        source = next((self.data / name).glob(f"{part}.jsonl*"))
        return self.made(f"{name}.{part}.jsonl", lambda file: shutil.copyfileobj(xopen(source, "rb"), file))

    def spliced(self, name, part, rows):
        """Distinct rows, each the start of one real text and the end of another with the same label."""

        def write(file):
            real = [(record["text"].split(" "), record["label"]) for record in read(self.plain(name, part))]
            by_label = {label: [words for words, other in real if other == label] for label in {r[1] for r in real}}
            chance, seen = random.Random(0), set()
            while len(seen) < rows:
                first, label = chance.choice(real)
                second, cut = chance.choice(by_label[label]), chance.uniform(0.2, 0.8)
                text = " ".join(first[: int(cut * len(first))] + second[int(cut * len(second)) :])
                if hash(text) not in seen:
                    seen.add(hash(text))
                    file.write(json.dumps({"text": text, "label": label}, ensure_ascii=False).encode() + b"\n")

        return self.made(f"{name}.{part}.{rows}.jsonl", write)

    def for_fasttext(self, path, labelled):
        def write(file):
            for record in read(path):
                names = record["label"] if isinstance(record["label"], list) else [record["label"]]
                label = "".join(f"__label__{str(name).replace(' ', '_')} " for name in names if labelled)
                file.write(f"{label}{cleaned(record['text'])}\n".encode())

        return self.made(f"{path.stem}.{'train' if labelled else 'predict'}.txt", write)


def run(*command, stdin=None):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, env=ENVIRONMENT, input=stdin
    ).stdout


def seconds(commands, repeats=3, one_core=False):
    """The best wall time of each whole process. They take turns, so that noise hits all alike."""
    pin = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if one_core else []
    best = [float("inf")] * len(commands)
    for _ in range(repeats):
        for index, command in enumerate(commands):
            started = time.perf_counter()
            subprocess.run([*pin, *map(str, command)], check=True, stdout=subprocess.DEVNULL, env=ENVIRONMENT)
            best[index] = min(best[index], time.perf_counter() - started)
    return best


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
