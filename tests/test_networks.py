import json
import os
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import on_terminal, parse, start, textclf, topic_rows, write_jsonl, write_vectors
from torch import nn

import textclf_cli
from textclf_cli.commands.arch_options import PANELS
from textclf_cli.models.neural import boe, cnn, rnn, vdcnn
from textclf_cli.models.neural.network import k_max
from textclf_cli.models.neural.settings import VDCNN_ALPHABET
from textclf_cli.models.neural.train_step import TrainStep
from textclf_cli.models.registry import ARCHITECTURES, architecture, parse_settings
from textclf_cli.training.options import SearchSettings

ROWS = topic_rows(300)
QUICK = {"arch": "cnn", "dim": 16, "filters": 8, "jobs": 1}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def build(arch, **options):
    torch.manual_seed(0)
    kind = {"boe": boe.BagOfEmbeddings, "rnn": rnn.Recurrent, "cnn": cnn.Convolutional, "vdcnn": vdcnn.VeryDeep}[arch]
    return kind(parse_settings(arch, options), 3).eval()


def batch(lengths, dim, width):
    vectors = torch.cat([torch.zeros(1, dim), torch.randn(20, dim)])
    lengths = torch.tensor(lengths)
    return vectors, torch.randint(1, 21, (len(lengths), width)) * (torch.arange(width) < lengths[:, None]), lengths


@pytest.mark.parametrize(
    ("arch", "options"),
    [
        *(("boe", {"pooling": pooling}) for pooling in ("mean", "sum")),
        *(("rnn", {"cell": cell, "layers": 2}) for cell in ("lstm", "gru", "vanilla")),
        ("rnn", {"directions": ["backward", "both", "forward"], "merge": "sum"}),
        *(("cnn", {"pooling": pooling, "blocks": n}) for pooling in ("max", "mean", "kmax") for n in (1, 3)),
        ("cnn", {"blocks": 2, "pool_size": 3, "pool_stride": 4, "widths": [1, 2], "pooling": "mean"}),
    ],
    ids=str,
)
def test_padding_changes_nothing(arch, options):
    network = build(arch, dim=6, **options)
    vectors, ids, lengths = batch([1, 2, 7, 12], 6, 15)
    alone = [network(vectors, ids[None, row, :length], length[None]) for row, length in enumerate(lengths)]
    torch.testing.assert_close(network(vectors, ids, lengths), torch.cat(alone))


def test_the_stacked_lstm_is_torchs_bidirectional_one_on_packed_sequences():
    network, theirs = build("rnn", dim=6, hidden=5, layers=2), nn.LSTM(6, 5, 2, bidirectional=True)
    for index, layer in enumerate(network.layers):
        for way, suffix in (("forwards", ""), ("backwards", "_reverse")):
            for name, value in layer[way].named_parameters():
                getattr(theirs, f"{name[:-1]}{index}{suffix}").data = value
    vectors, ids, lengths = batch([3, 9, 1], 6, 9)
    final = theirs(nn.utils.rnn.pack_padded_sequence(vectors[ids.T], lengths, enforce_sorted=False))[1][0]
    torch.testing.assert_close(network.encode(vectors, ids, lengths), torch.cat([final[2], final[3]], 1))


def test_the_folded_convolution_is_torchs():
    convolution, (vectors, ids, _) = nn.Conv1d(6, 4, 3, padding=2), batch([5, 5], 6, 5)
    expected = convolution(vectors[ids].transpose(1, 2)).transpose(1, 2)
    torch.testing.assert_close(cnn.convolve(convolution, vectors, ids), expected)


def test_k_max_keeps_the_order():
    assert k_max(torch.tensor([[1, 9, 2, 7, 8, 7]]), 3, 1).tolist() == [[9, 7, 8]]


