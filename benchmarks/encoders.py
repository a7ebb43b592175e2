"""`--arch encoder`: its accuracy, speed, memory and sense of scope, and distillation from it."""

import json
import os
import random
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import mean

from common import TEXTCLF, heading, read, row, run, seconds, write
from scale import measured
from speed import COLUMNS, compare

import textclf_cli
from textclf_cli.core.runtime import Runtime
from textclf_cli.models.encoder.encoder import frozen_encoder
from textclf_cli.models.registry import DEFAULT_ENCODER

SETS = "trec", "sst2", "tweet_emotion", "banking77"
ONNX_PEER = sys.executable, Path(__file__).with_name("onnx_peer.py")
# SetFit may need other versions of transformers, so it can have an environment of its own.
SETFIT_PEER = os.environ.get("SETFIT_PYTHON", sys.executable), Path(__file__).with_name("setfit_peer.py")
SETFIT_ITERATIONS = 20  # as in its paper; its default of all pairs takes many hours on a CPU
DRAWS = {8: 5, 64: 2}  # by rows a label


def trained(work, name, arch, *options):
    """The model and its summary. They are kept, as several tables use them."""
    stem = ".".join(map(str, [name, arch, *options]))
    model = work.folder / f"{stem}.tclf"
    command = TEXTCLF, "train", "-q", work.plain(name, "train"), "--arch", arch, *options, "-o", model
    return model, json.loads(work.made(f"{stem}.json", lambda file: file.write(run(*command))).read_text())


def frozen(work, name, *options):
    return trained(work, name, "encoder", "--freeze", *options)


def evaluated(model, test):
    return json.loads(run(TEXTCLF, "eval", "-m", model, test))


def sample(work, name, part, count):
    rows = read(work.plain(name, part))
    return write(work.folder / f"{name}.{part}.sample.jsonl", random.Random(0).sample(rows, min(count, len(rows))))


def _accuracy(work, title, *options):
    heading(title, "Set", "linear", "encoder", "Calibration error, %", "Rows encoded, %", "Training, s")
    table = []
    for name in SETS:
        test = work.plain(name, "test")
        model, summary = trained(work, name, "encoder", *options)
        linear, joined = evaluated(trained(work, name, "linear")[0], test), evaluated(model, test)
        shares = linear["accuracy"], joined["accuracy"], joined["ece"], summary["encoded_share"]
        table.append([*(100 * share for share in shares), summary["seconds"]])
        row(name, *(f"{value:.1f}" for value in table[-1]))
    row("**mean**", *(f"{mean(column):.1f}" for column in zip(*table, strict=True)))


def fine_tuned_accuracy(work):
    _accuracy(work, "`--arch encoder`")


def frozen_accuracy(work):
    _accuracy(work, "`--arch encoder --freeze`", "--freeze")


def github_issues(work):
    heading("github_issues", "Options", "Macro-F1", "Training, s", "Peak MB")
    model = work.folder / "issues.tclf"
    for options in ("--arch linear", "--arch encoder --freeze", "--arch encoder"):
        took, peak = measured(TEXTCLF, "train", work.plain("github_issues", "train"), *options.split(), "-o", model)
        score = evaluated(model, work.plain("github_issues", "test"))["macro_f1"]
        row(f"`{options}`", f"{100 * score:.1f}", f"{took:.0f}", f"{peak:,.0f}")


def never_worse(work):
    heading("Sets that do not suit the encoder: 1,000 rows to learn, and 1,000 to test", "Set", "linear", "`--freeze`")
    for name in ("ohsumed", "newsgroups20", "imdb", "langid", "zh_waimai"):
        rows, test = (read(sample(work, name, part, 1000)) for part in ("train", "test"))
        models = textclf_cli.train(rows), textclf_cli.train(rows, arch="encoder", freeze=True)
        row(name, *(f"{100 * textclf_cli.evaluate(model, test)['accuracy']:.1f}" for model in models))


