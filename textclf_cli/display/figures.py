"""Parts of `eval`'s record, ready for a terminal or a page."""

from textclf_cli.evaluation.ranking import AT_K
from textclf_cli.io.decoding import Record

FIGURES = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "micro_f1": "micro F1",
    "ece": "calibration error",
    "coverage": "coverage",
    "answered_precision": "answered precision",
}
ANSWER_TITLES = {
    "precision": "Answered precision",
    "coverage": "Coverage in scope",
    "out_of_scope_refused": "Out of scope, refused",
}
OPTIONAL_FIGURES = {
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    **{name: name.replace("_", " ") for name in AT_K},
    "out_of_scope_refused": "out of scope, refused",
    "in_scope_accuracy": "in scope, right",
}
NUMERIC_FIGURES = {"mae": "MAE", "rmse": "RMSE", "spearman": "Spearman"}
TITLES = FIGURES | OPTIONAL_FIGURES | NUMERIC_FIGURES


def percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{fraction:.1%}"


def printed(name: str, value: float | None, sign: str = "") -> str:
    """A figure in the form that is usual for it. With a `sign` of "+", it is a change."""
    if value is None:
        return ""
    if name in ("mae", "rmse"):
        return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}.{2 if sign and abs(value) < 1 else 4}g}"
    is_plain_number = name in ("spearman", "roc_auc", "average_precision", "threshold")
    return f"{value:{sign}.3f}" if is_plain_number else f"{value:{sign}.1%}"


def printed_change(change: Record) -> str:
    """A paired change and its interval."""
    size, low, high = (printed(change["metric"], value, "+") for value in (change["change"], *change["interval"]))
    return f"{size} ({low} to {high})"


def headline_figures(report: Record) -> dict[str, str]:
    """The title and the printed value of each figure that applies."""
    names = [*NUMERIC_FIGURES, "coverage"] if report.get("numeric") else list(FIGURES)
    names += [name for name in OPTIONAL_FIGURES if report.get(name) is not None]
    figures = {TITLES[name]: printed(name, report[name]) for name in names}
    if report.get("in_training"):
        figures["in the training data"] = percent(report["in_training"])
    if report["text_truncated"]:
        figures["texts cut short"] = f"{report['text_truncated']:,}"
    return figures


def confusion_matrix(report: Record) -> tuple[list[str], list[list[int]]]:
    """The column headings, which are numbers so that long labels fit, and a row of counts for each gold label."""
    names = [repr(row["label"]) for row in report["labels"]]
    if report["abstained"]:
        names.append("None")
    cells = {(repr(c["label"]), repr(c["prediction"])): c["rows"] for c in report["confusions"]}
    matrix = [[cells.get((gold, name), 0) for name in names] for gold in names[: len(report["labels"])]]
    for index, row in enumerate(report["labels"]):
        matrix[index][index] = row["support"] - sum(matrix[index])  # for the none label, the rows that were refused
    return ["none" if name == "None" else str(number) for number, name in enumerate(names, 1)], matrix


def comparison_line(against: Record) -> str:
    """A sentence or more on how a model did against an older one."""
    old, new = against["old"], against["new"]
    if "changes" in against:  # of numeric models
        line = f"Compared on {against['rows']:,} rows, with 95% intervals."
        for change in against["changes"]:
            name = change["metric"]
            line += f" {TITLES[name]} went from {printed(name, old[name])} to {printed(name, new[name])}"
            line += f": {printed_change(change)}."
        return line
    low, high = against["interval"]
    answers = "".join(
        f" {ANSWER_TITLES[test['metric']]}: {test['old']:.1%} to {test['new']:.1%}." for test in against["answers"]
    )
    return (
        f"Best guesses on {against['rows']:,} rows: {old['accuracy']:.1%} to {new['accuracy']:.1%} right "
        f"(95% interval of the change: {low:+.1%} to {high:+.1%}); "
        f"{against['gained']:,} rows fixed, {against['lost']:,} broken.{answers}"
    )
