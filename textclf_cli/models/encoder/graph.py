"""An encoder's network as an ONNX graph: the check that it is only arithmetic, and the session that runs it.

A graph has no weights. Its first input is one text's piece ids, and each other input names a tensor of the model.
"""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import ModelError, quote
from textclf_cli.models.encoder.int8 import linear_layers, with_int8_products
from textclf_cli.models.encoder.onnx_messages import (
    AttributeProto,
    GraphProto,
    ModelProto,
    TensorProto,
    cast_to_float,
    make_node,
    shape_of,
    tensor_info,
)
from textclf_cli.models.tensors import Tensors, checked

IDS, VECTOR = "ids", "vector"
OPSET, IR_VERSION = 17, 8
# No attribute may hold a graph, which rules out loops and branches.
PLAIN_ATTRIBUTES = {
    getattr(AttributeProto, kind) for kind in ("FLOAT", "FLOATS", "INT", "INTS", "STRING", "STRINGS", "TENSOR")
}
OPERATORS = frozenset(
    """Abs Add And Cast Ceil Clip Concat Constant ConstantOfShape Conv Cos CumSum Div Einsum Equal Erf Exp Expand
    Flatten Floor Gather GatherElements GatherND Gemm Greater GreaterOrEqual Identity IsNaN LayerNormalization Less
    LessOrEqual Log MatMul Max Min Mod Mul Neg Not Or Pad Pow Range Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin
    ReduceSum Relu Reshape ScatterND Shape Sigmoid Sign Sin Slice Softmax Softplus Split Sqrt Squeeze Sub Tanh Tile
    Transpose Trilu Unsqueeze Where""".split()  # noqa: SIM905
)
ELEMENT_TYPES = {"float32": TensorProto.FLOAT, "int8": TensorProto.INT8}


def checked_graph(serialized: bytes, weights: Tensors, smoothing: Tensors | None = None) -> Any:
    """Parses a graph. Raises ModelError unless it has only OPERATORS, names no file, and fits these tensors."""
    graph = GraphProto.FromString(serialized)
    if graph.initializer or graph.sparse_initializer:
        raise ModelError("its graph has weights of its own")
    for node in graph.node:
        if node.domain or node.op_type not in OPERATORS or not all(map(_is_plain, node.attribute)):
            raise ModelError(f"its graph has an operator that is not allowed, {quote(node.op_type)}")
    for info in graph.input[1:]:
        if info.name not in weights or list(weights[info.name].shape) != shape_of(info):
            raise ModelError(f"its tensor {quote(info.name)} does not match its graph")
    if smoothing:
        for source, weight in linear_layers(list(graph.node), weights).values():
            checked(smoothing, source, np.float32, weights[weight].shape[1])
    return graph


def _is_plain(attribute: Any) -> bool:
    has_more = attribute.HasField("g") or attribute.HasField("sparse_tensor") or attribute.graphs or attribute.tensors
    names_a_file = attribute.t.external_data or attribute.t.data_location == TensorProto.EXTERNAL
    return attribute.type in PLAIN_ATTRIBUTES and not has_more and not names_a_file


def quiet_onnxruntime() -> Any:
    """Imports ONNX Runtime with its telemetry off, which by default reports to Microsoft. Nothing else imports it."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows, and for a program that imported it before us
    return onnxruntime


class Session:
    """A graph and its weights in ONNX Runtime. It has no threads of its own, so it survives a fork.

    With `smoothing` it computes in int8, and `jobs` threads quantize the weights; see int8.py.
    `outputs` names the values that `run` returns.
    """

    def __init__(
        self,
        graph: Any,
        weights: Tensors,
        smoothing: Tensors | None = None,
        outputs: Sequence[str] = (VECTOR,),
        jobs: int = 1,
    ) -> None:
        used = {info.name: weights[info.name] for info in graph.input[1:]}
        nodes, self.tables = _with_half_tables(list(graph.node), used)
        constants = {name: value for name, value in used.items() if name not in self.tables}
        if smoothing:
            nodes, constants = with_int8_products(nodes, constants, smoothing, jobs)

        onnxruntime = quiet_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every length of text
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        constants = {name: _widened(value) for name, value in constants.items()}
        self._constants = [onnxruntime.OrtValue.ortvalue_from_numpy(value) for value in constants.values()]
        options.add_external_initializers(list(constants), self._constants)
        model = _model(nodes, self.tables, constants, outputs)
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def run(self, ids: NDArray[Any]) -> list[NDArray[np.float32]]:
        """The outputs for one text. It may be called from several threads, and releases the GIL."""
        return list(self._session.run(None, {IDS: ids.astype(np.int64)[None], **self.tables}))


def _widened(value: NDArray[Any]) -> NDArray[Any]:
    return value.astype(np.float32) if value.dtype == np.float16 else value


def _with_half_tables(nodes: list[Any], weights: Tensors) -> tuple[list[Any], Tensors]:
    """Makes the nodes look up embeddings in half precision and widen only those, so that no table is copied.

    Returns the new nodes and the tables.
    """
    computed_with = {name for node in nodes if node.op_type != "Gather" for name in node.input}
    changed, tables = [], {}
    for node in nodes:
        if node.op_type == "Gather" and (table := node.input[0]) in weights and table not in computed_with:
            tables[table] = weights[table]
            half = f"{node.output[0]}/half"
            changed += [make_node("Gather", node.input, [half], node.attribute), cast_to_float(half, node.output[0])]
        else:
            changed.append(node)
    return changed, tables


def _model(nodes: list[Any], tables: Tensors, constants: Tensors, outputs: Sequence[str]) -> bytes:
    """A serialized ONNX model. Its constants are only declared, since the session is handed them in memory."""
    inputs = [tensor_info(IDS, TensorProto.INT64, [1, None])]
    inputs += [tensor_info(name, TensorProto.FLOAT16, table.shape) for name, table in tables.items()]
    declared = [
        TensorProto(
            name=name,
            dims=value.shape,
            data_type=ELEMENT_TYPES[value.dtype.name],
            data_location=TensorProto.EXTERNAL,
            external_data=[{"key": "location", "value": "in-memory"}],
        )
        for name, value in constants.items()
    ]
    results = [tensor_info(name, TensorProto.FLOAT) for name in outputs]
    graph = GraphProto(name="encoder", node=nodes, input=inputs, output=results, initializer=declared)
    return bytes(ModelProto(graph=graph, opset_import=[{"version": OPSET}], ir_version=IR_VERSION).SerializeToString())
