"""The tokenizer of models imported from fastText, which splits at ASCII white space and NUL and nowhere else.

Their scorer splits by the same rule in its own kernel. This class tells `explain`, `drift` and `tokenize` about it.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from textclf_cli.io.fields import Text
from textclf_cli.text.scanner_kernel import Scanner
from textclf_cli.text.tokenizer import Tokenizer

TOKEN = re.compile("[^ \t\n\r\v\f\0]+")


class WhitespaceTokenizer(Tokenizer):
    def prepare(self, texts: Sequence[Text]) -> Sequence[Text]:
        # The scanner would split a token at U+FFFF, its own separator.
        return [TOKEN.findall(text.replace("\uffff", "\ufffd")) if isinstance(text, str) else text for text in texts]

    def all_spans(self, texts: Sequence[Text]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        each = [token_spans(text) if isinstance(text, str) else Scanner([text]).spans()[1] for text in texts]
        return np.array(list(map(len, each)), np.int64), np.concatenate([np.zeros((0, 2), np.int64), *each])


def token_spans(text: str) -> NDArray[np.int64]:
    return np.array([token.span() for token in TOKEN.finditer(text)], np.int64).reshape(-1, 2)
