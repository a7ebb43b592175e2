"""`augment`: its speed beside nlpaug, whether its copies leak into `train`'s held-out score, and whether they help."""

import json
import random
import shutil
import sys
from pathlib import Path

import numpy as np
from common import TEXTCLF, heading, read, row, run, seconds

import textclf_cli
from textclf_cli.augmentation.wordnet_files import find_wordnet

PEER = [sys.executable, Path(__file__).with_name("nlpaug_peer.py")]
ROWS = 200_000
SEEDS = range(5)
SETS = ("mr", "trec", "banking77", "tweet_emotion")
CHEAP_METHODS = {
    "`--dropout 0.1`": ["--dropout", 0.1],
    "... `--dropout-with random`": ["--dropout", 0.1, "--dropout-with", "random"],
    "... `--dropout-with delete`": ["--dropout", 0.1, "--dropout-with", "delete"],
    **{f"`--{name} 0.1`": [f"--{name}", 0.1] for name in ("synonyms", "insert", "swap", "punctuation")},
}


def nltk_data(work):
    """Debian's WordNet, with the two files that NLTK insists on. SynonymAug uses the content of neither."""
    folder = work.folder / "nltk_data"
    wordnet = shutil.copytree(find_wordnet(print), folder / "corpora" / "wordnet", dirs_exist_ok=True)
    (wordnet / "lexnames").write_text("".join(f"{number:02}\tfile{number}\t0\n" for number in range(45)))
    (wordnet / "index.sense").touch()
    return folder.resolve()


def speed(work):
    """Whole processes. nlpaug's SynonymAug runs without its tagger, which would slow it further."""
    heading("`augment`, one core", "Job", "textclf, s", "nlpaug, s", "textclf, rows/s", "Times as fast")
    one = work.folder / "one-to-augment.jsonl"
    one.write_text('{"text": "Shares rose quickly after the big bank bought a small company."}\n')
    many, peer = work.spliced("ag_news", "train", ROWS), ["env", f"NLTK_DATA={nltk_data(work)}", *PEER]
    for method in ("dropout", "synonyms"):
        for path, rows, job in ((many, ROWS, f"{ROWS:,} AG-News-like rows"), (one, 1, "one record")):
            commands = [TEXTCLF, "augment", "-q", f"--{method}", 0.1, path], [*peer, method, path]
            ours, theirs = seconds(commands, repeats=2, one_core=True)
            rate = f"{rows / ours:,.0f}" if rows > 1 else ""
            row(f"`--{method} 0.1`, {job}", f"{ours:.2f}", f"{theirs:.1f}", rate, f"{theirs / ours:.1f}")


def augmented(records, options, copies, seed):
    lines = "".join(json.dumps(record) + "\n" for record in records).encode()
    output = run(TEXTCLF, "augment", "-q", "-j", 1, *options, "--copies", copies, "--seed", seed, stdin=lines)
    return list(map(json.loads, output.splitlines()))


def scores(records, test, seed):
    """The held-out accuracy that training reports, and the accuracy on the test file."""
    model = textclf_cli.train(records, seed=seed, jobs=1)
    right = [answer["prediction"] == record["label"] for answer, record in zip(model.predict(test), test, strict=True)]
    return 100 * model.summary["held_out"]["accuracy"], 100 * np.mean(right)


def leakage(work):
    heading("Held-out and test accuracy on mr, mean of 5 seeds", "Training rows", "Held out", "Test", "Gap")
    train, test = read(work.plain("mr", "train")), read(work.plain("mr", "test"))
    results = {"No copies": [], "`--copies 8`": [], "The same, with `augmented` removed": []}
    for seed in SEEDS:
        copies = augmented(train, ["--dropout", 0.1, "--synonyms", 0.1], 8, seed)
        unmarked = [{"text": record["text"], "label": record["label"]} for record in copies]
        for found, records in zip(results.values(), (train, copies, unmarked), strict=True):
            found.append(scores(records, test, seed))
    for name, found in results.items():
        held_out, tested = np.mean(found, axis=0)
        row(name, f"{held_out:.1f}", f"{tested:.1f}", f"{held_out - tested:+.1f}")


def effect(work):
    for size, title in ((500, "500 rows"), (None, "All rows")):
        table = np.array([[accuracies(work, name, size, seed) for name in SETS] for seed in SEEDS])
        heading(f"{title}: change in test accuracy with `--copies 4`, ± its standard error", "Method", *SETS)
        row("No copies", *(f"{score:.1f}" for score in table[..., 0].mean(axis=0)))
        for index, method in enumerate(CHEAP_METHODS, 1):
            gains = table[..., index] - table[..., 0]
            errors = gains.std(axis=0, ddof=1) / len(SEEDS) ** 0.5
            row(method, *(f"{gain:+.1f} ± {error:.1f}" for gain, error in zip(gains.mean(axis=0), errors, strict=True)))


def accuracies(work, name, size, seed):
    """With no copies, and then with each method."""
    train, test = read(work.plain(name, "train")), read(work.plain(name, "test"))
    train = random.Random(seed).sample(train, size) if size else train
    sets = [train, *(augmented(train, options, 4, seed) for options in CHEAP_METHODS.values())]
    return [scores(records, test, seed)[1] for records in sets]
