"""Texts in, a frozen encoder's vectors out, by way of the cache.

Loading an encoder takes seconds, so it is loaded only when some text is not in the cache.
"""

import os
import platform
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, cast

import numpy as np

from textclf_cli import __version__
from textclf_cli.core.arrays import Floats
from textclf_cli.core.runtime import Runtime
from textclf_cli.errors import ModelError, UsageError
from textclf_cli.io.fields import Text, as_string
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.hub import is_at_hand, local_folder
from textclf_cli.models.model import Model
from textclf_cli.models.registry import DEFAULT_ENCODER
from textclf_cli.semisupervised.vector_cache import VectorCache

if TYPE_CHECKING:
    from textclf_cli.models.encoder.encoder import Encoder
    from textclf_cli.models.encoder.joined import JoinedScorer
    from textclf_cli.models.encoder.scorer import EncoderScorer

ROWS_A_PROGRESS_REPORT = 256


class Embedder:
    """Call it with texts to get a unit vector for each. `name` is a model on the hub, or a folder."""

    def __init__(self, name: str, runtime: Runtime, settings: EncoderSettings | None = None) -> None:
        self.name = name
        self.runtime = runtime
        self.settings = settings or EncoderSettings(freeze=True)
        self._loaded: Encoder | None = None

    @classmethod
    def of(cls, encoder: "Encoder", runtime: Runtime) -> "Embedder":
        """The embedder of an encoder that is loaded already, such as a model's."""
        embedder = cls(encoder.settings.encoder, runtime, encoder.settings)
        embedder._loaded = encoder
        return embedder

    def __call__(self, texts: Sequence[Text]) -> Floats:
        strings = list(map(as_string, texts))
        if self._loaded is None and self._earlier_cache is not None:
            found = self._earlier_cache.complete(strings)
            if found is not None:
                return found
        encoder = self.encoder

        def embed(missing: list[str]) -> Floats:
            parts = []
            for start in range(0, len(missing), ROWS_A_PROGRESS_REPORT):
                parts.append(encoder.embed(missing[start : start + ROWS_A_PROGRESS_REPORT]))
                self.runtime.advance(f"Encoding {len(strings):,} texts", len(parts[-1]) / len(strings))
            return np.concatenate(parts)

        return VectorCache(encoder.identity, encoder.width).vectors(strings, embed)

    @property
    def encoder(self) -> "Encoder":
        """The encoder itself, which is loaded now if it was not yet."""
        if self._loaded is None:
            self._loaded = self._load()
            if stamp := self._stamp():
                VectorCache(self._loaded.identity, self._loaded.width).remember_as(stamp)
        return self._loaded

    def _load(self) -> "Encoder":
        if find_spec("transformers") is None:
            raise UsageError("this needs an encoder; run: pip install 'textclf-cli[transformers]'")
        from textclf_cli.models.encoder.encoder import frozen_encoder

        self.runtime.advance("Loading the encoder", None)
        try:
            return frozen_encoder(self.name, self.runtime, self.settings)
        except ModelError as error:
            if is_at_hand(self.name):
                raise
            command = f"hf download {self.name} --local-dir encoder"
            advice = f"if this machine is offline, run `{command}` on another, copy the folder, and pass that"
            raise ModelError(f"{error}; {advice}") from None

    @cached_property
    def _earlier_cache(self) -> VectorCache | None:
        """The cache that an earlier run filled from the same files, if there was such a run."""
        stamp = self._stamp()
        return VectorCache.remembered_as(stamp) if stamp else None

    def _stamp(self) -> str | None:
        """All that decides the vectors and is known without loading the encoder. None if its files are not here."""
        folder = local_folder(self.name)
        if folder is None:
            return None
        try:
            paths = sorted(path for path in folder.rglob("*") if path.is_file())
            files = [(os.path.realpath(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
        except OSError:
            return None
        machine = (__version__, platform.node(), self.runtime.device)
        return repr((files, machine, self.settings.max_length, self.settings.precision))


def encoder_of(model: Model) -> "Encoder | None":
    """The encoder with which a model predicts, if it has one."""
    if model.header.arch != "encoder":
        return None
    return cast("JoinedScorer | EncoderScorer", model.scorer).encoder


def embedder_of(model: Model, runtime: Runtime) -> Embedder | None:
    """The embedder of a model's own encoder, or of the one that taught it. None if there is none on this machine.

    A model keeps no path, so a teacher that was read from a folder is not found again.
    """
    if own := encoder_of(model):
        return Embedder.of(own, runtime)
    if not model.is_from_names:
        return None
    name = model.header.training["options"].get("encoder", DEFAULT_ENCODER)
    return Embedder(name, runtime) if isinstance(name, str) and is_usable(name) else None


def is_usable(name: str) -> bool:
    """Whether this encoder can run with nothing more to install or download."""
    return all(find_spec(package) for package in ("torch", "transformers")) and is_at_hand(name)
