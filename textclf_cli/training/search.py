"""`--arch auto`: tries `linear`'s settings and an encoder on held-out rows, and keeps the best.

It leaves out the other architectures, which took most of the time and gained nothing on any benchmark.
"""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

from textclf_cli.core.deadline import Deadline, OutOfTime
from textclf_cli.core.runtime import Runtime, ignore
from textclf_cli.core.units import parse_seconds
from textclf_cli.data.tokenizer_choice import TokenizerChoice
from textclf_cli.errors import DataError, TextclfError, UsageError
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import Record
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.hub import is_at_hand, quiet_transformers
from textclf_cli.models.registry import DEFAULT_ENCODER
from textclf_cli.training.fitting import Fitted, fit
from textclf_cli.training.holdout import PARTS, has_fair_sample
from textclf_cli.training.options import Invocation, SearchSettings, TrainOptions
from textclf_cli.training.plan import TrainingPlan, read_plan
from textclf_cli.training.recipes import Recipe
from textclf_cli.training.trials import Trial

# Each path changes the best `linear` so far. It is followed for as long as it gains.
PATHS: list[list[dict[str, Any]]] = [
    [{"evidence": 0.4}, {"evidence": 0.1}],
    [{"evidence": 1.1}, {"evidence": 1.5}],
    [{"bayes_share": 0.1}, {"bayes_share": 0}],
    [{"bayes_share": 0.8}, {"bayes_share": 1.6}, {"bayes_share": 3}],
    [{"cost": 2}, {"cost": 6}],
    [{"cost": 0.15}, {"cost": 0.05}],
    [{"keep_case": True}],
    [{"ngrams": 3}],
    [{"values": "binary"}],
    [{"values": "count"}],
    [{"values": "tfidf"}],
    [{"length_feature": True}],
    [{"augmented": True}],
]
TRIALS_WANTED = 18  # of `linear`, which decides how many folds each gets
MOST_AUGMENTED_TOKENS = 500_000
LEAST_TUNING_SECONDS = 5
LEAST_ENCODER_SECONDS = 15
LINEAR_FRACTION = 0.85  # of the budget
LINEAR_FRACTION_BESIDE_ENCODER = 0.15


