"""Labels a Spark DataFrame as `textclf predict` labels records. See docs/clusters.md."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple

import pyarrow
import pyarrow.compute
from pyspark.sql import DataFrame, types
from pyspark.sql.pandas.types import to_arrow_type

from textclf_cli.core.runtime import Runtime, check_device
from textclf_cli.errors import DataError, quote
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import MISSING, find
from textclf_cli.io.label_values import Label
from textclf_cli.io.ownership import OwnedFields
from textclf_cli.models.model import Model, load, model_from_bytes
from textclf_cli.operations.predict import PredictOptions, Predictor

MODELS_A_WORKER = 4
_EXAMPLES = {
    types.StringType: "text",
    types.BooleanType: True,
    types.IntegralType: 1,
    types.FloatType: 0.5,
    types.DoubleType: 0.5,
    types.NullType: None,
}
_PLAIN = tuple(_EXAMPLES)
_loaded: dict[tuple[str, str], Model] = {}  # by checksum and device; Spark keeps a Python worker from task to task


def predict(
    frame: DataFrame,
    model: Model | str | os.PathLike[str],
    *,
    text: str | Sequence[str] = (),
    top: int = 0,
    min_confidence: float = 0,
    score: Label | None = None,
    min_score: float | None = None,
    into: str | None = None,
    overwrite: bool = False,
    device: str = "cpu",
) -> DataFrame:
    """Returns `frame` with a column for each field that `textclf predict` adds.

    The keywords are that command's options. A path to a model is read on the driver.
    """
    model = model if isinstance(model, Model) else load(model, device="cpu")
    fields = [text] if text and isinstance(text, str) else list(text)
    options = PredictOptions(
        text=fields,
        top=top,
        min_confidence=min_confidence,
        score=score,
        min_score=min_score,
        into=into,
        overwrite=overwrite,
    )
    predictor = Predictor(model, options)
    answer_type = _answer_type(model, options)
    added = answer_type.fields if into is None else [types.StructField(into, answer_type)]
    replaced = _replaced_columns(frame.schema, predictor.owned)
    kept = [index for index in range(len(frame.columns)) if index not in replaced]
    data = model.to_bytes()
    task = _Task(
        data=data,
        checksum=hashlib.sha256(data).hexdigest(),
        device=check_device(device),
        sources=_sources(frame.schema, predictor.text_fields(model), model.header.feature_fields),
        kept=kept,
        replaced=replaced,
        answer_type=answer_type,
        options=options,
    )
    columns = [*(frame.schema[index] for index in kept), *added]
    # Columns pass under their numbers, since mapInArrow trips on names that repeat or hold a dot.
    schema = [types.StructField(str(n), one.dataType, one.nullable, one.metadata) for n, one in enumerate(columns)]
    numbered = frame.toDF(*map(str, range(len(frame.columns))))
    return numbered.mapInArrow(task.run, types.StructType(schema)).toDF(*(column.name for column in columns))


# On the driver: all that the schema decides, so that a mistake fails before any task starts.


def _label_type(labels: Sequence[Label]) -> types.DataType:
    """The type of a column of labels: a string, unless one other type holds every label exactly."""
    if all(isinstance(label, bool) for label in labels):
        return types.BooleanType()
    if all(type(label) is int and -(2**63) <= label < 2**63 for label in labels):
        return types.LongType()
    if all(type(label) is float or (type(label) is int and abs(label) <= 2**53) for label in labels):
        return types.DoubleType()
    return types.StringType()


def _answer_type(model: Model, options: PredictOptions) -> types.StructType:
    """The type of the new columns, as one struct."""
    label = types.DoubleType() if model.header.numeric else _label_type(model.labels)
    probability = types.DoubleType()
    prediction = types.ArrayType(label) if model.header.multi_label else label
    confidence = types.ArrayType(probability) if model.header.multi_label else probability
    answer = types.StructType().add("prediction", prediction)
    if options.score is not None:
        answer.add("score", probability)
    answer.add("confidence", confidence).add("abstained", types.StringType()).add("guess", prediction)
    if options.top:
        answer.add("top", types.ArrayType(types.StructType().add("label", label).add("probability", probability)))
    return answer.add("text_truncated", types.BooleanType())


def _example(kind: types.DataType) -> Any:
    """An example value of a column type, such as textclf could have written.

    The driver knows only types. With an example row it can apply the commands' rules of ownership to them.
    """
    if isinstance(kind, types.StructType):
        record = _sorted({field.name: _example(field.dataType) for field in kind})
        # From JSON, Spark reads a field that is always null as a string, and one that is always [] as strings.
        for name in ("base", "margin", "running"):
            if isinstance(record.get(name), str):
                record[name] = None
        for name in ("explanation", "running"):
            if record.get(name) == [_EXAMPLES[types.StringType]]:
                record[name] = []
        # Every run's columns fit a row that abstained, even those of a run that answered no row.
        if isinstance(record.get("abstained"), str):
            record["abstained"] = "empty"
            for name in record.keys() & {"prediction", "confidence", "guess"}:
                record[name] = None
        return record
    if isinstance(kind, types.ArrayType):
        return [_example(kind.elementType)]
    return next((value for plain, value in _EXAMPLES.items() if isinstance(kind, plain)), kind)


def _sorted(record: Record) -> Record:
    """Sorts the keys. The order of columns, unlike that of a line's keys, says nothing of who wrote them."""
    return dict(sorted(record.items()))


