"""Which records `predict` writes, under `--keep` and `--min-score`."""

import math
import shlex
from collections.abc import Callable, Sequence
from numbers import Real

from textclf_cli.errors import UsageError, quote
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label, label_key
from textclf_cli.models.answers import selector
from textclf_cli.models.answers_kernel import rows_at_least
from textclf_cli.models.model import Model
from textclf_cli.operations.checks import check_number

Filter = Callable[[list[Record]], list[int]]  # gives the indexes of the answers that pass


def make_filter(
    models: Sequence[Model], keep: Sequence[str], min_confidence: float, score: Label | None, min_score: float | None
) -> Filter | None:
    """The filter of both options together, or None if all records are written."""
    by_label = _by_label(models, keep, min_confidence) if keep else None
    by_score = None if min_score is None else _by_score(models[0], score, min_score)
    if by_label is None or by_score is None:
        return by_label or by_score
    return lambda answers: sorted(set(by_label(answers)).intersection(by_score(answers)))


def _by_label(models: Sequence[Model], keep: Sequence[str], min_confidence: float) -> Filter:
    labels = [label for model in models for label in model.labels]
    selects = selector(keep, labels, [model.header.none_label for model in models])
    if 0 < min_confidence < min(map(_least_confidence, models)):
        name = shlex.quote(label_key(keep[0]))
        raise UsageError(
            f"--keep writes only the records that get the label, and all those pass --min-confidence "
            f"{min_confidence:g}; to filter by its probability, pass --score {name} --min-score {min_confidence:g}"
        )
    return lambda answers: [row for row, answer in enumerate(answers) if selects(answer)]


def _least_confidence(model: Model) -> float:
    """The least probability that a label can have and still be given."""
    return min([1 / len(model.labels), *(model.header.calibration.thresholds or [])])


def _by_score(model: Model, score: Label | None, least: float) -> Filter:
    if model.header.numeric:
        if not (isinstance(least, Real) and math.isfinite(least)):
            raise UsageError(f"--min-score is a number, not {quote(least)}")
        if least > model.bin_values.max():
            low, high = model.bin_values.min(), model.bin_values.max()
            raise UsageError(f"no record can pass --min-score {least:g}: the model predicts from {low:g} to {high:g}")
    elif score is None:
        raise UsageError(f"--min-score needs --score LABEL; the model has {quote(model.labels, 300)}")
    else:
        check_number("--min-score", least, 0, 1)
    field = "prediction" if model.header.numeric else "score"
    return lambda answers: rows_at_least(answers, field, least)
