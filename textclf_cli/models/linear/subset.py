"""The rows of a corpus that one fit learns from, and the counts of their features."""

from collections.abc import Iterator

import numpy as np

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.core.csr import offsets
from textclf_cli.core.threads import slices
from textclf_cli.models.architecture import Job
from textclf_cli.models.linear.corpus import Corpus
from textclf_cli.models.linear.rows_kernel import RowReader
from textclf_cli.models.linear.sparse_vectors import EMPTY, SparseVector

BYTES_PER_CHUNK_TOKEN = 250  # of --memory


class Subset:
    """Some rows of a corpus. It has scratch space, so each thread needs its own."""

    def __init__(self, job: Job, corpus: Corpus, rows: Rows) -> None:
        self.job, self.data, self.corpus, self.rows = job, job.data, corpus, rows
        self.reader = RowReader(corpus)

    def chunks(self, rows: Rows) -> Iterator[Rows]:
        """Yields as many rows at a time as may be in memory, and releases their pages afterwards."""
        if not self.corpus.spill.on_disk or not len(rows):
            yield rows
            return
        for part in slices(self.data.lengths[rows], self.job.runtime.memory // BYTES_PER_CHUNK_TOKEN):
            yield rows[part]
            self.corpus.spill.release()

    def group_by_label(self, rows: Rows) -> list[Rows]:
        """For each label, those of the rows that have it."""
        labels = self.data.labels.take(rows)
        starts = offsets(np.bincount(labels.ids, minlength=self.data.task.labels))
        return np.split(rows[labels.owners[np.argsort(labels.ids, kind="stable")]], starts[1:-1])

    def count(self, rows: Rows, row_weights: Floats, once: bool) -> SparseVector:
        """The weighted count of each column that occurs in the rows. With `once`, repeats in a row do not count."""
        counts = EMPTY
        for chunk in self.chunks(rows):
            counts = SparseVector(*self.reader.count(chunk, row_weights, once, counts))
        return counts

    def count_by_label(self, row_weights: Floats, once: bool) -> list[SparseVector]:
        """As `count`, for the rows of each label."""
        by_label = [EMPTY] * self.data.task.labels
        for chunk in self.chunks(self.rows):
            for label, group in enumerate(self.group_by_label(chunk)):
                by_label[label] = SparseVector(*self.reader.count(group, row_weights, once, by_label[label]))
        return by_label

    def document_frequencies(self, row_weights: Floats, by_label: list[SparseVector] | None = None) -> Floats:
        """In how many rows each column occurs. Counts by label, if given, spare a pass where labels are exclusive."""
        if by_label and not self.data.task.multi_label:
            parts = by_label
        else:
            parts = [self.count(self.rows, row_weights, once=True)]
        frequencies = np.zeros(len(self.corpus.keys), np.float32)
        for columns, counts in parts:
            frequencies[columns] += counts
        return frequencies
