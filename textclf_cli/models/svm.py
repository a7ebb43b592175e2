"""`--arch svm`: chooses by `--kernel` between the linear SVM and the RBF one, which needs torch."""

from typing import Any

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.labelled_rows import Task
from textclf_cli.models.architecture import Architecture, Job, Learner, Scorer
from textclf_cli.models.linear import scorer as linear_scorer
from textclf_cli.models.linear.architectures import converging_learner
from textclf_cli.models.linear.settings import SvmSettings
from textclf_cli.models.tensors import Tensors


def _learner(job: Job, settings: SvmSettings) -> Learner:
    if settings.kernel == "linear":
        return converging_learner(job, settings)
    from textclf_cli.models.neural.rbf import RbfLearner

    return RbfLearner(job, settings)


def _restore(task: Task, settings: dict[str, Any], tensors: Tensors, runtime: Runtime) -> Scorer:
    if settings.get("kernel") != "rbf":
        return linear_scorer.restore(task, settings, tensors, runtime)
    from textclf_cli.models.neural import rbf

    return rbf.restore(task, settings, tensors, runtime)


SVM = Architecture(SvmSettings, _learner, _restore)
