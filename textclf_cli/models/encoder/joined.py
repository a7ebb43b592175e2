"""The model of `--arch encoder`: `linear` reads every text, and an encoder those whose answer it might change."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import Task
from textclf_cli.models.architecture import Attributions, Scores
from textclf_cli.models.encoder import scorer as encoder_scorer
from textclf_cli.models.encoder.blend import Blend
from textclf_cli.models.encoder.distance import Distance
from textclf_cli.models.encoder.encoder import Encoder
from textclf_cli.models.encoder.scorer import Embed, EncoderScorer
from textclf_cli.models.linear import scorer as linear_scorer
from textclf_cli.models.linear.scorer import LinearScorer
from textclf_cli.models.tensors import Tensors
from textclf_cli.text.keys import Keys

METHOD = "exact+occlusion"
LINEAR = "linear/"


@dataclass(frozen=True)
class JoinedScorer:
    linear: LinearScorer
    encoder_scorer: EncoderScorer
    blend: Blend
    distance: Distance | None  # None for few texts, and for multi-label or numeric models

    @property
    def encoder(self) -> Encoder:
        return self.encoder_scorer.encoder

    @cached_property
    def keys(self) -> Keys:
        return np.union1d(self.linear.keys, self.encoder.keys)

    def scores(self, inputs: Inputs, embed: Embed | None = None) -> Scores:
        """`embed` stands in for the encoder, as a cache of its vectors can."""
        linear = self.linear.scores(inputs)
        alone, joined = self.blend.alone, self.blend.joined
        scores = linear._replace(values=alone.linear * linear.values + alone.bias)
        sent = np.flatnonzero(self.blend.needs_encoder(linear))
        if len(sent):
            encoded, vectors = self.encoder_scorer.read(inputs.take(sent), embed)
            values = joined.linear * linear.values[sent] + joined.encoder * encoded.values + joined.bias
            scores.values[sent] = values * self._trust(vectors)[:, None]
            scores.known[sent] = np.maximum(scores.known[sent], encoded.known)
            scores.cut[sent] = encoded.cut
        return scores

    def _trust(self, vectors: Floats) -> Floats:
        return np.ones(len(vectors), np.float32) if self.distance is None else self.distance.trust(vectors)

    def attribute(self, inputs: Inputs, chosen: Rows, other: Rows) -> Attributions:
        """Each part's attributions, times its weight in the text's scores. The base is that of a text without words."""
        alone, joined = self.blend.alone, self.blend.joined
        is_sent = self.blend.needs_encoder(self.linear.scores(inputs))
        sent = np.flatnonzero(is_sent)
        encoded = inputs.take(sent)
        trust = np.ones(len(inputs), np.float32)
        if self.distance is not None:
            trust[sent] = self.distance.trust(self.embed(encoded))

        of_linear = self.linear.attribute(inputs, chosen, other)
        linear_factors = np.where(is_sent, joined.linear, alone.linear) * trust
        of_encoder = self.encoder_scorer.attribute(encoded, chosen[sent], other[sent], by_occlusion=True)
        encoder_factors = joined.encoder * trust[sent]
        base = of_linear.base * linear_factors + np.where(is_sent, joined.bias, alone.bias) * trust * (other < 0)
        base[sent] += of_encoder.base * encoder_factors
        weights = (
            of_linear.weights * linear_factors[of_linear.rows],
            of_encoder.weights * encoder_factors[of_encoder.rows],
        )
        return Attributions(
            METHOD,
            base=base.astype(np.float32),
            rows=np.concatenate([of_linear.rows, sent[of_encoder.rows]]),
            firsts=np.concatenate([of_linear.firsts, of_encoder.firsts]),
            lasts=np.concatenate([of_linear.lasts, of_encoder.lasts]),
            weights=np.concatenate(weights).astype(np.float32),
        )

    def embed(self, inputs: Inputs) -> Floats:
        return self.encoder_scorer.embed(inputs)

    def word_vectors(self) -> tuple[Keys, NDArray[Any], bytes]:
        return self.encoder_scorer.word_vectors()

    def settings(self) -> dict[str, Any]:
        own = {"linear": self.linear.settings(), "blend": msgspec.to_builtins(self.blend)}
        return self.encoder_scorer.settings() | own

    def tensors(self) -> Tensors:
        of_linear = {LINEAR + name: value for name, value in self.linear.tensors().items()}
        return self.encoder_scorer.tensors() | of_linear | (self.distance.tensors() if self.distance else {})


def restore(task: Task, saved: dict[str, Any], tensors: Tensors, runtime: Runtime) -> JoinedScorer:
    """Rebuilds a scorer from its saved settings and tensors. Raises ModelError unless they are sound."""
    of_linear = {name.removeprefix(LINEAR): value for name, value in tensors.items() if name.startswith(LINEAR)}
    linear_settings = msgspec.convert(saved.get("linear"), dict[str, Any])
    encoded = encoder_scorer.restore(task, saved, tensors, runtime)
    return JoinedScorer(
        linear=linear_scorer.restore(task, linear_settings, of_linear, Runtime(device="cpu")),
        encoder_scorer=encoded,
        blend=msgspec.convert(saved["blend"], Blend),
        distance=Distance.saved_in(tensors, encoded.encoder.width),
    )
