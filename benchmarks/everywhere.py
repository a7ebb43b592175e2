"""Speed over many kinds of input: other scripts, many labels, wide records, the Python API and start-up."""

import json
import random
import re
import statistics
import subprocess
import time
from functools import partial
from itertools import cycle, islice

from common import ENVIRONMENT, TEXTCLF, cleaned, heading, read, row, run, seconds, write
from fasttexts import modules, race
from speed import COLUMNS, compare, models_of, trainers

import textclf_cli

CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопярстувшжыз")  # fmt: skip
OTHER_FIELDS = {f"field{n}": [n * 1.25, f"value {n}", None, {"id": n}][n % 4] for n in range(30)}
# A title, a set, rows to predict, and what is done to each record.
CASES = [
    ("English, short", "ag_news", 1_000_000, None),
    ("English, long", "imdb", 100_000, None),
    ("English, small data with character n-grams", "mr", 1_000_000, None),
    ("Tweets, small data with character n-grams", "tweet_emotion", 1_000_000, None),
    ("English, 30 other fields", "ag_news", 400_000, lambda record: OTHER_FIELDS | record),
    ("English, 150 labels", "clinc150", 400_000, None),
    ("Chinese", "zh_waimai", 1_000_000, None),
    ("Cyrillic", "ag_news", 400_000, lambda record: record | {"text": record["text"].lower().translate(CYRILLIC)}),
    ("205 languages", "langid", 200_000, None),
]
# textclf remembers the character n-grams of unseen words, which a repeated file flatters. These cases' models therefore
# also get text that never repeats: the sentences of film reviews.
UNREPEATED_CASES, UNREPEATED_ROWS = CASES[2:4], 500_000


def _case(work, title, name, rows, change):
    """Both models, and the rows to predict in both formats."""
    stem, paths = title.lower().replace(",", "").replace(" ", "_"), {}
    for part in ("train", "test"):
        records = list(map(change or dict, read(work.plain(name, part))))
        lines = [json.dumps(record, ensure_ascii=False).encode() + b"\n" for record in records]
        count = rows if part == "test" else len(lines)
        paths[part] = work.made(
            f"{stem}.{part}.jsonl", lambda file, x=lines, n=count: file.writelines(islice(cycle(x), n))
        )
    plain = [f"{cleaned(record['text'])}\n".encode() for record in records]
    models = models_of(work, paths["train"])
    return models, paths["test"], work.made(f"{stem}.txt", lambda file: file.writelines(islice(cycle(plain), rows)))


def _sentences(work):
    """Distinct sentences of imdb in random order, in both formats."""

    def write_records(file):
        reviews = (record["text"] for part in ("train", "test") for record in read(work.plain("imdb", part)))
        found = {text for review in reviews for text in re.split(r"(?<=[.!?]) |<br />", review) if len(text) > 20}
        for text in random.Random(0).sample(sorted(found), UNREPEATED_ROWS):
            file.write(json.dumps({"text": text}, ensure_ascii=False).encode() + b"\n")

    def write_lines(file):
        file.writelines(f"{cleaned(record['text'])}\n".encode() for record in read(records))

    records = work.made("sentences.jsonl", write_records)
    return records, work.made("sentences.txt", write_lines)


def predict(work):
    def compare_on(job, models, records, lines):
        commands = [TEXTCLF, "predict", "-m", models[0], records], ["fasttext", "predict-prob", models[1], lines]
        compare(job, *race(work, *commands, repeats=1, one_core=True))

    heading("`predict`, one core each", *COLUMNS)
    for case in CASES:
        models, records, lines = _case(work, *case)
        compare_on(f"{case[0]}, {case[2]:,} rows", models, records, lines)
        if case in UNREPEATED_CASES:
            compare_on(f"The same model, {UNREPEATED_ROWS:,} unrepeated sentences", models, *_sentences(work))


def train(work):
    heading("`train`, against 25 epochs of bigrams", *COLUMNS)
    for name in work.sets:
        path, several = work.plain(name, "train"), isinstance(read(work.plain(name, "test"))[0]["label"], list)
        (ours, theirs), _ = trainers(work, path)
        theirs = [*theirs, "-epoch", 25, "-lr", 0.5, *["-loss", "ova"] * several]
        compare(name, *race(work, ours, theirs, repeats=1))


