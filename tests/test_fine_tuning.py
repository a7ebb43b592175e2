from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import transformers
from helpers import topic_rows, write_encoder

import textclf_cli
from textclf_cli.core.runtime import Runtime, ignore
from textclf_cli.models.encoder import learner, train_step
from textclf_cli.models.encoder.encoder import Encoder
from textclf_cli.models.encoder.layers import freeze_lower_layers, without_top_layers
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.encoder.train_step import EncoderTrainStep
from textclf_cli.models.encoder.transformers_model import build_transformer, fetch

TEXT = "soup and a goal at the hotel"


@pytest.mark.parametrize("kind", ["bert", "mpnet", "t5"])
def test_without_its_top_layer_an_encoder_gives_the_vectors_of_the_layer_below(kind):
    folder = write_encoder(Path(kind), kind, layers=6)
    network = transformers.AutoModel.from_pretrained(folder)
    network = network.encoder if kind == "t5" else network
    ids = transformers.AutoTokenizer.from_pretrained(folder)(TEXT, return_tensors="pt").input_ids
    states = network(ids, output_hidden_states=True).hidden_states[5]
    expected = (network.final_layer_norm(states) if kind == "t5" else states)[0].mean(0).detach().numpy()

    shorter = without_top_layers(fetch(str(folder), ignore)[0])
    (found,) = Encoder(shorter, EncoderSettings(precision="fp32"), Runtime(device="cpu")).embed([TEXT])
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=2e-3)
    assert without_top_layers(shorter) is None  # five layers have none to spare


def test_an_encoder_whose_layers_are_spread_over_several_lists_learns_whole():
    pretrained, _ = fetch(str(write_encoder(Path("xlm"), "xlm", layers=6)), ignore)
    transformer = build_transformer(pretrained, torch.float32)
    assert without_top_layers(pretrained) is None and freeze_lower_layers(transformer) == []
    assert all(value.requires_grad for value in transformer.parameters())


def test_the_top_stays_if_the_configuration_cannot_do_without_it():
    folder = write_encoder(Path("albert"), "albert", layers=6)
    config = transformers.AutoConfig.from_pretrained(folder, num_hidden_groups=6)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    assert without_top_layers(fetch(str(folder), ignore)[0]) is None


@pytest.mark.parametrize(("gain", "layers"), [(100, 5), (0, 6)])
def test_the_lower_layers_stay_as_they_were_and_the_top_goes_unless_it_helps(gain, layers, monkeypatch):
    monkeypatch.setattr(learner, "TOP_LAYERS_GAIN", gain)
    monkeypatch.setattr(learner, "LEAST_SOURCES", 100)
    folder, rows = write_encoder(Path("six"), layers=6), topic_rows(150)
    textclf_cli.train(rows, arch="encoder", encoder=folder, epochs=1, jobs=1).save("m")
    model = textclf_cli.load("m")
    before, after = fetch(str(folder), ignore)[0].weights, model.scorer.encoder.pretrained.weights
    changed = {name.split(".")[2] for name in after if not np.array_equal(after[name], before[name])}
    assert changed == {str(number) for number in range(2, layers)}
    assert any(".layer.5." in name for name in after) == (layers == 6)
    assert textclf_cli.evaluate(model, topic_rows(60, seed=3))["accuracy"] == 1


def test_a_rows_chance_follows_its_loss_and_its_weight_makes_up_for_it():
    step = mock.Mock(chances=torch.tensor([1, 0.5, 0.25, 1]), table=torch.zeros(1), least_chance=0.15)
    step.next_chances = step.chances.clone()
    losses, weights = torch.tensor([0.11, 0.001, 3]), torch.tensor([1.0, 2, 1])
    total = EncoderTrainStep.total_loss(step, losses, weights, np.array([0, 2, 1]), slice(None))
    assert float(total) == pytest.approx(0.11 + 0.001 * 2 / 0.25 + 3 / 0.5)
    assert step.next_chances.tolist() == pytest.approx([0.5, 1, 0.15, 1])


def test_later_epochs_skip_easy_rows_and_a_resumed_run_skips_the_same(monkeypatch):
    monkeypatch.setattr(train_step, "LEAST_ROWS_AN_EPOCH", 30)
    options = {
        "arch": "encoder",
        "encoder": write_encoder(Path("one")),
        "freeze": False,
        "precision": "fp32",
        "jobs": 1,
    }
    rows, dev = topic_rows(200), topic_rows(30, seed=5)
    with mock.patch.object(EncoderTrainStep, "step", autospec=True, side_effect=EncoderTrainStep.step) as spy:
        textclf_cli.train(rows, dev=dev, epochs=2, checkpoint="unbroken", **options)
        unbroken = [call.args[3].tolist() for call in spy.call_args_list]
        spy.reset_mock()
        for epochs in (1, 2):
            textclf_cli.train(rows, dev=dev, epochs=epochs, checkpoint="resumed", **options)
    assert [call.args[3].tolist() for call in spy.call_args_list] == unbroken
    assert 200 < sum(map(len, unbroken)) < 300
