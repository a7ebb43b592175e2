"""The Runner that computes an encoder with torch and transformers, on a CPU or a GPU."""

import torch
from torch import nn

from textclf_cli.core.arrays import Floats
from textclf_cli.errors import ModelError
from textclf_cli.models.encoder.network import EncoderNetwork, take_table
from textclf_cli.models.encoder.pieces import Pieces
from textclf_cli.models.encoder.pooler import Pooler
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.encoder.transformers_model import build_transformer
from textclf_cli.models.neural.device import device_errors, has_fast_bf16
from textclf_cli.models.neural.gradients import token_weights
from textclf_cli.models.neural.inference import run_batches
from textclf_cli.models.neural.sequences import Sequences
from textclf_cli.models.neural.token_ids import TokenIds

MOST_GRADIENT_STEPS = 16  # each is a pass through the encoder and back


class TorchRunner:
    @device_errors()
    def __init__(self, pretrained: Pretrained, pieces: Pieces, precision: str, device: torch.device) -> None:
        dtype = _dtype(precision, device)
        self.device = device
        self.arithmetic = f"torch-{device.type}-{str(dtype).removeprefix('torch.')}"
        transformer = build_transformer(pretrained, dtype)
        self.table = take_table(transformer).to(device)
        if pieces.highest_id() >= len(self.table):
            raise ModelError("its tokenizer has more pieces than it has embeddings")
        pooler = Pooler(pretrained.pooling, pretrained.dense_weights, pieces.prompt_length)
        self.network = EncoderNetwork(transformer, pooler, head=nn.Identity()).requires_grad_(False).eval().to(device)
        longest_text = pieces.to_ids(["a " * pieces.max_length])  # a trial run, which fails now if at all
        self.width: int = self.embed(longest_text).shape[1]

    @device_errors()
    def embed(self, pieces: TokenIds) -> Floats:
        return run_batches(self.network.encode, self.network, self.table, Sequences([pieces], self.device))

    @device_errors()
    def attribute(self, pieces: TokenIds, directions: Floats) -> tuple[Floats, Floats]:
        """By integrated gradients."""
        sequences = Sequences([pieces], self.device)
        found = token_weights(self.network, self.table, sequences, directions, MOST_GRADIENT_STEPS)
        return found.margins, found.weights


def _dtype(precision: str, device: torch.device) -> torch.dtype:
    if precision == "bf16":
        return torch.bfloat16
    # A GPU pads its batches, so there bfloat16 would let a row's neighbours show in its result.
    if precision == "auto" and device.type == "cpu" and has_fast_bf16(device):
        return torch.bfloat16
    return torch.float32
