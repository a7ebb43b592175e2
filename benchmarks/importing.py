"""Imported fastText models beside fastText's runtimes, on the same model and the same raw text.

Prints agreement, one core's speed, size and memory. Needs `fasttext`, `taskset` and GNU `time`.
"""

import argparse
import json
import random
import subprocess
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import ENVIRONMENT, TEXTCLF, Workspace, heading, read, row, run, seconds
from fasttexts import runtimes

import textclf_cli

TWO_LABELS = ["-dim", 100, "-wordNgrams", 2, "-epoch", 1, "-lr", 1]
SMALL = ["-dim", 10, "-wordNgrams", 2, "-minn", 2, "-maxn", 4, "-bucket", 30_000, "-minCount", 2, "-lr", 1]
SAMPLED = {"langid": 700, "ag_news": 300, "imdb": 100, "zh_waimai": 100}


def line(text):
    return text.replace("\n", " ").encode() + b"\n"


def trained(work, name, stem, settings, rows=None):
    """A fastText model of a set's raw text, and the options that name its files."""
    records = read(work.plain(name, "train"))
    random.Random(0).shuffle(records)
    lines = [line(f"__label__{str(record['label']).replace(' ', '_')} {record['text']}") for record in records[:rows]]
    source = work.made(f"{name}.{rows}.raw.txt", lambda file: file.writelines(lines))
    files = ["-input", source, "-output", work.folder / stem, "-thread", 1, "-verbose", 0]
    work.made(f"{stem}.done", lambda _: run("fasttext", "supervised", *files, *settings))
    return work.folder / f"{stem}.bin", files


def agreement(work, lid):
    heading(
        "Agreement with `fasttext predict-prob`", "Model", "Probabilities", "Largest gap", "Over 0.001", "Other label"
    )
    texts = [
        record["text"]
        for name, count in SAMPLED.items()
        for record in random.Random(0).sample(read(work.plain(name, "test")), count)
    ]
    lines = work.made("agreement.txt", lambda file: file.writelines(map(line, texts)))
    paths = [lid]
    for name in ("ag_news", "langid"):
        for loss in ("softmax", "hs", "ova", "ns"):
            path, files = trained(work, name, f"{name}-{loss}", [*SMALL, "-loss", loss], rows=5000)
            run("fasttext", "quantize", *files, "-cutoff", 2000, "-qnorm")
            paths += [path, path.with_suffix(".ftz")]
    for path in paths:
        model = textclf_cli.import_fasttext(path)
        ours = model.probabilities(texts)
        theirs = printed_probabilities(path, lines, model.labels)
        gaps = np.abs(ours - theirs)
        other_label = theirs[np.arange(len(texts)), ours.argmax(axis=1)] < theirs.max(axis=1)
        row(path.name, f"{gaps.size:,}", f"{gaps.max():.5f}", (gaps > 0.001).sum(), other_label.sum())


def printed_probabilities(path, lines, labels):
    """A row for each line. Under hs, fastText leaves out the labels below 0.00001."""
    rows = []
    for printed in run("fasttext", "predict-prob", path, lines, -1).decode().splitlines():
        found = dict(zip(printed.split()[::2], map(float, printed.split()[1::2]), strict=True))
        rows.append([found.get(f"__label__{label}", 0) for label in labels])
    return np.array(rows)


def peak_megabytes(command):
    timed = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True, env=ENVIRONMENT)
    return round(int(done.stderr.split()[-1]) * 1024 / 1e6)


def race(work, path, name, rows, peers):
    """Whole processes. Ours reads and writes JSONL; the others read plain lines."""
    model = work.folder / f"{path.stem}.tclf"
    importing = peak_megabytes([TEXTCLF, "import", path, "-o", model])
    texts = list(islice(cycle(record["text"] for record in read(work.plain(name, "test"))), rows))
    as_json = (line(json.dumps({"text": text}, ensure_ascii=False)) for text in texts)
    records = work.made(f"{name}.{rows}.raw.jsonl", lambda file: file.writelines(as_json))
    lines = work.made(f"{name}.{rows}.lines.txt", lambda file: file.writelines(map(line, texts)))
    commands = {"textclf": [TEXTCLF, "predict", "-j", 1, "-m", model, records]}
    commands |= runtimes(peers, ["fasttext", "predict-prob", path, lines])
    times = seconds(list(commands.values()), repeats=2, one_core=True)
    heading(f"{path.name} on {rows:,} rows of {name}", "Runtime", "s", "Times textclf's", "File, MB", "Memory, MB")
    for (runtime, command), time in zip(commands.items(), times, strict=True):
        size = (model if runtime == "textclf" else path).stat().st_size
        row(runtime, f"{time:.2f}", f"{time / times[0]:.1f}", f"{size / 1e6:.1f}", peak_megabytes(command))
    print(f"\n`import` took {importing} MB.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME/train.jsonl[.xz] and NAME/test.jsonl[.xz]")
    parser.add_argument("--lid", type=Path, required=True, help="fastText's lid.176.ftz")
    parser.add_argument("--peers", required=True, help="a Python that has fasttext-turbo and fasttext-new")
    parser.add_argument("--only", choices=["agreement", "speed"])
    parser.add_argument("--rows", type=int, default=100_000, help="of imdb; lid.176.ftz gets five times as many")
    parser.add_argument("--work", type=Path, help="keep the derived files (2 GB) in this folder, for the next run")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        folder = arguments.work or Path(temporary)
        folder.mkdir(exist_ok=True)
        work = Workspace(arguments.data, folder)
        if arguments.only != "speed":
            agreement(work, arguments.lid)
        if arguments.only != "agreement":
            race(work, trained(work, "imdb", "imdb", TWO_LABELS)[0], "imdb", arguments.rows, arguments.peers)
            race(work, arguments.lid, "langid", 5 * arguments.rows, arguments.peers)


if __name__ == "__main__":
    main()
