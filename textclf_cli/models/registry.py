"""The table of architectures. Each is imported only when it is chosen."""

import re
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import msgspec

from textclf_cli.errors import ModelError, UsageError, quote
from textclf_cli.models.architecture import Architecture, Restore
from textclf_cli.models.settings import Settings, flag

# Each is an Architecture in a module of this package, imported only when chosen.
ARCHITECTURES = {
    "linear": "linear.architectures:LINEAR",
    "nb": "linear.architectures:NB",
    "maxent": "linear.architectures:MAXENT",
    "svm": "svm:SVM",
    "boe": "neural.architectures:BOE",
    "rnn": "neural.architectures:RNN",
    "cnn": "neural.architectures:CNN",
    "vdcnn": "neural.architectures:VDCNN",
    "encoder": "encoder.architecture:ENCODER",
}
IMPORTED = "fasttext"  # the architecture of the models that `import` makes, which cannot be trained
DEFAULT_ENCODER = "intfloat/e5-small-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def architecture(name: str) -> Architecture:
    """Imports the architecture of this name."""
    if name == IMPORTED:
        raise UsageError(
            "a fasttext model comes only from `textclf import`, and cannot be trained; "
            "pass --arch linear, or --arch boe for the same kind of network"
        )
    if name not in ARCHITECTURES:
        raise UsageError(f"there is no architecture {quote(name)}; choose from {', '.join(ARCHITECTURES)} or auto")
    module, attribute = ARCHITECTURES[name].split(":")
    found: Architecture = getattr(import_module(f"textclf_cli.models.{module}"), attribute)
    return found


def restorer(name: str) -> Restore:
    """Imports the function that loads a saved model of this architecture."""
    if name == IMPORTED:
        from textclf_cli.models.fasttext.scorer import restore

        return restore
    if name not in ARCHITECTURES:
        raise ModelError(f"its architecture {quote(name)} is from a newer textclf; upgrade textclf")
    return architecture(name).restore


def parse_settings(arch: str, given: Mapping[str, Any], kind: type[Settings] | None = None) -> Settings:
    """Converts and checks the options given for an architecture. `kind` stands in for its own Settings class."""
    kind = kind or architecture(arch).settings
    kind.refuse(given.keys() - set(kind.__struct_fields__), f"--arch {arch}")
    try:
        settings = msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        cause, name = re.findall(r"(.*) - at `\$\.(\w+)", str(error), re.DOTALL)[0]
        choices = re.findall(r"'(\w+)'", str(next(f.type for f in msgspec.structs.fields(kind) if f.name == name)))
        advice = f"choose from {', '.join(choices)}" if choices else cause.replace("`", "").lower()
        raise UsageError(f"{flag(name)} cannot be {quote(given[name])} for --arch {arch}: {advice}") from None
    settings.check(set(given))
    return settings
