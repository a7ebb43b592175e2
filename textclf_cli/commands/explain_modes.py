"""The three jobs of `explain`, each to JSONL or a terminal, and to a page."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from textclf_cli.core.threads import ordered_map
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labels import LabelSet
from textclf_cli.display.explanation_page import ExplanationPage
from textclf_cli.display.page import CLOSING
from textclf_cli.display.passages import Passage
from textclf_cli.errors import UsageError
from textclf_cli.explanation import overall
from textclf_cli.explanation.explainer import Explainer
from textclf_cli.explanation.reviewing import review
from textclf_cli.io.batch import LineBatch
from textclf_cli.io.decoding import Record, encode_lines
from textclf_cli.io.filtering import run_filter, with_fields
from textclf_cli.io.label_values import as_labelling
from textclf_cli.io.ownership import OwnedFields
from textclf_cli.io.rejects import Rejects


class Streams(NamedTuple):
    batches: Iterator[LineBatch]
    rejects: Rejects
    records: Any  # a sink, or None for a terminal
    page: Any
    label_field: str
    jobs: int


def _terminal() -> Any:
    from textclf_cli.display import explanations  # rich is slow to import

    return explanations


def explain_records(explainer: Explainer, streams: Streams, owned: OwnedFields) -> None:
    page, label_set, fields = (
        ExplanationPage(explainer.model.labels),
        LabelSet(explainer.model.labels),
        explainer.fields,
    )

    def process(batch: LineBatch) -> tuple[bytes, list[Passage]]:
        results, layout = explainer.explain(batch)
        lines = with_fields(batch, owned, results) if streams.records else b""
        if streams.records and not streams.page:
            return lines, []
        texts = zip(*[iter(layout.parts)] * len(fields), strict=True)
        rows = batch.good(list(zip(results, texts, batch.column(streams.label_field), strict=True)))
        return lines, [
            Passage(result, list(zip(fields, parts, strict=True)), *review(gold, result, label_set))
            for result, parts, gold in rows
        ]

    def write(done: tuple[bytes, list[Passage]]) -> None:
        streams.records.write(done[0]) if streams.records else _terminal().show_passages(done[1])
        if streams.page:
            streams.page.write(page.passages(done[1]))

    if streams.page:
        streams.page.write(page.opening(overall=False))
    run_filter(streams.batches, process, write, streams.rejects, streams.jobs)
    if streams.page:
        streams.page.write(CLOSING)


def explain_overall(explainer: Explainer, streams: Streams) -> None:
    model, complete = explainer.model, replace(explainer, items=0)

    def explained() -> Iterator[Record]:
        for batch, results in ordered_map(lambda one: (one, complete.explain(one)[0]), streams.batches, streams.jobs):
            streams.rejects.take(batch.size, batch.rejects())
            yield from batch.good(results)
        streams.rejects.finish()

    results = explained()
    if first := list(islice(results, 1)):
        reports = overall.from_explanations(model, chain(first, results), explainer.items)
    elif explainer.method != "auto":
        raise UsageError("--method needs records to explain")
    else:
        reports = overall.from_model(model, explainer.items)
    streams.records.write(encode_lines(reports)) if streams.records else _terminal().show_overall(reports)
    if streams.page:
        page = ExplanationPage(model.labels)
        streams.page.write(page.opening(overall=True) + page.overall(reports) + CLOSING)


def explain_filters(explainer: Explainer, streams: Streams, purity: float) -> None:
    from textclf_cli.explanation.filters import FilterAnalysis  # and so is torch

    analysis, texts, gold = FilterAnalysis(explainer.model), [], []
    for batch in streams.batches:
        read = explainer.model.read(batch, explainer.fields)
        labels = batch.convert(as_labelling, batch.column(streams.label_field), None)
        streams.rejects.take(batch.size, batch.rejects())
        texts += batch.good(list(read.texts))
        gold += batch.good(labels)
    streams.rejects.finish()
    result = analysis.analyse(Inputs(texts), gold, purity, explainer.items)
    streams.records.write(encode_lines([result])) if streams.records else _terminal().show_filters(result)
