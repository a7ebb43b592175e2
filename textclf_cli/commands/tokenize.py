import os
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Annotated

import msgspec
from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime
from textclf_cli.data.inputs import read_texts
from textclf_cli.data.stamps import LONGEST_NGRAM, Recipe, Stamp
from textclf_cli.data.tokenizer_choice import TokenizerChoice
from textclf_cli.errors import UsageError
from textclf_cli.io.batch import FastSchema, LineBatch, read_batches
from textclf_cli.io.blocks import read_blocks
from textclf_cli.io.field_sets import TOKENIZED
from textclf_cli.io.fields import Text
from textclf_cli.io.filtering import run_filter, with_fields
from textclf_cli.io.output import open_file, open_records
from textclf_cli.io.ownership import OwnedFields
from textclf_cli.io.spool import Spool, rehearse
from textclf_cli.models.model import load_model
from textclf_cli.text.vocabulary import by_frequency, encode_vocabulary

EXAMPLES = """
textclf tokenize rows.jsonl | jq -c .tokens
textclf tokenize --ngrams 2 --offsets --save-vocab vocab.txt rows.jsonl
textclf tokenize --tokenizer sentencepiece --save-tokenizer sp.model rows.jsonl
textclf tokenize -m router.tclf rows.jsonl
"""
MORE = "More fields"


def command(
    files: options.Files = None,
    tokenizer: options.TokenizerName = None,
    keep_case: options.KeepCase = False,
    vocab_size: options.VocabSize = None,
    pieces: options.Pieces = None,
    save_tokenizer: Annotated[
        str | None,
        Option(metavar="FILE", help="Where to save the sentencepiece model.", rich_help_panel=options.TOKENIZER),
    ] = None,
    model_file: options.OptionalModel = None,
    ngrams: Annotated[
        int | None,
        Option(metavar="N", min=2, max=LONGEST_NGRAM, help="Add ngrams: runs of 2 to N tokens.", rich_help_panel=MORE),
    ] = None,
    offsets: Annotated[
        bool, Option("--offsets", help="Add offsets: each token's start and end in the text.", rich_help_panel=MORE)
    ] = False,
    counts: Annotated[
        bool, Option("--counts", help="Add token_counts: the bag of words.", rich_help_panel=MORE)
    ] = False,
    ids: Annotated[
        bool, Option("--ids", help="Add token_ids, from the sentencepiece model.", rich_help_panel=MORE)
    ] = False,
    vocab: Annotated[
        str | None,
        Option(metavar="FILE", help="Add token_ids, from a file with one token a line.", rich_help_panel=MORE),
    ] = None,
    save_vocab: Annotated[
        str | None,
        Option(metavar="FILE", help="Save the input's tokens, commonest first, and use that.", rich_help_panel=MORE),
    ] = None,
    min_count: Annotated[
        int | None, Option(metavar="N", min=1, help="Leave rarer tokens out of --save-vocab.", rich_help_panel=MORE)
    ] = None,
    text: options.TextFields = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    into: options.Into = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    quiet: options.Quiet = False,
) -> None:
    """Writes each record plus tokens, and a stamp, tokenizer, that says how they were made. train adopts the
    stamped tokenizer, so its model reads raw text the same way. With -m, shows the tokens that a model sees.

    Learning a sentencepiece model or a vocabulary takes a first pass over the input, which is kept in a
    temporary file.
    """
    choice = TokenizerChoice(tokenizer, keep_case, vocab_size, pieces)
    if model_file and choice.given:
        raise UsageError("-m brings the model's own tokenizer; drop the other tokenizer options")
    if choice.must_learn != bool(save_tokenizer) and not model_file:
        raise UsageError(
            "--tokenizer sentencepiece learns a model and needs --save-tokenizer FILE, and the reverse; "
            "to use a model that exists, pass --tokenizer FILE"
        )
    if (vocab and save_vocab) or (min_count and not save_vocab):
        raise UsageError("give --vocab or --save-vocab, and --min-count only with --save-vocab")
    runtime = make_runtime(jobs, "cpu", quiet)
    paths = inputs(files, runtime.notify)
    model = load_model(model_file, runtime) if model_file else None
    fields = tuple(text or (model.header.text_fields if model else ["text"]))
    owned = OwnedFields((TOKENIZED,), into, overwrite)
    shape = FastSchema(fields, owned.top_level)
    spool = Spool(read_blocks(paths)) if choice.must_learn or save_vocab else None
    reads = [*paths, model_file, vocab, choice.file]

    with open_records(output) as sink, guarded(reads, output, rejects, max_rejects, save_tokenizer, save_vocab) as bad:

        def first_pass() -> Iterator[list[Text]]:
            return rehearse(spool.batches(shape) if spool else [], lambda batch: read_texts(batch, fields), bad)

        chosen = (
            model.tokenizer
            if model
            else choice.learn(chain.from_iterable(first_pass()))
            if choice.must_learn
            else choice.ready()
        )
        if ((ids and not (vocab or save_vocab)) or save_tokenizer) and not chosen.learned:
            raise UsageError("--ids and --save-tokenizer need sentencepiece; for ids, pass --vocab or --save-vocab")
        if save_tokenizer:
            _save(save_tokenizer, chosen.learned)
        if save_vocab:
            seen = Counter(token for texts in first_pass() for tokens in chosen.tokens(texts) for token in tokens)
            _save(save_vocab, encode_vocabulary(by_frequency(seen, min_count or 1)))
        file, vocab = save_tokenizer or choice.file, vocab or save_vocab
        stamp = Stamp(
            **msgspec.structs.asdict(chosen.settings),
            text=fields,
            file=file and os.path.abspath(file),
            ngrams=ngrams or 0,
            offsets=offsets,
            counts=counts,
            ids=ids or bool(vocab),
            vocab=vocab and os.path.abspath(vocab),
        )
        recipe = Recipe(stamp, chosen)

        def tokenize(batch: LineBatch) -> bytes:
            return with_fields(batch, owned, recipe.fields(batch))

        run_filter(
            spool.batches(shape) if spool else read_batches(paths, shape), tokenize, sink.write, bad, runtime.jobs
        )


def _save(path: str, data: bytes) -> None:
    with open_file(path) as sink:
        sink.write(data)
