"""Explanations that only ask a model for scores: hiding each word in turn, or revealing them one by one."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.inputs import Inputs
from textclf_cli.explanation.layout import Ints, Layout
from textclf_cli.io.fields import Text
from textclf_cli.models.architecture import Scorer
from textclf_cli.text.tokenizer import UNKNOWN

MOST_PROBES = 500  # for a text; a longer one is probed in runs of words
MOST_CHARACTERS = 20_000_000  # in all probes of a text, and in one call


def runs_of_words(layout: Layout) -> tuple[Ints, Ints]:
    """The first and last word of each run. Few enough that the work stays linear in a text's length."""
    rows = layout.row_of_word
    words, characters = np.diff(layout.row_words), np.diff(layout.part_starts[:: len(layout.fields)])
    sizes = np.ceil(words / np.clip(MOST_CHARACTERS // characters, 8, MOST_PROBES)).astype(np.int64)
    in_step = (np.arange(len(rows)) - layout.row_words[rows]) % sizes[rows] == 0
    firsts = np.flatnonzero(in_step | (np.diff(layout.part_of_word, prepend=-1) != 0))
    return firsts, np.append(firsts[1:], len(rows))[: len(firsts)] - 1


def probe(
    scorer: Scorer, inputs: Inputs, layout: Layout, firsts: Ints, lasts: Ints, hide: bool
) -> Iterator[NDArray[np.float32]]:
    """The scores of each run's text, with the run hidden or else with all after it cut off."""
    texts: list[Text] = []
    rows, size = layout.row_of_word[firsts], 0
    for index, (row, first, last) in enumerate(zip(rows.tolist(), firsts.tolist(), lasts.tolist(), strict=True), 1):
        text, shift = inputs.texts[row], layout.part_starts[row * len(layout.fields)]
        if isinstance(text, str):
            start, end = layout.places[first, 0] - shift, layout.places[last, 1] - shift
            texts.append(text[:start] + UNKNOWN + text[end:] if hide else text[:end])
        else:
            text, start, end = list(filter(None, text)), first - layout.row_words[row], last + 1 - layout.row_words[row]
            texts.append([*text[:start], UNKNOWN, *text[end:]] if hide else text[:end])
        size += len(text) + 500
        if size > MOST_CHARACTERS or index == len(rows):
            yield scorer.scores(Inputs(texts, inputs.take(rows[index - len(texts) : index]).categories)).values
            texts, size = [], 0
