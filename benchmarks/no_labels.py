"""Starting with no labels: `train --label-names` and `pick` on six sets, whose gold labels stand in for the person.

The pool is the training file without its labels, and the names are the labels as they are spelt. Vectors go to the
product's cache, so only the first run embeds. `--only rounds` is the one timing, and uses a cache of its own.
"""

import argparse
import os
import random
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import ENVIRONMENT, TEXTCLF, Workspace, heading, read, row, run, write

import textclf_cli
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs, all_source_hashes
from textclf_cli.data.label_names import as_words
from textclf_cli.models.registry import DEFAULT_ENCODER
from textclf_cli.semisupervised.embedding import Embedder
from textclf_cli.semisupervised.pool import pool_rows, pool_size

SETS = ["trec", "sst2", "tweet_emotion", "banking77", "ag_news", "clinc150"]
ROUNDS = 5
EMBED = Embedder(DEFAULT_ENCODER, Runtime(os.cpu_count()))


class Task:
    def __init__(self, work, name):
        self.name = name
        self.train, self.test = (
            [{"text": record["text"], "label": record["label"]} for record in read(work.plain(name, part))]
            for part in ("train", "test")
        )
        self.names = sorted({record["label"] for record in self.train})
        sampled = pool_rows(all_source_hashes(texts(self.train)), pool_size(len(self.names)))
        self.sample = [self.train[index] for index in sampled]  # the rows that the product embeds

    def model(self, pool, labelled=(), **options):
        records = [{"text": text} for text in texts(pool)] + list(labelled)
        return textclf_cli.train(records, **{"label_names": self.names, "arch": "encoder"} | options)


def texts(records):
    return [record["text"] for record in records]


def probabilities(model, records):
    """An encoder's are worked out from cached vectors, since it would embed the test file again for every model."""
    if model.header.arch != "encoder":
        return model.probabilities(texts(records))
    return model.header.calibration.probabilities(model.scorer.scores(Inputs(texts(records)), EMBED).values)


def percent_right(labels, best, records):
    return 100 * np.mean([labels[id] == record["label"] for id, record in zip(best, records, strict=True)])


def accuracy(model, records):
    return percent_right(model.labels, probabilities(model, records).argmax(axis=1), records)


def nearest_name(names, records):
    cosines = EMBED(texts(records)) @ EMBED(list(map(as_words, names))).T
    return percent_right(names, cosines.argmax(axis=1), records)


def table(title, tasks, measure):
    """`measure` gives a task's figures by name."""
    figures = [measure(task) for task in tasks]
    heading(title, "", *(task.name for task in tasks), "Mean")
    for name in figures[0]:
        values = [one[name] for one in figures]
        row(name, *(f"{value:.1f}" for value in (*values, np.mean(values))))


def no_labels(task):
    figures = {"Nearest name": nearest_name(task.names, task.test)}
    for arch in ("encoder", "linear"):
        model = task.model(task.train, arch=arch)
        figures[f"`{arch}`"] = accuracy(model, task.test)
        figures[f"`{arch}`, mean confidence"] = 100 * probabilities(model, task.test).max(axis=1).mean()
    return figures


def skewed(records, large, absent, chance):
    """As many rows as there can be, of which half have one label and none another."""
    own = [record for record in records if record["label"] == large]
    others = [record for record in records if record["label"] not in (large, absent)]
    size = min(len(own), len(others))
    return chance.sample(own, size) + chance.sample(others, size)


def uneven(task, seeds):
    """A set of two labels gets a third name, which no text has."""
    figures = Counter()
    for seed in range(seeds):
        chance = random.Random(seed)
        names = task.names if len(task.names) > 2 else [*task.names, "neutral"]
        large, absent = chance.sample(task.names, 2) if names is task.names else (names[seed % 2], names[-1])
        pool = skewed(task.sample, large, absent, chance)
        models = {arch: task.model(pool, label_names=names, arch=arch) for arch in ("encoder", "linear")}
        for which, test in (("like the pool", skewed(task.test, large, absent, chance)), ("whole", task.test)):
            figures[f"Nearest name, test file {which}"] += nearest_name(names, test) / seeds
            for arch, model in models.items():
                figures[f"`{arch}`, test file {which}"] += accuracy(model, test) / seeds
    return figures


