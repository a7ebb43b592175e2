"""From a training set to a trained network: its tokens, the loop, and the saved form."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace

from textclf_cli.core.arrays import Rows
from textclf_cli.data.training_set import HeldOut
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Job
from textclf_cli.models.coverage import Coverage
from textclf_cli.models.neural.architectures import BuildNetwork
from textclf_cli.models.neural.device import choose_device, seeded
from textclf_cli.models.neural.embeddings import initial_embeddings
from textclf_cli.models.neural.loop import Loop, labelled_rows
from textclf_cli.models.neural.network import FIRST_WORD, PADDING, Network
from textclf_cli.models.neural.process_group import ProcessGroup, joined_process_group
from textclf_cli.models.neural.scorer import NetworkScorer, half_table, weight_bytes
from textclf_cli.models.neural.sequences import by_keys
from textclf_cli.models.neural.settings import NetworkSettings
from textclf_cli.models.neural.train_step import EmbeddingTrainStep
from textclf_cli.text.vector_files import read_vectors
from textclf_cli.text.vocabulary import encode_vocabulary

TABLES = 7  # the copies of the embeddings that training holds at its peak


class NetworkLearner:
    cross_validates = False
    may_shift = shares_work = True
    fits_at_once = 1

    def __init__(self, job: Job, settings: NetworkSettings, build: BuildNetwork) -> None:
        self.build = build
        self.job, self.task, self.device = job, job.data.task, choose_device(job.runtime)
        self.pretrained = None
        if settings.vectors:
            job.runtime.progress("Reading vectors", None)
            self.pretrained = read_vectors(settings.vectors, settings.vector_limit).for_tokenizer(self.task.tokenizer)
            settings = replace(settings, dim=self.pretrained[1].values.shape[1])
        self.settings = settings
        cut = int((job.data.lengths > settings.max_length).sum())
        self.facts: dict[str, Any] = {"device": str(self.device), "truncated": cut}
        if cut:
            job.runtime.notify(f"{cut:,} texts are cut to their first {settings.max_length:,} tokens; see --max-length")

    def fit(self, rows: Rows, watched: HeldOut, report: Callable[[float], None]) -> NetworkScorer:
        with seeded(self.job.seed, self.device), joined_process_group(self.job.runtime, self.device) as group:
            return self._fit(rows, watched, report, group)

    def _fit(self, rows: Rows, watched: HeldOut, report: Callable[[float], None], group: ProcessGroup) -> NetworkScorer:
        data, settings, tokenizer = self.job.data, self.settings, self.task.tokenizer
        network = self.build(settings, self.task.labels).to(self.device)
        most, random = most_tokens(self.job, network, settings), np.random.default_rng(self.job.seed)
        most_learned = self.job.runtime.memory // 3 // (TABLES * 4 * settings.dim)
        coverage = Coverage.of(data).with_learned_unknown()
        used, spare = initial_embeddings(data, rows, coverage, settings, self.pretrained, most, most_learned, random)

        def factors(idf: Any) -> Any:
            return idf[:, None] if network.weighs_by_idf else np.ones((len(idf), 1), np.float32)

        table = np.pad(used.values, ((FIRST_WORD, 0), (0, 0)))
        scales = factors(np.pad(used.idf, (FIRST_WORD, 0), constant_values=1))
        scales[PADDING] = 0  # which keeps its vector at zero
        on_device = torch.from_numpy(table).to(self.device), torch.from_numpy(scales).to(self.device)
        train_step = EmbeddingTrainStep(network, *on_device, settings, self.task, group)
        numbering = by_keys(tokenizer, used.keys, settings.max_length)
        training, validation = labelled_rows(self.job, rows, watched, numbering, self.device)
        self.facts |= Loop(train_step, training, validation, self.job).run(report)

        keys = np.concatenate([used.keys, spare.keys])
        order = np.argsort(keys)
        values = np.concatenate([train_step.averaged_embeddings().cpu(), spare.values * factors(spare.idf)])
        values[FIRST_WORD:] = values[FIRST_WORD:][order]
        embeddings, words = half_table(values, self.device), self._pretrained_words()
        return NetworkScorer(self.task, settings, train_step.average, keys[order], embeddings, words, coverage)

    def _pretrained_words(self) -> bytes:
        """For `vectors nearest`. Their order is the file's, which says nothing about the training rows."""
        if self.pretrained is None or self.job.max_bytes is not None:
            return b""
        return encode_vocabulary(self.pretrained[1].words)


def most_tokens(job: Job, network: Network, settings: NetworkSettings) -> int:
    """How many embeddings fit beside the network."""
    if job.max_bytes is None:
        return 1 << 30
    most = (job.max_bytes - weight_bytes(network) - 1000) // (4 + 2 * settings.dim) - FIRST_WORD
    if most < 100:
        raise UsageError(
            f"--max-size is too small; raise it by {(100 - most) * (4 + 2 * settings.dim):,} bytes or more"
        )
    return most
