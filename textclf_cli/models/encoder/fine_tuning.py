"""Fine-tunes an encoder together with a head that already fits its vectors."""

from typing import Any, NamedTuple

import torch
from msgspec.structs import replace

from textclf_cli.core.runtime import ignore
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.models.architecture import Job
from textclf_cli.models.encoder.encoder import Encoder
from textclf_cli.models.encoder.head import LinearHead
from textclf_cli.models.encoder.layers import freeze_lower_layers
from textclf_cli.models.encoder.network import EncoderNetwork, TrainableHead, take_table
from textclf_cli.models.encoder.pooler import Pooler
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.encoder.settings import EncoderSettings
from textclf_cli.models.encoder.train_step import EncoderTrainStep
from textclf_cli.models.encoder.transformers_model import build_transformer, half_weights
from textclf_cli.models.neural.device import has_fast_bf16
from textclf_cli.models.neural.loop import Loop
from textclf_cli.models.neural.process_group import ProcessGroup


class FineTuned(NamedTuple):
    pretrained: Pretrained  # with the new weights, and without a graph
    head: LinearHead
    facts: dict[str, Any]  # for the summary
    cut: int  # how many texts were too long


def fine_tune(
    encoder: Encoder,
    settings: EncoderSettings,
    head: TrainableHead,
    job: Job,
    training: LabelledRows,
    watched: LabelledRows,
    group: ProcessGroup,
    warm_up_steps: int,
) -> FineTuned:
    """Trains on the head's device, and keeps the epoch that does best on `watched`.

    `settings` must give the epochs, the batch size and the learning rate. The head learns if it requires gradients.
    """
    pretrained, device = encoder.pretrained, head.weight.device
    if settings.precision == "auto" and has_fast_bf16(device):
        settings = replace(settings, precision="bf16")
    transformer = build_transformer(_without_attention_dropout(pretrained), torch.float32)
    table = take_table(transformer).to(device)
    frozen_layers = freeze_lower_layers(transformer)
    pooler = Pooler(pretrained.pooling, pretrained.dense_weights, encoder.pieces.prompt_length)
    network = EncoderNetwork(transformer, pooler, head, settings.precision).to(device)
    network.warm_up_steps = warm_up_steps
    train_step = EncoderTrainStep(network, table, settings, training, group)
    for layer in frozen_layers:
        layer.eval()  # no dropout
    loop = Loop(train_step, job, training, watched, encoder.pieces.to_ids)
    facts = loop.run(ignore)

    best: Any = train_step.ema
    # The embedding table was taken out and is empty here, so the pretrained one stays.
    learned = {name: value for name, value in half_weights(best.encoder).items() if value.size}
    tuned = pretrained._replace(
        weights=pretrained.weights | learned, dense_weights=half_weights(best.pooler.linears), graph=None, smoothing={}
    )
    cut = int(loop.training_ids.cut.sum() + loop.validation_ids.cut.sum())
    return FineTuned(tuned, best.head.to_numpy(), facts, cut)


def _without_attention_dropout(pretrained: Pretrained) -> Pretrained:
    """With that dropout, a CPU cannot use fused attention, and keeps a matrix of pieces by pieces for every head."""
    zeros = {name: 0.0 for name in ("attention_probs_dropout_prob", "attention_dropout") if name in pretrained.config}
    return pretrained._replace(config=pretrained.config | zeros)
