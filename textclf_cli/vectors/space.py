"""Looks at word vectors, from a file or from a model: neighbours, and a flat projection."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.inputs import Inputs
from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.io.decoding import Record
from textclf_cli.models.model import Model
from textclf_cli.text.keys import Keys, word_keys
from textclf_cli.text.tokenizer import WORDS
from textclf_cli.text.vector_files import Vectors


@runtime_checkable
class Embedder(Protocol):
    """A scorer that has vectors."""

    def embed(self, inputs: Inputs) -> NDArray[np.float32]: ...

    def word_vectors(self) -> tuple[Keys, NDArray[Any], bytes]:
        """Keys, their vectors, and the words of a pretrained vocabulary, one a line."""


def embedder(model: Model) -> Embedder:
    """The model's scorer, if its architecture has vectors."""
    if not isinstance(model.scorer, Embedder):
        raise UsageError(
            f"a model of --arch {model.header.arch} has no vectors; train one with boe, cnn, rnn or encoder"
        )
    return model.scorer


def look_up(vectors: Vectors, words: Sequence[str]) -> NDArray[np.float32]:
    """The vectors of some words: as they are spelt, or else in any case."""
    exact = {word: row for row, word in reversed(list(enumerate(vectors.words)))}
    missing = [word for word in words if word not in exact]
    if missing:
        keys = word_keys(WORDS, vectors.words)
        exact |= dict(zip(missing, _rows(keys, word_keys(WORDS, missing), missing), strict=True))
    return vectors.values[[exact[word] for word in words]]


def from_model(model: Model, words: Sequence[str]) -> tuple[Vectors, NDArray[np.float32]]:
    """The vectors of the words that the model can spell, and those of some words, which may be rarer."""
    keys, values, pretrained = embedder(model).word_vectors()
    names = model.words() + pretrained.decode(errors="replace").split("\n")[:-1]
    _, named, rows = np.intersect1d(word_keys(model.tokenizer, names), keys, return_indices=True)
    asked = values[_rows(keys, word_keys(model.tokenizer, words), words)]
    return Vectors([names[at] for at in named.tolist()], values[rows].astype(np.float32)), asked.astype(np.float32)


def _rows(keys: Keys, wanted: Keys, words: Sequence[str]) -> list[int]:
    """Where each wanted key is among `keys`. A word without one is an error."""
    found = [np.flatnonzero(keys == key) for key in wanted]
    if absent := [word for word, rows in zip(words, found, strict=True) if not len(rows)]:
        raise DataError(f"there is no vector for {quote(absent, 200)}")
    return [int(rows[0]) for rows in found]


def _unit(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-12))


def nearest(space: Vectors, words: Sequence[str], values: NDArray[np.float32], count: int) -> list[Record]:
    """For each word, its `count` nearest neighbours by cosine similarity, without the word itself."""
    results = []
    for word, value, similarities in zip(words, values, _unit(values) @ _unit(space.values).T, strict=True):
        rows = [row for row in np.argsort(-similarities)[: count + 1].tolist() if (space.values[row] != value).any()]
        found = [{"word": space.words[row], "similarity": round(float(similarities[row]), 4)} for row in rows]
        results.append({"word": word, "nearest": found[:count]})
    return results


def project(words: Sequence[str], values: NDArray[np.float32]) -> list[Record]:
    """Places the words on the first two principal components (PCA) of their unit vectors."""
    centred = _unit(values) - _unit(values).mean(axis=0)
    left, singular_values, _ = np.linalg.svd(centred.astype(float), full_matrices=False)
    points = np.pad(left * singular_values, ((0, 0), (0, 2)))[:, :2]
    return [{"word": word, "x": x, "y": y} for word, (x, y) in zip(words, points.round(4).tolist(), strict=True)]
