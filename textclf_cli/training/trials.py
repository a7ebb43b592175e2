"""One candidate of `--arch auto`: how it is made, what it scored, and whether it beats another."""

import shlex
import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.augment.copies import make_copies
from textclf_cli.augment.dice import branch
from textclf_cli.augment.methods import Settings, make_methods
from textclf_cli.models.architecture import Runtime, Scorer, architecture, flag, ignore
from textclf_cli.records.decoding import Record
from textclf_cli.text.design import Inputs
from textclf_cli.text.sources import Lineage
from textclf_cli.text.store import take
from textclf_cli.text.tokenizer import WORDS
from textclf_cli.training.dataset import Dataset, make_dataset
from textclf_cli.training.examples import Examples
from textclf_cli.training.fitting import Fitted
from textclf_cli.training.options import Invocation, TrainOptions

COPIES, DROPOUT = 2, 0.15
LEAST_GAIN = 0.0005
TIMED_SECONDS = 0.02


class Recipe(NamedTuple):
    options: TrainOptions
    augmented: bool = False

    def changed(self, **changes: Any) -> "Recipe":
        options = self.options
        augmented, keep_case = changes.pop("augmented", self.augmented), changes.pop("keep_case", None)
        if keep_case:
            options = replace(options, tokenizer=replace(options.tokenizer, keep_case=True))
        common = {name: changes.pop(name) for name in ("arch", "class_weight", "tokenizer") if name in changes}
        return Recipe(replace(options, given={**options.given, **changes}, **common), augmented)

    def dataset(self, plain: Dataset, examples: Examples, runtime: Runtime) -> Dataset:
        options, tokenizer = self.options, plain.data.task.tokenizer
        if architecture(options.arch).tokenizer is None:
            tokenizer = WORDS
        elif options.tokenizer != plain.options.tokenizer:
            tokenizer = options.tokenizer.ready()
        same = tokenizer.settings == plain.data.task.tokenizer.settings
        if same and not self.augmented and options.class_weight == plain.options.class_weight:
            return plain._replace(options=options)
        runtime = replace(runtime, notify=ignore)  # it has all been said
        made = make_dataset(
            _augmented(examples, options.seed) if self.augmented else examples, options, tokenizer, runtime
        )
        return plain._replace(options=options, data=made.data)

    def arguments(self) -> list[str]:
        """Of `train`."""
        options, usual = self.options, TrainOptions(text=("text",))
        names = "text", "label", "label_case", "weight", "id", "soft_labels", "class_weight", "max_size", "seed"
        values = {name: getattr(options, name) for name in names if getattr(options, name) != getattr(usual, name)}
        values |= {name: value for name, value in vars(options.tokenizer).items() if value} | dict(options.given)
        arguments = ["--arch", options.arch]
        for name, value in values.items():
            for one in value if isinstance(value, list | tuple) else [value]:
                arguments += (
                    [flag(name)] if one is True else [flag(f"no_{name}")] if one is False else [flag(name), str(one)]
                )
        return arguments

    def command(self, invocation: Invocation) -> str:
        files, rest = invocation.files, [word for pair in invocation.others.items() if pair[1] for word in pair]
        train = ["textclf", "train", *self.arguments(), *map(str, rest)]
        if not self.augmented:
            return shlex.join([*train, *files])
        how = ["--dropout", DROPOUT, "--copies", COPIES, "--text", self.options.text[0], "--seed", self.options.seed]
        return f"{shlex.join(['textclf', 'augment', *map(str, how), *files])} | {shlex.join(train)}"


def _augmented(examples: Examples, seed: int) -> Examples:
    """As `augment` would make them of one text field."""
    texts, (hashes, originals, _) = list(examples.inputs.texts), examples.lineage
    methods = make_methods(Settings({"dropout": DROPOUT}))
    copies = make_copies(methods, [texts], branch(hashes, seed), np.full(len(texts), COPIES))
    rows = np.concatenate([np.arange(len(texts)), copies.rows]).astype(np.int64)
    originals = np.arange(len(rows)) < len(texts)
    return replace(
        examples,
        inputs=Inputs(texts + copies.columns[0], examples.inputs.take(rows).categories),
        labels=take(examples.labels, rows),
        weights=examples.weights[rows],
        lineage=Lineage(hashes[rows], originals, ~originals),
        lengths=examples.lengths[rows],
        opinions=examples.opinions and take(examples.opinions, rows),
    )