def _replaced_columns(schema: types.StructType, owned: OwnedFields) -> dict[int, str]:
    """The number and name of each column that makes way for the new ones."""
    example = _example(schema)
    stale = owned.stale(example)
    # Spark does not tell names apart by case, so the new columns cannot stand beside these.
    new_names = {name.lower() for name in owned.top_level}
    other_case = [name for name in schema.names if name.lower() in new_names and name not in stale]
    if (theirs := owned.collisions(example) + other_case) and not owned.overwrite:
        raise _collision(theirs[0])
    return {index: name for index, name in enumerate(schema.names) if name in stale or name in other_case}


def _collision(name: str) -> DataError:
    return DataError(
        f"the DataFrame has a column {quote(name)} of its own; "
        "pass into=NAME to nest the new columns under another name, or overwrite=True to replace it"
    )


class _Source(NamedTuple):
    path: tuple[int, ...]  # a column's number, then those of fields within structs
    kind: types.DataType


def _as_record(schema: types.StructType, path: tuple[int, ...] = ()) -> Record:
    """The schema as a record of `_Source`, so that `find` can apply the commands' rules for dots and case."""
    return {
        field.name: _as_record(field.dataType, (*path, index))
        if isinstance(field.dataType, types.StructType)
        else _Source((*path, index), field.dataType)
        for index, field in enumerate(schema)
    }


