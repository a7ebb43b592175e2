"""The words that a model may show: those too common to give a record away."""

import re
from collections import Counter
from itertools import chain

import numpy as np

from textclf_cli.data.contexts import only_quoted
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.data.sources import LEAST_SOURCES
from textclf_cli.text.vocabulary import by_frequency, encode_vocabulary

SAMPLE_TOKENS = 400_000
MOST_BYTES = 250_000
# A PIN, or part of a card number. Five unlike messages about one card are still about one person.
LONG_NUMBER = re.compile(r"\d(\D*\d){3}")


def common_words(data: LabelledRows, max_size: int | None) -> bytes:
    """Commonest first, one a line. A source counts once: replies and copies can spread a rare word about."""
    originals = np.flatnonzero(data.representatives)
    rows = originals[np.diff(data.sources[originals], prepend=np.uint64(0)) != 0]
    rows = rows[: np.searchsorted(np.cumsum(data.lengths[rows]), SAMPLE_TOKENS) + 1]
    counts: Counter[str] = Counter()
    for start in range(0, len(rows), 256):
        tokens = data.task.tokenizer.tokens(data.inputs.take(rows[start : start + 256]).texts)
        counts.update(chain.from_iterable(map(set, tokens)))
    words = [word for word in by_frequency(counts, LEAST_SOURCES)[1:] if not LONG_NUMBER.search(word)]
    doubtful = [word for word in words if len(word) > 1]
    quoted = only_quoted(doubtful, data.task.tokenizer, data.inputs.take(rows).texts)
    listed = encode_vocabulary([word for word in words if word not in quoted])
    room = min(MOST_BYTES, (max_size or 1 << 60) // 20)
    return listed[: listed.rfind(b"\n", 0, room) + 1]
