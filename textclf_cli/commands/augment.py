from typing import Annotated

from typer import Option

from textclf_cli.augmentation import first_pass
from textclf_cli.augmentation.augmenter import Augmenter
from textclf_cli.augmentation.balance import Balance
from textclf_cli.augmentation.methods import METHODS, DropoutWith, Settings, make_methods
from textclf_cli.augmentation.reader import Reader
from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime
from textclf_cli.commands.signatures import with_options
from textclf_cli.errors import UsageError
from textclf_cli.io.batch import read_batches
from textclf_cli.io.blocks import read_blocks
from textclf_cli.io.filtering import run_filter
from textclf_cli.io.output import open_records
from textclf_cli.io.spool import Spool
from textclf_cli.models.model import load_model
from textclf_cli.text.vocabulary import read_vocabulary

EXAMPLES = """
textclf augment --dropout 0.1 --synonyms 0.1 --copies 2 rows.jsonl | textclf train -o m.tclf
textclf augment --swap 0.1 --balance --copies 0 rows.jsonl
textclf augment --keyboard 0.2 --no-original gold.jsonl | textclf eval -m m.tclf
textclf augment --back-translate de --back-translate fr rows.jsonl
"""
RATES, DETAILS, COPIES = "Methods (P is the probability for each word)", "Details of the methods", "Copies"
RATE_OPTIONS = {
    name: (float, Option(metavar="P", help=entry.help, rich_help_panel=RATES))
    for name, entry in reversed(METHODS.items())
    if entry.help
}


@with_options(RATE_OPTIONS, first=True)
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
            help="What a dropped word becomes: <unk> (the default); a word of --vocab, -m or else the input; nothing.",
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
            help="The texts' language, for translation, synonyms and the keyboard. Default: en.",
            rich_help_panel=DETAILS,
        ),
    ] = None,
    masked_model: Annotated[
        str | None,
        Option(metavar="NAME", help="The model for --contextual. Default: DistilBERT.", rich_help_panel=DETAILS),
    ] = None,
    translation_model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A T5; or two models, there and back; or a pattern. Default: Helsinki-NLP/opus-mt-{from}-{to}.",
            rich_help_panel=DETAILS,
        ),
    ] = None,
    copies: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            max=1000,
            help="Copies of each record. Default: 1, or one for each --back-translate.",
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
    label: options.LabelField = None,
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
    **given_rates: float | None,
) -> None:
    """Writes each record as it came in, then its copies. A copy differs only in its text, and in tokens if the
    record was tokenized. It carries augmented, which names its source text and the methods that changed it, so
    that train holds a text out together with its copies.

    Methods combine. A record's copies depend only on its text and the seed. --balance and the input's own
    vocabulary take a first pass over the input, which is kept in a temporary file.
    """
    rates = {name: rate for name, rate in given_rates.items() if rate is not None}
    if back_translate or translator:
        rates["back_translation"] = 1
    if not rates:
        raise UsageError("choose a method, such as --dropout 0.1 or --synonyms 0.1; --help lists them all")
    pivots = list(dict.fromkeys(pivot.strip() for listed in back_translate or [] for pivot in listed.split(",")))
    copies = max(len(pivots), 1) if copies is None else copies
    spoken = pivots or rates.keys() & {"synonyms", "insert", "keyboard", "misspell"}
    for broken, rule in [
        (not all(0 <= rate <= 1 for rate in rates.values()), "a probability is a number from 0 to 1"),
        (dropout_with and "dropout" not in rates, "--dropout-with needs --dropout P"),
        ((vocab or model_file) and dropout_with != "random", "--vocab and -m need --dropout-with random"),
        (vocab and model_file, "give --vocab or -m, not both"),
        (thesaurus and not rates.keys() & {"synonyms", "insert"}, "--thesaurus needs --synonyms P or --insert P"),
        (language and not spoken, "--language does not apply to these methods"),
        (masked_model and "contextual" not in rates, "--masked-model needs --contextual P"),
        (translator and pivots, "give --back-translate or --translator, not both"),
        (translation_model and not pivots, "--translation-model needs --back-translate LANG"),
        (len(translation_model or []) > 2, "give --translation-model once, or twice: there and back"),
        ((label or label_case) and not balance, "--label and --label-case need --balance"),
        (not copies and (no_original or not balance), "--copies 0 needs --balance, and the originals"),
    ]:
        if broken:
            raise UsageError(rule)

    runtime = make_runtime(jobs, device, quiet)
    paths = inputs(files, runtime.notify)
    model = load_model(model_file, runtime) if model_file else None
    reader = Reader(text or (), model.header.text_fields if model else ["text"], into, overwrite)
    own_words = dropout_with == "random" and not (vocab or model)
    spool = Spool(read_blocks(paths)) if balance or own_words else None

    with (
        open_records(output) as sink,
        guarded([*paths, model_file, vocab, thesaurus], output, rejects, max_rejects) as bad,
    ):
        words = []
        if model_file or vocab:
            words = first_pass.words_in(
                model.words() if model else read_vocabulary(vocab or ""), model_file or vocab or ""
            )
        elif spool and own_words:
            words = first_pass.words_of(spool, reader, bad)
        settings = Settings(
            rates,
            runtime,
            language or "en",
            dropout_with or "unk",
            words,
            thesaurus,
            masked_model,
            pivots,
            translation_model or (),
            translator,
        )
        augmenter = Augmenter(reader, make_methods(settings), copies, not no_original, seed=seed)
        if spool and balance:
            label = label or (model.header.label_field if model else "label")
            labels = first_pass.labels_of(spool, reader, label, bad)
            augmenter.balance = Balance(labels, label, label_case or "auto", copies, not no_original, runtime.notify)
        batches = spool.batches(reader.shape) if spool else read_batches(paths, reader.shape)
        serial = any(method.serial for method in augmenter.methods.values())
        run_filter(batches, augmenter.process, sink.write, bad, 1 if serial else runtime.jobs)
        augmenter.report(runtime.notify)
