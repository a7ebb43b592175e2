"""Runs the real command, and makes up data whose right answers are known."""

import json
import os
import pty
import random
import subprocess
import sys
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "textclf_cli"]
ENVIRONMENT = {k: v for k, v in os.environ.items() if k not in ("PYTHONUNBUFFERED", "TEXTCLF_MODEL", "NO_COLOR")}

TOPICS = {
    "food": ["bread", "soup", "cheese", "oven", "recipe", "pepper", "dinner", "noodles"],
    "sport": ["goal", "coach", "match", "racket", "league", "referee", "sprint", "stadium"],
    "travel": ["flight", "hotel", "passport", "luggage", "ferry", "airport", "visa", "cruise"],
}
FILLER = ["the", "a", "we", "today", "was", "really", "about", "their", "new", "and", "with", "some"]


def sentence(chance, topics):
    words = [word for topic in topics for word in chance.sample(TOPICS[topic], 2)] + chance.choices(FILLER, k=5)
    chance.shuffle(words)
    return " ".join(words)


def topic_rows(count, seed=0, noise=0.0):
    chance, rows = random.Random(seed), []
    for index in range(count):
        topic = list(TOPICS)[index % 3]
        label = chance.choice(list(TOPICS)) if chance.random() < noise else topic
        rows.append({"text": sentence(chance, [topic]), "label": label})
    return rows


def tagged_rows(count, seed=0):
    chance = random.Random(seed)
    tags = [chance.sample(list(TOPICS), index % 3) for index in range(count)]
    return [{"text": sentence(chance, topics), "label": topics} for topics in tags]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def write_jsonl(path, rows):
    Path(path).write_bytes(jsonl(rows))
    return path


def parse(data):
    return [json.loads(line) for line in data.split(b"\n") if line]


class Result:
    def __init__(self, done):
        self.stdout, self.stderr = done.stdout, done.stderr.decode()

    @property
    def records(self):
        return parse(self.stdout)

    @property
    def record(self):
        (only,) = self.records
        return only

    def column(self, name):
        return [record[name] for record in self.records]


def textclf(*arguments, stdin=b"", status=0, env=None, **options):
    """`stdin` is bytes or records."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=stdin if isinstance(stdin, bytes) else jsonl(stdin),
        capture_output=True,
        env=ENVIRONMENT | (env or {}),
        timeout=240,
        **options,
    )
    assert done.returncode == status, done.stderr.decode()
    assert b"Traceback" not in done.stderr
    return Result(done)


def start(*arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([*COMMAND, *map(str, arguments)], env=ENVIRONMENT, **pipes)


def on_terminal(*arguments, env=None):
    """What the command writes when stdout and stderr are a terminal."""
    return run_on_terminal([*COMMAND, *map(str, arguments)], env)


def with_textclf_on_the_path():
    """The change to the environment that a shell script needs."""
    return {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def run_on_terminal(command, env=None, folder=None):
    """What any program writes when stdout and stderr are a terminal."""
    reader, terminal = pty.openpty()
    environment = ENVIRONMENT | {"TERM": "xterm", "COLUMNS": "80"} | (env or {})
    streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(command, env=environment, cwd=folder, **streams):
        os.close(terminal)
        shown = b""
        try:
            while chunk := os.read(reader, 65536):
                shown += chunk
        except OSError:  # how Linux ends a terminal
            pass
    os.close(reader)
    return shown.decode()


def write_vectors(path):
    """A GloVe file in which each topic's words lie together. Returns its vectors."""
    chance, vectors = random.Random(0), {}
    for axis, words in enumerate([*TOPICS.values(), FILLER]):
        vectors |= {word: [round(2 * (n == axis) + chance.gauss(0, 0.2), 2) for n in range(8)] for word in words}
    Path(path).write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items()))
    return vectors


def write_encoder(folder, kind="bert", layers=1):
    """A tiny encoder, "pretrained" so that each topic's words, and its name, lie together."""
    import tokenizers
    import torch
    import transformers

    groups = [[name, *words] for name, words in TOPICS.items()]
    marks = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
    letters = [prefix + letter for prefix in ("", "##") for letter in "abcdefghijklmnopqrstuvwxyz[]"]
    ids = {piece: id for id, piece in enumerate(dict.fromkeys(chain(marks.values(), *groups, FILLER, letters)))}
    pieces = tokenizers.implementations.BertWordPieceTokenizer(ids)._tokenizer
    transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, **marks).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": layers, "num_attention_heads": 2, "intermediate_size": 32}
    sizes = {"d_model": 32, "num_layers": layers, "num_heads": 2, "d_ff": 32, "d_kv": 16} if kind == "t5" else sizes
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, vocab_size=len(ids), pad_token_id=0, **sizes)
        network = transformers.AutoModel.from_config(config)
        table = network.get_input_embeddings().weight.normal_(std=0.2)
        for axis, words in enumerate(groups):
            table[[ids[word] for word in words], axis] += 2
    network.save_pretrained(folder)
    return folder


def small_variant(name, folder):
    """Training options for an architecture, small enough for tests."""
    write_vectors(folder / "vectors.txt")
    small = {
        "rnn": {"dim": 24, "hidden": 16},
        "cnn": {"dim": 24, "filters": 16},
        "vdcnn": {
            "max_length": 80,
            "k": 2,
            "filters": 8,
            "hidden": 32,
            "learning_rate": 0.004,
            "epochs": 25,
            "shortcuts": True,
        },
    }
    small["rbf"] = {"arch": "svm", "kernel": "rbf", "vectors": folder / "vectors.txt", "landmarks": 50}
    small["encoder"] = {"encoder": write_encoder(folder / "encoder") if name == "encoder" else None}
    return {"arch": name, "jobs": 1} | small.get(name, {})
