"""A trained network: prediction, and its saved form."""

from collections.abc import Callable
from functools import cached_property
from threading import Lock
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.core.threads import ordered_map
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.training_set import Task
from textclf_cli.errors import ModelError, UsageError
from textclf_cli.models.architecture import Attributions, Scores
from textclf_cli.models.coverage import Coverage, Discount, restore_coverage, saved_coverage
from textclf_cli.models.neural.architectures import BuildNetwork
from textclf_cli.models.neural.device import choose_device, device_errors, full_float32, threads_apart
from textclf_cli.models.neural.gradients import token_weights
from textclf_cli.models.neural.network import FIRST_WORD, Network
from textclf_cli.models.neural.sequences import Sequences, by_keys, distinct_tokens
from textclf_cli.models.neural.settings import NetworkSettings
from textclf_cli.models.settings import PATH_SETTINGS, Settings, is_path
from textclf_cli.models.tensors import Tensors, checked
from textclf_cli.text.keys import Keys
from textclf_cli.text.tokenizer import UNKNOWN

Step = Callable[[Tensor, Tensor, Tensor], Tensor]  # of a network's three arguments
TURN = Lock()  # one caller at a time gets all of torch's threads; the others tokenize meanwhile


def run(step: Step, network: Network, table: Tensor, sequences: Sequences, width: int = 0) -> NDArray[np.float32]:
    """Applies `step` to all the texts, in batches of like length. A full GPU gets smaller ones.

    `width` is that of the result when there are no texts.
    """
    if not len(sequences.lengths):
        return np.zeros((0, width), np.float32)

    def apply(rows: Rows) -> Tensor:
        try:
            with torch.no_grad():
                ids, lengths = sequences.batch(rows, network.least_length)
                distinct, ids = distinct_tokens(ids)
                return step(table[distinct].float(), ids, lengths).float()
        except torch.cuda.OutOfMemoryError:
            if len(rows) == 1:
                raise
        return torch.cat([apply(half) for half in np.array_split(rows, 2)])

    size = network.batch_tokens * (16 if table.is_cuda else 1)
    batches = sequences.by_length(size, network.least_length, padded=table.is_cuda or network.pads_on_cpu)
    with full_float32(), threads_apart(not table.is_cuda and len(batches) > 1) as jobs:
        parts = list(ordered_map(apply, batches, jobs))
    return np.asarray(torch.cat(parts).cpu().numpy()[np.argsort(np.concatenate(batches))])


