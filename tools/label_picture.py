"""Draws docs/label.svg: what `label` shows on a terminal with a model of the example tickets."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from terminal_picture import ROOT, save_picture

sys.path.insert(0, str(ROOT / "tests"))

from helpers import jsonl, textclf
from pseudo_terminal import ENTER, Terminal

TICKETS = [
    "Could you resend the invoice for May?",
    "The tracking says that my parcel arrived, but it did not. You have charged me for it all the same, "
    "so please either send it again or refund the payment.",
    "Locked out again, and the password reset does not work!",
]

with TemporaryDirectory() as folder:
    model = Path(folder, "router.tclf")
    textclf("train", ROOT / "examples/tickets.jsonl", "-o", model)
    records = jsonl({"text": text} for text in TICKETS)
    with Terminal("label", "-m", model, "-o", Path(folder, "gold.jsonl"), stdin=records) as terminal:
        terminal.wait_for("Record 1 of")
        terminal.press(ENTER)
        terminal.wait_for("Record 2 of")
        while terminal.read(0.5):  # the reasons may come a moment later
            pass
save_picture(terminal.screen, "textclf label", ROOT / "docs/label.svg")
