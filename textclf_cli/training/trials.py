"""One candidate of `--arch auto`: what it scored, and whether it beats another."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.csr import Csr
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labels import LabelSet
from textclf_cli.evaluation.marking import Marks, mark, pairs
from textclf_cli.io.decoding import Record
from textclf_cli.models.answers import decisions, id_of_none_label
from textclf_cli.models.architecture import Scorer
from textclf_cli.training.fitting import Fitted
from textclf_cli.training.numeric_figures import relative_errors
from textclf_cli.training.recipes import Recipe

if TYPE_CHECKING:
    from textclf_cli.models.encoder.joined import JoinedScorer

LEAST_GAIN = 0.0005
TIMED_SECONDS = 0.02


@dataclass
class Trial:
    """The held-out results, speed and size of one recipe."""

    recipe: Recipe
    metric: str
    sources: NDArray[np.uint64]  # of the held-out rows
    marks: Marks  # of those rows, as `eval` would give them
    errors: NDArray[np.float32]  # each row's Brier score: the squared error of its probabilities, or of its number
    seconds: float
    speed: int
    size: int
    watched: bool  # whether the held-out rows chose its best epoch, which flatters it

    @classmethod
    def of(cls, recipe: Recipe, fitted: Fitted, label_set: LabelSet, metric: str, seconds: float) -> "Trial":
        data = fitted.job.data
        held = fitted.held_out
        probabilities = fitted.calibration.probabilities(fitted.scores.values)
        if held.numbers is None:
            errors = np.square(probabilities - held.labels.dense(data.task.labels)).sum(axis=1)
        else:
            errors = relative_errors(fitted)
        return cls(
            recipe=recipe,
            metric=metric,
            sources=held.sources,
            marks=_marks(fitted, probabilities, label_set),
            errors=errors,
            seconds=seconds,
            speed=_new_text_speed(recipe, fitted),
            size=sum(tensor.nbytes for tensor in fitted.scorer.tensors().values()) + len(fitted.words),
            watched=not fitted.cross_validates,
        )

    @cached_property
    def score(self) -> float:
        return 1 - float(self.errors.mean()) if self.metric == "r2" else self.marks.scores()[self.metric]

    def beats(self, other: "Trial") -> bool:
        """Whether this trial is clearly better, on the rows that both held out.

        The Brier score counts too, because a few lucky rows move the metric but hardly that.
        """
        mine = np.isin(self.sources, other.sources)
        theirs = np.isin(other.sources, self.sources)
        if not mine.any():
            return False
        if self.metric == "r2":
            gain = float(other.errors[theirs].mean() - self.errors[mine].mean())
            least = LEAST_GAIN * np.sqrt(5000 / mine.sum())
            return bool(gain > (10 * least if self.watched else least))  # ten times is about a standard error
        my_marks = self.marks.take(mine)
        their_marks = other.marks.take(theirs)
        gain = my_marks.scores()[self.metric] - their_marks.scores()[self.metric]
        differing = _differing_rows(my_marks, their_marks)
        if self.watched and gain < np.sqrt(differing) / mine.sum():  # a standard error
            return False
        if self.metric == "macro_f1":  # which rewards what the probabilities' error does not
            return bool(gain > 0.2 / np.sqrt(mine.sum()))
        steadier = (other.errors[theirs].sum() - self.errors[mine].sum()) / max(my_marks.counts.support.sum(), 1)
        return gain >= 0 and (gain + steadier) / 2 > LEAST_GAIN * np.sqrt(5000 / mine.sum())

    def record(self) -> Record:
        """This trial's entry in the leaderboard."""
        options = self.recipe.options
        shown = replace(options, text=("text",), label="label", none_label=None, like=None)
        return {
            "arch": options.arch,
            "options": " ".join(Recipe(shown).arguments()[2:]),
            "augmented": self.recipe.augmented,
            "score": round(self.score, 6),
            "rows": len(self.sources),
            "rows_per_second": self.speed,
            "bytes": self.size,
            "seconds": round(self.seconds, 2),
        }


def _marks(fitted: Fitted, probabilities: NDArray[np.float32], label_set: LabelSet) -> Marks:
    """Marks the held-out rows straight from the arrays, which is far quicker than by way of records."""
    learned_none_id = id_of_none_label(fitted.none_label, fitted.job.data.label_names)
    chosen, refused = decisions(probabilities, fitted.calibration, learned_none_id)
    answered = (fitted.scores.known > 0) & ~refused
    chosen &= answered[:, None]
    predicted = Csr.from_sizes(chosen.sum(axis=1), chosen.nonzero()[1])
    none_id = id_of_none_label(fitted.none_label, label_set.labels)  # --dev may have it, though training has not
    return mark(fitted.held_out.labels, predicted, answered, len(label_set.labels), none_id)


def _differing_rows(first: Marks, second: Marks) -> int:
    in_only_one = np.setxor1d(pairs(first.predicted, first.labels), pairs(second.predicted, first.labels))
    return len(np.unique(in_only_one // first.labels))


def _new_text_speed(recipe: Recipe, fitted: Fitted) -> int:
    """Rows a second. A joined model would skip its encoder for the training texts, so that part is timed alone."""
    inputs = fitted.job.data.inputs
    if recipe.options.arch != "encoder":
        return max(_speed(fitted.scorer, inputs), 1)
    joined = cast("JoinedScorer", fitted.scorer)
    seconds = 1 / max(_speed(joined.linear, inputs), 1)
    seconds += float(fitted.facts["encoded_share"]) / max(_speed(joined.encoder_scorer, inputs), 1)
    return round(1 / seconds)


def _speed(scorer: Scorer, inputs: Inputs) -> int:
    """Measures rows scored a second, on ever more rows until the clock can tell."""
    scorer.scores(inputs[:1])
    rows = 16
    seconds = 0.0
    while seconds < TIMED_SECONDS and (rows < min(len(inputs), 4096) or not seconds):
        rows *= 4
        sample = inputs[:rows]
        started = time.perf_counter()
        scorer.scores(sample)
        seconds = time.perf_counter() - started
    return round(min(rows, len(inputs)) / seconds)
