"""`explain --filters`: what each filter of a cnn detects (Jacovi, Sar Shalom and Goldberg 2018)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from textclf_cli.core.runtime import ignore
from textclf_cli.data.inputs import Inputs
from textclf_cli.errors import DataError, UsageError
from textclf_cli.evaluation.metrics import Outcomes
from textclf_cli.evaluation.outcomes import report
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Labelling
from textclf_cli.models.model import Model
from textclf_cli.models.neural.cnn import Convolutional, convolve, slot_table
from textclf_cli.models.neural.device import device_errors
from textclf_cli.models.neural.inference import run_batches
from textclf_cli.models.neural.network import length_mask

ROWS_AN_NGRAM = 20  # how many texts are searched for each n-gram wanted, since many repeat


class FilterAnalysis:
    """Finds each filter's label, the threshold above which it is informative, and the n-grams that excite it most."""

    def __init__(self, model: Model) -> None:
        model.check_classifier("--filters")
        self.model = model
        self.scorer: Any = model.scorer
        network = getattr(model.scorer, "network", None)
        if not isinstance(network, Convolutional) or (network.settings.blocks, network.settings.pooling) != (1, "max"):
            raise UsageError("--filters needs a model of --arch cnn with one block and max pooling")
        self.network = network
        self.convolutions: list[Any] = [branch[0] for branch in network.branches]  # type: ignore[index]

    @device_errors()
    def analyse(self, inputs: Inputs, gold: list[Labelling], purity: float, most: int) -> Record:
        """The report of `explain --filters`, with up to `most` n-grams for each filter, or all if that is 0."""
        sequences = self.scorer.sequences(inputs)
        scores = self.scorer.scores(inputs)
        if not scores.known.any():
            raise DataError("--filters needs records with words that the model knows")
        activations, windows = np.split(run_batches(self._pool, self.network, self.scorer.table, sequences), 2, axis=1)
        weights = self.network.output.weight.detach().cpu().numpy()
        bias = self.network.output.bias.detach().cpu().numpy()
        classes = weights.argmax(axis=0)
        calibration = self.model.header.calibration
        probabilities = calibration.probabilities(scores.values)
        predicted = calibration.chosen(probabilities)
        used = scores.known > 0
        thresholds = np.array(
            [
                _threshold(column[used], predicted[used, label], purity)
                for column, label in zip(activations.T, classes, strict=True)
            ]
        )
        informative = activations >= thresholds
        zeroed = scores._replace(values=(activations * informative) @ weights.T + bias)
        filters = [
            {
                "filter": index,
                "label": self.model.labels[classes[index]],
                "threshold": round(float(thresholds[index]), 4) if np.isfinite(thresholds[index]) else None,
                "coverage": round(float(informative[used, index].mean()), 4),
                "ngrams": self._top_ngrams(index, inputs, sequences, activations[:, index], windows[:, index], most),
            }
            for index in range(len(classes))
        ]
        return {
            "rows": len(inputs),
            "purity": purity,
            "under_threshold": round(float(1 - informative[used].mean()), 4),
            "accuracy": self._accuracy(gold, self.model.answers(scores)),
            "accuracy_zeroed": self._accuracy(gold, self.model.answers(zeroed)),
            "filters": filters,
        }

    def _pool(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        """Each filter's pooled activation, and then the window that it came from."""
        pooled = []
        for convolution in self.convolutions:
            values = convolve(convolution, vectors, ids)
            outside = ~length_mask(lengths + convolution.kernel_size[0] - 1, values.shape[1])
            pooled.append(values.masked_fill(outside[..., None], -torch.inf).max(1))
        return torch.cat([best.values.relu() for best in pooled] + [best.indices for best in pooled], 1)

    def _top_ngrams(
        self, index: int, inputs: Inputs, sequences: Any, activations: Any, windows: Any, most: int
    ) -> list[Record]:
        """A filter's strongest distinct n-grams, with what each word adds. A slot outside the text has null."""
        branch, own = divmod(index, self.network.settings.filters)
        convolution = self.convolutions[branch]
        width = convolution.kernel_size[0]
        strongest = np.argsort(-activations, kind="stable")
        if most:
            strongest = strongest[: ROWS_AN_NGRAM * most]
        found: dict[tuple[str | None, ...], Record] = {}
        for row in strongest:
            if activations[row] <= 0 or (most and len(found) == most):
                break
            (ids,), _ = sequences.batch(np.array([row]), 1)
            (tokens,) = self.model.tokenizer.tokens([inputs.texts[row]])
            last = int(windows[row])
            inside = [at if 0 <= at < len(ids) else None for at in range(last - width + 1, last + 1)]
            words = [None if at is None else tokens[at] for at in inside]
            if tuple(words) not in found:
                table = slot_table(convolution, self.scorer.table[ids[[at or 0 for at in inside]]].float())
                slots = [0 if at is None else round(table[slot, slot, own].item(), 4) for slot, at in enumerate(inside)]
                found[tuple(words)] = {"words": words, "slots": slots, "activation": round(float(activations[row]), 4)}
        return list(found.values())

    def _accuracy(self, gold: list[Labelling], answers: list[Record]) -> float | None:
        header = self.model.header
        outcomes = Outcomes()
        outcomes.add(gold, answers)
        if not outcomes.gold:
            return None
        accuracy: float = report(outcomes, header.labels, header.label_case, ignore, header.none_label)["accuracy"]
        return accuracy


def _threshold(activations: Any, agrees: Any, purity: float) -> float:
    """The lowest activation from which up at least `purity` of the texts are predicted as the filter's label."""
    order = np.argsort(-activations, kind="stable")
    ranked = activations[order]
    pure = np.cumsum(agrees[order]) >= purity * np.arange(1, len(order) + 1)
    pure &= np.append(ranked[1:] < ranked[:-1], True)  # equal activations go together
    return float(ranked[pure].min(initial=np.inf))
