import dataclasses
import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from helpers import textclf, topic_rows, write_encoder

import textclf_cli
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.models import file
from textclf_cli.models.encoder import learner, train_step
from textclf_cli.models.encoder.encoder import frozen_encoder
from textclf_cli.models.encoder.head import LinearHead
from textclf_cli.models.encoder.network import EncoderNetwork
from textclf_cli.models.encoder.scorer import encoder_scorer
from textclf_cli.models.encoder.settings import EncoderSettings

ROWS, TEXTS = topic_rows(90), ["Soup and an oven", "goal", "we flew hotel VISA unheardof"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def frozen(folder):
    return textclf_cli.train(ROWS, arch="encoder", encoder=folder, freeze=True, precision="fp32", max_length=20)


@pytest.mark.parametrize("kind", ["bert", "roberta", "mpnet", "t5"])
def test_a_saved_encoder_gives_the_vectors_that_transformers_does(kind):
    folder = write_encoder(Path(kind), kind)
    textclf_cli.train(ROWS, arch="encoder", encoder=folder, freeze=True, precision="fp32").save("m")
    network, tokenizer = (
        transformers.AutoModel.from_pretrained(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )
    network = network.encoder if kind == "t5" else network
    states = [network(torch.tensor([tokenizer(text).input_ids]))[0][0].mean(0).detach().numpy() for text in TEXTS]
    model = textclf_cli.load("m")
    assert model.scorer.encoder.runner.arithmetic == "onnx-float32" or torch.cuda.is_available()
    found = model.scorer.embed(Inputs(TEXTS))
    np.testing.assert_allclose(found, states / np.linalg.norm(states, axis=1, keepdims=True), atol=2e-3)


def test_the_file_works_alone_and_offline(folder, tmp_path):
    own = shutil.copytree(folder, tmp_path / "private-folder")
    options = ["--arch", "encoder", "--encoder", own]
    summary = textclf("train", *options, "-o", "m", stdin=ROWS).record
    shutil.rmtree(own)
    result = textclf("predict", "-m", "m", stdin=ROWS, env={"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "none")})
    assert result.column("prediction") == result.column("label") and result.stderr == ""
    assert (summary["frozen"], summary["epochs"]) == (False, 2) and b"private-folder" not in Path("m").read_bytes()
    assert summary["held_out"]["rows"] == len(ROWS)
    with pytest.raises(textclf_cli.UsageError, match="--encoder"):
        textclf_cli.train(ROWS, like=textclf_cli.load("m"))


def test_very_few_rows_freeze_it_and_reach_words_that_training_never_saw(folder):
    rows = [
        {"text": text, "label": label} for text, label in [("soup", "A"), ("oven", "A"), ("goal", "B"), ("coach", "B")]
    ]
    model = textclf_cli.train(rows, arch="encoder", encoder=folder)
    assert model.summary["frozen"] and [a["prediction"] for a in model.predict(["bread", "stadium"])] == ["A", "B"]


def test_a_fine_tuned_t5_keeps_its_embeddings_once():
    folder = write_encoder(Path("t5"), "t5")
    frozen, tuned = (
        textclf_cli.train(ROWS, arch="encoder", encoder=folder, **options).scorer.tensors()
        for options in ({"freeze": True}, {"freeze": False, "epochs": 1})
    )
    assert tuned.keys() == frozen.keys()
    assert [name for name in tuned if "shared" in name or "embed_tokens" in name] == ["encoder/shared.weight"]


def test_micro_batches_are_small_and_learn_what_whole_batches_do(folder, monkeypatch):
    own = shutil.copytree(folder, "no-dropout")
    config = json.loads(Path(own, "config.json").read_text())
    Path(own, "config.json").write_text(
        json.dumps(config | {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0})
    )
    rows = [row | {"text": row["text"] + " the" * (30 + index)} for index, row in enumerate(ROWS)]
    options = {"arch": "encoder", "encoder": own, "epochs": 2, "precision": "fp32", "jobs": 1}
    monkeypatch.setattr(learner, "LEAST_SOURCES", 50)
    forward, shapes = EncoderNetwork.forward, set()

    def watched(network, vectors, ids, lengths):
        if network.training:
            shapes.add(tuple(ids.shape))
        return forward(network, vectors, ids, lengths)

    monkeypatch.setattr(EncoderNetwork, "forward", watched)
    in_parts = textclf_cli.train(rows, learning_rate=0.01, **options).scorer
    assert {length for _, length in shapes} <= {48, 56, 64, 80, 96, 112, 128}
    assert max(texts * length for texts, length in shapes) <= 1024
    monkeypatch.setitem(train_step.PIECES_AT_ONCE, "cpu", 10**9)
    whole = textclf_cli.train(rows, learning_rate=0.01, **options).scorer
    assert max(texts for texts, _ in shapes) > 20
    np.testing.assert_allclose(in_parts.embed(Inputs(TEXTS)), whole.embed(Inputs(TEXTS)), atol=1e-3)


def test_calibrate_and_embed(frozen):
    frozen.save("m")
    assert textclf("calibrate", "-m", "m", "-o", "c", stdin=topic_rows(60, seed=2)).record["rows"] == 60
    (vector,) = textclf("vectors", "embed", "-m", "c", stdin=ROWS[:1]).column("vector")
    assert len(vector) == 32 and np.linalg.norm(vector) == pytest.approx(1, abs=1e-3)


def test_in_bfloat16_a_result_does_not_depend_on_its_batch(folder):
    model = textclf_cli.train(ROWS, arch="encoder", encoder=folder, freeze=True, precision="bf16", device="cpu")
    texts = TEXTS + [row["text"] for row in ROWS]
    alone = np.vstack([model.probabilities([text]) for text in texts])
    np.testing.assert_allclose(model.probabilities(texts), alone, atol=1e-5)


def test_it_abstains_on_a_script_that_it_cannot_read(frozen):
    frozen.save("m")
    texts = ["Привет, где моя карта? Жду 1 неделю", "soup", "soup, где моя карта"]
    model = textclf_cli.load("m")
    foreign, known, mixed = model.predict(texts)
    assert foreign["abstained"] == "unknown" and mixed["confidence"] < known["confidence"]
    (explained,) = textclf_cli.explanations(model, texts[2:], items=0)
    total = explained["base"] + sum(item["weight"] for item in explained["explanation"])
    assert total == pytest.approx(explained["margin"], abs=1e-3)


def test_odd_texts(frozen):
    short, long, half, mark, listed = frozen.predict(["soup", "soup " * 19, "soup \ud83d", "[SEP]", ["soup"]])
    assert long["text_truncated"] and short == half == listed and "text_truncated" not in short
    assert mark["prediction"] is not None  # read as letters, not as the encoder's own mark


@pytest.mark.parametrize(
    "change",
    [
        {"num_hidden_layers": 10**9},
        {"hidden_size": 2**20},
        {"vocab_size": 3},
        {"model_type": "clip"},
        {"model_type": 1},
    ],
    ids=json.dumps,
)
def test_a_configuration_that_does_not_fit_the_weights_is_refused(frozen, change):
    with pytest.raises(textclf_cli.ModelError):
        load_with_config(frozen, change)


def test_a_configuration_cannot_name_code(frozen):
    named = {"auto_map": {"AutoModel": "mine.Model"}, "attn_implementation": "mine/x", "_attn_implementation": "mine/x"}
    assert load_with_config(frozen, named).predict(TEXTS) == frozen.predict(TEXTS)


def load_with_config(model, change):
    model.save("m")
    header, tensors, _ = file.read("m")
    config = json.dumps(json.loads(tensors["scorer/config"].tobytes()) | change).encode()
    del tensors["scorer/graph"]  # so that torch runs it, which is what reads the configuration
    Path("m").write_bytes(file.encode(header, tensors | {"scorer/config": np.frombuffer(config, np.uint8)}))
    return textclf_cli.load("m")


@pytest.mark.parametrize(
    "options", [{"freeze": True, "epochs": 2}, {"tokenizer": "char"}, {"max_size": 20_000}], ids=str
)
def test_wrong_usage(folder, options):
    with pytest.raises(textclf_cli.UsageError, match=list(options)[-1].replace("_", "-")):
        textclf_cli.train(ROWS, arch="encoder", encoder=folder, **options)


def test_a_folder_without_a_model_is_named():
    Path("empty").mkdir()
    with pytest.raises(textclf_cli.ModelError, match="--encoder"):
        textclf_cli.train(ROWS, arch="encoder", encoder="empty")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_either_device_predicts_alike(folder):
    textclf_cli.train(topic_rows(600), arch="encoder", encoder=folder, device="cuda").save("m")
    on_cpu, on_gpu = (textclf_cli.load("m", device=name).probabilities(ROWS) for name in ("cpu", "cuda"))
    np.testing.assert_allclose(on_cpu, on_gpu, atol=0.03)


def test_the_identity_of_a_frozen_encoder_follows_what_decides_its_vectors(folder, frozen):
    def identity(name, **options):
        settings = EncoderSettings(**{"precision": "fp32", "max_length": 20} | options)
        return frozen_encoder(str(name), Runtime(device="cpu"), settings).identity

    frozen.save("m")
    same = {identity(shutil.copytree(folder, "moved")), textclf_cli.load("m", device="cpu").scorer.encoder.identity}
    assert same == {identity(folder)}
    weights = safetensors.torch.load_file("moved/model.safetensors")
    weights["embeddings.word_embeddings.weight"][9, 0] += 1
    safetensors.torch.save_file(weights, "moved/model.safetensors", {"format": "pt"})
    assert len(same | {identity("moved"), identity(folder, max_length=8), identity(folder, precision="bf16")}) == 4


def test_a_head_of_label_names_makes_a_model_that_saves(folder, frozen):
    encoder = frozen_encoder(str(folder), Runtime())
    names = encoder.embed(frozen.labels)
    assert encoder.embed([]).shape == (0, 32)
    with mock.patch.object(learner, "encoder_scorer", side_effect=encoder_scorer) as spy:
        textclf_cli.train(ROWS[:30], arch="encoder", encoder=folder, freeze=True)
    data = spy.call_args.args[2]
    scorer = encoder_scorer(encoder, LinearHead.of(names), data)
    np.testing.assert_allclose(scorer.scores(Inputs(TEXTS)).values, encoder.embed(TEXTS) @ names.T, atol=1e-6)
    dataclasses.replace(frozen.with_header(settings=scorer.settings()), scorer=scorer).save("m")
    assert [answer["prediction"] for answer in textclf_cli.load("m").predict(TEXTS)] == ["food", "sport", "travel"]
    with pytest.raises(ValueError, match="labels by width"):
        encoder_scorer(encoder, LinearHead.of(names[:2]), data)


def test_a_head_and_its_margins_on_paper():
    head = LinearHead.of([[1, 0], [2, 4]], bias=[1, -1], centre=[1, 1], spread=2)
    vectors = np.array([[3, 5], [3, 5]], np.float32)  # standardised to (1, 2)
    assert head.scores(vectors).tolist() == [[2, 9], [2, 9]]
    directions, intercepts = head.margin_planes(chosen=np.array([1, 1]), other=np.array([0, -1]))
    assert ((vectors * directions).sum(axis=1) + intercepts).tolist() == [7, 9]


@pytest.mark.parametrize("precision", ["auto", "bf16"])
def test_an_encoder_alone_is_explained_by_gradients_that_add_up(folder, precision):
    joined = textclf_cli.train(ROWS, arch="encoder", encoder=folder, freeze=True, precision=precision, device="cpu")
    model = dataclasses.replace(joined, scorer=joined.scorer.encoder_scorer)
    for each in textclf_cli.explanations(model, TEXTS, items=0):
        total = each["base"] + sum(item["weight"] for item in each["explanation"])
        assert each["method"] == "integrated_gradients" and total == pytest.approx(each["margin"], abs=1e-3)
