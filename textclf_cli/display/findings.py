"""The records of `audit`, as a table."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from textclf_cli.data.label_marks import AUDITED_LABEL, labelling_key
from textclf_cli.display.passages import named
from textclf_cli.display.reports import make_table, plain
from textclf_cli.io.decoding import Record
from textclf_cli.io.fields import as_text, find

MOST_ROWS = 20
MOST_CHARACTERS = 120  # of a text


def show_findings(records: Sequence[Record], report: Record, text_fields: Sequence[str], into: str | None) -> None:
    """Prints the worst findings, and how to correct them."""
    console = Console(highlight=False)
    if not records:
        console.print(f"Nothing doubtful in {report['rows']:,} records.")
        return
    table = make_table("text")
    table.columns[0].ratio = 1
    table.expand = True
    table.leading = 1
    table.add_column("label\n→ suggested", overflow="fold", max_width=console.width * 2 // 5)
    table.add_column("suspicion", justify="right")
    for record in records[:MOST_ROWS]:
        found = record if into is None else record[into]
        differs = labelling_key(found["suggested"]) != labelling_key(found[AUDITED_LABEL])
        others = [kind for kind in found["findings"] if kind != "label"]
        labels = plain(named(found[AUDITED_LABEL]))
        if differs:
            labels += Text("\n→ ") + plain(named(found["suggested"]), "bold")
            others.insert(0, f"{min(found['suspicion'], 0.99):.0%}")
        table.add_row(plain(_start_of_text(record, text_fields)), labels, "\n".join(others))
    shown = f"; these are the worst {MOST_ROWS}" if len(records) > MOST_ROWS else ""
    console.print(table, "", f"{len(records):,} of {report['rows']:,} records are doubtful{shown}.", sep="\n")
    console.print("To correct them, add: | textclf label -o corrections.jsonl")


def _start_of_text(record: Record, fields: Sequence[str]) -> str:
    words: list[str] = []
    for field in fields:
        part = as_text(find(record, field))
        words += part.split() if isinstance(part, str) else part
    text = " ".join(words)
    return text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 1] + "…"
