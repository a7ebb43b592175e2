"""`--arch maxent` and the linear `--arch svm`: L2-regularised logistic regression and SVM, solved to convergence."""

from textclf_cli.core.arrays import Rows
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.models.architecture import Architecture, Job
from textclf_cli.models.linear.compression import dense_scorer
from textclf_cli.models.linear.fit import DualAscent, Fit, Weights
from textclf_cli.models.linear.learner import LinearLearner, Report
from textclf_cli.models.linear.scaling import Scaling
from textclf_cli.models.linear.scorer import LinearScorer, output_count, restore
from textclf_cli.models.linear.settings import MaxentSettings, SvmSettings
from textclf_cli.models.linear.subset import Subset

MAX_EPOCHS = 150
TOLERANCE = 0.003  # of the mean change of a row's scores by its own step


class ConvergingLearner(LinearLearner):
    """Runs dual coordinate ascent until the scores stop moving. The kind of settings chooses the loss."""

    def __init__(self, job: Job, settings: MaxentSettings | SvmSettings) -> None:
        super().__init__(job, settings)
        self.cost = settings.cost
        if isinstance(settings, SvmSettings):
            self.loss = "hinge"
        else:
            self.loss = "sigmoid" if job.data.task.multi_label else "softmax"

    def fit(self, rows: Rows, watched: LabelledRows, report: Report) -> LinearScorer:
        return dense_scorer(self.job, self.corpus, self._solve(rows, report))

    def _solve(self, rows: Rows, report: Report) -> Weights:
        subset = Subset(self.job, self.corpus, rows)
        outputs = output_count(self.data.task)
        fit = Fit(subset, Scaling.textbook(subset, self.tfidf), outputs)
        ascent = DualAscent(fit, self.cost * self.data.weights, self.loss, bias_squared_scale=1)
        for epoch in range(MAX_EPOCHS):
            progress = 0.2 * 0.8**epoch  # adds up to 1, as nobody knows how many epochs there will be
            if ascent.epoch(rows, report, progress) < TOLERANCE * len(rows) * max(1, outputs / 8):
                return fit.weights
        if len(rows) == len(self.data.inputs):  # the final fit, and not a fold
            self.job.runtime.notify(f"not converged after {MAX_EPOCHS} epochs; try a lower --cost or --values tfidf")
        return fit.weights


MAXENT = Architecture(MaxentSettings, ConvergingLearner, restore)
