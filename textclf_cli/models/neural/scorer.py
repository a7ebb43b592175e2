"""A trained network: prediction, and its saved form."""

from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textclf_cli.core.arrays import Rows
from textclf_cli.core.csr import positions_in_rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import Task
from textclf_cli.errors import ModelError, UsageError
from textclf_cli.models.architecture import Attributions, Scores
from textclf_cli.models.coverage import Coverage, Discount, restore_coverage, saved_coverage
from textclf_cli.models.neural.device import choose_device, device_errors
from textclf_cli.models.neural.gradients import token_weights
from textclf_cli.models.neural.inference import run_batches
from textclf_cli.models.neural.network import BuildNetwork, Network
from textclf_cli.models.neural.sequences import Sequences
from textclf_cli.models.neural.settings import NetworkSettings, saved_settings
from textclf_cli.models.neural.token_ids import FIRST_WORD, vocabulary_lookup
from textclf_cli.models.tensors import Tensors, checked
from textclf_cli.text.keys import Keys
from textclf_cli.text.tokenizer import UNKNOWN


class NetworkScorer:
    """The Scorer of every network. Embeddings are kept in half precision, on any device."""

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
        self.task = task
        self.options = settings
        self.network = network.eval()
        self.keys = keys
        self.table = table
        self.pretrained_words = words
        self.coverage = coverage
        self._blank: NDArray[np.float32] | None = None

    def sequences(self, inputs: Inputs) -> Sequences:
        to_ids = vocabulary_lookup(self.task.tokenizer, self.keys, self.options.max_length)
        return Sequences.of(inputs.texts, to_ids, self.table.device)

    @device_errors()
    def scores(self, inputs: Inputs) -> Scores:
        sequences = self.sequences(inputs)
        scores = sequences.scored(self._outputs(sequences))
        discount = self._discount(sequences)
        return discount.scores(scores) if discount else scores

    def _outputs(self, sequences: Sequences) -> NDArray[np.float32]:
        return run_batches(self.network, self.network, self.table, sequences, self.task.labels)

    def _blank_scores(self) -> NDArray[np.float32]:
        """The scores of one unknown word. Before Python 3.12, `cached_property` holds a lock that a fork could copy."""
        if self._blank is None:
            self._blank = np.asarray(self._outputs(self.sequences(Inputs([UNKNOWN])))[0])
        return self._blank

    def _discount(self, sequences: Sequences) -> Discount | None:
        if self.coverage is None:
            return None
        return self.coverage.discount(self.task, sequences.known, sequences.word_counts, self._blank_scores)

    @device_errors()
    def attribute(self, inputs: Inputs, chosen: Rows, other: Rows) -> Attributions:
        sequences = self.sequences(inputs)
        labels = np.arange(self.task.labels)
        directions = (labels == chosen[:, None]).astype(np.float32) - (labels == other[:, None])
        attributed = token_weights(self.network, self.table, sequences, directions)
        positions = positions_in_rows(sequences.lengths)
        found = Attributions(
            method="exact" if self.network.exact else "integrated_gradients",
            base=attributed.bases,
            rows=np.repeat(np.arange(len(inputs)), sequences.lengths),
            firsts=positions,
            lasts=positions,
            weights=attributed.weights,
        )
        discount = self._discount(sequences)
        return discount.attributions(found, chosen, other) if discount else found

    @device_errors()
    def embed(self, inputs: Inputs) -> NDArray[np.float32]:
        sequences = self.sequences(inputs)
        return run_batches(self.network.encode, self.network, self.table, sequences)

    @device_errors()
    def word_vectors(self) -> tuple[Keys, NDArray[Any], bytes]:
        return self.keys, self.table[FIRST_WORD:].cpu().numpy(), self.pretrained_words

    def settings(self) -> dict[str, Any]:
        return saved_settings(self.options) | {"tokens": len(self.keys)} | saved_coverage(self.coverage)

    @device_errors()
    def tensors(self) -> Tensors:
        weights = {f"network/{name}": value.cpu().numpy() for name, value in _weights(self.network).items()}
        return weights | {
            "keys": self.keys,
            "embeddings": self.table.cpu().numpy(),
            "words": np.frombuffer(self.pretrained_words, np.uint8),
        }


def _weights(network: Network) -> dict[str, Tensor]:
    return {name: value for name, value in network.state_dict().items() if value.is_floating_point()}


def weight_bytes(network: Network) -> int:
    """The size of a network's weights in a model file, with each tensor's entry in the header."""
    return sum(value.nbytes + 130 for value in _weights(network).values())


def half_table(embeddings: NDArray[Any], device: torch.device) -> Tensor:
    """An embedding table in half precision, on the device."""
    return torch.from_numpy(embeddings.astype(np.float16)).to(device)


@device_errors()
def restore_network(
    kind: type[NetworkSettings],
    build: BuildNetwork,
    task: Task,
    saved: dict[str, Any],
    tensors: Tensors,
    runtime: Runtime,
) -> NetworkScorer:
    """Rebuilds a network from its saved settings and tensors. Raises ModelError unless they are sound."""
    device = choose_device(runtime)
    settings = msgspec.convert(saved, kind)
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
