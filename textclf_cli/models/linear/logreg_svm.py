"""`--arch maxent` and `--arch svm`: L2-regularised logistic regression and SVM, solved to convergence."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.training_set import HeldOut, Task
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Architecture, Job, Learner, Scorer
from textclf_cli.models.linear.fit import Fit, LinearLearner, Report
from textclf_cli.models.linear.scorer import LinearScorer, restore
from textclf_cli.models.linear.settings import FeatureSettings
from textclf_cli.models.linear.solver_kernel import Solver
from textclf_cli.models.tensors import Tensors

Positive = Annotated[float, Meta(ge=1e-6, le=1e6)]
MOST_EPOCHS = 150
TOLERANCE = 0.003  # of the mean change of a row's scores by its own step
RBF_ONLY = ("vectors", "vector_limit", "gamma", "landmarks")


class MaxentSettings(FeatureSettings, frozen=True):
    cost: Positive = 10


class SvmSettings(FeatureSettings, frozen=True):
    cost: Positive = 1
    kernel: Literal["linear", "rbf"] = "linear"
    vectors: str | None = None
    vector_limit: Annotated[int, Meta(ge=1)] | None = None
    gamma: Positive | None = None
    landmarks: Annotated[int, Meta(ge=0)] | None = None

    def check(self, given: set[str]) -> None:
        allowed = {"cost", "kernel", *RBF_ONLY} if self.kernel == "rbf" else given - set(RBF_ONLY)
        self.refuse(given - allowed, f"--kernel {self.kernel}")
        if self.kernel == "rbf" and not self.vectors:
            raise UsageError(
                "--kernel rbf works on word vectors; pass --vectors FILE, which `textclf vectors train` makes"
            )


class ConvergingLearner(LinearLearner):
    def __init__(self, job: Job, settings: MaxentSettings | SvmSettings) -> None:
        super().__init__(job, settings)
        self.cost = settings.cost
        self.loss = (
            "hinge" if isinstance(settings, SvmSettings) else "sigmoid" if job.data.task.multi_label else "softmax"
        )

    def solve(self, rows: Rows, report: Report) -> Fit:
        fit = Fit(self, rows)
        fit.scale_as_asked()
        solver = Solver(fit, self.cost * self.data.weights, self.loss, 1)
        for epoch in range(MOST_EPOCHS):
            share = 0.2 * 0.8**epoch  # nobody knows how many there will be
            if fit.epoch(solver, rows, report, share) < TOLERANCE * len(rows) * max(1, len(fit.bias) / 8):
                break
        else:
            if len(rows) == len(self.data.inputs):
                self.job.runtime.notify(
                    f"not converged after {MOST_EPOCHS} epochs; try a lower --cost or --values tfidf"
                )
        return fit

    def fit(self, rows: Rows, watched: HeldOut, report: Report) -> LinearScorer:
        return self.solve(rows, report).finish()


def _svm_learner(job: Job, settings: SvmSettings) -> Learner:
    if settings.kernel == "linear":
        return ConvergingLearner(job, settings)
    from textclf_cli.models.neural.rbf import RbfLearner

    return RbfLearner(job, settings)


def _restore_svm(task: Task, settings: dict[str, Any], tensors: Tensors, runtime: Runtime) -> Scorer:
    if settings.get("kernel") != "rbf":
        return restore(task, settings, tensors, runtime)
    from textclf_cli.models.neural import rbf, scorer

    return scorer.restore(rbf.RbfSettings, task, settings, tensors, runtime)


MAXENT = Architecture(MaxentSettings, ConvergingLearner, restore)
SVM = Architecture(SvmSettings, _svm_learner, _restore_svm)
