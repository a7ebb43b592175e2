"""`--arch maxent` and `--arch svm`: L2-regularised logistic regression and SVM, solved to convergence."""

from typing import Any

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.training_set import HeldOut, Task
from textclf_cli.models.architecture import Architecture, Job, Learner, Scorer
from textclf_cli.models.linear.fit import Fit, LinearLearner, Report
from textclf_cli.models.linear.scorer import LinearScorer, restore
from textclf_cli.models.linear.settings import MaxentSettings, SvmSettings
from textclf_cli.models.linear.solver_kernel import Solver
from textclf_cli.models.tensors import Tensors

MOST_EPOCHS = 150
TOLERANCE = 0.003  # of the mean change of a row's scores by its own step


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
