"""`train --label-names`: fits a model to a teacher's answers, and says no more of it than real labels show.

Scores come only from `--dev` or from a fair sample of labelled rows, which neither the teacher nor the model saw.
Without those there are no scores, and the confidence is lowered to a cautious estimate.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Runtime, ignore
from textclf_cli.data.folds import stratified_group_folds
from textclf_cli.data.inputs import Inputs, all_source_hashes
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.data.shingles import wording_hashes
from textclf_cli.errors import DataError, UsageError
from textclf_cli.io.decoding import Record
from textclf_cli.io.fields import as_string
from textclf_cli.models.architecture import Scores
from textclf_cli.models.calibration import fit_softmax
from textclf_cli.semisupervised.confidence import accuracy_from_strata, cautious_calibration
from textclf_cli.semisupervised.pool import marked_as_labelled
from textclf_cli.semisupervised.self_training import Head
from textclf_cli.semisupervised.summary import summarise_labels
from textclf_cli.training.fitting import Fitted, fit
from textclf_cli.training.holdout import ENOUGH_FAIR_SOURCES, fair_rows, held_out_rows
from textclf_cli.training.kept_teacher import fit_kept_teacher
from textclf_cli.training.name_rows import with_name_rows
from textclf_cli.training.plan import TrainingPlan
from textclf_cli.training.reading import RawRows
from textclf_cli.training.teacher import Teacher, check_script
from textclf_cli.training.unlabelled import keeps_the_teacher
from textclf_cli.training.validation import calibrate_as_asked

LEAST_PARTS, MOST_PARTS = 3, 10  # each fold repeats all the learning, so there are few
ENOUGH_SCORED, MOST_SCORED = 1000, 5000
MOST_UNSAMPLED_FRACTION = 0.15  # of the texts, beyond chance, whose labels a fair sample may lack
LEAST_HARD_ROWS = 30  # to fit a temperature to
MOST_FOLD_POOL = 2000  # unlabelled rows in the folds that fit it, so that a round of labelling stays quick
POOL_ROWS_AN_ORDINARY_ONE = 10  # those folds hold out one unlabelled row in so many
LEAST_TEXTS_A_LABEL = 10  # with fewer, a linear student can do far worse than the nearest name
TYPICAL_CHARACTERS = 200
HOW_TO_TEST = "label the rows of `textclf pick --random`, and train again with them"


class FromNames(NamedTuple):
    plan: TrainingPlan  # whose rows now all have labels
    fitted: Fitted
    facts: Record  # for the summary; with "not_scored", the held-out rows have only the teacher's labels


def fit_from_names(plan: TrainingPlan, raw: RawRows, runtime: Runtime) -> FromNames:
    """Fits the plan's architecture to the label names and the rows, of which `raw` says which have no label."""
    if runtime.processes > 1:
        raise UsageError("learning from --label-names takes one process; run textclf without torchrun")
    if _is_too_little_to_teach(plan, raw):
        runtime.notify(
            f"under {LEAST_TEXTS_A_LABEL} texts a label are too few to teach a linear model, so the encoder stays in "
            "this one; --arch linear is much faster, but less accurate"
        )
        plan = plan._replace(options=replace(plan.options, arch="encoder"))
    inputs = raw.inputs.take(plan.data.places)
    is_unlabelled = np.array([label is None for label in raw.labels])[plan.data.places]
    rows = np.flatnonzero(~(is_unlabelled & _is_in(inputs, plan.dev)))
    if not len(rows):
        raise DataError("every text is in --dev too, so none is left to learn from")
    fair = np.flatnonzero(~is_unlabelled & fair_rows(plan.data) & _has_own_label(plan.data))
    if len(fair) < ENOUGH_FAIR_SOURCES and "encoder" not in plan.options.given:
        check_script(inputs)
    teacher = Teacher(plan, inputs, is_unlabelled, runtime)

    runtime.advance("Learning from the names", None)
    learned = teacher.learn(rows)
    fitted = _teach(plan, teacher, learned.head, rows, plan.dev, runtime)
    taught = plan._replace(data=fitted.job.data)
    facts = _facts(teacher, learned.head, rows)
    if plan.dev is not None:
        return FromNames(taught, fitted, facts)

    if cause := _why_not_scored(plan.data, fair, taught.data, facts["labelled"]):
        accuracy = max(learned.accuracy, _accuracy_from_hard_rows(plan, teacher, fitted, runtime))
        calibration = cautious_calibration(fitted.calibration, fitted.scores.values, accuracy)
        facts["not_scored"] = f"{cause}, so there is no accuracy to report; to measure it, {HOW_TO_TEST}"
        return FromNames(taught, fitted._replace(calibration=calibration), facts)
    fitted = _cross_validated(plan, teacher, fitted, fair, runtime)
    facts["pseudo_labelled"] = len(fitted.job.data) - facts["labelled"]
    return FromNames(plan._replace(data=fitted.job.data), fitted, facts)


