"""`--arch svm --kernel rbf`: a kernel SVM on the mean of a text's word vectors.

The kernel is taken against landmarks (the Nystroem method), which is exact when they are the rows themselves.
It is saved and run as a network, but solved directly.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from textclf_cli.core.arrays import Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.sources import LEAST_SOURCES
from textclf_cli.data.training_set import HeldOut, Task
from textclf_cli.errors import DataError, UsageError
from textclf_cli.models.architecture import Job
from textclf_cli.models.coverage import Coverage
from textclf_cli.models.neural.device import choose_device, device_errors
from textclf_cli.models.neural.learner import most_tokens
from textclf_cli.models.neural.network import FIRST_WORD, Network
from textclf_cli.models.neural.scorer import NetworkScorer, half_table, restore_network
from textclf_cli.models.neural.settings import RbfSettings
from textclf_cli.models.tensors import Tensors
from textclf_cli.text.vector_files import read_vectors
from textclf_cli.text.vocabulary import encode_vocabulary

DEFAULT_LANDMARKS, MOST_LANDMARKS = 1000, 10_000


class RbfOptions(Protocol):
    """The options of `--arch svm` that apply to the RBF kernel."""

    @property
    def cost(self) -> float: ...
    @property
    def vectors(self) -> str | None: ...
    @property
    def vector_limit(self) -> int | None: ...
    @property
    def gamma(self) -> float | None: ...
    @property
    def landmarks(self) -> int | None: ...


class KernelMachine(Network):
    batch_tokens = 1 << 15

    def __init__(self, settings: RbfSettings, labels: int) -> None:
        super().__init__(settings)
        self.gamma = settings.gamma
        self.landmarks = nn.Parameter(torch.zeros(settings.landmarks, settings.dim), requires_grad=False)
        self.output = nn.Linear(settings.landmarks, labels)

    def encode(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        """Words without a vector do not count."""
        known = vectors.any(1)[ids].sum(1, keepdim=True)
        return functional.embedding_bag(ids, vectors, mode="sum") / known.clamp(min=1)

    def kernel(self, points: Tensor) -> Tensor:
        """In double precision: the output's weights are large and mostly cancel."""
        points, landmarks = points.double(), self.landmarks.double()
        squares = points.square().sum(1, keepdim=True) - 2 * points @ landmarks.T + landmarks.square().sum(1)
        return torch.exp(-self.gamma * squares)

    def forward(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        return (
            self.kernel(self.encode(vectors, ids, lengths)) @ self.output.weight.double().T
        ).float() + self.output.bias


class RbfLearner:
    cross_validates = may_shift = shares_work = False
    fits_at_once = 1

    def __init__(self, job: Job, settings: RbfOptions) -> None:
        self.job, self.settings, self.device = job, settings, choose_device(job.runtime)
        self.facts: dict[str, Any] = {"device": str(self.device)}
        self.coverage = Coverage.of(job.data)
        self.keys, self.vectors = read_vectors(str(settings.vectors), settings.vector_limit).for_tokenizer(
            job.data.task.tokenizer
        )

    def fit(self, rows: Rows, watched: HeldOut, report: Callable[[float], None]) -> NetworkScorer:
        data, asked = self.job.data, self.settings
        count = min(DEFAULT_LANDMARKS if asked.landmarks is None else asked.landmarks or len(rows), len(rows))
        if count > MOST_LANDMARKS:
            raise UsageError(f"--landmarks is at most {MOST_LANDMARKS:,}, and so are the rows for an exact kernel")
        with torch.enable_grad(), device_errors():
            points = torch.from_numpy(self._scorer(count, 1).embed(data.inputs.take(rows))).to(self.device)
            if not points.any():
                raise DataError("--vectors has none of the words of the training rows")
            landmarks = points if asked.landmarks == 0 else _landmarks(self._one_a_source(points, rows), count)
            gamma = asked.gamma or 0.5 / max(float(points.var(0, correction=0).sum()), 1e-6)
            scorer = self._scorer(len(landmarks), gamma)
            machine: Any = scorer.network
            machine.landmarks.copy_(landmarks)
            values, directions = torch.linalg.eigh(machine.kernel(machine.landmarks))
            sound = values > 1e-7 * values[-1]
            whitening = directions[:, sound] * values[sound].rsqrt()
            features = torch.cat([(machine.kernel(part) @ whitening).float() for part in points.split(1024)])
            signs = torch.from_numpy(data.labels.take(rows).dense(data.task.labels) * np.float32(2) - 1).to(self.device)
            costs = torch.from_numpy(asked.cost * data.weights[rows]).to(self.device)
            weights = _solve(functional.pad(features, (0, 1), value=1), signs, costs)
            machine.output.load_state_dict({"weight": (whitening @ weights[:-1].double()).T, "bias": weights[-1]})
        report(1)
        return scorer

    def _one_a_source(self, points: Tensor, rows: Rows) -> Tensor:
        """Without the points of texts that have no vector, which would hide nothing in a mean."""
        firsts = np.unique(self.job.data.source_numbers[rows], return_index=True)[1]
        chosen = points[torch.from_numpy(firsts).to(self.device)]
        chosen = chosen[chosen.any(1)]
        if len(chosen) < LEAST_SOURCES:
            raise DataError(
                f"--kernel rbf needs {LEAST_SOURCES} different texts with words in --vectors; "
                "--landmarks 0 takes fewer, but keeps each text's vector in the model"
            )
        return chosen

    def _scorer(self, landmarks: int, gamma: float) -> NetworkScorer:
        settings = RbfSettings(dim=self.vectors.values.shape[1], gamma=gamma, landmarks=landmarks)
        machine = KernelMachine(settings, self.job.data.task.labels).to(self.device)
        order = np.argsort(self.keys[: most_tokens(self.job, machine, settings)])
        table = half_table(np.pad(self.vectors.values[order], ((FIRST_WORD, 0), (0, 0))), self.device)
        words = encode_vocabulary(self.vectors.words) if self.job.max_bytes is None else b""
        return NetworkScorer(self.job.data.task, settings, machine, self.keys[order], table, words, self.coverage)


def restore(task: Task, saved: dict[str, Any], tensors: Tensors, runtime: Runtime) -> NetworkScorer:
    """Rebuilds a saved RBF-kernel SVM."""
    return restore_network(RbfSettings, KernelMachine, task, saved, tensors, runtime)


def _landmarks(points: Tensor, count: int) -> Tensor:
    """Means of groups. Small data has too few of those, so random points near them make up the number."""
    means = _group_means(points, count)
    noise = torch.randn(count - len(means), means.shape[1], generator=torch.Generator().manual_seed(0))
    near = means[torch.arange(len(noise), device=means.device) % len(means)]
    return torch.cat([means, near + noise.to(means.device) * means.std(0, correction=0) / 2])


def _group_means(points: Tensor, most: int) -> Tensor:
    """The means of groups of at least LEAST_SOURCES points (microaggregation).

    One text's own point would give its words away. The points come shuffled. Each group starts as the first free
    point and its nearest free neighbours, and the points left over join the nearest group. No point is in two
    groups, so no difference of means isolates one.
    """
    count = min(most, len(points) // LEAST_SOURCES)
    pool, rest = points[: count * LEAST_SOURCES], points[count * LEAST_SOURCES :]
    squares = pool.square().sum(1)  # infinite once a point is taken
    sums = points.new_zeros(count, points.shape[1])
    for group in range(count):
        first_free = pool[squares.isinf().int().argmin()]
        members = (squares - 2 * (pool @ first_free)).topk(LEAST_SOURCES, largest=False).indices
        sums[group] = pool[members].sum(0)
        squares[members] = torch.inf
    centres, sizes = sums / LEAST_SOURCES, points.new_full((count,), LEAST_SOURCES)
    for part in rest.split(4096):
        nearest = torch.cdist(part, centres).argmin(1)
        sums.index_add_(0, nearest, part)
        sizes += torch.bincount(nearest, minlength=count)
    return sums / sizes[:, None]


def _solve(features: Tensor, signs: Tensor, costs: Tensor) -> Tensor:
    """The squared hinge loss is smooth, so L-BFGS applies. Scaling by each feature's curvature speeds it up."""
    scales = (1 + 2 * costs @ features.square()).rsqrt()[:, None]
    scaled = features.new_zeros(features.shape[1], signs.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([scaled], max_iter=200, history_size=20, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        weights = scaled * scales
        value = weights.square().sum() / 2 + (costs @ (1 - signs * (features @ weights)).relu().square()).sum()
        value.backward()
        return value.detach()

    optimizer.step(objective)
    return scaled.detach() * scales
