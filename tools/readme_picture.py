"""Draws docs/explain.svg: what `explain` shows on a terminal for the example tickets."""

import io
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from helpers import on_terminal, textclf  # noqa: E402

# rich's own page would fetch a font.
PAGE = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">
<style>text {{ font-family: monospace; font-size: {char_height}px; white-space: pre }}
{styles}</style>
<defs>{lines}</defs>{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}{matrix}</g>
</svg>
"""

with TemporaryDirectory() as folder:
    model, inbox = Path(folder, "router.tclf"), Path(folder, "inbox.jsonl")
    inbox.write_text("".join((ROOT / "examples/inbox.jsonl").read_text().splitlines(keepends=True)[:3]))
    textclf("train", ROOT / "examples/tickets.jsonl", "-o", model)
    shown = on_terminal("explain", "-m", model, inbox, env={"TERM": "xterm-256color"})
console = Console(record=True, width=80, file=io.StringIO())
console.print(Text.from_ansi(shown.replace("\r", "").replace(f"{folder}/", "").strip()))
console.save_svg(str(ROOT / "docs/explain.svg"), title="textclf explain", code_format=PAGE, unique_id="t")
