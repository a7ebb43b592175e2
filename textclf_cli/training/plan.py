"""Turns the rows as read into those that a model learns from, and checks that there is something to learn."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import Csr
from textclf_cli.core.runtime import Runtime
from textclf_cli.core.threads import ordered_map, slices
from textclf_cli.data.inputs import Inputs, all_source_hashes
from textclf_cli.data.label_options import KnownLabels, LabelFields
from textclf_cli.data.labelled_rows import LabelledRows, Task
from textclf_cli.data.labels import RARER, LabelSet, count_spellings, lookalikes, still_in_use
from textclf_cli.data.sources import shuffling_ranks
from textclf_cli.data.stamps import Stamps
from textclf_cli.data.strata import has_one_source
from textclf_cli.data.text_store import TextStore
from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.evaluation.overlap import LEAST_SHARE
from textclf_cli.io.batch import Batch
from textclf_cli.io.fields import Text
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.registry import architecture
from textclf_cli.text.tokenizer import WORDS, Tokenizer
from textclf_cli.text.tokens_kernel import fingerprints
from textclf_cli.training.audit_corrections import number_scored_labels
from textclf_cli.training.class_weights import balanced_weights
from textclf_cli.training.numeric_bins import Bins, choose_bins, with_numbers
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.overlap import find_overlap
from textclf_cli.training.reading import MOST_LABELS, RawRows, read_rows, rows_to_score, with_text_fields
from textclf_cli.training.soft_labels import number_soft_targets
from textclf_cli.training.unlabelled import labelled_rows, learns_from_names, named_label_set, with_sampled_pool

ENOUGH_DEV_ROWS = 50


class TrainingPlan(NamedTuple):
    """All that a fit needs: the options, the rows to learn from, and those of --dev."""

    options: TrainOptions  # with the text fields settled
    data: LabelledRows
    label_set: LabelSet  # also has the labels that only `dev` has
    counts: dict[str, int]  # of rows, for the summary
    wordings: NDArray[np.uint64]  # hashes of the training texts, from which the model's sketch is made
    dev: LabelledRows | None = None


def read_plan(
    batches: Iterable[Batch],
    dev_batches: Iterable[Batch] | None,
    options: TrainOptions,
    rejects: Rejects,
    runtime: Runtime,
    lines: bool = False,
    with_pool: bool = False,
) -> tuple[TrainingPlan, RawRows]:
    """Reads the training and `--dev` records, and settles the tokenizer. Also returns the rows as they were read.

    `with_pool` keeps a sample of the unlabelled rows, for `fit_from_names` to label.
    """
    choice = options.tokenizer
    named = _named_tokenizer(options)
    options, batches = with_text_fields(options, batches)
    raw = read_rows(batches, options, Stamps(named or WORDS), rejects, runtime, lines, keep_unlabelled=with_pool)
    if with_pool:
        raw = with_sampled_pool(raw, options)
    stamped = raw.stamped_by if architecture(options.arch).tokenizer else None
    if stamped and choice.given:
        agrees = named.settings == stamped.settings if named else bool(stamped.learned)
        if not agrees:
            advice = "drop the tokenizer options, or the stamps"
            raise UsageError(f"the records were tokenized by {stamped.settings}; {advice}")
    tokenizer = stamped or named or choice.learn(raw.originals().inputs.texts)
    plan = make_plan(raw, options, tokenizer, runtime, from_names=with_pool and learns_from_names(raw, options))
    if dev_batches is not None:
        plan = plan._replace(dev=_read_dev(dev_batches, plan, labelled_rows(raw), rejects, runtime))
    return plan, raw


def _named_tokenizer(options: TrainOptions) -> Tokenizer | None:
    """The tokenizer that the options call for, or None if it is still to be learned from the texts."""
    choice = options.tokenizer
    usual = architecture(options.arch).tokenizer
    if choice.given and usual is None:
        raise UsageError(f"the tokenizer options do not apply to --arch {options.arch}, which has its own")
    if options.like and not choice.given and options.like.header.arch == options.arch:
        return options.like.tokenizer.latest()
    return None if choice.must_learn else choice.ready(usual or WORDS.settings.name)


def _read_dev(
    batches: Iterable[Batch], plan: TrainingPlan, training: RawRows, rejects: Rejects, runtime: Runtime
) -> LabelledRows:
    options = plan.options.for_dev()
    task = plan.data.task
    about_dev = replace(runtime, notify=lambda message: runtime.notify(f"--dev: {message}"))
    try:
        dev = read_rows(batches, options, Stamps(task.tokenizer), rejects, about_dev).fair_sample(about_dev.notify)
        dev = _new_rows(dev, training, about_dev)
        if not options.numeric:
            return rows_to_score(dev, task, plan.label_set, options.label_case, about_dev.notify)
        numbers = np.array(dev.labels, float)
        binned = replace(dev, labels=Bins.of_labels(plan.data.label_names).nearest(numbers))
        return with_numbers(rows_to_score(binned, task, plan.label_set, "keep", about_dev.notify), numbers)
    except DataError as error:
        raise DataError(f"{error} (in --dev)") from None


def _new_rows(dev: RawRows, training: RawRows, runtime: Runtime) -> RawRows:
    """The `--dev` rows without those that the model learns from, which would flatter it."""
    sources, originals, _ = training.lineage
    learned = find_overlap(training.inputs.texts, sources, originals, dev.inputs.texts, runtime.memory).others
    learned |= ~dev.lineage.originals & np.isin(dev.lineage.hashes, sources)
    new = np.flatnonzero(~np.isin(dev.lineage.hashes, dev.lineage.hashes[learned]))
    total = len(dev.labels)
    if len(new) == total:
        return dev
    overlap = f"{total - len(new):,} of {total:,} texts are in the training rows too, or nearly the same as one"
    if len(new) < max(min(ENOUGH_DEV_ROWS, total / 2), LEAST_SHARE * total):
        raise DataError(f"{overlap}, so too few are left to judge by; make both files with `textclf split`")
    runtime.notify(f"{overlap}, and are left out")
    return dev.take(new)


def _tokenized(
    texts: Sequence[Text], words: NDArray[np.int64], tokenizer: Tokenizer, runtime: Runtime
) -> tuple[Sequence[Text], NDArray[np.int64]]:
    """The texts, ready to be scanned many times, and their lengths in tokens."""
    if tokenizer.settings.name == WORDS.settings.name:
        return texts, words

    def prepare(part: slice) -> tuple[Any, Any]:
        prepared = tokenizer.prepare(texts[part])
        runtime.advance("Tokenizing", len(prepared) / len(texts))
        return prepared, fingerprints(tokenizer.scanner(prepared))[1]

    store = TextStore(runtime.memory // 6)
    lengths = []
    for prepared, sizes in ordered_map(prepare, slices(words, 1 << 16), runtime.jobs):
        store.extend(prepared)
        lengths.append(sizes)
    return store.finish(), np.concatenate(lengths)


def make_plan(
    raw: RawRows, options: TrainOptions, tokenizer: Tokenizer, runtime: Runtime, from_names: bool = False
) -> TrainingPlan:
    """Numbers and checks the labels, then shuffles, weighs and tokenizes the rows.

    With `from_names` some rows have no label yet, so the labels are neither checked nor balanced.
    """
    numbers = np.array(raw.labels, float) if options.numeric else None
    if numbers is not None:
        bins = choose_bins(numbers, options.label, runtime.notify)
        raw = replace(raw, labels=bins.nearest(numbers))
    label_set = named_label_set(raw, options, runtime.notify) if from_names else _label_set(raw, options, runtime)
    labels = label_set.number(raw.labels)
    task = Task(tokenizer, len(label_set.labels), multi_label=options.multi_label or list in set(map(type, raw.labels)))
    sources = raw.lineage.hashes
    weights = raw.weights / raw.weights.max()

    order = _shuffled(raw.inputs, sources, labels, weights, numbers, options.seed)
    labels = labels.take(order)
    sources = sources[order]
    weights = weights[order]
    if not from_names and numbers is None:
        _check_labels(labels, sources, label_set, task, options.label)
    if options.label_case != "keep" and not from_names and numbers is None:
        _report_lookalikes(labels, label_set, runtime)
    if options.class_weight == "balanced" and not task.multi_label and not from_names:
        weights = balanced_weights(weights, labels, sources)
    weights = np.maximum(weights / weights.mean(), 1e-9).astype(np.float32)
    inputs = raw.inputs.take(order)
    texts, lengths = _tokenized(inputs.texts, raw.lengths[order], tokenizer, runtime)
    inputs = Inputs(texts, inputs.categories)
    soft = number_soft_targets(raw.soft_targets, label_set)
    data = LabelledRows(
        task=task,
        inputs=inputs,
        labels=labels,
        weights=weights,
        sources=sources,
        originals=raw.lineage.originals[order],
        lengths=lengths,
        places=order,
        label_names=list(label_set.labels),
        soft=None if soft is None else soft.take(order),
        marks=raw.marks.take(order),
    )
    if numbers is not None:
        data = with_numbers(data, numbers[order])
    elif raw.marks.accepted.any():
        data = replace(data, scored_labels=number_scored_labels(raw.labels, raw.marks, label_set).take(order))
    counted = {cause: raw.left_out[cause] for cause in ("unlabelled", "empty", "superseded")}
    if options.soft_labels:
        counted["soft_labelled"] = sum(map(bool, raw.soft_targets))
    if task.multi_label:
        counted["no_class"] = sum(label == [] for label in raw.labels)
    known = KnownLabels(data.label_names, task.multi_label, raw.positions)
    return TrainingPlan(replace(options, known=known), data, label_set, counted, raw.wordings)


def _label_set(raw: RawRows, options: TrainOptions, runtime: Runtime) -> LabelSet:
    """The rows' labels. Those that the model of `--like` tells apart stay apart, unless `--label-case` is changed."""
    spellings, old = count_spellings(raw.labels), options.like
    kept = still_in_use(old.labels, spellings, may_join=options.label_case != old.header.label_case) if old else []
    label_set = LabelSet(kept)
    label_set.add(spellings, options.label_case, runtime.notify)
    label_set.sort()
    return label_set