class Search:
    """A greedy search within a time budget. Making one reads the rows and fits the default model.

    `best` is the best trial so far, which may have learned from only some folds. `whole` is the latest winner that
    was fitted as `train` would fit it, and so the model to fall back on.
    """

    def __init__(
        self,
        batches: Iterable[Batch],
        dev_batches: Iterable[Batch] | None,
        options: TrainOptions,
        rejects: Rejects,
        runtime: Runtime,
    ) -> None:
        self.goal = cast(SearchSettings, options.settings)
        self.runtime = runtime
        self.ends = time.monotonic() + parse_seconds(self.goal.budget)
        self.encoder = self._encoder(options)
        given = {"feature": list(options.feature_fields)} if options.feature_fields else {}
        bare = Recipe(replace(options, arch="linear", given=given))
        plain = bare.of_arch("linear").options
        self.plan, self.raw = read_plan(batches, dev_batches, plain, rejects, runtime)
        if not (self.plan.dev or has_fair_sample(self.plan.data)):
            advice = "label the rows of `textclf pick --random` too, or name an --arch"
            raise DataError(f"--arch auto cannot compare models on rows that `pick` chose; {advice}")
        self.plain = Recipe(self.plan.options)
        self.bare = Recipe(replace(self.plan.options, given=given))  # what the encoder starts from
        self.metric: str = self.goal.metric or ("micro_f1" if self.plan.data.task.multi_label else "accuracy")
        if options.numeric:
            self.metric = "r2"
        self.board: list[dict[str, Any]] = []
        self.tried: list[Recipe] = []
        self.failures: list[Record] = []
        # The default comes first, whatever the time, so that there is a model.
        started = time.monotonic()
        self.whole: tuple[Recipe, Fitted] = self.plain, fit(self.plan, runtime)
        self.first_seconds = time.monotonic() - started
        self.best = Trial.of(*self.whole, self.plan.label_set, self.metric, self.first_seconds)
        self.best_record = self.best.record()
        self.whole_record = self.best_record
        self.reserve = 0.0  # for the best trial's last fit

    def _encoder(self, options: TrainOptions) -> str | None:
        """The encoder to try: the one named, or else the default if it needs no download."""
        named = self.goal.encoder
        if named not in (None, "none"):
            if options.feature_fields:
                raise UsageError("--feature does not apply to an encoder")
            quiet_transformers()
            return named
        if named is None and not options.feature_fields and is_at_hand(DEFAULT_ENCODER):
            return DEFAULT_ENCODER
        return None

    def left(self) -> float:
        """The seconds that remain for trials."""
        return self.ends - time.monotonic() - self.reserve

    def attempt(self, recipe: Recipe, seconds: float, trial_rows: int | None = None) -> Trial | None:
        """Tries a recipe. It returns None if that was tried before, ran out of time or failed."""
        if recipe in self.tried or seconds <= 0:
            return None
        self.tried.append(recipe)
        started = time.monotonic()
        title = f"Trial {len(self.tried)}, {recipe.options.arch}"
        runtime = replace(
            self.runtime,
            notify=ignore,
            progress=lambda stage, fraction: self.runtime.progress(f"{title}: {stage}", fraction),
            epoch_done=ignore,
            deadline=Deadline(seconds, foresee="budget" not in recipe.options.given),
        )
        try:
            fitted = fit(recipe.plan(self.plan, self.raw, runtime), runtime, trial_rows)
            trial = Trial.of(recipe, fitted, self.plan.label_set, self.metric, time.monotonic() - started)
        except OutOfTime:
            return None
        except Exception as error:  # torch and transformers raise errors of every kind
            # Many settings of `linear` do not suit some data, or --max-size, and that is no news.
            if not (trial_rows and isinstance(error, UsageError | DataError)):
                self._note_failure(recipe, error)
            return None
        self.board.append(trial.record())
        if recipe == self.best.recipe or self._is_better(trial):
            self._take_the_lead(trial, None if trial_rows else fitted)
        return trial

    def _take_the_lead(self, trial: Trial, whole_fit: Fitted | None) -> None:
        """Makes a trial the best, and sets time aside for its last fit unless it has had that."""
        self.best = trial
        self.best_record = self.board[-1]
        if whole_fit:
            self.whole = trial.recipe, whole_fit
        if self.whole[0] == trial.recipe:
            self.whole_record = self.best_record
            self.reserve = 0
        else:
            folds = max(len(trial.sources) * PARTS / self.plan.data.source_count, 1)
            self.reserve = trial.seconds * min(5 / folds, 2) + self.first_seconds / 2

    def _note_failure(self, recipe: Recipe, error: Exception) -> None:
        cause = str(error) if isinstance(error, TextclfError) else f"{type(error).__name__}: {error}"
        self.failures.append({"arch": recipe.options.arch, "error": cause})
        self.runtime.notify(f"a trial of {recipe.options.arch} failed, and the search keeps its best so far: {cause}")

    def _is_fast(self, trial: Trial) -> bool:
        return trial.speed >= (self.goal.min_speed or 0)

    def _is_better(self, trial: Trial) -> bool:
        if not self._is_fast(self.best):
            return trial.speed > self.best.speed
        return self._is_fast(trial) and trial.beats(self.best)

    def try_linear(self, fraction: float) -> None:
        """Follows PATHS from the default, in this fraction of the time that is left."""
        data = self.plan.data
        seconds = self.left() * fraction
        ends = self.left() - seconds
        held = max(len(self.best.sources), 1)
        fold_seconds = self.first_seconds / (1 + held * PARTS / data.source_count)
        rows = round(max(seconds / TRIALS_WANTED / fold_seconds, 1) * data.source_count / PARTS)

        def gains(recipe: Recipe) -> bool:
            return self.attempt(recipe, self.left() - ends, max(rows, held)) is self.best

        if rows > held:
            gains(self.plain)
        self.board = self.board or [self.best_record]
        paths = PATHS
        if self.metric == "macro_f1":
            paths = [[{"class_weight": "balanced"}], *PATHS]
        for path in paths:
            for changes in path:
                if not (self._allows(changes) and gains(self.best.recipe.changed(**changes))):
                    break

    def _allows(self, changes: dict[str, Any]) -> bool:
        """Whether a step of a path suits these rows and the options that the user gave."""
        options = self.plain.options
        raw = self.raw
        if "keep_case" in changes:
            return not (options.tokenizer.given or options.like or raw.stamped_by)
        if "augmented" in changes:
            plain = len(options.text) == 1 and not raw.stamped_by and raw.lineage.originals.all()
            return bool(plain and raw.lengths.sum() <= MOST_AUGMENTED_TOKENS)
        return True

    def try_encoder(self) -> None:
        """Tries the encoder frozen, and then fine-tuned."""
        if self.left() < LEAST_ENCODER_SECONDS:
            self.runtime.notify("there is no time left for the encoder; raise --budget")
            return
        recipe = self.bare.of_arch("encoder").changed(encoder=self.encoder, tokenizer=TokenizerChoice())
        failures = len(self.failures)
        frozen = self.attempt(recipe.changed(freeze=True), self.left() / 2)
        if len(self.failures) == failures and (not frozen or self._is_fast(frozen)):
            setting_up = frozen.seconds / 3 if frozen else self.left() / 5
            learning = 0.7 * self.left() - setting_up
            if learning >= LEAST_TUNING_SECONDS:
                self.attempt(recipe.changed(freeze=False, budget=f"{learning:.0f}s"), self.left() - self.first_seconds)

    def outcome(self, invocation: Invocation) -> tuple[TrainingPlan, Fitted, Record]:
        """The winner's plan and fit, and the summary's fields about the search."""
        if not self._is_fast(self.best):
            raise UsageError(f"no model reaches --min-speed; the fastest scores {self.best.speed:,} rows a second")
        self._fit_best_on_all_rows()
        recipe, fitted = self.whole
        records = self.board if self.whole_record in self.board else [*self.board, self.whole_record]
        board = [record | {"chosen": record is self.whole_record} for record in records]
        found = {
            "metric": self.metric,
            "leaderboard": sorted(board, key=lambda record: -record["score"]),
            "failed_trials": self.failures,
            "command": recipe.command(invocation),
        }
        return self.plan._replace(options=recipe.options, data=fitted.job.data), fitted, found

    def _fit_best_on_all_rows(self) -> None:
        """Fits the winner as `train` would. If that fails, the last such fit stands."""
        recipe = self.best.recipe
        if recipe == self.whole[0]:
            return
        try:
            self.whole = recipe, fit(recipe.plan(self.plan, self.raw, self.runtime), self.runtime)
            self.whole_record = self.best_record
        except (TextclfError, MemoryError) as error:
            self._note_failure(recipe, error)


def search(
    batches: Iterable[Batch],
    dev_batches: Iterable[Batch] | None,
    options: TrainOptions,
    rejects: Rejects,
    runtime: Runtime,
    invocation: Invocation,
) -> tuple[TrainingPlan, Fitted, Record]:
    """Runs the search. Returns the winner's plan and fit, and the summary's fields about the search."""
    found = Search(batches, dev_batches, options, rejects, runtime)
    if found.left() < 0:
        runtime.notify("the default model alone took longer than --budget")
    elif len(found.best.sources):
        found.try_linear(LINEAR_FRACTION_BESIDE_ENCODER if found.encoder else LINEAR_FRACTION)
        if found.encoder:
            found.try_encoder()
    return found.outcome(invocation)
