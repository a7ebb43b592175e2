"""Picks the unlabelled records that are most worth labelling, or draws a fair sample of them.

The records are read three times, so that memory holds only a few numbers for each: to survey them all, to fetch the
texts of a shortlist, and to write those that were picked.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import read_inputs, source_hashes
from textclf_cli.data.label_marks import PICKED, PICKED_AS, RANDOM, UNCERTAIN, VARIED, read_marks
from textclf_cli.data.label_options import LabelOptions
from textclf_cli.data.near_duplicates import MEMORY_PARTS, sources_of
from textclf_cli.data.shingles import wording_hashes
from textclf_cli.data.stamps import STAMP
from textclf_cli.data.text_store import TextStore, take
from textclf_cli.data.training_sketch import seen_by_hash, seen_in_training
from textclf_cli.errors import UsageError, quote
from textclf_cli.evaluation.statistics import rise_p_value
from textclf_cli.io.batch import Batch, Rows, as_jsonl
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import Text
from textclf_cli.io.label_values import Labelling
from textclf_cli.io.reading import RecordSource, scan
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.model import Model
from textclf_cli.models.remembered_labels import label_reader
from textclf_cli.operations.checks import as_list, check_integer
from textclf_cli.semisupervised.picking import pick_texts
from textclf_cli.semisupervised.pool import marked_as_labelled, pool_ranks, pool_size
from textclf_cli.semisupervised.reserve import is_reserved, reserved_rows
from textclf_cli.semisupervised.uncertainty import (
    has_encoder,
    uncertainty_by_encoder,
    uncertainty_of,
    with_unknowns_filled,
)
from textclf_cli.semisupervised.vectorizing import choose_vectorizer

Indices = NDArray[np.int64]

MOST_PICKS = 10_000  # without --random; choosing takes time in proportion to the square of the number
SHORTLIST_A_PICK = 20
LEAST_SHORTLIST = 5000
MOST_GAP = 0.01  # of the texts; a sample may lack so many that were picked, and still pass for fair
SPARED_ALPHA = 0.05  # for the test that the reserve has lost fewer texts than the others
LEFT_BY_ROUNDS = "labelled, empty, or no fair sample, since earlier rounds took the hard ones from among them"
MOST_LABELLED_VECTORS = 3000  # further labelled texts still bar their near-duplicates


@dataclass(frozen=True, kw_only=True)
class PickOptions(LabelOptions):
    """The options of `textclf pick`. `count` is `-n`."""

    count: int
    random: bool = False
    encoder: str | None = None  # "none" compares texts by their words
    text: Sequence[str] | None = None
    overwrite: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_integer("-n", self.count, 1)
        check_integer("--seed", self.seed, 0)
        if self.random and self.encoder:
            raise UsageError("--encoder does not apply to --random, which compares no texts")
        if self.count > MOST_PICKS and not self.random:
            raise UsageError(f"-n is over the limit of {MOST_PICKS:,}; pick in rounds, and train between them")


class _Survey(NamedTuple):
    """What is known of every record, bad ones included."""

    hashes: NDArray[np.uint64]  # of the text
    wordings: NDArray[np.uint64]  # or the hash of the text, if it has too little wording
    usable: NDArray[np.bool_]  # a good record whose text is not empty
    has_label: NDArray[np.bool_]
    picked: NDArray[np.bool_]  # labelled after an earlier round chose it
    learned: NDArray[np.bool_]  # by the model, with a label
    uncertainty: NDArray[np.float32]  # 0 unless a model scores every row


def pick(model: Model | None, source: RecordSource, options: PickOptions, rejects: Rejects, runtime: Runtime) -> Rows:
    """Up to `options.count` unlabelled records, the most useful first, each with the mark `picked_as`."""
    reader = _Reader(model, source.rereadable(), options, runtime)
    survey = reader.survey(rejects)
    labelled = _distinct(np.flatnonzero(survey.usable & (survey.has_label | survey.learned)), survey.hashes)
    open_rows = np.flatnonzero(survey.usable & ~np.isin(survey.wordings, survey.wordings[labelled]))
    if options.random:
        fair_rows = _fair_rows(open_rows, survey, runtime)
        others = "labelled or empty" if len(fair_rows) == len(open_rows) else LEFT_BY_ROUNDS
        shortlist = np.random.default_rng(options.seed).permutation(fair_rows)[: 2 * options.count + LEAST_SHORTLIST]
    else:
        others = "labelled, empty, or nearly the same as another"
        shortlist = _shortlist(open_rows, survey, model, options.count)

    texts, labelled_texts = reader.texts(shortlist, labelled)
    sources, labelled_sources = sources_of(texts, labelled_texts, room=runtime.memory // MEMORY_PARTS)
    new = np.flatnonzero(~np.isin(sources, labelled_sources))
    if options.random:
        chosen = new[: options.count]
    else:
        new = new[np.sort(np.unique(sources[new], return_index=True)[1])]
        unreserved = new[~is_reserved(survey.wordings[shortlist[new]])]
        if len(unreserved) >= options.count:
            new = unreserved
        known = labelled_texts[:MOST_LABELLED_VECTORS]
        chosen = new[_choose(take(texts, new), survey.uncertainty[shortlist[new]], known, model, options, runtime)]

    if len(chosen) < options.count:
        runtime.notify(f"picked {len(chosen):,} records, not {options.count:,}; any others are {others}")
    mark = UNCERTAIN if model else VARIED
    return reader.marked(shortlist[chosen], RANDOM if options.random else mark)


def _fair_rows(open_rows: Indices, survey: _Survey, runtime: Runtime) -> Indices:
    """The open rows that a random sample may be drawn from: only the reserved ones, if rounds have thinned the rest."""
    # A model does not say why it learned a text, so any that the input does not account for may have been picked.
    accounted_for = np.isin(survey.wordings, survey.wordings[survey.has_label])
    taken = survey.picked | (survey.learned & ~accounted_for)
    texts = np.unique(survey.wordings[survey.usable])
    reserved = is_reserved(texts)
    in_reserve, others = int(reserved.sum()), int((~reserved).sum())

    def count(rows: NDArray[np.bool_], among: NDArray[np.bool_]) -> int:
        return int(np.isin(texts[among], survey.wordings[rows]).sum())

    if not (len(open_rows) and in_reserve and others):
        return open_rows
    if (used_up := count(survey.picked, reserved) / in_reserve) > MOST_GAP:
        runtime.notify(
            f"earlier rounds took {used_up:.0%} of the texts that are kept back for a sample, so a score on this one "
            "may be too high; draw it from newer records if you can"
        )
    from_reserve, from_others = count(taken, reserved), count(taken, ~reserved)
    # Texts that were labelled at random come from both alike, but for chance, and leave a fair sample.
    is_spared = from_reserve == 0 or rise_p_value(from_reserve, in_reserve, from_others, others) < SPARED_ALPHA
    if not is_spared or from_others / others - from_reserve / in_reserve <= MOST_GAP:
        return open_rows
    return open_rows[reserved_rows(survey.wordings[open_rows])]


def _had_labels(model: Model, texts: Sequence[Text]) -> NDArray[np.bool_]:
    """Which texts the model learned from with a label of their own, and not with an encoder's."""
    if model.is_from_names:
        return seen_by_hash(model.sketch, marked_as_labelled(wording_hashes(texts))).mask
    return seen_in_training(model.sketch, texts).mask


