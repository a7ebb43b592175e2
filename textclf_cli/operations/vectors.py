"""Learns word vectors, looks words up in them, and adds a network's vector to each record."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import read_texts
from textclf_cli.data.stamps import STAMP, Stamps
from textclf_cli.data.tokenizer_choice import TokenizerChoice
from textclf_cli.errors import UsageError
from textclf_cli.io.batch import Batch, FastSchema, Rows
from textclf_cli.io.decoding import Record
from textclf_cli.io.fields import Text
from textclf_cli.io.filtering import run_filter, with_fields
from textclf_cli.io.ownership import FieldSet, OwnedFields
from textclf_cli.io.reading import RecordSource, scan
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import RecordWriter
from textclf_cli.models.model import Model
from textclf_cli.operations.checks import ModelOrPath, as_list, check_integer, check_number, open_model
from textclf_cli.text.vector_files import LARGEST_DIMENSION, Vectors, read_vectors
from textclf_cli.vectors import space
from textclf_cli.vectors.skipgram import SkipGram, train_skipgram

DEFAULT_NEIGHBOURS = 10
WIDEST_WINDOW = 100
MOST_NEGATIVES = 63  # the kernel has room for 64 targets
MOST_EPOCHS = 1000
LOWEST_LEARNING_RATE = 1e-9


@dataclass(frozen=True, kw_only=True)
class VectorOptions(SkipGram):
    """The options of `textclf vectors train`."""

    tokenizer: str | None = None
    keep_case: bool = False
    text: Sequence[str] | None = None

    def __post_init__(self) -> None:
        check_integer("--dim", self.dim, 1, LARGEST_DIMENSION)
        check_integer("--window", self.window, 1, WIDEST_WINDOW)
        check_integer("--negatives", self.negatives, 1, MOST_NEGATIVES)
        check_number("--subsample", self.subsample, 0, 1)
        check_integer("--min-count", self.min_count, 1)
        check_integer("--epochs", self.epochs, 1, MOST_EPOCHS)
        check_number("--learning-rate", self.learning_rate, LOWEST_LEARNING_RATE)
        check_integer("--seed", self.seed, 0, 2**32 - 1)
        if self.choice.must_learn:
            raise UsageError(
                "learn the pieces with `textclf tokenize --save-tokenizer FILE`, then pass --tokenizer FILE"
            )

    @property
    def choice(self) -> TokenizerChoice:
        return TokenizerChoice(self.tokenizer, self.keep_case)


def train_vectors(source: RecordSource, options: VectorOptions, rejects: Rejects, runtime: Runtime) -> Vectors:
    """Learns a vector for each common word of the records' texts."""
    tokenizer = options.choice.ready()
    fields = as_list(options.text) or ["text"]
    stamps = Stamps(tokenizer)

    def read(batch: Batch) -> list[Text]:
        for recipe in stamps.check(batch, fields).values():
            if recipe.stamp.settings != tokenizer.settings and "tokens" not in fields:
                raise UsageError(f"the records were tokenized by {recipe.stamp.settings}; pass the same options here")
        return read_texts(batch, fields)

    scanned = scan(source.batches(FastSchema(fields, [STAMP])), read, rejects)
    return train_skipgram((batch.good(texts) for batch, texts in scanned), tokenizer, options, runtime)


@dataclass(frozen=True, kw_only=True)
class EmbedOptions:
    """The options of `textclf vectors embed`."""

    text: Sequence[str] | None = None
    into: str | None = None
    overwrite: bool = False


def embed(
    model: Model, source: RecordSource, output: RecordWriter, options: EmbedOptions, rejects: Rejects, runtime: Runtime
) -> None:
    """Writes each record plus `vector`, the input of the network's output layer."""
    embedder = space.embedder(model)
    fields = as_list(options.text) or model.header.text_fields
    owned = OwnedFields((FieldSet(("vector",)),), options.into, options.overwrite)

    def add_vectors(batch: Batch) -> Rows:
        vectors = embedder.embed(model.read(batch, fields)).astype(float).round(5).tolist()
        return with_fields(batch, owned, [{"vector": vector} for vector in vectors])

    batches = source.batches(FastSchema(fields, [*owned.top_level, STAMP]))
    run_filter(batches, add_vectors, output.write, rejects, runtime.jobs)


@dataclass(frozen=True, kw_only=True)
class VectorLookup:
    """Where words find their vectors: in a model, or in vectors or a file of them."""

    model: ModelOrPath | None = None
    vectors: Vectors | str | os.PathLike[str] | None = None
    vector_limit: int | None = None

    def __post_init__(self) -> None:
        if bool(self.model) == bool(self.vectors) or (self.model and self.vector_limit):
            raise UsageError("pass either -m MODEL, or --vectors FILE with any --vector-limit")
        check_integer("--vector-limit", self.vector_limit, 1)

    def find(self, words: Sequence[str]) -> tuple[Vectors, NDArray[np.float32]]:
        """All the vectors whose words are known, and the vectors of these words."""
        if self.model:
            return space.from_model(open_model(self.model, Runtime(device="cpu")), words)
        if isinstance(self.vectors, Vectors):
            kept = slice(self.vector_limit)
            vectors = Vectors(self.vectors.words[kept], self.vectors.values[kept])
        else:
            vectors = read_vectors(str(self.vectors), self.vector_limit)
        return vectors, space.look_up(vectors, words)


def nearest_words(words: Sequence[str], lookup: VectorLookup, top: int = DEFAULT_NEIGHBOURS) -> list[Record]:
    """A record for each word, with its `top` nearest neighbours by cosine similarity."""
    check_integer("--top", top, 1)
    words = as_list(words)
    vectors, values = lookup.find(words)
    return space.nearest(vectors, words, values, top)


def project_words(words: Sequence[str], lookup: VectorLookup) -> list[Record]:
    """A record for each word, with its place `x`, `y` on the words' first two principal components."""
    words = as_list(words)
    if len(words) < 2:
        raise UsageError("name two or more words")
    _, values = lookup.find(words)
    return space.project(words, values)