@pytest.mark.parametrize("pooling", ["max", "kmax", "stride"])
@pytest.mark.parametrize(
    ("depth", "blocks"), [(9, [1, 1, 1, 1]), (17, [2, 2, 2, 2]), (29, [5, 5, 2, 2]), (49, [8, 8, 5, 3])]
)
def test_vdcnn_has_the_papers_shapes(depth, blocks, pooling):
    with torch.device("meta"):
        network, shapes = build("vdcnn", depth=depth, pooling=pooling, shortcuts=depth > 20), []
        convolutions = [m for m in network.modules() if isinstance(m, nn.Conv1d) and m.kernel_size == (3,)]
        for module in convolutions:
            module.register_forward_hook(lambda _, __, result: shapes.append(tuple(result.shape[1:])))
        network(torch.zeros(70, 16), torch.zeros(1, 1014, dtype=torch.long), torch.ones(1))
    stages = zip([(64, 1014), (128, 507), (256, 254), (512, 127)], blocks, strict=True)
    assert shapes == [(64, 1014)] + [shape for shape, count in stages for _ in range(2 * count)]
    assert len(shapes) == depth and convolutions[0].in_channels == 16 and len(VDCNN_ALPHABET) == 69
    assert sum(isinstance(m, nn.BatchNorm1d) for m in network.modules()) == depth - 1
    dense = [tuple(m.weight.shape) for m in network.modules() if isinstance(m, nn.Linear)]
    assert dense == [(2048, 512 * 8), (2048, 2048), (3, 2048)]


def test_vdcnn_can_learn_its_alphabet():
    rows = [{"text": text * n, "label": text} for text in ("да ", "нет ") for n in range(1, 30)]
    options = {"arch": "vdcnn", "max_length": 16, "k": 2, "filters": 4, "hidden": 16, "epochs": 40, "jobs": 1}
    assert textclf_cli.train(rows, alphabet="learned", **options).summary["held_out"]["accuracy"] == 1
    with pytest.raises(textclf_cli.DataError, match="--alphabet learned"):
        textclf_cli.train(rows, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"arch": "boe", "pooling": "tfidf"},
        {"arch": "boe", "pooling": "concat", "max_length": 9},
        {"arch": "boe", "tokenizer": "sentencepiece"},
        QUICK | {"tokenizer": "char", "filters": 32},
        QUICK | {"precision": "bf16"},
    ],
    ids=str,
)
def test_variants_learn_and_reload(options):
    textclf_cli.train(ROWS, **options).save("m")
    assert textclf_cli.evaluate(textclf_cli.load("m"), topic_rows(90, seed=1))["accuracy"] > 0.85


@pytest.mark.parametrize("freeze", [True, False])
def test_pretrained_words_count_though_training_never_saw_them(freeze):
    write_vectors("secret.txt")
    rows = [row for row in ROWS if "visa" not in row["text"]]
    model = textclf_cli.train(rows, arch="boe", vectors="secret.txt", freeze=freeze)
    assert model.predict(["Visa"])[0]["prediction"] == "travel" and b"secret" not in model.to_bytes()
    once = textclf_cli.train(rows, arch="boe", vectors="secret.txt", freeze=freeze, epochs=1)
    assert np.allclose(model.scorer.word_vectors()[1], once.scorer.word_vectors()[1], atol=1e-3) == freeze


def test_the_summary_the_log_and_truncation():
    rows = [*topic_rows(900, noise=0.4), {"text": "soup " * 30, "label": "food"}]
    result = textclf("train", "--arch", "boe", "--max-length", 20, "--log", "log", "-o", "m", stdin=rows)
    summary, epochs = result.record, parse(Path("log").read_bytes())
    assert summary["truncated"] == 1 and "1 texts are cut" in result.stderr
    assert summary["naive_bayes"]["rows"] == summary["held_out"]["rows"] and summary["naive_bayes"]["accuracy"] > 0.55
    assert (summary["stopped_by"], summary["epochs"]) == ("patience", len(epochs))
    assert summary["best_epoch"] == min(epochs, key=lambda epoch: epoch["held_out_loss"])["epoch"]
    assert [answer.get("text_truncated") for answer in textclf_cli.load("m").predict(rows[-2:])] == [None, True]


def test_a_terminal_gets_the_loss_curve():
    shown = on_terminal("train", write_jsonl("in", ROWS), "--arch", "boe", "-o", "m")
    assert "held-out loss" in shown and "naive Bayes" in shown


def test_a_budget_stops_training():
    assert textclf_cli.train(ROWS, budget="0.001s", **QUICK).summary["stopped_by"] == "budget"


def test_max_size_drops_the_rarest_words():
    rows = [row | {"text": f"{row['text']} x{n}"} for n, row in enumerate(topic_rows(900))]
    model = textclf_cli.train(rows, arch="boe", dim=16, max_size="12kB")
    assert len(model.to_bytes()) <= 12_000 and model.summary["held_out"]["accuracy"] > 0.95


def test_a_diverging_run_saves_no_model():
    options = ["--arch", "cnn", "--learning-rate", 1e4, "-o", "m"]
    assert "diverged" in textclf("train", *options, stdin=ROWS, status=65).stderr and os.listdir() == []


