"""Whole processes of `train` and `predict` beside the fastest fastText and scikit-learn, and `predict`'s memory."""

import subprocess

from common import ENVIRONMENT, PEER, TEXTCLF, heading, read, row, run, seconds
from fasttexts import race

FASTTEXT_SETTINGS = ["-dim", 10, "-wordNgrams", 2, "-lr", 0.25, "-epoch", 5, "-thread", 2, "-verbose", 0]
COLUMNS = "Job", "Peer", "textclf, s", "Peer, s", "Times as fast"


def trainers(work, path):
    """Both commands, and the models that they write."""
    stem = work.folder / path.stem
    labels = {str(record["label"]) for record in read(path)}
    ours = [TEXTCLF, "train", "-q", path, "-o", f"{stem}.tclf"]
    theirs = [
        "fasttext",
        "supervised",
        "-input",
        work.for_fasttext(path, True),
        "-output",
        stem,
        *FASTTEXT_SETTINGS,
        *(["-dim", 100, "-bucket", 500_000] if len(labels) > 10 else []),  # ten dimensions cannot tell many apart
    ]
    return (ours, theirs), (f"{stem}.tclf", f"{stem}.bin")


def trained(work, name):
    return models_of(work, work.plain(name, "train"))


def models_of(work, path):
    """Trains textclf's model anew, and fastText's unless the folder has it."""
    (ours, theirs), models = trainers(work, path)
    run(*ours)
    work.made(f"{path.stem}.done", lambda _: run(*theirs))
    return models


def compare(job, peer, ours, theirs):
    row(job, peer, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}")


def train(work):
    heading("`train`", *COLUMNS)
    for name in ("ag_news", "imdb"):
        path = work.plain(name, "train")
        fastest, ours, theirs = race(work, *trainers(work, path)[0])
        compare(name, fastest, ours, theirs)
        compare(name, "scikit-learn", ours, *seconds([[*PEER, path]], repeats=2))
    commands, _ = trainers(work, work.spliced("ag_news", "train", 500_000))
    compare("500,000 AG-News-like rows", *race(work, *commands))


def cores(work):
    """Of the fastText runtimes only fasttext-new uses several cores here, and none reads compressed files."""
    heading("`predict` on all cores", *COLUMNS)
    (model, peer_model), path = trained(work, "ag_news"), work.spliced("ag_news", "test", 1_000_000)
    ours = [TEXTCLF, "predict", "-m", model]
    commands = [*ours, path], ["fasttext", "predict-prob", peer_model, work.for_fasttext(path, False)]
    compare("1,000,000 AG-News-like rows", *race(work, *commands))
    path = work.spliced("ag_news", "test", 100_000)
    for tool in ("zstd", "gzip", "xz", "bzip2"):
        shard = work.made(f"shard.{tool}", lambda file, tool=tool: file.write(run(tool, "-1c", path)))
        compare(
            f"Four {tool} shards of 100,000", "`--jobs 1`", *seconds([[*ours, *[shard] * 4, "-j", n] for n in (2, 1)])
        )


def memory(work):
    heading("Peak memory of `predict`", "Rows, through a pipe", "MB")
    (model, _), path = trained(work, "ag_news"), work.spliced("ag_news", "test", 100_000)
    for copies in (1, 100):
        with subprocess.Popen(["cat", *[path] * copies], stdout=subprocess.PIPE) as source:
            command = ["/usr/bin/time", "-f", "%M", TEXTCLF, "predict", "-m", model, "-o", "/dev/null"]
            done = subprocess.run(command, stdin=source.stdout, capture_output=True, check=True, env=ENVIRONMENT)
        row(f"{copies * 100_000:,}", round(int(done.stderr) * 1024 / 1e6))
