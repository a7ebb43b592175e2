"""`TextClassifier`, which makes textclf a scikit-learn estimator. Only this module imports scikit-learn."""

import logging
from dataclasses import replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textclf_cli.api.arguments import make_runtime
from textclf_cli.api.models import train_with
from textclf_cli.core.keywords import check_keywords
from textclf_cli.core.runtime import ignore
from textclf_cli.data.label_reading.printed import parse_printed
from textclf_cli.data.labels import LabelSet, count_spellings
from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import MISSING, as_string, as_text, find
from textclf_cli.io.frame_values import column_values
from textclf_cli.io.frames import Fields, as_fields, as_table, open_data
from textclf_cli.io.label_values import Label, as_labelling, label_key
from textclf_cli.models.model import Model
from textclf_cli.training.keywords import known_keywords

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.class_weight import compute_sample_weight
    from sklearn.utils.multiclass import check_classification_targets, type_of_target
    from sklearn.utils.validation import check_is_fitted, column_or_1d
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("TextClassifier needs scikit-learn; pip install 'textclf-cli[sklearn]'") from error

_LABEL = "label"
_WEIGHT = "sample_weight"
_LISTS_OF_LABELS = "y holds lists of labels; MultiLabelBinarizer turns them into a matrix of zeros and ones"

# Keywords that mean nothing here, and what to use in their place.
_INSTEAD = {
    "label": "pass the labels to fit() as y",
    "label_case": "each distinct value of y is a class",
    "soft_labels": "use textclf_cli.train",
    "dev": "use textclf_cli.train",
    "weight": "pass sample_weight to fit()",
    "C": "use cost",
    "random_state": "use seed",
    "n_jobs": "use jobs",
}


class TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies raw texts, with the interface of a scikit-learn classifier.

    Parameters are the keywords of `textclf_cli.train`, the architecture's own included, such as `cost` or `ngrams`.
    `X` is an array of texts, or records or a table whose `text` fields are read. `y` has a class for each row or,
    for several labels a row, is a matrix of zeros and ones. Unlike `Model.predict`, it never abstains.

    After `fit`, `classes_` has the distinct values of `y`, or the numbers of its columns, and `model_` is the `Model`.
    """

    def __init__(
        self,
        arch: str = "linear",
        *,
        text: Fields = None,
        class_weight: str | dict[Any, float] | None = None,
        seed: int = 0,
        jobs: int | None = None,
        **options: Any,
    ) -> None:
        self.arch = arch
        self.text = text
        self.class_weight = class_weight
        self.seed = seed
        self.jobs = jobs
        self._options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(super().get_params(deep)) | self._options

    def set_params(self, **params: Any) -> Self:
        """Sets any keyword of `train`, whether or not the constructor was given it. `fit` checks them."""
        named = self._get_param_names()
        super().set_params(**{name: value for name, value in params.items() if name in named})
        self._options = self._options | {name: value for name, value in params.items() if name not in named}
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains a new model."""
        options = self._training_options()
        fields = as_fields(self.text) or _only_column(X)
        records = _copy_records(_joined_columns(X), fields[0] if fields else "text")
        knows_fields = bool(fields) or options.get("like") is not None
        if not knows_fields and records and find(records[0], "text") is MISSING and as_table(X):
            names = quote(list(records[0]), 120)
            raise DataError(f"X has the columns {names}; name those that hold the text, as TextClassifier(text=[...])")
        targets = _checked_targets(y, len(records))
        weights = self._weights(targets, sample_weight)
        classes, labellings = _encode(targets)
        for record, labelling in zip(records, labellings, strict=True):
            record[_LABEL] = labelling
        if weights is not None:
            options["weight"] = _WEIGHT
            for record, weight in zip(records, weights.tolist(), strict=True):
                record[_WEIGHT] = weight

        constant = _constant_probabilities(targets if weights is None else targets[weights > 0], classes)
        model = None
        if constant is None:
            options |= {"text": fields, "label": _LABEL, "label_case": "keep", "labels_as_is": True}
            runtime = make_runtime(self.jobs, options.pop("device", "auto"), options.pop("memory", None))
            model = train_with(replace(runtime, notify=_notify_once), records, None, options)
        else:
            _notify_once("y has nothing to tell apart, so every text gets the same answer")
        self.model_: Model | None = model
        self.classes_ = classes
        self._constant = constant
        self._indicator_type = targets.dtype if targets.ndim == 2 else None
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A row for each text and a column for each of `classes_`. With one label a row, each row adds up to 1."""
        check_is_fitted(self)
        X = _joined_columns(X)
        if self.model_ is None:
            return np.tile(np.asarray(self._constant), (len(_copy_records(X, "text")), 1))
        has_default_field = self.model_.header.text_fields == ["text"]
        learned = self.model_.probabilities(X, text=_only_column(X) if has_default_field else ())
        probabilities = np.zeros((len(learned), len(self.classes_)))
        probabilities[:, self._class_numbers(self.model_)] = learned
        if self._indicator_type is None:
            probabilities /= probabilities.sum(axis=1, keepdims=True)  # they were rounded to float32
        return probabilities

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):  # a class whose rows were all left out has the probability 0
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each text or, if `y` was a matrix, the labels that pass their thresholds."""
        probabilities = self.predict_proba(X)
        if self._indicator_type is None:
            return np.asarray(self.classes_[probabilities.argmax(axis=1)])
        chosen = np.zeros(probabilities.shape, self._indicator_type)
        if self.model_ is not None:
            numbers = self._class_numbers(self.model_)
            chosen[:, numbers] = self.model_.header.calibration.chosen(probabilities[:, numbers])
        return chosen

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.one_d_array = True
        tags.input_tags.string = True
        tags.input_tags.dict = True
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_label = True
        return tags

    def _training_options(self) -> dict[str, Any]:
        for name in self._options:
            if name in _INSTEAD:
                raise UsageError(f"TextClassifier has no parameter {name!r}; {_INSTEAD[name]}")
        check_keywords(self._options, {*known_keywords(), "jobs", "memory", "device"} - set(_INSTEAD), "TextClassifier")
        class_weight = None if isinstance(self.class_weight, dict) else self.class_weight
        return self._options | {"arch": self.arch, "class_weight": class_weight, "seed": self.seed}

    def _weights(self, targets: NDArray[Any], sample_weight: Any) -> NDArray[np.float64] | None:
        """Each row's sample weight times the weight of its class, or None if neither was given."""
        if sample_weight is None and not isinstance(self.class_weight, dict):
            return None
        weights = np.asarray(1 if sample_weight is None else sample_weight, float)
        if weights.shape not in ((), (len(targets),)):
            raise DataError(f"sample_weight has the shape {weights.shape}; give one weight for each row of X")
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise DataError("each sample_weight must be a finite number, 0 or more")
        weights = weights * np.ones(len(targets))
        if isinstance(self.class_weight, dict):
            weights *= compute_sample_weight(self.class_weight, targets)
        if not weights.any():
            raise DataError("every weight is zero, so there are no rows to learn from")
        return np.asarray(weights, np.float64)

    def _class_numbers(self, model: Model) -> list[int]:
        """The place in `classes_` of each of the model's labels. It lacks a class whose rows were all left out."""
        numbers = {label_key(label): number for number, label in enumerate(_as_labels(self.classes_))}
        return [numbers[label_key(label)] for label in model.labels]


