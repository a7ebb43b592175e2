"""One very long text: time and memory should grow as its size does."""

import json
import os
import random
import string
import subprocess

from common import ENVIRONMENT, TEXTCLF, heading, read, row, run

MEGABYTES = 5, 50


def long_text(work):
    columns = [f"{measure}, {size} MB" for measure in ("CPU", "Memory") for size in MEGABYTES]
    heading("One long text: user CPU time and peak memory", "Text", "Command", *columns)
    news, model = work.plain("ag_news", "test"), work.folder / "long_text.tclf"
    run(TEXTCLF, "train", "-q", news, "-o", model)
    commands = {
        "predict": ["-m", model],
        "tokenize": [],
        "augment": ["--dropout", 0.1, "--swap", 0.1],
        "explain": ["-m", model],
    }
    words = [word for record in read(news) for word in record["text"].split()]
    kinds = {
        "English": [word + " " for word in words],
        "no spaces": [word for word in words if word.isalpha()],
        "Chinese": [chr(0x4E00 + code) for code in range(3000)],
        "accents only": ["\u0301", "\u0323"],
        "punctuation": [mark for mark in string.punctuation if mark not in '"\\'],
    }
    for kind, pieces in kinds.items():
        paths = [write_text(work.folder / f"long_text.{size}.jsonl", pieces, size) for size in MEGABYTES]
        for name, options in commands.items():
            times, peaks = zip(*(cost(TEXTCLF, name, "-q", *options, path) for path in paths), strict=True)
            row(kind, f"`{name}`", *(f"{time:.1f} s" for time in times), *(f"{peak:,.0f} MB" for peak in peaks))


def write_text(path, pieces, megabytes):
    """A record whose text is random pieces end to end."""
    chance = random.Random(0)
    with open(path, "wb") as file:
        file.write(b'{"text":"')
        while file.tell() < megabytes * 10**6:
            file.write(json.dumps("".join(chance.choices(pieces, k=1000)), ensure_ascii=False)[1:-1].encode())
        file.write(b'"}\n')
    return path


def cost(*command):
    """User CPU seconds, which other work on the machine hardly changes, and peak megabytes."""
    timed = ["time", "--format", "%U %M", *map(str, command), "-o", os.devnull]
    seconds, kilobytes = subprocess.run(timed, check=True, stderr=subprocess.PIPE, env=ENVIRONMENT).stderr.split()[-2:]
    return float(seconds), int(kilobytes) / 1000
