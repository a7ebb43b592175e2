"""The encoder as an architecture. Its learner and scorer are imported only when they are used."""

from typing import Any

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.labelled_rows import Task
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
