"""`train --label-names --arch encoder`: the teacher itself is the model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Job, Scores
from textclf_cli.models.encoder.head import LinearHead
from textclf_cli.models.encoder.scorer import EncoderScorer, encoder_scorer
from textclf_cli.semisupervised.embedding import Embedder
from textclf_cli.semisupervised.self_training import Head
from textclf_cli.training.fitting import Fitted, fit
from textclf_cli.training.plan import TrainingPlan

HEADER_BYTES_A_TENSOR = 200


def fit_kept_teacher(plan: TrainingPlan, embedder: Embedder, head: Head, runtime: Runtime) -> Fitted:
    """The encoder under this head, calibrated and described as any other model is."""
    scorer = encoder_scorer(embedder.encoder, LinearHead.of(head.weights, head.bias), plan.data)
    fitted = fit(plan, runtime, make_learner=partial(_FinishedLearner, scorer, embedder))
    return fitted._replace(scorer=scorer)


@dataclass(frozen=True)
class _CachedScorer(EncoderScorer):
    """Scores texts by their cached vectors."""

    embedder: Embedder

    def scores(self, inputs: Inputs) -> Scores:
        pieces = self.encoder.pieces.to_ids(inputs.texts)
        values = self.head.scores(self.embedder(inputs.texts))
        return Scores(values, pieces.tokens.astype(np.int32), pieces.known.astype(np.int32), pieces.cut)


class _FinishedLearner:
    """A Learner with nothing left to learn."""

    cross_validates = True
    fits_at_once = 1
    may_shift = False
    shares_work = False

    def __init__(self, scorer: EncoderScorer, embedder: Embedder, job: Job) -> None:
        size = sum(tensor.nbytes + HEADER_BYTES_A_TENSOR for tensor in scorer.tensors().values())
        if job.max_bytes is not None and size > job.max_bytes:
            raise UsageError(f"--max-size is too small for this encoder; raise it by {size - job.max_bytes:,} bytes")
        self.scorer = _CachedScorer(scorer.task, scorer.encoder, scorer.head, scorer.coverage, embedder)
        self.facts: dict[str, Any] = {"frozen": True}

    def fit(self, rows: Rows, watched: LabelledRows, report: Callable[[float], None]) -> EncoderScorer:
        report(1)
        return self.scorer
