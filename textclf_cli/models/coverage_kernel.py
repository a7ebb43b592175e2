# mypy: disable-error-code="attr-defined,has-type,no-any-return,union-attr,untyped-decorator,valid-type"
"""The arithmetic of coverage.py, for each text."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.libc.stdint import int32_t
from cython.cimports.textclf_cli.models.coverage_kernel import Rules, Verdict


def weigh(
    features: cython.const[int32_t][::1],
    words: cython.const[cython.float][::1],
    known_words: cython.const[cython.float][::1],
    coverage: Any,
) -> tuple[Any, Any]:
    """The two parts of each text's Verdict (see the .pxd file)."""
    trust, known_features = np.empty(words.shape[0], np.float32), np.empty(words.shape[0], np.int32)
    trust_view: cython.float[::1] = trust
    known_view: int32_t[::1] = known_features
    rules: Rules = rules_of(coverage)
    text: Py_ssize_t
    for text in range(words.shape[0]):
        verdict: Verdict = weigh_text(rules, features[text], words[text], known_words[text])
        trust_view[text], known_view[text] = verdict.trust, verdict.known
    return trust, known_features


def rules_of(coverage: Any) -> Rules:
    return Rules(coverage.symbols == "always", coverage.symbols == "alone", coverage.unknown_weight)


def weigh_text(rules: Rules, features: int32_t, words: cython.float, known_words: cython.float) -> Verdict:
    known: cython.float = known_words
    unknown: cython.float = rules.unknown_weight * (words - known)
    if features and (rules.symbols_always or (rules.symbols_alone and not words)):
        known += 1  # the known numbers and punctuation weigh as one word
    return Verdict(smoothstep(known / (known + unknown)) if words else 1, features * (known > 0))


@cython.cfunc
@cython.inline
@cython.nogil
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
