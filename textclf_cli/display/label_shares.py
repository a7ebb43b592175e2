"""What `train --label-names` made of each label, as a table."""

from rich.console import Console
from rich.text import Text

from textclf_cli.display.reports import make_table, plain
from textclf_cli.io.decoding import Record

MANY_LABELS = 12  # with more, each shows one typical text
LABEL_WIDTH = 24


def show_label_shares(summary: Record) -> None:
    """Prints each label's share of the texts and its typical ones, largest first, and why there is no score."""
    console = Console(highlight=False)
    shares = sorted(summary["label_shares"], key=lambda one: -one["share"])
    label_width = min(max(len(plain(one["label"])) for one in shares), LABEL_WIDTH)
    table = make_table("label", "share", "labelled")
    table.columns[0].width = max(label_width, len("label"))
    table.add_column("typical texts", no_wrap=True, overflow="ellipsis", ratio=1)
    table.expand = True
    for one in shares:
        texts = one["typical"][:1] if len(shares) > MANY_LABELS else one["typical"]
        typical = Text("\n").join(plain(" ".join(text.split())) for text in texts) or Text("none", "dim")
        table.add_row(plain(one["label"]), f"{one['share']:.1%}", f"{one['labelled']:,}", typical)
    counts = f"Learned from {summary['labelled']:,} rows with a label and {summary['pseudo_labelled']:,} without."
    console.print("", counts, "", table, sep="\n")
    if "not_scored" in summary:
        sentence = summary["not_scored"]
        console.print("", plain(f"{sentence[0].upper()}{sentence[1:]}."), sep="\n")
