"""The model file's writer gives the bytes that the safetensors library does."""

import numpy as np
import safetensors.numpy

from textclf_cli.models import tensor_layout
from textclf_cli.models.tensor_layout import TYPE_NAMES, data_pieces, header_bytes, in_file_order


def test_every_type_and_shape_is_written_as_the_library_writes_it(monkeypatch):
    monkeypatch.setattr(tensor_layout, "PIECE_BYTES", 7)
    table = np.arange(15).reshape(3, 5)
    tensors = {f"scorer/{name}": table.astype(name) for name in sorted(TYPE_NAMES)}
    tensors |= {"transposed": table.T, "empty": table[:0], "big-endian": table.astype(">i4")}
    metadata = {"textclf": '{"labels":["a \\"b\\" \\u00e9"]}'}
    ordered = in_file_order(tensors)
    expected = safetensors.numpy.save({name: np.ascontiguousarray(one) for name, one in tensors.items()}, metadata)
    assert b"".join([header_bytes(ordered, metadata), *data_pieces(ordered)]) == expected
