"""The named arrays that a model file holds, and their check on loading."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import ModelError, quote

Tensors = dict[str, NDArray[Any]]


def checked(tensors: Tensors, name: str, dtype: type[np.generic], *shape: int | None) -> NDArray[Any]:
    """A saved tensor, if it has this type and shape (None for any length) and is finite."""
    tensor = tensors.get(name)
    if (
        tensor is None
        or tensor.dtype != dtype
        or tensor.ndim != len(shape)
        or any(wanted not in (None, length) for wanted, length in zip(shape, tensor.shape, strict=True))
        or (tensor.dtype.kind == "f" and not np.isfinite(tensor).all())
    ):
        raise ModelError(f"its tensor {quote(name)} does not match its header")
    return tensor