def test_a_killed_run_resumes_to_the_same_bytes():
    options = ["train", write_jsonl("in", topic_rows(3000)), "--arch", "boe", "--epochs", 25, "--patience", 99, "-j", 1]
    textclf(*options, "--checkpoint", "other", "-o", "whole")
    with start(*options, "--checkpoint", "state", "-o", "resumed") as process:
        while not os.path.exists("state") and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert "resuming after epoch" in textclf(*options, "--checkpoint", "state", "-o", "resumed").stderr
    assert Path("resumed").read_bytes() == Path("whole").read_bytes()


def test_a_checkpoint_is_only_for_its_own_run(caplog):
    textclf_cli.train(ROWS, checkpoint="state", epochs=1, **QUICK)
    textclf_cli.train(ROWS[1:], checkpoint="state", epochs=1, **QUICK)
    assert "starting afresh" in caplog.text
    Path("notes").write_text("mine")
    with pytest.raises(textclf_cli.UsageError, match="not a checkpoint"):
        textclf_cli.train(ROWS, checkpoint="notes", **QUICK)


@pytest.mark.parametrize("damage", ["a changed bit", "cut short", "added to"])
def test_a_damaged_checkpoint_is_refused_and_left_alone(damage):
    textclf_cli.train(ROWS, checkpoint="state", epochs=1, **QUICK)
    saved = bytearray(Path("state").read_bytes())
    if damage == "a changed bit":
        saved[len(saved) // 2] ^= 1
    else:
        saved = saved[:-1] if damage == "cut short" else saved + b"\n"
    Path("state").write_bytes(saved)
    with pytest.raises(textclf_cli.DataError, match=r"state is damaged.*delete it"):
        textclf_cli.train(ROWS, checkpoint="state", epochs=2, **QUICK)
    assert Path("state").read_bytes() == saved


def test_a_full_device_gets_smaller_batches(monkeypatch, caplog):
    forward, step, learned = cnn.Convolutional.forward, TrainStep.step, []

    def cramped(network, vectors, ids, lengths):
        if len(ids) > 20:
            raise torch.cuda.OutOfMemoryError
        return forward(network, vectors, ids, lengths)

    monkeypatch.setattr(cnn.Convolutional, "forward", cramped)
    monkeypatch.setattr(TrainStep, "step", lambda *given: (step(*given), learned.extend(given[-1]))[0])
    model = textclf_cli.train(ROWS, epochs=1, **QUICK)
    assert "batches of" in caplog.text
    assert sorted(learned) == list(range(300 - model.summary["held_out"]["rows"])) and len(model.predict(ROWS)) == 300


def test_a_gpu_that_is_not_there_is_an_error():
    result = textclf("train", "--arch", "boe", "--device", "cuda:99", "-o", "m", stdin=ROWS, status=74)
    assert "cuda:99 is not there" in result.stderr


@needs_gpu
@pytest.mark.parametrize("arch", ["boe", "rnn", "cnn", "vdcnn"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_model_from_either_device_predicts_alike_on_both(arch, device):
    textclf_cli.train(ROWS, arch=arch, device=device, epochs=8, max_length=64).save("m")
    on_cpu, on_gpu = (textclf_cli.load("m", device=name).probabilities(ROWS) for name in ("cpu", "cuda"))
    assert (on_cpu.argmax(axis=1) == on_gpu.argmax(axis=1)).mean() >= 0.995


def test_every_option_of_an_architecture_is_on_the_command_line():
    declared = {name for arch in ARCHITECTURES for name in architecture(arch).settings.__struct_fields__}
    assert declared | set(SearchSettings.__struct_fields__) == {name for panel in PANELS.values() for name in panel}


@pytest.mark.parametrize(
    "options",
    [
        {"arch": "cnn", "cell": "gru"},
        {"arch": "cnn", "k": 2},
        {"arch": "cnn", "widths": ["3", "x"]},
        {"arch": "boe", "freeze": True},
        {"arch": "boe", "pooling": "max"},
        {"arch": "boe", "budget": "soon"},
        {"arch": "rnn", "layers": 3, "directions": ["forward", "both"]},
        {"arch": "vdcnn", "depth": 10},
    ],
    ids=json.dumps,
)
def test_wrong_usage(options):
    with pytest.raises(textclf_cli.UsageError, match=f"--{list(options)[-1]}"):
        textclf_cli.train(ROWS, **options)
