"""The exported encoder: it agrees with torch, needs no torch, and its graph can only compute."""

import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest
import torch
from helpers import topic_rows, write_encoder
from onnx import TensorProto, helper

import textclf_cli
from textclf_cli.core.runtime import Runtime
from textclf_cli.models import file
from textclf_cli.models.encoder import export
from textclf_cli.models.encoder.encoder import frozen_encoder
from textclf_cli.models.encoder.graph import Session
from textclf_cli.models.encoder.torch_runner import TorchRunner

ROWS = topic_rows(60)
TEXTS = [row["text"] for row in ROWS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def trained(folder):
    return textclf_cli.train(ROWS, arch="encoder", encoder=folder, freeze=True, device="cpu")


def test_int8_stays_near_torch_and_no_text_depends_on_another(folder):
    encoder = frozen_encoder(str(folder), Runtime(jobs=2, device="cpu"))
    assert encoder.runner.arithmetic == "onnx-int8"
    on_torch = TorchRunner(encoder.pretrained, encoder.pieces, "fp32", torch.device("cpu"))
    together = encoder.embed(TEXTS)
    np.testing.assert_allclose(together, on_torch.embed(encoder.pieces.to_ids(TEXTS)), atol=2e-3)
    np.testing.assert_array_equal(together, np.vstack([encoder.embed([text]) for text in TEXTS]))


def test_the_largest_products_do_not_saturate():
    """64 inputs of 1 times weights of 1 are 64. With weights of 127, AVX2 would give about half of that."""
    nodes = [
        helper.make_node("Cast", ["ids"], ["x"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["w"], ["turned"]),
        helper.make_node("MatMul", ["x", "turned"], ["vector"]),
    ]
    weight = helper.make_tensor_value_info("w", TensorProto.FLOAT, [16, 64])
    graph = onnx.GraphProto(node=nodes, input=[{"name": "ids"}, weight])
    session = Session(graph, {"w": np.ones((16, 64), np.float16)}, smoothing={"x": np.ones(64, np.float32)})
    np.testing.assert_allclose(session.run(np.ones(64))[0], 64, rtol=1e-5)


def test_predicting_and_a_second_load_need_no_torch_and_send_no_telemetry(folder, trained):
    trained.save("m")
    script = """
import os, sys
import textclf_cli
from textclf_cli.core.runtime import Runtime
from textclf_cli.models.encoder.encoder import frozen_encoder

def before_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"

os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.addaudithook(before_import)
assert textclf_cli.load("m", device="cpu").predict(["soup"])[0]["prediction"] == "food"
assert frozen_encoder(sys.argv[1], Runtime(device="cpu")).embed(["soup"]).shape == (1, 32)
assert {"torch", "transformers", "onnx", "onnxruntime"} & set(sys.modules) == {"onnxruntime"}
"""
    subprocess.run([sys.executable, "-c", script, folder], check=True)
    assert b".py" not in trained.scorer.encoder.pretrained.graph


def test_what_cannot_be_exported_runs_on_torch_and_what_int8_spoils_in_float32(folder, monkeypatch):
    notices = []
    with mock.patch("torch.onnx.export", side_effect=RuntimeError):
        encoder = frozen_encoder(str(shutil.copytree(folder, "a")), Runtime(device="cpu", notify=notices.append))
    assert encoder.runner.arithmetic.startswith("torch-cpu") and "cannot be exported" in notices[0]
    monkeypatch.setattr(export, "MOST_INT8_ERROR", 0)
    assert frozen_encoder("a", Runtime(device="cpu")).runner.arithmetic == "onnx-float32"


def test_a_damaged_export_is_made_again(folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    expected = frozen_encoder(str(folder), Runtime()).embed(TEXTS[:2])
    (entry,) = Path("cache").rglob("*.export")
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-9] + b"\x7f" * 9)
    np.testing.assert_array_equal(frozen_encoder(str(folder), Runtime()).embed(TEXTS[:2]), expected)
    assert entry.read_bytes() == whole


IN_A_FILE = TensorProto(data_location=TensorProto.EXTERNAL, external_data=[{"key": "location", "value": "m"}])
NOT_ALLOWED = {
    "custom": helper.make_node("Gelu", ["ids"], ["x"], domain="com.microsoft"),
    "unknown": helper.make_node("PyOp", ["ids"], ["x"]),
    "random": helper.make_node("RandomUniform", [], ["x"], shape=[1]),
    "loop": helper.make_node("Loop", [], ["x"], body=onnx.GraphProto()),
    "file": helper.make_node("Constant", [], ["x"], value=IN_A_FILE),
}


@pytest.mark.parametrize("kind", NOT_ALLOWED)
def test_a_graph_that_does_more_than_arithmetic_is_refused(trained, kind):
    trained.save("m")
    header, tensors, _ = file.read("m")
    graph = onnx.GraphProto.FromString(tensors["scorer/graph"].tobytes())
    graph.node.append(NOT_ALLOWED[kind])
    changed = {"scorer/graph": np.frombuffer(graph.SerializeToString(), np.uint8)}
    Path("m").write_bytes(file.encode(header, tensors | changed))
    with pytest.raises(textclf_cli.ModelError, match="not allowed"):
        textclf_cli.load("m", device="cpu")
