# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""Computes the softmax, each row's best label, and precise scores. NumPy is slow on short rows, and on a single one."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, double, p_float
from cython.cimports.libc.math import INFINITY, exp, fabs, isfinite, log, powf, rint
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textclf_cli.machine import unlikely, wide_void

from textclf_cli.errors import ModelError

# As the bits of a float, which rise as a negative one falls.
MINUS_SIXTY = cython.declare(uint32_t, 0xC2700000)
MINUS_INFINITY = cython.declare(uint32_t, 0xFF800000)
# The log-odds past which float64 runs short of digits: within 0.000000002 of 1, and at about 1e-260.
HIGH_TAIL = cython.declare(double, 20)
LOW_TAIL = cython.declare(double, 600)
LEAST_TRUSTED = cython.declare(double, 1e-8)  # of float32 probabilities; a smaller one is computed from log-odds


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def exp_of_negative(value: cython.float) -> cython.float:
    """exp(value) for value <= 0, by range reduction and a Taylor polynomial, to a relative error of 1e-5.

    Unlike expf, compilers vectorise it.
    """
    bits: uint32_t = 0
    memcpy(cython.address(bits), cython.address(value), 4)
    bits = min(bits, MINUS_SIXTY) if bits <= MINUS_INFINITY else bits  # NaN stays
    memcpy(cython.address(value), cython.address(bits), 4)
    twos: cython.float = value * as_float(1.442695041)
    rounded: cython.float = twos + as_float(12583039)  # 1.5 * 2**23 + 127: its low bits become the exponent
    x: cython.float = (twos - (rounded - as_float(12583039))) * as_float(0.6931471806)
    memcpy(cython.address(bits), cython.address(rounded), 4)
    bits <<= 23
    memcpy(cython.address(value), cython.address(bits), 4)
    tail: cython.float = as_float(1.0 / 24) + x * (as_float(1.0 / 120) + x * as_float(1.0 / 720))
    return value * (1 + x * (1 + x * (as_float(0.5) + x * (as_float(1.0 / 6) + x * tail))))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def as_float(constant: double) -> cython.float:
    return constant


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sum(values: p_float, count: Py_ssize_t) -> double:
    lanes: double[4] = [0, 0, 0, 0]  # separate sums do not wait for each other
    at: Py_ssize_t
    lane: Py_ssize_t
    for at in range(0, count - 3, 4):
        for lane in range(4):
            lanes[lane] += values[at + lane]
    for at in range(count & -4, count):
        lanes[0] += values[at]
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _to_probabilities(logits: p_float, count: Py_ssize_t, highest: cython.float, factor: cython.float) -> wide_void:
    """Replaces some logits by the softmax of `factor` times them."""
    at: Py_ssize_t
    for at in range(count):
        logits[at] = exp_of_negative((logits[at] - highest) * factor)
    inverse: cython.float = 1 / _sum(logits, count)
    for at in range(count):
        logits[at] *= inverse


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sum_of_exps(values: p_float, count: Py_ssize_t, highest: cython.float, factor: cython.float) -> double:
    """The sum of `exp((value - highest) * factor)`."""
    total: double = 0
    at: Py_ssize_t
    for at in range(count):
        total += exp_of_negative((values[at] - highest) * factor)
    return total


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _precise_probability(log_odds: double) -> double:
    """The sigmoid, but for tails that are flatter, so that float64 keeps different values apart.

    A plain sigmoid is exactly 1 from 37 up. Here the odds grow in a straight line once they are in a tail.
    """
    size: double = min(fabs(log_odds), 1e6)
    tail: double = HIGH_TAIL if log_odds > 0 else LOW_TAIL
    smaller: double = 1 / (1 + exp(min(size, tail)) * (1 + max(size - tail, 0)))
    return 1 - smaller if log_odds > 0 else smaller


