"""The difference between two models on the same rows, with its interval."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from textclf_cli.core.arrays import Mask
from textclf_cli.data.labels import LabelSet
from textclf_cli.evaluation.marking import fraction
from textclf_cli.evaluation.metrics import Outcomes, mark_labellings
from textclf_cli.evaluation.regression import filled, regression_scores, rounded
from textclf_cli.evaluation.statistics import Z_95, paired_interval
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label

Figures = Callable[[Mask], Mapping[str, float | None]]  # a model's figures on some of the rows

FEWEST_FOLDS, MOST_FOLDS = 20, 200
ROWS_IN_ALL_FOLDS = 2_000_000  # more rows get fewer folds
LEAST_LOSS = 0.01  # of an error, or in `spearman`; a new seed moves them a little


class Difference(NamedTuple):
    """How much a figure changed. The change over its standard error has Student's t distribution."""

    change: float
    error: float
    freedom: int

    @property
    def interval(self) -> list[float]:
        reach = self.error * math.sqrt(self.freedom * math.expm1((Z_95 / self._correction) ** 2 / self.freedom))
        return [rounded(self.change - reach), rounded(self.change + reach)]

    def p_value(self, direction: int) -> float:
        """The chance of so large a change in this direction, 1 or -1, if the models were equally good."""
        if not self.error:
            return float(direction * self.change <= 0)
        size = self._correction * math.sqrt(self.freedom * math.log1p((self.change / self.error) ** 2 / self.freedom))
        return math.erfc(math.copysign(size, direction * self.change) / math.sqrt(2)) / 2

    @property
    def _correction(self) -> float:
        """The factor in Wallace's normal approximation to t."""
        return (8 * self.freedom + 1) / (8 * self.freedom + 3)


def jackknife(new: Figures, old: Figures, rows: int) -> dict[str, Difference]:
    """The change in each figure that can be measured. Its error comes from leaving out each fold of rows in turn."""

    def changes(kept: Mask) -> dict[str, float]:
        now, before = new(kept), old(kept)
        return {name: _number(now[name]) - _number(before[name]) for name in now}

    folds = min(rows, int(np.clip(ROWS_IN_ALL_FOLDS // rows, FEWEST_FOLDS, MOST_FOLDS)))
    if folds < 2:
        return {}
    fold_of_row = np.random.default_rng(0).permutation(rows) % folds
    partial = [changes(fold_of_row != fold) for fold in range(folds)]
    differences = {}
    for name, change in changes(np.ones(rows, bool)).items():
        error = float(np.std([one[name] for one in partial])) * math.sqrt(folds - 1)
        if not math.isnan(change + error):
            differences[name] = Difference(change, error, folds - 1)
    return differences


def _number(figure: float | None) -> float:
    return math.nan if figure is None else figure


def _entry(metric: str, difference: Difference) -> Record:
    return {"metric": metric, "change": rounded(difference.change), "interval": difference.interval}


def label_changes(new: Outcomes, old: Outcomes, label_set: LabelSet, none_label: Label | None) -> list[Record]:
    """The change in accuracy and in both F1 scores, of what the two models really answer."""
    now, before = (mark_labellings(new.gold, one.predictions, label_set, none_label) for one in (new, old))
    rows = len(new.gold)
    gained, lost = int((now.right & ~before.right).sum()), int((before.right & ~now.right).sum())
    change = fraction(gained - lost, rows)
    accuracy = {"metric": "accuracy", "change": change, "interval": paired_interval(gained, lost, rows)}
    differences = jackknife(lambda kept: now.take(kept).scores(), lambda kept: before.take(kept).scores(), rows)
    return [accuracy, *(_entry(name, one) for name, one in differences.items() if name != "accuracy")]


def number_changes(new: Outcomes, old: Outcomes) -> list[Record]:
    """The change in `mae`, `rmse` and `spearman`."""
    return [
        _entry(name, one)
        for name, one in jackknife(_numeric_figures(new), _numeric_figures(old), len(new.gold)).items()
    ]


def compare_numbers(new: Outcomes, old: Outcomes, alpha: float) -> Record:
    """The `against` part of `eval`'s record for numeric models. The three tests share `alpha`."""
    rows = len(new.gold)
    now, before = (_numeric_figures(one)(np.ones(rows, bool)) for one in (new, old))
    changes = []
    for name, difference in jackknife(_numeric_figures(new), _numeric_figures(old), rows).items():
        worse_way, least = (-1, LEAST_LOSS) if name == "spearman" else (1, LEAST_LOSS * _number(before[name]))
        p_value = difference.p_value(worse_way)
        worse = p_value < alpha / len(now) and worse_way * difference.change >= least
        changes.append(_entry(name, difference) | {"p_value": float(f"{p_value:.3g}"), "worse": worse})
    answers_nothing = now["mae"] is None and before["mae"] is not None
    worse = answers_nothing or any(change["worse"] for change in changes)
    return {"rows": rows, "old": before, "new": now, "changes": changes, "worse": worse}


def _numeric_figures(outcomes: Outcomes) -> Figures:
    truth, predicted = np.array(outcomes.gold, float), filled(outcomes)
    return lambda kept: regression_scores(truth[kept], predicted[kept])
