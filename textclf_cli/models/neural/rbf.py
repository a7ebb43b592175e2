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
from textclf_cli.data.labelled_rows import LabelledRows, Task
from textclf_cli.data.sources import LEAST_SOURCES
from textclf_cli.errors import DataError, UsageError
from textclf_cli.models.architecture import Job
from textclf_cli.models.coverage import Coverage
from textclf_cli.models.neural.device import choose_device, device_errors
from textclf_cli.models.neural.learner import most_tokens
from textclf_cli.models.neural.network import Network
from textclf_cli.models.neural.scorer import NetworkScorer, half_table, restore_network
from textclf_cli.models.neural.settings import RbfSettings
from textclf_cli.models.neural.token_ids import FIRST_WORD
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
    """A linear layer on the RBF kernel between a text's mean word vector and each landmark."""

    batch_tokens = 1 << 15

    def __init__(self, settings: RbfSettings, labels: int) -> None:
        super().__init__(settings)
        self.gamma = settings.gamma
        self.landmarks = nn.Parameter(torch.zeros(settings.landmarks, settings.dim), requires_grad=False)
        self.output = nn.Linear(settings.landmarks, labels)

    def encode(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        """The mean of each text's word vectors. Words without a vector do not count."""
        known = vectors.any(1)[ids].sum(1, keepdim=True)
        return functional.embedding_bag(ids, vectors, mode="sum") / known.clamp(min=1)

    def kernel(self, points: Tensor) -> Tensor:
        """Points by landmarks, in double precision: the output's weights are large and mostly cancel."""
        points, landmarks = points.double(), self.landmarks.double()
        squares = points.square().sum(1, keepdim=True) - 2 * points @ landmarks.T + landmarks.square().sum(1)
        return torch.exp(-self.gamma * squares)

    def forward(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        similarities = self.kernel(self.encode(vectors, ids, lengths))
        return (similarities @ self.output.weight.double().T).float() + self.output.bias


class RbfLearner:
    """Maps the rows to Nystroem features, and fits a linear SVM to those."""

    cross_validates = False
    may_shift = False
    shares_work = False
    fits_at_once = 1

    def __init__(self, job: Job, settings: RbfOptions) -> None:
        self.job = job
        self.settings = settings
        self.device = choose_device(job.runtime)
        self.facts: dict[str, Any] = {"device": str(self.device)}
        self.coverage = Coverage.of(job.data)
        self.keys, self.vectors = read_vectors(str(settings.vectors), settings.vector_limit).for_tokenizer(
            job.data.task.tokenizer
        )

    def fit(self, rows: Rows, watched: LabelledRows, report: Callable[[float], None]) -> NetworkScorer:
        data, asked = self.job.data, self.settings
        wanted = DEFAULT_LANDMARKS if asked.landmarks is None else asked.landmarks
        count = len(rows) if wanted == 0 else min(wanted, len(rows))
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
            whitening = _nystroem_whitening(machine.kernel(machine.landmarks))
            features = torch.cat([(machine.kernel(part) @ whitening).float() for part in points.split(1024)])
            signs = torch.from_numpy(data.labels.take(rows).dense(data.task.labels) * np.float32(2) - 1).to(self.device)
            costs = torch.from_numpy(asked.cost * data.weights[rows]).to(self.device)
            weights = _solve(functional.pad(features, (0, 1), value=1), signs, costs)
            machine.output.load_state_dict({"weight": (whitening @ weights[:-1].double()).T, "bias": weights[-1]})
        report(1)
        return scorer

    def _one_a_source(self, points: Tensor, rows: Rows) -> Tensor:
        """The first point of each source, less those of texts without a vector, which would hide nothing in a mean."""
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


def _nystroem_whitening(gram: Tensor) -> Tensor:
    """The inverse square root of the landmarks' kernel matrix, without the directions in which it is singular."""
    eigenvalues, eigenvectors = torch.linalg.eigh(gram)
    kept = eigenvalues > 1e-7 * eigenvalues[-1]
    whitening: Tensor = eigenvectors[:, kept] * eigenvalues[kept].rsqrt()
    return whitening


def _landmarks(points: Tensor, count: int) -> Tensor:
    """Landmarks: the means of groups of points, and if small data has too few, random points near those."""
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
    centres = sums / LEAST_SOURCES
    sizes = points.new_full((count,), LEAST_SOURCES)
    for part in rest.split(4096):
        nearest = torch.cdist(part, centres).argmin(1)
        sums.index_add_(0, nearest, part)
        sizes += torch.bincount(nearest, minlength=count)
    return sums / sizes[:, None]


def _solve(features: Tensor, signs: Tensor, costs: Tensor) -> Tensor:
    """The weights of one-versus-rest linear SVMs, features by labels.

    The squared hinge loss is smooth, so L-BFGS applies. Scaling by each feature's curvature speeds it up.
    """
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
