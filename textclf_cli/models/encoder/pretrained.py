"""An encoder as plain data: its configuration, tokenizer and weights. transformers builds the network from those."""

import json
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch
from torch import nn

from textclf_cli.core.runtime import Runtime
from textclf_cli.errors import ModelError
from textclf_cli.models.encoder.pooling import Pooling
from textclf_cli.models.encoder.sentence_files import read_pooling
from textclf_cli.models.hub import config_and_tokenizer, is_at_hand, loading, quiet_transformers, without_code
from textclf_cli.models.tensors import Tensors, checked

WEIGHTS, DENSE_WEIGHTS = "encoder/", "dense/"


class Pretrained(NamedTuple):
    config: dict[str, Any]
    tokenizer: str
    weights: Tensors  # in half precision
    pooling: Pooling
    dense_weights: Tensors  # of the pooling's layers, in half precision

    def tensors(self) -> Tensors:
        texts = {"config": json.dumps(self.config, sort_keys=True), "pieces": self.tokenizer}
        if self.pooling != Pooling():
            texts["pooling"] = msgspec.json.encode(self.pooling).decode()
        blobs = {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}
        dense = {DENSE_WEIGHTS + name: value for name, value in self.dense_weights.items()}
        return blobs | dense | {WEIGHTS + name: value for name, value in self.weights.items()}

    @classmethod
    def saved_in(cls, tensors: Tensors) -> "Pretrained":
        def text(name: str) -> str:
            return checked(tensors, name, np.uint8, None).tobytes().decode()

        def weights(prefix: str) -> Tensors:
            return {
                name.removeprefix(prefix): checked(tensors, name, np.float16, *value.shape)
                for name, value in tensors.items()
                if name.startswith(prefix)
            }

        return cls(
            config=json.loads(text("config")),
            tokenizer=text("pieces"),
            weights=weights(WEIGHTS),
            pooling=msgspec.json.decode(text("pooling"), type=Pooling) if "pooling" in tensors else Pooling(),
            dense_weights=weights(DENSE_WEIGHTS),
        )

    def build(self, dtype: torch.dtype) -> Any:
        """Only transformers' own classes run, and no more is allocated than the weights account for."""
        transformers = quiet_transformers()
        config = transformers.AutoConfig.for_model(**without_code(self.config))
        kind = _encoder_class(config)
        if any(type(n) is int and n > len(self.weights) for name, n in self.config.items() if name.endswith("layers")):
            raise ModelError("it has more layers than weights")
        with torch.device("meta"):
            if sum(value.numel() for value in kind(config).parameters()) > sum(w.size for w in self.weights.values()):
                raise ModelError("some of its weights are missing")
        state = {name: torch.tensor(value, dtype=dtype) for name, value in self.weights.items()}
        loaded = kind.from_pretrained(None, config=config, state_dict=state, dtype=dtype, output_loading_info=True)
        return _whole(*loaded)


def _encoder_class(config: Any) -> Any:
    transformers = quiet_transformers()
    if config.sub_configs or not hasattr(config, "vocab_size"):
        raise ModelError("it is not a model of text alone")
    halves = transformers.MODEL_FOR_TEXT_ENCODING_MAPPING  # has the encoding half of T5 and its like
    return (halves if type(config) in halves else transformers.MODEL_MAPPING)[type(config)]


def _whole(network: Any, report: dict[str, Any]) -> Any:
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):  # a pooler is never used
        raise ModelError(f"its weight {missing[0]} is missing")
    return network


def half_weights(network: nn.Module) -> Tensors:
    """Tied weights come once."""
    distinct = {value.data_ptr(): (name, value) for name, value in reversed(network.state_dict().items())}
    return {name: value.half().cpu().numpy() for name, value in distinct.values() if value.is_floating_point()}


def fetch(name: str, runtime: Runtime) -> tuple[Pretrained, int]:
    """From a folder, the cache or the hub. Also returns the most pieces that it can take."""
    with loading(name, "--encoder", runtime):
        at_hand = is_at_hand(name)
        config, tokenizer = config_and_tokenizer(name, at_hand)
        loaded = _encoder_class(config).from_pretrained(
            name, config=config, output_loading_info=True, local_files_only=at_hand
        )
        network = _whole(*loaded).float()
        for weight, value in network.named_parameters():
            if weight in loaded[1]["missing_keys"]:  # it would be random
                value.detach().zero_()
        positions = max(getattr(config, "max_position_embeddings", 0), 0) or 514
        longest = min(tokenizer.model_max_length, positions - 2)  # RoBERTa counts positions from 2
        saved = without_code(json.loads(config.to_json_string(use_diff=False)))
        pooling, dense_weights = read_pooling(name, runtime.notify)
        pieces = tokenizer.backend_tokenizer.to_str()
        return Pretrained(saved, pieces, half_weights(network), pooling, dense_weights), longest
