"""Text classification as Unix filters, and the same code as a library: see docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textclf_cli.errors import DataError, DeviceError, GateError, ModelError, TextclfError, UsageError

if TYPE_CHECKING:
    from textclf_cli.api.filters import augment, convert, explain, explanations, predict, split, tokenize
    from textclf_cli.api.importing import import_fasttext
    from textclf_cli.api.labelling import label
    from textclf_cli.api.models import audit, calibrate, drift, evaluate, inspect, train
    from textclf_cli.api.picking import pick
    from textclf_cli.api.vectors import embed, nearest_words, plot_words, save_vectors, train_vectors
    from textclf_cli.estimator import TextClassifier as TextClassifier
    from textclf_cli.models.model import Model, from_bytes, load

__version__ = "0.5.0"

# TextClassifier is left out, so that `import *` works without scikit-learn.
__all__ = [
    "DataError",
    "DeviceError",
    "GateError",
    "Model",
    "ModelError",
    "TextclfError",
    "UsageError",
    "audit",
    "augment",
    "calibrate",
    "convert",
    "drift",
    "embed",
    "evaluate",
    "explain",
    "explanations",
    "from_bytes",
    "import_fasttext",
    "inspect",
    "label",
    "load",
    "nearest_words",
    "pick",
    "plot_words",
    "predict",
    "save_vectors",
    "split",
    "tokenize",
    "train",
    "train_vectors",
]

# Each module is imported when one of its names is first used, so that a command pays only for what it runs.
_NAMES_OF_MODULES = {
    "api.filters": ("augment", "convert", "explain", "explanations", "predict", "split", "tokenize"),
    "api.importing": ("import_fasttext",),
    "api.labelling": ("label",),
    "api.models": ("audit", "calibrate", "drift", "evaluate", "inspect", "train"),
    "api.picking": ("pick",),
    "api.vectors": ("embed", "nearest_words", "plot_words", "save_vectors", "train_vectors"),
    "estimator": ("TextClassifier",),
    "models.model": ("Model", "from_bytes", "load"),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_OF_MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
