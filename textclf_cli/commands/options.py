"""Options that several commands share, each declared once."""

from typing import Annotated

from typer import Argument, Option

from textclf_cli.data.labels import LabelCase

# The titles under which help lists the options.
INPUT = "Input"
OUTPUT = "Output"
RUNNING = "Running"
TOKENIZER = "Tokenizer"

Files = Annotated[
    list[str] | None,
    Argument(
        metavar="FILE",
        help="JSONL, CSV, xlsx, Parquet or other files, plain or compressed. With none, or -, standard input.",
        show_default=False,
    ),
]
_MODEL = "The model file."
RequiredModel = Annotated[str, Option("-m", "--model", metavar="MODEL", envvar="TEXTCLF_MODEL", help=_MODEL)]
OptionalModel = Annotated[str | None, Option("-m", "--model", metavar="MODEL", help=_MODEL)]
Output = Annotated[
    str | None,
    Option(
        "-o",
        "--output",
        metavar="FILE",
        help="Write to FILE, which appears whole or not at all. The suffix .gz, .bz2, .xz or .zst compresses it.",
        rich_help_panel=OUTPUT,
    ),
]
TextFields = Annotated[
    list[str] | None,
    Option(
        "--text",
        metavar="FIELD",
        help="The field or dotted path that holds the text; repeat it for several. Default: the model's, or text.",
        rich_help_panel=INPUT,
    ),
]
LabelField = Annotated[
    str | None,
    Option(
        "--label",
        metavar="FIELD",
        help="The field that holds the label, or a list of labels. Default: the model's, or label.",
        rich_help_panel=INPUT,
    ),
]
LabelFields = Annotated[
    list[str] | None,
    Option(
        "--label",
        metavar="FIELD",
        help="The field or dotted path that holds the label, or a list of labels. "
        "Repeat it for several yes-or-no columns. Default: the model's, or label.",
        rich_help_panel=INPUT,
    ),
]
LabelNames = Annotated[
    str | None,
    Option(
        "--label-names",
        metavar="FILE",
        help="The labels, one a line, each with an optional description after a colon and a space. "
        "They also name the positions in multi-hot lists.",
        rich_help_panel=INPUT,
    ),
]
LabelSeparator = Annotated[
    str | None,
    Option(
        "--label-separator",
        metavar="TEXT",
        help="Split each label into several at this text, such as '|'.",
        rich_help_panel=INPUT,
    ),
]
LabelScores = Annotated[
    str | None,
    Option(
        "--label-scores",
        metavar="best|P",
        help="Where each label has a score, take the best label, or all whose score is P or more.",
        rich_help_panel=INPUT,
    ),
]
Unlabelled = Annotated[
    list[str] | None,
    Option(
        "--unlabelled",
        metavar="VALUE",
        help="What marks a row as not labelled: a label such as -1, NA or [], or FIELD=VALUE. It may be repeated.",
        rich_help_panel=INPUT,
    ),
]
LabelsAsIs = Annotated[
    bool | None,
    Option(
        "--labels-as-is",
        help="Take labels literally, even if they look joined, rejected, missing or like quantities.",
        rich_help_panel=INPUT,
    ),
]
LabelCasing = Annotated[
    LabelCase | None,
    Option(
        "--label-case",
        metavar="auto|fold|keep",
        help="Labels that differ only in case, or in the spaces, _ or - between words, are one (fold) or two (keep). "
        "The default, auto, merges them, but stops if two cases are both common.",
        rich_help_panel=INPUT,
    ),
]
NoneLabel = Annotated[
    str | None,
    Option(
        "--none-label",
        metavar="LABEL",
        help="Rows with this label are out of scope, and the right answer is to refuse them. Default: the model's.",
        rich_help_panel=INPUT,
    ),
]
RejectsFile = Annotated[
    str | None,
    Option(
        "--rejects",
        metavar="FILE",
        help="Go on past bad records, and keep each in FILE with its place and cause.",
        rich_help_panel=INPUT,
    ),
]
MaxRejects = Annotated[
    str | None,
    Option("--max-rejects", metavar="N|P%", help="Fail past this many bad records.", rich_help_panel=INPUT),
]
Into = Annotated[
    str | None,
    Option("--into", metavar="NAME", help="Nest the new fields under NAME.", rich_help_panel=OUTPUT),
]
Overwrite = Annotated[
    bool,
    Option(
        "--overwrite",
        help="Replace existing fields that have the same names as the new ones.",
        rich_help_panel=OUTPUT,
    ),
]
MinConfidence = Annotated[
    float,
    Option(
        "--min-confidence",
        metavar="P",
        min=0,
        max=1,
        help="Abstain below this confidence.",
        show_default=False,
    ),
]
_SEED = Option(
    "--seed", metavar="N", min=0, max=2**32 - 1, help="The seed of all random choices.", rich_help_panel=RUNNING
)
Seed = Annotated[int, _SEED]
OptionalSeed = Annotated[int | None, _SEED]
Jobs = Annotated[
    int | None,
    Option(
        "-j",
        "--jobs",
        metavar="N",
        min=1,
        help="Threads to use. Default: the cores that the process may use, within a container's quota.",
        rich_help_panel=RUNNING,
    ),
]
Device = Annotated[
    str,
    Option(
        "--device",
        metavar="auto|cpu|cuda[:N]",
        help="Where to compute. Linear models always run on the CPU.",
        rich_help_panel=RUNNING,
    ),
]
Quiet = Annotated[bool, Option("-q", "--quiet", help="Show no progress or notices.", rich_help_panel=RUNNING)]
TokenizerName = Annotated[
    str | None,
    Option(
        "--tokenizer",
        metavar="NAME|FILE",
        help="word (the default), char, sentencepiece to learn pieces from the input, or a sentencepiece .model file.",
        rich_help_panel=TOKENIZER,
    ),
]
KeepCase = Annotated[bool, Option("--keep-case", help="Do not fold case.", rich_help_panel=TOKENIZER)]
VocabSize = Annotated[
    int | None,
    Option(
        "--vocab-size",
        metavar="N",
        min=1,
        max=1_000_000,
        help="The most pieces to learn. Default: 8000.",
        rich_help_panel=TOKENIZER,
    ),
]
Pieces = Annotated[
    str | None,
    Option(
        "--pieces",
        metavar="unigram|bpe",
        help="sentencepiece's algorithm. Default: unigram.",
        rich_help_panel=TOKENIZER,
    ),
]
OutputDir = Annotated[
    str | None,
    Option(
        "--output-dir", metavar="DIR", help="Write one file for each input or part into DIR.", rich_help_panel=OUTPUT
    ),
]
Top = Annotated[
    int | None, Option("--top", metavar="N", min=1, help="Add top: the N likeliest labels and their probabilities.")
]
Html = Annotated[
    str | None, Option("--html", metavar="FILE", help="Also write one self-contained page.", rich_help_panel=OUTPUT)
]
ModelOutput = Annotated[
    str, Option("-o", "--output", metavar="MODEL", help="The new model file, which appears whole or not at all.")
]
IdField = Annotated[
    str | None,
    Option("--id", metavar="FIELD", help="Of records that share this field, the last one wins.", rich_help_panel=INPUT),
]
Memory = Annotated[
    str | None,
    Option(
        metavar="SIZE",
        help="Use temporary files rather than more memory than this. Default: 2GB.",
        rich_help_panel=RUNNING,
    ),
]
