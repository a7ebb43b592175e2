"""Trains `linear` and an encoder on the same rows, and fits their blend on rows that neither has seen."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.core.runtime import ignore
from textclf_cli.data.folds import stratified_group_folds
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Job, Scores
from textclf_cli.models.encoder.blend import Blend, HeldOutScores, fit_blend, probabilities
from textclf_cli.models.encoder.distance import Distance, distance_bytes, fit_distance, trust_at, usual_distances
from textclf_cli.models.encoder.joined import JoinedScorer
from textclf_cli.models.encoder.scorer import EncoderScorer
from textclf_cli.models.linear.nbsvm import NbsvmLearner
from textclf_cli.models.linear.scorer import LinearScorer
from textclf_cli.models.linear.settings import NbsvmSettings
from textclf_cli.models.registry import MULTILINGUAL_ENCODER
from textclf_cli.models.scripts import reads_most_words

Report = Callable[[float], None]

FOLDS, ENOUGH_HELD_OUT, MOST_SCORES = 5, 3000, 1 << 21
DISTANCE_ROWS, DISTANCE_ROWS_A_LABEL = 1500, 40  # where the vectors must be computed anew
MOST_DISTANCE_ROWS = 20_000
HEADER_BYTES_A_TENSOR = 200
LEAST_LINEAR_BYTES = 10_000


class PartLearner(Protocol):
    """The Learner of the encoder's part. `untrained` is as large as what it will fit."""

    cross_validates: bool
    shares_work: bool
    facts: dict[str, Any]
    untrained: EncoderScorer

    def fit(self, rows: Rows, watched: LabelledRows, report: Report) -> EncoderScorer: ...


class _ScoredFold(NamedTuple):
    """What two parts made of rows that they had not seen."""

    held: HeldOutScores
    distances: Floats | None