@cython.final
@cython.auto_pickle(False)
@cython.cclass
class Softmax:
    """Computes the softmax of `scale * score + shift`, damped as `Calibration` describes."""

    scales: cython.float[::1]
    shifts: cython.float[::1]
    damping: cython.float
    damped_from: cython.float

    def __init__(self, scales: Any, shifts: Any, damping: float = 0, damped_from: float = 1) -> None:
        self.scales, self.shifts = np.array([scales, shifts], np.float32)
        self.damping = damping
        self.damped_from = damped_from

    def probabilities(self, scores: cython.const[cython.float][:, ::1]) -> Any:
        result = np.empty((scores.shape[0], self._labels(scores)), np.float32)
        view: cython.float[:, ::1] = result
        row: Py_ssize_t
        with cython.nogil:
            for row in range(scores.shape[0]):
                self._fill(cython.address(scores[row, 0]), cython.address(view[row, 0]))
        return result

    def best(self, scores: cython.const[cython.float][:, ::1], labels: list) -> list:  # type: ignore[type-arg]
        """For each row, its likeliest label and that one's confidence."""
        rows: Py_ssize_t = scores.shape[0]
        memory = bytearray(16 * rows + 4 * self._labels(scores))  # arrays would take longer to make than one row takes
        ids: cython.pointer[int64_t] = cython.cast(cython.pointer[int64_t], cython.cast(cython.p_char, memory))
        confidences: cython.p_double = cython.cast(cython.p_double, ids + rows)
        self._find_best(scores, ids, confidences, cython.cast(p_float, confidences + rows))
        results = []
        row: Py_ssize_t
        for row in range(rows):
            results.append({"prediction": labels[ids[row]], "confidence": confidences[row]})
        return results

    def best_ids(self, scores: cython.const[cython.float][:, ::1]) -> tuple[Any, Any]:
        """As `best`, in two arrays, with each label's id."""
        scratch: cython.float[::1] = np.empty(self._labels(scores), np.float32)
        ids: int64_t[::1] = np.empty(scores.shape[0] + 1, np.int64)
        confidences: double[::1] = np.empty(scores.shape[0] + 1)
        self._find_best(scores, cython.address(ids[0]), cython.address(confidences[0]), cython.address(scratch[0]))
        return np.asarray(ids)[: scores.shape[0]], np.asarray(confidences)[: scores.shape[0]]

    @cython.cfunc
    def _find_best(
        self,
        scores: cython.const[cython.float][:, ::1],
        ids: cython.pointer[int64_t],
        confidences: cython.p_double,
        scratch: p_float,
    ) -> None:
        row: Py_ssize_t
        with cython.nogil:
            for row in range(scores.shape[0]):
                ids[row] = self._fill(cython.address(scores[row, 0]), scratch)
                confidences[row] = scratch[ids[row]]
        for row in range(scores.shape[0]):
            confidences[row] = _shown(confidences[row])

    def best_with_score(self, scores: cython.const[cython.float][:, ::1], labels: list, id: Py_ssize_t) -> list:  # type: ignore[type-arg]
        """The results of `best`, each with the probability of label `id` as `score`."""
        probabilities: cython.float[::1] = np.empty(self._labels(scores), np.float32)
        ids: Py_ssize_t[::1] = self._checked([id])
        results = []
        row: Py_ssize_t
        for row in range(scores.shape[0]):
            best: Py_ssize_t = self._fill(cython.address(scores[row, 0]), cython.address(probabilities[0]))
            confidence: double = _shown(probabilities[best])
            score: double = self._score(cython.address(scores[row, 0]), cython.address(probabilities[0]), best, ids[0])
            results.append({"prediction": labels[best], "score": score, "confidence": confidence})
        return results

    def scores_of_label(self, scores: cython.const[cython.float][:, ::1], id: Py_ssize_t) -> Any:
        """For each row, the `score` of `best_with_score`."""
        probabilities: cython.float[::1] = np.empty(self._labels(scores), np.float32)
        ids: Py_ssize_t[::1] = self._checked([id])
        result = np.empty(scores.shape[0])
        out: double[::1] = result
        row: Py_ssize_t
        with cython.nogil:
            for row in range(scores.shape[0]):
                best: Py_ssize_t = self._fill(cython.address(scores[row, 0]), cython.address(probabilities[0]))
                out[row] = self._score(cython.address(scores[row, 0]), cython.address(probabilities[0]), best, ids[0])
        return result

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _score(
        self, scores: cython.pointer[cython.const[cython.float]], filled: p_float, best: Py_ssize_t, id: Py_ssize_t
    ) -> double:
        """One label's precise probability, from those that `_fill` wrote. It spoils them."""
        smaller: double = filled[id]
        if id == best:  # near 1, only what the others leave is precise
            filled[id] = 0
            smaller = _sum(filled, self.scales.shape[0])
        if smaller >= LEAST_TRUSTED:
            return 1 - smaller if id == best else smaller
        log_odds: double = 0
        self._logits(scores, filled)
        self._log_odds(filled, best, cython.address(id), 1, cython.address(log_odds))
        return _precise_probability(log_odds)

    def best_with_probabilities(self, scores: cython.const[cython.float][:, ::1], labels: list) -> Any:  # type: ignore[type-arg]
        """The results of `best` and of `probabilities`, from one softmax."""
        table = np.empty((scores.shape[0], self._labels(scores)), np.float32)
        probabilities: cython.float[:, ::1] = table
        best: Py_ssize_t[::1] = np.empty(scores.shape[0], np.intp)
        row: Py_ssize_t
        with cython.nogil:
            for row in range(scores.shape[0]):
                best[row] = self._fill(cython.address(scores[row, 0]), cython.address(probabilities[row, 0]))
        results = []
        for row in range(scores.shape[0]):
            results.append({"prediction": labels[best[row]], "confidence": _shown(probabilities[row, best[row]])})
        return results, table

    def log_odds(self, scores: cython.const[cython.float][:, ::1], wanted: Any) -> Any:
        """Rows by the `wanted` ids: the log-odds of each of those labels against all the others, in float64."""
        logits: cython.float[::1] = np.empty(self._labels(scores), np.float32)
        ids: Py_ssize_t[::1] = self._checked(wanted)
        result = np.empty((scores.shape[0], ids.shape[0]))
        out: double[:, ::1] = result
        row: Py_ssize_t
        with cython.nogil:
            for row in range(scores.shape[0]):
                best: Py_ssize_t = self._logits(cython.address(scores[row, 0]), cython.address(logits[0]))
                self._log_odds(
                    cython.address(logits[0]), best, cython.address(ids[0]), ids.shape[0], cython.address(out[row, 0])
                )
        return result

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _log_odds(
        self,
        logits: p_float,
        best: Py_ssize_t,
        ids: cython.pointer[Py_ssize_t],
        count: Py_ssize_t,
        out: cython.p_double,
    ) -> cython.void:
        """Writes one row of `log_odds`. The best label's rivals are summed apart from it, or it would drown them."""
        top: cython.float = logits[best]
        damper: cython.float = self._damper(logits, top) if self.damping else 1
        logits[best] = -INFINITY
        second: cython.float = -INFINITY
        label: Py_ssize_t
        for label in range(self.scales.shape[0]):
            if unlikely(logits[label] > second):
                second = logits[label]
        lead: double = (cython.cast(double, top) - second) * damper
        rivals: double = 1  # as a multiple of the second best
        if self.scales.shape[0] > 2:
            rivals = _sum_of_exps(logits, self.scales.shape[0], second, damper)
        at: Py_ssize_t
        for at in range(count):
            if ids[at] == best:
                out[at] = lead - log(rivals)
            else:
                behind: double = (cython.cast(double, top) - logits[ids[at]]) * damper
                out[at] = -behind - log(1 + (rivals * exp(-lead) - exp(-behind)))

    def _checked(self, wanted: Any) -> Any:
        ids = np.array(wanted, np.intp)
        if not 0 <= ids.min() <= ids.max() < self.scales.shape[0]:
            raise AssertionError("there is no such label")
        return ids

    @cython.cfunc
    def _labels(self, scores: cython.const[cython.float][:, ::1]) -> Py_ssize_t:
        if scores.shape[1] != self.scales.shape[0]:
            raise AssertionError("there must be one score for each label")
        return scores.shape[1]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _logits(self, scores: cython.pointer[cython.const[cython.float]], out: p_float) -> Py_ssize_t:
        """Writes one row's undamped logits to `out`, and returns its best label."""
        best: Py_ssize_t = 0
        label: Py_ssize_t
        for label in range(self.scales.shape[0]):
            out[label] = scores[label] * self.scales[label] + self.shifts[label]
        top: cython.float = out[0]
        for label in range(1, self.scales.shape[0]):
            if unlikely(out[label] > top):
                best, top = label, out[label]
        return best

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _fill(self, scores: cython.pointer[cython.const[cython.float]], out: p_float) -> Py_ssize_t:
        """Writes one row's probabilities to `out`, and returns its best label."""
        best: Py_ssize_t = self._logits(scores, out)
        top: cython.float = out[best]
        _to_probabilities(out, self.scales.shape[0], top, self._damper(out, top) if self.damping else 1)
        return best

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _damper(self, logits: p_float, top: cython.float) -> cython.float:
        """The factor for one row's logits, from how far the best is ahead of their mean."""
        lead: cython.float = top - _sum(logits, self.scales.shape[0]) / self.scales.shape[0]
        return powf(lead / self.damped_from, -self.damping) if lead > self.damped_from else 1