def _best(function, repeats=3):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def _at_once(model, texts):
    return model.predict(texts)


def _one_by_one(model, texts):
    return [model.predict([text]) for text in texts]


def python(work):
    heading("The Python API", "Job", "textclf, µs a text", "Fastest runtime, µs a text", "Times as fast")
    for title, name, _, change in (CASES[0], CASES[5], CASES[6]):
        (ours, theirs), _, _ = _case(work, title, name, _, change)
        ours, theirs = textclf_cli.load(ours), [module.load_model(theirs) for module in modules(work.peers)]
        texts = random.Random(0).choices([record["text"] for record in read(work.plain(name, "test"))], k=100_000)
        clean = list(map(cleaned, texts))
        for job, (count, ask) in {"a list": (100_000, _at_once), "one text a call": (10_000, _one_by_one)}.items():
            one = _best(partial(ask, ours, texts[:count])) / count * 1e6
            two = min(_best(partial(ask, model, clean[:count])) for model in theirs) / count * 1e6
            row(f"{title}: {job}", f"{one:.1f}", f"{two:.1f}", f"{two / one:.1f}")


def start_up(work):
    (model, _), records, _ = _case(work, *CASES[0])
    one = write(work.folder / "one.jsonl", read(work.plain("ag_news", "test"))[:1])
    completing = "env", "_TEXTCLF_COMPLETE=complete_bash", "COMP_CWORD=1", "COMP_WORDS=textclf pr", TEXTCLF
    commands = {
        "`predict`, one record": [TEXTCLF, "predict", "-m", model, one],
        "`--help`": [TEXTCLF, "--help"],
        "`train --help`": [TEXTCLF, "train", "--help"],
        "Completion": completing,
        "`inspect`": [TEXTCLF, "inspect", model],
        "A usage error": ["sh", "-c", f"exec 2>&1; ! {TEXTCLF} train --wrong"],
    }
    heading("Start-up", "Job", "Milliseconds")
    for title, took in zip(commands, seconds(list(commands.values()), repeats=15), strict=True):
        row(title, f"{1000 * took:.0f}")
    pipes, waits = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}, []
    with (
        subprocess.Popen([TEXTCLF, "predict", "-m", model], env=ENVIRONMENT, **pipes) as process,
        open(records, "rb") as file,
    ):
        for line in islice(file, 2000):
            waits.append(_best(lambda line=line: (process.stdin.write(line), process.stdout.read(1 << 16)), repeats=1))
    row("A coprocess's answer to one line, median", f"{1000 * statistics.median(waits):.2f}")


def commands(work):
    """Those with no peer of their own."""
    (model, _), _, _ = _case(work, *CASES[0])
    sizes, table = {"1": 1, "1,000": 1000, "200,000": 200_000}, work.folder / "table.csv"
    heading("Times as fast as `jq -c .`, one core, AG-News-like rows", "Command", *sizes, "200,000, gzip")
    paths = [work.spliced("ag_news", "test", rows) for rows in sizes.values()]
    paths.append(work.made("commands.jsonl.gz", lambda file: file.write(run("gzip", "-1c", paths[-1]))))
    peers = seconds([["sh", "-c", f"gzip -dcf {path} | jq -c ."] for path in paths], 2, one_core=True)
    jobs = [f"{name} -m {model}" for name in ("predict", "eval", "explain", "drift -q")]
    jobs += [
        "tokenize",
        "augment --dropout 0.1",
        "split --parts a=0.9,b=0.1",
        "convert",
        f"convert --to csv -o {table}",
    ]
    for job in jobs:
        lines = [["sh", "-c", f"{TEXTCLF} {job} {path} 2>&1 || true"] for path in paths]
        ratios = (peer / took for peer, took in zip(peers, seconds(lines, 2, one_core=True), strict=True))
        row(f"`{job.split(' -m ')[0].split(' -o ')[0]}`", *(f"{ratio:.2g}" for ratio in ratios))
