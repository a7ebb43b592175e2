"""The time from a key to the next record in `label`, and `pick` on a million rows.

Usage: python benchmarks/labelling.py DATA [ROWS], where DATA has banking77/{train,test}.jsonl.
"""

import json
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import ENVIRONMENT, TEXTCLF, Workspace, heading, read, row, run, write

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from pseudo_terminal import ENTER, Terminal

KEYS = 60
SECONDS_BETWEEN_KEYS = 0.2  # much faster than anybody reads


def key_latencies(model, records, folder):
    """In milliseconds: from Enter until the last line of the next record's screen has arrived."""
    latencies = []
    with Terminal("label", "-m", model, "-o", folder / f"{model.stem}.gold", records) as terminal:
        terminal.wait_for("Record 1 of")
        for number in range(2, KEYS + 2):
            time.sleep(SECONDS_BETWEEN_KEYS)
            started = time.perf_counter()
            terminal.press(ENTER)
            terminal.wait_for(f"Record {number} of")
            terminal.wait_for("Ctrl-D")
            latencies.append(1000 * (time.perf_counter() - started))
    return latencies


def measure(*arguments):
    """The wall seconds, CPU seconds and peak megabytes of a command."""
    started = time.perf_counter()
    process = subprocess.Popen([TEXTCLF, *map(str, arguments)], stdout=subprocess.DEVNULL, env=ENVIRONMENT)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def write_pool(path, texts, rows):
    """Distinct unlabelled rows, each the start of one real text and the end of another. None is kept in memory."""
    halves = [
        (" ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])) for words in map(str.split, texts)
    ]
    with open(path, "w") as file:
        for number in range(rows):
            shift, first = divmod(number, len(halves))
            text = f"{halves[first][0]} {halves[(first + 97 * shift) % len(halves)][1]}"
            file.write(json.dumps({"id": number, "text": text}) + "\n")
    return path


def main(data, rows, folder):
    space = Workspace(data, folder)
    training = read(space.plain("banking77", "train"))
    tests = [{"text": record["text"]} for record in read(space.plain("banking77", "test"))[::20]]
    records = write(folder / "records.jsonl", tests)
    few = write(folder / "few.jsonl", training[::10])
    kinds = (
        {"linear": [], "encoder": ["--arch", "encoder", "--freeze"]} if find_spec("transformers") else {"linear": []}
    )

    heading("`label`, from a key to the next record (77 labels)", "Model", "Median, ms", "95th percentile", "Worst")
    for name, options in kinds.items():
        run(TEXTCLF, "train", "-q", *options, few, "-o", folder / f"{name}.tclf")
        latencies = key_latencies(folder / f"{name}.tclf", records, folder)
        row(name, *np.percentile(latencies, [50, 95, 100]).round(1))

    pool = write_pool(folder / "pool.jsonl", [record["text"] for record in training], rows)
    model = folder / "linear.tclf"
    heading(f"`pick -n 50` on {rows:,} rows", "Command", "Seconds", "CPU seconds", "Times `predict`", "Peak MB")
    commands = {
        "predict": ["predict", "-m", model],
        "pick -m linear --encoder none": ["pick", "-n", 50, "-m", model, "--encoder", "none"],
        "pick -m linear": ["pick", "-n", 50, "-m", model],
        "pick --encoder none": ["pick", "-n", 50, "--encoder", "none"],
        "pick --random": ["pick", "-n", 50, "--random"],
    }
    results = {title: measure(*command, pool) for title, command in commands.items()}
    for title, (wall, cpu, peak) in results.items():
        row(f"`{title}`", f"{wall:.1f}", f"{cpu:.1f}", f"{wall / results['predict'][0]:.1f}", f"{peak:.0f}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1_000_000, Path(scratch))
