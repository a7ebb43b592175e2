"""Reads the sample of real traffic that `calibrate` judges a model on, and marks the rows that it learned from."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Mask
from textclf_cli.core.csr import Csr
from textclf_cli.core.runtime import Notify, Runtime
from textclf_cli.data.inputs import Inputs, all_source_hashes, read_texts, source_hashes
from textclf_cli.data.label_marks import HOW_TO_HOLD_OUT
from textclf_cli.data.label_reading.reader import Relabelled
from textclf_cli.data.labelled_rows import Task
from textclf_cli.data.labels import LabelSet
from textclf_cli.data.sources import AUGMENTED, absent_source
from textclf_cli.data.stamps import Stamps
from textclf_cli.data.training_sketch import Seen, is_templated, seen_in_training, sources_seen
from textclf_cli.errors import DataError
from textclf_cli.io.batch import Batch, FastSchema, object_batches
from textclf_cli.io.decoding import decode_record
from textclf_cli.io.label_values import Label
from textclf_cli.io.reading import RecordSource
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.model import Model
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.reading import RawRows, fast_schema, read_rows, rows_to_score

UNNAMED = "\0out of scope"  # the label of `--out-of-scope` records when there is no none label
MOST_IN_TRAINING = 0.5  # of the distinct texts; with more, the rest may be training texts too, slightly changed


@dataclass(frozen=True)
class TrafficSample:
    """Labelled rows, in the order read."""

    inputs: Inputs
    fallback_inputs: Inputs  # the same, unless a fallback reads other fields
    labels: Csr
    label_set: LabelSet  # the model's labels, and then those that only these rows have
    sources: NDArray[np.uint64]  # equal for the copies of one text
    out_of_scope: Mask
    absent_sources: NDArray[np.uint64]  # two columns: what `absent_source` gives for each row, or zeros
    learned: Mask  # a right answer to such a row proves nothing, but a wrong one is still a mistake

    def __len__(self) -> int:
        return len(self.sources)

    def take(self, rows: NDArray[np.int64]) -> "TrafficSample":
        return TrafficSample(
            inputs=self.inputs.take(rows),
            fallback_inputs=self.fallback_inputs.take(rows),
            labels=self.labels.take(rows),
            label_set=self.label_set,
            sources=self.sources[rows],
            out_of_scope=self.out_of_scope[rows],
            absent_sources=self.absent_sources[rows],
            learned=self.learned[rows],
        )

    def weights(self) -> NDArray[np.float64]:
        """For each row, one over the number of copies of its text."""
        _, groups, sizes = np.unique(self.sources, return_inverse=True, return_counts=True)
        return np.asarray(1 / sizes[groups])


class _AbsentSources:
    """Notes what the copies of `augment --no-original` were made from, since a model may have learned from that."""

    def __init__(self, fields: Sequence[str]) -> None:
        self.fields = fields
        self.by_text: dict[int, tuple[int, int]] = {}  # the key is the hash of the copy's own text

    def noting(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            if batch.may_have(AUGMENTED):
                hashes, _ = source_hashes(read_texts(batch, self.fields))
                for own, record in zip(hashes.tolist(), batch.records, strict=True):
                    if source := absent_source(record):
                        self.by_text[own] = source
            yield batch

    def of(self, inputs: Inputs) -> NDArray[np.uint64]:
        if not self.by_text:
            return np.zeros((len(inputs), 2), np.uint64)
        return np.array([self.by_text.get(own, (0, 0)) for own in all_source_hashes(inputs.texts).tolist()], np.uint64)


@dataclass(frozen=True)
class SampleReader:
    """Reads labelled records as the model, and its fallback if it has one, would read them."""

    model: Model
    reading: TrainOptions
    none_label: Label | None
    fallback: Model | None = None
    fallback_fields: Sequence[str] = ()

    def read(
        self, source: RecordSource, out_of_scope: RecordSource | None, rejects: Rejects, runtime: Runtime
    ) -> TrafficSample:
        """The records of `out_of_scope` need no label."""
        model, reading = self.model, self.reading
        none_label = UNNAMED if self.none_label is None else self.none_label
        batches: Iterable[Batch] = source.batches(fast_schema(reading))
        if out_of_scope is not None:
            unlabelled = out_of_scope.batches(FastSchema(reading.text))
            batches = chain(batches, (Relabelled(batch, none_label) for batch in unlabelled))
        reads_apart = self.fallback is not None and (
            tuple(self.fallback_fields) != reading.text
            or self.fallback.header.feature_fields != model.header.feature_fields
        )
        if self.fallback:
            batches = self._checked_for(self.fallback, batches)
        absent = _AbsentSources(reading.text)
        batches = absent.noting(batches)
        examples = read_rows(batches, reading, Stamps(model.tokenizer), rejects, runtime, lines=reads_apart)
        examples = examples.originals().fair_sample(runtime.notify)
        label_set = LabelSet(model.labels)
        task = Task(model.tokenizer, len(model.labels), model.header.multi_label)
        labels = rows_to_score(examples, task, label_set, reading.label_case, runtime.notify).labels

        none_rows = labels.owners[labels.ids == label_set.find(none_label)]
        is_out_of_scope = np.isin(np.arange(len(labels.sizes)), none_rows) & (labels.sizes == 1)
        fallback_inputs = examples.inputs
        if self.fallback and reads_apart:
            records = object_batches(map(decode_record, examples.lines))
            fallback_inputs = self.fallback.read_all(records, self.fallback_fields, Rejects())
        return TrafficSample(
            inputs=examples.inputs,
            fallback_inputs=fallback_inputs,
            labels=labels,
            label_set=label_set,
            sources=self._sources(examples, runtime.notify),
            out_of_scope=is_out_of_scope,
            absent_sources=absent.of(examples.inputs),
            learned=np.zeros(len(is_out_of_scope), bool),
        )

    def _sources(self, rows: RawRows, notify: Notify) -> NDArray[np.uint64]:
        """Each row's source text. In templated traffic each filled template is its own source, as in training."""
        if not is_templated(self.model.sketch):
            return rows.lineage.hashes
        notify("the model learned mostly from templates; these figures are for traffic from the same ones")
        return all_source_hashes(rows.inputs.texts)

    def _checked_for(self, fallback: Model, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Marks the records that the fallback cannot read as bad, as `predict` would."""
        for batch in batches:
            fallback.read(batch, self.fallback_fields)
            yield batch


def mark_learned(
    traffic: TrafficSample, model: Model, fallback: Model | None, notify: Notify
) -> tuple[TrafficSample, float]:
    """Marks the rows that either model learned from. Also returns their fraction of the rows."""
    readers = [(model, traffic.inputs)]
    if fallback:
        readers.append((fallback, traffic.fallback_inputs))
    learned, estimate = np.zeros(len(traffic), bool), 0.0
    for reader, inputs in readers:
        copied = sources_seen(reader.sketch, traffic.absent_sources)
        for seen in seen_in_training(reader.sketch, inputs.texts), copied:
            estimate = max(estimate, seen.share)
            learned |= seen.mask
            if seen.mask.any() and not seen.complete:
                learned |= _stand_ins(_confidence_if_right(reader, inputs, traffic), seen, traffic)
    learned = np.isin(traffic.sources, traffic.sources[learned])  # and their near-duplicates
    share = estimate if not learned.any() else max(estimate, float(learned.mean()))

    weights = traffic.weights()
    if weights[learned].sum() > MOST_IN_TRAINING * weights.sum():
        whose = "the model or its fallback" if fallback else "the model"
        advice = f"give labelled rows that {whose} did not learn from, such as the dev part of `textclf split`"
        raise DataError(
            f"about {share:.0%} of these rows were in the training data, and they prove nothing about new ones; "
            f"{HOW_TO_HOLD_OUT if model.is_from_names else advice}"
        )
    if learned.any():
        count = f"{learned.sum():,} of {len(traffic):,} rows"
        notify(f"left out {count}, as about that many were in the training data; mistakes on them still count")
    return replace(traffic, learned=learned), share


def _stand_ins(confidence: NDArray[np.float32], seen: Seen, traffic: TrafficSample) -> Mask:
    """Rows to leave out in place of the learned ones that a sampled sketch cannot point to.

    They are the surest right answers, as many as those rows are likely to be at most. So no threshold is left with
    more right answers than the new rows alone would give it.
    """
    found = len(np.unique(traffic.sources[seen.mask]))
    expected = max(seen.share * len(traffic) - seen.mask.sum(), 0)
    count = math.ceil(expected * (1 + 2 / math.sqrt(found)))  # two standard errors more
    candidates = np.flatnonzero(~seen.mask & (confidence > 0))
    chosen = np.zeros(len(traffic), bool)
    chosen[candidates[np.argsort(-confidence[candidates], kind="stable")[:count]]] = True
    return chosen


def _confidence_if_right(model: Model, inputs: Inputs, traffic: TrafficSample) -> NDArray[np.float32]:
    """For each row, the probability of the model's likeliest label if that is right, and else 0."""
    ids = ids_among(traffic.label_set, model.labels)
    best, confidence = [], []
    for scores in model.scores_in_parts(inputs):
        probabilities = model.header.calibration.probabilities(scores.values)
        best.append(ids[probabilities.argmax(axis=1)])
        confidence.append(probabilities.max(axis=1))
    right = are_gold(traffic.labels, np.arange(len(traffic)), np.concatenate(best))
    return np.asarray(np.concatenate(confidence) * right)


def ids_among(label_set: LabelSet, labels: Sequence[Label]) -> NDArray[np.int64]:
    """Each label's number in the set. Those that it lacks get numbers past its end."""
    found = map(label_set.find, labels)
    return np.array([len(label_set.labels) + place if id is None else id for place, id in enumerate(found)], np.int64)


def are_gold(gold: Csr, rows: NDArray[np.int64], labels: NDArray[np.int64]) -> Mask:
    """For each pair of a row and a label, whether the row has that label."""
    return np.isin((rows << 32) + labels, (gold.owners << 32) + gold.ids)
