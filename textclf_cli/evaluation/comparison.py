"""Sets a new model's best guesses against an old one's, on the same rows."""

import numpy as np

from textclf_cli.errors import quote
from textclf_cli.evaluation.gates import Verdict
from textclf_cli.evaluation.metrics import Outcomes
from textclf_cli.evaluation.statistics import at_most, paired_interval, wilson_interval
from textclf_cli.models.file import Promise
from textclf_cli.records.decoding import Record
from textclf_cli.records.labels import LabelSet

OVERALL_SHARE = 0.2  # of the chance of a false alarm; the labels, which have few rows each, share the rest


def compare(new: Outcomes, old: Outcomes, label_set: LabelSet, alpha: float) -> Record:
    """Exact one-sided McNemar tests."""
    count, rows = len(label_set.labels), len(new.gold)
    gold = label_set.number(new.gold)
    multi_label = any(isinstance(labelling, list) for labelling in (*new.gold, *new.guesses, *old.guesses))

    def mistakes(outcomes: Outcomes) -> np.ndarray:
        """Pairs of a row and a label, as one number: each label that was missed or wrongly given."""
        guessed = label_set.number(outcomes.guesses)
        return np.setxor1d(gold.owners * count + gold.ids, guessed.owners * count + guessed.ids)

    old_mistakes, new_mistakes = mistakes(old), mistakes(new)
    was_right, is_right = (np.bincount(pairs // count, minlength=rows) == 0 for pairs in (old_mistakes, new_mistakes))
    lost, gained = int((was_right & ~is_right).sum()), int((is_right & ~was_right).sum())

    def by_label(pairs: np.ndarray, but: np.ndarray) -> list[int]:
        """With one label a row, a mistake counts under the gold label only."""
        pairs = np.setdiff1d(pairs, but)
        own = pairs if multi_label else pairs[np.isin(pairs, gold.owners * count + gold.ids)]
        return list(np.bincount(own % count, minlength=count).tolist())

    changes = zip(
        label_set.labels, by_label(new_mistakes, old_mistakes), by_label(old_mistakes, new_mistakes), strict=True
    )
    labels = [
        {"label": label} | _tested(down, up, alpha * (1 - OVERALL_SHARE) / count)
        for label, down, up in changes
        if down or up
    ]

    def side(outcomes: Outcomes, right: np.ndarray) -> Record:
        coverage = 1 - outcomes.predictions.count(None) / rows
        interval = wilson_interval(int(right.sum()), rows)
        return {"accuracy": round(float(right.mean()), 6), "interval": interval, "coverage": round(coverage, 6)}

    flipped = [
        new.places[row]._asdict()
        | {"label": new.gold[row], "old": old.guesses[row], "new": new.guesses[row], "fixed": bool(is_right[row])}
        for row in np.flatnonzero(was_right != is_right).tolist()
    ]
    change = {"change": round((gained - lost) / rows, 6), "interval": paired_interval(gained, lost, rows)}
    sides = {"old": side(old, was_right), "new": side(new, is_right)}
    labels.sort(key=lambda label: label["p_value"])
    return sides | change | _tested(lost, gained, alpha * OVERALL_SHARE) | {"labels": labels, "flipped": flipped}


def _tested(lost: int, gained: int, alpha: float) -> Record:
    p_value = at_most(gained, gained + lost, 0.5)
    return {"lost": lost, "gained": gained, "p_value": float(f"{p_value:.3g}"), "worse": p_value < alpha}


def verdicts(comparison: Record, new: Promise | None, old: Promise | None, allow_drop: bool) -> list[Verdict]:
    def dropped(what: str, test: Record) -> str:
        return (
            f"{what} is significantly worse: {test['lost']} rows lost, {test['gained']} gained (p = {test['p_value']})"
        )

    overall = dropped("the new model", comparison) if comparison["worse"] else None
    labels = "; ".join(
        dropped(f"the label {quote(test['label'])}", test) for test in comparison["labels"] if test["worse"]
    )
    abstention = None
    if old and not (new and new.thresholds):
        abstention = (
            f"the old model abstains for a precision of {old.precision:g} and the new one does not; calibrate it"
        )
    drops = [Verdict("no drop overall", overall), Verdict("no drop in any label", labels or None)]
    return [*([] if allow_drop else drops), Verdict("abstention is kept", abstention)]
