"""One linear model in training: its weights, its scores for rows of the corpus, and the epochs that improve it."""

from dataclasses import dataclass

import numpy as np

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.core.spill import SpillArray
from textclf_cli.core.threads import slices
from textclf_cli.models.linear.learner import Report
from textclf_cli.models.linear.scaling import Scaling
from textclf_cli.models.linear.scorer import for_each_label
from textclf_cli.models.linear.solver_kernel import Solver
from textclf_cli.models.linear.subset import Subset

BLOCK_TOKENS = 1 << 17
BLOCK_DUALS = 1 << 20


@dataclass(frozen=True)
class Weights:
    """All that is needed to save a model. Learners return this and drop the `Fit`, as compression needs the memory."""

    matrix: Floats  # columns by outputs, each multiplied by its column's scale, so that scoring only adds
    bias: Floats
    scaling: Scaling

    @classmethod
    def zeros(cls, scaling: Scaling, outputs: int) -> "Weights":
        width = 1 if outputs == 1 else (outputs + 3) // 4 * 4  # the kernels add four floats at a time
        matrix = np.zeros((len(scaling.squared_scales), width), np.float32)
        return cls(matrix, np.zeros(outputs, np.float32), scaling)


class Fit:
    """Weights that start at zero, with the rows that they learn from. Learners change the weights in place."""

    def __init__(self, subset: Subset, scaling: Scaling, outputs: int, scored_rows: Rows | None = None) -> None:
        """It can score only `scored_rows`, which are by default those of the subset."""
        self.subset = subset
        self.norms = scaling.row_norms(subset, subset.rows if scored_rows is None else scored_rows)
        self.inverse_norms = self.norms[:, 0]
        self.weights = Weights.zeros(scaling, outputs)

    def output_scores(self, rows: Rows) -> Floats:
        """Rows by outputs."""
        bias = self.weights.bias
        sums: Floats = self.subset.reader.sum_weights(rows, self.weights.matrix)[:, : len(bias)]
        return sums * self.inverse_norms[rows, None] + bias

    def scores(self, rows: Rows) -> Floats:
        """Rows by labels."""
        return for_each_label(self.subset.data.task, self.output_scores(rows))


class DualAscent:
    """Improves a fit by dual coordinate ascent. `Solver` describes the arguments."""

    def __init__(self, fit: Fit, costs: Floats, loss: str, bias_squared_scale: float) -> None:
        self.fit, self.subset = fit, fit.subset
        job, outputs = fit.subset.job, len(fit.weights.bias)
        self.random = np.random.default_rng(job.seed)
        self.spill = SpillArray.zeros(len(job.data.inputs) * outputs, np.float32, job.runtime.memory // 32)
        self.duals: Floats = self.spill.values.reshape(-1, outputs)
        self.solver = Solver(fit, job.data.truth, self.duals, costs, loss, bias_squared_scale)

    def rescale(self, factors: Floats) -> None:
        """Multiplies each column's scale by its factor. The weights and duals follow, so the ascent can go on."""
        weights, squares = self.fit.weights, factors * factors
        weights.scaling.squared_scales[:] *= squares
        weights.matrix[:] *= squares[:, None]
        norms = weights.scaling.row_norms(self.subset, self.subset.rows)
        rows_a_block = max(BLOCK_DUALS // self.duals.shape[1], 1)
        for start in range(0, len(self.subset.rows), rows_a_block):
            rows = self.subset.rows[start : start + rows_a_block]
            self.duals[rows] *= (self.fit.inverse_norms[rows] / norms[rows, 0].clip(1e-12))[:, None]
            self.spill.release()
        self.fit.norms[:] = norms  # in place, since the solver reads this array

    def epoch(self, rows: Rows, report: Report, progress: float) -> float:
        """Visits the rows once in random order, and returns how far their scores moved. Reports `progress` in all.

        The rows are shuffled already, so it is enough to reorder blocks of them, and the rows within a block.
        """
        blocks = slices(self.subset.data.lengths[rows], BLOCK_TOKENS)
        movement = 0.0
        for index in self.random.permutation(len(blocks)):
            block = self.random.permutation(rows[blocks[index]])
            movement += self.solver.visit(block)
            report(progress * len(block) / max(len(rows), 1))
            self.subset.corpus.spill.release()
            self.spill.release()
        return movement
