"""The Runner that computes an encoder with ONNX Runtime on a CPU, without torch or transformers."""

import os
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

from textclf_cli.core.arrays import Floats
from textclf_cli.core.threads import ordered_map, slices
from textclf_cli.errors import ModelError
from textclf_cli.models.encoder.building import building
from textclf_cli.models.encoder.graph import Session, checked_graph
from textclf_cli.models.encoder.onnx_messages import shape_of
from textclf_cli.models.encoder.pieces import each_text
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.neural.token_ids import TokenIds

PIECES_A_TASK = 256  # what a thread takes at a time

# Held to start a session, and by the one caller at a time that gets all the threads.
_LOCK = Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from a thread that it does not have
    os.register_at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release)


class OnnxRunner:
    """Runs each text by itself. int8 scales a layer's whole input, so in a batch its neighbours would show.

    The graph is checked at once, but the session starts with the first text, which for some runs never comes.
    """

    def __init__(self, pretrained: Pretrained, int8: bool, jobs: int, build_torch_runner: Callable[[], Any]) -> None:
        assert pretrained.graph is not None
        self.arithmetic = "onnx-int8" if int8 else "onnx-float32"
        self.jobs = jobs
        self._weights = pretrained.tensors()
        self._smoothing = pretrained.smoothing if int8 else None
        self._graph = checked_graph(pretrained.graph, self._weights, pretrained.smoothing)
        self.width = shape_of(self._graph.output[0])[1]
        self._session: Session | None = None
        self._torch_runner = cache(build_torch_runner)

    def _started(self) -> Session:
        if self._session is None:
            with _LOCK, building():
                self._session = self._session or Session(self._graph, self._weights, self._smoothing, jobs=self.jobs)
        return self._session

    def embed(self, pieces: TokenIds) -> Floats:
        session = self._started()
        # A tokenizer without marks gives an empty text no pieces. As on torch, piece 0 stands in.
        texts = [ids if len(ids) else np.zeros(1, np.int32) for ids in each_text(pieces)]

        def embed_some(part: slice) -> list[Floats]:
            with building():
                return [session.run(ids)[0] for ids in texts[part]]

        parts = slices(pieces.lengths, PIECES_A_TASK)
        if len(parts) == 1 or self.jobs == 1:
            vectors = np.vstack(embed_some(slice(None)))
        else:
            with _LOCK:
                vectors = np.vstack([one for some in ordered_map(embed_some, parts, self.jobs) for one in some])
        if vectors.shape != (len(texts), self.width) or not np.isfinite(vectors).all():
            raise ModelError("the encoder's graph does not give a vector for each text")
        return vectors

    def attribute(self, pieces: TokenIds, directions: Floats) -> tuple[Floats, Floats]:
        """Gradients need torch. Its float32 products differ a little from ours, and the pieces share the difference."""
        exact, weights = self._torch_runner().attribute(pieces, directions)
        products = np.einsum("tw,tw->t", self.embed(pieces), directions)
        rows = np.repeat(np.arange(len(products)), pieces.lengths)
        totals = np.maximum(np.bincount(rows, np.abs(weights), len(products)), 1e-30)
        return products, (weights + np.abs(weights) * ((products - exact) / totals)[rows]).astype(np.float32)
