"""The Runner that computes an encoder with ONNX Runtime on a CPU, without torch or transformers."""

from collections.abc import Callable
from functools import cache

import numpy as np

from textclf_cli.core.csr import offsets
from textclf_cli.core.threads import ordered_map, slices
from textclf_cli.models.encoder.graph import Session, checked_graph
from textclf_cli.models.encoder.head import Floats
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.encoder.runner import Runner
from textclf_cli.models.neural.token_ids import TokenIds

PIECES_A_TASK = 256  # what a thread takes at a time


class OnnxRunner:
    """Runs each text by itself. int8 scales a layer's whole input, so in a batch its neighbours would show."""

    def __init__(self, pretrained: Pretrained, int8: bool, jobs: int, build_torch_runner: Callable[[], Runner]) -> None:
        assert pretrained.graph is not None
        self.arithmetic = "onnx-int8" if int8 else "onnx-float32"
        self.jobs = jobs
        smoothing = pretrained.smoothing if int8 else None
        self.session = Session(checked_graph(pretrained.graph), pretrained.tensors(), smoothing)
        self._torch_runner = cache(build_torch_runner)

    def embed(self, pieces: TokenIds) -> Floats:
        texts = np.split(pieces.ids, offsets(pieces.lengths)[1:-1])

        def embed_some(part: slice) -> list[Floats]:
            # A tokenizer without marks gives an empty text no pieces. As on torch, piece 0 stands in.
            return [self.session.run(ids if len(ids) else np.zeros(1))[0] for ids in texts[part]]

        parts = slices(pieces.lengths, PIECES_A_TASK)
        jobs = min(self.jobs, len(parts))
        return np.vstack([vector for some in ordered_map(embed_some, parts, jobs) for vector in some])

    def attribute(self, pieces: TokenIds, directions: Floats) -> tuple[Floats, Floats]:
        """Gradients need torch. Its float32 products differ a little from ours, and the pieces share the difference."""
        exact, weights = self._torch_runner().attribute(pieces, directions)
        products = np.einsum("tw,tw->t", self.embed(pieces), directions)
        rows = np.repeat(np.arange(len(products)), pieces.lengths)
        totals = np.maximum(np.bincount(rows, np.abs(weights), len(products)), 1e-30)
        return products, (weights + np.abs(weights) * ((products - exact) / totals)[rows]).astype(np.float32)