def picked(task, seeds):
    budget = max(200, 4 * len(task.names))
    gold = {record["text"]: record["label"] for record in task.train}
    pool = [{"text": text} for text in texts(task.sample)]
    first = task.model(pool)
    figures = Counter()
    for seed in range(seeds):
        model, labelled = first, []
        for done in range(1, ROUNDS + 1):
            picks = textclf_cli.pick(pool, budget * done // ROUNDS - len(labelled), model=model, seed=seed)
            labelled += [record | {"label": gold[record["text"]]} for record in picks]
            model = task.model(pool, labelled, seed=seed)
        figures["Picked, `encoder`"] += accuracy(model, task.test) / seeds
        figures["Its mean confidence"] += 100 * probabilities(model, task.test).max(axis=1).mean() / seeds
        figures["The same labels, `linear`"] += accuracy(task.model(pool, labelled, arch="linear"), task.test) / seeds
        at_random = random.Random(seed).sample(task.sample, 3 * budget)
        alone = task.model([], at_random, freeze=True)
        figures["Three times as many at random, no pool"] += accuracy(alone, task.test) / seeds
    return figures


def ten_a_class(task, seeds):
    figures = Counter()
    for seed in range(seeds):
        shuffled = random.Random(seed).sample(task.sample, len(task.sample))
        labelled = [record for name in task.names for record in [r for r in shuffled if r["label"] == name][:10]]
        figures["`encoder`"] += accuracy(task.model(task.train, labelled, seed=seed), task.test) / seeds
    return figures


def beside_bart(task, rows):
    from transformers import pipeline

    test = random.Random(0).sample(task.test, rows)
    peer = pipeline("zero-shot-classification", model="facebook/bart-large-mnli")
    best = [task.names.index(answer["labels"][0]) for answer in peer(texts(test), task.names)]
    ours = {f"`{arch}`": accuracy(task.model(task.train, arch=arch), test) for arch in ("encoder", "linear")}
    return {"bart-large-mnli": percent_right(task.names, best, test)} | ours


def round_times(task, folder):
    """Seconds for `train` and `pick` as whole processes, from an empty cache and then again with 50 labels."""
    pool = write(folder / "pool.jsonl", [{"text": text} for text in texts(task.sample[:10_000])])
    names, model, labelled = folder / "names.txt", folder / "m.tclf", folder / "gold.jsonl"
    names.write_text("\n".join(task.names))
    gold = {record["text"]: record["label"] for record in task.train}
    with TemporaryDirectory() as cache:
        users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        ENVIRONMENT.setdefault("HF_HOME", os.path.join(users, "huggingface"))
        ENVIRONMENT["XDG_CACHE_HOME"] = cache
        times = []
        for arguments in (["--label-names", names, pool], ["--like", model, pool, labelled]):
            started = time.perf_counter()
            run(TEXTCLF, "train", "-q", *arguments, "-o", model)
            labelled.write_bytes(run(TEXTCLF, "pick", "-m", model, "-n", 50, pool))
            times.append(time.perf_counter() - started)
            write(labelled, [record | {"label": gold[record["text"]]} for record in read(labelled)])
    return {"First round, s": times[0], "Second round, s": times[1], "Second over first, %": 100 * times[1] / times[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME/train.jsonl[.xz] and NAME/test.jsonl[.xz]")
    parser.add_argument("--only", nargs="+", choices=["names", "uneven", "picked", "ten", "bart", "rounds"])
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--bart-rows", type=int, default=1000)
    arguments = parser.parse_args()
    seeds, rows = arguments.seeds, arguments.bart_rows
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        parts = {
            "names": ("No labels", SETS, no_labels),
            "uneven": ("One label has half the pool, and one none", SETS, lambda task: uneven(task, seeds)),
            "picked": ("max(200, 4 a label) labels in five rounds", SETS, lambda task: picked(task, seeds)),
            "ten": (
                "Ten labels a class, and the pool",
                ["banking77", "clinc150"],
                lambda task: ten_a_class(task, seeds),
            ),
            "bart": (f"On {rows:,} test rows", ["ag_news", "tweet_emotion"], lambda task: beside_bart(task, rows)),
            "rounds": ("A round on 10,000 rows", ["banking77", "ag_news"], lambda task: round_times(task, folder)),
        }
        for part in arguments.only or parts:
            title, names, measure = parts[part]
            if tasks := [Task(Workspace(arguments.data, folder), name) for name in names if name in arguments.sets]:
                table(title, tasks, measure)


if __name__ == "__main__":
    main()
