"""Explains a model's answers: for each record, for each label over many records, or by a cnn's filters."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Protocol

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.label_options import LabelOptions
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.data.stamps import STAMP
from textclf_cli.errors import UsageError
from textclf_cli.explanation import overall
from textclf_cli.explanation.explainer import DEFAULT_ITEMS, Explainer
from textclf_cli.explanation.reviewing import Passage, make_passages
from textclf_cli.io.batch import Batch, FastSchema, Rows
from textclf_cli.io.decoding import Record
from textclf_cli.io.field_sets import CASCADED, EXPLAINED, PREDICTED, SCORED
from textclf_cli.io.fields import Text
from textclf_cli.io.filtering import run_filter, with_fields
from textclf_cli.io.label_values import Labelling
from textclf_cli.io.ownership import OwnedFields
from textclf_cli.io.reading import RecordSource, scan
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import RecordWriter
from textclf_cli.models.model import Model
from textclf_cli.models.remembered_labels import label_reader
from textclf_cli.operations.checks import as_list, check_integer, check_number

DEFAULT_OVERALL_ITEMS = 20
DEFAULT_FILTER_ITEMS = 3
DEFAULT_PURITY = 0.75


@dataclass(frozen=True, kw_only=True)
class ExplainOptions:
    """The options of `textclf explain`. `overall` is `--global`, and `label_for` is `--for`."""

    overall: bool = False
    filters: bool = False
    items: int | None = None
    method: str | None = None
    label_for: str | None = None
    versus: str | None = None
    running: bool = False
    top: int | None = None
    min_confidence: float = 0
    purity: float | None = None
    text: Sequence[str] | None = None
    label: str | Sequence[str] | None = None
    into: str | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        check_integer("--items", self.items, 0)
        check_integer("--top", self.top, 1)
        check_number("--min-confidence", self.min_confidence, 0, 1)
        check_number("--purity", self.purity, 0, 1)
        for_records = [self.label_for, self.versus, self.running, self.top, self.min_confidence]
        if (self.overall or self.filters) and any([*for_records, self.into, self.overwrite]):
            raise UsageError("--global and --filters write no records, so they take no option that shapes those")
        if self.filters and (self.overall or self.method):
            raise UsageError("--filters does not go with --global or --method")
        if self.purity is not None and not self.filters:
            raise UsageError("--purity needs --filters")

    @property
    def item_count(self) -> int:
        """How many items to list, or 0 for all."""
        if self.items is not None:
            return self.items
        if self.overall:
            return DEFAULT_OVERALL_ITEMS
        return DEFAULT_FILTER_ITEMS if self.filters else DEFAULT_ITEMS


class Viewer(Protocol):
    """Shows explanations to a person, on a terminal or a page."""

    def show_passages(self, passages: Sequence[Passage]) -> None: ...

    def show_overall(self, reports: Sequence[Record]) -> None: ...


class _ExplainedBatch(NamedTuple):
    rows: Rows
    passages: list[Passage]


def explain(
    model: Model,
    source: RecordSource,
    output: RecordWriter | None,
    options: ExplainOptions,
    rejects: Rejects,
    runtime: Runtime,
    viewers: Sequence[Viewer] = (),
) -> None:
    """Writes each record plus its explanation; or with `overall` a report for each label; or with `filters` one."""
    explainer = Explainer(
        model,
        as_list(options.text) or model.header.text_fields,
        items=options.item_count,
        method=options.method or "auto",
        label=options.label_for,
        versus=options.versus,
        running=options.running,
        top=options.top or 0,
        min_confidence=options.min_confidence,
    )
    reader = label_reader(model.header, LabelOptions(label=options.label), options.text)
    owned = OwnedFields((PREDICTED, EXPLAINED), options.into, options.overwrite, outdated=(CASCADED,), spared=(SCORED,))
    batches = source.batches(FastSchema(explainer.fields, [*owned.top_level, STAMP]))

    if options.filters or options.overall:
        if options.filters:
            purity = DEFAULT_PURITY if options.purity is None else options.purity
            reports = [_analyse_filters(explainer, batches, reader, purity, rejects)]
        else:
            reports = _overall_reports(explainer, batches, rejects, runtime.jobs)
            for viewer in viewers:
                viewer.show_overall(reports)
        if output:
            output.write(reports)
        return

    def process(batch: Batch) -> _ExplainedBatch:
        results, layout = explainer.explain(batch)
        rows = with_fields(batch, owned, results) if output else []
        passages = make_passages(batch, results, layout, reader, model) if viewers else []
        return _ExplainedBatch(rows, passages)

    def write(explained: _ExplainedBatch) -> None:
        if output:
            output.write(explained.rows)
        for viewer in viewers:
            viewer.show_passages(explained.passages)

    run_filter(batches, process, write, rejects, runtime.jobs)


def _overall_reports(explainer: Explainer, batches: Iterable[Batch], rejects: Rejects, jobs: int) -> list[Record]:
    """What matters most for each label: in the records, or in the model if there are none."""
    with_all_items = replace(explainer, items=0)

    def explained() -> Iterator[Record]:
        for batch, (results, _) in scan(batches, with_all_items.explain, rejects, jobs):
            yield from batch.good(results)

    results = explained()
    first = next(results, None)
    if first is not None:
        return overall.from_explanations(explainer.model, chain([first], results), explainer.items)
    if explainer.method != "auto":
        raise UsageError("--method needs records to explain")
    return overall.from_model(explainer.model, explainer.items)


def _analyse_filters(
    explainer: Explainer, batches: Iterable[Batch], reader: LabelReader, purity: float, rejects: Rejects
) -> Record:
    from textclf_cli.explanation.filters import FilterAnalysis  # imports torch

    analysis = FilterAnalysis(explainer.model)

    def read(batch: Batch) -> tuple[Inputs, list[Labelling]]:
        inputs = explainer.model.read(batch, explainer.fields)
        return inputs, reader.read_settled(batch)

    texts: list[Text] = []
    gold: list[Labelling] = []
    for batch, (inputs, labels) in scan(batches, read, rejects):
        texts += batch.good(list(inputs.texts))
        gold += batch.good(labels)
    return analysis.analyse(Inputs(texts), gold, purity, explainer.items)
