"""Draws docs/label.svg: what `label` shows on a terminal for one of the example tickets."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from terminal_picture import ROOT, save_picture

sys.path.insert(0, str(ROOT / "tests"))

from helpers import textclf
from pseudo_terminal import ENTER, Terminal

with TemporaryDirectory() as folder:
    model = Path(folder, "router.tclf")
    textclf("train", ROOT / "examples/tickets.jsonl", "-o", model)
    picked = textclf("pick", "-m", model, "-n", 6, "--encoder", "none", ROOT / "examples/inbox.jsonl").stdout
    with Terminal("label", "-m", model, "-o", Path(folder, "gold.jsonl"), stdin=picked) as terminal:
        terminal.wait_for("Record 1 of")
        terminal.press(ENTER)
        terminal.wait_for("Record 2 of")
        while terminal.read(0.5):  # the reasons may come a moment later
            pass
save_picture(terminal.screen, "textclf label", ROOT / "docs/label.svg")
