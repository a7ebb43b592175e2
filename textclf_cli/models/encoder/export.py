"""Exports an encoder's torch network to an ONNX graph, and tests the graph in float32 and in int8."""

import io
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from textclf_cli.core.arrays import Floats
from textclf_cli.core.runtime import Notify
from textclf_cli.errors import ModelError, UsageError
from textclf_cli.models.encoder.graph import IDS, OPSET, VECTOR, Session, checked_graph
from textclf_cli.models.encoder.int8 import linear_layers, smoothing_factors
from textclf_cli.models.encoder.onnx_messages import GraphProto, ModelProto, TensorProto, tensor_info
from textclf_cli.models.encoder.pieces import Pieces, each_text
from textclf_cli.models.encoder.pooler import Pooler
from textclf_cli.models.encoder.pretrained import DENSE_WEIGHTS, WEIGHTS, Pretrained
from textclf_cli.models.encoder.transformers_model import build_transformer
from textclf_cli.models.neural.threads import COMPUTE_LOCK
from textclf_cli.models.tensors import Tensors

# The first text sets the smoothing factors, and all of them test the result. No training text is used for either.
SAMPLES = [
    "The parcel arrived late, and nobody answered my emails. What is the capital of Peru? I loved this film: 10/10!",
    "How do I reset my password?",
    "Shares fell 3% after the bank raised interest rates.",
    "so tired of this rain lol #monday",
    "The patients were given 20 mg a day for six weeks.",
    "TypeError: cannot read property 'length' of undefined",
    "Wir haben das Spiel in der letzten Minute gewonnen.",
    "A dull plot, but the music is wonderful.",
    "thanks",
]
MOST_FLOAT_ERROR = 1e-3  # in any number of a vector
MOST_INT8_ERROR = 0.2  # the distance by which vectors move, as a fraction of their distance from their mean


class _OneText(nn.Module):
    """From the piece ids of a single text, which needs no padding, to its vector."""

    def __init__(self, pretrained: Pretrained, pieces: Pieces) -> None:
        super().__init__()
        self.encoder = build_transformer(pretrained, torch.float32, attention="eager")
        self.pooler = Pooler(pretrained.pooling, pretrained.dense_weights, pieces.prompt_length)
        for module in self.modules():  # as plain attributes, buffers become constants of the graph
            for name, value in list(module.named_buffers(recurse=False)):
                delattr(module, name)
                setattr(module, name, value)

    def forward(self, ids: Tensor) -> Tensor:
        vector: Tensor = self.pooler(self.encoder(input_ids=ids)[0], torch.ones_like(ids).sum(1))
        return vector


def exported(pretrained: Pretrained, max_length: int, notify: Notify) -> Pretrained:
    """The encoder with a graph if one gives torch's vectors, and with smoothing factors if int8 stays near them."""
    pretrained = pretrained._replace(graph=None, smoothing={})
    pieces = Pieces(pretrained.tokenizer, max_length, pretrained.pooling.prompt)
    tokenized = pieces.to_ids([*SAMPLES, " ".join(SAMPLES * (max_length // 50 + 1))])
    *samples, longest = each_text(tokenized)
    weights = pretrained.tensors()
    with COMPUTE_LOCK:
        network = _OneText(pretrained, pieces).eval()
        try:
            serialized = _trace(network, samples[1])
            graph = checked_graph(serialized, weights)
            sources = sorted({source for source, _ in linear_layers(list(graph.node), weights).values()})
            session = Session(graph, weights, outputs=[VECTOR, *sources])
            _check_against(network, session, [samples[-1], longest])
        except (MemoryError, UsageError):
            raise
        except Exception:  # neither the exporter nor ONNX Runtime has one type for what it cannot do
            notify("this encoder cannot be exported to ONNX, so it runs on torch, which is slower on a CPU")
            return pretrained
    smoothing = dict(zip(sources, map(smoothing_factors, session.run(samples[0])[1:]), strict=True))
    exact = _vectors(session, samples)
    del network, session
    return pretrained._replace(graph=serialized, smoothing=_if_accurate(smoothing, graph, weights, samples, exact))


def _trace(network: _OneText, ids: Any) -> bytes:
    """The serialized graph, without the exporter's notes, which name source files."""
    buffer: Any = io.BytesIO()
    example = torch.tensor(ids[None]).long()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (example,),
            buffer,
            dynamo=False,  # the newer exporter needs onnxscript
            export_params=False,
            keep_initializers_as_inputs=True,  # or weights that happen to be equal would become one
            do_constant_folding=False,
            opset_version=OPSET,
            input_names=[IDS],
            output_names=[VECTOR],
            dynamic_axes={IDS: {1: "pieces"}},
        )
    traced = ModelProto.FromString(buffer.getvalue()).graph
    saved_names = {value.name: _saved_name(value.name) for value in traced.input}
    graph = GraphProto(input=[{"name": saved_names[value.name], "type": value.type} for value in traced.input])
    graph.output.add(**tensor_info(VECTOR, TensorProto.FLOAT, network(example).shape))
    for node in traced.node:
        inputs = [saved_names.get(name, name) for name in node.input]
        graph.node.add(
            op_type=node.op_type, domain=node.domain, input=inputs, output=node.output, attribute=node.attribute
        )
    return bytes(graph.SerializeToString())


def _saved_name(parameter: str) -> str:
    """The name that a parameter of `_OneText` has among a Pretrained's tensors."""
    for attribute, prefix in (("encoder.", WEIGHTS), ("pooler.linears.", DENSE_WEIGHTS)):
        if parameter.startswith(attribute):
            return prefix + parameter.removeprefix(attribute)
    return parameter


def _check_against(network: _OneText, session: Session, texts: list[Any]) -> None:
    """Raises unless the graph gives torch's vectors. A trace can freeze a choice that depends on the length."""
    with torch.no_grad():
        expected = np.vstack([network(torch.tensor(ids[None]).long()).numpy() for ids in texts])
    if not np.allclose(_vectors(session, texts), expected, atol=MOST_FLOAT_ERROR):
        raise ModelError("the graph gives other vectors")


def _if_accurate(smoothing: Tensors, graph: Any, weights: Tensors, texts: list[Any], exact: Floats) -> Tensors:
    """The smoothing factors if int8 keeps the texts' vectors near the exact ones, and otherwise none."""
    errors = _vectors(Session(graph, weights, smoothing), texts) - exact
    spread = exact - exact.mean(axis=0)
    return smoothing if np.linalg.norm(errors) <= MOST_INT8_ERROR * np.linalg.norm(spread) else {}


def _vectors(session: Session, texts: list[Any]) -> Floats:
    return np.vstack([session.run(ids)[0] for ids in texts])
