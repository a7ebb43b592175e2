"""Adds each record's tokens, and a stamp that says how they were made."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import msgspec

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import read_texts
from textclf_cli.data.stamps import LONGEST_NGRAM, Recipe, Stamp
from textclf_cli.data.tokenizer_choice import TokenizerChoice
from textclf_cli.errors import UsageError
from textclf_cli.io.batch import Batch, FastSchema, Rows
from textclf_cli.io.field_sets import TOKENIZED
from textclf_cli.io.fields import Text
from textclf_cli.io.filtering import run_filter, with_fields
from textclf_cli.io.output import open_file
from textclf_cli.io.ownership import OwnedFields
from textclf_cli.io.reading import RecordSource, prescan
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import RecordWriter
from textclf_cli.operations.checks import ModelOrPath, as_list, check_integer, open_model
from textclf_cli.text.tokenizer import Tokenizer
from textclf_cli.text.vocabulary import by_frequency, encode_vocabulary


@dataclass(frozen=True, kw_only=True)
class TokenizeOptions:
    """The options of `textclf tokenize`."""

    tokenizer: str | None = None
    keep_case: bool = False
    vocab_size: int | None = None
    pieces: str | None = None
    save_tokenizer: str | None = None
    model: ModelOrPath | None = None
    ngrams: int | None = None
    offsets: bool = False
    counts: bool = False
    ids: bool = False
    vocab: str | None = None
    save_vocab: str | None = None
    min_count: int | None = None
    text: Sequence[str] | None = None
    into: str | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        choice = self.choice
        check_integer("--ngrams", self.ngrams, 2, LONGEST_NGRAM)
        check_integer("--min-count", self.min_count, 1)
        if self.model and choice.given:
            raise UsageError("-m brings the model's own tokenizer; drop the other tokenizer options")
        if choice.must_learn != bool(self.save_tokenizer) and not self.model:
            raise UsageError(
                "--tokenizer sentencepiece learns a model and needs --save-tokenizer FILE, and the reverse; "
                "to use a model that exists, pass --tokenizer FILE"
            )
        if (self.vocab and self.save_vocab) or (self.min_count and not self.save_vocab):
            raise UsageError("give --vocab or --save-vocab, and --min-count only with --save-vocab")

    @property
    def choice(self) -> TokenizerChoice:
        return TokenizerChoice(self.tokenizer, self.keep_case, self.vocab_size, self.pieces)

    @property
    def vocabulary_file(self) -> str | None:
        """The file that numbers the tokens, whether this run reads it or writes it."""
        return self.vocab or self.save_vocab


def tokenize(
    source: RecordSource, output: RecordWriter, options: TokenizeOptions, rejects: Rejects, runtime: Runtime
) -> None:
    """Writes each record plus its tokens. Learning a tokenizer or a vocabulary takes a first pass."""
    model = open_model(options.model, runtime) if options.model else None
    fields = as_list(options.text) or (model.header.text_fields if model else ["text"])
    owned = OwnedFields((TOKENIZED,), options.into, options.overwrite)
    schema = FastSchema(fields, owned.top_level)
    if options.choice.must_learn or options.save_vocab:
        source = source.rereadable()

    def all_texts() -> Iterator[list[Text]]:
        return prescan(source.batches(schema), lambda batch: read_texts(batch, fields), rejects)

    if model:
        tokenizer = model.tokenizer
    elif options.choice.must_learn:
        tokenizer = options.choice.learn(chain.from_iterable(all_texts()))
    else:
        tokenizer = options.choice.ready()

    needs_pieces = options.save_tokenizer or (options.ids and not options.vocabulary_file)
    if needs_pieces and not tokenizer.learned:
        raise UsageError("--ids and --save-tokenizer need sentencepiece; for ids, pass --vocab or --save-vocab")
    if options.save_tokenizer:
        _save(options.save_tokenizer, tokenizer.learned)
    if options.save_vocab:
        counts = Counter(token for texts in all_texts() for tokens in tokenizer.tokens(texts) for token in tokens)
        _save(options.save_vocab, encode_vocabulary(by_frequency(counts, options.min_count or 1)))

    recipe = Recipe(_stamp(tokenizer, fields, options), tokenizer)

    def add_tokens(batch: Batch) -> Rows:
        return with_fields(batch, owned, recipe.fields(batch))

    run_filter(source.batches(schema), add_tokens, output.write, rejects, runtime.jobs)


def _stamp(tokenizer: Tokenizer, fields: Sequence[str], options: TokenizeOptions) -> Stamp:
    tokenizer_file = options.save_tokenizer or options.choice.file
    return Stamp(
        **msgspec.structs.asdict(tokenizer.settings),
        text=tuple(fields),
        file=os.path.abspath(tokenizer_file) if tokenizer_file else None,
        ngrams=options.ngrams or 0,
        offsets=options.offsets,
        counts=options.counts,
        ids=options.ids or bool(options.vocabulary_file),
        vocab=os.path.abspath(options.vocabulary_file) if options.vocabulary_file else None,
    )


def _save(path: str, data: bytes) -> None:
    with open_file(path) as sink:
        sink.write(data)
