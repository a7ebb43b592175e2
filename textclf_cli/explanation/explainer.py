"""The fields that `explain` adds to a record."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.inputs import Inputs, read_parts
from textclf_cli.errors import UsageError, quote
from textclf_cli.explanation.items import Floats, Items, described, into_items, ranked
from textclf_cli.explanation.layout import Ints, Layout
from textclf_cli.explanation.numbers import attribute_number
from textclf_cli.explanation.probing import probe, runs_of_words
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import Record
from textclf_cli.models.answers import label_named
from textclf_cli.models.architecture import Attributions, Scores
from textclf_cli.models.label_scores import expectations
from textclf_cli.models.model import Model

METHODS = ("auto", "occlusion")
DEFAULT_ITEMS = 8


@dataclass(frozen=True)
class Contrast:
    """For each row, the label explained and the one that it is set against: -1 for its own absence.

    A numeric model has -1 for both.
    """

    chosen: Ints
    other: Ints

    def of(self, values: NDArray[Any], rows: Ints | None = None) -> Floats:
        """The chosen label's value less the other's. `values` has a row for each of `rows`, and a column a label."""
        chosen = self.chosen if rows is None else self.chosen[rows]
        other = self.other if rows is None else self.other[rows]
        at = np.arange(len(values))
        return np.asarray(values[at, chosen] - values[at, other] * (other >= 0), float)


class _Reasons(NamedTuple):
    """What a method of explanation found, with one base and one list of items for each row."""

    method: str
    bases: list[Any]
    items: list[list[Record]]


@dataclass(frozen=True)
class Explainer:
    """Answers for records and says why, by the architecture's own attributions or by occlusion."""

    model: Model
    fields: list[str]
    items: int = DEFAULT_ITEMS
    method: str = "auto"
    label: str | None = None
    versus: str | None = None
    running: bool = False
    top: int = 0
    min_confidence: float = 0

    def __post_init__(self) -> None:
        self.model.check_calibrated()
        if self.method not in METHODS:
            raise UsageError(f"--method is auto or occlusion, not {quote(self.method)}")
        if self.items < 0:
            raise UsageError("--items is 0 or more")
        self.model.check_options({"--for": self.label is not None, "--versus": self.versus is not None})
        self.model.check_options({"--top": self.top, "--min-confidence": self.min_confidence})
        if self.versus is not None and self.model.header.multi_label:
            raise UsageError("--versus does not apply to a multi-label model, where a label is set against its absence")
        named = [label_named(name, self.model.labels) for name in (self.label, self.versus) if name is not None]
        if len(set(named)) < len(named):
            raise UsageError("--for and --versus must name different labels")

    def explain(self, batch: Batch) -> tuple[list[Record], Layout]:
        """The fields to add to each row of a batch, and the layout of its words."""
        inputs = self.model.read(batch, self.fields)
        layout = Layout(read_parts(batch, self.fields), self.fields)
        scores = self.model.scorer.scores(inputs)
        contrast = self._contrast(self.model.header.calibration.logits(scores.values))
        margins = self._margins(scores.values, contrast)
        if self.method == "occlusion":
            reasons = self._occluded(inputs, layout, contrast, margins)
        else:
            reasons = self._attributed(inputs, layout, scores, contrast, margins)
        results = self.model.answers(scores, self.top, self.min_confidence)
        names = [*self.model.labels, None]
        for result, chosen, other, margin, base, items in zip(
            results,
            contrast.chosen.tolist(),
            contrast.other.tolist(),
            margins.round(6).tolist(),
            reasons.bases,
            reasons.items,
            strict=True,
        ):
            result["for"] = names[chosen]
            result["versus"] = names[other]
            result["method"] = reasons.method
            result["margin"] = margin
            result["base"] = base
            result["explanation"] = items
        for row in np.flatnonzero(scores.known == 0).tolist():
            results[row].update({"for": None, "versus": None, "margin": None, "base": None, "explanation": []})
        if self.running:
            self._add_running(results, inputs, layout, contrast)
        return results, layout

    def _margins(self, values: NDArray[Any], contrast: Contrast, rows: Ints | None = None) -> Floats:
        """What is explained, from scores for each of `rows`: calibrated log-odds, or a numeric model's prediction."""
        calibration = self.model.header.calibration
        if self.model.header.numeric:
            return expectations(calibration.probabilities(values), self.model.bin_values)
        return contrast.of(calibration.logits(values), rows)

    def _contrast(self, logits: NDArray[Any]) -> Contrast:
        """Picks each row's two labels: those that the user named, or else the likeliest."""

        def best(name: str | None, but: Ints | None) -> Ints:
            if name is not None:
                return np.full(len(logits), label_named(name, self.model.labels))
            others = logits if but is None else np.where(np.arange(logits.shape[1]) == but[:, None], -np.inf, logits)
            return np.asarray(others.argmax(axis=1))

        if self.model.header.numeric:
            return Contrast(np.full(len(logits), -1), np.full(len(logits), -1))
        if thresholds := self.model.header.calibration.thresholds:
            predicted = logits >= -np.log(1 / np.array(thresholds) - 1)
            logits = logits + np.where(predicted, 1e3, 0)  # a predicted label comes before any other
            return Contrast(best(self.label, None), np.full(len(logits), -1))
        if self.label is None and self.versus is not None:
            other = best(self.versus, None)
            return Contrast(best(None, other), other)
        chosen = best(self.label, None)
        return Contrast(chosen, best(self.versus, chosen))

    def _occluded(self, inputs: Inputs, layout: Layout, contrast: Contrast, margins: Floats) -> _Reasons:
        """Weighs each word by how far the margin falls when it is hidden."""
        firsts, lasts, hidden = self._probed(inputs, layout, contrast, hide=True)
        items = Items(firsts, lasts, margins[layout.row_of_word[firsts]] - hidden)
        return _Reasons("occlusion", [None] * len(margins), ranked(layout, items, self.items))

    def _attributed(
        self, inputs: Inputs, layout: Layout, scores: Scores, contrast: Contrast, margins: Floats
    ) -> _Reasons:
        """Turns the scorer's attributions into items, in the units of the margin."""
        if self.model.header.numeric:
            found = attribute_number(self.model, inputs, scores)
        else:
            found = self._in_log_odds(inputs, scores, contrast, margins)
        weights = found.weights
        worded = (found.firsts >= 0) & (found.firsts < scores.tokens.take(found.rows))
        has_words = np.diff(layout.row_words) > 0
        if not has_words.all():
            worded &= has_words[found.rows]
        picked = slice(None) if worded.all() else worded
        firsts, lasts = layout.words_of(
            self.model.tokenizer, inputs.texts, found.rows[picked], found.firsts[picked], found.lasts[picked]
        )
        items = into_items(layout, firsts, lasts, weights[picked])
        lists = ranked(layout, items, self.items)
        self._add_unworded(lists, inputs, found, weights, np.flatnonzero(~worded))
        return _Reasons(found.method, found.base.round(6).tolist(), lists)

    def _in_log_odds(self, inputs: Inputs, scores: Scores, contrast: Contrast, margins: Floats) -> Attributions:
        """The scorer's attributions, calibrated."""
        found = self.model.scorer.attribute(inputs, contrast.chosen, contrast.other)
        # Calibration stretches scores into log-odds. It is a line, or for multi-label two, so take the chord.
        at_base = scores.values.astype(float)
        gains = contrast.of(at_base) - found.base
        at_base[np.arange(len(at_base)), contrast.chosen] -= gains
        calibration = self.model.header.calibration
        dampers = calibration.dampers(calibration.undamped_logits(scores.values))  # each text's own temperature
        bases = contrast.of(calibration.undamped_logits(at_base)) * dampers
        factors = np.array(calibration.scales)[contrast.chosen] * dampers
        if calibration.bend:
            np.divide(margins - bases, gains, out=factors, where=np.abs(gains) > 1e-3)
        return found._replace(base=bases, weights=found.weights * factors.take(found.rows))

    def _add_unworded(
        self, lists: list[list[Record]], inputs: Inputs, found: Attributions, weights: Floats, which: Ints
    ) -> None:
        """Adds the items that have no place in the text: the record's other fields, and the text's length."""
        totals: dict[tuple[int, int], float] = defaultdict(float)
        columns = (values[which].tolist() for values in (found.rows, found.firsts, weights))
        for row, first, weight in zip(*columns, strict=True):
            totals[row, first] += weight
        for (row, first), weight in totals.items():
            text = inputs.categories[row][-1 - first] if inputs.categories and first < 0 else f"({first} tokens)"
            field = next((name for name in self.model.header.feature_fields if text.startswith(f"{name}=")), None)
            lists[row].append({"text": text, "start": None, "end": None, "weight": round(weight, 6), "field": field})
        for row in set(found.rows[which].tolist()):
            lists[row] = sorted(lists[row], key=lambda item: -abs(item["weight"]))[: self.items or None]

    def _probed(self, inputs: Inputs, layout: Layout, contrast: Contrast, hide: bool) -> tuple[Ints, Ints, Floats]:
        """The first and last word of each run, and the margin with the run hidden, or else with the text cut there."""
        firsts, lasts = runs_of_words(layout)
        margins = np.zeros(len(firsts))
        done = 0
        for values in probe(self.model.scorer, inputs, layout, firsts, lasts, hide):
            part = slice(done, done + len(values))
            done = part.stop
            margins[part] = self._margins(values, contrast, layout.row_of_word[firsts[part]])
        return firsts, lasts, margins

    def _add_running(self, results: list[Record], inputs: Inputs, layout: Layout, contrast: Contrast) -> None:
        """Adds `running`: the margin of each prefix of the text."""
        firsts, lasts, margins = self._probed(inputs, layout, contrast, hide=False)
        for result in results:
            result["running"] = []
        steps = described(layout, firsts, lasts, margins, "margin")
        for row, step in zip(layout.row_of_word[firsts].tolist(), steps, strict=True):
            if results[row]["margin"] is not None:
                results[row]["running"].append(step)
