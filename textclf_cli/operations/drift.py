"""Compares a batch of traffic with earlier traffic, or with a model's own profile."""

import heapq
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from textclf_cli.core.arrays import Array, Mask, Rows
from textclf_cli.core.csr import Csr
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.stamps import STAMP
from textclf_cli.errors import DataError, quote
from textclf_cli.evaluation.overlap import can_leave_out
from textclf_cli.evaluation.repeats import Fingerprints, copies_among, first_of_each
from textclf_cli.evaluation.signals import summarise
from textclf_cli.evaluation.statistics import effect_size, rise_p_value
from textclf_cli.evaluation.surges import Bursts, flood_size
from textclf_cli.evaluation.traffic import Traffic, observe
from textclf_cli.io.batch import FastSchema
from textclf_cli.io.decoding import Record
from textclf_cli.io.reading import RecordSource
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.model import Model

ALPHA = 0.01  # for each of the three kinds of test, shared among its members
# Held-out rows resemble the training rows more than real traffic does, so against them a change must be larger.
LEAST_EFFECT, LEAST_EFFECT_AGAINST_PROFILE = 0.15, 0.25
SURGE_ALPHA = 0.001  # the same for the tests on rows, which rest on an estimate of how rows repeat
LEAST_MESSAGES = 5  # with fewer, a rise is only a few odd records, however small the batch
TESTED_WORDS, SHOWN_WORDS = 100, 20


@dataclass(frozen=True)
class DriftOptions:
    """The options of the command. None asks for the default."""

    text: list[str] | None = None
    effect: float | None = None  # the least change that counts, as Cohen's h


class Tally(NamedTuple):
    """How much of some traffic has a trait, counted in two ways."""

    messages: int  # in which repeats count once
    all_messages: int
    row_share: float
    rows: Rows | None = None  # their places among the rows that are compared; a profile has none


@dataclass
class Sample:
    """The rows of some traffic that are compared."""

    traffic: Traffic
    rows: Mask
    messages: Mask  # those rows without their repeats
    keys: Array  # for each row of the traffic, equal for one message

    def tally(self, has_trait: Mask) -> Tally:
        return self._tally(np.flatnonzero(has_trait[self.rows]))

    def message_counts(self, items: Csr, kinds: int) -> Array:
        """How many messages have each of so many kinds of item, such as labels or words."""
        return np.bincount(items.ids[self.messages[items.owners]], minlength=kinds)

    def tallies(self, items: Csr, ids: list[int]) -> list[Tally]:
        """One for each of `ids`, among each row's `items`."""
        owners = items.owners
        wanted = np.flatnonzero(np.isin(items.ids, ids) & self.rows[owners])
        wanted = wanted[np.argsort(items.ids[wanted], kind="stable")]
        places = (np.cumsum(self.rows) - 1)[owners[wanted]]
        starts, ends = (np.searchsorted(items.ids[wanted], ids, side) for side in ("left", "right"))
        return [self._tally(places[start:end]) for start, end in zip(starts, ends, strict=True)]

    def _tally(self, places: Rows) -> Tally:
        is_message = self._is_message
        return Tally(int(is_message[places].sum()), self.message_count, len(places) / len(is_message), places)

    @cached_property
    def _is_message(self) -> Mask:
        return self.messages[self.rows]

    @cached_property
    def message_count(self) -> int:
        return int(self.messages.sum())