def _sources(schema: types.StructType, texts: Sequence[str], features: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """The path to each field that the model reads. As in a record, one of several text fields is enough."""
    record = _as_record(schema)
    try:
        found = {field: source for field in (*texts, *features) if (source := find(record, field)) is not MISSING}
    except BadRecord as fault:
        raise DataError(str(fault)) from None
    among = f"among {quote(schema.names, 120)}"
    if found.keys().isdisjoint(texts):
        raise DataError(f"no column {' or '.join(map(quote, texts))} {among}; name the column with text=NAME")
    for field in features:
        if field not in found:
            raise DataError(f"no column {quote(field)} {among}; the model reads it as a feature")
    for field, source in found.items():
        if not (isinstance(source, _Source) and _is_readable(source.kind, as_text=field in texts)):
            raise DataError(f"cannot read the column {quote(field)}; cast it to a string, or name a field within it")
    return {field: source.path for field, source in found.items()}


def _is_readable(kind: types.DataType, as_text: bool) -> bool:
    if isinstance(kind, types.ArrayType):
        return isinstance(kind.elementType, types.StringType if as_text else _PLAIN)
    return isinstance(kind, _PLAIN)


# On the workers.


@dataclasses.dataclass(frozen=True)
class _Task:
    """What a worker needs to label its rows. Spark pickles it, and broadcasts it if it is large."""

    data: bytes  # of the model file
    checksum: str
    device: str
    sources: dict[str, tuple[int, ...]]
    kept: list[int]
    replaced: dict[int, str]
    answer_type: types.StructType
    options: PredictOptions

    def run(self, batches: Iterator[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        predictor = Predictor(self._model(), self.options)
        answer_type = to_arrow_type(self.answer_type)
        spellings = {} if predictor.model.header.numeric else _spellings(predictor.model.labels)
        for batch in batches:
            self._check_replaced(batch, predictor.owned)
            rows = _ColumnBatch(batch, self.sources)
            answers = predictor.answers(rows)
            if rows.faults:
                raise DataError(str(rows.faults[min(rows.faults)]))
            if spellings:
                _respell(answers, spellings)
            nested = pyarrow.array(answers, answer_type)
            added = nested.flatten() if self.options.into is None else [nested]
            columns = [*map(batch.column, self.kept), *added]
            labelled = pyarrow.RecordBatch.from_arrays(columns, list(map(str, range(len(columns)))))
            if predictor.select:
                labelled = labelled.take(pyarrow.array(predictor.select(answers), pyarrow.int64()))
            yield labelled

    def _check_replaced(self, batch: pyarrow.RecordBatch, owned: OwnedFields) -> None:
        """Checks that textclf wrote the values of the columns that go. The driver saw only their types."""
        if owned.overwrite:
            return
        for row in zip(*(batch.column(index).to_pylist() for index in self.replaced), strict=True):
            record = _sorted(dict(zip(self.replaced.values(), row, strict=True)))
            filled = [name for name, value in record.items() if value is not None]
            stale = owned.stale(record)
            theirs = owned.collisions(record) + [name for name in filled if name not in stale]
            if filled and theirs:
                raise _collision(theirs[0])

    def _model(self) -> Model:
        key = self.checksum, self.device
        if key not in _loaded:
            if len(_loaded) == MODELS_A_WORKER:
                del _loaded[next(iter(_loaded))]
            _loaded[key] = model_from_bytes(self.data, Runtime(1, self.device))  # Spark runs a task on each core
        return _loaded[key]


class _ColumnBatch(Batch):
    """The columns of an Arrow batch that the model reads. The others never become Python objects."""

    def __init__(self, batch: pyarrow.RecordBatch, sources: dict[str, tuple[int, ...]]) -> None:
        super().__init__(batch.num_rows)
        self.columns: dict[str, list[Any]] = {
            field: reduce(pyarrow.compute.struct_field, inner, batch.column(first)).to_pylist()
            for field, (first, *inner) in sources.items()
        }

    @cached_property
    def records(self) -> list[Record]:
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*self.columns.values(), strict=True)]

    def column(self, field: str) -> list[Any]:
        return self.columns.get(field) or [MISSING] * self.size

    def rows_with(self, keys: Sequence[str]) -> list[int]:
        return [] if self.columns.keys().isdisjoint(keys) else list(range(self.size))

    def required_columns(self, fields: Sequence[str], option: str) -> list[list[Any]]:
        return [self.column(field) for field in fields]  # the driver has checked them


def _spellings(labels: Sequence[Label]) -> dict[tuple[type, Label], str]:
    """How to spell each label that a string column cannot take as it is. The key has the type, as True == 1."""
    if not isinstance(_label_type(labels), types.StringType):
        return {}
    spellings = {}
    for label in labels:
        spelt = label.encode(errors="backslashreplace").decode() if isinstance(label, str) else json.dumps(label)
        if spelt != label:
            spellings[type(label), label] = spelt
    return spellings


def _respell(answers: list[Record], spellings: dict[tuple[type, Label], str]) -> None:
    def spelt(value: Any) -> Any:
        return list(map(spelt, value)) if isinstance(value, list) else spellings.get((type(value), value), value)

    for answer in answers:
        answer["prediction"], answer["guess"] = spelt(answer["prediction"]), spelt(answer.get("guess"))
        for entry in answer.get("top", ()):
            entry["label"] = spelt(entry["label"])
