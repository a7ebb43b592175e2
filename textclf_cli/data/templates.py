"""Notices data that is largely a few templates with their slots filled in.

Where slots hold numbers or come from short lists, new traffic repeats the wordings of the training rows. Such a
repeat is as fair a test as any other row, so it must not be taken for a row that the model learned from.
"""

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Mask
from textclf_cli.data.near_duplicates import MOST_WITH_A_WORDING
from textclf_cli.data.shingle_store import NEVER_COMMON, TEXTS_AT_ONCE, Hashes, Shingled, most_sharing

SAMPLE_TEXTS = 1000
TEMPLATE_FRACTION = 0.01  # a shingle that is in more of the texts is part of a template
FIXED_FRACTION = 0.4  # of a text's shingles, which must be such
MOST_FILLED_IN = 12  # of its other shingles; a word that is filled in changes three
TEMPLATED_FRACTION = 0.5  # of the texts


def recurring_wordings(hashes: Hashes, texts: Shingled) -> tuple[Hashes, bool]:
    """The wordings that new traffic will have too, and whether the data is templated. `hashes` are of whole texts.

    They are those that very many texts have and, in templated data, those of a filled template that came twice.
    """
    distinct = np.unique(hashes, return_index=True)[1]  # in order of hash, so any part is a fair sample
    wordings, variants = np.unique(texts.wordings[distinct], return_counts=True)
    frequent = wordings[(wordings != 0) & (variants > most_sharing(len(distinct), MOST_WITH_A_WORDING))]

    sample = texts.take(distinct[:SAMPLE_TEXTS])
    _, shingles = sample.first_shingles()
    kinds, counts = np.unique(shingles, return_counts=True)
    fixed = kinds[counts > max(NEVER_COMMON, TEMPLATE_FRACTION * len(sample.wordings))]
    filled = _fill_templates(sample, fixed) | np.isin(sample.wordings, frequent)
    if filled.sum() <= TEMPLATED_FRACTION * len(filled):
        return frequent, False

    wordings, firsts, rows = np.unique(texts.wordings, return_index=True, return_counts=True)
    repeated = firsts[(rows > 1) & (wordings != 0)]
    found = [frequent]
    for start in range(0, len(repeated), TEXTS_AT_ONCE):
        part = texts.take(repeated[start : start + TEXTS_AT_ONCE])
        found.append(part.wordings[_fill_templates(part, fixed)])
    return np.concatenate(found), True


def _fill_templates(texts: Shingled, fixed: NDArray[np.uint32]) -> Mask:
    """For each text, whether it is `fixed` shingles and only a few words more."""
    owners, shingles = texts.first_shingles()
    shared = np.bincount(owners[np.isin(shingles, fixed)], minlength=len(texts.wordings))
    sizes = texts.ends - texts.starts
    return np.asarray((shared > FIXED_FRACTION * sizes) & (sizes - shared <= MOST_FILLED_IN))
