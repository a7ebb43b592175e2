"""The 32-bit hash keys by which a model knows words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from textclf_cli.text.scanner_kernel import Scanner
from textclf_cli.text.tokenizer import Tokenizer
from textclf_cli.text.tokens_kernel import token_keys

Keys = NDArray[np.uint32]


def word_keys(tokenizer: Tokenizer, words: Sequence[str]) -> Keys:
    """The key of each word taken as one token, or 0 if it is empty or `<unk>`."""
    settings = tokenizer.settings
    sizes, keys = token_keys(Scanner([[word] for word in words], settings.keep_case, version=settings.version))
    result = np.zeros(len(words), np.uint32)
    result[sizes == 1] = keys[np.cumsum(sizes)[sizes == 1] - 1]
    return result
