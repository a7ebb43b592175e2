"""The records of commands that report, as tables."""

import json
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from textclf_cli.display.escaping import printable
from textclf_cli.display.evaluation_tables import TextTable, evaluation_tables
from textclf_cli.display.figures import (
    FIGURES,
    NUMERIC_FIGURES,
    TITLES,
    comparison_line,
    confusion_matrix,
    percent,
    printed,
)
from textclf_cli.io.decoding import Record

LARGEST_MATRIX = 12
MOST_CONFUSIONS = 15
MOST_TRIALS = 6
MOST_NAMED_LABELS = 10
CALIBRATION_FIGURES = {
    "threshold": "threshold",
    "answered_precision": "answered precision",
    "coverage": "coverage of rows in scope",
    "out_of_scope_answered": "out of scope, answered",
    "passed_on": "decided by the fallback",
}
CALIBRATION_LISTS = {
    "labels_with_too_few_rows": "Too few rows for a threshold of their own",
    "labels_never_given": "Never given, as they cannot meet the target",
}


def plain(value: Any, style: str = "") -> Text:
    """A value as literal text: rich reads no markup or emoji codes in it, and a terminal no escapes."""
    return Text(printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)), style)


def _listed(values: list[Any], most: int) -> Text:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return Text(", ").join(map(plain, values[:most])) + Text(more)


def _in_words(value: Any) -> Text:
    """A field's value for a person: without JSON's null, true and brackets, where it is simple."""
    if value is None or value in ([], {}):
        return Text("none", "dim")
    if isinstance(value, bool):
        return Text("yes" if value else "no")
    if isinstance(value, float):
        return plain(float(f"{value:.6g}"))
    if isinstance(value, dict):
        return Text(", ").join(plain(key) + Text(" ") + _in_words(part) for key, part in value.items())
    if not isinstance(value, list) or any(isinstance(item, list | dict) for item in value):
        return plain(value)
    if len(value) > 2 and all(isinstance(item, float) for item in value):  # one for each label
        low, high = _in_words(min(value)), _in_words(max(value))
        return low + Text(" for all") if low == high else low + Text(" to ") + high
    return _listed(value, len(value))


def make_table(first: str, *numeric: str, title: str | None = None) -> Table:
    """A table whose first column wraps, and whose others are aligned to the right."""
    columns = [
        Column(first, overflow="fold"),
        *(Column(name, justify="right", no_wrap=True) for name in numeric),
    ]
    return Table(*columns, box=box.SIMPLE_HEAD, title=title, title_justify="left", show_edge=False, pad_edge=False)


def show_summary(summary: Record) -> None:
    """Prints what `train` reports."""
    console = Console(highlight=False)
    numeric = summary.get("numeric")
    kind = "numeric" if numeric else f"{len(summary['labels']):,} labels"
    facts = f"{summary['arch']}, {kind}, {summary['rows']:,} rows"
    console.print(plain(f"{summary['model']}: {facts}, {summary['bytes'] / 1e6:.2f} MB, {summary['seconds']} s"))
    if held_out := summary["held_out"]:
        others = {
            "naive Bayes": summary.get("naive_bayes"),
            "the mean" if numeric else "commonest label": summary["baseline"],
        }
        others = {title: figures for title, figures in others.items() if figures}
        table = make_table(f"{held_out['rows']:,} held-out rows", "model", *others)
        shown = NUMERIC_FIGURES if numeric else ("accuracy", "macro_f1", "micro_f1", "ece")
        for name in shown:
            table.add_row(TITLES[name], *(printed(name, figures.get(name)) for figures in (held_out, *others.values())))
        console.print("", table)
    if thin := summary.get("thin_labels"):
        console.print("", Text("Too few rows to learn well: ") + _listed(thin, MOST_NAMED_LABELS), sep="\n")
    if "leaderboard" in summary:
        console.print("", _leaderboard(summary), "", "To train it again:", sep="\n")
        console.print(plain(summary["command"]), soft_wrap=True)


def _leaderboard(summary: Record) -> Table:
    trials = summary["leaderboard"]
    table = make_table(f"{len(trials)} trials", (FIGURES | {"r2": "R²"})[summary["metric"]], "rows", "rows/s", "MB")
    for place, trial in enumerate(trials):
        first_of_its_kind = all(trial["arch"] != other["arch"] for other in trials[:place])
        if place < MOST_TRIALS or trial["chosen"] or first_of_its_kind:
            name = f"{trial['arch']} {trial['options']}"
            if trial["augmented"]:
                name += ", augmented"
            shown = plain(f"* {name}", "bold") if trial["chosen"] else plain(name)
            figures = f"{trial['rows']:,}", f"{trial['rows_per_second']:,}", f"{trial['bytes'] / 1e6:.1f}"
            table.add_row(shown, percent(trial["score"]), *figures)
    return table