@dataclass
class Trial:
    recipe: Recipe
    metric: str
    sources: NDArray[np.uint64]  # of the held-out rows; the next two are those rows by labels
    truth: NDArray[np.bool_]
    chosen: NDArray[np.bool_]
    errors: NDArray[np.float32]  # squared, of the probabilities; summed over the labels
    seconds: float
    speed: int
    size: int
    watched: bool  # whether the held-out rows chose its best epoch, which flatters it

    @classmethod
    def of(cls, recipe: Recipe, fitted: Fitted, metric: str, seconds: float) -> "Trial":
        data, held = fitted.job.data, fitted.held_out
        sources = data.sources[fitted.held_rows] if len(fitted.held_rows) else np.zeros(len(held.weights), np.uint64)
        truth, probabilities = (
            held.labels.dense(data.task.labels),
            fitted.calibration.probabilities(fitted.scores.values),
        )
        chosen = fitted.calibration.chosen(probabilities) & (fitted.scores.known > 0)[:, None]
        size = sum(tensor.nbytes for tensor in fitted.scorer.tensors().values()) + len(fitted.words)
        errors = np.square(probabilities - truth).sum(axis=1)
        return cls(
            recipe,
            metric,
            sources,
            truth,
            chosen,
            errors,
            seconds,
            _speed(fitted.scorer, data.inputs),
            size,
            not fitted.cheap,
        )

    @cached_property
    def score(self) -> float:
        return self._score(np.ones(len(self.sources), bool))

    def _score(self, rows: NDArray[np.bool_]) -> float:
        truth, chosen = self.truth[rows], self.chosen[rows]
        if self.metric == "accuracy":
            return float((truth == chosen).all(axis=1).sum() / max(len(truth), 1))
        hits, attempts = 2 * (truth & chosen).sum(axis=0), truth.sum(axis=0) + chosen.sum(axis=0)
        if self.metric == "micro_f1":
            return float(hits.sum() / max(attempts.sum(), 1))
        return float((hits / np.maximum(attempts, 1)).sum() / max(np.count_nonzero(attempts), 1))

    def beats(self, other: "Trial") -> bool:
        """On the rows that both held out. A few lucky rows move a score, but hardly the error of the probabilities."""
        mine, theirs = np.isin(self.sources, other.sources), np.isin(other.sources, self.sources)
        if not mine.any():
            return False
        gain = self._score(mine) - other._score(theirs)
        differing = (self.chosen[mine] != other.chosen[theirs]).any(axis=1).sum()
        if self.watched and gain < np.sqrt(differing) / mine.sum():  # a standard error
            return False
        if self.metric == "macro_f1":  # which rewards what the probabilities' error does not
            return bool(gain > 0.2 / np.sqrt(mine.sum()))
        steadier = (other.errors[theirs].sum() - self.errors[mine].sum()) / max(self.truth[mine].sum(), 1)
        return gain >= 0 and (gain + steadier) / 2 > LEAST_GAIN * np.sqrt(5000 / mine.sum())

    def record(self) -> Record:
        options = self.recipe.options
        shown = replace(options, text=("text",), label="label")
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


def _speed(scorer: Scorer, inputs: Inputs) -> int:
    """Rows a second, on ever more rows until the clock can tell."""
    scorer.scores(inputs[:1])
    rows, seconds = 16, 0.0
    while seconds < TIMED_SECONDS and (rows < min(len(inputs), 4096) or not seconds):
        rows *= 4
        sample, started = inputs[:rows], time.perf_counter()
        scorer.scores(sample)
        seconds = time.perf_counter() - started
    return round(min(rows, len(inputs)) / seconds)
