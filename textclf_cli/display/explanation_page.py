"""Explanations as HTML. Labels reach the page's script only as numbers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from textclf_cli.display.page import CLOSING, escaped, opening
from textclf_cli.display.passages import confidence_of, headline, named, segments
from textclf_cli.explanation.overall import subjects
from textclf_cli.explanation.reviewing import Passage
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label
from textclf_cli.models.model import Model

BY_CONFIDENCE = (
    '<label>Confidence <input type="number" name="low" min="0" max="100" value="0"> to '
    '<input type="number" name="high" min="0" max="100" value="100" aria-label="highest confidence"> %</label>'
)
BY_MISTAKE = '<label><input type="checkbox" name="mistakes"> Mistakes only</label>'
LEGEND = '<span><mark class="for">{}</mark> <mark class="against">{}</mark></span>'


@contextmanager
def open_explanation_page(write: Callable[[bytes], object], model: Model, overall: bool) -> Iterator["ExplanationPage"]:
    """Writes the top of a page with its filter controls, and the bottom when the block ends."""
    labels = subjects(model)
    choices = "".join(f'<option value="{n}">{escaped(named(label))}</option>' for n, label in enumerate(labels))
    by_label = f'<label>Label <select name="label"><option value="">all</option>{choices}</select></label>'
    if overall:
        title, controls = "What the model has learned", by_label
    elif model.header.numeric:
        title, controls = "Why these numbers", BY_MISTAKE + LEGEND.format(*labels)
    else:
        title, controls = "Why these labels", by_label + BY_CONFIDENCE + BY_MISTAKE + LEGEND.format("for", "against")
    write(opening(title, f'<form>{controls}<output name="count"></output></form>'))
    yield ExplanationPage(write, labels)
    write(CLOSING)


class ExplanationPage:
    """Writes one article for each record or label."""

    def __init__(self, write: Callable[[bytes], object], labels: Sequence[Label]) -> None:
        self.write = write
        self.numbers = {repr(label): str(number) for number, label in enumerate(labels)}

    def show_passages(self, passages: Sequence[Passage]) -> None:
        self.write("".join(map(self._passage, passages)).encode())

    def _passage(self, passage: Passage) -> str:
        result = passage.result
        items = result["explanation"]
        strongest = max((abs(item["weight"]) for item in items), default=0)
        labels = result["prediction"] if isinstance(result["prediction"], list) else [result["prediction"]]
        numbers = " ".join(self.numbers.get(repr(label), "") for label in labels)
        gold = f' <span class="bad">· should be {escaped(named(passage.gold))}</span>' if passage.mistake else ""
        body = ""
        for field, text in passage.texts:
            name = f"<small>{escaped(field)}:</small> " if len(passage.texts) > 1 else ""
            marked = "".join(_marked(*part, strongest) for part in segments(passage, field, text))
            body += f'<p dir="auto">{name}{marked}</p>'
        if others := [_marked(item["text"], item["weight"], strongest) for item in items if item["start"] is None]:
            body += f"<p>{' '.join(others)}</p>"
        data = f'data-labels="{numbers}" data-confidence="{confidence_of(result)}" data-mistake="{passage.mistake:d}"'
        return f"<article {data}><h2>{escaped(headline(result))}{gold}</h2>{body}</article>\n"

    def show_overall(self, reports: Sequence[Record]) -> None:
        articles = []
        for report in reports:
            strongest = max((item["weight"] for item in report["items"]), default=0)
            marks = [
                f"{_marked(item['text'], item['weight'], strongest)} <small>{item['weight']:.2f}</small>"
                for item in report["items"]
            ]
            number = self.numbers[repr(report["label"])]
            name = escaped(named(report["label"]))
            articles.append(f'<article data-labels="{number}"><h2>{name}</h2><p>{"   ".join(marks)}</p></article>\n')
        self.write("".join(articles).encode())


def _marked(text: str, weight: float, strongest: float) -> str:
    """A piece of text, highlighted by the sign of its weight and by its size beside the strongest."""
    if not weight:
        return escaped(text)
    kind = "for" if weight > 0 else "against"
    strength = 0.06 + 0.44 * abs(weight) / strongest
    return f'<mark class="{kind}" style="--strength:{strength:.2f}" title="{weight:+.2f}">{escaped(text)}</mark>'
