"""How many copies each record needs for all labels to be about as common."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from textclf_cli.augmentation.hash_rng import Keys, branch, uniform
from textclf_cli.augmentation.words import Indexes
from textclf_cli.core.runtime import Notify
from textclf_cli.data.labels import LabelCase, LabelSet, count_spellings
from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import Batch
from textclf_cli.io.label_values import Label, Labelling, as_labelling

MOST_COPIES = 100  # of one record; more would only teach the model that record


def read_labels(batch: Batch, field: str) -> list[Labelling]:
    """Each row's label or list of labels. A row whose value is neither is marked bad."""
    return batch.convert(as_labelling, batch.column(field), None)


class Balance:
    """Oversampling: the commonest label's records get `copies` copies, and the others enough to catch up."""

    def __init__(
        self,
        batches: Iterable[list[Labelling]],
        field: str,
        case: LabelCase,
        copies: int,
        originals: bool,
        notify: Notify,
    ) -> None:
        self.field = field
        self.copies = copies
        spellings: Counter[tuple[type, Label]] = Counter()
        rows = 0
        for labellings in batches:
            spellings += count_spellings(labellings)
            rows += len(labellings)
        if rows and not spellings:
            raise DataError(f"--balance found no label in {quote(field)}; name the field with --label FIELD")
        self.labels = LabelSet()
        self.labels.add(spellings, case, notify)
        counts = np.bincount(self.labels.number([label for _, label in spellings]).ids, list(spellings.values()))
        written_as_is = 1 if originals else 0
        target_rows = counts.max(initial=0) * (copies + written_as_is)
        needed = target_rows / counts - written_as_is
        self.by_label = np.minimum(needed, max(copies, MOST_COPIES))
        if short := np.count_nonzero(needed > self.by_label):
            notify(
                f"{short:,} labels stay rarer than the rest, at the limit of {self.by_label.max():g} copies a record"
            )

    def wanted(self, batch: Batch, keys: Keys) -> Indexes:
        """The number of copies for each row, by its rarest label. A fraction of a copy is the chance of one more."""
        labellings = read_labels(batch, self.field)
        labels = self.labels.number([None if row in batch.faults else label for row, label in enumerate(labellings)])
        wanted = np.full(batch.size, float(self.copies))
        np.maximum.at(wanted, labels.owners, self.by_label[labels.ids])
        return np.asarray(wanted + uniform(branch(keys, "balance")), np.int64)
