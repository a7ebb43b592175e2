"""An encoder that is ready to turn texts into vectors: its tokenizer, and a runner for its network."""

import dataclasses
import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from textclf_cli.core.arrays import Floats
from textclf_cli.core.runtime import Runtime
from textclf_cli.io.fields import Text
from textclf_cli.models.encoder.building import building
from textclf_cli.models.encoder.export_cache import read_export, write_export
from textclf_cli.models.encoder.pieces import Pieces, each_text, take_texts
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.encoder.runner import build_runner, has_onnx
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.hub import loading, naming_failures
from textclf_cli.models.neural.token_ids import ROWS_AT_ONCE, TokenIds, in_chunks
from textclf_cli.text.keys import Keys

LONGEST_TRIED = 512  # pieces, in the test of a new graph
TAIL_SHARE = 0.25  # of the pieces of a text that is too long


class Encoder:
    """Pretrained or fine-tuned weights, ready to run."""

    def __init__(
        self, pretrained: Pretrained, settings: EncoderSettings, runtime: Runtime, tail_share: float = TAIL_SHARE
    ) -> None:
        self.pretrained = pretrained
        self.settings = settings
        self.tail_share = tail_share
        self.pieces = Pieces(pretrained.tokenizer, settings.max_length, pretrained.pooling.prompt, tail_share)
        with building():
            self.runner = build_runner(pretrained, self.pieces, settings.precision, runtime)
        self.width = self.runner.width
        self._remembered: dict[bytes, Floats] = {}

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
        if not self._remembered:
            return self.runner.embed(pieces)
        found = [self._remembered.get(key) for key in _keys(pieces)]
        missing = np.flatnonzero([vector is None for vector in found])
        computed = iter(self.runner.embed(take_texts(pieces, missing)) if len(missing) else ())
        return np.stack([next(computed) if vector is None else vector for vector in found])

    def remember(self, texts: Sequence[Text], vectors: Floats) -> None:
        """Gives these texts these vectors until `forget`, so that scoring them in training does not embed them."""
        keys = (key for chunk in in_chunks(texts) for key in _keys(self.pieces.to_ids(chunk)))
        self._remembered.update(zip(keys, vectors, strict=True))

    def forget(self) -> None:
        self._remembered = {}

    @cached_property
    def identity(self) -> str:
        """A key for a cache of vectors: the SHA-256 of all that decides them.

        It follows the weights and not their name, so a moved folder keeps its key and an updated model does not.
        """
        digest = hashlib.sha256(f"{self.runner.arithmetic} {self.settings.max_length}\n".encode())
        if self.tail_share != TAIL_SHARE:
            digest.update(f"tail {self.tail_share}\n".encode())
        for name, tensor in sorted(self.pretrained._replace(graph=None, smoothing={}).tensors().items()):
            digest.update(f"{name} {tensor.shape}\n".encode())
            digest.update(tensor.tobytes())
        return digest.hexdigest()

    @cached_property
    def keys(self) -> Keys:
        """The keys of the words that have a piece of their own."""
        return self.pieces.word_keys()


def _keys(pieces: TokenIds) -> list[bytes]:
    return [hashlib.blake2b(ids.tobytes(), digest_size=16).digest() for ids in each_text(pieces)]


def frozen_encoder(name: str, runtime: Runtime, settings: EncoderSettings | None = None) -> Encoder:
    """Loads a pretrained encoder from a folder, the cache or the hub.

    `settings` gives `max_length`, which is lowered to what the encoder can take, and `precision`.
    """
    settings = settings or EncoderSettings(freeze=True)
    pretrained, longest = read_export(name) or _fetch_and_export(name, runtime)
    settings = replace(settings, encoder=name, max_length=min(settings.max_length, longest))
    with naming_failures(name, "--encoder"):
        return Encoder(pretrained, settings, runtime)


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
