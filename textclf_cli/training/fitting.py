"""Fits weights of any architecture, and calibrates them on rows that they have not seen."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.core.threads import ordered_map
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.data.training_sketch import sketch_of
from textclf_cli.errors import UsageError
from textclf_cli.evaluation.signals import Unknowns
from textclf_cli.io.label_values import Label
from textclf_cli.models.architecture import FinishingLearner, Job, Learner, Scorer, Scores
from textclf_cli.models.calibration import Calibration
from textclf_cli.models.linear.label_mixing import FitScores, Likeness, best_candidate, can_mix, likeness_of
from textclf_cli.models.linear.scorer import LinearScorer
from textclf_cli.models.registry import architecture
from textclf_cli.training.holdout import folds, held_out_rows, report_holdout
from textclf_cli.training.none_label import find_none_label
from textclf_cli.training.plan import TrainingPlan
from textclf_cli.training.validation import calibrate_as_asked, dev_lacks_a_label
from textclf_cli.training.words import common_words

NO_ROWS = np.zeros(0, np.int64)


class Fitted(NamedTuple):
    """Learned weights, their calibration, and what a model's header and summary are made from."""

    job: Job
    scorer: Scorer
    rows: Rows  # that it learned from
    held_out: LabelledRows
    scores: Scores  # of the held-out rows, by weights that had not seen them
    calibration: Calibration
    unknown_fractions: NDArray[Any]  # of each held-out row's words, those that the model does not know
    cross_validates: bool
    facts: dict[str, Any]
    words: bytes  # the commonest, for explanations
    sketch: bytes  # by which the model recognises its training texts
    none_label: Label | None  # as the data spells it


def fit(
    plan: TrainingPlan,
    runtime: Runtime,
    trial_rows: int | None = None,
    make_learner: Callable[[Job], Learner] | None = None,
) -> Fitted:
    """Learns the weights, and calibrates them on `--dev` or on held-out rows.

    A learner that cross-validates is fitted on all rows, and again for each fold. Any other is fitted once, without
    the held-out rows. With `trial_rows`, the folds hold out about so many and there is no fit on all rows.
    `make_learner` stands in for the architecture's own.
    """
    options = plan.options
    data = plan.data
    dev = plan.dev
    none_label = find_none_label(plan)
    words = common_words(data, options.max_size)
    sketch = sketch_of(plan.wordings, options.max_size)
    overhead = _most_header_bytes(plan) + len(data.task.tokenizer.learned) + len(words) + len(sketch)
    max_bytes = None if options.max_size is None else options.max_size - overhead
    job = Job(data, options.seed, max_bytes, runtime)
    learner = make_learner(job) if make_learner else architecture(options.arch).learner(job, options.settings)
    if runtime.processes > 1 and not learner.shares_work:
        raise UsageError("this model trains in one process; run textclf without torchrun")

    balanced = options.class_weight == "balanced"
    splits = [] if dev else folds(data, learner.cross_validates, trial_rows, balanced)
    if splits:
        report_holdout(data, runtime.notify)
    fits = [(fold.learned, held_out_rows(data, fold.scored)) for fold in splits]
    if (learner.cross_validates and not trial_rows) or not fits:
        fits.insert(0, (np.arange(len(data.inputs)), dev or data.take(NO_ROWS)))
    # With balanced weights, mixing the labels could hand a common label's texts to a stray one that is like it.
    mixes = learner.may_shift and not balanced and can_mix(data) and not dev_lacks_a_label(plan, none_label)
    scorer, scores, unknown_fractions = _fit_all(learner, job, fits, mixes)
    if isinstance(learner, FinishingLearner):
        scorer = learner.finish(scorer)
    held_out = dev or held_out_rows(data, np.concatenate([NO_ROWS, *(fold.scored for fold in splits)]))
    calibration = calibrate_as_asked(plan, held_out, scores, none_label, learner.may_shift)
    if not all(fold.in_sample.all() for fold in splits):  # the figures are for the real mix of labels
        sample = np.flatnonzero(np.concatenate([fold.in_sample for fold in splits]))
        unknown_fractions = unknown_fractions[sample]
        held_out = held_out.take(sample)
        scores = scores.take(sample)
    return Fitted(
        job=job,
        scorer=scorer,
        rows=fits[0][0],
        held_out=held_out,
        scores=scores,
        calibration=calibration,
        unknown_fractions=unknown_fractions,
        cross_validates=learner.cross_validates,
        facts=learner.facts,
        words=words,
        sketch=sketch,
        none_label=none_label,
    )


class _OneFit(NamedTuple):
    scorer: Scorer | None  # only the first fit's is kept
    scores: Scores
    unknown_fractions: NDArray[Any]
    likeness: Likeness | None  # if the labels may be mixed


def _fit_all(
    learner: Learner, job: Job, fits: list[tuple[Rows, LabelledRows]], mixes: bool
) -> tuple[Scorer, Scores, NDArray[Any]]:
    """Makes each fit, of rows to learn and rows to score. Returns the first's weights, and the results of all."""

    def report(fraction: float) -> None:
        job.runtime.advance("Learning", fraction / len(fits))

    def fit_one(index: int) -> _OneFit:
        learned, held_out = fits[index]
        scorer = learner.fit(learned, held_out, report)
        unknowns = Unknowns.of(job.data.task.tokenizer, scorer.keys, held_out.inputs.texts)
        likeness = likeness_of(scorer, job.data, learned) if mixes else None
        return _OneFit(scorer if index == 0 else None, scorer.scores(held_out.inputs), unknowns.shares, likeness)

    results = list(ordered_map(fit_one, range(len(fits)), min(job.runtime.jobs, learner.fits_at_once)))
    scorer = results[0].scorer
    assert scorer is not None
    scores = Scores.joined([result.scores for result in results])
    if to_mix := [FitScores(result.scores.values, result.likeness) for result in results if result.likeness]:
        scorer, scores = _mixed(cast(LinearScorer, scorer), scores, to_mix, [held_out for _, held_out in fits])
    return scorer, scores, np.concatenate([result.unknown_fractions for result in results])


def _mixed(
    scorer: LinearScorer, scores: Scores, fits: list[FitScores], held_out: list[LabelledRows]
) -> tuple[LinearScorer, Scores]:
    """The model and the held-out scores with their labels mixed, if that clearly gets more of those rows right."""
    labels = np.concatenate([part.labels.ids for part in held_out], dtype=np.int64)
    weights = np.concatenate([part.weights for part in held_out])
    rows = np.flatnonzero((scores.known > 0) & (labels < scorer.task.labels))
    best = best_candidate(fits, rows, labels[rows], weights[rows])
    if best is None:
        return scorer, scores
    return best.mixing.fold_into(scorer), scores._replace(values=best.scores)


def _most_header_bytes(plan: TrainingPlan) -> int:
    """An upper bound on the header's size. Names are JSON within JSON, and a label also has five short numbers."""
    options = plan.options
    labels = plan.data.label_names
    names = json.dumps(
        [labels, options.none_label, options.text, options.label, options.feature_fields, options.recorded()]
    )
    return 2200 + 55 * len(labels) + len(json.dumps(names))