def _report_lookalikes(labels: Csr, label_set: LabelSet, runtime: Runtime) -> None:
    """Names the labels that look like a slip for a much commoner one."""
    counts = np.bincount(labels.ids)
    slips = [ids for ids in lookalikes(label_set.labels) if counts[ids].min() * RARER <= counts[ids].max()]
    if slips:
        names = [[label_set.labels[id] for id in ids] for ids in slips]
        runtime.notify(f"these labels look alike, but are learned as different ones: {quote(names, 200)}")


def _shuffled(
    inputs: Inputs,
    sources: NDArray[np.uint64],
    labels: Csr,
    weights: NDArray[Any],
    numbers: NDArray[Any] | None,
    seed: int,
) -> NDArray[Any]:
    """A seeded order of the rows that depends only on their content, so that sorted data trains the same model."""
    ranks = shuffling_ranks(sources, seed)
    order = np.argsort(ranks)
    # The rows of one source have the same rank. Their labels, weights and texts break the tie.
    repeated = ranks[order[1:]] == ranks[order[:-1]]
    places = np.flatnonzero(np.append(repeated, False) | np.insert(repeated, 0, False))
    tied = order[places]
    tied_inputs = inputs.take(tied)
    tied_labels = labels.take(tied)
    label_sums = np.bincount(tied_labels.owners, np.sqrt(tied_labels.ids + np.pi), len(tied))
    contents = [all_source_hashes(part) for part in (tied_inputs.texts, tied_inputs.categories) if part]
    if numbers is not None:
        contents.append(numbers[tied])
    order[places] = tied[np.lexsort((*contents, weights[tied], label_sums, ranks[tied]))]
    return order


def _check_labels(
    labels: Csr, sources: NDArray[np.uint64], label_set: LabelSet, task: Task, field: LabelFields
) -> None:
    """Refuses labels that leave nothing to learn, or that look like ids."""
    advice = "name the right field with --label FIELD"
    counts = np.bincount(labels.ids, minlength=task.labels)
    if not task.labels:
        raise DataError(f"every row's {quote(field)} is an empty list; there is nothing to learn")
    if (counts == len(sources)).all():
        only = label_set.labels if task.multi_label else label_set.labels[0]
        raise DataError(f"every row has the label {quote(only)}; a classifier needs two or more, so {advice}")
    if task.labels >= 10 and counts[has_one_source(labels, sources, task.labels)].sum() > 0.75 * counts.sum():
        raise DataError(
            f"{quote(field)} looks like an id: it has {task.labels:,} values in {len(sources):,} rows, "
            f"most of them for one text only; {advice}, or pass --numeric if it is a quantity"
        )
    if task.labels > MOST_LABELS:
        raise DataError(f"{quote(field)} has {task.labels:,} labels, over the limit of {MOST_LABELS:,}")
