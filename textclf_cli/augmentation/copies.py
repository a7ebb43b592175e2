"""Runs the methods over texts, and draws again where they changed nothing."""

from operator import ne
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.augmentation.hash_rng import Keys, branch
from textclf_cli.augmentation.methods import Method
from textclf_cli.augmentation.words import Indexes, Words
from textclf_cli.core.csr import positions_in_rows
from textclf_cli.core.threads import slices
from textclf_cli.io.fields import Text

CHARACTERS_AT_ONCE = 1 << 20


class Copies(NamedTuple):
    """The copies made of a batch, in the order of their records."""

    rows: list[int]
    columns: list[list[Text]]  # one for each text field
    methods: list[int]  # bit i is set if method i changed the text
    too_short: int  # records
    skipped: int  # copies


def make_copies(methods: dict[str, Method], columns: list[list[Text]], keys: Keys, wanted: Indexes) -> Copies:
    """Makes up to `wanted[i]` copies of record i, given a column of texts for each field and a key for each record.

    A copy that no method changed is drawn again, and in the end skipped.
    """
    sources = [Words(column) for column in columns]
    too_short = (np.sum([words.counts for words in sources], axis=0) < 2) & (wanted > 0)
    wanted = np.where(too_short, 0, wanted)
    variants = max(method.variants for method in methods.values())
    possible = np.minimum(wanted, variants).astype(np.int64)
    rows = np.repeat(np.arange(len(keys)), possible)
    copy_numbers = positions_in_rows(possible)
    keys = branch(keys[rows], copy_numbers)
    lengths = np.sum([words.lengths for words in sources], axis=0)

    results: list[NDArray[np.object_]] = [np.empty(len(rows), object) for _ in columns]
    used = np.zeros(len(rows), np.int64)
    waiting = np.arange(len(rows))
    for draw in range(max(len(method.rates) for method in methods.values())):
        if not len(waiting):
            break
        for part in slices(lengths[rows[waiting]], CHARACTERS_AT_ONCE):
            some = waiting[part]
            for field, (source, result) in enumerate(zip(sources, results, strict=True)):
                own_keys = branch(keys[some], f"{draw} {field}")
                texts, changed_by = _apply(methods, source.take(rows[some]), own_keys, copy_numbers[some], draw)
                result[some] = np.fromiter(texts, object, len(texts))
                used[some] |= changed_by
        waiting = np.flatnonzero(used == 0)
    made = np.flatnonzero(used)
    return Copies(
        rows=rows[made].tolist(),
        columns=[result[made].tolist() for result in results],
        methods=used[made].tolist(),
        too_short=int(too_short.sum()),
        skipped=int(wanted.sum()) - len(made),
    )


def _apply(
    methods: dict[str, Method], source: Words, keys: Keys, copy_numbers: Indexes, draw: int
) -> tuple[list[Text], Indexes]:
    """Applies each method in turn. Returns the texts, and for each a bit mask of the methods that changed it."""
    texts = list(source.texts)
    used = np.zeros(len(texts), np.int64)
    for index, (name, method) in enumerate(methods.items()):
        before = texts
        words = Words(before) if used.any() else source
        texts = method.apply(words, branch(keys, name), copy_numbers, draw)
        if method.serial:  # a model or a command, which may write anything
            texts = _keeping_negations(words, texts)
        used |= _differ(before, texts) << index
    changed = _differ(list(source.texts), texts)  # one method may undo another
    return texts, np.where(changed, used, 0)


def _keeping_negations(before: Words, after: list[Text]) -> list[Text]:
    """Undoes the change to each text that lost or gained a negation."""
    kept = before.negation_counts() == Words(after).negation_counts()
    return [new if same else old for old, new, same in zip(before.texts, after, kept, strict=True)]


def _differ(before: list[Text], after: list[Text]) -> Indexes:
    return np.fromiter(map(ne, before, after), np.int64, len(before))
