"""The tables of `eval`'s record as plain text, which a terminal and a page both draw."""

from collections.abc import Sequence
from typing import NamedTuple

from textclf_cli.display.figures import NUMERIC_FIGURES, TITLES, headline_figures, printed, printed_change
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label, label_key

MOST_GROUPS = 100
PAIRED = "accuracy", "macro_f1", "micro_f1", *NUMERIC_FIGURES
HEADINGS = TITLES | {"precision": "precision", "recall": "recall", "f1": "F1", "average_precision": "avg. precision"}


class TextTable(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


def evaluation_tables(report: Record) -> list[TextTable]:
    """The main figures first, then those for each label and each group."""
    if "models" in report:
        return _several_models(report)
    figures = [[title, value] for title, value in headline_figures(report).items()]
    tables = [TextTable(f"{report['rows']:,} rows", ["figure", "value"], figures)]
    tables.append(_reliability(report) if report.get("numeric") else _labels(report))
    if "groups" in report:
        groups = report["groups"][:MOST_GROUPS]
        names = [_value(group["value"]) for group in groups]
        tables.append(_figures(_groups_title(report), report["by"], names, groups, _main_metrics(report), "rows"))
    return tables


def _main_metrics(report: Record) -> list[str]:
    """The few figures that fit side by side."""
    if report.get("numeric"):
        return list(NUMERIC_FIGURES)
    if report["multi_label"]:
        return ["micro_f1", "macro_f1", "precision_at_1", "average_precision"]
    return ["accuracy", "macro_f1", "roc_auc", "average_precision"]


def _figures(
    title: str, heading: str, names: list[str], records: Sequence[Record], metrics: list[str], count: str | None = None
) -> TextTable:
    """A row for each record, and a column for each of the metrics that any of them has. `count` comes last."""
    metrics = [metric for metric in metrics if any(record.get(metric) is not None for record in records)]
    rows = [
        [name, *(printed(metric, record[metric]) for metric in metrics), *([f"{record[count]:,}"] if count else [])]
        for name, record in zip(names, records, strict=True)
    ]
    return TextTable(title, [heading, *(HEADINGS[metric] for metric in metrics), *([count] if count else [])], rows)


def _labels(report: Record) -> TextTable:
    names = [label_key(row["label"]) for row in report["labels"]]
    metrics = ["precision", "recall", "f1", "roc_auc", "average_precision"]
    return _figures("Labels", "label", names, report["labels"], metrics, "support")


def _reliability(report: Record) -> TextTable:
    rows = [[f"{one['prediction']:.4g}", f"{one['label']:.4g}", f"{one['rows']:,}"] for one in report["reliability"]]
    return TextTable("From the lowest predictions up", ["mean prediction", "mean label", "rows"], rows)


def _value(value: Label | None) -> str:
    return "(none)" if value is None else label_key(value)


def _groups_title(report: Record) -> str:
    count = len(report["groups"])
    return "Groups" if count <= MOST_GROUPS else f"The {MOST_GROUPS} largest of {count:,} groups"


def _several_models(report: Record) -> list[TextTable]:
    models = report["models"]
    first, metrics = models[0], _main_metrics(models[0])
    names = [model["model"] for model in models]
    tables = [_figures(f"{report['rows']:,} rows", "model", names, models, [*metrics, "coverage"])]
    paired = [metric for metric in metrics if metric in PAIRED]
    if report["paired_rows"]:
        rows = []
        for model in models[1:]:
            changes = {change["metric"]: printed_change(change) for change in model["changes"]}
            rows.append([model["model"], *(changes.get(metric, "") for metric in paired)])
        title = f"Change from {names[0]} on {report['paired_rows']:,} rows, with 95% intervals"
        tables.append(TextTable(title, ["model", *(HEADINGS[metric] for metric in paired)], rows))
    if "groups" in first:
        rows = [
            [_value(same[0]["value"]), *(printed(metrics[0], one[metrics[0]]) for one in same), f"{same[0]['rows']:,}"]
            for same in zip(*(model["groups"][:MOST_GROUPS] for model in models), strict=True)
        ]
        tables.append(TextTable(f"{_groups_title(first)}: {HEADINGS[metrics[0]]}", [first["by"], *names, "rows"], rows))
    return tables
