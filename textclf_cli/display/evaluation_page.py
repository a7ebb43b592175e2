"""`eval`'s record as one HTML page."""

from collections.abc import Iterable, Mapping, Sequence

from textclf_cli.display.evaluation_tables import evaluation_tables
from textclf_cli.display.figures import comparison_line, confusion_matrix
from textclf_cli.display.page import CLOSING, escaped, opening
from textclf_cli.display.passages import named
from textclf_cli.evaluation.gates import Verdict
from textclf_cli.io.decoding import Record

LARGEST_MATRIX, MOST_ROWS = 30, 200
FAINTEST, STRONGEST = 0.12, 0.7  # the opacity of a matrix cell's shade


def _table(title: str, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    head = "".join(f"<th>{escaped(column)}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(f'<td>{escaped(str(cell))}</td>' for cell in row)}</tr>" for row in rows)
    return f'<h2>{escaped(title)}</h2><div class="wide"><table><tr>{head}</tr>{body}</table></div>' if body else ""


def _matrix(report: Record) -> str:
    """The confusion matrix as a heat map: each cell is shaded by its fraction of the gold label's rows."""
    names = [named(row["label"]) for row in report["labels"]]
    _, counts = confusion_matrix(report)
    columns = [*names, "(abstained)"] if report["abstained"] else names
    head = "".join(f'<th scope="col" title="{escaped(name)}"><span>{escaped(name)}</span></th>' for name in columns)
    lines = []
    for index, (gold, line) in enumerate(zip(names, counts, strict=True)):
        cells = ""
        for column, count in enumerate(line):
            if not count:
                cells += "<td></td>"
                continue
            kind = "right" if column == index else "wrong"
            strength = FAINTEST + (STRONGEST - FAINTEST) * count / sum(line)
            title = escaped(f"{gold} → {columns[column]}")
            cells += f'<td class="{kind}" style="--strength:{strength:.2f}" title="{title}">{count}</td>'
        lines.append(f'<tr><th scope="row" title="{escaped(gold)}">{escaped(gold)}</th>{cells}</tr>')
    table = f'<table class="matrix"><tr><td><small>gold ↓ predicted →</small></td>{head}</tr>{"".join(lines)}</table>'
    return f'<h2>Confusion matrix</h2><div class="wide">{table}</div>'


def _plot(points: Sequence[Record], x: str, y: str, floor: float, ideal: bool) -> str:
    """A line chart in SVG, with the diagonal if `ideal`. Both axes end at 1; the vertical one starts at `floor`."""
    parts = []
    for step in range(6):
        left, top = 50 + 64 * step, 250 - 48 * step
        parts.append(f'<path d="M50 {top}h320M{left} 10v240" stroke="#8884"/>')
        parts.append(f'<text x="{left}" y="266" text-anchor="middle">{step / 5:.0%}</text>')
        parts.append(f'<text x="44" y="{top + 4}" text-anchor="end">{floor + (1 - floor) * step / 5:.0%}</text>')
    places = [(50 + 320 * point[x], 250 - 240 * (point[y] - floor) / (1 - floor)) for point in points]
    if ideal:
        parts.append('<path d="M50 250L370 10" stroke="#888" stroke-dasharray="4"/>')
    parts.append(f'<polyline points="{" ".join(f"{a:.1f},{b:.1f}" for a, b in places)}" fill="none" stroke="#2582eb"/>')
    parts += [f'<circle cx="{a:.1f}" cy="{b:.1f}" r="3" fill="#2582eb"/>' for a, b in places]
    parts.append(f'<text x="210" y="286" text-anchor="middle">{y} by {x}</text>')
    return f'<svg viewBox="0 0 400 295" width="420" role="img" aria-label="{y} by {x}">{"".join(parts)}</svg>'


def evaluation_page(report: Record, verdicts: Sequence[Verdict], subjects: Mapping[str, str | None]) -> bytes:
    """The whole page for one evaluation. `subjects` says what was scored, such as {"Model": "router.tclf"}."""
    about = "\n".join(f"<b>{escaped(title)}:</b> {escaped(name)}" for title, name in subjects.items() if name)
    parts = [f"<p>{about}</p>"]
    parts += [f'<p class="bad">{escaped(verdict.failure)}</p>' for verdict in verdicts if verdict.failure]
    first, *others = (_table(*table) for table in evaluation_tables(report))
    gates = _table("Gates", ["gate", "result"], ([v.name, "failed" if v.failure else "met"] for v in verdicts))
    parts += [first, gates, *_plots(report), *others, *_mistakes(report), *_against(report)]
    return opening("Evaluation") + "\n".join(parts).encode() + CLOSING


def _plots(report: Record) -> list[str]:
    if not report.get("curve"):
        return []
    floor = min(int(min(point["precision"] for point in report["curve"]) * 20) / 20, 0.95)
    return [
        "<h2>Reliability and coverage</h2>",
        _plot(report["reliability"], "confidence", "precision", floor=0, ideal=True),
        _plot(report["curve"], "coverage", "precision", floor=floor, ideal=False),
    ]


def _mistakes(report: Record) -> list[str]:
    if "confusions" not in report:
        return []
    parts = []
    if not report["multi_label"] and len(report["labels"]) <= LARGEST_MATRIX:
        parts.append(_matrix(report))
    pairs = ([named(c["label"]), named(c["prediction"]), c["rows"]] for c in report["confusions"][:MOST_ROWS])
    parts.append(_table("Commonest confusions", ["gold", "predicted", "rows"], pairs))
    return parts


def _against(report: Record) -> list[str]:
    if "against" not in report:
        return []
    against = report["against"]
    flips = (
        [f"{f['file']}:{f['line']}", *(named(f[name]) for name in ("label", "old", "new"))]
        for f in against.get("flipped", [])[:MOST_ROWS]
    )
    return [
        f"<h2>Against the old model</h2><p>{escaped(comparison_line(against))}</p>",
        _table("Rows that flipped", ["row", "gold", "old", "new"], flips),
    ]
