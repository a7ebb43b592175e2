"""Saves what a terminal shows as an SVG picture for the docs."""

import io
from pathlib import Path

from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).parent.parent

# rich's own page would fetch a font.
PAGE = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">
<style>text {{ font-family: monospace; font-size: {char_height}px; white-space: pre }}
{styles}</style>
<defs>{lines}</defs>{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}{matrix}</g>
</svg>
"""


def save_picture(shown, title, path):
    console = Console(record=True, width=80, file=io.StringIO())
    console.print(Text.from_ansi(shown.replace("\r", "").strip()))
    console.save_svg(str(path), title=title, code_format=PAGE, unique_id="t")
