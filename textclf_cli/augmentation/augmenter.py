"""Makes the output for a batch of records: each line as it came in, then its copies."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np

from textclf_cli.augmentation.balance import Balance
from textclf_cli.augmentation.copies import Copies, make_copies
from textclf_cli.augmentation.hash_rng import Keys, branch
from textclf_cli.augmentation.methods import Method
from textclf_cli.augmentation.reader import Reader, Sources
from textclf_cli.core.runtime import Notify
from textclf_cli.data.inputs import join_columns, source_hashes
from textclf_cli.data.shingles import wording_hashes
from textclf_cli.data.sources import AUGMENTED, format_source
from textclf_cli.data.stamps import STAMP, Recipe
from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import LineBatch, ObjectBatch
from textclf_cli.io.blocks import Block
from textclf_cli.io.decoding import Record, decode_record, encode_lines
from textclf_cli.io.editing import with_value, without_fields
from textclf_cli.io.field_sets import stamped_fields
from textclf_cli.io.lines_kernel import splice


@dataclass
class Augmenter:
    """Safe to call from several threads, unless a method is serial."""

    reader: Reader
    methods: dict[str, Method]
    copies: int = 1
    originals: bool = True
    balance: Balance | None = None
    seed: int = 0
    too_short: int = 0
    skipped: int = 0
    counting: Lock = field(default_factory=Lock)

    def process(self, batch: LineBatch) -> bytes:
        outputs = self.reader.map(batch, self._outputs)
        return b"\n".join([*batch.good(outputs), b""])

    def report(self, notify: Notify) -> None:
        if self.too_short:
            notify(f"made no copies of {self.too_short:,} records with fewer than two words")
        if self.skipped:
            notify(f"skipped {self.skipped:,} copies in which the methods found nothing new to change")

    def _outputs(self, sources: Sources) -> list[bytes]:
        batch = sources.batch
        hashes, _ = source_hashes(join_columns(sources.columns))
        keys = branch(hashes, self.seed)
        wanted = self.balance.wanted(batch, keys) if self.balance else np.full(batch.size, self.copies)
        wanted[list(batch.faults)] = 0
        copies = make_copies(self.methods, sources.columns, keys, wanted)
        with self.counting:
            self.too_short += copies.too_short
            self.skipped += copies.skipped

        data = bytes(batch.block.data)
        lines = [data[start:end] for start, end, _ in batch.block.spans.tolist()]
        outputs: list[list[bytes]] = [[line] if self.originals else [] for line in lines]
        if copies.rows:
            edited = Block.of(b"\n".join(self._edited(sources, lines, copies)))
            marked = splice(edited.data, edited.spans, encode_lines(self._marks(sources, hashes, copies)))
            for row, line in zip(copies.rows, marked.split(b"\n"), strict=False):
                outputs[row].append(line)
        return [b"\n".join(output) or line for output, line in zip(outputs, lines, strict=True)]

    def _edited(self, sources: Sources, lines: list[bytes], copies: Copies) -> list[bytes]:
        unmarked = {row: without_fields(lines[row], [self.reader.owned]) for row in sources.marks}
        edited = [unmarked.get(row) or lines[row] for row in copies.rows]
        for name, old, new in zip(sources.fields, sources.columns, copies.columns, strict=True):
            # A field that did not change keeps its spelling, and its type if it is a number or null.
            edited = [
                line if text == old[row] else with_value(line, name, value)
                for row, line, text, value in zip(copies.rows, edited, new, _encoded(new), strict=True)
            ]
        return _tokenized_again(edited, sources.recipe, sources.fields) if sources.recipe else edited

    def _marks(self, sources: Sources, hashes: Keys, copies: Copies) -> list[Record]:
        names = {
            used: [name for bit, name in enumerate(self.methods) if used >> bit & 1] for used in set(copies.methods)
        }
        # Without its source, only this can tell a model that it learned from a copy's source.
        wordings = [] if self.originals else wording_hashes(join_columns(sources.columns)).tolist()
        marks: list[Record] = []
        for row, source, used in zip(copies.rows, hashes[copies.rows].tolist(), copies.methods, strict=True):
            mark: Record = {"source": format_source(source), "methods": names[used]}
            if earlier := sources.marks.get(row):
                methods = earlier.get("methods", []) + names[used]
                mark = {"source": earlier["source"], "methods": list(dict.fromkeys(methods))}
            if not self.originals:
                mark |= {"alone": True, "wording": (earlier or {}).get("wording") or format_source(wordings[row])}
            marks.append({AUGMENTED: mark})
        return marks if self.reader.into is None else [{self.reader.into: mark} for mark in marks]


def _encoded(values: list[Any]) -> list[bytes]:
    return encode_lines(values).split(b"\n")[:-1]


def _tokenized_again(lines: list[bytes], recipe: Recipe, text_fields: Sequence[str]) -> list[bytes]:
    """Brings those token fields that a line has into step with its new text."""
    if "tokens" in text_fields:  # the others cannot be made from edited tokens
        return [without_fields(line, set(stamped_fields(recipe.stamp)) - set(text_fields)) for line in lines]
    if (vocab := recipe.stamp.vocab) and not os.path.isfile(vocab):  # the name comes from the data
        raise DataError(
            f"the vocabulary that made token_ids is no longer at {quote(vocab, 200)}; put it back, or tokenize again"
        )
    records = list(map(decode_record, lines))
    results = []
    for line, record, fresh in zip(lines, records, recipe.fields(ObjectBatch(records, 1)), strict=True):
        names = [name for name in fresh if name in record and name != STAMP]
        for name, value in zip(names, _encoded([fresh[name] for name in names]), strict=True):
            line = with_value(line, name, value)
        results.append(line)
    return results
