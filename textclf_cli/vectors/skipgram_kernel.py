# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Skip-gram with negative sampling (Mikolov et al. 2013). Threads share the weights without locks."""

import cython
from cython import Py_ssize_t, p_float
from cython.cimports.libc.math import expf
from cython.cimports.libc.stdint import int32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textclf_cli.machine import prefetch

MULTIPLIER = cython.declare(uint64_t, 6364136223846793005)
INCREMENT = cython.declare(uint64_t, 1442695040888963407)
LANES = 8  # rows are padded to a multiple of this


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def draw(state: cython.pointer[uint64_t], below: uint64_t) -> Py_ssize_t:
    state[0] = state[0] * MULTIPLIER + INCREMENT
    return (state[0] >> 32) * below >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def dot(first: p_float, second: p_float, size: Py_ssize_t) -> cython.float:
    """Eight sums side by side, which the compiler may vectorise without reordering any."""
    sums: cython.float[8] = [0, 0, 0, 0, 0, 0, 0, 0]
    block: Py_ssize_t
    lane: Py_ssize_t
    for block in range(size >> 3):
        for lane in range(8):
            sums[lane] += first[8 * block + lane] * second[8 * block + lane]
    return ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]))


def learn(
    words: int32_t[::1],
    texts: int32_t[::1],
    inputs: cython.float[:, ::1],
    outputs: cython.float[:, ::1],
    noise: int32_t[::1],
    scratch: cython.float[::1],
    window: Py_ssize_t,
    negatives: Py_ssize_t,
    rate: cython.float,
    seed: uint64_t,
) -> None:
    """One pass over `words`, where `texts` tells which text each is in. `scratch` has room for a row.

    All the words round a centre share its negative samples, so those rows are fetched once and stay in cache.
    """
    size: Py_ssize_t = inputs.shape[1]
    targets = cython.declare(p_float[64])
    errors = cython.declare(cython.float[64])
    before: p_float = cython.address(scratch[0])
    centre: Py_ssize_t
    near: Py_ssize_t
    target: Py_ssize_t
    at: Py_ssize_t
    with cython.nogil:
        for centre in range(words.shape[0]):
            targets[0] = cython.address(outputs[words[centre], 0])
            count: Py_ssize_t = 1
            for _ in range(min(negatives, 63)):
                other: int32_t = noise[draw(cython.address(seed), noise.shape[0])]
                targets[count] = cython.address(outputs[other, 0])
                prefetch(targets[count])
                count += other != words[centre]
            reach: Py_ssize_t = 1 + draw(cython.address(seed), window)
            for near in range(max(centre - reach, 0), min(centre + reach + 1, words.shape[0])):
                if near == centre or texts[near] != texts[centre]:
                    continue
                vector: p_float = cython.address(inputs[words[near], 0])
                for target in range(count):
                    errors[target] = dot(vector, targets[target], size)
                for target in range(count):
                    errors[target] = rate * ((target == 0) - 1 / (1 + expf(-errors[target])))
                memcpy(before, vector, size * 4)
                for target in range(count):
                    row: p_float = targets[target]
                    error: cython.float = errors[target]
                    for at in range(size):
                        vector[at] += error * row[at]
                        row[at] += error * before[at]