class JoinedLearner:
    """Where all fits share their vectors, one blend is cross-validated. Otherwise it is fitted on the watched rows."""

    fits_at_once = 1

    def __init__(self, job: Job, part: PartLearner, encode_all: bool, imitates: bool = False) -> None:
        """`imitates` is for rows that the encoder itself labelled: the blend then aims at its probabilities."""
        self.job = job
        self.data = job.data
        self.part = part
        self.is_numeric = job.data.numbers is not None  # then any change of the scores changes the answer
        self.encode_all = encode_all or self.is_numeric
        self.imitates = imitates
        self.may_shift = not imitates
        self.cross_validates = part.cross_validates
        self.shares_work = part.shares_work
        self.facts = part.facts
        self.is_foreign = not imitates and not reads_most_words(job.data, part.untrained.encoder.pieces.spellings())
        if self.is_foreign:
            advice = f"try a multilingual one, such as --encoder {MULTILINGUAL_ENCODER}"
            job.runtime.notify(f"most words are in a script that this encoder barely knows; {advice}")
        on_cpu = replace(job.runtime, device="cpu")
        self.linear = NbsvmLearner(job._replace(max_bytes=self._room_for_linear(), runtime=on_cpu), NbsvmSettings())
        self.settled = self._settle(self._cross_validate()) if self.cross_validates else None

    def _room_for_linear(self) -> int | None:
        if self.job.max_bytes is None:
            return None
        encoded = self.part.untrained
        size = sum(value.nbytes + HEADER_BYTES_A_TENSOR for value in encoded.tensors().values())
        size += distance_bytes(self.data.task.labels, encoded.encoder.width) + 20 * HEADER_BYTES_A_TENSOR
        if (excess := size + LEAST_LINEAR_BYTES - self.job.max_bytes) > 0:
            raise UsageError(f"--max-size is too small for this encoder; raise it by {excess:,} bytes or more")
        return self.job.max_bytes - size

    def fit(self, rows: Rows, watched: LabelledRows, report: Report) -> JoinedScorer:
        encoded = self.part.fit(rows, watched, report)
        linear = self.linear.fit(rows, watched, ignore)
        distance = self._distance(encoded, rows)
        if self.settled:
            blend, usual = self.settled
        else:
            unseen = watched.take(np.flatnonzero(~np.isin(watched.sources, self.data.sources[rows])))
            blend, usual = self._settle([self._score_fold(linear, encoded, distance, self._answerable(unseen, rows))])
        distance = None if distance is None or usual is None else distance._replace(usual=usual)
        return JoinedScorer(linear, encoded, blend, distance)

    def finish(self, scorer: JoinedScorer) -> JoinedScorer:
        """The model to keep, once the held-out rows are scored. `linear` is cheap, so it now learns those too."""
        scorer.encoder.forget()
        if self.cross_validates:
            return scorer
        return replace(scorer, linear=self.linear.fit(np.arange(len(self.data)), self.data, ignore))

    def _distance(self, encoded: EncoderScorer, rows: Rows) -> Distance | None:
        task = self.data.task
        if task.multi_label or self.is_numeric:
            return None
        if self.cross_validates:
            sample, vectors = self._shared_sample
            learned = np.isin(sample, rows)
            return fit_distance(vectors[learned], self.data.labels.take(sample[learned]).ids)
        sample = self._distinct(rows)[: max(DISTANCE_ROWS, DISTANCE_ROWS_A_LABEL * task.labels)]
        return fit_distance(encoded.embed(self.data.inputs.take(sample)), self.data.labels.take(sample).ids)

    @cached_property
    def _shared_sample(self) -> tuple[Rows, Floats]:
        """Some rows and their vectors, which are the same in every fit."""
        sample = self._distinct(np.arange(len(self.data)))[:MOST_DISTANCE_ROWS]
        return sample, self.part.untrained.embed(self.data.inputs.take(sample))

    def _distinct(self, rows: Rows) -> Rows:
        """One of these rows for each source text."""
        return rows[np.unique(self.data.source_numbers[rows], return_index=True)[1]]

    def _cross_validate(self) -> list[_ScoredFold]:
        """The scores of as many stratified folds as it takes to hold out enough rows."""
        data = self.data
        folds = max(min(FOLDS, data.source_count), data.source_count // ENOUGH_HELD_OUT)
        wanted = min(math.ceil(ENOUGH_HELD_OUT * folds / data.source_count), folds)
        fold_of_row = stratified_group_folds(data, folds)
        nothing = data.take(np.zeros(0, np.int64))
        scored = []
        for fold in range(wanted):
            rows = np.flatnonzero(fold_of_row != fold)
            held = data.take(np.flatnonzero((fold_of_row == fold) & data.representatives))
            if not len(rows):  # there is only one text
                rows, held = np.arange(len(data)), nothing
            encoded = self.part.fit(rows, nothing, ignore)
            linear = self.linear.fit(rows, nothing, ignore)
            distance = self._distance(encoded, rows)
            scored.append(self._score_fold(linear, encoded, distance, self._answerable(held, rows)))
            self.job.runtime.advance("Fitting the blend", 1 / wanted)
        return scored

    def _answerable(self, held: LabelledRows, learned: Rows) -> LabelledRows:
        """The held-out rows whose labels all occur among the rows learned. `--dev` may have other labels too.

        When a label's only text is held out, the better a part is, the more surely it gets that text wrong. Such rows
        would take the encoder out of the blend just where it is needed most.
        """
        is_new = ~np.isin(held.labels.ids, self.data.labels.take(learned).ids)
        return held.take(np.setdiff1d(np.arange(len(held)), held.labels.owners[is_new]))

    def _score_fold(
        self, linear: LinearScorer, encoded: EncoderScorer, distance: Distance | None, held: LabelledRows
    ) -> _ScoredFold:
        task = self.data.task
        held = held.take(np.arange(len(held))[: MOST_SCORES // task.labels // FOLDS])
        scores, vectors = encoded.read(held.inputs)
        truth = held.targets(np.arange(len(held)))
        if self.imitates:
            truth = probabilities(scores.values, task.multi_label)
        both = HeldOutScores(linear.scores(held.inputs), scores, truth, held.weights, task.multi_label)
        readable = (scores.known > 0) | (both.linear.known > 0)
        return _ScoredFold(both.take(readable), distance.of(vectors[readable]) if distance else None)

    def _settle(self, scored: list[_ScoredFold]) -> tuple[Blend, Floats | None]:
        """The blend, and a Distance's `usual`. Notes in `facts` what the encoder is used for."""
        parts = [fold.held for fold in scored]
        held = HeldOutScores(
            linear=Scores.joined([part.linear for part in parts]),
            encoder=Scores.joined([part.encoder for part in parts]),
            truth=np.concatenate([part.truth for part in parts]),
            weights=np.concatenate([part.weights for part in parts]),
            multi_label=self.data.task.multi_label,
        )
        measured = [fold.distances for fold in scored if fold.distances is not None]
        distances = np.concatenate(measured) if len(measured) == len(scored) else np.zeros(0, np.float32)
        usual = usual_distances(distances)
        trust = None if usual is None else trust_at(distances, usual)
        blend = fit_blend(held, not self.encode_all, trust, self.is_foreign)
        sent = blend.needs_encoder(held.linear)
        self.facts["encoded_share"] = round(float(sent.mean()), 4) if len(sent) else 1.0
        return blend, usual
