"""A trained model of any architecture: what the commands and the Python API predict with."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.runtime import Runtime, check_device
from textclf_cli.core.threads import cores_for, ordered_map
from textclf_cli.data.inputs import Inputs, read_inputs
from textclf_cli.data.stamps import Stamps
from textclf_cli.data.training_set import Task
from textclf_cli.errors import DataError, ModelError, UsageError, quote
from textclf_cli.io.batch import OBJECTS_A_BATCH, Batch, ObjectBatch
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label
from textclf_cli.io.output import open_file
from textclf_cli.io.rejects import Rejects
from textclf_cli.models import file
from textclf_cli.models.answers import answers, id_of_none_label
from textclf_cli.models.architecture import Scorer, Scores
from textclf_cli.models.registry import ARCHITECTURES, architecture
from textclf_cli.text.tokenizer import Tokenizer, make_tokenizer

Result = TypeVar("Result")
SCORER = "scorer/"  # the namespace of the architecture's tensors
BLOBS = "tokenizer/model", "tokenizer/words", "profile/sketch"
MOST_SCORES_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Immutable, and safe to share between threads."""

    header: file.Header
    tokenizer: Tokenizer
    scorer: Scorer
    word_list: bytes = b""  # one a line
    sketch: bytes = b""  # of the training texts' hashes
    facts: Record = field(default_factory=dict)  # about the file that it came from
    summary: Record | None = None  # `train`'s, on a model fresh from training

    @cached_property
    def _stamps(self) -> Stamps:
        return Stamps(self.tokenizer, only_checking=True)

    def words(self) -> list[str]:
        """Common words of the training data, commonest first. The model knows rarer ones only as hashes."""
        return self.word_list.decode(errors="replace").split("\n")[:-1]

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

    def predict(
        self, texts: Iterable[Any], *, top: int = 0, min_confidence: float = 0, jobs: int | None = None
    ) -> list[Record]:
        """For each text, list of tokens or record, the fields that `textclf predict` would add."""
        self.check_calibrated()
        inputs = self._as_inputs(texts)
        if len(inputs.texts) <= OBJECTS_A_BATCH:
            return self.answer(inputs, top, min_confidence)
        parts = _in_parts(inputs, OBJECTS_A_BATCH)
        return list(chain(*ordered_map(lambda part: self.answer(part, top, min_confidence), parts, cores_for(jobs))))

    def probabilities(self, texts: Iterable[Any]) -> NDArray[np.float32]:
        """A row for each text and a column for each of `labels`, even where `predict` would abstain."""
        return self.header.calibration.probabilities(self.scorer.scores(self._as_inputs(texts)).values)

    def read(self, batch: Batch, fields: Sequence[str]) -> Inputs:
        """What to predict from, for each record."""
        self._stamps.check(batch, fields)
        return read_inputs(batch, fields, self.header.feature_fields)

    def read_all(self, batches: Iterable[Batch], fields: Sequence[str], rejects: Rejects) -> Inputs:
        texts, categories = [], []
        for batch in batches:
            inputs = self.read(batch, fields)
            rejects.take(batch.size, batch.rejects())
            texts += batch.good(list(inputs.texts))
            categories += batch.good(list(inputs.categories or []))
        return Inputs(texts, categories or None)

    def check_calibrated(self) -> None:
        """A retrained model would otherwise answer everything, and nobody would notice."""
        if (promise := self.header.promise) and promise.thresholds is None:
            raise ModelError(
                f"the model promises a precision of {promise.precision:g} but is not calibrated yet; "
                "run `textclf calibrate` on recent labelled records"
            )

    def answer(self, inputs: Inputs, top: int = 0, min_confidence: float = 0) -> list[Record]:
        """`predict`, for texts that are known to be valid."""
        results = []
        for scores in self.scores_in_parts(inputs):
            results += self.answers(scores, top, min_confidence)
        return results

    def scores_in_parts(self, inputs: Inputs) -> Iterator[Scores]:
        return map(self.scorer.scores, _in_parts(inputs, max(1, MOST_SCORES_AT_ONCE // len(self.header.labels))))

    def answers(self, scores: Scores, top: int = 0, min_confidence: float = 0) -> list[Record]:
        header = self.header
        floors = header.promise.thresholds if header.promise else None
        results = answers(scores, header.calibration, header.labels, top, min_confidence, floors, header.none_label)
        for row in scores.cut.nonzero()[0].tolist():
            results[row]["text_truncated"] = True
        return results

    def describe(self) -> Record:
        """What `textclf inspect` writes."""
        described: Record = msgspec.to_builtins(self.header)
        return described | self.facts

    def to_bytes(self) -> bytearray:
        tensors = {SCORER + name: tensor for name, tensor in self.scorer.tensors().items()}
        blobs = dict(zip(BLOBS, (self.tokenizer.learned, self.word_list, self.sketch), strict=True))
        tensors |= {name: np.frombuffer(blob, np.uint8) for name, blob in blobs.items() if blob}
        return file.encode(self.header, tensors)

    def save(self, path: str | os.PathLike[str]) -> None:
        """The file appears whole or not at all."""
        with open_file(os.fspath(path)) as sink:
            sink.write(self.to_bytes())

    def _as_inputs(self, values: Iterable[Any]) -> Inputs:
        values = _listed(values)
        if set(map(type, values)) <= {str} and not self.header.feature_fields:
            return Inputs(values)
        return self.through_batch(values, lambda batch: self.read(batch, self.header.text_fields))

    def through_batch(self, values: Iterable[Any], read: Callable[[Batch], Result]) -> Result:
        """Applies `read` to texts or records from a Python program, none of which may be bad."""
        field = self.header.text_fields[0]
        batch = ObjectBatch([value if hasattr(value, "keys") else {field: value} for value in _listed(values)], 1)
        result = read(batch)
        for reject in batch.rejects():
            raise DataError(f"text {reject.line}: {reject.cause}")
        return result


def _listed(values: Iterable[Any]) -> list[Any]:
    if isinstance(values, (str, bytes, dict)):
        raise UsageError("pass a list of texts; for one text, predict([text])[0]")
    return list(values)


def _in_parts(inputs: Inputs, size: int) -> list[Inputs]:
    return [inputs] if 0 < len(inputs.texts) <= size else [inputs[at : at + size] for at in range(0, len(inputs), size)]


def load(path: str | os.PathLike[str], *, device: str = "auto") -> Model:
    """Reads and verifies a model file. The model does not need the file afterwards."""
    return load_model(os.fspath(path), Runtime(cores_for(None), check_device(device)))


def load_model(path: str, runtime: Runtime) -> Model:
    try:
        header, tensors, facts = file.read(path)
        if header.arch not in ARCHITECTURES:
            raise ModelError(f"its architecture {quote(header.arch)} is from a newer textclf; upgrade textclf")
        learned, words, sketch = (tensors[name].tobytes() if name in tensors else b"" for name in BLOBS)
        tokenizer = make_tokenizer(header.tokenizer, learned)
        task = Task(tokenizer, len(header.labels), header.multi_label)
        own = {name.removeprefix(SCORER): tensor for name, tensor in tensors.items() if name.startswith(SCORER)}
        return Model(
            header,
            tokenizer,
            architecture(header.arch).restore(task, header.settings, own, runtime),
            words,
            sketch,
            facts,
        )
    except (ModelError, msgspec.ValidationError) as error:
        raise ModelError(f"{path}: cannot use this model: {error}") from None