class NetworkScorer:
    """Embeddings are kept in half precision, on any device."""

    def __init__(
        self,
        task: Task,
        settings: NetworkSettings,
        network: Network,
        keys: Keys,
        table: Tensor,
        words: bytes,
        coverage: Coverage | None = None,
    ) -> None:
        self.task, self.options, self.network, self.keys, self.table = task, settings, network.eval(), keys, table
        self.pretrained_words, self.coverage = words, coverage

    def sequences(self, inputs: Inputs) -> Sequences:
        numbering = by_keys(self.task.tokenizer, self.keys, self.options.max_length)
        return Sequences(inputs.texts, numbering, self.table.device)

    @device_errors()
    def scores(self, inputs: Inputs) -> Scores:
        sequences = self.sequences(inputs)
        scores, discount = sequences.scored(self._outputs(sequences)), self._discount(sequences)
        return discount.scores(scores) if discount else scores

    def _outputs(self, sequences: Sequences) -> NDArray[np.float32]:
        with TURN:
            return run(self.network, self.network, self.table, sequences, self.task.labels)

    @cached_property
    def _blank_scores(self) -> NDArray[np.float32]:
        return np.asarray(self._outputs(self.sequences(Inputs([UNKNOWN])))[0])

    def _discount(self, sequences: Sequences) -> Discount | None:
        if self.coverage is None:
            return None
        return self.coverage.discount(self.task, sequences.known, sequences.word_counts, lambda: self._blank_scores)

    @device_errors()
    def attribute(self, inputs: Inputs, chosen: Rows, other: Rows) -> Attributions:
        sequences, network = self.sequences(inputs), self.network
        with TURN:
            bases, weights = token_weights(network, self.table, sequences, chosen, other, self.task.labels)
        starts = np.cumsum(sequences.lengths) - sequences.lengths
        owners = np.repeat(np.arange(len(inputs)), sequences.lengths)
        tokens = np.arange(len(owners)) - starts[owners]
        method = "exact" if network.exact else "integrated_gradients"
        found, discount = Attributions(method, bases, owners, tokens, tokens, weights), self._discount(sequences)
        return discount.attributions(found, chosen, other) if discount else found

    @device_errors()
    def embed(self, inputs: Inputs) -> NDArray[np.float32]:
        sequences = self.sequences(inputs)
        with TURN:
            return run(self.network.encode, self.network, self.table, sequences)

    @device_errors()
    def word_vectors(self) -> tuple[Keys, NDArray[Any], bytes]:
        return self.keys, self.table[FIRST_WORD:].cpu().numpy(), self.pretrained_words

    def settings(self) -> dict[str, Any]:
        return saved_settings(self.options) | {"tokens": len(self.keys)} | saved_coverage(self.coverage)

    @device_errors()
    def tensors(self) -> Tensors:
        weights = {f"network/{name}": value.cpu().numpy() for name, value in _weights(self.network).items()}
        keys, embeddings, words = self.keys, self.table.cpu().numpy(), self.pretrained_words
        return weights | {"keys": keys, "embeddings": embeddings, "words": np.frombuffer(words, np.uint8)}


def saved_settings(settings: Settings) -> dict[str, Any]:
    shown: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(settings))
    return {name: value for name, value in shown.items() if name not in PATH_SETTINGS and not is_path(name, value)}


def _weights(network: Network) -> dict[str, Tensor]:
    return {name: value for name, value in network.state_dict().items() if value.is_floating_point()}


def weight_bytes(network: Network) -> int:
    """In the file, with each tensor's entry in its header."""
    return sum(value.nbytes + 130 for value in _weights(network).values())


def half_table(embeddings: NDArray[Any], device: torch.device) -> Tensor:
    return torch.from_numpy(embeddings.astype(np.float16)).to(device)


def restore(kind: Any, task: Task, saved: dict[str, Any], tensors: Tensors, runtime: Runtime) -> NetworkScorer:
    from textclf_cli.models.neural import rbf

    return rbf.restore(task, saved, tensors, runtime)


@device_errors()
def restore_network(
    kind: type[NetworkSettings],
    build: BuildNetwork,
    task: Task,
    saved: dict[str, Any],
    tensors: Tensors,
    runtime: Runtime,
) -> NetworkScorer:
    device, settings = choose_device(runtime), msgspec.convert(saved, kind)
    try:
        settings.check(set())
    except UsageError as error:
        raise ModelError(f"its settings are invalid ({error})") from None
    with torch.device("meta"):  # nothing is allocated before the shapes are checked
        network = build(settings, task.labels)
    state = {name: torch.zeros((), dtype=torch.long) for name in network.state_dict()}  # batch norm's counters
    for name, value in _weights(network).items():
        state[name] = torch.tensor(checked(tensors, f"network/{name}", np.float32, *value.shape))
    network.load_state_dict(state, assign=True)
    keys = checked(tensors, "keys", np.uint32, None)
    if not len(keys) or (keys[1:] <= keys[:-1]).any():
        raise ModelError("its token table is inconsistent")
    embeddings = checked(tensors, "embeddings", np.float16, FIRST_WORD + len(keys), settings.dim)
    words = checked(tensors, "words", np.uint8, None).tobytes()
    table = half_table(embeddings, device)
    return NetworkScorer(task, settings, network.to(device), keys, table, words, restore_coverage(saved))
