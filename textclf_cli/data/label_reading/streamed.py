"""Reads labels for a command that writes each row before it has seen the next."""

from textclf_cli.core.runtime import Notify
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.errors import DataError
from textclf_cli.io.batch import Batch
from textclf_cli.io.label_values import Labelling


class StreamedLabels:
    """The first lists show whether they have a yes or no for each label. `finish` checks the whole column."""

    def __init__(self, reader: LabelReader) -> None:
        self.reader = reader
        self.seen: list[Labelling] = []
        self.saw_lists = False

    def read(self, batch: Batch) -> list[Labelling]:
        labellings = self.reader.read(batch)
        self.seen += batch.good(labellings)
        positions = self.reader.positions
        if (
            not self.saw_lists
            and self.reader.has_cells_of_labels
            and any(isinstance(row, list) and row for row in labellings)
        ):
            self.saw_lists = True
            positions.length = positions.find_length(batch.good(labellings))
        return batch.convert(positions.named, labellings, None)

    def finish(self, notify: Notify) -> None:
        assumed = self.reader.positions.length
        self.reader.settle(self.seen, notify)
        if self.reader.positions.length != assumed:
            raise DataError(
                "the first rows do not show whether the lists of 0 and 1 are labels, or a yes or no for each label; "
                "put a row of another kind first"
            )
