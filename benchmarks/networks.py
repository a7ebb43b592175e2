"""The networks' accuracy and speed, and skip-gram's."""

import json
import random
import sys
from pathlib import Path
from statistics import mean

from common import TEXTCLF, cleaned, heading, read, row, run, seconds
from speed import COLUMNS, compare

SMALL_VDCNN = ["--max-length", 96, "--filters", 32, "--hidden", 256]
RUNS = [
    *(("cnn", name, 3, []) for name in ("trec", "sst2", "mr", "subj")),
    *(("rnn", name, seeds, []) for name, seeds in (("trec", 3), ("sst2", 3), ("ag_news", 1))),
    ("boe", "ag_news", 1, []),
    ("vdcnn", "trec", 1, SMALL_VDCNN),
]


def scored(work, name, train, *options):
    """Test accuracy, and the seconds that training took."""
    model = work.folder / "network.tclf"
    summary = json.loads(run(TEXTCLF, "train", "-q", "-j", 1, train, *options, "-o", model))
    return 100 * json.loads(run(TEXTCLF, "eval", "-j", 1, "-m", model, work.plain(name, "test")))["accuracy"], summary[
        "seconds"
    ]


def accuracy(work):
    heading("Networks from scratch", "`--arch`", "Set", "Seeds", "Mean accuracy", "Training, s")
    for arch, name, seeds, options in RUNS:
        runs = [
            scored(work, name, work.plain(name, "train"), "--arch", arch, *options, "--seed", n) for n in range(seeds)
        ]
        scores, times = zip(*runs, strict=True)
        row(" ".join(map(str, [arch, *options])), name, seeds, f"{mean(scores):.1f}", f"{mean(times):.0f}")


def pretrained(work):
    vectors, few = next(work.data.glob("vectors/*")), work.folder / "few.jsonl"
    few.write_text(
        "".join(json.dumps(r) + "\n" for r in random.Random(0).sample(read(work.plain("ag_news", "train")), 1000))
    )
    heading(f"1,000 rows of ag_news, with {vectors.name}", "`--arch`", "From scratch", "Frozen", "Fine-tuned")
    for arch in ("boe", "cnn", "rnn"):
        modes = [], ["--vectors", vectors, "--freeze"], ["--vectors", vectors]
        row(arch, *(f"{scored(work, 'ag_news', few, '--arch', arch, *mode)[0]:.1f}" for mode in modes))
    rbf, _ = scored(work, "ag_news", few, "--arch", "svm", "--kernel", "rbf", "--vectors", vectors)
    row("svm --kernel rbf", "", f"{rbf:.1f}", "")


def speed(work):
    heading("Networks in fp32, against the same network written plainly", *COLUMNS)
    train, rows = work.plain("ag_news", "train"), work.spliced("ag_news", "test", 100_000)
    ours, theirs = work.folder / "network.tclf", work.folder / "network.pt"
    for arch in ("cnn", "rnn"):
        peer = [sys.executable, Path(__file__).with_name("torch_peer.py"), arch]
        commands = (
            [TEXTCLF, "train", "-q", train, "--arch", arch, "--epochs", 1, "-o", ours],
            [*peer, "train", train, theirs],
        )
        compare(f"{arch}, one epoch of ag_news", "torch", *seconds(commands, repeats=1))
        commands = [TEXTCLF, "predict", "-m", ours, rows], [*peer, "predict", rows, theirs]
        compare(f"{arch}, predicting 100,000 rows", "torch", *seconds(commands, repeats=1))


def skip_gram(work):
    train, plain = work.plain("imdb", "train"), work.folder / "imdb.plain.txt"
    plain.write_text("".join(cleaned(record["text"]) + "\n" for record in read(train)))
    commands = (
        [TEXTCLF, "vectors", "train", train, "-j", 2, "-o", work.folder / "textclf.vec"],
        [
            "fasttext",
            "skipgram",
            "-input",
            plain,
            "-output",
            work.folder / "fastText",
            "-maxn",
            0,
            "-thread",
            2,
            "-verbose",
            0,
        ],
    )
    times = seconds(commands, repeats=1)
    heading("Skip-gram on the imdb texts, with both tools' defaults", "Tool", "Seconds", "Accuracy of frozen `boe`")
    for tool, time in zip(("textclf", "fastText"), times, strict=True):
        score, _ = scored(work, "imdb", train, "--arch", "boe", "--vectors", work.folder / f"{tool}.vec", "--freeze")
        row(tool, f"{time:.1f}", f"{score:.1f}")