@dataclass
class Comparison:
    """A batch, and the earlier traffic that it is tested against, or None for a model's profile."""

    now: Sample
    earlier: Sample | None
    least_effect: float

    def test(self, before: Tally, now: Tally, tests: int, either_way: bool = False) -> Record:
        """Tests one trait, as one of so many `tests`: by its messages and, if they show nothing, by its rows."""
        by_messages = self._test_messages(before, now, tests, either_way)
        if by_messages["drift"] or effect_size(before.row_share, now.row_share) < self.least_effect:
            return by_messages
        if before.rows is None or now.rows is None or len(now.rows) < LEAST_MESSAGES:
            return by_messages
        effect, p_value = self._bursts.surge(before.rows, now.rows)
        if p_value < SURGE_ALPHA / tests and effect >= self.least_effect:
            return _result("rows", before.row_share, now.row_share, p_value, is_drift=True)
        return by_messages

    def _test_messages(self, before: Tally, now: Tally, tests: int, either_way: bool) -> Record:
        """The change must be large among the rows too: a month has more repeats than a night of the same traffic."""
        share_before, share_now = before.messages / before.all_messages, now.messages / now.all_messages
        effects = effect_size(share_before, share_now), effect_size(before.row_share, now.row_share)
        p_value = rise_p_value(before.messages, before.all_messages, now.messages, now.all_messages)
        if either_way:
            fall_p_value = rise_p_value(now.messages, now.all_messages, before.messages, before.all_messages)
            p_value = min(2 * min(p_value, fall_p_value), 1)
        has_risen = min(effects) >= self.least_effect and now.messages >= LEAST_MESSAGES
        has_fallen = max(effects) <= -self.least_effect and now.all_messages >= LEAST_MESSAGES
        return _result(
            "messages", share_before, share_now, p_value, p_value < ALPHA / tests and (has_risen or has_fallen)
        )

    @cached_property
    def _bursts(self) -> Bursts:
        assert self.earlier
        return Bursts(self.earlier.keys[self.earlier.rows], self.now.keys[self.now.rows])


def _result(counted: str, before: float, now: float, p_value: float, is_drift: bool) -> Record:
    return {
        "counted": counted,
        "before": round(before, 6),
        "now": round(now, 6),
        "effect": round(effect_size(before, now), 4),
        "p_value": float(f"{p_value:.3g}"),
        "drift": is_drift,
    }


def drift(
    model: Model,
    source: RecordSource,
    baseline: RecordSource | None,
    options: DriftOptions,
    rejects: Rejects,
    runtime: Runtime,
) -> Record:
    """Tests whether the records differ from those of `baseline`, or else from the model's profile."""
    model.check_classifier("drift")
    fields = options.text or model.header.text_fields
    schema = FastSchema(fields, [STAMP])
    now = observe(model, fields, source.batches(schema), rejects, runtime.jobs, passages=baseline is not None)
    earlier = None if baseline is None else observe(model, fields, baseline.batches(schema), rejects, runtime.jobs)
    return drift_report(model, now, earlier, options.effect)


def drift_report(model: Model, now: Traffic, baseline: Traffic | None, least_effect: float | None) -> Record:
    """Runs the tests on traffic that has been read, and returns the record that `drift` writes."""
    if baseline and not can_leave_out(baseline.learned):
        raise DataError(
            f"the model learned from {baseline.learned.mean():.0%} of the baseline, so any new traffic would look "
            "like drift; give --baseline traffic that it was not trained on, or drop it to use the model's profile"
        )
    if not baseline and not model.header.profile.get("signals"):
        raise DataError("the model has no profile, as it was imported or trained on too little; pass --baseline FILE")
    if least_effect is None:
        least_effect = LEAST_EFFECT if baseline else LEAST_EFFECT_AGAINST_PROFILE

    comparison = Comparison(*_samples(now, baseline, least_effect), least_effect)
    report = {
        "rows": now.rows,
        "messages": comparison.now.message_count,
        "against": "baseline" if baseline else "profile",
        "signals": _signal_tests(model, comparison),
        "labels": _label_tests(model, comparison),
        "new_words": _word_tests(model, comparison),
        "examples": now.oddest,
    }
    return {"drift": bool(causes(report))} | report


def _samples(now: Traffic, baseline: Traffic | None, least_effect: float) -> tuple[Sample, Sample | None]:
    """Chooses what to count of each side, by the same rules.

    A message or a template counts once. Beside a baseline, training rows do not count at all. But every row of a
    flood counts: that is a message which has become a large part of the traffic.
    """
    sides = [now, baseline] if baseline else [now]
    fingerprints = Fingerprints.joined([side.fingerprints for side in sides])
    keys = fingerprints.templates()
    flood_rows = flood_size(now.rows)
    # So common a template is a form that the traffic comes in, and what is filled in tells its messages apart.
    is_form = copies_among(keys, keys[: now.rows]) >= flood_rows
    keys = np.where(is_form, fingerprints.wordings, keys)

    copies = copies_among(keys, keys[: now.rows])
    flood = copies >= flood_rows
    new = np.concatenate([side.learned for side in sides]) < 1
    if not baseline:
        return Sample(now, np.ones(now.rows, bool), first_of_each(keys) | (flood & new), keys), None
    for key in np.unique(keys[flood]):
        same = keys == key
        flood[same] = effect_size(same[now.rows :].mean(), same[: now.rows].mean()) >= least_effect

    def sample(traffic: Traffic, part: slice) -> Sample:
        rows = new[part] | flood[part]
        if not rows.any():  # the model knows every row, and that is no drift
            rows = ~rows
        messages = flood[part].copy()
        messages[rows] |= first_of_each(keys[part][rows])
        return Sample(traffic, rows, messages, keys[part])

    return sample(now, slice(now.rows)), sample(baseline, slice(now.rows, None))


