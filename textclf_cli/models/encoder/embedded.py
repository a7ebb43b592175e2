"""The vectors of training rows, and the linear probe that fits them."""

import re
from typing import NamedTuple

import numpy as np
import torch

from textclf_cli.core.arrays import Rows
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.models.architecture import Job
from textclf_cli.models.encoder.encoder import Encoder
from textclf_cli.models.encoder.network import TrainableHead
from textclf_cli.models.encoder.probe import fit_head

ROWS_A_PROGRESS_REPORT = 1024


class Embedded(NamedTuple):
    """What an encoder made of some rows and of the labels' names. The vectors are on the device."""

    encoder: Encoder
    rows: Rows
    vectors: torch.Tensor
    name_vectors: torch.Tensor
    cut: int  # how many of the texts were too long
    fine_tuned: bool = False

    @classmethod
    def of(cls, encoder: Encoder, job: Job, rows: Rows, device: torch.device) -> "Embedded":
        vectors = torch.empty(len(rows), encoder.width)
        cut = 0
        for start in range(0, len(rows), ROWS_A_PROGRESS_REPORT):
            chunk = slice(start, start + ROWS_A_PROGRESS_REPORT)
            pieces = encoder.pieces.to_ids(job.data.inputs.take(rows[chunk]).texts)
            vectors[chunk] = torch.from_numpy(encoder.embed_pieces(pieces))
            cut += int(pieces.cut.sum())
            job.runtime.advance(f"Encoding {len(rows):,} texts", len(pieces.cut) / len(rows))
        names_as_words = [re.sub(r"[_/-]+", " ", str(label)) for label in job.data.label_names]
        name_vectors = torch.from_numpy(encoder.embed(names_as_words))
        return cls(encoder, rows, vectors.to(device), name_vectors.to(device), cut)

    def take(self, some: Rows | slice) -> "Embedded":
        return self._replace(rows=self.rows[some], vectors=self.vectors[some])

    def probe(self, data: LabelledRows) -> TrainableHead:
        """Fits a head to the vectors. `data` is what the row numbers refer to."""
        rows, device = self.rows, self.vectors.device
        weights = (data.weights[rows] * data.copy_weights[rows] * data.unique_fraction).astype(np.float32)
        return fit_head(
            self.vectors,
            truth=torch.from_numpy(data.targets(rows)).to(device),
            weights=torch.from_numpy(weights).to(device),
            name_vectors=self.name_vectors,
            multi_label=data.task.multi_label,
            fine_tuned=self.fine_tuned,
        )
