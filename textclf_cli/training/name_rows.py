"""The label names as training rows, so that a model taught on few texts knows at least each label's own words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textclf_cli.core.csr import Csr
from textclf_cli.data.inputs import Inputs, source_hashes
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.text.tokens_kernel import fingerprints

ENOUGH_ROWS_A_LABEL = 100  # with more, the names add nothing


def with_name_rows(data: LabelledRows, phrases: Sequence[list[str]]) -> LabelledRows:
    """The same rows after one more for each label that has `phrases`, which are its name and description."""
    labels = np.flatnonzero([bool(own) for own in phrases])
    if not len(labels) or len(data) > ENOUGH_ROWS_A_LABEL * data.task.labels:
        return data
    count = len(labels)
    texts = ["\n".join(phrases[label]) for label in labels.tolist()]
    prepared = data.task.tokenizer.prepare(texts)
    categories = data.inputs.categories
    padded = data.take(np.concatenate([np.zeros(count, np.int64), np.arange(len(data))]))  # take makes copies
    padded.weights[:count] = 1
    padded.sources[:count] = source_hashes(texts)[0] + np.uint64(1)  # not that of a text with the same words
    padded.originals[:count] = True
    padded.lengths[:count] = fingerprints(data.task.tokenizer.scanner(prepared))[1]
    if padded.soft is not None:
        padded.soft.ids[:count] = -1
    sizes = np.concatenate([np.ones(count, np.int64), data.labels.sizes])
    return replace(
        padded,
        inputs=Inputs([*prepared, *data.inputs.texts], categories and [*([] for _ in texts), *categories]),
        labels=Csr.from_sizes(sizes, np.concatenate([labels, data.labels.ids])),
    )