def _from_profile(count: int, rows: int) -> Tally:
    return Tally(count, rows, count / rows)


def _signal_tests(model: Model, comparison: Comparison) -> list[Record]:
    now, earlier = comparison.now, comparison.earlier
    summary = model.header.profile.get("signals")
    if earlier:
        summary = summarise({name: values[earlier.messages] for name, values in earlier.traffic.measures.items()})
    assert summary
    tests = []
    for name, (cut, count) in summary["tails"].items():
        before = (
            earlier.tally(earlier.traffic.measures[name] > cut) if earlier else _from_profile(count, summary["rows"])
        )
        test = comparison.test(before, now.tally(now.traffic.measures[name] > cut), len(summary["tails"]))
        tests.append({"signal": name, "beyond": abs(cut)} | test)
    return tests


def _label_tests(model: Model, comparison: Comparison) -> list[Record]:
    now, earlier = comparison.now, comparison.earlier
    ids, profile = list(range(len(model.labels))), model.header.profile
    if earlier:
        befores = earlier.tallies(earlier.traffic.guesses, ids)
    else:
        befores = [_from_profile(count, profile["rows"]) for count in profile["label_rows"]]
    tests = []
    for label, before, tally in zip(model.labels, befores, now.tallies(now.traffic.guesses, ids), strict=True):
        test = {"label": label} | comparison.test(before, tally, len(ids), either_way=True)
        if not earlier:  # traffic is seldom mixed like the training data
            test["drift"] = None
        tests.append(test)
    return sorted(tests, key=lambda test: -abs(test["effect"]))


def _word_tests(model: Model, comparison: Comparison) -> list[Record]:
    now, earlier = comparison.now, comparison.earlier
    word_ids = now.traffic.word_ids
    counts = now.message_counts(now.traffic.new_words, len(word_ids)).tolist()
    counted = [word for word, id in word_ids.items() if counts[id]]
    words = heapq.nsmallest(TESTED_WORDS, counted, key=lambda word: (-counts[word_ids[word]], word))
    if earlier:
        earlier_ids = earlier.traffic.word_ids
        unused_id = len(earlier_ids)
        befores = earlier.tallies(earlier.traffic.new_words, [earlier_ids.get(word, unused_id) for word in words])
    else:
        befores = [_from_profile(0, model.header.profile["signals"]["rows"])] * len(words)
    tallies = now.tallies(now.traffic.new_words, [word_ids[word] for word in words])
    # Any unknown word of the earlier traffic could have been among those tested too, so the correction counts them.
    earlier_messages = befores[0].all_messages if befores else 0
    possible = math.ceil(len(counted) * (1 + earlier_messages / now.message_count))
    tests: list[Record] = [
        {"word": word, "rows": tally.messages} | comparison.test(before, tally, possible)
        for word, before, tally in zip(words, befores, tallies, strict=True)
    ]
    return sorted(tests, key=lambda test: test["p_value"])[:SHOWN_WORDS]


def causes(report: Record) -> list[str]:
    """A sentence for each test that found drift."""
    named = [(quote(test["signal"]), test) for test in report["signals"]]
    named += [(f"the label {quote(test['label'])}", test) for test in report["labels"]]
    named += [(f"the new word {quote(test['word'])}", test) for test in report["new_words"]]
    return [
        f"{name} went from {test['before']:.1%} to {test['now']:.1%} of {test['counted']}"
        for name, test in named
        if test["drift"]
    ]