def _distinct(rows: Indices, hashes: NDArray[np.uint64]) -> Indices:
    """The first of the rows with each hash, in the order in which training samples its pool."""
    return rows[np.unique(pool_ranks(hashes[rows]), return_index=True)[1]]


def _shortlist(rows: Indices, survey: _Survey, model: Model | None, count: int) -> Indices:
    """The most uncertain rows, then a sample of the others in case those are all alike. No wording comes twice.

    The sample is the pool that `train --label-names` embeds, so its vectors are likely to be cached.
    """
    size = max(SHORTLIST_A_PICK * count, LEAST_SHORTLIST)
    rows = _distinct(rows, survey.hashes)
    rows = rows[np.sort(np.unique(survey.wordings[rows], return_index=True)[1])]
    pool = pool_size(len(model.labels) if model else 0)
    in_shortlist = np.arange(len(rows)) < max(pool, size)
    order = np.argsort(-survey.uncertainty[rows], kind="stable")
    in_shortlist[order[:size]] = True
    return rows[order[in_shortlist[order]]]


def _choose(
    texts: Sequence[Text],
    uncertainty: NDArray[np.float32],
    labelled: Sequence[Text],
    model: Model | None,
    options: PickOptions,
    runtime: Runtime,
) -> Indices:
    """The places of the texts to pick, none of which is a near-duplicate of another."""
    if model and has_encoder(model):
        uncertainty = uncertainty_by_encoder(model, texts, runtime)
    vectorize = choose_vectorizer(options.encoder, model, texts, runtime)
    return pick_texts(texts, options.count, vectorize, uncertainty if model else None, labelled, options.seed)


