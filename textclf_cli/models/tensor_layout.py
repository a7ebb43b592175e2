"""Lays tensors out as a safetensors file, a piece at a time.

The library's writer gives the same bytes, but first copies all the weights twice.
"""

import json
from collections.abc import Iterator

import numpy as np

from textclf_cli.models.tensors import Tensors

PIECE_BYTES = 1 << 22
# The format's name for each type, in the order of the file. The widest go first, so that every tensor is aligned.
TYPE_NAMES = {
    "uint64": "U64",
    "int64": "I64",
    "float64": "F64",
    "float32": "F32",
    "uint32": "U32",
    "int32": "I32",
    "float16": "F16",
    "uint16": "U16",
    "int16": "I16",
    "int8": "I8",
    "uint8": "U8",
    "bool": "BOOL",
}


def in_file_order(tensors: Tensors) -> Tensors:
    """The tensors as the other two functions take them: contiguous, little-endian, and sorted by type and name."""
    types = list(TYPE_NAMES)
    names = sorted(tensors, key=lambda name: (types.index(tensors[name].dtype.name), name))
    return {name: np.ascontiguousarray(tensors[name], tensors[name].dtype.newbyteorder("<")) for name in names}


def header_bytes(tensors: Tensors, metadata: dict[str, str]) -> bytes:
    """The start of the file: the length of its JSON header, and that header, padded to a multiple of 8 bytes."""
    entries: dict[str, object] = {"__metadata__": metadata}
    end = 0
    for name, tensor in tensors.items():
        start, end = end, end + tensor.nbytes
        entries[name] = {"dtype": TYPE_NAMES[tensor.dtype.name], "shape": tensor.shape, "data_offsets": [start, end]}
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little") + header


def data_pieces(tensors: Tensors) -> Iterator[memoryview]:
    """The rest of the file, as views of the tensors."""
    for tensor in tensors.values():
        data = tensor.reshape(-1).view(np.uint8).data
        for start in range(0, len(data), PIECE_BYTES):
            yield data[start : start + PIECE_BYTES]
