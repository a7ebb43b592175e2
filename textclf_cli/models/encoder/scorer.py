"""A trained encoder model: prediction (pieces, vectors, head, scores), explanation, and its saved form.

Importing this imports neither torch nor transformers. Only a runner needs them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.core.csr import offsets
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import LabelledRows, Task
from textclf_cli.errors import UsageError
from textclf_cli.io.fields import Text
from textclf_cli.models.architecture import Attributions, Scores
from textclf_cli.models.coverage import Discount, saved_coverage
from textclf_cli.models.encoder.building import building
from textclf_cli.models.encoder.encoder import Encoder
from textclf_cli.models.encoder.head import LinearHead
from textclf_cli.models.encoder.occlusion import occluded
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.neural.settings import saved_settings
from textclf_cli.models.neural.token_ids import TokenIds
from textclf_cli.models.scripts import ScriptCoverage
from textclf_cli.models.tensors import Tensors
from textclf_cli.text.keys import Keys
from textclf_cli.text.tokenizer import UNKNOWN, WORDS

METHOD = "integrated_gradients"
Embed = Callable[[Sequence[Text]], Floats]
TailShare = Annotated[float, msgspec.Meta(ge=0, lt=1)]


@dataclass(frozen=True)
class EncoderScorer:
    task: Task
    encoder: Encoder
    head: LinearHead
    coverage: ScriptCoverage | None  # None in a model of format 1

    @property
    def keys(self) -> Keys:
        return self.encoder.keys

    def scores(self, inputs: Inputs, embed: Embed | None = None) -> Scores:
        """`embed` stands in for the encoder, as a cache of its vectors can."""
        return self.read(inputs, embed)[0]

    def read(self, inputs: Inputs, embed: Embed | None = None) -> tuple[Scores, Floats]:
        """The head's scores, discounted where the encoder cannot read a text's words, and the texts' vectors."""
        pieces = self.encoder.pieces.to_ids(inputs.texts)
        vectors = embed(inputs.texts) if embed else self.encoder.embed_pieces(pieces)
        values = self.head.scores(vectors)
        scores = Scores(values, pieces.tokens.astype(np.int32), pieces.known.astype(np.int32), pieces.cut)
        discount = self._discount(inputs, pieces)
        return discount.scores(scores) if discount else scores, vectors

    def _discount(self, inputs: Inputs, pieces: TokenIds) -> Discount | None:
        if self.coverage is None:
            return None
        return self.coverage.discount_texts(self.task, inputs.texts, pieces.known, self._blank_scores)

    def _blank_scores(self) -> Floats:
        return np.asarray(self.head.scores(self.encoder.embed([UNKNOWN]))[0])

    def attribute(self, inputs: Inputs, chosen: Rows, other: Rows, by_occlusion: bool = False) -> Attributions:
        """A piece's weight goes to the words that it touches. That of marks and the prompt goes to the base.

        The weights are integrated gradients, unless `by_occlusion`.
        """
        if not len(inputs):  # as when the first record is bad
            no_rows, no_floats = np.zeros(0, np.int64), np.zeros(0, np.float32)
            return Attributions(METHOD, base=no_floats, rows=no_rows, firsts=no_rows, lasts=no_rows, weights=no_floats)
        pieces = self.encoder.pieces.to_ids(inputs.texts)
        directions, intercepts = self.head.margin_planes(chosen, other)
        firsts, lasts = self._words_of_pieces(inputs, pieces)
        in_words = firsts <= lasts
        if by_occlusion:
            products, weights = occluded(self.encoder, pieces, np.where(in_words, firsts, -1), directions)
        else:
            products, weights = self.encoder.runner.attribute(pieces, directions)

        rows = np.repeat(np.arange(len(inputs)), pieces.lengths)[in_words]
        weights = weights[in_words]
        bases = (products + intercepts - np.bincount(rows, weights, len(inputs))).astype(np.float32)
        found = Attributions(
            METHOD, base=bases, rows=rows, firsts=firsts[in_words], lasts=lasts[in_words], weights=weights
        )
        discount = self._discount(inputs, pieces)
        return discount.attributions(found, chosen, other) if discount else found

    def _words_of_pieces(self, inputs: Inputs, pieces: TokenIds) -> tuple[Rows, Rows]:
        """The first and the last word that each piece touches. If it touches none, the last is before the first."""
        firsts, lasts = np.empty_like(pieces.ids, np.int64), np.empty_like(pieces.ids, np.int64)
        bounds = offsets(pieces.lengths)
        for row, (text, words) in enumerate(zip(inputs.texts, WORDS.spans(inputs.texts), strict=True)):
            starts, ends = self.encoder.pieces.encode(text).spans.T
            own = slice(bounds[row], bounds[row + 1])
            firsts[own] = np.searchsorted(words[:, 1], starts, side="right")
            lasts[own] = np.where(starts < ends, np.searchsorted(words[:, 0], ends) - 1, -1)
        return firsts, lasts

    def embed(self, inputs: Inputs) -> Floats:
        return self.encoder.embed(inputs.texts)

    def word_vectors(self) -> tuple[Keys, NDArray[Any], bytes]:
        raise UsageError("an encoder has vectors for texts, not for words; use `textclf vectors embed`")

    def settings(self) -> dict[str, Any]:
        shown = saved_settings(self.encoder.settings) | saved_coverage(self.coverage)
        shown["tail_share"] = self.encoder.tail_share
        return shown | {"model_type": self.encoder.pretrained.config["model_type"], "dim": self.encoder.width}

    def tensors(self) -> Tensors:
        return self.encoder.pretrained.tensors() | self.head.tensors()


def encoder_scorer(encoder: Encoder, head: LinearHead, data: LabelledRows) -> EncoderScorer:
    """The scorer of `--arch encoder` that puts this head on this encoder.

    `data` gives the task, and its texts show which scripts count as readable. Its rows' labels are not used.
    """
    wanted = (data.task.labels, encoder.width)
    if head.weight.shape != wanted:
        raise ValueError(f"the head's weight is {head.weight.shape}, but labels by width is {wanted}")
    return EncoderScorer(data.task, encoder, head, ScriptCoverage.for_encoder(data, encoder.pieces.spellings()))


def restore(task: Task, saved: dict[str, Any], tensors: Tensors, runtime: Runtime) -> EncoderScorer:
    """Rebuilds a scorer from its saved settings and tensors. Raises ModelError unless they are sound."""
    settings = msgspec.convert(saved, EncoderSettings)
    tail_share = msgspec.convert(saved.get("tail_share", 0), TailShare)
    with building():
        encoder = Encoder(Pretrained.saved_in(tensors), settings, runtime, tail_share)
    head = LinearHead.saved_in(tensors, task.labels, encoder.width)
    return EncoderScorer(task, encoder, head, ScriptCoverage.restore(saved))
