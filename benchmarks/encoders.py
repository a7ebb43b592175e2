"""Pretrained encoders, and the ways to get speed back: cascades and distillation."""

import json
import random
import sys
from collections import defaultdict
from statistics import mean

from common import TEXTCLF, heading, read, row, run, seconds, write
from speed import COLUMNS, compare

import textclf_cli
from textclf_cli.models.registry import DEFAULT_ENCODER

SETS = "trec", "sst2", "tweet_emotion", "banking77"
ENCODE = """
import json, sys
from sentence_transformers import SentenceTransformer
texts = [json.loads(line)["text"] for line in open(sys.argv[2])]
SentenceTransformer(sys.argv[1], device="cpu").encode(texts)
"""


def trained(work, name, arch, *options):
    """The model and its summary. They are kept, as several tables use them."""
    model = work.folder / f"{name}.{arch}.tclf"
    command = TEXTCLF, "train", "-q", work.plain(name, "train"), "--arch", arch, *options, "-o", model
    return model, json.loads(work.made(f"{name}.{arch}.json", lambda file: file.write(run(*command))).read_text())


def accuracy(records):
    return 100 * mean(record["prediction"] == record["label"] for record in records)


def predicted(*arguments):
    return [json.loads(line) for line in run(TEXTCLF, "predict", *arguments).split(b"\n")[:-1]]


def cascade(work):
    heading("The encoder, and a cascade", "Set", "linear", "encoder", "Its training, s", "Cascade", "Rows sent on, %")
    table = []
    for name in SETS:
        (fast, _), (big, summary) = trained(work, name, "linear"), trained(work, name, "encoder")
        test = work.plain(name, "test")
        alone, both = (
            [predicted("-m", model, test) for model in (fast, big)],
            predicted("-m", fast, "--fallback", big, test),
        )
        sent = 100 * mean(record["answered_by_model"] == str(big) for record in both)
        table.append([*map(accuracy, alone), summary["seconds"], accuracy(both), sent])
        row(name, *(f"{value:.1f}" for value in table[-1]))
    row("**mean**", *(f"{mean(column):.1f}" for column in zip(*table, strict=True)))


def few_examples(work):
    heading("8 examples a class, mean of 5 draws", "Set", "linear", "encoder")
    for name in ("banking77", "ag_news"):
        by_label, test = defaultdict(list), read(work.plain(name, "test"))
        for record in read(work.plain(name, "train")):
            by_label[record["label"]].append(record)
        draws = [[one for rows in by_label.values() for one in random.Random(n).sample(rows, 8)] for n in range(5)]
        models = [[textclf_cli.train(rows, arch=arch) for rows in draws] for arch in ("linear", "encoder")]
        row(name, *(f"{100 * mean(textclf_cli.evaluate(m, test)['accuracy'] for m in five):.1f}" for five in models))


def speed(work):
    heading("An encoder's `predict`", *COLUMNS)
    model = trained(work, "banking77", "encoder")[0]
    for name, rows in (("banking77", 3000), ("ag_news", 2000)):
        path = write(work.folder / "some.jsonl", read(work.plain(name, "test"))[:rows])
        commands = [TEXTCLF, "predict", "-m", model, path], [sys.executable, "-c", ENCODE, DEFAULT_ENCODER, path]
        compare(f"{rows:,} rows of {name}", "sentence-transformers", *seconds(commands, repeats=1))
    heading("The same encoders in float32", "Set", "bfloat16", "float32")
    for name in SETS:
        model, test = textclf_cli.load(trained(work, name, "encoder")[0]), read(work.plain(name, "test"))
        settings = model.header.settings
        scores = [textclf_cli.evaluate(model, test)["accuracy"]]
        settings["precision"] = "fp32"
        model.save(work.folder / "fp32.tclf")
        scores.append(textclf_cli.evaluate(textclf_cli.load(work.folder / "fp32.tclf"), test)["accuracy"])
        row(name, *(f"{100 * score:.1f}" for score in scores))


def distillation(work):
    rows, test = read(work.plain("ag_news", "train")), work.plain("ag_news", "test")
    random.Random(0).shuffle(rows)
    gold = write(work.folder / "gold.jsonl", rows[:200])
    rest = write(work.folder / "unlabelled.jsonl", [{"text": record["text"]} for record in rows[200:]])
    models = {name: work.folder / f"{name}.tclf" for name in ("alone", "teacher", "student")}
    run(TEXTCLF, "train", gold, "-o", models["alone"])
    run(TEXTCLF, "train", gold, "--arch", "encoder", "-o", models["teacher"])
    command = TEXTCLF, "predict", "-m", models["teacher"], "--top", 5, rest
    taught = work.made("taught.jsonl", lambda file: file.write(run(*command)))
    run(TEXTCLF, "train", taught, gold, "--soft-labels", "top", "-o", models["student"])
    heading("ag_news with 200 labelled rows", "Model", "Accuracy", "Calibration error")
    for title, model in zip(("linear", "encoder", "linear, taught by the encoder"), models.values(), strict=True):
        report = json.loads(run(TEXTCLF, "eval", "-m", model, test))
        row(title, f"{100 * report['accuracy']:.1f}", f"{report['ece']:.3f}")
