"""Draws docs/explain.svg: what `explain` shows on a terminal for the example tickets."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from terminal_picture import ROOT, save_picture

sys.path.insert(0, str(ROOT / "tests"))

from helpers import on_terminal, textclf

with TemporaryDirectory() as folder:
    model, inbox = Path(folder, "router.tclf"), Path(folder, "inbox.jsonl")
    inbox.write_text("".join((ROOT / "examples/inbox.jsonl").read_text().splitlines(keepends=True)[:3]))
    textclf("train", ROOT / "examples/tickets.jsonl", "-o", model)
    shown = on_terminal("explain", "-m", model, inbox, env={"TERM": "xterm-256color"})
save_picture(shown.replace(f"{folder}/", ""), "textclf explain", ROOT / "docs/explain.svg")