class _Reader:
    """Makes the three passes over the records. A row is known by its place among them all."""

    def __init__(self, model: Model | None, source: RecordSource, options: PickOptions, runtime: Runtime) -> None:
        self.model = model
        self.source = source
        self.options = options
        self.runtime = runtime
        self.fields = as_list(options.text) or (model.header.text_fields if model else ["text"])
        self.labels = label_reader(model.header if model else None, options, self.fields)
        self.scores_all = not (model is None or options.random or has_encoder(model))  # an encoder is too slow
        features = model.header.feature_fields if model and self.scores_all else []
        self.schema = self.labels.schema([*self.fields, *features], [STAMP, PICKED_AS])

    def survey(self, rejects: Rejects) -> _Survey:
        no_hashes, no_flags = np.zeros(0, np.uint64), np.zeros(0, bool)
        parts = [_Survey(no_hashes, no_hashes, no_flags, no_flags, no_flags, no_flags, np.zeros(0, np.float32))]
        labels: list[Labelling] = []
        for _, (part, own_labels) in scan(
            self.source.batches(self.schema), self._survey_batch, rejects, self.runtime.jobs
        ):
            parts.append(part)
            labels += own_labels
            self.runtime.advance(f"Reading: {rejects.rows:,} rows")
        survey = _Survey._make(map(np.concatenate, zip(*parts, strict=True)))  # each column, end to end
        if all(label == [] for label in labels):  # as annotation tools export what nobody has labelled
            survey.has_label[:] = False
        else:
            self.labels.settle(labels, self.runtime.notify)  # stops if a label may mean that there is none
        return survey._replace(uncertainty=with_unknowns_filled(survey.uncertainty, self.options.seed))

    def _survey_batch(self, batch: Batch) -> tuple[_Survey, list[Labelling]]:
        """The survey of a batch, and the labels of the rows that have one."""
        model = self.model
        if model and self.scores_all:
            inputs = model.read(batch, self.fields)
            uncertainty = uncertainty_of(model, inputs)
        else:
            inputs = read_inputs(batch, self.fields, [])
            uncertainty = np.zeros(batch.size, np.float32)
        labels = self.labels.read(batch)
        has_label = np.array([label is not None for label in labels], bool)
        learned = _had_labels(model, inputs.texts) if model else np.zeros(batch.size, bool)
        self._refuse_foreign_marks(batch)
        hashes, lengths = source_hashes(inputs.texts)
        wordings = wording_hashes(inputs.texts)
        usable = lengths > 0
        usable[list(batch.faults)] = False
        wordings = np.where(wordings == 0, hashes, wordings)
        survey = _Survey(hashes, wordings, usable, has_label, read_marks(batch, labels).picked, learned, uncertainty)
        return survey, [label for label in batch.good(labels) if label is not None]

    def _refuse_foreign_marks(self, batch: Batch) -> None:
        """Other commands look for the mark under its own name, so it cannot move elsewhere with `--into`."""
        if self.options.overwrite:
            return
        for row in batch.rows_with([PICKED_AS]):
            if PICKED.foreign(batch.records[row]):
                cause = f"the record has a field {quote(PICKED_AS)} of its own; pass --overwrite to replace it"
                batch.faults.setdefault(row, BadRecord(cause))

    def _batches_with(self, rows: Indices) -> Iterator[tuple[Batch, list[int]]]:
        """Each batch that has some of these ascending rows, and their places in it."""
        start = 0
        for batch in self.source.batches(self.schema):
            first, last = np.searchsorted(rows, [start, start + batch.size])
            if first < last:
                yield batch, (rows[first:last] - start).tolist()
            start += batch.size

    def texts(self, *collections: Indices) -> list[Sequence[Text]]:
        """The texts of each collection of rows, in its order. Many or long ones lie in a temporary file."""
        wanted = np.unique(np.concatenate(collections))
        store = TextStore(self.runtime.memory // MEMORY_PARTS)
        for batch, places in self._batches_with(wanted):
            texts = read_inputs(batch, self.fields, []).texts
            store.extend([texts[place] for place in places])
        found = store.finish()
        return [take(found, np.searchsorted(wanted, rows)) for rows in collections]

    def marked(self, rows: Indices, mark: str) -> Rows:
        """These records in this order, as they came in but for the mark."""
        ascending = np.sort(rows)
        records: list[Record] = []  # a source gives either these or lines
        lines: list[bytes] = []
        for batch, places in self._batches_with(ascending):
            stale = dict.fromkeys(batch.rows_with([PICKED_AS]), PICKED.names)
            found = batch.extended(places, [{PICKED_AS: mark} for _ in places], stale)
            if isinstance(found, list):
                records += found
            else:
                lines += as_jsonl(found).split(b"\n")[:-1]
        order = np.searchsorted(ascending, rows).tolist()
        return [records[place] for place in order] if records else b"".join(lines[place] + b"\n" for place in order)