def long_texts(work):
    """Which part of a long text to read, judged by a logistic regression on the frozen encoder's vectors."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.preprocessing import StandardScaler

    heading("Cross-validated accuracy on 600 rows", "Set", "Head", "Head and tail", "Mean of up to three windows")
    encoder = frozen_encoder(DEFAULT_ENCODER, Runtime())
    for name in ("github_issues", "imdb"):
        rows = read(sample(work, name, "train", 600))
        windows = [encoder.embed(_windows(encoder, record["text"])) for record in rows]
        heads, means = [each[0] for each in windows], [each.mean(axis=0) for each in windows]
        labels, scores = [record["label"] for record in rows], []
        for vectors in (heads, encoder.embed([record["text"] for record in rows]), means):
            standardised = StandardScaler().fit_transform(vectors)
            scores.append(100 * cross_val_score(LogisticRegression(C=0.01), standardised, labels, cv=10).mean())
        row(name, *(f"{score:.1f}" for score in scores))


def _windows(encoder, text, pieces=250, most=3):
    starts = [start for start, _ in encoder.pieces.tokenizer.encode(text, add_special_tokens=False).offsets[::pieces]]
    return [text[start:end] for start, end in pairwise([0, *starts[1:], len(text)])][:most]


def _few_rows(work, name, count, seed):
    by_label = defaultdict(list)
    for record in read(work.plain(name, "train")):
        by_label[record["label"]].append(record)
    return [one for rows in by_label.values() for one in random.Random(seed).sample(rows, count)]


def few_examples(work):
    heading("8 examples a class, mean of 5 draws", "Set", "linear", "encoder")
    for name in ("banking77", "ag_news"):
        test, draws = read(work.plain(name, "test")), [_few_rows(work, name, 8, seed) for seed in range(5)]
        models = [[textclf_cli.train(rows, arch=arch) for rows in draws] for arch in ("linear", "encoder")]
        row(name, *(f"{100 * mean(textclf_cli.evaluate(m, test)['accuracy'] for m in five):.1f}" for five in models))


def _beside_setfit(work, name, count, seed):
    """Both accuracies and both times on one draw. SetFit's are kept, as they take minutes."""
    rows, model = write(work.folder / "few.jsonl", _few_rows(work, name, count, seed)), work.folder / "few.tclf"
    test = sample(work, name, "test", 1000)
    summary = json.loads(run(TEXTCLF, "train", "-q", rows, "--arch", "encoder", "-o", model))
    command = *SETFIT_PEER, DEFAULT_ENCODER, rows, test, SETFIT_ITERATIONS
    printed = work.made(f"{name}.{count}.{seed}.setfit.txt", lambda file: file.write(run(*command))).read_text()
    theirs, their_seconds = json.loads(printed.splitlines()[-1])
    return 100 * evaluated(model, test)["accuracy"], theirs, summary["seconds"], their_seconds


def setfit(work):
    heading("Beside SetFit, on the same encoder", "Set", "Rows a label", "textclf", "SetFit", "textclf, s", "SetFit, s")
    table = []
    for name in ("trec", "sst2", "tweet_emotion"):
        for count, draws in DRAWS.items():
            results = [_beside_setfit(work, name, count, seed) for seed in range(draws)]
            ours, theirs, our_seconds, their_seconds = zip(*results, strict=True)
            table.append([mean(ours), mean(theirs), our_seconds[0], their_seconds[0]])
            row(name, count, *(f"{value:.1f}" for value in table[-1]))
    row("**mean**", "", *(f"{mean(column):.1f}" for column in zip(*table, strict=True)))


def speed(work):
    """Whole processes on the test files. For the figure without AVX-512, run it on a CPU that has none."""
    heading("`predict` with a fine-tuned encoder", *COLUMNS)
    peer, ratios = work.folder / "onnx-peer", []
    if not (peer / "int8.onnx").exists():
        run(*ONNX_PEER, "export", DEFAULT_ENCODER, peer)
    for name in SETS:
        model, test = trained(work, name, "encoder")[0], work.plain(name, "test")
        commands = [TEXTCLF, "predict", "-m", model, test], [*ONNX_PEER, "embed", peer, test]
        ours, theirs = seconds(commands, repeats=2)
        compare(name, "ONNX Runtime, int8", ours, theirs)
        ratios.append(theirs / ours)
    row("**mean**", "", "", "", f"{mean(ratios):.1f}")


def start_up(work):
    heading("One record, start to exit", "Job", "Seconds")
    model = frozen(work, "trec")[0]
    jobs = {"`import torch`": [sys.executable, "-c", "import torch"]}
    for title, text in (("linear is sure", "How many moons does Mars have ?"), ("the encoder runs", "Saffron")):
        jobs[title] = [TEXTCLF, "predict", "-m", model, write(work.folder / f"{len(jobs)}.jsonl", [{"text": text}])]
    for title, took in zip(jobs, seconds(list(jobs.values())), strict=True):
        row(title, f"{took:.2f}")


def memory(work):
    heading("`predict` on texts of 1 to 300 words, which all reach the encoder", "Rows", "Peak MB")
    model = work.folder / "few.tclf"
    textclf_cli.train(_few_rows(work, "trec", 8, 0), arch="encoder", encode_all=True).save(model)
    words = " ".join(record["text"] for record in read(work.plain("sst2", "train"))).split()
    for count in (150, 1500):
        texts = [{"text": " ".join(words[at : at + 1 + at * 300 // count])} for at in range(count)]
        row(
            f"{count:,}",
            f"{measured(TEXTCLF, 'predict', '-m', model, write(work.folder / 'some.jsonl', texts))[1]:.0f}",
        )


def out_of_scope(work):
    from sklearn.metrics import roc_auc_score

    heading("Confidence on clinc150's out-of-scope rows, with none seen in training", "Model", "AUROC")
    inside, outside = (read(work.plain("clinc150", part)) for part in ("test", "oos"))
    for options in (["linear"], ["encoder", "--freeze"], ["encoder"]):
        answers = textclf_cli.load(trained(work, "clinc150", *options)[0]).predict(inside + outside)
        confidences = [answer["confidence"] or 0 for answer in answers]
        row(f"`{' '.join(options)}`", f"{roc_auc_score([1] * len(inside) + [0] * len(outside), confidences):.3f}")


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