@lru_cache(maxsize=256)
def _notify_once(notice: str) -> None:
    """Logs a notice the first time, as Python does a warning. A search would repeat it for every fit."""
    logging.getLogger("textclf").warning(notice)


def _joined_columns(X: Any) -> Any:
    """One text for each row of an array of several columns, as a ColumnTransformer gives. Anything else is kept."""
    if not (isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] > 1 and X.dtype.kind in "OU"):
        return X
    rows = zip(*map(column_values, X.T), strict=True)
    return ["\n".join(as_string(as_text(cell)) for cell in row) for row in rows]


def _only_column(X: Any) -> tuple[str, ...]:
    """The name of a table's column if it has just one, which must then be the text."""
    table = as_table(X)
    return (table.names[0],) if table and len(table.names) == 1 else ()


def _copy_records(X: Any, text_field: str) -> list[Record]:
    return [dict(record) for batch in open_data(X, text_field).batches() for record in batch.records]


def _checked_targets(y: Any, rows: int) -> NDArray[Any]:
    """`y` as a vector of classes, or as a dense indicator matrix."""
    if y is None:
        raise DataError("TextClassifier requires y to be passed, but the target y is None")
    try:
        targets = np.asarray(y.toarray() if hasattr(type(y), "toarray") else y)
    except ValueError:  # its rows differ in length
        raise DataError(_LISTS_OF_LABELS) from None
    if targets.ndim == 2 and targets.dtype == object:  # as from columns of a nullable type
        targets = np.array(targets.tolist())
    if targets.ndim != 2 or targets.shape[1] == 1:
        targets = column_or_1d(targets, warn=True)
        _check_classes(targets)
    elif type_of_target(targets) != "multilabel-indicator" or not np.isin(targets, (0, 1)).all():
        raise DataError("a y of several columns must hold only zeros and ones; MultiLabelBinarizer makes one")
    if len(targets) != rows:
        raise DataError(f"X has {rows:,} rows and y has {len(targets):,}")
    if not rows:
        raise DataError("there are no rows to learn from")
    return targets


def _check_classes(targets: NDArray[Any]) -> None:
    values = column_values(targets)
    missing = [row for row, value in enumerate(values) if value is None or value != value]  # NaN differs from itself
    if missing:
        raise DataError(f"y contains NaN or None, first in row {missing[0]:,}; leave out the rows that have no class")
    if any(isinstance(value, list | set) for value in values):
        raise DataError(_LISTS_OF_LABELS)
    if targets.dtype == object and len({isinstance(value, str) for value in values}) > 1:
        raise DataError("y mixes strings with other values; give classes of one type")
    if targets.dtype.kind in "fc":
        check_classification_targets(targets)  # refuses continuous values


def _encode(targets: NDArray[Any]) -> tuple[NDArray[Any], list[Any]]:
    """The classes, and for each row the label, or the list of labels, to train on."""
    if targets.ndim == 2:
        return np.arange(targets.shape[1]), [np.flatnonzero(row).tolist() for row in targets]
    classes, numbers = np.unique(targets, return_inverse=True)
    labels = _as_labels(classes)
    return classes, [labels[number] for number in numbers.tolist()]


def _as_labels(classes: NDArray[Any]) -> list[Label]:
    """The model's label for each class: its own value, so that `model_` is of use alone.

    If some value cannot be a label, as "" or "[1]" cannot, or two would be one, as "9" and "9.0", all are numbered.
    """
    try:
        labels = [as_labelling(value) for value in column_values(classes)]
    except BadRecord:
        labels = []
    usable = [label for label in labels if isinstance(label, Label) and parse_printed(label_key(label)) is None]
    label_set = LabelSet()
    label_set.add(count_spellings(usable), "keep", ignore)
    if len(label_set.labels) == len(classes):
        return usable
    return list(range(len(classes)))


def _constant_probabilities(targets: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.float64] | None:
    """What to answer if the rows have one class, or no label at all, as a tiny fold may. Otherwise None."""
    if targets.ndim == 2:
        return None if targets.any() else np.zeros(len(classes))
    if (targets == targets[0]).all():
        return np.asarray(classes == targets[0], float)
    return None
