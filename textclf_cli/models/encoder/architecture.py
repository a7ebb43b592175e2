"""The encoder as an architecture. Its learner and scorer are imported only when they are used."""

from typing import Any

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.labelled_rows import Task
from textclf_cli.models.architecture import Architecture, Job, Learner, Scorer
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.tensors import Tensors


def _learner(job: Job, settings: EncoderSettings) -> Learner:
    from textclf_cli.models.encoder.joined_learner import JoinedLearner
    from textclf_cli.models.encoder.learner import EncoderLearner

    return JoinedLearner(job, EncoderLearner(job, settings), settings.encode_all)


def _restore(task: Task, saved: dict[str, Any], tensors: Tensors, runtime: Runtime) -> Scorer:
    from textclf_cli.models.encoder import joined, scorer

    restore = joined.restore if "blend" in saved else scorer.restore  # an older model is an encoder alone
    return restore(task, saved, tensors, runtime)


ENCODER = Architecture(EncoderSettings, _learner, _restore, tokenizer=None)
