"""Makes fine-tuning cheaper: an encoder's lower layers are frozen, and its top ones may be dropped."""

from typing import Any

import torch
from torch import nn

from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.encoder.transformers_model import build_transformer, half_weights

FROZEN_SHARE, TOP_SHARE = 1 / 3, 1 / 6  # of the layers


def _layers(transformer: Any) -> nn.ModuleList:
    """The transformer's layers, from the bottom up. Empty if they are not one list, as in ALBERT and XLM."""
    count = getattr(transformer.config, "num_hidden_layers", 0)
    lists = [module for module in transformer.modules() if isinstance(module, nn.ModuleList) and len(module) == count]
    return lists[0] if len(lists) == 1 else nn.ModuleList()


def without_top_layers(pretrained: Pretrained) -> Pretrained | None:
    """The encoder less its top layers, and so without a graph. None if it cannot do without them."""
    transformer = build_transformer(pretrained, torch.float16)
    layers = _layers(transformer)
    count = len(layers)
    kept = count - int(count * TOP_SHARE)
    if kept == count:
        return None
    del layers[kept:]
    count_name = transformer.config.attribute_map.get("num_hidden_layers", "num_hidden_layers")
    config: dict[str, Any] = pretrained.config | {count_name: kept}
    for name in ("layer_types", "attention_window"):  # where these are lists, they have a value for each layer
        if isinstance(config.get(name), list):
            config[name] = config[name][:kept]
    shorter = pretrained._replace(config=config, weights=half_weights(transformer), graph=None, smoothing={})
    try:
        build_transformer(shorter, torch.float16)
    except Exception:  # another setting depends on the number of layers, and each kind has its own error for that
        return None
    return shorter


def freeze_lower_layers(transformer: Any) -> list[nn.Module]:
    """Lets only the upper layers learn, and returns the lower ones. The backward pass then ends above those."""
    layers = _layers(transformer)
    frozen = round(len(layers) * FROZEN_SHARE)
    if frozen:
        transformer.requires_grad_(False)
        layers[frozen:].requires_grad_(True)
    return list(layers[:frozen])
