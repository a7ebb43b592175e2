"""Makes the output for a batch of records: each as it came in, then its copies."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np

from textclf_cli.augmentation.balance import Balance
from textclf_cli.augmentation.copies import Copies, make_copies
from textclf_cli.augmentation.editors import Editor, editor_for
from textclf_cli.augmentation.hash_rng import Keys, branch
from textclf_cli.augmentation.methods import Method
from textclf_cli.augmentation.reader import Reader, Sources
from textclf_cli.core.runtime import Notify
from textclf_cli.data.inputs import join_columns, source_hashes
from textclf_cli.data.shingles import wording_hashes
from textclf_cli.data.sources import AUGMENTED, format_source
from textclf_cli.data.stamps import STAMP, Recipe
from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import Batch, ObjectBatch, Rows
from textclf_cli.io.decoding import Record
from textclf_cli.io.field_sets import stamped_fields


@dataclass
class Augmenter:
    """Turns batches into output. Several threads may call `process`, unless a method is serial."""

    reader: Reader
    methods: dict[str, Method]
    copies: int = 1
    originals: bool = True
    balance: Balance | None = None
    seed: int = 0
    too_short: int = 0
    skipped: int = 0
    counting: Lock = field(default_factory=Lock)

    def process(self, batch: Batch) -> Rows:
        """The good rows of a batch, each followed by its copies."""
        families = batch.good(self.reader.map(batch, self._families))
        return editor_for(batch).joined([row for family in families for row in family])

    def report(self, notify: Notify) -> None:
        """Says how many copies could not be made."""
        if self.too_short:
            notify(f"made no copies of {self.too_short:,} records with fewer than two words")
        if self.skipped:
            notify(f"skipped {self.skipped:,} copies in which the methods found nothing new to change")

    def _families(self, sources: Sources) -> list[list[Any]]:
        """For each record, the rows to write: itself and its copies. One with no copy is always written."""
        batch = sources.batch
        hashes, _ = source_hashes(join_columns(sources.columns))
        keys = branch(hashes, self.seed)
        wanted = self.balance.wanted(batch, keys) if self.balance else np.full(batch.size, self.copies)
        wanted[list(batch.faults)] = 0
        copies = make_copies(self.methods, sources.columns, keys, wanted)
        with self.counting:
            self.too_short += copies.too_short
            self.skipped += copies.skipped

        editor = editor_for(batch)
        originals = editor.rows(batch)
        families = [[original] if self.originals else [] for original in originals]
        if copies.rows:
            edited = self._edited(editor, sources, originals, copies)
            marked = editor.with_fields(edited, self._marks(sources, hashes, copies))
            for row, copy in zip(copies.rows, marked, strict=True):
                families[row].append(copy)
        return [family or [original] for family, original in zip(families, originals, strict=True)]

    def _edited(self, editor: Editor, sources: Sources, originals: list[Any], copies: Copies) -> list[Any]:
        """For each copy, its record with the new texts, and without the mark of an earlier run."""
        unmarked = {row: editor.without(originals[row], [self.reader.owned]) for row in sources.marks}
        edited = [unmarked.get(row, originals[row]) for row in copies.rows]
        for name, old, new in zip(sources.fields, sources.columns, copies.columns, strict=True):
            # A field that did not change keeps its spelling, and its type if it is a number or null.
            changed = [at for at, row in enumerate(copies.rows) if new[at] != old[row]]
            replaced = editor.with_values([edited[at] for at in changed], name, [new[at] for at in changed])
            for at, copy in zip(changed, replaced, strict=True):
                edited[at] = copy
        if sources.recipe:
            return _tokenized_again(editor, edited, sources.recipe, sources.fields)
        return edited

    def _marks(self, sources: Sources, hashes: Keys, copies: Copies) -> list[Record]:
        """The `augmented` field of each copy: the hash of its source text, and the methods that changed it."""
        names = {
            used: [name for bit, name in enumerate(self.methods) if used >> bit & 1] for used in set(copies.methods)
        }
        # By the hash of its source's wording, `eval` and `drift` recognise a copy of a training text.
        wordings = wording_hashes(join_columns(sources.columns)).tolist()
        marks: list[Record] = []
        for row, source, used in zip(copies.rows, hashes[copies.rows].tolist(), copies.methods, strict=True):
            mark: Record = {"source": format_source(source), "methods": list(names[used])}
            if earlier := sources.marks.get(row):
                methods = earlier.get("methods", []) + names[used]
                mark = {"source": earlier["source"], "methods": list(dict.fromkeys(methods))}
            if not self.originals:
                mark["alone"] = True
            mark["wording"] = (earlier or {}).get("wording") or format_source(wordings[row])
            marks.append({AUGMENTED: mark})
        return marks if self.reader.into is None else [{self.reader.into: mark} for mark in marks]


def _tokenized_again(editor: Editor, rows: list[Any], recipe: Recipe, text_fields: Sequence[str]) -> list[Any]:
    """Brings those token fields that a row has into step with its new text."""
    if "tokens" in text_fields:  # the others cannot be made from edited tokens
        outdated = set(stamped_fields(recipe.stamp)) - set(text_fields)
        return [editor.without(row, outdated) for row in rows]
    if (vocab := recipe.stamp.vocab) and not os.path.isfile(vocab):  # the name comes from the data
        raise DataError(
            f"the vocabulary that made token_ids is no longer at {quote(vocab, 200)}; put it back, or tokenize again"
        )
    records = [editor.record(row) for row in rows]
    results = []
    for row, record, fresh in zip(rows, records, recipe.fields(ObjectBatch(records, 1)), strict=True):
        for name, value in fresh.items():
            if name in record and name != STAMP:
                (row,) = editor.with_values([row], name, [value])
        results.append(row)
    return results
