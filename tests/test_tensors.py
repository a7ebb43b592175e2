"""The checks on a saved tensor."""

import numpy as np
import pytest

from textclf_cli.errors import ModelError
from textclf_cli.models.tensors import checked

EVERY_HALF = np.arange(1 << 16, dtype=np.uint16).view(np.float16)


def test_every_finite_float16_is_accepted():
    finite = EVERY_HALF[np.isfinite(EVERY_HALF)]
    assert checked({"weights": finite}, "weights", np.float16, None) is finite


def test_an_empty_float16_tensor_is_accepted():
    assert checked({"weights": np.zeros((0, 3), np.float16)}, "weights", np.float16, None, 3).shape == (0, 3)


def test_every_infinite_or_nan_float16_is_refused_among_numbers_of_both_signs():
    for value in EVERY_HALF[~np.isfinite(EVERY_HALF)]:
        with pytest.raises(ModelError, match="does not match its header"):
            checked({"weights": np.array([-65504, value, 65504], np.float16)}, "weights", np.float16, 3)
