"""The main choices of model on the same sets, and `--arch auto` beside fastText's autotune."""

import json
import random
import time
from pathlib import Path
from statistics import mean

import matplotlib.pyplot as plt
from common import TEXTCLF, heading, read, row, run, write
from encoders import SETS, trained
from scale import measured

import textclf_cli

PLOT = Path(__file__).parent.parent / "docs" / "choosing.svg"
BUDGET = 60
TIMED_SECONDS = 0.5
CHOICES = "linear", "encoder --freeze", "encoder", "nb", "boe", "cnn"


def _measure(work, name, choice):
    path, summary = trained(work, name, *choice.split())
    model, test = textclf_cli.load(path), read(work.plain(name, "test"))
    score, texts = 100 * textclf_cli.evaluate(model, test)["accuracy"], [record["text"] for record in test]
    started, rows = time.perf_counter(), 0
    while time.perf_counter() < started + TIMED_SECONDS:
        rows += len(model.predict(texts))
    return score, (time.perf_counter() - started) / rows, summary["bytes"] / 1e6


def architectures(work):
    heading("Accuracy and speed", "`--arch`", *SETS, "Mean", "Rows a second", "MB")
    points = {}
    for arch in CHOICES:
        scores, row_seconds, sizes = zip(*(_measure(work, name, arch) for name in SETS), strict=True)
        points[arch] = float(f"{1 / mean(row_seconds):.2g}"), mean(scores)
        figures = f"{points[arch][0]:,.0f}", f"{mean(sizes):.1f}"
        row(arch, *(f"{score:.1f}" for score in (*scores, mean(scores))), *figures)
    _plot(points)


def _plot(points):
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "textclf", "font.family": "sans-serif"})
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for arch, point in points.items():
        axes.scatter(*point, color="tab:red" if arch == "linear" else "tab:blue")
        axes.annotate(arch, point, xytext=(6, -3), textcoords="offset points")
    axes.set(xscale="log", xlabel="Rows a second, two cores", ylabel="Mean accuracy on four sets, %")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(x=0.12, y=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PLOT, metadata={"Date": None, "Creator": None})


def _score(model, test):
    report = json.loads(run(TEXTCLF, "eval", "-m", model, test))
    return 100 * report["micro_f1" if report["multi_label"] else "accuracy"]


def auto(work):
    heading(f"`--arch auto --budget {BUDGET}s --encoder none`", "Set", "linear", "auto", "Seconds", "Chosen")
    table, model = [], work.folder / "auto.tclf"
    for name in work.sets:
        options, started = ["--arch", "auto", "--budget", BUDGET, "--encoder", "none", "-o", model], time.perf_counter()
        board = json.loads(run(TEXTCLF, "train", work.plain(name, "train"), *options))["leaderboard"]
        took, test = time.perf_counter() - started, work.plain(name, "test")
        chosen = next(trial for trial in board if trial["chosen"])
        table.append([_score(trained(work, name, "linear")[0], test), _score(model, test)])
        recipe = f"`{chosen['arch']} {chosen['options']}".strip() + "`" + ", augmented" * chosen["augmented"]
        row(name, *(f"{score:.1f}" for score in table[-1]), f"{took:.0f}", recipe)
    row("**mean**", *(f"{mean(column):.2f}" for column in zip(*table, strict=True)), "", "")


def autotune(work):
    """It tunes on a tenth of the training rows. For multi-label data it gets its best cut-off on the test file."""
    heading(f"fastText's autotune for {BUDGET} s, on the 8 sets with the fewest rows", "Set", "Score")
    for name in sorted(work.sets, key=lambda name: len(read(work.plain(name, "train"))))[:8]:
        rows, stem = read(work.plain(name, "train")), work.folder / "autotune"
        random.Random(0).shuffle(rows)
        parts = {"held": rows[: len(rows) // 10], "rest": rows[len(rows) // 10 :]}
        held, rest = (work.for_fasttext(write(work.folder / f"{name}.{k}.jsonl", v), True) for k, v in parts.items())
        several = isinstance(rows[0]["label"], list)
        options = ["-autotune-validation", held, "-autotune-duration", BUDGET, "-thread", 2, "-verbose", 0]
        measured("fasttext", "supervised", "-input", rest, "-output", stem, *options, *["-loss", "ova"] * several)
        scores, test = [], work.for_fasttext(work.plain(name, "test"), True)
        for limits in [(-1, cut / 10) for cut in range(1, 6)] if several else [()]:
            precision, recall = map(float, run("fasttext", "test", f"{stem}.bin", test, *limits).split()[3::2])
            scores.append(200 * precision * recall / (precision + recall))
        row(name, f"{max(scores):.1f}")
