"""From a training set to a trained network: its tokens, the loop, and the saved form."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray

from textclf_cli.core.arrays import Rows
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.errors import UsageError
from textclf_cli.models.architecture import Job
from textclf_cli.models.coverage import Coverage
from textclf_cli.models.neural.device import choose_device, seeded
from textclf_cli.models.neural.embeddings import initial_embeddings
from textclf_cli.models.neural.loop import Loop
from textclf_cli.models.neural.network import BuildNetwork, Network
from textclf_cli.models.neural.process_group import ProcessGroup, joined_process_group
from textclf_cli.models.neural.scorer import NetworkScorer, half_table, weight_bytes
from textclf_cli.models.neural.settings import NetworkSettings
from textclf_cli.models.neural.token_ids import FIRST_WORD, PADDING, vocabulary_lookup
from textclf_cli.models.neural.train_step import EmbeddingTrainStep
from textclf_cli.text.vector_files import read_vectors
from textclf_cli.text.vocabulary import encode_vocabulary

LEAST_TOKENS = 100
TABLES = 7  # the copies of the embeddings that training holds at its peak


class NetworkLearner:
    """The Learner of every network that has an embedding table of its own."""

    cross_validates = False
    may_shift = True
    shares_work = True
    fits_at_once = 1

    def __init__(self, job: Job, settings: NetworkSettings, build: BuildNetwork) -> None:
        self.build = build
        self.job = job
        self.task = job.data.task
        self.device = choose_device(job.runtime)
        self.pretrained = None
        if settings.vectors:
            job.runtime.advance("Reading vectors", None)
            self.pretrained = read_vectors(settings.vectors, settings.vector_limit).for_tokenizer(self.task.tokenizer)
            settings = replace(settings, dim=self.pretrained[1].values.shape[1])
        self.settings = settings
        cut = int((job.data.lengths > settings.max_length).sum())
        self.facts: dict[str, Any] = {"device": str(self.device), "truncated": cut}
        if cut:
            job.runtime.notify(f"{cut:,} texts are cut to their first {settings.max_length:,} tokens; see --max-length")

    def fit(self, rows: Rows, watched: LabelledRows, report: Callable[[float], None]) -> NetworkScorer:
        with seeded(self.job.seed, self.device), joined_process_group(self.job.runtime, self.device) as group:
            return self._fit(rows, watched, report, group)

    def _fit(
        self, rows: Rows, watched: LabelledRows, report: Callable[[float], None], group: ProcessGroup
    ) -> NetworkScorer:
        data, settings, tokenizer = self.job.data, self.settings, self.task.tokenizer
        network = self.build(settings, self.task.labels).to(self.device)
        coverage = Coverage.of(data).with_learned_unknown()
        used, spare = initial_embeddings(
            data,
            rows,
            coverage,
            settings,
            self.pretrained,
            most=most_tokens(self.job, network, settings),
            most_learned=self.job.runtime.memory // 3 // (TABLES * 4 * settings.dim),
            random=np.random.default_rng(self.job.seed),
        )
        table = torch.from_numpy(np.pad(used.values, ((FIRST_WORD, 0), (0, 0)))).to(self.device)
        factors = _factors(network, np.pad(used.idf, (FIRST_WORD, 0), constant_values=1))
        factors[PADDING] = 0  # which keeps its vector at zero
        train_step = EmbeddingTrainStep(
            network, table, torch.from_numpy(factors).to(self.device), settings, self.task, group
        )
        to_ids = vocabulary_lookup(tokenizer, used.keys, settings.max_length)
        self.facts |= Loop(train_step, self.job, data.take(rows), watched, to_ids).run(report)

        keys = np.concatenate([used.keys, spare.keys])
        order = np.argsort(keys)
        values = np.concatenate([train_step.ema_embeddings().cpu(), spare.values * _factors(network, spare.idf)])
        values[FIRST_WORD:] = values[FIRST_WORD:][order]
        return NetworkScorer(
            self.task,
            settings,
            train_step.ema,
            keys=keys[order],
            table=half_table(values, self.device),
            words=self._pretrained_words(),
            coverage=coverage,
        )

    def _pretrained_words(self) -> bytes:
        """The words of `--vectors`, for `vectors nearest`. Their order says nothing about the training rows."""
        if self.pretrained is None or self.job.max_bytes is not None:
            return b""
        return encode_vocabulary(self.pretrained[1].words)


def _factors(network: Network, idf: NDArray[np.float32]) -> NDArray[np.float32]:
    """A column of what to multiply each embedding by: its IDF, or 1."""
    return idf[:, None] if network.weighs_by_idf else np.ones((len(idf), 1), np.float32)


def most_tokens(job: Job, network: Network, settings: NetworkSettings) -> int:
    """How many embeddings fit beside the network within `--max-size`."""
    if job.max_bytes is None:
        return 1 << 30
    bytes_a_token = 4 + 2 * settings.dim  # its key, and its vector in half precision
    most = (job.max_bytes - weight_bytes(network) - 1000) // bytes_a_token - FIRST_WORD
    if most < LEAST_TOKENS:
        missing = (LEAST_TOKENS - most) * bytes_a_token
        raise UsageError(f"--max-size is too small; raise it by {missing:,} bytes or more")
    return most
