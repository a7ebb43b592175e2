"""An encoder as plain data: its configuration, tokenizer, weights and graph."""

import json
from typing import Any, NamedTuple

import msgspec
import numpy as np

from textclf_cli.models.encoder.pooling import Pooling
from textclf_cli.models.tensors import Tensors, checked

WEIGHTS, DENSE_WEIGHTS, SMOOTHING = "encoder/", "dense/", "smoothing/"


class Pretrained(NamedTuple):
    """All that a model file keeps of an encoder. It names no code and no path."""

    config: dict[str, Any]
    tokenizer: str
    weights: Tensors  # in half precision
    pooling: Pooling
    dense_weights: Tensors  # of the pooling's layers, in half precision
    graph: bytes | None  # the network in ONNX, without weights; None if only torch can run it
    smoothing: Tensors  # what int8 needs besides the weights; empty if int8 is too inexact for this encoder

    def tensors(self) -> Tensors:
        """The saved form, in which the JSON parts are arrays of bytes."""
        texts = {"config": json.dumps(self.config, sort_keys=True), "pieces": self.tokenizer}
        if self.pooling != Pooling():
            texts["pooling"] = msgspec.json.encode(self.pooling).decode()
        blobs = {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}
        if self.graph is not None:
            blobs["graph"] = np.frombuffer(self.graph, np.uint8)
        groups = {WEIGHTS: self.weights, DENSE_WEIGHTS: self.dense_weights, SMOOTHING: self.smoothing}
        return blobs | {prefix + name: value for prefix, group in groups.items() for name, value in group.items()}

    @classmethod
    def saved_in(cls, tensors: Tensors) -> "Pretrained":
        """The reverse of `tensors`."""

        def text(name: str) -> str:
            return checked(tensors, name, np.uint8, None).tobytes().decode()

        def weights(prefix: str, dtype: type[np.generic] = np.float16) -> Tensors:
            return {
                name.removeprefix(prefix): checked(tensors, name, dtype, *value.shape)
                for name, value in tensors.items()
                if name.startswith(prefix)
            }

        return cls(
            config=json.loads(text("config")),
            tokenizer=text("pieces"),
            weights=weights(WEIGHTS),
            pooling=msgspec.json.decode(text("pooling"), type=Pooling) if "pooling" in tensors else Pooling(),
            dense_weights=weights(DENSE_WEIGHTS),
            graph=checked(tensors, "graph", np.uint8, None).tobytes() if "graph" in tensors else None,
            smoothing=weights(SMOOTHING, np.float32),
        )
