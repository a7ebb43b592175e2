"""The verdicts of `eval --against`: whether a new model may take an old one's place."""

from textclf_cli.errors import quote
from textclf_cli.evaluation.gates import Verdict
from textclf_cli.io.decoding import Record
from textclf_cli.models.file import PrecisionTarget

ANSWER_FIGURES = {
    "precision": "the precision of the answers",
    "coverage": "the coverage of rows in scope",
    "out_of_scope_refused": "the refused share of out-of-scope rows",
}


def verdicts(
    comparison: Record, new: PrecisionTarget | None, old: PrecisionTarget | None, allow_drop: bool
) -> list[Verdict]:
    """Checks that nothing dropped significantly, unless `allow_drop`, and that the precision target is kept."""
    promise = Verdict("abstention is kept", _weakened(new, old))
    if allow_drop:
        return [promise]
    if "changes" in comparison:
        return [Verdict("no drop overall", _numbers_dropped(comparison))]
    overall = [_dropped("the new model", comparison)] if comparison["worse"] else []
    overall += [
        f"{ANSWER_FIGURES[test['metric']]} fell from {test['old']:.1%} to {test['new']:.1%} (p = {test['p_value']})"
        for test in comparison["answers"]
        if test["worse"]
    ]
    labels = [_dropped(f"the label {quote(test['label'])}", test) for test in comparison["labels"] if test["worse"]]
    if gone := comparison["gone_labels"]:
        labels.append(f"the new model lacks the labels {quote(gone, 200)}; if that is meant, pass --allow-drop")
    return [
        Verdict("no drop overall", "; ".join(overall) or None),
        Verdict("no drop in any label", "; ".join(labels) or None),
        promise,
    ]


def _numbers_dropped(comparison: Record) -> str | None:
    """How a numeric model is worse than the old one, if it is."""
    if not comparison["worse"]:
        return None
    old, new = comparison["old"], comparison["new"]
    losses = [
        f"{test['metric']} went from {old[test['metric']]:.4g} to {new[test['metric']]:.4g} (p = {test['p_value']})"
        for test in comparison["changes"]
        if test["worse"]
    ]
    return f"the new model is significantly worse: {', '.join(losses) or 'it answers no row'}"


def _dropped(what: str, test: Record) -> str:
    return f"{what} is significantly worse: {test['lost']} rows lost, {test['gained']} gained (p = {test['p_value']})"


def _weakened(new: PrecisionTarget | None, old: PrecisionTarget | None) -> str | None:
    """How the new model promises less than the old one, if it does."""
    if old is None:
        return None
    if new is None or new.thresholds is None:
        return f"the old model abstains for a precision of {old.precision:g} and the new one does not; calibrate it"
    losses = []
    if new.precision < old.precision:
        losses.append(f"the precision target fell from {old.precision:g} to {new.precision:g}")
    if new.assurance < old.assurance:
        losses.append(f"the assurance fell from {old.assurance:g} to {new.assurance:g}")
    if old.per_label and not new.per_label:
        losses.append("the target no longer holds for each label")
    if old.out_of_scope and not new.out_of_scope:
        losses.append("the target was not proved with out-of-scope rows")
    if old.fallback and not new.fallback:
        losses.append("the target was not proved with a fallback")
    return f"{', and '.join(losses)}; calibrate the new model as the old one was" if losses else None
