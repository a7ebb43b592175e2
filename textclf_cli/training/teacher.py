"""The frozen encoder as a teacher: it learns from the label names and a plan's rows, and labels the unlabelled ones."""

from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.arrays import Floats, Rows
from textclf_cli.core.csr import Csr
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.label_names import LabelName, check_names
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.io.label_values import label_key
from textclf_cli.models.answers import id_of_none_label
from textclf_cli.models.encoder.settings import FINE_TUNING_ONLY, EncoderSettings
from textclf_cli.models.registry import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from textclf_cli.models.scripts import script_of
from textclf_cli.models.settings import flag
from textclf_cli.semisupervised.embedding import Embedder
from textclf_cli.semisupervised.name_vectors import name_phrases, name_vectors
from textclf_cli.semisupervised.pool import MOST_TEXTS
from textclf_cli.semisupervised.self_training import Head, Learned, learn_head
from textclf_cli.text.tokenizer import WORDS
from textclf_cli.training.class_weights import balanced_weights
from textclf_cli.training.none_label import find_none_label
from textclf_cli.training.options import TrainOptions
from textclf_cli.training.plan import TrainingPlan
from textclf_cli.training.unlabelled import keeps_the_teacher

SAMPLED_TEXTS = 500
NONE_DESCRIPTION = "other"  # for a none label without one; distance from the names alone finds few of its texts


class Teacher:
    """Holds the vectors of the names, of the unlabelled rows, and of as many labelled rows as it needs."""

    def __init__(self, plan: TrainingPlan, inputs: Inputs, is_unlabelled: NDArray[np.bool_], runtime: Runtime) -> None:
        """`inputs` are those of the plan's rows as they were read, before any tokenizer."""
        self.data, self.options = plan.data, plan.options
        self.inputs = inputs
        self.is_unlabelled = is_unlabelled
        self.none_id = id_of_none_label(find_none_label(plan), self.data.label_names)
        names = self._checked_names(plan, runtime)

        self.embedder = _embedder(self.options, runtime)
        labelled = np.flatnonzero(~is_unlabelled & self.data.representatives)[:MOST_TEXTS]  # they come shuffled
        self.embedded = np.union1d(labelled, np.flatnonzero(is_unlabelled))
        none_label = None if self.none_id is None else names[self.none_id].label
        self.phrases = name_phrases(names, none_label)
        self.none_is_vague = False
        if (
            self.none_id is not None
            and not names[self.none_id].description
            and self.none_id not in self.data.labels.ids
        ):
            self.none_is_vague = True
            names[self.none_id] = names[self.none_id]._replace(description=NONE_DESCRIPTION)
        self.names = name_vectors(names, self.embedder, none_label)
        self.vectors = self.embedder(inputs.take(self.embedded).texts)

    def _checked_names(self, plan: TrainingPlan, runtime: Runtime) -> list[LabelName]:
        """Each label's name and description. Names that cannot be learned from are refused before any work is done."""
        descriptions = {plan.label_set.find(name.label): name.description for name in self.options.label_names}
        names = [LabelName(label_key(one), descriptions.get(id, "")) for id, one in enumerate(self.data.label_names)]
        if len(names) < 2 and not self.data.task.multi_label:
            advice = "list another, or name the label of all other texts with --none-label"
            raise DataError(f"{quote(names[0].label)} is the only label, and a classifier needs two; {advice}")
        with_rows = {names[id].label for id in np.unique(self.data.labels.ids).tolist()}
        check_names([name for id, name in enumerate(names) if id != self.none_id], with_rows, runtime.notify)
        return names

    def vectors_of(self, rows: Rows) -> Floats:
        """The vectors of some of the `embedded` rows."""
        return self.vectors[np.searchsorted(self.embedded, rows)]

    def learn(self, rows: Rows) -> Learned:
        """Learns a head from the names and these rows alone."""
        rows = np.intersect1d(rows, self.embedded)
        unlabelled, labelled = rows[self.is_unlabelled[rows]], rows[~self.is_unlabelled[rows]]
        return learn_head(
            self.vectors_of(unlabelled),
            self.names,
            self.vectors_of(labelled),
            self.data.targets(labelled),
            multi_label=self.data.task.multi_label,
            none_label=self.none_id,
            none_is_vague=self.none_is_vague,
            seed=self.options.seed,
        )

    def labelled_by(self, head: Head, rows: Rows) -> LabelledRows:
        """These rows, with the head's answer as the label of each that has none."""
        data = self.data.take(rows)
        pool = np.flatnonzero(self.is_unlabelled[rows])
        answers, ids = np.nonzero(head.chosen(self.vectors_of(rows[pool])))
        owners = np.concatenate([data.labels.owners, pool[answers]])
        ids = np.concatenate([data.labels.ids, ids])[np.argsort(owners, kind="stable")]
        labels = Csr.from_sizes(np.bincount(owners, minlength=len(data)), ids)

        weights = data.weights.astype(float)
        if self.options.class_weight == "balanced" and not data.task.multi_label:
            with np.errstate(divide="ignore", invalid="ignore"):  # a label may have no rows
                weights = balanced_weights(weights, labels, data.sources)
        weights = np.maximum(weights / weights.mean(), 1e-9)
        return replace(data, labels=labels, weights=weights.astype(np.float32), marks=None)


def check_script(inputs: Inputs) -> None:
    """Refuses texts that the default encoder cannot read, for a run in which no score would show it."""
    scripts = Counter(script_of(word) for words in WORDS.tokens(inputs[:SAMPLED_TEXTS].texts) for word in words)
    del scripts[None]
    if 2 * scripts["LATIN"] < scripts.total():
        advice = f"pass a multilingual one, such as --encoder {MULTILINGUAL_ENCODER}"
        raise DataError(f"most words are not in the Latin alphabet, and the default encoder reads English; {advice}")


def _embedder(options: TrainOptions, runtime: Runtime) -> Embedder:
    settings = options.settings
    if not isinstance(settings, EncoderSettings):
        return Embedder(options.given.get("encoder", DEFAULT_ENCODER), runtime)
    if keeps_the_teacher(options) and (unused := settings.changed(FINE_TUNING_ONLY)):
        raise UsageError(f"{flag(unused[0])} does not apply to the frozen encoder of --label-names; pass --no-freeze")
    return Embedder(settings.encoder, runtime, msgspec.structs.replace(settings, freeze=True))
