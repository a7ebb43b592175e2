"""The words that a model may show: those too common to give a record away."""

from collections import Counter
from itertools import chain

import numpy as np

from textclf_cli.models.architecture import TrainingSet
from textclf_cli.text.vocabulary import by_frequency, encode_vocabulary

LEAST_SOURCES = 5
SAMPLE_TOKENS = 400_000
MOST_BYTES = 250_000


def common_words(data: TrainingSet, max_size: int | None) -> bytes:
    """Commonest first, one a line. Copies do not count: augmentation can spread a rare word about."""
    originals = np.flatnonzero(data.originals)
    rows = originals[np.diff(data.sources[originals], prepend=np.uint64(0)) != 0]
    rows = rows[: np.searchsorted(np.cumsum(data.lengths[rows]), SAMPLE_TOKENS) + 1]
    counts: Counter[str] = Counter()
    for start in range(0, len(rows), 256):
        tokens = data.task.tokenizer.tokens(data.inputs.take(rows[start : start + 256]).texts)
        counts.update(chain.from_iterable(map(set, tokens)))
    listed = encode_vocabulary(by_frequency(counts, LEAST_SOURCES)[1:])
    room = min(MOST_BYTES, (max_size or 1 << 60) // 20)
    return listed[: listed.rfind(b"\n", 0, room) + 1]