def show_calibration(summary: Record) -> None:
    """Prints what `calibrate` reports."""
    console = Console(highlight=False)
    facts = f"calibrated on {summary['rows']:,} rows"
    if summary["out_of_scope"]:
        facts += f" in scope and {summary['out_of_scope']:,} out of scope"
    console.print(plain(f"{summary['model']}: {facts}"))

    columns = {"model": summary}
    if "with_fallback" in summary:
        columns["with the fallback"] = summary["with_fallback"]
    heading = "No precision target"
    if "precision" in summary:
        heading = f"Target: precision {summary['precision']:g}, assurance {summary['assurance']:g}"
    table = make_table(heading, *columns)
    for name, title in CALIBRATION_FIGURES.items():
        values = [figures.get(name) for figures in columns.values()]
        if any(value is not None for value in values):
            table.add_row(title, *(printed(name, value) for value in values))
    console.print("", table)
    for name, title in CALIBRATION_LISTS.items():
        if labels := summary.get(name):
            console.print("", Text(f"{title}: ") + _listed(labels, MOST_NAMED_LABELS), sep="\n")


def show_evaluation(report: Record) -> None:
    """Prints what `eval` reports."""
    tables = [_drawn(table) for table in evaluation_tables(report)]
    if "confusions" in report:
        square = not report["multi_label"] and len(report["labels"]) <= LARGEST_MATRIX
        tables.append(_matrix(report) if square else _confusions(report))
    Console(highlight=False).print(tables[0], *(part for table in tables[1:] for part in ("", table)))
    if "against" in report:
        Console(highlight=False).print("\n" + comparison_line(report["against"]))


def _drawn(table: TextTable) -> Table:
    drawn = make_table("", *[""] * (len(table.columns) - 1))
    drawn.title = plain(table.title) if table.title else None
    for column, heading in zip(drawn.columns, table.columns, strict=True):
        column.header, column.no_wrap, column.overflow = plain(heading), False, "fold"
    for row in table.rows:
        drawn.add_row(*map(plain, row))
    return drawn


def _matrix(report: Record) -> Table:
    headings, matrix = confusion_matrix(report)
    table = make_table("gold", *headings, title="Confusion matrix")
    table.padding, table.collapse_padding = (0, 0, 0, 1), True
    table.min_width = len("Confusion matrix")  # a title wraps to its table's width
    for index, (row, counts) in enumerate(zip(report["labels"], matrix, strict=True)):
        texts = [Text(str(count), "red") if count else Text(".", "dim") for count in counts]
        texts[index] = Text(str(counts[index]), "bold green")
        table.add_row(Text(f"{index + 1} ") + plain(row["label"]), *texts)
    return table


def show_drift(report: Record) -> None:
    """Prints what `drift` reports."""
    title = f"{report['messages']:,} messages against the {report['against']}"
    table = make_table(title, "before", "now", "effect", "")
    named = [(plain(test["signal"]), test) for test in report["signals"]]
    named += [(Text("label ") + plain(test["label"]), test) for test in report["labels"][:5]]
    named += [(Text("word ") + plain(test["word"]), test) for test in report["new_words"][:5]]
    for name, test in named:
        verdict = Text("drift" if test["drift"] else "", "bold red")
        table.add_row(name, percent(test["before"]), percent(test["now"]), f"{test['effect']:+.2f}", verdict)
    examples = [plain(f"{one['file']}:{one['line']}: ", "dim") + plain(one["text"]) for one in report["examples"]]
    Console(highlight=False).print(table, "", "The oddest records:", *examples, sep="\n")


def _confusions(report: Record) -> Table:
    table = make_table("gold -> predicted", "rows", title="Commonest confusions")
    for confusion in report["confusions"][:MOST_CONFUSIONS]:
        predicted = Text("(abstained)") if confusion["prediction"] is None else plain(confusion["prediction"])
        table.add_row(plain(confusion["label"]) + Text(" -> ") + predicted, f"{confusion['rows']:,}")
    return table


def show_neighbours(results: list[Record]) -> None:
    """Prints each word's nearest neighbours, with their similarities."""
    lines = {}
    for result in results:
        lines[result["word"]] = ", ".join(f"{near['word']} {near['similarity']:.2f}" for near in result["nearest"])
    show_fields(lines)


def show_fields(record: Record) -> None:
    """Prints a record one field a line. The fields of a nested object get dotted names."""
    table = Table(Column(style="bold"), Column(overflow="fold"), box=None, show_header=False, pad_edge=False)
    for name, value in record.items():
        inner = value.items() if isinstance(value, dict) else [(None, value)]
        for key, part in inner:
            table.add_row(plain(name if key is None else f"{name}.{key}"), _in_words(part))
    Console(highlight=False).print(table)
