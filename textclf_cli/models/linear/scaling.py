"""The values in the feature matrix: a scale for each column, such as its idf, and a norm for each row."""

from dataclasses import dataclass

import numpy as np

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.core.csr import row_sums
from textclf_cli.models.linear.subset import Subset


@dataclass(frozen=True)
class Scaling:
    """One occurrence of a feature in a row has the value `scale / norm`."""

    frequencies: Floats  # in how many rows each column occurs
    squared_scales: Floats  # for each column; 0 if it is not learned
    normalised: bool  # whether rows are divided by their L2 norm; if not, every norm is 1

    @classmethod
    def of(cls, subset: Subset, frequencies: Floats, scales: Floats, normalised: bool) -> "Scaling":
        """With these scales, except that a column in too few rows is worth nothing."""
        common_enough = frequencies > subset.corpus.min_rows - 1
        return cls(frequencies, scales * scales * common_enough, normalised)

    @classmethod
    def textbook(cls, subset: Subset, tfidf: bool) -> "Scaling":
        """L2-normalised tf-idf, or plain counts, as scikit-learn has them."""
        frequencies = subset.document_frequencies(np.ones(len(subset.data.inputs), np.float32))
        scales = idf(frequencies, len(subset.rows)) if tfidf else np.ones_like(frequencies)
        return cls.of(subset, frequencies, scales, normalised=tfidf)

    def row_norms(self, subset: Subset, rows: Rows) -> Floats:
        """For each of `rows`, its inverse norm and its squared length after scaling; zeros for the other rows.

        They are the two columns of one array, since the solver reads them together.
        """
        words = subset.corpus.words
        of_words = row_sums(self.squared_scales[words.ids[:-1]], words.starts).astype(np.float32)
        of_entries = np.concatenate([self.squared_scales, of_words])
        norms = np.zeros((len(subset.data.inputs), 2), np.float32)
        for chunk in subset.chunks(rows):
            subset.reader.measure(chunk, of_entries, self.normalised, norms)
        return norms


def idf(frequencies: Floats, rows: int, smoothing: float = 1) -> Floats:
    """The smoothed inverse document frequency of each column."""
    return np.asarray(np.log((rows + smoothing) / (frequencies + smoothing)) + 1)
