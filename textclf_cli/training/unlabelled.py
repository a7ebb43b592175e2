"""`--label-names`: which unlabelled rows are learned from, and which labels there are."""

from collections import Counter
from dataclasses import replace

import numpy as np

from textclf_cli.core.runtime import Notify
from textclf_cli.data.inputs import all_source_hashes
from textclf_cli.data.labels import LabelSet, count_spellings
from textclf_cli.errors import quote
from textclf_cli.io.label_values import label_key
from textclf_cli.semisupervised.pool import pool_rows, pool_size
from textclf_cli.training.options import AUTO, TrainOptions
from textclf_cli.training.reading import RawRows

# With so many rows in all, or so many distinct texts of every label, `--arch encoder` does better without the names.
ENOUGH_ROWS, ENOUGH_TEXTS_A_LABEL = 500, 8


def may_learn_from_names(options: TrainOptions) -> bool:
    """Whether rows without a label are wanted. A search needs scores, and so labels, to choose by."""
    return bool(options.label_names) and options.arch != AUTO and not options.numeric


def keeps_the_teacher(options: TrainOptions) -> bool:
    """Whether the frozen encoder is itself the model, and teaches no other."""
    return options.arch == "encoder" and getattr(options.settings, "freeze", None) is not False


def learns_from_names(raw: RawRows, options: TrainOptions) -> bool:
    """Whether an encoder is to learn from the names. If not, training is as it would be without them."""
    if not may_learn_from_names(options):
        return False
    if None in raw.labels:
        return True
    if not keeps_the_teacher(options):
        return False
    are_few = len(raw.labels) < ENOUGH_ROWS and _texts_of_rarest_label(raw) < ENOUGH_TEXTS_A_LABEL
    stays_frozen = getattr(options.settings, "freeze", None) or are_few
    return stays_frozen or bool(_names_without_rows(raw, options))


def _texts_of_rarest_label(raw: RawRows) -> int:
    distinct = np.unique(raw.lineage.hashes, return_index=True)[1]
    return min(count_spellings(raw.labels[row] for row in distinct).values(), default=0)


def report_names_without_rows(raw: RawRows, options: TrainOptions, notify: Notify) -> None:
    """For a model that learns from labelled rows alone."""
    if missing := _names_without_rows(raw, options):
        notify(f"no row has these labels, and without unlabelled rows they are not learned: {quote(missing, 300)}")


def _names_without_rows(raw: RawRows, options: TrainOptions) -> list[str]:
    with_rows = LabelSet([label for _, label in count_spellings(raw.labels)])
    return [name.label for name in options.label_names if with_rows.find(name.label) is None]


def labelled_rows(raw: RawRows) -> RawRows:
    return raw.take(np.flatnonzero([label is not None for label in raw.labels])) if None in raw.labels else raw


def with_sampled_pool(raw: RawRows, options: TrainOptions) -> RawRows:
    """The labelled rows, and a sample of the distinct unlabelled texts that no labelled row has.

    The sample is drawn before the labelled texts are taken out, so labelling some of it brings no new text in.
    """
    is_labelled = np.array([label is not None for label in raw.labels])
    if is_labelled.all():
        return raw
    hashes = all_source_hashes(raw.inputs.texts)
    unlabelled = np.flatnonzero(~is_labelled & raw.lineage.originals)
    pool = unlabelled[pool_rows(hashes[unlabelled], pool_size(len(options.label_names)))]
    pool = pool[~np.isin(hashes[pool], hashes[is_labelled])]
    kept = raw.take(np.sort(np.concatenate([np.flatnonzero(is_labelled), pool])))
    left_out = Counter(raw.left_out)
    left_out["unlabelled"] = len(raw.labels) - len(kept.labels)
    return replace(kept, left_out=left_out)


def named_label_set(raw: RawRows, options: TrainOptions, notify: Notify) -> LabelSet:
    """The labels of the names, of the rows and of `--none-label`. A name such as 1 takes the type that rows give it."""
    spellings = count_spellings(raw.labels)
    typed = {label_key(label): label for _, label in spellings}
    label_set = LabelSet([typed.get(name.label, name.label) for name in options.label_names])
    label_set.add(spellings, options.label_case, notify)
    if options.none_label is not None and label_set.find(options.none_label) is None:
        label_set.add(count_spellings([options.none_label]), options.label_case, notify)
    none_id = None if options.none_label is None else label_set.find(options.none_label)
    added = range(len(options.label_names), len(label_set.labels))
    if unlisted := [label_set.labels[id] for id in added if id != none_id]:
        notify(f"these labels are not among the --label-names, and are learned too: {quote(unlisted, 300)}")
    label_set.sort()
    return label_set
