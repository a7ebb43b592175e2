"""What an imported model remembers of fastText's options."""

from typing import Annotated, Literal

import msgspec

Loss = Literal["softmax", "hs", "ova", "ns"]

LONGEST_NGRAM = 100  # of words or of characters; the work for each one grows with this
MOST_BUCKETS = 1 << 28

_Length = Annotated[int, msgspec.Meta(ge=0, le=LONGEST_NGRAM)]


class FastTextSettings(msgspec.Struct, frozen=True):
    """The arguments of fastText's training that prediction depends on, as the model's header stores them."""

    loss: Loss
    dim: Annotated[int, msgspec.Meta(ge=1)]
    word_ngrams: _Length
    minn: _Length
    maxn: _Length
    buckets: Annotated[int, msgspec.Meta(ge=0, le=MOST_BUCKETS)]  # n-grams are hashed into so many
    pruned: bool  # only some buckets have a row
    quantised: bool  # fastText's file was; only shown
