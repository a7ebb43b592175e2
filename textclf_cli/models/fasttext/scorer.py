"""The saved form of a model imported from fastText, and prediction with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import Task
from textclf_cli.errors import ModelError
from textclf_cli.io.fields import Text, as_string
from textclf_cli.models.architecture import Attributions, Scores
from textclf_cli.models.fasttext.bag_kernel import Table
from textclf_cli.models.fasttext.losses import MULTI_LABEL_LOSSES, Head, make_head
from textclf_cli.models.fasttext.output_kernel import multiply
from textclf_cli.models.fasttext.settings import FastTextSettings
from textclf_cli.models.tensors import Tensors, checked
from textclf_cli.text.keys import Keys
from textclf_cli.text.tokenizer import WORDS
from textclf_cli.text.whitespace import token_spans

TENSORS = ("keys", "word_hashes", "word_sizes", "rows", "label_counts", "kept_buckets", "output")
SCORES_IN_CACHE = 30_000  # the output layer takes so many at a time


def is_folded(head: Head, dim: int) -> bool:
    """Whether the output matrix is multiplied into the rows, which is done unless that would widen them."""
    return head.outputs <= dim


@dataclass(frozen=True, eq=False)
class FastTextScorer:
    """Scores as fastText does: logits are the mean of a text's rows, times `output` unless that is folded in."""

    options: FastTextSettings
    keys: Keys  # of the words as the tokenizer hashes them; only `drift` uses these
    word_hashes: NDArray[np.uint64]  # of the words in the order of their rows, then of the labels, which texts skip
    word_sizes: NDArray[np.int32]  # how many of fastText's rows each word's is the sum of: its own and its subwords'
    rows: Floats  # one for each word, then for each bucket
    label_counts: NDArray[np.int64]
    kept_buckets: NDArray[np.int32] | None  # ascending; those that have a row, if the model is pruned
    output: Floats | None  # a column for each logit

    @cached_property
    def table(self) -> Table:
        return Table(self.options, self.word_hashes, self.word_sizes, self.rows, self.kept_buckets)

    @cached_property
    def head(self) -> Head:
        return make_head(self.options.loss, self.label_counts)

    def scores(self, inputs: Inputs) -> Scores:
        """As fastText does, it answers even if no word is known. Only a blank text is not answered."""
        means, sizes, tokens, cut = self.table.means(_as_utf8(inputs.texts))
        known = (sizes > 0) & ((tokens > 0) | cut)
        values = np.empty((len(means), len(self.label_counts)), np.float32)
        step = max(1, SCORES_IN_CACHE // values.shape[1])
        for first in range(0, len(means), step):
            values[first : first + step] = self.head.scores(self._logits(means[first : first + step]))
        return Scores(values, tokens.astype(np.int32), known.astype(np.int32), cut)

    def attribute(self, inputs: Inputs, chosen: Rows, other: Rows) -> Attributions:
        """The base is what no word accounts for: the row of `</s>`, and the rounding or the tree of the loss."""
        texts = _as_utf8(inputs.texts)
        means, sizes, tokens, _ = self.table.means(texts)
        logits = self._logits(means)
        directions = self.head.slopes(logits, chosen, other) / np.maximum(sizes, 1)[:, None]
        if self.output is not None:
            directions = multiply(directions.astype(np.float32), np.ascontiguousarray(self.output.T)).astype(float)
        (owners, firsts, lasts), weights = self.table.attribute(texts, directions, int(tokens.sum()))
        _number_by_items(inputs.texts, owners, firsts, lasts)

        scores, each = self.head.scores(logits), np.arange(len(texts))
        margins = scores[each, chosen] - np.where(other >= 0, scores[each, other], 0)
        bases = margins - np.bincount(owners, weights, len(texts))
        return Attributions(
            self.head.method, bases.astype(np.float32), owners, firsts, lasts, weights.astype(np.float32)
        )

    def _logits(self, means: Floats) -> Floats:
        logits: Floats = means if self.output is None else multiply(means, self.output)
        return logits

    def settings(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self.options)

    def tensors(self) -> Tensors:
        return {name: getattr(self, name) for name in TENSORS if getattr(self, name) is not None}


def _as_utf8(texts: Sequence[Text]) -> list[bytes]:
    """The texts in UTF-8. A list counts as its items joined by spaces, which is how fastText would be given it."""
    return [as_string(text).encode("utf-8", "surrogatepass") for text in texts]


def _number_by_items(texts: Sequence[Text], owners: Rows, firsts: Rows, lasts: Rows) -> None:
    """Renumbers the tokens of lists in place. To `explain` each item is one token, even if it holds spaces."""
    bounds = np.searchsorted(owners, np.arange(len(texts) + 1))
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            item_starts = WORDS.all_spans([text])[1][:, 0]
            items = np.searchsorted(item_starts, token_spans(" ".join(text))[:, 0], side="right") - 1
            part = slice(bounds[index], bounds[index + 1])
            firsts[part], lasts[part] = items[firsts[part]].clip(0), items[lasts[part]].clip(0)


def restore(task: Task, settings: dict[str, Any], tensors: Tensors, runtime: Runtime) -> FastTextScorer:
    """Rebuilds a scorer from its saved settings and tensors. Raises ModelError unless they are sound."""
    if runtime.device.startswith("cuda"):
        runtime.notify("models from fastText are fastest on the CPU, so this one runs there")
    options = msgspec.convert(settings, FastTextSettings)
    label_counts = checked(tensors, "label_counts", np.int64, task.labels)
    head = make_head(options.loss, label_counts)
    if task.multi_label != (options.loss in MULTI_LABEL_LOSSES) or not head.outputs:
        raise ModelError("its loss does not match its labels")

    word_sizes = checked(tensors, "word_sizes", np.int32, None)
    kept, buckets = None, options.buckets
    if options.pruned:
        kept = checked(tensors, "kept_buckets", np.int32, None)
        buckets = len(kept)
        if (np.diff(kept, prepend=-1, append=options.buckets) <= 0).any():
            raise ModelError("its list of pruned buckets is inconsistent")
    folded = is_folded(head, options.dim)
    return FastTextScorer(
        options=options,
        keys=checked(tensors, "keys", np.uint32, None),
        word_hashes=checked(tensors, "word_hashes", np.uint64, len(word_sizes) + task.labels),
        word_sizes=word_sizes,
        rows=checked(tensors, "rows", np.float32, len(word_sizes) + buckets, head.outputs if folded else options.dim),
        label_counts=label_counts,
        kept_buckets=kept,
        output=None if folded else checked(tensors, "output", np.float32, options.dim, head.outputs),
    )
