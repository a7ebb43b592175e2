"""An encoder that is ready to turn texts into vectors: its tokenizer, and a runner for its network."""

import dataclasses
import hashlib
import os
from collections.abc import Sequence
from functools import cached_property
from threading import Lock

import numpy as np
from msgspec.structs import replace

from textclf_cli.core.runtime import Runtime
from textclf_cli.io.fields import Text
from textclf_cli.models.encoder.export_cache import read_export, write_export
from textclf_cli.models.encoder.head import Floats
from textclf_cli.models.encoder.pieces import Pieces
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.encoder.runner import Runner, build_runner, building, has_onnx
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.hub import loading, naming_failures
from textclf_cli.models.neural.token_ids import ROWS_AT_ONCE, TokenIds
from textclf_cli.text.keys import Keys

LONGEST_TRIED = 512  # pieces, in the test of a new graph

_STARTING = Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from a thread that it does not have
    os.register_at_fork(before=_STARTING.acquire, after_in_parent=_STARTING.release, after_in_child=_STARTING.release)


class Encoder:
    """Pretrained or fine-tuned weights, ready to run. The network is started when it is first needed."""

    def __init__(self, pretrained: Pretrained, settings: EncoderSettings, runtime: Runtime) -> None:
        self.pretrained = pretrained
        self.settings = settings
        self.pieces = Pieces(pretrained.tokenizer, settings.max_length, pretrained.pooling.prompt)
        self.runtime = runtime
        self._started: tuple[Runner, int] | None = None

    def start(self) -> tuple[Runner, int]:
        """Builds the runner, once, and tries it. Returns it and the width of its vectors, or raises ModelError."""
        with _STARTING, building():
            if self._started is None:
                runner = build_runner(self.pretrained, self.pieces, self.settings.precision, self.runtime)
                # Exporting has already tried a graph on a long text.
                length = self.settings.max_length if self.pretrained.graph is None else 1
                self._started = runner, runner.embed(self.pieces.to_ids(["a " * length])).shape[1]
            return self._started

    @property
    def runner(self) -> Runner:
        return self.start()[0]

    @property
    def width(self) -> int:
        return self.start()[1]

    def embed(self, texts: Sequence[Text]) -> Floats:
        """A vector of unit length for each text."""
        vectors = np.empty((len(texts), self.width), np.float32)
        for start in range(0, len(texts), ROWS_AT_ONCE):
            chunk = slice(start, start + ROWS_AT_ONCE)
            vectors[chunk] = self.embed_pieces(self.pieces.to_ids(texts[chunk]))
        return vectors

    def embed_pieces(self, pieces: TokenIds) -> Floats:
        """`embed`, for texts that are already tokenized."""
        if not len(pieces.lengths):
            return np.zeros((0, self.width), np.float32)
        return self.runner.embed(pieces)

    @cached_property
    def identity(self) -> str:
        """A key for a cache of vectors: the SHA-256 of all that decides them.

        It follows the weights and not their name, so a moved folder keeps its key and an updated model does not.
        """
        digest = hashlib.sha256(f"{self.runner.arithmetic} {self.settings.max_length}\n".encode())
        for name, tensor in sorted(self.pretrained._replace(graph=None, smoothing={}).tensors().items()):
            digest.update(f"{name} {tensor.shape}\n".encode())
            digest.update(tensor.tobytes())
        return digest.hexdigest()

    @cached_property
    def keys(self) -> Keys:
        """The keys of the words that have a piece of their own."""
        return self.pieces.word_keys()


def frozen_encoder(name: str, runtime: Runtime, settings: EncoderSettings | None = None) -> Encoder:
    """Loads a pretrained encoder from a folder, the cache or the hub.

    `settings` gives `max_length`, which is lowered to what the encoder can take, and `precision`.
    """
    settings = settings or EncoderSettings(freeze=True)
    pretrained, longest = read_export(name) or _fetch_and_export(name, runtime)
    encoder = Encoder(
        pretrained, replace(settings, encoder=name, max_length=min(settings.max_length, longest)), runtime
    )
    with naming_failures(name, "--encoder"):
        encoder.start()
    return encoder


def with_graph(pretrained: Pretrained, max_length: int, runtime: Runtime) -> Pretrained:
    """The encoder with a graph of its present weights, if it can be exported."""
    if not has_onnx():
        runtime.notify("the encoder runs on torch; on a CPU it is faster after: pip install onnx onnxruntime")
        return pretrained._replace(graph=None, smoothing={})
    from textclf_cli.models.encoder.export import exported

    return exported(pretrained, max_length, runtime.notify)


def _fetch_and_export(name: str, runtime: Runtime) -> tuple[Pretrained, int]:
    """An encoder and the most pieces that it can take. It is cached unless there was something to tell about it."""
    from textclf_cli.models.encoder.transformers_model import fetch

    notices: list[str] = []
    with loading(name, "--encoder", runtime):
        pretrained, longest = fetch(name, notices.append)
        pretrained = with_graph(
            pretrained, min(longest, LONGEST_TRIED), dataclasses.replace(runtime, notify=notices.append)
        )
    for notice in notices:
        runtime.notify(notice)
    if not notices:
        write_export(name, pretrained, longest)
    return pretrained, longest
