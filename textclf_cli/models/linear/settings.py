"""The options that the linear family shares."""

from typing import Annotated, Literal

from msgspec import Meta

from textclf_cli.models.linear.feature_spec import LONGEST_NGRAM
from textclf_cli.models.settings import Settings

Values = Literal["binary", "count", "tfidf"]


class FeatureSettings(Settings, frozen=True):
    """None leaves the choice to the data."""

    ngrams: Annotated[int, Meta(ge=1, le=LONGEST_NGRAM)] = 2
    min_count: Annotated[int, Meta(ge=1)] | None = None
    char_ngrams: bool | None = False
    values: Values = "tfidf"
    stop_words: str | None = None
    length_feature: bool = False
    frequency_feature: bool = False
    feature: tuple[str, ...] = ()