def _is_too_little_to_teach(plan: TrainingPlan, raw: RawRows) -> bool:
    """Whether the default model would know too few words, and nothing that was asked for needs it."""
    options = plan.options
    needs_linear = options.given.keys() - {"encoder"} or options.tokenizer.given or options.max_size or raw.stamped_by
    is_little = len(plan.data) < LEAST_TEXTS_A_LABEL * plan.data.task.labels
    return is_little and options.arch_is_default and not needs_linear


def _is_in(inputs: Inputs, others: LabelledRows | None) -> NDArray[np.bool_]:
    if others is None:
        return np.zeros(len(inputs), bool)
    return np.isin(all_source_hashes(inputs.texts), all_source_hashes(others.inputs.texts))


def _has_own_label(data: LabelledRows) -> NDArray[np.bool_]:
    """False for the rows whose label is only another model's, from `--soft-labels`."""
    return np.ones(len(data), bool) if data.soft is None else data.soft.ids.max(axis=1) < 0


def _teach(
    plan: TrainingPlan, teacher: Teacher, head: Head, rows: Rows, scored: LabelledRows | None, runtime: Runtime
) -> Fitted:
    """A model of these rows as the head labels them. It is tried on `scored`, or else on some of the same rows."""
    student_plan = plan._replace(
        data=teacher.labelled_by(head, rows), dev=scored, wordings=_wordings(plan, teacher, rows)
    )
    if keeps_the_teacher(plan.options):
        return fit_kept_teacher(student_plan, teacher.embedder, head, runtime)
    fitted = fit(student_plan._replace(data=with_name_rows(student_plan.data, teacher.phrases)), runtime)
    return fitted._replace(job=fitted.job._replace(data=student_plan.data))


def _wordings(plan: TrainingPlan, teacher: Teacher, rows: Rows) -> NDArray[np.uint64]:
    """What the model's sketch remembers: the labelled texts and, for a student, those of the pool.

    A student repeats its teacher on the pool, so it does points better there than on new texts.
    """
    labelled = np.concatenate([plan.wordings, marked_as_labelled(plan.wordings)])
    if keeps_the_teacher(plan.options):
        return labelled
    pool = wording_hashes(teacher.inputs.take(rows[teacher.is_unlabelled[rows]]).texts[:])
    hashes, counts = np.unique(pool, return_counts=True)
    return np.concatenate([labelled, hashes[counts == 1]])  # the others are templates, which new texts share


def _why_not_scored(data: LabelledRows, fair: Rows, taught: LabelledRows, labelled: int) -> str | None:
    """Why the `fair` rows cannot stand for real traffic, or None if they can."""
    if not labelled:
        return "no row has a label"
    sources = len(np.unique(data.sources[fair]))
    if sources < ENOUGH_FAIR_SOURCES:
        if len(fair) < labelled:
            return f"fewer than {ENOUGH_FAIR_SOURCES} labelled texts come from a fair sample (not chosen by `pick`)"
        return f"fewer than {ENOUGH_FAIR_SOURCES} different texts have a label"
    shares = np.bincount(taught.labels.ids, minlength=data.task.labels) / max(len(taught.labels.ids), 1)
    unsampled = np.delete(shares, data.labels.take(fair).ids).sum()
    by_chance = (shares * (1 - shares) ** sources).sum()
    if unsampled > by_chance + MOST_UNSAMPLED_FRACTION:
        return f"the labelled rows lack labels that {unsampled:.0%} of the texts seem to have"
    return None


def _accuracy_from_hard_rows(plan: TrainingPlan, teacher: Teacher, fitted: Fitted, runtime: Runtime) -> float:
    """An estimate of accuracy from the rows that `pick` chose, or 0 if there is none.

    Their own accuracy is far too low. But they do show how often a margin of a given size is right, so a temperature
    is fitted to them out of fold, and the same folds' confidence stands for the accuracy on the other texts.
    The temperature itself would not carry over to the final model, whose scores have another scale.
    """
    data = plan.data
    hard = np.flatnonzero(~teacher.is_unlabelled & ~fair_rows(data) & data.representatives)
    applies = _is_cheap(fitted) and teacher.is_unlabelled.any() and not data.task.multi_label
    if not applies or len(np.unique(data.sources[hard])) < LEAST_HARD_ROWS:
        return 0.0
    runtime.advance("Calibrating on the picked rows", None)
    pool = np.flatnonzero(teacher.is_unlabelled)[:MOST_FOLD_POOL]  # the rows come shuffled
    ordinary = pool[::POOL_ROWS_AN_ORDINARY_ONE]
    used = np.union1d(np.flatnonzero(~teacher.is_unlabelled), pool)
    quietly = replace(runtime, notify=ignore)
    parts = _held_out_parts(data, hard, several=True)
    hard_scores, ordinary_scores = [], []
    for part in parts:
        scored = np.concatenate([part, ordinary])
        rows = used[~np.isin(data.sources[used], data.sources[scored])]
        head = teacher.learn(rows).head
        scores = _teach(plan, teacher, head, rows, teacher.labelled_by(head, scored), quietly).scores.values
        hard_scores.append(scores[: len(part)])
        ordinary_scores.append(scores[len(part) :])
    scores, truth = np.concatenate(hard_scores), data.targets(np.concatenate(parts))
    calibration = fit_softmax(scores, truth, np.ones(len(truth)), shift=False)
    is_right = truth[np.arange(len(truth)), scores.argmax(axis=1)]
    confidences = np.mean([calibration.probabilities(one).max(axis=1) for one in ordinary_scores], axis=0)
    return accuracy_from_strata(is_right, confidences, int(teacher.is_unlabelled.sum()))


