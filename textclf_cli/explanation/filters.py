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
from textclf_cli.models.neural.network import within
from textclf_cli.models.neural.scorer import run


class FilterAnalysis:
    def __init__(self, model: Model) -> None:
        self.model, self.scorer = model, model.scorer
        network = getattr(model.scorer, "network", None)
        if not isinstance(network, Convolutional) or (network.settings.blocks, network.settings.pooling) != (1, "max"):
            raise UsageError("--filters needs a model of --arch cnn with one block and max pooling")
        self.network = network
        self.convolutions: list[Any] = [branch[0] for branch in network.branches]  # type: ignore[index]

    @device_errors()
    def analyse(self, inputs: Inputs, gold: list[Labelling], purity: float, most: int) -> Record:
        scorer: Any = self.scorer
        sequences, scores = scorer.sequences(inputs), scorer.scores(inputs)
        if not scores.known.any():
            raise DataError("--filters needs records with words that the model knows")
        activations, windows = np.split(run(self._pool, self.network, scorer.table, sequences), 2, axis=1)
        weights, bias = (
            tensor.detach().cpu().numpy() for tensor in (self.network.output.weight, self.network.output.bias)
        )
        classes, calibration = weights.argmax(axis=0), self.model.header.calibration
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
        accuracies = [self._accuracy(gold, self.model.answers(each)) for each in (scores, zeroed)]
        figures = {
            "rows": len(inputs),
            "purity": purity,
            "under_threshold": round(float(1 - informative[used].mean()), 4),
        }
        return figures | {"accuracy": accuracies[0], "accuracy_zeroed": accuracies[1], "filters": filters}

    def _pool(self, vectors: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        """Each filter's pooled activation, and then the window that it came from."""
        pooled = []
        for convolution in self.convolutions:
            values = convolve(convolution, vectors, ids)
            outside = ~within(lengths + convolution.kernel_size[0] - 1, values.shape[1])
            pooled.append(values.masked_fill(outside[..., None], -torch.inf).max(1))
        return torch.cat([best.values.relu() for best in pooled] + [best.indices for best in pooled], 1)

    def _top_ngrams(
        self, index: int, inputs: Inputs, sequences: Any, activations: Any, windows: Any, most: int
    ) -> list[Record]:
        """Distinct ones, with what each word adds from its slot. A slot outside the text has null."""
        convolution, own = (
            self.convolutions[index // self.network.settings.filters],
            index % self.network.settings.filters,
        )
        width, found = convolution.kernel_size[0], {}  # type: ignore[var-annotated]
        for row in np.argsort(-activations, kind="stable")[: 20 * most or None]:
            if activations[row] <= 0 or len(found) == most > 0:
                break
            ids = sequences.batch(np.array([row]), 1)[0][0]
            tokens, places = (
                self.model.tokenizer.tokens([inputs.texts[row]])[0],
                range(int(windows[row]) - width + 1, int(windows[row]) + 1),
            )
            inside = [at if 0 <= at < len(ids) else None for at in places]
            words = [None if at is None else tokens[at] for at in inside]
            if tuple(words) not in found:
                table = slot_table(convolution, self.scorer.table[ids[[at or 0 for at in inside]]].float())  # type: ignore[attr-defined]
                slots = [0 if at is None else round(table[slot, slot, own].item(), 4) for slot, at in enumerate(inside)]
                found[tuple(words)] = {"words": words, "slots": slots, "activation": round(float(activations[row]), 4)}
        return list(found.values())

    def _accuracy(self, gold: list[Labelling], answers: list[Record]) -> float | None:
        outcomes, header = Outcomes(), self.model.header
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
