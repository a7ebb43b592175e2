"""Words on a plane, as SVG or on a terminal."""

import html

import numpy as np
from numpy.typing import NDArray

from textclf_cli.display.escaping import printable
from textclf_cli.io.decoding import Record


def _placed(points: list[Record], width: int, height: int) -> NDArray[np.float64]:
    """The points' coordinates, scaled to fill a box whose origin is at the top left."""
    places = np.array([[point["x"], -point["y"]] for point in points])
    places -= places.min(axis=0)
    return np.asarray(places / np.maximum(places.max(axis=0), 1e-9) * [width, height])


def scatter_svg(points: list[Record]) -> bytes:
    """A scatter plot of words, as an SVG file."""
    marks = []
    for point, (x, y) in zip(points, _placed(points, 640, 420) + 40, strict=True):
        side, shift = ("end", -7) if x > 560 else ("start", 7)
        name = html.escape(printable(point["word"]))
        marks.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3.5" fill="#2563eb"/>')
        marks.append(f'<text x="{x + shift:.0f}" y="{y + 5:.0f}" text-anchor="{side}">{name}</text>')
    frame = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 500" font-family="sans-serif" font-size="15">'
    return "\n".join([frame, '<rect width="720" height="500" fill="white"/>', *marks, "</svg>\n"]).encode()


def scatter_text(points: list[Record], width: int, height: int = 20) -> str:
    """A scatter plot of words, as lines of text. A word that would cover another moves to the next free line."""
    names = ["·" + printable(point["word"]) for point in points]
    lines: list[str] = [""] * (height + len(points))
    places = _placed(points, max(width - max(map(len, names)) - 1, 1), height - 1).round().astype(int).tolist()
    for (x, y), name in sorted(zip(places, names, strict=True)):
        y = next(row for row in range(y, len(lines)) if not lines[row] or len(lines[row]) < x)
        lines[y] = lines[y].ljust(x) + name
    return "\n".join(lines).rstrip() + "\n"
