"""Chooses the vectors by which `pick` compares texts: an encoder's where it can, and else those of their words."""

from collections.abc import Callable, Sequence

from textclf_cli.core.arrays import Floats
from textclf_cli.core.runtime import Runtime
from textclf_cli.io.fields import Text, as_string
from textclf_cli.models.model import Model
from textclf_cli.models.registry import DEFAULT_ENCODER
from textclf_cli.semisupervised.embedding import Embedder, embedder_of, is_usable
from textclf_cli.semisupervised.word_vectors import hashed_word_vectors

Vectorizer = Callable[[Sequence[Text]], Floats]  # only the vectors from one call can be compared

SAMPLED_TEXTS = 500
LEAST_ASCII_FRACTION = 0.95  # of the letters; the default encoder reads English


def choose_vectorizer(encoder: str | None, model: Model | None, texts: Sequence[Text], runtime: Runtime) -> Vectorizer:
    """The encoder that is named, or else the model's, or else the default one if it suits and needs no download."""
    if encoder is not None:
        return _word_vectors if encoder == "none" else Embedder(encoder, runtime)
    if model and (own := embedder_of(model, runtime)):
        return own
    if is_usable(DEFAULT_ENCODER) and _are_mostly_ascii(texts[:SAMPLED_TEXTS]):
        return Embedder(DEFAULT_ENCODER, runtime)
    return _word_vectors


def _word_vectors(texts: Sequence[Text]) -> Floats:
    return hashed_word_vectors(list(map(as_string, texts)))


def _are_mostly_ascii(texts: Sequence[Text]) -> bool:
    letters = [letter for text in map(as_string, texts) for letter in text[:200] if letter.isalpha()]
    return sum(map(str.isascii, letters)) >= LEAST_ASCII_FRACTION * len(letters)
