"""`--arch svm --kernel rbf`: a kernel SVM on the mean of a text's word vectors.

The kernel is taken against landmarks (the Nystroem method), which is exact when they are the rows themselves.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from textclf_cli.errors import DataError, ModelError, UsageError
from textclf_cli.models.architecture import HeldOut, Job, Rows, Runtime, Scores, Task, Tensors, checked
from textclf_cli.models.linear.textbook import SvmSettings
from textclf_cli.models.neural.device import choose_device, device_errors
from textclf_cli.models.neural.network import FIRST_WORD, UNKNOWN
from textclf_cli.models.neural.scorer import with_special_rows
from textclf_cli.models.neural.sequences import Sequences, Tokenized
from textclf_cli.text.design import Inputs, Keys
from textclf_cli.text.vector_files import read_vectors
from textclf_cli.text.vocabulary import encode_vocabulary

DEFAULT_LANDMARKS, MOST_LANDMARKS = 1000, 10_000


@dataclass(frozen=True)
class Bags:
    """Means of word vectors."""

    task: Task
    keys: Keys
    table: Tensor
    words: bytes

    def means(self, inputs: Inputs) -> tuple[Tensor, Sequences]:
        sequences = Sequences(Tokenized.of(self.task.tokenizer, inputs.texts, 1 << 30), self.keys, self.table.device)
        distinct, ids = torch.unique(functional.pad(sequences.ids[:-1], (1, 0), value=UNKNOWN), return_inverse=True)
        return functional.embedding_bag(
            ids[1:], self.table[distinct].float(), sequences.places[0], padding_idx=0
        ), sequences


def kernel(points: Tensor, landmarks: Tensor, gamma: float) -> Tensor:
    return torch.exp(-gamma * torch.cdist(points.double(), landmarks.double()) ** 2)


@dataclass(frozen=True)
class RbfScorer:
    bags: Bags
    gamma: float
    landmarks: Tensor
    weights: Tensor  # landmarks by labels, and then the bias

    def scores(self, inputs: Inputs) -> Scores:
        with device_errors():
            means, sequences = self.bags.means(inputs)
            parts = [kernel(part, self.landmarks, self.gamma) @ self.weights[:-1] for part in means.split(1024)]
            values = (torch.cat(parts) + self.weights[-1]).float().cpu().numpy()
        return Scores(values, sequences.tokens, sequences.known)

    def embed(self, inputs: Inputs) -> NDArray[np.float32]:
        return self.bags.means(inputs)[0].cpu().numpy()

    def word_vectors(self) -> tuple[Keys, NDArray[Any], bytes]:
        return self.bags.keys, self.bags.table[FIRST_WORD:].cpu().numpy(), self.bags.words

    def settings(self) -> dict[str, Any]:
        return {"kernel": "rbf", "gamma": self.gamma, "landmarks": len(self.landmarks), "dim": self.landmarks.shape[1]}

    def tensors(self) -> Tensors:
        keys, embeddings, words = self.word_vectors()
        own = {"landmarks": self.landmarks.cpu().numpy(), "weights": self.weights.cpu().numpy()}
        return own | {"keys": keys, "embeddings": embeddings, "words": np.frombuffer(words, np.uint8)}


class RbfLearner:
    cheap = may_shift = False

    def __init__(self, job: Job, settings: SvmSettings) -> None:
        self.job, self.settings, self.facts = job, settings, {}  # type: ignore[var-annotated]
        task, rows = job.data.task, len(job.data.inputs)
        self.count = min(DEFAULT_LANDMARKS if settings.landmarks is None else settings.landmarks or rows, rows)
        if self.count > MOST_LANDMARKS:
            raise UsageError(f"--landmarks is at most {MOST_LANDMARKS:,}, and so are the rows for an exact kernel")
        keys, vectors = read_vectors(str(settings.vectors), settings.vector_limit).for_tokenizer(task.tokenizer)
        words, dimension = encode_vocabulary(vectors.words), vectors.values.shape[1]
        if job.max_bytes is not None:
            most = (job.max_bytes - (self.count + 1) * (4 * dimension + 8 * task.labels) - 1000) // (4 + 2 * dimension)
            if most < 100:
                raise UsageError("--max-size leaves no room for word vectors; raise it, or lower --landmarks")
            keys, words = keys[:most], b""
        order = np.argsort(keys)
        table = with_special_rows(vectors.values[order].astype(np.float16), choose_device(job.runtime))
        self.bags = Bags(task, keys[order], table, words)

    def fit(self, rows: Rows, watched: HeldOut, report: Callable[[float], None]) -> RbfScorer:
        data = self.job.data
        with torch.enable_grad(), device_errors():
            points, sequences = self.bags.means(data.inputs.take(rows))
            if not sequences.known.any():
                raise DataError("--vectors has none of the words of the training rows")
            gamma = self.settings.gamma or 0.5 / max(float(points.var(0, correction=0).sum()), 1e-6)
            landmarks = _centres(points, self.count)
            values, directions = torch.linalg.eigh(kernel(landmarks, landmarks, gamma))
            sound = values > 1e-7 * values[-1]
            whitening = directions[:, sound] * values[sound].rsqrt()
            features = torch.cat([(kernel(part, landmarks, gamma) @ whitening).float() for part in points.split(1024)])
            signs = torch.from_numpy(data.labels.take(rows).dense(data.task.labels) * np.float32(2) - 1).to(
                points.device
            )
            costs = torch.from_numpy(self.settings.cost * data.weights[rows]).to(points.device)
            weights = _solve(functional.pad(features, (0, 1), value=1), signs, costs).double()
        report(1)
        return RbfScorer(self.bags, gamma, landmarks, torch.cat([whitening @ weights[:-1], weights[-1:]]))


def _centres(points: Tensor, count: int) -> Tensor:
    """A few rounds of k-means, from the first rows, which are shuffled."""
    centres = points[:count].clone()
    for _ in range(3 if count < len(points) else 0):
        nearest = torch.cat([torch.cdist(part, centres).argmin(1) for part in points.split(4096)])
        sizes = torch.bincount(nearest, minlength=count)[:, None]
        centres = torch.where(sizes > 0, torch.zeros_like(centres).index_add_(0, nearest, points) / sizes, centres)
    return centres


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


def restore_rbf(task: Task, settings: dict[str, Any], tensors: Tensors, runtime: Runtime) -> RbfScorer:
    device, gamma = choose_device(runtime), settings.get("gamma")
    keys, landmarks = checked(tensors, "keys", np.uint32, None), checked(tensors, "landmarks", np.float32, None, None)
    if not (len(keys) and isinstance(gamma, int | float) and 0 < gamma < np.inf) or (keys[1:] <= keys[:-1]).any():
        raise ModelError("its kernel is inconsistent")
    table = with_special_rows(checked(tensors, "embeddings", np.float16, len(keys), landmarks.shape[1]), device)
    weights = checked(tensors, "weights", np.float64, len(landmarks) + 1, task.labels)
    bags = Bags(task, keys, table, checked(tensors, "words", np.uint8, None).tobytes())
    return RbfScorer(bags, gamma, torch.tensor(landmarks, device=device), torch.tensor(weights, device=device))