def _cross_validated(plan: TrainingPlan, teacher: Teacher, fitted: Fitted, fair: Rows, runtime: Runtime) -> Fitted:
    """The model, calibrated and scored by fits in which the teacher too went without some of the fair rows.

    Where the labelled rows alone teach a better model, as when the encoder cannot read the texts, it is that model.
    """
    data = plan.data
    parts = _held_out_parts(data, fair, _is_cheap(fitted))
    quietly = replace(runtime, notify=ignore)
    is_labelled = ~teacher.is_unlabelled
    may_do_without = teacher.is_unlabelled.any() and not keeps_the_teacher(plan.options)
    taught, alone = [], []
    for part in parts:
        runtime.advance("Scoring on held-out rows", None)
        rows = np.flatnonzero(~np.isin(data.sources, data.sources[part]))
        head = teacher.learn(rows).head
        taught.append(_teach(plan, teacher, head, rows, held_out_rows(data, part), quietly))
        if may_do_without:
            alone.append(_teach(plan, teacher, head, rows[is_labelled[rows]], held_out_rows(data, part), quietly))
    fits = taught
    if alone and _is_clearly_better(alone, taught):
        runtime.notify("the labelled rows alone teach a better model, so the encoder's answers are not used")
        # Any head will do, since there is no row for it to label.
        fitted = _teach(plan, teacher, head, np.flatnonzero(is_labelled), alone[0].held_out, quietly)
        fits = alone

    held_out = held_out_rows(data, np.concatenate(parts))
    scores = Scores.joined([one.scores for one in fits])
    as_taught = plan._replace(data=fitted.job.data)
    return fitted._replace(
        held_out=held_out,
        scores=scores,
        calibration=calibrate_as_asked(as_taught, held_out, scores, fitted.none_label, may_shift=False),
        unknown_fractions=np.concatenate([one.unknown_fractions for one in fits]),
    )


def _is_cheap(fitted: Fitted) -> bool:
    """Whether such a fit can be made again for several folds. Fine-tuning an encoder takes too long."""
    return fitted.cross_validates and fitted.facts.get("frozen", True)


def _held_out_parts(data: LabelledRows, fair: Rows, several: bool) -> list[Rows]:
    """The rows that each fold scores. Unless `several`, fits are costly and there is one fold."""
    sample = data.take(fair)
    count = min(max(sample.source_count // ENOUGH_SCORED, LEAST_PARTS), MOST_PARTS)
    part_of = stratified_group_folds(sample, count)
    wanted = math.ceil(ENOUGH_SCORED * count / sample.source_count) if several else 1
    return [fair[(part_of == part) & sample.representatives][:MOST_SCORED] for part in range(min(wanted, count))]


def _is_clearly_better(these: list[Fitted], those: list[Fitted]) -> bool:
    """Whether these fits get more of the same held-out rows right, by over a standard error of the difference."""

    def is_right(fitted: Fitted) -> NDArray[np.bool_]:
        chosen = fitted.calibration.chosen(fitted.calibration.probabilities(fitted.scores.values))
        return np.asarray((chosen == fitted.held_out.labels.dense(chosen.shape[1])).all(axis=1))

    gains = np.concatenate(list(map(is_right, these))).astype(int) - np.concatenate(list(map(is_right, those)))
    return bool(gains.sum() > np.sqrt(np.count_nonzero(gains)))


def _facts(teacher: Teacher, head: Head, rows: Rows) -> Record:
    """The summary's counts of rows, and what the teacher makes of each label."""
    data = teacher.data
    embedded = np.intersect1d(rows, teacher.embedded)
    labelled_rows = np.bincount(data.labels.ids, minlength=data.task.labels).tolist()
    summaries = summarise_labels(head, teacher.vectors_of(embedded))
    shares = []
    for label, count, summary in zip(data.label_names, labelled_rows, summaries, strict=True):
        texts = teacher.inputs.take(embedded[summary.typical_rows]).texts
        typical = [as_string(text)[:TYPICAL_CHARACTERS] for text in texts]
        shares.append({"label": label, "share": round(summary.share, 4), "labelled": count, "typical": typical})
    pseudo_labelled = int(teacher.is_unlabelled[rows].sum())
    return {"labelled": len(rows) - pseudo_labelled, "pseudo_labelled": pseudo_labelled, "label_shares": shares}
