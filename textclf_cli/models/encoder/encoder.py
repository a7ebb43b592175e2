"""An encoder that is ready to turn texts into vectors: its tokenizer, and a runner for its network."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from textclf_cli.core.runtime import Runtime
from textclf_cli.io.fields import Text
from textclf_cli.models.encoder.head import Floats
from textclf_cli.models.encoder.pieces import Pieces
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.encoder.runner import BuildRunner, choose_runner
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.hub import loading
from textclf_cli.models.neural.token_ids import ROWS_AT_ONCE, TokenIds
from textclf_cli.text.keys import Keys


class Encoder:
    """Pretrained or fine-tuned weights, ready to run."""

    def __init__(self, pretrained: Pretrained, settings: EncoderSettings, build_runner: BuildRunner) -> None:
        self.pretrained = pretrained
        self.settings = settings
        self.pieces = Pieces(pretrained.tokenizer, settings.max_length, pretrained.pooling.prompt)
        self.runner = build_runner(pretrained, self.pieces, settings.precision)
        longest_text = self.pieces.to_ids(["a " * settings.max_length])  # a trial run, which fails now if at all
        self.width: int = self.runner.embed(longest_text).shape[1]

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
        for name, tensor in sorted(self.pretrained.tensors().items()):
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
    from textclf_cli.models.encoder.transformers_model import fetch

    settings = settings or EncoderSettings(freeze=True)
    build_runner = choose_runner(runtime)
    with loading(name, "--encoder", runtime):
        pretrained, longest = fetch(name, runtime.notify)
        settings = replace(settings, encoder=name, max_length=min(settings.max_length, longest))
        return Encoder(pretrained, settings, build_runner)
