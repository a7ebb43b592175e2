"""Explanations that only ask a model for scores: occlusion of each word in turn, and ever longer prefixes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.inputs import Inputs
from textclf_cli.explanation.layout import Ints, Layout
from textclf_cli.io.fields import Text
from textclf_cli.models.architecture import Scorer
from textclf_cli.text.tokenizer import UNKNOWN

MOST_PROBES = 500  # for a text; a longer one is probed in runs of words
FEWEST_PROBES = 8  # however long the text
MOST_CHARACTERS = 20_000_000  # in all probes of a text, and in one call
PROBE_OVERHEAD = 500  # what one probe's scores count for, in characters


def runs_of_words(layout: Layout) -> tuple[Ints, Ints]:
    """Splits each text into runs of words to probe, and returns the first and last word of each.

    A run is one word, unless the text is so long that the work would grow faster than its length.
    """
    rows = layout.row_of_word
    words = np.diff(layout.row_words)
    characters = np.diff(layout.part_starts[:: len(layout.fields)])
    sizes = np.ceil(words / np.clip(MOST_CHARACTERS // characters, FEWEST_PROBES, MOST_PROBES)).astype(np.int64)
    in_step = (np.arange(len(rows)) - layout.row_words[rows]) % sizes[rows] == 0
    firsts = np.flatnonzero(in_step | (np.diff(layout.part_of_word, prepend=-1) != 0))
    return firsts, np.append(firsts[1:], len(rows))[: len(firsts)] - 1


def probe(
    scorer: Scorer, inputs: Inputs, layout: Layout, firsts: Ints, lasts: Ints, hide: bool
) -> Iterator[NDArray[np.float32]]:
    """Yields the scores of each run's text, a chunk at a time: with the run hidden, or else cut off after it."""
    texts: list[Text] = []
    rows = layout.row_of_word[firsts]
    size = 0
    for index, (row, first, last) in enumerate(zip(rows.tolist(), firsts.tolist(), lasts.tolist(), strict=True), 1):
        text = inputs.texts[row]
        if isinstance(text, str):
            shift = layout.part_starts[row * len(layout.fields)]
            start, end = layout.places[first, 0] - shift, layout.places[last, 1] - shift
            texts.append(text[:start] + UNKNOWN + text[end:] if hide else text[:end])
        else:
            text = [token for token in text if token]
            start, end = first - layout.row_words[row], last + 1 - layout.row_words[row]
            texts.append([*text[:start], UNKNOWN, *text[end:]] if hide else text[:end])
        size += len(text) + PROBE_OVERHEAD
        if size > MOST_CHARACTERS or index == len(rows):
            yield scorer.scores(Inputs(texts, inputs.take(rows[index - len(texts) : index]).categories)).values
            texts, size = [], 0
