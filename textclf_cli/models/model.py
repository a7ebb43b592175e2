"""A trained model of any architecture: what the commands and the Python API predict with."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.keywords import checks_keywords
from textclf_cli.core.runtime import Runtime, check_device
from textclf_cli.core.threads import cores_for, ordered_map
from textclf_cli.data.inputs import Inputs, read_inputs
from textclf_cli.data.labelled_rows import Task
from textclf_cli.data.stamps import Stamps
from textclf_cli.errors import ModelError, UsageError
from textclf_cli.io.batch import OBJECTS_A_BATCH, Batch
from textclf_cli.io.decoding import Record
from textclf_cli.io.fields import Text
from textclf_cli.io.label_values import Label
from textclf_cli.io.output import Sink, open_file
from textclf_cli.io.reading import scan
from textclf_cli.io.rejects import Rejects
from textclf_cli.models import file, label_scores
from textclf_cli.models.answers import (
    answers,
    answers_with_probabilities,
    id_of_none_label,
    label_named,
    numeric_answers,
)
from textclf_cli.models.architecture import Scorer, Scores
from textclf_cli.models.registry import restorer
from textclf_cli.models.tensors import Tensors
from textclf_cli.text.tokenizer import Tokenizer, make_tokenizer

SCORER = "scorer/"  # the namespace of the architecture's tensors
BLOBS = "tokenizer/model", "tokenizer/words", "profile/sketch"
MOST_SCORES_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained classifier. It is immutable, so threads may use one at once, and it can be pickled."""

    header: file.Header
    tokenizer: Tokenizer
    scorer: Scorer
    word_list: bytes = b""  # one a line
    sketch: bytes = b""  # of the training texts' hashes
    facts: Record = field(default_factory=dict)  # about the file that it came from
    summary: Record | None = None  # `train`'s, on a model fresh from training
    device: str = "auto"  # as it was asked for; a copy of the model asks for the same

    @cached_property
    def _stamps(self) -> Stamps:
        return Stamps(self.tokenizer, only_checking=True)

    def words(self) -> list[str]:
        """Common words of the training data, commonest first. The model knows rarer ones only as hashes."""
        return self.word_list.decode(errors="replace").split("\n")[:-1]

    @property
    def is_from_names(self) -> bool:
        """Whether an encoder taught it from label names, so that some of its training rows may have had no label."""
        return "pseudo_labelled" in self.header.profile

    @property
    def labels(self) -> list[Label]:
        return list(self.header.labels)

    @cached_property
    def none_id(self) -> int | None:
        """The none label's place in `labels`, if the model learned it as a class."""
        return id_of_none_label(self.header.none_label, self.header.labels)

    def with_header(self, **changes: Any) -> "Model":
        """A copy in which these fields of the header are changed."""
        return replace(self, header=msgspec.structs.replace(self.header, **changes))

    @checks_keywords
    def predict(
        self,
        texts: Any,
        *,
        text: str | Sequence[str] | None = None,
        top: int = 0,
        min_confidence: float = 0,
        score: Label | None = None,
        jobs: int | None = None,
    ) -> list[Record]:
        """For each text, list of tokens, record or table row, the fields that `textclf predict` would add.

        `text` names the fields to read, if they are not those that the model was trained on.
        `score` names a label whose probability to add.
        """
        self.check_calibrated()
        score_id = self.score_id(score)
        inputs = self.inputs_of(texts, text)
        if len(inputs.texts) <= OBJECTS_A_BATCH:
            return self.answer(inputs, top, min_confidence, score_id)
        parts = _in_parts(inputs, OBJECTS_A_BATCH)
        answered = ordered_map(lambda part: self.answer(part, top, min_confidence, score_id), parts, cores_for(jobs))
        return list(chain.from_iterable(answered))

    @checks_keywords
    def probabilities(self, texts: Any, *, text: str | Sequence[str] | None = None) -> NDArray[np.float32]:
        """A row for each text and a column for each of `labels`, even where `predict` would abstain."""
        return self.header.calibration.probabilities(self.scorer.scores(self.inputs_of(texts, text)).values)

    def read(self, batch: Batch, fields: Sequence[str]) -> Inputs:
        """What to predict from, for each record."""
        self._stamps.check(batch, fields)
        return read_inputs(batch, fields, self.header.feature_fields)

    def read_all(self, batches: Iterable[Batch], fields: Sequence[str], rejects: Rejects) -> Inputs:
        """What to predict from, for each good record. The bad ones go to `rejects`."""
        texts: list[Text] = []
        categories: list[list[str]] = []
        for batch, inputs in scan(batches, lambda batch: self.read(batch, fields), rejects):
            texts += batch.good(list(inputs.texts))
            categories += batch.good(list(inputs.categories or []))
        return Inputs(texts, categories or None)

    def check_calibrated(self) -> None:
        """Raises ModelError if the model has a precision target but no thresholds yet, as after retraining.

        It would otherwise answer everything, and nobody would notice.
        """
        if (promise := self.header.promise) and promise.thresholds is None:
            raise ModelError(
                f"the model promises a precision of {promise.precision:g} but is not calibrated yet; "
                "run `textclf calibrate` on recent labelled records"
            )

    def check_classifier(self, what: str) -> None:
        """Raises UsageError for a numeric model. `what` is the command or option that needs labels."""
        if self.header.numeric:
            raise UsageError(f"{what} does not apply to a numeric model, which predicts a number and not a label")

    def check_options(self, options: Mapping[str, object]) -> None:
        """`check_classifier`, for each of these options that was given."""
        for name, value in options.items():
            if value:
                self.check_classifier(name)

    def score_id(self, name: Label | None) -> int | None:
        """The place in `labels` of the label that `--score` names, if it names one."""
        if name is None:
            return None
        self.check_classifier("--score")
        return label_named(name, self.header.labels)

    def answer(
        self, inputs: Inputs, top: int = 0, min_confidence: float = 0, score_id: int | None = None
    ) -> list[Record]:
        """`predict`, for texts that are known to be valid."""
        if len(inputs.texts) == 1:  # as in a service, where the rest would be a tenth of the time
            return self.answers(self.scorer.scores(inputs), top, min_confidence, score_id)
        results = []
        for scores in self.scores_in_parts(inputs):
            results += self.answers(scores, top, min_confidence, score_id)
        return results

    def scores_in_parts(self, inputs: Inputs) -> Iterator[Scores]:
        """Scores the inputs some rows at a time, so that many labels do not take much memory."""
        return map(self.scorer.scores, _in_parts(inputs, max(1, MOST_SCORES_AT_ONCE // len(self.header.labels))))

    def answers(
        self, scores: Scores, top: int = 0, min_confidence: float = 0, score_id: int | None = None
    ) -> list[Record]:
        """`answer`, for rows that are already scored."""
        header = self.header
        if header.numeric:
            self.check_options({"--top": top, "--min-confidence": min_confidence})
            numbers = self.expectations(scores).round(self.decimals)
            return _mark_truncated(numeric_answers(scores, numbers), scores)
        results = answers(
            scores, header.calibration, header.labels, top, min_confidence, self.floors, header.none_label, score_id
        )
        return _mark_truncated(results, scores)

    def answers_with_probabilities(
        self, scores: Scores, top: int = 0, min_confidence: float = 0
    ) -> tuple[list[Record], NDArray[np.float32]]:
        """The result of `answers`, and the probabilities that it came from."""
        header = self.header
        results, probabilities = answers_with_probabilities(
            scores, header.calibration, header.labels, top, min_confidence, self.floors, header.none_label
        )
        return _mark_truncated(results, scores), probabilities

    def expectations(self, scores: Scores) -> NDArray[np.float64]:
        """The number that a numeric model predicts for each row: the mean of its bins, by their probabilities."""
        return label_scores.expectations(self.header.calibration.probabilities(scores.values), self.bin_values)

    @cached_property
    def bin_values(self) -> NDArray[np.float64]:
        """A numeric model's labels."""
        return np.array(self.header.labels, float)

    @cached_property
    def decimals(self) -> int:
        """How many decimals a numeric model's predictions have."""
        return label_scores.shown_decimals(self.bin_values)

    @cached_property
    def floors(self) -> list[float] | None:
        """For each label, the least confidence at which the model's precision target lets it answer."""
        return self.header.promise.thresholds if self.header.promise else None

    def describe(self) -> Record:
        """What `textclf inspect` writes."""
        described: Record = msgspec.to_builtins(self.header)
        return described | self.facts

    def to_bytes(self) -> bytes:
        """The bytes of the model's file. `from_bytes` reads them."""
        return file.encode(self.header, self._tensors())

    def write(self, sink: Sink, after_piece: Callable[[], None] | None = None) -> int:
        """Writes the model's file, and returns its size. See `file.encode_in_pieces` for `after_piece`."""
        return sum(map(sink.write, file.encode_in_pieces(self.header, self._tensors(), after_piece)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model's file, which appears whole or not at all."""
        with open_file(os.fspath(path)) as sink:
            self.write(sink)

    def _tensors(self) -> Tensors:
        tensors = {SCORER + name: tensor for name, tensor in self.scorer.tensors().items()}
        blobs = dict(zip(BLOBS, (self.tokenizer.learned, self.word_list, self.sketch), strict=True))
        return tensors | {name: np.frombuffer(blob, np.uint8) for name, blob in blobs.items() if blob}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies the model as the bytes of its file: kernels and devices cannot be pickled.

        The summary goes without its `label_shares`, which quote training texts.
        """
        summary = self.summary and {name: value for name, value in self.summary.items() if name != "label_shares"}
        return _unpickle, (self.to_bytes(), self.device, self.header, self.facts, summary)

    def inputs_of(self, data: Any, text: str | Sequence[str] | None = None) -> Inputs:
        """What to predict from, for a Python program's texts, records or table. A bad row raises DataError."""
        if self._are_whole_inputs(data):
            return Inputs(data)
        from textclf_cli.io.frames import as_fields, listed, open_data, raise_first_fault  # no command needs it

        if (values := listed(data)) is not None:
            data = values  # an iterator has now been used up
        if self._are_whole_inputs(data):
            return Inputs(data)
        fields = as_fields(text) or self.header.text_fields
        texts: list[Text] = []
        categories: list[list[str]] = []
        for batch in open_data(data, fields[0]).batches():
            inputs = self.read(batch, fields)
            raise_first_fault(batch)
            texts += inputs.texts
            categories += inputs.categories or []
        return Inputs(texts, categories or None)

    def _are_whole_inputs(self, data: Any) -> bool:
        """Whether `data` is a list of strings, and the model reads nothing else of a record."""
        return type(data) is list and set(map(type, data)) <= {str} and not self.header.feature_fields


def _mark_truncated(results: list[Record], scores: Scores) -> list[Record]:
    for row in scores.cut.nonzero()[0].tolist():
        results[row]["text_truncated"] = True
    return results


def _in_parts(inputs: Inputs, size: int) -> list[Inputs]:
    if 0 < len(inputs) <= size:
        return [inputs]
    return [inputs[start : start + size] for start in range(0, len(inputs), size)]


@checks_keywords
def load(path: str | os.PathLike[str], *, device: str = "auto") -> Model:
    """Reads and verifies a model file. The model does not need the file afterwards."""
    return load_model(os.fspath(path), Runtime(cores_for(None), check_device(device)))


@checks_keywords
def from_bytes(data: bytes, *, device: str = "auto") -> Model:
    """`load`, for the bytes of a model file."""
    return model_from_bytes(bytes(data), Runtime(cores_for(None), check_device(device)))


def load_model(path: str, runtime: Runtime) -> Model:
    """`load`, with the threads and the device of a runtime."""
    with _blaming(path):
        return _restore(file.read(path), runtime)


def model_from_bytes(data: bytes, runtime: Runtime) -> Model:
    """`from_bytes`, with the threads and the device of a runtime."""
    with _blaming("<bytes>"):
        return _restore(file.decode(data), runtime)


def _unpickle(data: bytes, device: str, header: file.Header, facts: Record, summary: Record | None) -> Model:
    """The header is passed as it was, since decoding may turn a 0 into 0.0, and the copy must save the same bytes."""
    return replace(from_bytes(data, device=device), header=header, facts=facts, summary=summary)


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    """Names the source in the error of a model that cannot be used."""
    try:
        yield
    except (ModelError, msgspec.ValidationError) as error:
        raise ModelError(f"{source}: cannot use this model: {error}") from None


def _restore(contents: file.Contents, runtime: Runtime) -> Model:
    header, tensors, facts = contents
    restore = restorer(header.arch)
    learned, words, sketch = (tensors[name].tobytes() if name in tensors else b"" for name in BLOBS)
    tokenizer = make_tokenizer(header.tokenizer, learned)
    task = Task(tokenizer, len(header.labels), header.multi_label)
    own = {name.removeprefix(SCORER): tensor for name, tensor in tensors.items() if name.startswith(SCORER)}
    scorer = restore(task, header.settings, own, runtime)
    return Model(header, tokenizer, scorer, word_list=words, sketch=sketch, facts=facts, device=runtime.device)
