"""A model's record of the texts that it learned from, so that such rows are never taken for new ones.

The record is a bottom-k sketch: the lowest 40-bit hashes of the texts' wordings (see shingles.py). A text is
recognised if its own wording is among them, or that of a passage in it. There is one hash for a whole text, so no
text can be pieced together from them. No number enters them, so they cannot confirm a guess at a PIN.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data import shingles_kernel
from textclf_cli.data.inputs import all_source_hashes
from textclf_cli.data.shingle_store import Hashes, Shingled
from textclf_cli.data.shingles import Wordings, wording_reader
from textclf_cli.data.shingles_kernel import PassageFinder
from textclf_cli.data.templates import recurring_wordings
from textclf_cli.data.text_store import ROWS_AT_ONCE
from textclf_cli.io.fields import Text

MOST_HASHES = 200_000
HASH_BYTES = 5  # a text has hundreds of passages, and with four some would match by chance
MODEL_BYTES_FOR_A_HASH = 50 * HASH_BYTES  # so the sketch takes a fiftieth of --max-size at most
SHIFT = 64 - 8 * HASH_BYTES
HIGHEST = 2 ** (8 * HASH_BYTES) - 1
TEMPLATED = 1  # a hash that stands for no text, and says that the training data was templated
# A sketch is this mark, the ceiling up to which it has every hash, and the hashes in ascending order.
MARK = b"\xff\xff\xff\xffbody"
# Older ones have 32-bit hashes: of wordings after this mark and a ceiling, or of whole texts with neither.
# Those ascend too, so they never spell a mark.
SHORT_MARK = b"\xff\xff\xff\xffword"
SHORT_HIGHEST = 2**32 - 1
MOST_UNMARKED_HASHES = 4096


class Seen(NamedTuple):
    mask: NDArray[np.bool_]  # for each text, whether the model is known to have learned from it
    share: float  # of all the texts that it learned from; an estimate unless `complete`
    complete: bool  # if not, the sketch is a sample, and `mask` has only some of those texts


class Compared(NamedTuple):
    wordings: Wordings
    has_passage: NDArray[np.bool_]  # for each text, whether a part of it is the wording of a training text


class _Sketch(NamedTuple):
    """A sketch of any age, decoded."""

    known: Hashes
    shift: int  # how many low bits of a hash are dropped
    ceiling: int
    present: NDArray[np.uint8]  # as `PassageFinder` takes it

    @property
    def sampled_share(self) -> float:
        return float((self.ceiling + 1) / 2 ** (64 - self.shift))


def wordings_to_remember(hashes: Hashes, texts: Shingled) -> Hashes:
    """What `sketch_of` needs of the training texts: their wordings, but for those that new traffic will have too."""
    recurring, is_templated = recurring_wordings(hashes, texts)
    own = texts.wordings[~np.isin(texts.wordings, recurring)]
    return np.append(own, np.uint64(TEMPLATED)) if is_templated else own


def sketch_of(wordings: Hashes, max_size: int | None) -> bytes:
    """The record of the training texts with these wording hashes."""
    hashes = np.sort(wordings[wordings != 0] >> np.uint64(SHIFT)).astype(np.int64)
    hashes = hashes[np.diff(hashes, prepend=-1) != 0]
    room = MOST_HASHES if max_size is None else min(MOST_HASHES, max_size // MODEL_BYTES_FOR_A_HASH)
    ceiling = HIGHEST if len(hashes) <= room else max(int(hashes[room]) - 1, 0)
    values = np.append(ceiling, hashes[:room]).astype("<u8")
    return MARK + values.view(np.uint8).reshape(-1, 8)[:, :HASH_BYTES].tobytes()


def is_templated(sketch: bytes) -> bool:
    """Whether the training data was largely filled-in templates."""
    return sketch.startswith(MARK) and bool(seen_by_hash(sketch, np.array([TEMPLATED], np.uint64)).mask[0])


def holds_wordings(sketch: bytes) -> bool:
    """If not, the sketch holds the hashes of whole texts."""
    return sketch.startswith((MARK, SHORT_MARK))


def compare_wordings(sketch: bytes, texts: Sequence[Text], passages: bool = True) -> Compared:
    """Reads the wordings of one batch of texts, and looks for `passages` that the sketch has in the same pass."""
    reader, decoded = wording_reader(texts), _decoded(sketch)
    finds = passages and sketch.startswith(MARK)
    finder = PassageFinder(reader, decoded.known, SHIFT, decoded.present) if finds else None
    hashes, cores, sizes, shingles, has_passage = shingles_kernel.wordings(reader, finder)
    return Compared(Wordings(hashes, cores, sizes, shingles), has_passage)


def seen_in_training(sketch: bytes, texts: Sequence[Text], compared: Compared | None = None) -> Seen:
    """Which texts the model with this sketch learned from, give or take wrapping, numbers and punctuation.

    `compared` is what `compare_wordings` gave for these texts, if the caller has that already.
    """
    if not holds_wordings(sketch) or not texts:
        return seen_by_hash(sketch, all_source_hashes(texts))
    parts = (compare_wordings(sketch, texts[at : at + ROWS_AT_ONCE]) for at in range(0, len(texts), ROWS_AT_ONCE))
    found = [(part.wordings.hashes, part.has_passage) for part in ([compared] if compared else parts)]
    hashes, has_passage = map(np.concatenate, zip(*found, strict=True))
    whole, decoded = seen_by_hash(sketch, hashes), _decoded(sketch)
    in_part = has_passage & ~whole.mask
    share = min(whole.share + float(in_part.mean()) / decoded.sampled_share, 1.0)
    return Seen(whole.mask | in_part, share, whole.complete)


def sources_seen(sketch: bytes, sources: Hashes) -> Seen:
    """Which augmented copies were made from a training text. Each has a row as `copied_source` gives, or of zeros."""
    wholes, wordings = sources.T
    return seen_by_hash(sketch, wordings if holds_wordings(sketch) else wholes)


def seen_by_hash(sketch: bytes, hashes: Hashes) -> Seen:
    """`seen_in_training` for whole texts only, given the kind of hashes that the sketch holds."""
    decoded = _decoded(sketch)
    short = hashes >> np.uint64(decoded.shift)
    worded = hashes != 0  # other texts are in no sketch, so they must not crowd the sample
    mask = worded & (len(decoded.known) > 0)
    if mask.any():
        mask &= decoded.known.take(np.searchsorted(decoded.known, short), mode="clip") == short
    sampled = worded & (short <= decoded.ceiling)
    share = float(mask[sampled].mean() * worded.mean()) if sampled.any() else 0.0
    return Seen(mask, share, decoded.sampled_share == 1)


@lru_cache(maxsize=2)  # a model and its fallback or rival are asked about one batch after another
def _decoded(sketch: bytes) -> _Sketch:
    width = HASH_BYTES if sketch.startswith(MARK) else 4
    stored = np.frombuffer(sketch, np.uint8)[len(MARK) if holds_wordings(sketch) else 0 :]
    padded = np.zeros((len(stored) // width, 8), np.uint8)
    padded[:, :width] = stored[: len(padded) * width].reshape(-1, width)
    values = padded.view("<u8")[:, 0].astype(np.uint64)
    if holds_wordings(sketch) and len(values):
        ceiling, known = int(values[0]), values[1:]
    else:
        ceiling, known = _unmarked_ceiling(values), values
    return _Sketch(known, 64 - 8 * width, ceiling, shingles_kernel.bloom_filter(known))


def _unmarked_ceiling(known: Hashes) -> int:
    """Such a sketch does not say whether it was cut short. One that was not reaches almost to the highest hash."""
    highest = int(known.max(initial=0))
    is_whole = 0 < len(known) < MOST_UNMARKED_HASHES and (highest / SHORT_HIGHEST) ** len(known) > 0.001
    return SHORT_HIGHEST if is_whole else highest
