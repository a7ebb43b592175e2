# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""The arithmetic of coverage.py, for each text."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, bint
from cython.cimports.libc.stdint import int32_t


def weigh(
    features: cython.const[int32_t][::1],
    words: cython.const[cython.float][::1],
    known_words: cython.const[cython.float][::1],
    symbols: str,
    unknown_weight: cython.float,
) -> tuple[Any, Any]:
    """The trust in each text, and its number of known features, or 0 if those are not knowledge."""
    trust, known_features = np.empty(words.shape[0], np.float32), np.empty(words.shape[0], np.int32)
    trust_view: cython.float[::1] = trust
    known_view: int32_t[::1] = known_features
    symbols_always: bint = symbols == "always"
    symbols_alone: bint = symbols == "alone"
    text: Py_ssize_t
    for text in range(words.shape[0]):
        known: cython.float = known_words[text]
        unknown: cython.float = unknown_weight * (words[text] - known)
        if features[text] and (symbols_always or (symbols_alone and not words[text])):
            known += 1  # the known numbers and punctuation weigh as one word
        trust_view[text] = smoothstep(known / (known + unknown)) if words[text] else 1
        known_view[text] = features[text] * (known > 0)
    return trust, known_features


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def smoothstep(fraction: cython.float) -> cython.float:
    """Flat at both ends: a few unknown words cost next to nothing, and a few known ones earn next to nothing."""
    return fraction * fraction * (3 - 2 * fraction)


def shrink(scores: cython.float[:, ::1], trust: cython.const[cython.float][::1]) -> None:
    """Multiplies each text's scores by the trust in it, in place."""
    text: Py_ssize_t
    label: Py_ssize_t
    for text in range(scores.shape[0]):
        if trust[text] == 1:
            continue
        for label in range(scores.shape[1]):
            scores[text, label] *= trust[text]
