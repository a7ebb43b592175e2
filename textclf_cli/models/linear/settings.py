"""The options of the linear architectures. `--help` reads their defaults, so this file imports little."""

from typing import Annotated, Literal

from msgspec import Meta

from textclf_cli.errors import UsageError
from textclf_cli.models.settings import Settings

LONGEST_NGRAM = 8  # the kernels have scratch space for no more
RBF_ONLY = ("vectors", "vector_limit", "gamma", "landmarks")

Values = Literal["binary", "sublinear", "count", "tfidf"]
Positive = Annotated[float, Meta(ge=1e-6, le=1e6)]


class FeatureSettings(Settings, frozen=True):
    """The options that choose the features. None leaves the choice to the data."""

    ngrams: Annotated[int, Meta(ge=1, le=LONGEST_NGRAM)] = 2
    min_count: Annotated[int, Meta(ge=1)] | None = None
    char_ngrams: bool | None = False
    values: Values = "tfidf"
    stop_words: str | None = None
    length_feature: bool = False
    frequency_feature: bool = False
    feature: tuple[str, ...] = ()


class NbsvmSettings(FeatureSettings, frozen=True):
    char_ngrams: bool | None = None
    values: Values = "sublinear"
    cost: Positive | None = None
    evidence: Annotated[float, Meta(ge=0, le=4)] = 0.75  # the power of a feature's log-count ratio in its scale
    bayes_share: Annotated[float, Meta(ge=0, le=100)] | None = None
    char_weight: Annotated[float, Meta(ge=0.01, le=10)] = 0.42  # a word's twenty character n-grams would drown it


class BayesSettings(FeatureSettings, frozen=True):
    values: Values = "count"
    delta: Annotated[float, Meta(ge=1e-9, le=1e6)] | None = None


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
        """Refuses the options of the other kernel."""
        if self.kernel == "linear":
            self.refuse(given & set(RBF_ONLY), "--kernel linear")
            return
        self.refuse(given - {"cost", "kernel", *RBF_ONLY}, "--kernel rbf")
        if not self.vectors:
            raise UsageError(
                "--kernel rbf works on word vectors; pass --vectors FILE, which `textclf vectors train` makes"
            )
