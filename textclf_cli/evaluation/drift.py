"""Compares a batch of traffic with earlier traffic, or with a model's own profile."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from textclf_cli.errors import DataError, quote
from textclf_cli.evaluation.signals import Unknowns, measure, summarise
from textclf_cli.evaluation.statistics import effect_size, rise_p_value
from textclf_cli.models.model import Model
from textclf_cli.records.batch import Batch
from textclf_cli.records.decoding import Record
from textclf_cli.records.labels import count_spellings
from textclf_cli.records.parallel import ordered_map
from textclf_cli.records.rejects import Rejects

ALPHA = 0.01  # for each of the three kinds of test, shared among its members
# Held-out rows resemble the training rows more than real traffic does, so against them a change must be larger.
LEAST_EFFECT, LEAST_EFFECT_AGAINST_PROFILE = 0.15, 0.25
SHOWN_WORDS, SHOWN_EXAMPLES = 20, 5


@dataclass
class Traffic:
    parts: list[dict[str, Any]] = field(default_factory=list)
    labels: Counter[Any] = field(default_factory=Counter)
    new_words: Counter[str] = field(default_factory=Counter)  # in how many rows each unknown word is
    oddest: list[tuple[float, Record]] = field(default_factory=list)
    rows: int = 0

    @property
    def measures(self) -> dict[str, Any]:
        return {name: np.concatenate([part[name] for part in self.parts]) for name in self.parts[0]}


def observe(model: Model, fields: Sequence[str], batches: Iterable[Batch], rejects: Rejects, jobs: int) -> Traffic:
    def look(batch: Batch) -> tuple[Batch, list[int], Any, Any]:
        inputs = model.read(batch, fields)
        rows = batch.good(list(range(batch.size)))
        inputs = inputs.take(np.array(rows, np.int64))
        return batch, rows, inputs.texts, model.answer(inputs)

    traffic = Traffic()
    for batch, rows, texts, answers in ordered_map(look, batches, jobs):
        rejects.take(batch.size, batch.rejects())
        unknowns = Unknowns.of(model.tokenizer, model.scorer.keys, texts)
        measures, flags = measure(unknowns.shares, unknowns.sizes, answers), iter(unknowns.flags.tolist())
        for tokens in model.tokenizer.tokens(texts):
            traffic.new_words.update(set(compress(tokens, flags)))
        traffic.parts.append(measures)
        traffic.labels += count_spellings(answer.get("guess", answer["prediction"]) for answer in answers)
        traffic.rows += len(rows)
        oddness = (measures["unknown_words"] + measures["low_confidence"] + 1) * np.log1p(unknowns.sizes.clip(max=10))
        found = [
            (float(oddness[at]), batch.place(rows[at])._asdict() | {"text": texts[at][:200]})
            for at in np.argsort(-oddness, kind="stable")[:SHOWN_EXAMPLES].tolist()
        ]
        traffic.oddest = heapq.nlargest(SHOWN_EXAMPLES, traffic.oddest + found, key=lambda pair: pair[0])
    rejects.finish()
    if not traffic.rows:
        raise DataError("there are no rows to look at")
    return traffic


def drift_report(model: Model, now: Traffic, baseline: Traffic | None, least_effect: float | None) -> Record:
    summary = summarise(baseline.measures) if baseline else model.header.profile.get("signals")
    if not summary:
        raise DataError("the model was trained on too little to have a profile; pass --baseline FILE")
    if least_effect is None:
        least_effect = LEAST_EFFECT if baseline else LEAST_EFFECT_AGAINST_PROFILE

    def tested(before: int, rows: int, count: int, tests: int, either_way: bool = False) -> Record:
        effect, p_value = effect_size(before / rows, count / now.rows), rise_p_value(before, rows, count, now.rows)
        if either_way:
            p_value = min(2 * min(p_value, rise_p_value(count, now.rows, before, rows)), 1)
        shares = {"before": round(before / rows, 6), "now": round(count / now.rows, 6), "effect": round(effect, 4)}
        return shares | {
            "p_value": float(f"{p_value:.3g}"),
            "drift": p_value < ALPHA / tests and abs(effect) >= least_effect,
        }

    tails, measures = summary["tails"], now.measures
    signals = [
        {"signal": name, "beyond": abs(cut)}
        | tested(count, summary["rows"], int((measures[name] > cut).sum()), len(tails))
        for name, (cut, count) in tails.items()
    ]
    words: list[Record] = [
        {"word": word, "rows": count}
        | tested(baseline.new_words[word] if baseline else 0, summary["rows"], count, len(now.new_words))
        for word, count in sorted(now.new_words.items(), key=lambda pair: (-pair[1], pair[0]))[: 5 * SHOWN_WORDS]
    ]
    profile, keys = model.header.profile, [(type(label), label) for label in model.labels]
    counts, rows = (
        ([baseline.labels[key] for key in keys], baseline.rows)
        if baseline
        else (profile["label_rows"], profile["rows"])
    )
    labels: list[Record] = [
        {"label": key[1]} | tested(count, rows, now.labels[key], len(keys), either_way=True)
        for key, count in zip(keys, counts, strict=True)
    ]
    for label in [] if baseline else labels:  # traffic is seldom mixed like the training data
        label["drift"] = None
    words.sort(key=lambda word: word["p_value"])
    labels.sort(key=lambda label: -abs(label["effect"]))
    report = {"rows": now.rows, "against": "baseline" if baseline else "profile", "signals": signals}
    report |= {"labels": labels, "new_words": words[:SHOWN_WORDS], "examples": [example for _, example in now.oddest]}
    return {"drift": bool(causes(report))} | report


def causes(report: Record) -> list[str]:
    names = {"signals": "{}", "labels": "the label {}", "new_words": "the new word {}"}
    return [
        f"{name.format(quote(next(iter(test.values()))))} went from {test['before']:.1%} to {test['now']:.1%} of rows"
        for kind, name in names.items()
        for test in report[kind]
        if test["drift"]
    ]
