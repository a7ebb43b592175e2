"""Unicode's NFC for strings of any length."""

from unicodedata import combining, is_normalized, normalize

import numpy as np

SHORT = 200


def composed(text: str) -> str:
    """The text in NFC.

    `normalize` orders combining marks by insertion sort, which takes minutes over a megabyte of them,
    so those of a long text are sorted first.
    """
    if len(text) > SHORT and not is_normalized("NFC", text):
        text = "".join(normalize("NFD", text[at : at + SHORT]) for at in range(0, len(text), SHORT))
        classes = np.fromiter(map(combining, text), np.uint8, len(text))
        order = np.lexsort((classes, np.cumsum(classes == 0)))
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        text = codes[order].tobytes().decode("utf-32-le", "surrogatepass")
    return normalize("NFC", text)
