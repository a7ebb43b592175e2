"""Text classification as Unix filters, and the same code as a library: see docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textclf_cli.errors import DataError, ModelError, TextclfError, UsageError

if TYPE_CHECKING:
    from textclf_cli.api import evaluate, explanations, train
    from textclf_cli.models.model import Model, load

__version__ = "0.2.0"
__all__ = [
    "DataError",
    "Model",
    "ModelError",
    "TextclfError",
    "UsageError",
    "evaluate",
    "explanations",
    "load",
    "train",
]

# Imported on first use, so that each command pays only for what it runs.
_HOMES = {
    "Model": "models.model",
    "load": "models.model",
    "evaluate": "api",
    "explanations": "api",
    "train": "api",
    "from_bytes": "models.model",
    "TextClassifier": "estimator",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
