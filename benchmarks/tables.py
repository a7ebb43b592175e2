"""The speed of tables: Parquet to Parquet beside a script on pyarrow and fastText, and CSV beside JSONL.

Needs `fasttext` and GNU `time`.
"""

import argparse
import csv
import io
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq
from common import TEXTCLF, Workspace, heading, read, row, run, seconds
from fasttexts import PEER_MODULES
from importing import peak_megabytes, trained

PEER = Path(__file__).with_name("tables_peer.py")
SET = "ag_news"
GROUP_ROWS = 100_000
FASTTEXT_SETTINGS = ["-dim", 10, "-wordNgrams", 2, "-epoch", 5, "-lr", 0.25]  # as its authors chose for this set


def other_columns(rows, chance):
    """Thirty columns of six usual kinds."""
    words = pa.array([f"value {number}" for number in range(200)])
    kinds = {
        "count": lambda: pa.array(chance.integers(0, 1000, rows)),
        "id": lambda: pa.array(chance.integers(0, 1 << 60, rows)),
        "share": lambda: pa.array(chance.random(rows)),
        "seen": lambda: pa.array(chance.integers(1 << 50, 1 << 51, rows), pa.timestamp("us")),
        "kind": lambda: words.take(chance.integers(0, len(words), rows)),
        "key": lambda: pa.array(chance.integers(0, 1 << 60, rows)).cast(pa.string()),
    }
    return {f"{name}_{number}": make() for number in range(5) for name, make in kinds.items()}


def as_parquet(work, rows):
    def write(file):
        texts = pyarrow.json.read_json(work.spliced(SET, "test", GROUP_ROWS))["text"]
        chance = np.random.default_rng(0)
        schema = pa.table({"text": texts[:1], **other_columns(1, chance)}).schema
        with pq.ParquetWriter(file, schema) as writer:
            for _ in range(rows // GROUP_ROWS):
                writer.write_table(pa.table({"text": texts, **other_columns(GROUP_ROWS, chance)}))

    return work.made(f"{SET}.{rows}.parquet", write)


def as_csv(work, path):
    def write(file):
        text = io.StringIO()
        csv.writer(text).writerows([["text", "label"], *(record.values() for record in read(path))])
        file.write(text.getvalue().encode())

    return work.made(f"{path.stem}.csv", write)


def linear_model(work):
    path = work.folder / f"{SET}.tclf"
    work.made(f"{SET}.tclf.done", lambda _: run(TEXTCLF, "train", "-q", work.plain(SET, "train"), "-o", path))
    return path


def parquet(work, rows, peers):
    source, output = as_parquet(work, rows), work.folder / "labelled.parquet"
    peer_model, _ = trained(work, SET, f"{SET}-tables", FASTTEXT_SETTINGS)
    ours = [TEXTCLF, "predict", "-m", linear_model(work), "-o", output]
    commands = {"textclf": [*ours, source]}
    commands |= {name: [peers, PEER, module, peer_model, source, output] for name, module in PEER_MODULES.items()}
    times = seconds(list(commands.values()), repeats=2)
    heading(f"Parquet to Parquet, {rows:,} rows of {SET} with 30 other columns", "Program", "s", "Times textclf's")
    for name, time in zip(commands, times, strict=True):
        row(name, f"{time:.2f}", f"{time / times[0]:.1f}")
    heading("Memory", "Row groups", "All rows written, MB", "With `--keep`, MB")
    label = read(work.plain(SET, "test"))[0]["label"]
    for count in (3 * GROUP_ROWS, rows):
        command = [*ours, as_parquet(work, count)]
        row(count // GROUP_ROWS, peak_megabytes(command), peak_megabytes([*command, "--keep", label]))


def against_jsonl(work, rows):
    heading(f"CSV beside JSONL on {SET}", "Command", "JSONL, s", "CSV, s", "Ratio")
    records, training = work.spliced(SET, "test", rows), work.plain(SET, "train")
    predict = [TEXTCLF, "predict", "-m", linear_model(work)]
    to_jsonl, to_csv = ["-o", work.folder / "labelled.jsonl"], ["-o", work.folder / "labelled.csv"]
    train = [TEXTCLF, "train", "-q", "-o", work.folder / "trained.tclf"]
    pairs = {
        f"predict, {rows:,} rows": [[*predict, records], [*predict, as_csv(work, records)]],
        "the same, to a file of that format": [
            [*predict, records, *to_jsonl],
            [*predict, as_csv(work, records), *to_csv],
        ],
        "train": [[*train, training], [*train, as_csv(work, training)]],
    }
    for name, commands in pairs.items():
        on_jsonl, on_csv = seconds(commands, repeats=2)
        row(name, f"{on_jsonl:.2f}", f"{on_csv:.2f}", f"{on_csv / on_jsonl:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME/train.jsonl[.xz] and NAME/test.jsonl[.xz]")
    parser.add_argument("--peers", required=True, help="a Python that has pyarrow, fasttext-turbo and fasttext-new")
    parser.add_argument("--only", choices=["parquet", "csv"])
    parser.add_argument("--rows", type=int, default=1_000_000, help="of Parquet; CSV gets half as many")
    parser.add_argument("--work", type=Path, help="keep the derived files (2 GB) in this folder, for the next run")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        folder = arguments.work or Path(temporary)
        folder.mkdir(exist_ok=True)
        work = Workspace(arguments.data, folder)
        if arguments.only != "csv":
            parquet(work, arguments.rows, arguments.peers)
        if arguments.only != "parquet":
            against_jsonl(work, arguments.rows // 2)


if __name__ == "__main__":
    main()
