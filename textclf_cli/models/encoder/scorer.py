"""A trained encoder: prediction, and its saved form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.training_set import Task
from textclf_cli.errors import DeviceError, ModelError, UsageError
from textclf_cli.models.architecture import Attributions, Scores
from textclf_cli.models.coverage import Discount, saved_coverage
from textclf_cli.models.encoder.network import EncoderNetwork, Head, take_table
from textclf_cli.models.encoder.pieces import Pieces
from textclf_cli.models.encoder.pooling import Pooler
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.hub import quiet_transformers
from textclf_cli.models.neural.device import choose_device, device_errors, has_fast_bf16
from textclf_cli.models.neural.gradients import token_weights
from textclf_cli.models.neural.scorer import TURN, run, saved_settings
from textclf_cli.models.neural.sequences import Sequences
from textclf_cli.models.scripts import ScriptCoverage
from textclf_cli.models.tensors import Tensors, checked
from textclf_cli.text.keys import Keys
from textclf_cli.text.tokenizer import UNKNOWN, WORDS

MOST_GRADIENT_STEPS = 16  # each is a pass through the encoder and back


class Encoder:
    """Pretrained or fine-tuned weights, ready to run."""

    @device_errors()
    def __init__(self, pretrained: Pretrained, settings: EncoderSettings, device: torch.device) -> None:
        self.pretrained, self.settings, self.device = pretrained, settings, device
        self.pieces = Pieces(pretrained.tokenizer, settings.max_length, pretrained.pooling.prompt)
        # A GPU pads its batches, so there bfloat16 would let a row's neighbours show in its result.
        fast = settings.precision == "auto" and device.type == "cpu" and has_fast_bf16(device)
        encoder = pretrained.build(torch.bfloat16 if fast or settings.precision == "bf16" else torch.float32)
        self.table = take_table(encoder).to(device)
        if self.pieces.highest_id() >= len(self.table):
            raise ModelError("its tokenizer has more pieces than it has embeddings")
        pooler = Pooler(pretrained.pooling, pretrained.dense_weights, self.pieces.prompt_length)
        self.network = EncoderNetwork(encoder, pooler, Head(0, 0)).requires_grad_(False).eval().to(device)
        self.width = self.embed(self.sequences(Inputs(["a " * settings.max_length]))).shape[1]  # a trial run too

    @cached_property
    def keys(self) -> Keys:
        return self.pieces.word_keys()

    @device_errors()
    def sequences(self, inputs: Inputs) -> Sequences:
        return Sequences(inputs.texts, self.pieces.number, self.device)

    @device_errors()
    def embed(self, sequences: Sequences) -> NDArray[np.float32]:
        with TURN:
            return run(self.network.encode, self.network, self.table, sequences)


@dataclass(frozen=True)
class EncoderScorer:
    task: Task
    encoder: Encoder
    head: Head
    coverage: ScriptCoverage | None  # None in a model of format 1

    @property
    def keys(self) -> Keys:
        return self.encoder.keys

    @device_errors()
    def scores(self, inputs: Inputs) -> Scores:
        """They count for less where the encoder cannot read a text's words."""
        scores = self._plain_scores(inputs)
        return self._discount(self.coverage, inputs, scores).scores(scores) if self.coverage else scores

    def _discount(self, coverage: ScriptCoverage, inputs: Inputs, plain: Scores) -> Discount:
        def blank() -> NDArray[np.float32]:
            return np.asarray(self._plain_scores(Inputs([UNKNOWN])).values[0])

        return coverage.discount_texts(self.task, inputs.texts, plain.known, blank)

    def _plain_scores(self, inputs: Inputs) -> Scores:
        sequences = self.encoder.sequences(inputs)
        points = torch.from_numpy(self.encoder.embed(sequences).reshape(-1, self.encoder.width))
        with torch.no_grad():
            return sequences.scored(self.head(points.to(self.encoder.device)).cpu().numpy())

    @device_errors()
    def attribute(self, inputs: Inputs, chosen: Rows, other: Rows) -> Attributions:
        """A piece's weight goes to the words that it touches. That of marks and the prompt goes to the base."""
        if not len(inputs):  # as when the first record is bad
            nothing, no_weights = np.zeros(0, np.int64), np.zeros(0, np.float32)
            return Attributions("integrated_gradients", no_weights, nothing, nothing, nothing, no_weights)
        encoder, sequences = self.encoder, self.encoder.sequences(inputs)
        network = EncoderNetwork(encoder.network.encoder, encoder.network.pooler, self.head)
        with TURN:
            contrast = chosen, other, self.task.labels
            _, weights = token_weights(network, encoder.table, sequences, *contrast, MOST_GRADIENT_STEPS)
        found, by_text = [], np.split(weights, np.cumsum(sequences.lengths)[:-1])
        for row, (text, words) in enumerate(zip(inputs.texts, WORDS.spans(inputs.texts), strict=True)):
            starts, ends = encoder.pieces.spans(text).T
            firsts = np.searchsorted(words[:, 1], starts, side="right")
            lasts = np.searchsorted(words[:, 0], ends) - 1
            real = (firsts <= lasts) & (starts < ends)
            found.append((np.full(real.sum(), row), firsts[real], lasts[real], by_text[row][real]))
        rows, firsts, lasts, weights = map(np.concatenate, zip(*found, strict=True))
        plain, every = self._plain_scores(inputs), np.arange(len(inputs))
        margins = plain.values[every, chosen] - plain.values[every, other] * (other >= 0)
        bases = (margins - np.bincount(rows, weights, len(inputs))).astype(np.float32)
        attributions = Attributions("integrated_gradients", bases, rows, firsts, lasts, weights)
        if self.coverage:
            return self._discount(self.coverage, inputs, plain).attributions(attributions, chosen, other)
        return attributions

    def embed(self, inputs: Inputs) -> NDArray[np.float32]:
        return self.encoder.embed(self.encoder.sequences(inputs))

    def word_vectors(self) -> tuple[Keys, NDArray[Any], bytes]:
        raise UsageError("an encoder has vectors for texts, not for words; use `textclf vectors embed`")

    def settings(self) -> dict[str, Any]:
        shown = saved_settings(self.encoder.settings) | saved_coverage(self.coverage)
        return shown | {"model_type": self.encoder.pretrained.config["model_type"], "dim": self.encoder.width}

    @device_errors()
    def tensors(self) -> Tensors:
        head = {f"head/{name}": value.cpu().numpy() for name, value in self.head.state_dict().items()}
        return self.encoder.pretrained.tensors() | head


@device_errors()
def restore(task: Task, saved: dict[str, Any], tensors: Tensors, runtime: Runtime) -> EncoderScorer:
    quiet_transformers()
    device, settings = choose_device(runtime), msgspec.convert(saved, EncoderSettings)
    try:
        encoder = Encoder(Pretrained.saved_in(tensors), settings, device)
    except (MemoryError, ImportError, DeviceError):
        raise
    except Exception as error:  # neither transformers nor tokenizers has one type for what it cannot use
        raise ModelError(f"its encoder cannot be built ({str(error).strip().partition(chr(10))[0]})") from None
    head = Head(encoder.width, task.labels).requires_grad_(False)
    for name, value in head.state_dict().items():
        value.copy_(torch.tensor(checked(tensors, f"head/{name}", np.float32, *value.shape)))
    if head.spread <= 0:
        raise ModelError("its head is inconsistent")
    return EncoderScorer(task, encoder, head.to(device), ScriptCoverage.restore(saved))