@cython.cfunc
@cython.exceptval(-1)
def _shown(probability: double) -> double:
    if not isfinite(probability):
        raise ModelError("the model's weights are so large that its scores overflow")
    return min(max(rint(probability * 1e6), 1), 999_999) / 1e6


def shown(probabilities: Any) -> Any:
    """Rounds probabilities as output shows them: to six decimals, and never to 0 or 1."""
    result = np.array(probabilities, float, order="C")
    values: double[::1] = result.reshape(-1)
    at: Py_ssize_t
    for at in range(values.shape[0]):
        values[at] = _shown(values[at])
    return result


def precise_probabilities(log_odds: cython.const[double][:]) -> Any:
    """The `score` for each of some log-odds."""
    result = np.empty(log_odds.shape[0])
    out: double[::1] = result
    at: Py_ssize_t
    for at in range(log_odds.shape[0]):
        out[at] = _precise_probability(log_odds[at])
    return result


def rows_at_least(answers: list, field: str, least: double) -> list:  # type: ignore[type-arg]
    """The indexes of the answers in which a field is at least `least`. A null never is."""
    rows = []
    at: Py_ssize_t
    for at in range(len(answers)):
        answer: dict = answers[at]  # type: ignore[type-arg]
        value = answer[field]
        if value is not None and cython.cast(double, value) >= least:
            rows.append(at)
    return rows


def with_scores(answers: list, values: cython.const[double][::1]) -> list:  # type: ignore[type-arg]
    """Each answer with its `score`. That goes between `prediction` and `confidence`, where no user's field would be."""
    results = []
    at: Py_ssize_t
    for at in range(min(len(answers), values.shape[0])):
        answer: dict = answers[at]  # type: ignore[type-arg]
        result = {"prediction": answer["prediction"], "score": values[at], "confidence": answer["confidence"]}
        if len(answer) > 2:
            result.update(answer)
        results.append(result)
    return results


def zeros_among(values: cython.const[int32_t][:]) -> list:  # type: ignore[type-arg]
    """The indexes of the values that are 0."""
    return [at for at in range(values.shape[0]) if not values[at]]
