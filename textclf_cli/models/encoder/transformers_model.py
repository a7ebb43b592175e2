"""Converts between a Pretrained and the torch model that transformers makes of it."""

import json
from typing import Any

import torch
from torch import nn

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import ModelError
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.encoder.sentence_files import read_pooling
from textclf_cli.models.hub import config_and_tokenizer, is_at_hand, quiet_transformers, without_code
from textclf_cli.models.tensors import Tensors


def build_transformer(pretrained: Pretrained, dtype: torch.dtype, attention: str | None = None) -> Any:
    """The network with these weights. Only transformers' own classes run; `attention` picks one of theirs.

    No more is allocated than the weights account for, whatever the configuration says.
    """
    transformers = quiet_transformers()
    config = transformers.AutoConfig.for_model(**without_code(pretrained.config))
    kind = _encoder_class(config)
    for name, count in pretrained.config.items():
        if name.endswith("layers") and type(count) is int and count > len(pretrained.weights):
            raise ModelError("it has more layers than weights")
    with torch.device("meta"):
        needed = sum(value.numel() for value in kind(config).parameters())
    if needed > sum(value.size for value in pretrained.weights.values()):
        raise ModelError("some of its weights are missing")
    state = {name: torch.tensor(value, dtype=dtype) for name, value in pretrained.weights.items()}
    network, report = kind.from_pretrained(
        None, config=config, state_dict=state, dtype=dtype, attn_implementation=attention, output_loading_info=True
    )
    _check_complete(report)
    return network


def _encoder_class(config: Any) -> Any:
    transformers = quiet_transformers()
    if config.sub_configs or not hasattr(config, "vocab_size"):
        raise ModelError("it is not a model of text alone")
    halves = transformers.MODEL_FOR_TEXT_ENCODING_MAPPING  # has the encoding half of T5 and its like
    return (halves if type(config) in halves else transformers.MODEL_MAPPING)[type(config)]


def _check_complete(report: dict[str, Any]) -> None:
    """Raises if transformers' loading report lacks a weight. BERT's own pooler is never used, so it may be absent."""
    missing = sorted(name for name in report["missing_keys"] if "pooler" not in name)
    if missing:
        raise ModelError(f"its weight {missing[0]} is missing")


def half_weights(network: nn.Module) -> Tensors:
    """A network's weights in half precision. Tied weights come once, under their first name."""
    distinct = {value.data_ptr(): (name, value) for name, value in reversed(network.state_dict().items())}
    return {name: value.half().cpu().numpy() for name, value in distinct.values() if value.is_floating_point()}


def fetch(name: str, notify: Notify) -> tuple[Pretrained, int]:
    """Reads an encoder from a folder, the cache or the hub. Also returns the most pieces that it can take."""
    at_hand = is_at_hand(name)
    config, tokenizer = config_and_tokenizer(name, at_hand)
    network, report = _encoder_class(config).from_pretrained(
        name, config=config, output_loading_info=True, local_files_only=at_hand
    )
    _check_complete(report)
    network = network.float()
    for weight, value in network.named_parameters():
        if weight in report["missing_keys"]:  # it would be random
            value.detach().zero_()
    positions = getattr(config, "max_position_embeddings", 0)
    if positions <= 0:  # it has no table of positions
        positions = 514
    longest = min(tokenizer.model_max_length, positions - 2)  # RoBERTa counts positions from 2
    pooling, dense_weights = read_pooling(name, notify)
    pretrained = Pretrained(
        config=without_code(json.loads(config.to_json_string(use_diff=False))),
        tokenizer=tokenizer.backend_tokenizer.to_str(),
        weights=half_weights(network),
        pooling=pooling,
        dense_weights=dense_weights,
        graph=None,
        smoothing={},
    )
    return pretrained, longest
