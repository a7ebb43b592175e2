"""Millions of rows, and thousands of labels, beside fastText."""

import json
import random
import subprocess
import sys
import time
from collections import defaultdict

from common import ENVIRONMENT, TEXTCLF, cleaned, heading, read, row, run, seconds

MANY_ROWS, MANY_LABELS, MANY_LABELS_ROWS = 3_600_000, 5_000, 500_000


def measured(*command):
    """Seconds, and peak megabytes."""
    started = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *map(str, command)], capture_output=True, check=True, env=ENVIRONMENT)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) * 1024 / 1e6


def _texts_by_label(workspace, name, part):
    texts = defaultdict(list)
    for record in read(workspace.plain(name, part)):
        texts[record["label"]].append(cleaned(record["text"]))
    return texts


def _both_formats(workspace, name, examples):
    """`examples` gives pairs of a label and a cleaned text."""

    def write(file):
        with open(workspace.folder / f"{name}.txt", "w") as for_fasttext:
            for label, text in examples():
                file.write(f'{{"text":{json.dumps(text)},"label":"{label}"}}\n'.encode())
                for_fasttext.write(f"__label__{label} {text}\n")

    return workspace.made(f"{name}.jsonl", write), workspace.folder / f"{name}.txt"


def reviews(workspace, part, rows, sorted_by_label=False):
    """Four runs of 19 words from IMDb reviews with one label, each ending in a made-up word from an endless supply."""

    def examples():
        words = {label: " ".join(texts).split() for label, texts in _texts_by_label(workspace, "imdb", part).items()}
        chance, labels = random.Random(0), sorted(words)
        for index in range(rows):
            label = labels[index * 2 // rows if sorted_by_label else chance.random() < 0.5]
            starts = [int(chance.random() * (len(words[label]) - 19)) for _ in range(4)]
            runs = (
                f"{' '.join(words[label][at : at + 19])} w{int(chance.paretovariate(0.06)) % 10**12:x}" for at in starts
            )
            yield label, " ".join(runs)

    return _both_formats(workspace, f"reviews.{part}.{rows}{'.sorted' * sorted_by_label}", examples)


def intents(workspace, part, rows):
    """A banking77 text and a clinc150 text in one. The label is the pair of their labels."""

    def examples():
        banking, clinc = (_texts_by_label(workspace, name, part) for name in ("banking77", "clinc150"))
        pairs = [(first, second) for second in sorted(clinc) for first in sorted(banking)][:MANY_LABELS]
        chance = random.Random(0)
        for _ in range(rows):
            first, second = chance.choice(pairs)
            yield f"{first}+{second}", f"{chance.choice(banking[first])} {chance.choice(clinc[second])}"

    return _both_formats(workspace, f"intents.{part}.{rows}", examples)


def _ours(workspace, train, test):
    model = workspace.folder / f"{train.stem}.tclf"
    cost = measured(TEXTCLF, "train", train, "-o", model)
    return model, *cost, 100 * json.loads(run(TEXTCLF, "eval", "-m", model, test))["accuracy"]


def _theirs(train, test, *options):
    stem = train.with_suffix("")
    cost = measured("fasttext", "supervised", "-input", train, "-output", stem, "-thread", 2, "-verbose", 0, *options)
    return f"{stem}.bin", *cost, 100 * float(run("fasttext", "test", f"{stem}.bin", test).split()[3])


def _show(title, _, took, peak, accuracy, *more):
    row(title, f"{took:.0f}", f"{peak:,.0f}", f"{accuracy:.1f}", *more)


def many_rows(workspace):
    heading("Many rows", "Run", "Seconds", "Peak MB", "Accuracy")
    test, whole = reviews(workspace, "test", 20_000), reviews(workspace, "train", MANY_ROWS)
    _show("textclf, a tenth", *_ours(workspace, reviews(workspace, "train", MANY_ROWS // 10)[0], test[0]))
    _show("textclf", *_ours(workspace, whole[0], test[0]))
    _show("textclf, sorted by label", *_ours(workspace, reviews(workspace, "train", MANY_ROWS, True)[0], test[0]))
    _show("fastText, bigrams", *_theirs(whole[1], test[1], "-epoch", 5, "-wordNgrams", 2, "-dim", 10, "-bucket", 10**7))


def many_labels(workspace):
    heading("Many labels", "Run", "Seconds", "Peak MB", "Accuracy", "Rows a second, one core")
    train, test = intents(workspace, "train", MANY_LABELS_ROWS), intents(workspace, "test", 20_000)
    ours, theirs = (
        _ours(workspace, train[0], test[0]),
        _theirs(train[1], test[1], "-epoch", 5, "-lr", 0.5, "-dim", 50, "-thread", 1),
    )
    commands = [TEXTCLF, "predict", "-m", ours[0], test[0]], ["fasttext", "predict-prob", theirs[0], test[1]]
    for title, result, took in zip(("textclf", "fastText"), (ours, theirs), seconds(commands, 2, True), strict=True):
        _show(title, *result, f"{20_000 / took:,.0f}")


def torchrun(workspace):
    heading("`--arch boe` on ag_news", "Processes", "Accuracy", "Seconds")
    model, test = workspace.folder / "torchrun.tclf", workspace.plain("ag_news", "test")
    train = "-m", "textclf_cli", "train", workspace.plain("ag_news", "train"), "--arch", "boe", "-j", 1, "-o", model
    two = "-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1"
    for processes, launcher in enumerate([(), two], 1):
        took, _ = measured(sys.executable, *launcher, *train)
        row(processes, f"{100 * json.loads(run(TEXTCLF, 'eval', '-m', model, test))['accuracy']:.1f}", f"{took:.0f}")
