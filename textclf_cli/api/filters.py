"""The functions that return records. Each gives new dicts, and leaves the program's own as they were."""

import os
from collections.abc import Iterable
from typing import Any

from textclf_cli.api.arguments import Data, make_options, make_runtime, open_fallback, open_texts
from textclf_cli.core.keywords import checks_keywords
from textclf_cli.errors import UsageError
from textclf_cli.explanation.explainer import DEFAULT_ITEMS, Explainer
from textclf_cli.io.decoding import Record
from textclf_cli.io.frames import Fields, as_fields, open_data, raise_first_fault
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import BINARY_TARGETS, ListWriter
from textclf_cli.models.cascade import Cascade
from textclf_cli.operations import augment as augmenting
from textclf_cli.operations import convert as converting
from textclf_cli.operations import explain as explaining
from textclf_cli.operations import predict as predicting
from textclf_cli.operations import split as splitting
from textclf_cli.operations import tokenize as tokenizing
from textclf_cli.operations.checks import ModelOrPath, check_number, open_model

Path = str | os.PathLike[str]


def predict(
    model: ModelOrPath,
    records: Data,
    *,
    fallback: ModelOrPath | None = None,
    fallback_below: float | None = None,
    jobs: int | None = None,
    **options: Any,
) -> list[Record]:
    """Each record with its answer, as `textclf predict` writes it. `Model.predict` gives the answers alone."""
    chosen = make_options(predicting.PredictOptions, options, predict)
    check_number("fallback_below", fallback_below, 0, 1)
    runtime = make_runtime(jobs)
    first = open_model(model, runtime)
    cascade = None
    if fallback is not None:
        names = (_name(model, "model"), _name(fallback, "fallback"))
        cascade = Cascade.checked(first, open_fallback(fallback, runtime), names, fallback_below)
    elif fallback_below is not None:
        raise UsageError("fallback_below needs a fallback")
    predictor = predicting.Predictor(first, chosen, cascade)
    output = ListWriter()
    predicting.predict(predictor, open_texts(records, chosen.text, first), output, Rejects(), runtime.jobs, count=False)
    return output.records


def _name(model: ModelOrPath, role: str) -> str:
    """What `answered_by` calls a model: its file, as the command does, or else its role."""
    return os.fspath(model) if isinstance(model, str | os.PathLike) else role


def explain(model: ModelOrPath, records: Data = (), *, jobs: int | None = None, **options: Any) -> list[Record]:
    """The records that `textclf explain` writes. `label_for` stands for `--for`, and `overall` for `--global`."""
    chosen = make_options(explaining.ExplainOptions, options, explain)
    runtime = make_runtime(jobs)
    model = open_model(model, runtime)
    output = ListWriter()
    explaining.explain(model, open_texts(records, chosen.text, model), output, chosen, Rejects(), runtime)
    return output.records


@checks_keywords
def explanations(
    model: ModelOrPath,
    texts: Data,
    *,
    text: Fields = None,
    items: int = DEFAULT_ITEMS,
    method: str = "auto",
    label: str | None = None,
    versus: str | None = None,
    running: bool = False,
    top: int = 0,
    min_confidence: float = 0,
) -> list[Record]:
    """For each text, only the fields that `textclf explain` would add. `label` stands for `--for`."""
    model = open_model(model, make_runtime())
    fields = list(as_fields(text) or model.header.text_fields)
    explainer = Explainer(
        model,
        fields,
        items=items,
        method=method,
        label=label,
        versus=versus,
        running=running,
        top=top,
        min_confidence=min_confidence,
    )
    results: list[Record] = []
    for batch in open_data(texts, fields[0]).batches():
        results += explainer.explain(batch)[0]
        raise_first_fault(batch)
    return results


def tokenize(records: Data, *, jobs: int | None = None, **options: Any) -> list[Record]:
    """Each record with its tokens, as `textclf tokenize` writes it."""
    runtime = make_runtime(jobs, "cpu")
    model = options.get("model") and open_model(options["model"], runtime)
    chosen = make_options(tokenizing.TokenizeOptions, options | {"model": model}, tokenize)
    output = ListWriter()
    tokenizing.tokenize(open_texts(records, chosen.text, model), output, chosen, Rejects(), runtime)
    return output.records


def augment(records: Data, *, jobs: int | None = None, device: str = "auto", **options: Any) -> list[Record]:
    """Each record followed by its altered copies. A method's keyword takes its rate, as in `keyboard=0.05`."""
    rates = {name: options.pop(name) for name in augmenting.RATE_NAMES if name in options}
    options["rates"] = options.get("rates", {}) | {name: rate for name, rate in rates.items() if rate is not None}
    chosen = make_options(augmenting.AugmentOptions, options, augment, augmenting.RATE_NAMES)
    output = ListWriter()
    augmenting.augment(open_texts(records, chosen.text), output, chosen, Rejects(), make_runtime(jobs, device))
    return output.records


def split(records: Data, *, memory: str | int | None = None, jobs: int | None = None, **options: Any) -> list[Record]:
    """Each record with its part in the field `split`. `parts` is a dict, such as {"train": 0.8, "test": 0.2}."""
    if isinstance(options.get("parts"), str):
        options["parts"] = splitting.parse_parts([options["parts"]])
    chosen = make_options(splitting.SplitOptions, options, split)
    output = ListWriter()
    splitting.split(open_texts(records, chosen.text), output, chosen, Rejects(), make_runtime(jobs, memory=memory))
    return output.records


def convert(paths: Path | Iterable[Path], **options: Any) -> list[Record] | str | bytes:
    """The records of files in any format that `textclf convert` reads. `source_format` stands for `--from`.

    With `to` as another format, it returns such a file's text, or for Parquet, Arrow and workbooks its bytes.
    """
    chosen = make_options(converting.ConvertOptions, options, convert)
    names = [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]
    converted = bytearray()
    converting.convert(names, converted.extend, chosen, Rejects(), make_runtime().notify)
    if chosen.to in BINARY_TARGETS:
        return bytes(converted)
    if chosen.to != "jsonl":
        return converted.decode()
    output = ListWriter()
    output.write(bytes(converted))
    return output.records
