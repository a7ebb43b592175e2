from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import start_run
from textclf_cli.data.stamps import LONGEST_NGRAM
from textclf_cli.operations.tokenize import TokenizeOptions, tokenize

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
    chosen = TokenizeOptions(
        tokenizer=tokenizer,
        keep_case=keep_case,
        vocab_size=vocab_size,
        pieces=pieces,
        save_tokenizer=save_tokenizer,
        model=model_file,
        ngrams=ngrams,
        offsets=offsets,
        counts=counts,
        ids=ids,
        vocab=vocab,
        save_vocab=save_vocab,
        min_count=min_count,
        text=text,
        into=into,
        overwrite=overwrite,
    )
    with start_run(
        files,
        output=output,
        rejects=rejects,
        max_rejects=max_rejects,
        quiet=quiet,
        jobs=jobs,
        reads=[model_file, vocab, chosen.choice.file],
        writes=[save_tokenizer, save_vocab],
    ) as run:
        tokenize(run.source, run.open_output(output), chosen, run.rejects, run.runtime)
