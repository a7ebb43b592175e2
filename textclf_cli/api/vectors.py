"""The functions of `textclf vectors`."""

import os
from collections.abc import Sequence
from typing import Any

from textclf_cli.api.arguments import Data, make_options, make_runtime, open_texts
from textclf_cli.core.keywords import checks_keywords
from textclf_cli.display.plots import scatter_svg
from textclf_cli.io.decoding import Record
from textclf_cli.io.output import open_stream
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import ListWriter
from textclf_cli.operations import vectors as operations
from textclf_cli.operations.checks import ModelOrPath, open_model
from textclf_cli.text.vector_files import Vectors, encode_vectors


def train_vectors(texts: Data, *, jobs: int | None = None, **options: Any) -> Vectors:
    """Learns word vectors by skip-gram. The result has `words`, and `values` with a row for each."""
    chosen = make_options(operations.VectorOptions, options, train_vectors)
    return operations.train_vectors(open_texts(texts, chosen.text), chosen, Rejects(), make_runtime(jobs))


@checks_keywords
def save_vectors(vectors: Vectors, path: str | os.PathLike[str], *, binary: bool = False) -> None:
    """Writes a word2vec file, for `train(vectors=path)`. It is binary if asked, or if its name ends in .bin."""
    name = os.fspath(path)
    with open_stream(name) as stream:
        for part in encode_vectors(vectors, binary or name.endswith(".bin")):
            stream.write(part)


def nearest_words(words: Sequence[str], *, top: int = operations.DEFAULT_NEIGHBOURS, **options: Any) -> list[Record]:
    """A record for each word, with its nearest neighbours among the words of a `model` or of `vectors`."""
    return operations.nearest_words(words, make_options(operations.VectorLookup, options, nearest_words), top)


def plot_words(words: Sequence[str], *, svg: str | os.PathLike[str] | None = None, **options: Any) -> list[Record]:
    """A record with `x` and `y` for each word, from a `model` or `vectors`. `svg` names a file to draw them in."""
    points = operations.project_words(words, make_options(operations.VectorLookup, options, plot_words))
    if svg is not None:
        with open_stream(os.fspath(svg)) as stream:
            stream.write(scatter_svg(points))
    return points


def embed(model: ModelOrPath, records: Data, *, jobs: int | None = None, **options: Any) -> list[Record]:
    """Each record with the `vector` that a network gives its text."""
    chosen = make_options(operations.EmbedOptions, options, embed)
    runtime = make_runtime(jobs)
    model = open_model(model, runtime)
    output = ListWriter()
    operations.embed(model, open_texts(records, chosen.text, model), output, chosen, Rejects(), runtime)
    return output.records
