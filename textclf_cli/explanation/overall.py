"""`explain --global`: the words and phrases that matter most for each label."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from textclf_cli.data.inputs import Inputs
from textclf_cli.errors import DataError
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label
from textclf_cli.models.linear.scorer import LinearScorer
from textclf_cli.models.model import Model
from textclf_cli.text.tokenizer import UNKNOWN

DIRECTIONS: dict[Label, int] = {"higher": 1, "lower": -1}


def subjects(model: Model) -> list[Label]:
    """What there is a report for: each label, or for a numeric model each direction."""
    return list(DIRECTIONS) if model.header.numeric else model.labels


def from_explanations(model: Model, explained: Iterable[Record], most: int) -> list[Record]:
    """A report for each label, of the items that spoke for it most in these explained records.

    An item's weight is its mean, times the square root of the fraction of the label's rows that hold it.
    """
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    rows_holding: dict[str, Counter[str]] = defaultdict(Counter)
    rows: Counter[str] = Counter()
    if model.header.numeric:
        explained = _for_each_direction(explained)
    for result in explained:
        key = repr(result["for"])
        texts = [" ".join(item["text"].lower().split()) for item in result["explanation"]]
        for text, item in zip(texts, result["explanation"], strict=True):
            totals[key][text] += item["weight"]
        rows_holding[key].update(set(texts))
        rows[key] += 1
    reports = []
    for label in subjects(model):
        counts = rows_holding[repr(label)]
        size = rows[repr(label)]
        items = [
            {"text": text, "weight": round(total / (counts[text] * size) ** 0.5, 6), "rows": counts[text]}
            for text, total in totals[repr(label)].items()
            if total > 0
        ]
        items.sort(key=lambda item: (-item["weight"], item["text"]))
        reports.append({"label": label, "rows": size, "source": "records", "items": items[: most or None]})
    return reports


def _for_each_direction(explained: Iterable[Record]) -> Iterator[Record]:
    """A numeric model's explanations as if its labels were the directions. Each record counts for both."""
    for result in explained:
        if result["margin"] is not None:
            for name, sign in DIRECTIONS.items():
                items = [{"text": item["text"], "weight": sign * item["weight"]} for item in result["explanation"]]
                yield {"for": name, "explanation": items}


def from_model(model: Model, most: int) -> list[Record]:
    """A report for each label, of the words that add most to its log-odds alone, against the average label."""
    words = []
    if model.tokenizer.settings.name != "char":
        spelt = (word.lstrip("▁") for word in model.words())
        words = list(dict.fromkeys(word for word in spelt if word))
    if not words:
        raise DataError("this model knows its words only as hashes; give it some records to take them from")
    scorer = model.scorer
    if isinstance(scorer, LinearScorer):  # at unit length, every word alone would be as strong as any other
        scorer = scorer.word_by_word()
    logits = scorer.scores(Inputs([UNKNOWN, *words])).values * np.array(model.header.calibration.scales)
    gains = logits[1:] - logits[0]
    if not model.header.multi_label:
        gains -= gains.mean(axis=1, keepdims=True)
    if model.header.numeric:  # the slope of the prediction, where all bins are equally likely
        slopes = (model.bin_values - model.bin_values.mean()) / len(model.labels)
        gains = np.outer(gains @ slopes, list(DIRECTIONS.values()))
    reports = []
    for label, column in zip(subjects(model), gains.T, strict=True):
        best = [at for at in np.argsort(-column, kind="stable")[: most or None].tolist() if column[at] > 0]
        items = [{"text": words[at], "weight": round(float(column[at]), 6), "rows": None} for at in best]
        reports.append({"label": label, "rows": None, "source": "model", "items": items})
    return reports
