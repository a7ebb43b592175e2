"""`eval`'s record as one HTML page."""

from collections.abc import Iterable, Sequence

from textclf_cli.display.figures import comparison_line, confusion_matrix, headline_figures, percent
from textclf_cli.display.page import CLOSING, escaped, opening
from textclf_cli.display.passages import named
from textclf_cli.evaluation.gates import Verdict
from textclf_cli.records.decoding import Record

LARGEST_MATRIX, MOST_ROWS = 30, 200


def _table(title: str, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    head = "".join(f"<th>{escaped(column)}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(f'<td>{escaped(str(cell))}</td>' for cell in row)}</tr>" for row in rows)
    return f'<h2>{title}</h2><div class="wide"><table><tr>{head}</tr>{body}</table></div>' if body else ""


def _plot(points: Sequence[Record], x: str, y: str, floor: float, ideal: bool) -> str:
    """Both axes end at 1. The vertical one starts at `floor`."""
    parts = []
    for step in range(6):
        left, top = 50 + 64 * step, 250 - 48 * step
        parts.append(f'<path d="M50 {top}h320M{left} 10v240" stroke="#8884"/>')
        parts.append(f'<text x="{left}" y="266" text-anchor="middle">{step / 5:.0%}</text>')
        parts.append(f'<text x="44" y="{top + 4}" text-anchor="end">{floor + (1 - floor) * step / 5:.0%}</text>')
    places = [(50 + 320 * point[x], 250 - 240 * (point[y] - floor) / (1 - floor)) for point in points]
    parts += ['<path d="M50 250L370 10" stroke="#888" stroke-dasharray="4"/>'] * ideal
    parts.append(f'<polyline points="{" ".join(f"{a:.1f},{b:.1f}" for a, b in places)}" fill="none" stroke="#2582eb"/>')
    parts += [f'<circle cx="{a:.1f}" cy="{b:.1f}" r="3" fill="#2582eb"/>' for a, b in places]
    parts.append(f'<text x="210" y="286" text-anchor="middle">{y} by {x}</text>')
    return f'<svg viewBox="0 0 400 295" width="420" role="img" aria-label="{y} by {x}">{"".join(parts)}</svg>'


def evaluation_page(report: Record, verdicts: Sequence[Verdict]) -> bytes:
    parts = [f'<p class="bad">{escaped(verdict.failure)}</p>' for verdict in verdicts if verdict.failure]
    figures = headline_figures(report)
    parts.append(_table(f"{report['rows']:,} rows", list(figures), [figures.values()]))
    parts.append(_table("Gates", ["gate", "result"], ([v.name, "failed" if v.failure else "met"] for v in verdicts)))
    if report["curve"]:
        floor = min(int(min(point["precision"] for point in report["curve"]) * 20) / 20, 0.95)
        parts += ["<h2>Reliability and coverage</h2>", _plot(report["reliability"], "confidence", "precision", 0, True)]
        parts.append(_plot(report["curve"], "coverage", "precision", floor, False))
    shares = "precision", "recall", "f1"
    rows = ([named(row["label"]), *(percent(row[name]) for name in shares), row["support"]] for row in report["labels"])
    parts.append(_table("Labels", ["label", *shares, "support"], rows))
    if not report["multi_label"] and len(report["labels"]) <= LARGEST_MATRIX:
        headings, counts = confusion_matrix(report)
        numbered = enumerate(zip(report["labels"], counts, strict=True), 1)
        cells = ([f"{n} {named(row['label'])}", *(count or "·" for count in line)] for n, (row, line) in numbered)
        parts.append(_table("Confusion matrix", ["gold", *headings], cells))
    pairs = ([named(c["label"]), named(c["prediction"]), c["rows"]] for c in report["confusions"][:MOST_ROWS])
    parts.append(_table("Commonest confusions", ["gold", "predicted", "rows"], pairs))
    if against := report.get("against"):
        parts.append(f"<h2>Against the old model</h2><p>{escaped(comparison_line(against))}</p>")
        flips = (
            [f"{f['file']}:{f['line']}", *(named(f[name]) for name in ("label", "old", "new"))]
            for f in against["flipped"][:MOST_ROWS]
        )
        parts.append(_table("Rows that flipped", ["row", "gold", "old", "new"], flips))
    return opening("Evaluation") + "\n".join(parts).encode() + CLOSING
