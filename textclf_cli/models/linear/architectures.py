"""The linear architectures for the registry. A learner is imported on use, so `predict` loads no training code."""

from textclf_cli.models.architecture import Architecture, Job, Learner
from textclf_cli.models.linear.scorer import restore
from textclf_cli.models.linear.settings import BayesSettings, MaxentSettings, NbsvmSettings, SvmSettings


def nbsvm_learner(job: Job, settings: NbsvmSettings) -> Learner:
    from textclf_cli.models.linear.nbsvm import NbsvmLearner

    return NbsvmLearner(job, settings)


def bayes_learner(job: Job, settings: BayesSettings) -> Learner:
    from textclf_cli.models.linear.naive_bayes import BayesLearner

    return BayesLearner(job, settings)


def converging_learner(job: Job, settings: MaxentSettings | SvmSettings) -> Learner:
    from textclf_cli.models.linear.logreg_svm import ConvergingLearner

    return ConvergingLearner(job, settings)


LINEAR = Architecture(NbsvmSettings, nbsvm_learner, restore)
NB = Architecture(BayesSettings, bayes_learner, restore)
MAXENT = Architecture(MaxentSettings, converging_learner, restore)
