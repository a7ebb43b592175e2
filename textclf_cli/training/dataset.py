"""Makes a TrainingSet of the examples, and checks that there is something to learn."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.models.architecture import Runtime, Task, TrainingSet, architecture
from textclf_cli.records.batch import Batch
from textclf_cli.records.fields import Text
from textclf_cli.records.labels import RARER, LabelRows, LabelSet, count_spellings, lookalikes
from textclf_cli.records.parallel import ordered_map, slices
from textclf_cli.records.rejects import Rejects
from textclf_cli.text.design import Inputs
from textclf_cli.text.features_kernel import fingerprints
from textclf_cli.text.reading import source_hashes
from textclf_cli.text.stamps import Stamps
from textclf_cli.text.tokenizer import WORDS, Tokenizer
from textclf_cli.training.examples import Examples, read_examples, with_text_fields
from textclf_cli.training.options import TrainOptions

MOST_LABELS = 10_000


def load_training_set(
    batches: Iterable[Batch], options: TrainOptions, rejects: Rejects, runtime: Runtime, lines: bool = False
) -> tuple[TrainOptions, Examples, TrainingSet, LabelSet]:
    """Also returns the options with their text fields settled."""
    choice, like = options.tokenizer, options.like
    named = None if choice.must_learn else choice.ready(architecture(options.arch).tokenizer)
    if like and not choice.given and like.header.arch == options.arch:
        named = like.tokenizer
    options, batches = with_text_fields(options, batches)
    examples = read_examples(batches, options, Stamps(named or WORDS), rejects, runtime, lines)
    stamped = examples.stamped_by
    if stamped and choice.given and not (named.settings == stamped.settings if named else stamped.learned):
        raise UsageError(f"the records were tokenized by {stamped.settings}; drop the tokenizer options, or the stamps")
    tokenizer = stamped or named or choice.learn(examples.inputs.texts)
    return options, examples, *_training_set(examples, options, tokenizer, runtime)


def _tokenized(
    texts: Sequence[Text], words: NDArray[np.int64], tokenizer: Tokenizer, runtime: Runtime
) -> tuple[Sequence[Text], NDArray[np.int64]]:
    """The texts, ready to be scanned many times, and their lengths in tokens."""
    if tokenizer.settings.name == WORDS.settings.name:
        return texts, words

    def prepare(part: slice) -> tuple[Any, Any]:
        prepared = tokenizer.prepare(texts[part])
        runtime.progress("Tokenizing", len(prepared) / len(texts))
        return prepared, fingerprints(tokenizer.scanner(prepared))[1]

    parts, lengths = zip(*ordered_map(prepare, slices(words, 1 << 16), runtime.jobs), strict=True)
    return [text for part in parts for text in part], np.concatenate(lengths)


def _training_set(
    examples: Examples, options: TrainOptions, tokenizer: Tokenizer, runtime: Runtime
) -> tuple[TrainingSet, LabelSet]:
    label_set = LabelSet()
    label_set.add(count_spellings(examples.labels), options.label_case, runtime.notify)
    label_set.sort()
    labels = label_set.number(examples.labels)
    task = Task(tokenizer, len(label_set.labels), multi_label=list in set(map(type, examples.labels)))
    (sources, originals, _), weights = examples.lineage, examples.weights / examples.weights.max()

    order = _shuffled(examples.inputs, sources, labels, weights, options.seed)
    labels, sources, weights = labels.take(order), sources[order], weights[order]
    _check_labels(labels, sources, label_set, task, options.label)
    counts = np.bincount(labels.ids)
    slips = [ids for ids in lookalikes(label_set.labels) if counts[ids].min() * RARER <= counts[ids].max()]
    if slips and options.label_case != "keep":
        names = [[label_set.labels[id] for id in ids] for ids in slips]
        runtime.notify(f"these labels look alike, but are learned as different ones: {quote(names, 200)}")
    if options.class_weight == "balanced" and not task.multi_label:
        weights /= np.bincount(labels.ids, weights)[labels.ids]
    weights = np.maximum(weights / weights.mean(), 1e-9).astype(np.float32)
    inputs = examples.inputs.take(order)
    texts, lengths = _tokenized(inputs.texts, examples.lengths[order], tokenizer, runtime)
    inputs = Inputs(texts, inputs.categories)
    return TrainingSet(task, inputs, labels, weights, sources, originals[order], lengths, order), label_set


def _shuffled(
    inputs: Inputs, sources: NDArray[np.uint64], labels: LabelRows, weights: NDArray[Any], seed: int
) -> NDArray[Any]:
    """An order that the file's own order has no part in, so that sorted data trains the same model."""
    ranks = sources * np.uint64((2 * seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    order = np.argsort(ranks)
    repeated = ranks[order[1:]] == ranks[order[:-1]]
    places = np.flatnonzero(np.append(repeated, False) | np.insert(repeated, 0, False))
    tied = order[places]
    label_sums = np.bincount(labels.owners, np.sqrt(labels.ids + np.pi), len(sources))
    tied_inputs = inputs.take(tied)
    contents = [source_hashes(part)[0] for part in (tied_inputs.texts, tied_inputs.categories) if part]
    order[places] = tied[np.lexsort((*contents, weights[tied], label_sums[tied], ranks[tied]))]
    return order


def _check_labels(labels: LabelRows, sources: NDArray[np.uint64], label_set: LabelSet, task: Task, field: str) -> None:
    advice = "name the right field with --label FIELD"
    counts = np.bincount(labels.ids, minlength=task.labels)
    if not task.labels:
        raise DataError(f"every row's {quote(field)} is an empty list; there is nothing to learn")
    if (counts == len(sources)).all():
        only = label_set.labels if task.multi_label else label_set.labels[0]
        raise DataError(f"every row has the label {quote(only)}; a classifier needs two or more, so {advice}")
    if task.labels >= 10 and counts[labels.has_one_source(sources, task.labels)].sum() > 0.75 * counts.sum():
        raise DataError(
            f"{quote(field)} looks like an id: it has {task.labels:,} values in {len(sources):,} rows, "
            f"most of them for one text only; {advice}"
        )
    if task.labels > MOST_LABELS:
        raise DataError(f"{quote(field)} has {task.labels:,} labels, over the limit of {MOST_LABELS:,}")
