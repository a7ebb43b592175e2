"""Reads the files in which a sentence-transformers model names its pooling, dense layers and prompt.

They name Python classes too. Those are only compared with the few that we implement, and never imported.
"""

import json
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import ModelError, quote
from textclf_cli.models.encoder.pooling import ACTIVATIONS, Dense, Normalize, Pooling
from textclf_cli.models.hub import model_file
from textclf_cli.models.tensors import Tensors

# Older files have a switch for each mode. Several are joined in this order.
MODE_SWITCHES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


def read_pooling(name: str, notify: Notify) -> tuple[Pooling, Tensors]:
    """The pooling of a model or a folder, and the weights of its dense layers in half precision."""
    listing = model_file(name, "modules.json")
    if listing is None:
        return Pooling(), {}
    config: dict[str, Any] = {}
    layers: list[Dense | Normalize] = []
    weights: Tensors = {}
    for module in _parsed(listing):
        kind = module["type"].rpartition(".")[2]
        folder = module["path"]
        if kind == "Pooling":
            config = _config(name, folder)
        elif kind == "Normalize":
            layers.append(Normalize())
        elif kind == "Dense" and (dense := _dense_layer(_config(name, folder))):
            weights |= {f"{len(layers)}.{part}": value for part, value in _dense_weights(name, folder).items()}
            layers.append(dense)
        elif kind not in ("Transformer", "Dropout"):
            notify(f"the encoder's layer {quote(folder)} is of a kind that textclf lacks; it and the rest are left out")
            break
    if layers and layers[-1] == Normalize():  # every text's vector ends with that
        layers.pop()
    described = {"modes": _modes(config), "prompt": _prompt(name), "include_prompt": config.get("include_prompt", True)}
    return msgspec.structs.replace(msgspec.convert(described, Pooling), layers=tuple(layers)), weights


def _parsed(path: str) -> Any:
    return json.loads(Path(path).read_bytes())


def _config(name: str, folder: str) -> Any:
    path = model_file(name, f"{folder}/config.json")
    if path is None:
        raise ModelError(f"{folder}/config.json is missing")
    return _parsed(path)


def _modes(config: dict[str, Any]) -> list[str]:
    named = config.get("pooling_mode") or [mode for switch, mode in MODE_SWITCHES.items() if config.get(switch)]
    if isinstance(named, str):
        return [named]
    return named or ["mean"]


def _prompt(name: str) -> str:
    """The model's prompt for classification, or else its default prompt."""
    path = model_file(name, "config_sentence_transformers.json")
    config = _parsed(path) if path else {}
    prompts = config.get("prompts") or {}
    for purpose in ("classification", "Classification", config.get("default_prompt_name")):
        if prompts.get(purpose):
            return str(prompts[purpose])
    return ""


def _dense_layer(config: dict[str, Any]) -> Dense | None:
    """The layer that this configuration describes, or None unless it is a plain layer on the text's vector."""
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    on_the_text = config.get("module_input_name", "sentence_embedding") == "sentence_embedding"
    if activation in ACTIVATIONS and on_the_text and not config.get("use_residual"):
        return Dense(activation)
    return None


def _dense_weights(name: str, folder: str) -> Tensors:
    if path := model_file(name, f"{folder}/model.safetensors"):
        state = safetensors.torch.load_file(path)
    elif path := model_file(name, f"{folder}/pytorch_model.bin"):
        state = torch.load(path, "cpu", weights_only=True)  # runs no code
    else:
        raise ModelError(f"{folder} has no weights")
    return {part.removeprefix("linear."): value.half().numpy() for part, value in state.items()}
