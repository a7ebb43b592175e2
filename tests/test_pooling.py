"""A sentence-transformers model is read as its own files say. The expected vectors are worked out with numpy."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from helpers import topic_rows, write_encoder

import textclf_cli
from textclf_cli.data.inputs import Inputs
from textclf_cli.models.encoder.torch_runner import TorchRunner

ROWS, TEXTS = topic_rows(30), ["Soup and an oven", "goal", "we flew hotel VISA unheardof"]
POOLED = {
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(0),
    "mean": lambda states: states.mean(0),
    "mean_sqrt_len_tokens": lambda states: states.sum(0) / np.sqrt(len(states)),
    "weightedmean": lambda states: np.average(states, 0, np.arange(1, len(states) + 1)),
}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def folder(plain):
    return Path(shutil.copytree(plain, "sentences"))


def describe(folder, *modules):
    """Each module is its class and its configuration."""
    listing = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
    for number, (kind, config) in enumerate(modules, 1):
        listing.append({"path": f"{number}_{kind}", "type": f"sentence_transformers.models.{kind}"})
        (folder / f"{number}_{kind}").mkdir()
        (folder / f"{number}_{kind}/config.json").write_text(json.dumps(config))
    (folder / "modules.json").write_text(json.dumps(listing))


def add_prompts(folder, **config):
    (folder / "config_sentence_transformers.json").write_text(json.dumps(config))


def states_of(folder, texts):
    network = transformers.AutoModel.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return [network(torch.tensor([tokenizer(text).input_ids]))[0][0].detach().numpy() for text in texts]


def saved_model(folder, freeze=True, **options):
    textclf_cli.train(ROWS, arch="encoder", encoder=folder, freeze=freeze, precision="fp32", jobs=1, **options).save(
        "m"
    )
    return textclf_cli.load("m")


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def assert_vectors(model, expected):
    np.testing.assert_allclose(model.scorer.embed(Inputs(TEXTS)), unit(np.array(expected)), atol=2e-3)


@pytest.mark.parametrize(
    ("config", "modes"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, ["cls"]),
        ({"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}, ["max", "mean"]),
        ({"pooling_mode": "lasttoken"}, ["lasttoken"]),
        ({"pooling_mode": list(POOLED)}, list(POOLED)),
    ],
    ids=str,
)
def test_its_own_pooling(folder, config, modes):
    describe(folder, ("Pooling", config), ("Normalize", {}))
    model = saved_model(folder)
    expected = [np.concatenate([POOLED[mode](states) for mode in modes]) for states in states_of(folder, TEXTS)]
    assert_vectors(model, expected)
    encoder = model.scorer.encoder
    assert encoder.runner.arithmetic == "onnx-float32"
    on_torch = TorchRunner(encoder.pretrained, encoder.pieces, "fp32", torch.device("cpu"))
    on_torch.network.pads_on_cpu = True  # as on a GPU
    np.testing.assert_allclose(on_torch.embed(encoder.pieces.to_ids(TEXTS)), unit(np.array(expected)), atol=2e-3)


def test_its_dense_layers_are_followed_and_fine_tuned(folder):
    linear, tanh = ({"activation_function": f"torch.nn.modules.{name}"} for name in ("Identity", "Tanh"))
    describe(folder, ("Pooling", {"pooling_mode": "mean"}), ("Dense", tanh), ("Normalize", {}), ("Dense", linear))
    random = np.random.default_rng(0)
    first, bias, second = (random.normal(0, 0.2, shape).astype(np.float32) for shape in [(16, 32), 16, (8, 16)])
    weights = {"linear.weight": torch.tensor(first), "linear.bias": torch.tensor(bias)}
    safetensors.torch.save_file(weights, folder / "2_Dense/model.safetensors")
    torch.save({"linear.weight": torch.tensor(second)}, folder / "4_Dense/pytorch_model.bin")
    expected = [second @ unit(np.tanh(first @ states.mean(0) + bias)) for states in states_of(folder, TEXTS)]
    assert_vectors(saved_model(folder), expected)
    tuned = saved_model(folder, freeze=False, epochs=1, learning_rate=0.02).scorer.tensors()["dense/2.weight"]
    assert 0.002 < abs(tuned - second).max() < 0.1


@pytest.mark.parametrize("include_prompt", [True, False])
def test_its_prompt_is_read_but_is_not_the_text(folder, include_prompt):
    describe(folder, ("Pooling", {"pooling_mode": "mean", "include_prompt": include_prompt}))
    add_prompts(folder, prompts={"query": "some new ", "passage": "their "}, default_prompt_name="query")
    model, skipped = saved_model(folder), 0 if include_prompt else 3  # the opening mark and two words
    prompted = states_of(folder, [f"some new {text}" for text in TEXTS])
    assert_vectors(model, [states[skipped:].mean(0) for states in prompted])
    assert [answer["abstained"] for answer in model.predict(["", "Привет"])] == ["empty", "unknown"]
    (explained,) = textclf_cli.explanations(model, ["the soup"], items=0)
    assert [item["text"] for item in explained["explanation"]] == ["soup", "the"]
    with pytest.raises(textclf_cli.UsageError, match="--max-length"):
        saved_model(folder, max_length=4)


def test_a_prompt_for_classification_comes_first(folder):
    describe(folder, ("Pooling", {}))
    add_prompts(folder, prompts={"query": "some ", "classification": "about "}, default_prompt_name="query")
    prompted = states_of(folder, [f"about {text}" for text in TEXTS])
    assert_vectors(saved_model(folder), [states.mean(0) for states in prompted])


def test_a_layer_of_another_kind_is_named_and_left_out(folder, caplog):
    describe(folder, ("Pooling", {"pooling_mode": "cls"}), ("Dense", {"activation_function": "mine.Activation"}))
    assert_vectors(saved_model(folder), [states[0] for states in states_of(folder, TEXTS)])
    assert "2_Dense" in caplog.text
