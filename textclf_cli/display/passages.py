"""The wording of an explained record, which a terminal and a page have in common."""

from collections.abc import Iterator

from textclf_cli.explanation.reviewing import Passage
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Labelling, label_key


def named(labelling: Labelling) -> str:
    """A label, a list of labels or an abstention, as people read it."""
    if isinstance(labelling, list):
        return ", ".join(map(label_key, labelling)) or "(no label)"
    return "(abstained)" if labelling is None else label_key(labelling)


def confidence_of(result: Record) -> float:
    """The answer's confidence: the highest if there are several, and 0 if there is none."""
    confidence = result["confidence"]
    return float(max(confidence, default=0) if isinstance(confidence, list) else confidence or 0)


def is_numeric(result: Record) -> bool:
    """Whether what is explained is a number, and no label."""
    return result["for"] is None and result["margin"] is not None


def headline(result: Record) -> str:
    """One line with the answer, and which label is explained against which."""
    if is_numeric(result):
        base = "" if result["base"] is None else f" · from a base of {result['base']:.4g}"
        return f"{result['prediction']:.4g}{base}"
    answer = f"abstained ({result['abstained']})" if "abstained" in result else named(result["prediction"])
    if result["confidence"]:
        answer += f" {min(confidence_of(result), 0.999):.1%}"
    if result["for"] is None:
        return answer
    rival = "its absence" if result["versus"] is None else named(result["versus"])
    return f"{answer} · for {named(result['for'])} against {rival}: margin {result['margin']:+.2f}"


def segments(passage: Passage, field: str, text: str) -> Iterator[tuple[str, float]]:
    """Cuts one field's text into pieces, each with its weight, or 0 if it is no item of the explanation."""
    items = [item for item in passage.result["explanation"] if item["start"] is not None]
    at = 0
    for item in sorted((item for item in items if item.get("field", field) == field), key=lambda item: item["start"]):
        yield text[at : item["start"]], 0
        yield item["text"], item["weight"]
        at = item["end"]
    yield text[at:], 0
