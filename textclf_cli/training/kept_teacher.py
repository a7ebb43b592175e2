"""`train --label-names --arch encoder`: the teacher itself, with `linear` to answer where the two agree."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.models.architecture import Scores
from textclf_cli.models.encoder.head import LinearHead
from textclf_cli.models.encoder.joined import JoinedScorer
from textclf_cli.models.encoder.joined_learner import JoinedLearner
from textclf_cli.models.encoder.scorer import Embed, EncoderScorer, encoder_scorer
from textclf_cli.semisupervised.embedding import Embedder
from textclf_cli.semisupervised.self_training import Head
from textclf_cli.training.fitting import Fitted, fit
from textclf_cli.training.plan import TrainingPlan


def fit_kept_teacher(plan: TrainingPlan, embedder: Embedder, head: Head, runtime: Runtime) -> Fitted:
    """The encoder under this head, joined to `linear`, and calibrated and described as any other model is."""
    scorer = encoder_scorer(embedder.encoder, LinearHead.of(head.weights, head.bias), plan.data)
    part = _FinishedLearner(scorer, embedder)
    encode_all = embedder.settings.encode_all
    fitted = fit(plan, runtime, make_learner=partial(JoinedLearner, part=part, encode_all=encode_all, imitates=True))
    return fitted._replace(scorer=replace(cast(JoinedScorer, fitted.scorer), encoder_scorer=scorer))


@dataclass(frozen=True)
class _CachedScorer(EncoderScorer):
    """Scores texts by their cached vectors."""

    embedder: Embedder

    def read(self, inputs: Inputs, embed: Embed | None = None) -> tuple[Scores, Floats]:
        return super().read(inputs, self.embedder)

    def embed(self, inputs: Inputs) -> Floats:
        return self.embedder(inputs.texts)


class _FinishedLearner:
    """The encoder's part of a JoinedLearner, with nothing left to learn."""

    cross_validates = True
    shares_work = False

    def __init__(self, scorer: EncoderScorer, embedder: Embedder) -> None:
        self.untrained: EncoderScorer = _CachedScorer(
            scorer.task, scorer.encoder, scorer.head, scorer.coverage, embedder
        )
        self.facts: dict[str, Any] = {"frozen": True}

    def fit(self, rows: Rows, watched: LabelledRows, report: Callable[[float], None]) -> EncoderScorer:
        report(1)
        return self.untrained
