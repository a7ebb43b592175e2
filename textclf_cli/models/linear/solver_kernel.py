# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Dual coordinate ascent for L2-regularised linear models, all labels in one pass over a row."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint, double, p_double, p_float
from cython.cimports.libc.math import exp, fabs, log
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t
from cython.cimports.textclf_cli.models.linear.rows_kernel import RowReader, gather

SURE = cython.declare(cython.float, 0.96)
TINY = cython.declare(double, 1e-12)


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Solver:
    """Updates a fit's weights and the duals in place, one row at a time.

    The loss is "hinge" (squared, one against the rest), "sigmoid" (for each label) or "softmax". `targets` is a CSR
    matrix of how far each label applies to each row, and `costs` has each row's C. The bias is a feature of every row.
    """

    reader: RowReader
    weights: cython.float[:, ::1]
    bias: cython.float[::1]
    squared_scales: cython.float[::1]
    norms: cython.float[:, ::1]  # each row's inverse norm and squared length
    label_starts: int64_t[::1]
    label_ids: int32_t[::1]
    label_values: cython.float[::1]
    costs: cython.float[::1]
    bias_squared_scale: cython.float
    first_label = cython.declare(Py_ssize_t, visibility="public")  # the label of the first output
    # With the hinge loss, a negative becomes a support vector only if it is further than this inside the margin.
    tolerance = cython.declare(cython.float, visibility="public")
    hinge: bint
    softmax: bint
    duals: cython.float[:, ::1]  # signed: what each row has added to each label's weights
    truth: cython.float[::1]
    scratch: double[:, ::1]

    def __init__(
        self, fit: Any, targets: Any, duals: Any, costs: Any, loss: str, bias_squared_scale: cython.float
    ) -> None:
        self.reader = fit.subset.reader
        self.squared_scales = fit.weights.scaling.squared_scales
        self.norms = fit.norms
        self.weights, self.bias = fit.weights.matrix, fit.weights.bias
        self.label_starts, self.label_ids, self.label_values = targets.starts, targets.ids, targets.values_or_ones()
        self.costs, self.bias_squared_scale = costs, bias_squared_scale
        self.hinge, self.softmax = loss == "hinge", loss == "softmax"
        self.duals = duals
        self.truth = np.zeros(len(self.bias), np.float32)
        self.scratch = np.zeros((2, len(self.bias) + 1))

    def visit(self, rows: int64_t[::1]) -> float:
        """Takes one step for each row, and returns by how much the steps moved the rows' own scores, in all."""
        steps: cython.float[::1] = np.empty(self.weights.shape[1], np.float32)
        moved: int32_t[::1] = np.empty(self.weights.shape[1], np.int32)
        table: p_float = cython.address(self.weights[0, 0])
        squared_scales: p_float = cython.address(self.squared_scales[0])
        width: Py_ssize_t = self.weights.shape[1]
        movement: double = 0
        index: Py_ssize_t
        at: Py_ssize_t
        label: Py_ssize_t
        with cython.nogil:
            for index in range(rows.shape[0]):
                row: Py_ssize_t = rows[index]
                count: Py_ssize_t = self.reader.read(row)
                columns: cython.pointer[uint32_t] = self.reader.current
                gather(self.weights, columns, count, cython.address(steps[0]))
                self._find_steps(row, cython.address(steps[0]))
                changes: Py_ssize_t = 0
                for label in range(self.bias.shape[0]):
                    step: cython.float = steps[label]
                    if step:
                        self.duals[row, label] += step
                        self.bias[label] += step * self.bias_squared_scale
                        movement += fabs(step) * (self.norms[row, 1] + self.bias_squared_scale)
                        steps[changes], moved[changes] = step * self.norms[row, 0], label
                        changes += 1
                if not changes:
                    continue
                if width == 1:  # a loop of its own is twice as fast
                    step = steps[0]
                    for at in range(count):
                        table[columns[at]] += squared_scales[columns[at]] * step
                    continue
                for at in range(count):
                    squared_scale: cython.float = squared_scales[columns[at]]
                    for label in range(changes):
                        table[columns[at] * width + moved[label]] += squared_scale * steps[label]
        return movement

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _find_steps(self, row: Py_ssize_t, values: p_float) -> cython.void:
        """Turns the row's weight sums into changes of its duals."""
        labels: Py_ssize_t = self.bias.shape[0]
        curvature: cython.float = self.norms[row, 1] + self.bias_squared_scale
        label: Py_ssize_t
        for label in range(labels):
            values[label] = values[label] * self.norms[row, 0] + self.bias[label]
            self.truth[label] = 0
        for label in range(self.label_starts[row], self.label_starts[row + 1]):
            output: Py_ssize_t = self.label_ids[label] - self.first_label
            if 0 <= output < labels:  # the second of two labels has no score of its own
                self.truth[output] = self.label_values[label]
        if not self.hinge:
            size: Py_ssize_t = labels if self.softmax else 1
            for label in range(labels // size):
                self._logistic_steps(row, label * size, size, curvature, values)
            return
        ridge: cython.float = 0.5 / self.costs[row]
        for label in range(labels):  # Hsieh et al. 2008
            sign: cython.float = 2 * self.truth[label] - 1
            dual: cython.float = self.duals[row, label]
            step: cython.float = (sign - values[label] - ridge * dual) / (curvature + ridge)
            # A dual keeps its label's sign. For a label that applies only in part, the expected loss is a parabola
            # with no flat side, so there is no such bound.
            if sign > SURE:
                step = max(step, -dual)
            elif sign < -SURE:
                step = min(step, -dual) if dual or values[label] > self.tolerance - 1 else 0
            values[label] = step

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _logistic_steps(
        self, row: Py_ssize_t, first: Py_ssize_t, size: Py_ssize_t, curvature: double, values: p_float
    ) -> cython.void:
        """Moves the probabilities that the duals imply towards the model's. A lone score is against a fixed zero."""
        implied: p_double = cython.address(self.scratch[0, 0])
        actual: p_double = cython.address(self.scratch[1, 0])
        cost: double = self.costs[row]
        top: double = values[first] if size > 1 else 0
        at: Py_ssize_t
        for at in range(size):
            top = max(top, values[first + at])
        total: double = 0 if size > 1 else exp(-top)
        for at in range(size):
            implied[at] = self.truth[first + at] - self.duals[row, first + at] / cost
            actual[at] = exp(values[first + at] - top)
            total += actual[at]
        distance: double = 0
        for at in range(size):
            actual[at] /= total
            distance += (actual[at] - implied[at]) * (actual[at] - implied[at])
        implied[size], actual[size] = 1 - implied[0], 1 - actual[0]
        step_size: double = 0
        if distance > 1e-10:
            step_size = line_search(implied, actual, max(size, 2), cost * curvature * distance)
        for at in range(size):
            step: double = cost * step_size * (implied[at] - actual[at])
            values[first + at] = step if fabs(step) > 1e-7 * cost else 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def line_search(start: p_double, goal: p_double, size: Py_ssize_t, penalty: double) -> double:
    """How far to go from one distribution to the other: a bracketed Newton search on the dual objective."""
    low: double = 0
    high: double = 1
    step_size: double = 0.5
    at: Py_ssize_t
    for _ in range(12):
        slope: double = -step_size * penalty
        curvature: double = penalty
        for at in range(size):
            gap: double = goal[at] - start[at]
            if fabs(gap) > 1e-7:
                between: double = max(start[at] + step_size * gap, TINY)
                slope += gap * log(max(goal[at], TINY) / between)
                curvature += gap * gap / between
        step: double = slope / curvature
        if fabs(step) < 0.02 * step_size:
            break
        if slope > 0:
            low = step_size
        else:
            high = step_size
        if low < step_size + step < high:
            step_size += step
        else:  # Newton's step leaves the bracket, so bisect; towards zero, faster
            step_size = max((low + high) / 2 if low else high / 8, TINY)
    return step_size
