"""Sets a new model against an old one on the same rows: their best guesses, and what they really answer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Mask
from textclf_cli.data.labels import LabelSet
from textclf_cli.evaluation.marking import Counts, Marks, fraction, pairs
from textclf_cli.evaluation.metrics import Outcomes, mark_labellings
from textclf_cli.evaluation.statistics import (
    adjusted_sign_tests,
    paired_interval,
    ratio_drop_p_value,
    sign_test,
    wilson_interval,
)
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label

# How the chance of a false alarm is shared out. The shares add up to 1.
OVERALL_FRACTION = 0.2
LABELS_FRACTION = 0.3
WIPED_LABELS_FRACTION = 0.35
ANSWERS_FRACTION = 0.05  # for each of the three figures below
# Calibration moves a threshold by chance, and with it many rows the same way. So a drop must also be this large.
LEAST_DROPS = {"precision": 0.03, "coverage": 0.1, "out_of_scope_refused": 0.1}
LEAST_LABEL_DROP = 0.03  # of the label's rows; a new seed shifts the borders between labels a little


def compare(new: Outcomes, old: Outcomes, label_set: LabelSet, alpha: float, none_label: Label | None = None) -> Record:
    """The `against` part of `eval`'s record. `alpha` is the chance of a false alarm in all its tests together."""
    old_guesses = mark_labellings(new.gold, old.guesses, label_set, none_label)
    new_guesses = mark_labellings(new.gold, new.guesses, label_set, none_label)
    old_answers = mark_labellings(new.gold, old.predictions, label_set, none_label)
    new_answers = mark_labellings(new.gold, new.predictions, label_set, none_label)

    rows, was_right, is_right = len(new.gold), old_guesses.right, new_guesses.right
    lost, gained = _changes(was_right, is_right)
    p_value = sign_test(lost, gained)
    multi_label = new.multi_label or old.multi_label
    return {
        "rows": rows,
        "old": _side(old_guesses, old_answers),
        "new": _side(new_guesses, new_answers),
        "change": round((gained - lost) / rows, 6),
        "interval": paired_interval(gained, lost, rows),
        "lost": lost,
        "gained": gained,
        "p_value": _rounded(p_value),
        "worse": p_value < alpha * OVERALL_FRACTION,
        "answers": _answer_tests(old_answers, new_answers, alpha),
        "labels": _label_tests(old_guesses, new_guesses, label_set.labels, multi_label, alpha),
        "flipped": [
            new.places[row]._asdict()
            | {"label": new.gold[row], "old": old.guesses[row], "new": new.guesses[row], "fixed": bool(is_right[row])}
            for row in np.flatnonzero(was_right != is_right).tolist()
        ],
    }


def _changes(before: Mask, after: Mask) -> tuple[int, int]:
    """How many rows were lost, and how many gained."""
    return int((before & ~after).sum()), int((after & ~before).sum())


def _rounded(p_value: float) -> float:
    return float(f"{p_value:.3g}")


def _side(guesses: Marks, answers: Marks) -> Record:
    right, rows = int(guesses.right.sum()), len(guesses.right)
    return {
        "accuracy": fraction(right, rows),
        "interval": wilson_interval(right, rows),
        "coverage": fraction(answers.answered.sum(), rows),
    }


def _answer_tests(old: Marks, new: Marks, alpha: float) -> list[Record]:
    """Tests what the models really answer. Coverage is of the rows in scope, since refusing the others is right."""

    def test(metric: str, before: float, now: float, p_value: float) -> Record:
        worse = p_value < alpha * ANSWERS_FRACTION and before - now >= LEAST_DROPS[metric]
        shares = {"old": round(float(before), 6), "new": round(float(now), 6)}
        return {"metric": metric, **shares, "p_value": _rounded(p_value), "worse": bool(worse)}

    def share_test(metric: str, before: Mask, now: Mask) -> Record:
        return test(metric, before.mean(), now.mean(), sign_test(*_changes(before, now)))

    tests, in_scope = [], ~new.out_of_scope
    if len(old.hit) and len(new.hit):
        p_value = ratio_drop_p_value(old.row_hits, old.predicted.sizes, new.row_hits, new.predicted.sizes)
        tests.append(test("precision", old.hit.mean(), new.hit.mean(), p_value))
    if in_scope.any():
        coverage = share_test("coverage", old.answered[in_scope], new.answered[in_scope])
        # Answering less is no loss if as many rows end up right, as when a model learns what is out of scope.
        coverage["worse"] &= bool(new.right.sum() < old.right.sum())
        tests.append(coverage)
    if not in_scope.all():
        tests.append(share_test("out_of_scope_refused", ~old.answered[~in_scope], ~new.answered[~in_scope]))
    return tests


def _significant(lost: Counts, gained: Counts, tested: Mask, alpha: float) -> Mask:
    """Which of the `tested` labels lost significantly more rows than they gained, at `alpha` for them all."""
    found = np.zeros(len(tested), bool)
    found[tested] = np.array(adjusted_sign_tests(lost[tested].tolist(), gained[tested].tolist())) < alpha
    return found


def _label_tests(old: Marks, new: Marks, labels: list[Label], multi_label: bool, alpha: float) -> list[Record]:
    """A sign test for each label that changed, the worst first.

    A label that is wiped out has no row on which both models are right. Such labels are also tested among
    themselves, so that the loss of a small one is not drowned by the ordinary changes of many others.
    """

    def count(these: NDArray[Any]) -> Counts:
        return np.bincount(these % len(labels), minlength=len(labels))

    old_hits, new_hits = pairs(old.predicted, len(labels))[old.hit], pairs(new.predicted, len(labels))[new.hit]
    kept = count(np.intersect1d(old_hits, new_hits))
    lost, gained = count(old_hits) - kept, count(new_hits) - kept
    wiped = _significant(lost, gained, (kept == 0) & (lost + gained > 0), alpha * WIPED_LABELS_FRACTION)
    if multi_label:  # giving a label wrongly is then a mistake of that label's own
        old_wrong, new_wrong = pairs(old.predicted, len(labels))[~old.hit], pairs(new.predicted, len(labels))[~new.hit]
        lost = lost + count(np.setdiff1d(new_wrong, old_wrong))
        gained = gained + count(np.setdiff1d(old_wrong, new_wrong))
    changed = lost + gained > 0
    worse = wiped | _significant(lost, gained, changed, alpha * LABELS_FRACTION)
    worse &= lost - gained >= LEAST_LABEL_DROP * new.counts.support
    tests: list[Record] = [
        {
            "label": labels[id],
            "lost": int(lost[id]),
            "gained": int(gained[id]),
            "p_value": _rounded(sign_test(int(lost[id]), int(gained[id]))),
            "worse": bool(worse[id]),
        }
        for id in np.flatnonzero(changed).tolist()
    ]
    return sorted(tests, key=lambda test: test["p_value"])
