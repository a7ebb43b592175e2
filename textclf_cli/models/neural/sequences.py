"""Texts as token ids on a device, and padded batches of them."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textclf_cli.core.arrays import Rows
from textclf_cli.core.csr import offsets
from textclf_cli.core.runtime import DEFAULT_MEMORY
from textclf_cli.core.spill import SpillArray
from textclf_cli.io.fields import Text
from textclf_cli.models.architecture import Scores
from textclf_cli.models.coverage import WordCounts
from textclf_cli.models.neural.network import length_mask
from textclf_cli.models.neural.token_ids import PADDING, ToIds, TokenIds, in_chunks


class Sequences:
    """The token ids of many texts, in CSR form on a device. On a CPU, ids that outgrow `memory` spill to disk.

    The lengths are on the host too, so that batching never waits for the device.
    """

    def __init__(self, chunks: Iterable[TokenIds], device: torch.device, memory: int = DEFAULT_MEMORY) -> None:
        self.spill = SpillArray(np.int32, memory // 8)
        rest = []
        for chunk in chunks:
            self.spill.append(chunk.ids)
            rest.append(chunk._replace(ids=np.zeros(0, np.int32)))
        self.spill.append(np.array([PADDING]))  # `batch` pads with this last id
        self.ids = torch.from_numpy(self.spill.finish().values).to(device)

        self.lengths = np.concatenate([chunk.lengths for chunk in rest])
        self.tokens = np.concatenate([chunk.tokens for chunk in rest])
        self.known = np.concatenate([chunk.known for chunk in rest])
        self.cut = np.concatenate([chunk.cut for chunk in rest])
        counts = [chunk.word_counts or WordCounts(chunk.known, chunk.known) for chunk in rest]
        self.word_counts = WordCounts(
            words=np.concatenate([count.words for count in counts]),
            known=np.concatenate([count.known for count in counts]),
        )
        self.starts = offsets(self.lengths)[:-1]
        self._starts_and_lengths = torch.from_numpy(np.stack([self.starts, self.lengths])).to(device)

    @classmethod
    def of(
        cls, texts: Sequence[Text], to_ids: ToIds, device: torch.device, memory: int = DEFAULT_MEMORY
    ) -> "Sequences":
        """Tokenizes texts a chunk at a time."""
        return cls(map(to_ids, in_chunks(texts)), device, memory)

    def scored(self, values: NDArray[np.float32]) -> Scores:
        """A network's outputs for these texts, together with what is known of their tokens."""
        return Scores(values, self.tokens.astype(np.int32), self.known.astype(np.int32), self.cut)

    def batch(self, rows: Rows, least_length: int) -> tuple[Tensor, Tensor]:
        """The padded ids of some texts, and their lengths. An empty text counts as one position of padding."""
        self.spill.release()
        starts, lengths = self._starts_and_lengths[:, torch.from_numpy(rows).to(self.ids.device)]
        width = max(int(self.lengths[rows].max()), least_length)
        places = starts[:, None] + torch.arange(width, device=self.ids.device)
        places = places.where(length_mask(lengths, width), -1)
        return self.ids[places].long(), lengths.clamp(min=1)

    def by_length(self, batch_tokens: int, least_length: int, padded: bool = True) -> list[Rows]:
        """Batches of texts of like length, for prediction. Unless `padded`, a batch's texts are of one length."""
        order = np.argsort(-self.lengths, kind="stable")
        batches = []
        start = 0
        while start < len(order):
            longest = self.lengths[order[start]]
            size = max(batch_tokens // max(longest, least_length), 1)
            rows = order[start : start + size]
            if not padded:
                rows = rows[self.lengths[rows] == longest]
            batches.append(rows)
            start += len(rows)
        return batches


def distinct_tokens(ids: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct ids in a batch, PADDING first, and the batch as indexes into those."""
    distinct, inverse = torch.unique(torch.cat([ids.new_zeros(1), ids.flatten()]), return_inverse=True)
    return distinct, inverse[1:].view_as(ids)
