"""The encoder as an architecture. Training, and so torch, is imported only when it is used."""

from typing import Any

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.training_set import Task
from textclf_cli.models.architecture import Architecture, Job, Learner, Scorer
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.tensors import Tensors


def _learner(job: Job, settings: EncoderSettings) -> Learner:
    from textclf_cli.models.encoder.learner import EncoderLearner

    return EncoderLearner(job, settings)


def _restore(task: Task, saved: dict[str, Any], tensors: Tensors, runtime: Runtime) -> Scorer:
    from textclf_cli.models.encoder.scorer import restore

    return restore(task, saved, tensors, runtime)


ENCODER = Architecture(EncoderSettings, _learner, _restore, tokenizer=None)
