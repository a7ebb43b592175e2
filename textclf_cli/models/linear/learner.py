"""The base of the linear learners: it builds the corpus once, for all fits."""

from collections.abc import Callable
from typing import Any

from textclf_cli.models.architecture import Job
from textclf_cli.models.linear.corpus import build_corpus
from textclf_cli.models.linear.scorer import output_count, say_if_not_on_cpu
from textclf_cli.models.linear.settings import FeatureSettings

FIT_BYTES_PER_COLUMN = 80  # besides the weights

Report = Callable[[float], None]  # takes the fraction of a fit that was done since the last call


class LinearLearner:
    """A `Learner` without its `fit`, which each linear architecture adds."""

    cross_validates = True
    may_shift = False
    shares_work = False

    def __init__(self, job: Job, settings: FeatureSettings, positional: bool = False, sparse: bool = False) -> None:
        say_if_not_on_cpu(job.runtime)
        self.job = job
        self.data = job.data
        self.tfidf = settings.values == "tfidf"
        self.corpus = build_corpus(job.data, settings, job.runtime, positional=positional, sparse=sparse)
        self.facts: dict[str, Any] = {}
        bytes_per_fit = len(self.corpus.keys) * (FIT_BYTES_PER_COLUMN + 4 * output_count(self.data.task))
        self.fits_at_once = 2 if sparse else max(job.runtime.memory // 2 // bytes_per_fit, 2)
