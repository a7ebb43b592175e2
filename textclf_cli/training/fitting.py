"""Fits weights of any architecture, and calibrates them on rows that they have not seen."""

import json
from typing import Any, NamedTuple

import numpy as np

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.core.threads import ordered_map
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.data.training_sketch import sketch_of
from textclf_cli.errors import UsageError
from textclf_cli.evaluation.signals import Unknowns
from textclf_cli.io.label_values import Label
from textclf_cli.models.architecture import Job, Learner, Scorer, Scores
from textclf_cli.models.calibration import Calibration
from textclf_cli.models.registry import architecture
from textclf_cli.training.holdout import folds
from textclf_cli.training.none_label import find_none_label
from textclf_cli.training.plan import TrainingPlan
from textclf_cli.training.validation import calibrate_as_asked
from textclf_cli.training.words import common_words

NO_ROWS = np.zeros(0, np.int64)


class Fitted(NamedTuple):
    job: Job
    scorer: Scorer
    rows: Rows  # that it learned from
    held_rows: Rows  # none, with --dev
    held_out: LabelledRows
    scores: Scores  # of those, by weights that had not seen them
    calibration: Calibration
    unknown_shares: Any
    cross_validates: bool
    facts: dict[str, Any]
    words: bytes
    sketch: bytes
    none_label: Label | None  # as the data spells it


def fit(plan: TrainingPlan, runtime: Runtime, trial_rows: int | None = None) -> Fitted:
    """A trial holds out about `trial_rows`, if fits are cheap, and then makes no fit on all rows."""
    options, data, dev = plan.options, plan.data, plan.dev
    none_label = find_none_label(plan)
    words, sketch = common_words(data, options.max_size), sketch_of(plan.wordings, options.max_size)
    overhead = _most_header_bytes(plan) + len(data.task.tokenizer.learned) + len(words) + len(sketch)
    job = Job(data, options.seed, None if options.max_size is None else options.max_size - overhead, runtime)
    learner = architecture(options.arch).learner(job, options.settings)
    if runtime.processes > 1 and not learner.shares_work:
        raise UsageError("this model trains in one process; run textclf without torchrun")

    balanced = options.class_weight == "balanced"
    splits = [] if dev else folds(data, learner.cross_validates, trial_rows, balanced)
    fits = [(fold.learned, data.take(fold.scored)) for fold in splits]
    if (learner.cross_validates and not trial_rows) or not fits:
        fits.insert(0, (np.arange(len(data.inputs)), dev or data.take(NO_ROWS)))
    scorer, scores, unknown_shares = _fit_all(learner, job, fits)
    held_rows = np.concatenate([NO_ROWS, *(fold.scored for fold in splits)])
    held_out = dev or data.take(held_rows)
    calibration = calibrate_as_asked(plan, held_out, scores, none_label, learner.may_shift)
    if not all(fold.in_sample.all() for fold in splits):  # the figures are for the real mix of labels
        sample = np.concatenate([fold.in_sample for fold in splits])
        held_rows, unknown_shares = held_rows[sample], unknown_shares[sample]
        held_out, scores = data.take(held_rows), Scores._make(values[sample] for values in scores)
    return Fitted(
        job=job,
        scorer=scorer,
        rows=fits[0][0],
        held_rows=held_rows,
        held_out=held_out,
        scores=scores,
        calibration=calibration,
        unknown_shares=unknown_shares,
        cross_validates=learner.cross_validates,
        facts=learner.facts,
        words=words,
        sketch=sketch,
        none_label=none_label,
    )


def _fit_all(learner: Learner, job: Job, fits: list[tuple[Rows, LabelledRows]]) -> tuple[Scorer, Scores, Any]:
    """The first fit's weights, and what each fit makes of its own held-out rows."""

    def fit_one(index: int) -> tuple[Scorer | None, tuple[Any, ...]]:
        scorer = learner.fit(*fits[index], lambda share: job.runtime.advance("Learning", share / len(fits)))
        inputs = fits[index][1].inputs
        unknowns = Unknowns.of(job.data.task.tokenizer, scorer.keys, inputs.texts)
        return None if index else scorer, (*scorer.scores(inputs), unknowns.shares)

    jobs = min(job.runtime.jobs, learner.fits_at_once)
    scorers, parts = zip(*ordered_map(fit_one, range(len(fits)), jobs), strict=True)
    *scores, unknown_shares = map(np.concatenate, zip(*parts, strict=True))
    return scorers[0], Scores(*scores), unknown_shares


def _most_header_bytes(plan: TrainingPlan) -> int:
    """The names are JSON within JSON. Each label also has a count and four short numbers."""
    options, labels = plan.options, plan.data.label_names
    names = json.dumps(
        [labels, options.none_label, options.text, options.label, options.feature_fields, options.recorded()]
    )
    return 2200 + 55 * len(labels) + len(json.dumps(names))
