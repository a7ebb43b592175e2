from typing import Annotated, Any

from typer import Option

from textclf_cli.augmentation.methods import (
    DEFAULT_LANGUAGE,
    DEFAULT_MASKED_MODEL,
    DEFAULT_TRANSLATION_MODEL,
    METHODS,
    DropoutWith,
    Settings,
)
from textclf_cli.commands import options
from textclf_cli.commands.common import start_run
from textclf_cli.commands.label_options import LABEL_OPTIONS, label_parameters
from textclf_cli.commands.signatures import with_options
from textclf_cli.operations.augment import DEFAULT_COPIES, MOST_COPIES, RATE_NAMES, AugmentOptions, augment

EXAMPLES = """
textclf augment --dropout 0.1 --synonyms 0.1 --copies 2 rows.jsonl | textclf train -o m.tclf
textclf augment --swap 0.1 --balance --copies 0 rows.jsonl
textclf augment --keyboard 0.2 --no-original gold.jsonl | textclf eval -m m.tclf
textclf augment --back-translate de --back-translate fr rows.jsonl
"""
RATES, DETAILS, COPIES = "Methods (P is the probability for each word)", "Details of the methods", "Copies"
RATE_OPTIONS = {
    name: (float, Option(metavar="P", help=METHODS[name].help, rich_help_panel=RATES)) for name in reversed(RATE_NAMES)
}


@with_options(RATE_OPTIONS, first=True)
@with_options(label_parameters)
def command(
    files: options.Files = None,
    back_translate: Annotated[
        list[str] | None,
        Option(metavar="LANG", help="Translate to LANG and back; repeat it for several.", rich_help_panel=RATES),
    ] = None,
    translator: Annotated[
        str | None,
        Option(
            metavar="COMMAND",
            help="Paraphrase with a shell command that writes one line for each line that it reads.",
            rich_help_panel=RATES,
        ),
    ] = None,
    dropout_with: Annotated[
        DropoutWith | None,
        Option(
            metavar="unk|random|delete",
            help="What a dropped word becomes: <unk>; a word of --vocab, -m or else the input; nothing. "
            f"Default: {Settings.dropout_with}.",
            rich_help_panel=DETAILS,
        ),
    ] = None,
    vocab: Annotated[
        str | None,
        Option(metavar="FILE", help="The words for --dropout-with random, one a line.", rich_help_panel=DETAILS),
    ] = None,
    model_file: options.OptionalModel = None,
    thesaurus: Annotated[
        str | None,
        Option(
            metavar="PATH",
            help="A WordNet folder, a MyThes .dat file, or one group of synonyms a line. Default: WordNet.",
            rich_help_panel=DETAILS,
        ),
    ] = None,
    language: Annotated[
        str | None,
        Option(
            metavar="LANG",
            help=f"The texts' language, for translation, synonyms and the keyboard. Default: {DEFAULT_LANGUAGE}.",
            rich_help_panel=DETAILS,
        ),
    ] = None,
    masked_model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"The model for --contextual. Default: {DEFAULT_MASKED_MODEL}.",
            rich_help_panel=DETAILS,
        ),
    ] = None,
    translation_model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=f"A T5 model, or a pattern; or repeat it, for there and back. Default: {DEFAULT_TRANSLATION_MODEL}.",
            rich_help_panel=DETAILS,
        ),
    ] = None,
    copies: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            max=MOST_COPIES,
            help=f"Copies of each record. Default: {DEFAULT_COPIES}, or one for each --back-translate.",
            rich_help_panel=COPIES,
        ),
    ] = None,
    no_original: Annotated[
        bool, Option("--no-original", help="Write a record itself only if it has no copy.", rich_help_panel=COPIES)
    ] = False,
    balance: Annotated[
        bool, Option("--balance", help="Make more copies for rarer labels, to even them out.", rich_help_panel=COPIES)
    ] = False,
    text: options.TextFields = None,
    label_case: options.LabelCasing = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    into: options.Into = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    **keywords: Any,
) -> None:
    """Writes each record as it came in, then its copies. A copy differs only in its text, and in tokens if the
    record was tokenized. It carries augmented, which names its source text and the methods that changed it, so
    that train holds a text out together with its copies.

    Methods combine. A record's copies depend only on its text and the seed. --balance and the input's own
    vocabulary take a first pass over the input, which is kept in a temporary file.
    """
    label_options = {name: keywords.pop(name) for name in LABEL_OPTIONS}
    chosen = AugmentOptions(
        rates={name: rate for name, rate in keywords.items() if rate is not None},
        back_translate=back_translate,
        translator=translator,
        dropout_with=dropout_with,
        vocab=vocab,
        model=model_file,
        thesaurus=thesaurus,
        language=language,
        masked_model=masked_model,
        translation_model=translation_model,
        copies=copies,
        no_original=no_original,
        balance=balance,
        text=text,
        label_case=label_case,
        into=into,
        overwrite=overwrite,
        seed=seed,
        **label_options,
    )
    with start_run(
        files,
        output=output,
        rejects=rejects,
        max_rejects=max_rejects,
        quiet=quiet,
        jobs=jobs,
        device=device,
        reads=[model_file, vocab, thesaurus],
    ) as run:
        augment(run.source, run.open_output(output), chosen, run.rejects, run.runtime)
