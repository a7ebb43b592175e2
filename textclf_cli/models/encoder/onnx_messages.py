"""ONNX's protocol buffer classes, without the rest of the onnx package, which takes as long to import as torch."""

from collections.abc import Sequence
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any


def _generated_module() -> Any:
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    if spec is None or spec.loader is None:
        raise ImportError("the onnx package has no onnx_ml_pb2")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_messages = _generated_module()
AttributeProto = _messages.AttributeProto
GraphProto = _messages.GraphProto
ModelProto = _messages.ModelProto
NodeProto = _messages.NodeProto
TensorProto = _messages.TensorProto


def make_node(operator: str, inputs: Sequence[str], outputs: Sequence[str], attributes: Sequence[Any] = ()) -> Any:
    return NodeProto(op_type=operator, input=inputs, output=outputs, attribute=attributes)


def cast_to_float(source: str, output: str) -> Any:
    target = AttributeProto(name="to", type=AttributeProto.INT, i=TensorProto.FLOAT)
    return make_node("Cast", [source], [output], [target])


def tensor_info(name: str, element_type: int, shape: Sequence[int | None] | None = None) -> dict[str, Any]:
    """The fields that declare a graph's input or output. None stands for any length, or any shape."""
    dimensions = None if shape is None else {"dim": [{"dim_value": length} for length in shape]}
    return {"name": name, "type": {"tensor_type": {"elem_type": element_type, "shape": dimensions}}}


def shape_of(info: Any) -> list[int]:
    return [dimension.dim_value for dimension in info.type.tensor_type.shape.dim]
