"""Dynamic int8 quantization of a graph's linear layers, with SmoothQuant's scaling (Xiao et al. 2023).

A layer's input is quantized as it arrives, with one scale. A transformer has a few channels that are many times
larger than the rest, so those are first divided by a smoothing factor, and their weights multiplied by it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.threads import ordered_map
from textclf_cli.models.encoder.onnx_messages import cast_to_float, make_node
from textclf_cli.models.tensors import Tensors

# AVX2 adds two products of a uint8 and a weight in an int16, which saturates unless weights stay within this.
# Every CPU gets the same limit, so that they all compute the same sums.
LARGEST_WEIGHT = 64
SMOOTHING_POWER = 0.35


def smoothing_factors(activations: NDArray[np.float32]) -> NDArray[np.float32]:
    """A factor for each channel (the last axis) of a layer's input: more than 1 where it peaks above the median."""
    peaks = np.abs(activations).reshape(-1, activations.shape[-1]).max(axis=0)
    excess = np.maximum(peaks / max(np.median(peaks), 1e-6), 1)
    return np.asarray(excess**SMOOTHING_POWER, np.float32)


def linear_layers(nodes: list[Any], weights: Tensors) -> dict[str, tuple[str, str]]:
    """The names of each linear layer's input and weight, by that of its output.

    torch exports one as a product with a transposed weight.
    """
    transposed = {
        node.output[0]: node.input[0]
        for node in nodes
        if node.op_type == "Transpose" and node.input[0] in weights and weights[node.input[0]].ndim == 2
    }
    return {
        node.output[0]: (node.input[0], transposed[node.input[1]])
        for node in nodes
        if node.op_type == "MatMul" and node.input[1] in transposed
    }


def with_int8_products(nodes: list[Any], weights: Tensors, smoothing: Tensors, jobs: int) -> tuple[list[Any], Tensors]:
    """The nodes and constants of the graph in int8. `smoothing` has the factors for each linear layer's input."""
    layers = linear_layers(nodes, weights)
    changed, constants = [], dict(weights)
    quantized = ordered_map(lambda layer: _quantized(weights[layer[1]], smoothing[layer[0]]), layers.values(), jobs)
    for output, (integers, scales) in zip(layers, quantized, strict=True):
        constants[f"{output}/weight"], constants[f"{output}/scales"] = integers, scales
    for node in nodes:
        output = node.output[0]
        if output not in layers:
            changed.append(node)
            continue
        source, _ = layers[output]
        if f"{source}/shrink" not in constants:  # attention's query, key and value have one input
            constants[f"{source}/shrink"] = 1 / smoothing[source]
            changed += _quantizing(source)
        changed += _multiplying(source, output)

    read = {name for node in changed for name in node.input}
    changed = [node for node in changed if node.op_type != "Transpose" or node.output[0] in read]
    read = {name for node in changed for name in node.input}
    return changed, {name: value for name, value in constants.items() if name in read}


def _quantized(weight: NDArray[Any], factors: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """A weight (outputs by inputs) as integers (inputs by outputs), and a scale for each output."""
    smoothed = weight * factors
    scales = np.maximum(np.abs(smoothed).max(axis=1), 1e-12) / np.float32(LARGEST_WEIGHT)
    smoothed /= scales[:, None]
    return np.ascontiguousarray(np.rint(smoothed, out=smoothed).astype(np.int8).T), scales


def _quantizing(source: str) -> list[Any]:
    results = [f"{source}/{part}" for part in ("integers", "scale", "zero")]
    return [
        make_node("Mul", [source, f"{source}/shrink"], [f"{source}/smooth"]),
        make_node("DynamicQuantizeLinear", [f"{source}/smooth"], results),
    ]


def _multiplying(source: str, output: str) -> list[Any]:
    """The integer product, scaled back to floats. ONNX Runtime fuses these nodes into one."""
    factors = [f"{source}/integers", f"{output}/weight", f"{source}/zero"]
    return [
        make_node("MatMulInteger", factors, [f"{output}/sums"]),
        cast_to_float(f"{output}/sums", f"{output}/floats"),
        make_node("Mul", [f"{source}/scale", f"{output}/scales"], [f"{output}/both_scales"]),
        make_node("Mul", [f"{output}/floats", f"{output}/both_scales"], [output]),
    ]
