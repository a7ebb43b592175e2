# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""The output layer of an imported model. BLAS would round a text's scores differently in another batch."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_float
from cython.cimports.libc.math import fabsf
from cython.cimports.libc.stdint import int32_t


def multiply(means: cython.const[cython.float][:, ::1], weights: cython.const[cython.float][:, ::1]) -> Any:
    """The matrix product `means @ weights`."""
    width: Py_ssize_t = weights.shape[0]
    outputs: Py_ssize_t = weights.shape[1]
    result = np.zeros((means.shape[0], outputs), np.float32)
    view: cython.float[:, ::1] = result
    text: Py_ssize_t
    inner: Py_ssize_t
    output: Py_ssize_t
    with cython.nogil:
        for text in range(means.shape[0]):
            sums: p_float = cython.address(view[text, 0])
            mean: p_float = cython.cast(p_float, cython.address(means[text, 0]))
            for inner in range(0, width - 3, 4):  # four rows at a time need a quarter of the stores
                row: p_float = cython.cast(p_float, cython.address(weights[inner, 0]))
                a: cython.float = mean[inner]
                b: cython.float = mean[inner + 1]
                c: cython.float = mean[inner + 2]
                d: cython.float = mean[inner + 3]
                for output in range(outputs):
                    first_two: cython.float = a * row[output] + b * row[outputs + output]
                    sums[output] += first_two + (c * row[2 * outputs + output] + d * row[3 * outputs + output])
            for inner in range(width - width % 4, width):
                for output in range(outputs):
                    sums[output] += mean[inner] * weights[inner, output]
    return result


def leaf_log_probabilities(
    logits: cython.const[cython.float][:, ::1],
    costs: cython.const[cython.float][:, ::1],
    children: cython.const[int32_t][:, ::1],
) -> Any:
    """Adds up the log-probabilities of the branches from a tree's root to each leaf.

    For each text and inner node, `logits` has the log-odds of the right branch, and `costs` the negative
    log-probability of the likelier branch. Leaves are numbered first, and the root last.
    """
    leaves: Py_ssize_t = children.shape[0] + 1
    result = np.empty((logits.shape[0], leaves), np.float32)
    view: cython.float[:, ::1] = result
    totals: cython.float[::1] = np.zeros(2 * leaves - 1, np.float32)
    half: cython.float = 0.5
    text: Py_ssize_t
    node: Py_ssize_t
    with cython.nogil:
        for text in range(logits.shape[0]):
            for node in range(leaves - 2, -1, -1):
                logit: cython.float = logits[text, node]
                likelier: cython.float = totals[leaves + node] - costs[text, node]
                # The other branch is lower by the size of the logit.
                totals[children[node, 0]] = likelier - half * (fabsf(logit) + logit)
                totals[children[node, 1]] = likelier - half * (fabsf(logit) - logit)
            for node in range(leaves):
                view[text, node] = totals[node]
    return result
