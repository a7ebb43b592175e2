"""`tokenize` on one core, beside jq and the sentencepiece library."""

import os
import time

import sentencepiece
from common import TEXTCLF, heading, read, run, seconds
from speed import COLUMNS, compare


def speed(work):
    heading("`tokenize`, one core, 200,000 AG-News-like rows", *COLUMNS)
    path, pieces = work.spliced("ag_news", "test", 200_000), work.folder / "sp.model"
    compare("word", "`jq -c .`", *seconds([[TEXTCLF, "tokenize", path], ["jq", "-c", ".", path]], one_core=True))

    learning = ["--tokenizer", "sentencepiece", "--save-tokenizer", pieces, "-o", os.devnull]
    run(TEXTCLF, "tokenize", work.plain("ag_news", "test"), *learning)
    library, texts = sentencepiece.SentencePieceProcessor(str(pieces)), [record["text"] for record in read(path)]

    def encode():
        started = time.perf_counter()
        for at in range(0, len(texts), 2000):
            library.encode(texts[at : at + 2000], return_type=str, num_threads=1)
        return time.perf_counter() - started

    (ours,) = seconds([[TEXTCLF, "tokenize", "--tokenizer", pieces, path]], one_core=True)
    compare("sentencepiece", "its `encode` alone, in batches", ours, min(encode() for _ in range(3)))
