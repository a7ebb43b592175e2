"""How many copies each record needs for all labels to be about as common."""

import numpy as np

from textclf_cli.augmentation.hash_rng import Keys, branch, uniform
from textclf_cli.augmentation.words import Indexes
from textclf_cli.core.runtime import Notify
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.data.labels import LabelCase, LabelSet, count_spellings
from textclf_cli.errors import DataError
from textclf_cli.io.batch import Batch
from textclf_cli.io.label_values import Labelling

MOST_COPIES = 100  # of one record; more would only teach the model that record


class Balance:
    """Oversampling: the commonest label's records get `copies` copies, and the others enough to catch up."""

    def __init__(
        self,
        labellings: list[Labelling],
        reader: LabelReader,
        case: LabelCase,
        copies: int,
        originals: bool,
        notify: Notify,
    ) -> None:
        self.reader = reader
        self.copies = copies
        spellings = count_spellings(reader.settle(labellings, notify))
        if labellings and not spellings:
            raise DataError(f"--balance found no label in {reader.field_names}; {reader.advice()}")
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
        labellings = self.reader.read_settled(batch)
        labels = self.labels.number([None if row in batch.faults else label for row, label in enumerate(labellings)])
        wanted = np.full(batch.size, float(self.copies))
        np.maximum.at(wanted, labels.owners, self.by_label[labels.ids])
        return np.asarray(wanted + uniform(branch(keys, "balance")), np.int64)
