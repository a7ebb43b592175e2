"""The command-line form of the options that TrainOptions declares."""

from typing import Any, get_args

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.label_options import LABEL_OPTIONS
from textclf_cli.models.settings import flag
from textclf_cli.training.options import COMMON_OPTIONS, TOKENIZER_OPTIONS

# Other commands take these too, so their help is in commands/options.py.
_SHARED = {
    "text": options.TextFields,
    **LABEL_OPTIONS,
    "label_case": options.LabelCasing,
    "none_label": options.NoneLabel,
    "id": options.IdField,
    "seed": options.OptionalSeed,
    "tokenizer": options.TokenizerName,
    "keep_case": options.KeepCase,
    "vocab_size": options.VocabSize,
    "pieces": options.Pieces,
}


def _option(name: str) -> tuple[Any, Any]:
    """The type and the Typer option. The default's type tells a flag, or an option that may be repeated."""
    if name in _SHARED:
        kind, option = get_args(_SHARED[name])
        return kind, option
    declared = COMMON_OPTIONS[name]
    help = f"{declared.help} Default: {declared.default}." if declared.default else declared.help
    kinds: dict[type, Any] = {bool: bool, tuple: list[str]}
    return kinds.get(type(declared.default), str), Option(flag(name), metavar=declared.takes, help=help)


TRAIN_OPTIONS = {name: _option(name) for name in (*COMMON_OPTIONS, *TOKENIZER_OPTIONS)}
