"""Everything that torch computes, run on a pretend CUDA device and compared with the CPU."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import small_variant, tagged_rows, topic_rows
from pretend_cuda import on_cuda, pretend_cuda

import textclf_cli
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.explanation.filters import FilterAnalysis
from textclf_cli.models.model import load_model
from textclf_cli.models.neural import rnn, sequences
from textclf_cli.models.registry import parse_settings

pytestmark = pytest.mark.filterwarnings("ignore:PyTorch was compiled without cuDNN")

ROWS = topic_rows(90)
TEXTS = ["soup and an oven", "goal", "we had a hotel and a visa unheardof"]
NETWORK = {"epochs": 1, "batch_size": 32}
VARIANTS = {
    "boe": NETWORK,
    "rnn": NETWORK | {"layers": 2},
    "cnn": NETWORK,
    "vdcnn": NETWORK | {"max_length": 16},
    "rbf": {},
    "encoder": NETWORK | {"freeze": False, "patience": 9, "max_length": 16},
}


def options_for(name):
    return small_variant(name, Path.cwd()) | VARIANTS[name]


def load(device):
    return load_model("m", Runtime(jobs=1, device=device))


def results(model):
    """The probabilities, the vectors, and the weight of each word."""
    (explained,) = textclf_cli.explanations(model, TEXTS[:1], items=0)
    weights = [item["weight"] for item in sorted(explained["explanation"], key=lambda item: item["text"])]
    return model.probabilities(TEXTS), model.scorer.embed(Inputs(TEXTS)), weights


@pytest.mark.parametrize("name", VARIANTS)
def test_a_model_trained_on_cuda_gives_the_same_on_either_device(name):
    options = options_for(name) | ({"precision": "fp32"} if name == "encoder" else {})  # a CPU may choose bfloat16
    with pretend_cuda() as device:
        model = textclf_cli.train(ROWS, device="cuda", **options)
        model.save("m")
        assert model.summary["device"] == "cuda:0" and device.operations > 0
    with pretend_cuda() as device:
        found = results(load("cuda"))
        assert device.operations > 0
    for on_gpu, on_cpu in zip(found, results(load("cpu")), strict=True):
        np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-3)


@pytest.mark.parametrize("name", [name for name, options in VARIANTS.items() if "epochs" in options])
def test_a_checkpoint_resumes_on_cuda_to_the_same_model(name, caplog):
    options = options_for(name) | {"device": "cuda", "checkpoint": "state", "patience": 9}
    with pretend_cuda():
        textclf_cli.train(ROWS, **options)
        resumed = textclf_cli.train(ROWS, **options | {"epochs": 2}).to_bytes()
        assert "resuming after epoch 1" in caplog.text
        assert resumed == textclf_cli.train(ROWS, **options | {"epochs": 2, "checkpoint": "other"}).to_bytes()


@pytest.mark.parametrize("freeze", [True, False])
def test_an_encoder_learns_several_labels_from_few_texts_on_cuda(freeze):
    options = small_variant("encoder", Path.cwd())
    with pretend_cuda():
        model = textclf_cli.train(tagged_rows(90), device="cuda", freeze=freeze, **options)
        assert (
            model.summary["frozen"] == freeze and "food" in model.predict(["the soup and some bread"])[0]["prediction"]
        )


def test_the_filters_of_a_cnn_are_the_same_on_either_device():
    def analysis(device):
        model = load(device)
        return FilterAnalysis(model).analyse(Inputs(TEXTS), [None] * len(TEXTS), 0.75, 1)

    textclf_cli.train(ROWS, **options_for("cnn") | {"filters": 2}).save("m")
    with pretend_cuda():
        on_gpu = analysis("cuda")
    assert on_gpu == analysis("cpu") and any(found["ngrams"] for found in on_gpu["filters"])


def test_recurrent_cells_stay_in_float32_under_cudas_autocast():
    network, types = rnn.Recurrent(parse_settings("rnn", {"dim": 4, "hidden": 4}), 2), set()
    for module in network.modules():
        if isinstance(module, torch.nn.LSTM):
            module.register_forward_pre_hook(lambda *_: types.add(torch.is_autocast_enabled("cpu")))
    with pretend_cuda(), torch.autocast("cuda", torch.bfloat16):
        scores = network(torch.randn(3, 4), torch.tensor([[1, 2]]), torch.tensor([2]))
    assert types == {False} and scores.dtype == torch.bfloat16


@pytest.mark.parametrize("module", [sequences, rnn], ids=lambda module: module.__name__)
def test_a_planted_slip_is_caught(module, monkeypatch):
    """The module's `torch.arange` forgets its device. On a CPU nothing would show."""

    class Forgetful:
        def __getattr__(self, name):
            return getattr(torch, name)

        def arange(self, *limits, device):
            return torch.arange(*limits)

    monkeypatch.setattr(module, "torch", Forgetful())
    textclf_cli.train(ROWS, device="cpu", **options_for("rnn"))
    with pretend_cuda(), pytest.raises(RuntimeError, match="same device"):
        textclf_cli.train(ROWS, device="cuda", **options_for("rnn"))


def test_the_pretend_device_follows_cudas_rules():
    with pretend_cuda():
        here = torch.ones(2)
        there = here.to("cuda")
        assert on_cuda(there * torch.tensor(2)) and on_cuda(there[torch.tensor([0])]) and not on_cuda(here)
        assert there.cpu().numpy().tolist() == [1, 1] and torch.zeros(1, device=there.device).is_cuda
        with pytest.raises(TypeError, match="numpy"):
            there.numpy()
        for mixes in (lambda: there + here, lambda: torch.cat([here, there]), lambda: here[there.long()]):
            with pytest.raises(RuntimeError, match="same device"):
                mixes()
