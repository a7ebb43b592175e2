"""Explanations on a terminal. Brackets and signs say all that the colours do."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from textclf_cli.display.passages import headline, is_numeric, segments
from textclf_cli.display.reports import make_table, plain
from textclf_cli.explanation.reviewing import Passage
from textclf_cli.io.batch import Rows
from textclf_cli.io.decoding import Record
from textclf_cli.io.writing import RecordWriter


def weight_style(weight: float) -> str:
    return "bold green" if weight > 0 else "bold red"


def with_weights(items: Sequence[Record], name: str = "weight") -> Text:
    return Text(", ").join(
        plain(item["text"]) + Text(f" {item[name]:+.2f}", weight_style(item[name])) for item in items
    )


def _lines(passage: Passage) -> Iterator[Text]:
    result = passage.result
    yield plain(headline(result), "bold")
    for field, text in passage.texts:
        line = Text.assemble(plain(f"{field}: " if len(passage.texts) > 1 else "", "dim"))
        for part, weight in segments(passage, field, text):
            one_line = " ".join(part.splitlines()).replace("\t", " ")
            if part.endswith("\n"):
                one_line += " "
            shown = plain(one_line)
            if weight:
                mark = "+" if weight > 0 else "-"
                shown = Text(f"{mark}[{shown.plain}]", weight_style(weight))
            line += shown
        yield line
    titles = ("higher", "lower") if is_numeric(result) else ("for", "against")
    for title, sign in zip(titles, (1, -1), strict=True):
        if items := [item for item in result["explanation"] if sign * item["weight"] > 0]:
            yield Text(f"{title}: ") + with_weights(items)
    if result.get("running"):
        yield Text("running: ") + with_weights(result["running"], "margin")
    yield Text()


class TerminalViewer:
    """Prints explanations to standard output."""

    def show_passages(self, passages: Sequence[Passage]) -> None:
        console = Console(highlight=False)
        for passage in passages:
            console.print(*_lines(passage), sep="\n")

    def show_overall(self, reports: Sequence[Record]) -> None:
        table = make_table("label")
        table.add_column("what matters most", overflow="fold")
        for report in reports:
            table.add_row(plain(report["label"], "bold"), with_weights(report["items"]))
        Console(highlight=False).print(table)


class FilterTable(RecordWriter):
    """Prints the analysis of a cnn's filters as a table, in place of its record."""

    def write(self, rows: Rows) -> None:
        assert isinstance(rows, list)
        for analysis in rows:
            _show_filters(analysis)


def _show_filters(analysis: Record) -> None:
    table = make_table("label", "filter", "threshold")
    table.add_column("strongest n-grams, with each word's slot activation", overflow="fold")
    for one in sorted(analysis["filters"], key=lambda one: str(one["label"])):
        ngrams = [zip(ngram["words"], ngram["slots"], strict=True) for ngram in one["ngrams"]]
        lines = [with_weights([{"text": word, "weight": slot} for word, slot in pairs if word]) for pairs in ngrams]
        table.add_row(plain(one["label"]), str(one["filter"]), str(one["threshold"] or ""), Text("\n").join(lines))
    figures = f"{analysis['under_threshold']:.1%} of pooled n-grams are under their threshold"
    if analysis["accuracy"] is not None:
        figures += f"; accuracy is {analysis['accuracy']:.1%}, and {analysis['accuracy_zeroed']:.1%} with them zeroed"
    Console(highlight=False).print(table, figures)
