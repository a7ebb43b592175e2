"""Texts as token ids on a device, and batches of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textclf_cli.models.architecture import Rows
from textclf_cli.models.neural.network import FIRST_WORD, PADDING, UNKNOWN, within
from textclf_cli.records.fields import Text
from textclf_cli.text.design import Keys
from textclf_cli.text.features_kernel import token_keys
from textclf_cli.text.tokenizer import Tokenizer


class Tokenized(NamedTuple):
    tokens: NDArray[np.int64]  # of each text, before the cut
    lengths: NDArray[np.int64]
    keys: Keys  # end to end

    @classmethod
    def of(cls, tokenizer: Tokenizer, texts: Sequence[Text], max_length: int) -> "Tokenized":
        tokens, keys = token_keys(tokenizer.scanner(texts))
        if tokens.max(initial=0) > max_length:
            keys = keys[np.arange(len(keys)) - np.repeat(np.cumsum(tokens) - tokens, tokens) < max_length]
        return cls(tokens, np.minimum(tokens, max_length), keys)


def ids_of(keys: Keys, known: Keys) -> NDArray[np.int32]:
    """`known` is ascending. Searching for each distinct key once, in order, is several times faster."""
    distinct, inverse = np.unique(keys, return_inverse=True)
    places = np.minimum(np.searchsorted(known, distinct), len(known) - 1)
    return np.where(known[places] == distinct, places + FIRST_WORD, UNKNOWN).astype(np.int32)[inverse]


class Sequences:
    """The ids stay on the device. The lengths are on the host too, so that batching never waits for it."""

    def __init__(self, tokenized: Tokenized, known: Keys, device: torch.device) -> None:
        ids, ends = ids_of(tokenized.keys, known), np.cumsum(tokenized.lengths)
        seen = np.concatenate([[0], np.cumsum(ids != UNKNOWN)])
        self.known = (seen[ends] - seen[ends - tokenized.lengths]).astype(np.int32)
        self.tokens, self.lengths = tokenized.tokens.astype(np.int32), tokenized.lengths
        self.ids = torch.from_numpy(np.append(ids, np.int32(PADDING))).to(device)
        self.places = torch.from_numpy(np.stack([ends - self.lengths, self.lengths])).to(device)

    def batch(self, rows: Rows, least_length: int) -> tuple[Tensor, Tensor]:
        """Padded ids, and lengths. An empty text counts as one position of padding."""
        starts, lengths = self.places[:, torch.from_numpy(rows).to(self.ids.device)]
        width = max(int(self.lengths[rows].max()), least_length)
        places = starts[:, None] + torch.arange(width, device=self.ids.device)
        return self.ids[places.where(within(lengths, width), -1)].long(), lengths.clamp(min=1)

    def by_length(self, batch_tokens: int, least_length: int) -> list[Rows]:
        """Batches for prediction, with next to no padding."""
        order = np.argsort(-self.lengths, kind="stable")
        batches, at = [], 0
        while at < len(order):
            size = max(batch_tokens // max(self.lengths[order[at]], least_length), 1)
            batches.append(order[at : at + size])
            at += size
        return batches


def distinct_tokens(ids: Tensor) -> tuple[Tensor, Tensor]:
    """The ids in a batch, PADDING first, and the batch as indexes into those."""
    distinct, inverse = torch.unique(torch.cat([ids.new_zeros(1), ids.flatten()]), return_inverse=True)
    return distinct, inverse[1:].view_as(ids)
