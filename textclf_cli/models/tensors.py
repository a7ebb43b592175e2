"""The named arrays that a model file holds, and their check on loading."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.errors import ModelError, quote

Tensors = dict[str, NDArray[Any]]

# The bits of float16's infinities. As integers, finite numbers of the same sign are below them, and NaNs above.
HALF_INFINITY = 0x7C00
HALF_MINUS_INFINITY = 0xFC00


def checked(tensors: Tensors, name: str, dtype: type[np.generic], *shape: int | None) -> NDArray[Any]:
    """A saved tensor, if it has this type and shape (None for any length) and is finite."""
    tensor = tensors.get(name)
    if (
        tensor is None
        or tensor.dtype != dtype
        or tensor.ndim != len(shape)
        or any(wanted not in (None, length) for wanted, length in zip(shape, tensor.shape, strict=True))
        or (tensor.dtype.kind == "f" and not _is_finite(tensor))
    ):
        raise ModelError(f"its tensor {quote(name)} does not match its header")
    return tensor


def _is_finite(tensor: NDArray[Any]) -> bool:
    """Tests float16 by its bits, since NumPy converts such numbers one at a time and an encoder has many millions."""
    if tensor.dtype == np.float16:
        largest_positive = tensor.view(np.int16).max(initial=0)
        largest_negative = tensor.view(np.uint16).max(initial=0)
        return bool(largest_positive < HALF_INFINITY and largest_negative < HALF_MINUS_INFINITY)
    return bool(np.isfinite(tensor).all())
