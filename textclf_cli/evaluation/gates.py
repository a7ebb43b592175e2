"""Bounds on a report's figures, for CI."""

import math
from typing import NamedTuple

from textclf_cli.data.labels import LabelSet
from textclf_cli.errors import UsageError, quote
from textclf_cli.evaluation.ranking import AT_K, Areas
from textclf_cli.io.decoding import Record

FRACTIONS = (
    "accuracy",
    "macro_f1",
    "micro_f1",
    "roc_auc",
    "average_precision",
    *AT_K,
    "ece",
    "coverage",
    "answered_precision",
    "out_of_scope_refused",
    "in_scope_accuracy",
    "in_scope_coverage",
    "in_training",
)
COUNTS = ("rows", "out_of_scope", "abstained", "rejected", "unlabelled", "text_truncated")
NUMERIC = ("mae", "rmse", "spearman")
METRICS = FRACTIONS + COUNTS + NUMERIC
PER_LABEL = ("precision", "recall", "f1", "support", "roc_auc", "average_precision")
EACH = "each."  # before a metric, makes the gate hold for each group of --by


class Verdict(NamedTuple):
    """The result of one check. `failure` says why it failed, and is None if it passed."""

    name: str
    failure: str | None

    def about(self, subject: str) -> "Verdict":
        """The same verdict, said of one model or group among several."""
        return Verdict(f"{subject}: {self.name}", self.failure and f"{subject}: {self.failure}")


class Gate(NamedTuple):
    """One `--min` or `--max`."""

    kind: str  # "min" or "max"
    metric: str
    label: str | None
    bound: float
    each_group: bool = False

    @classmethod
    def parse(cls, kind: str, text: str) -> "Gate":
        name, _, number = text.rpartition("=")
        metric, colon, label = name.partition(":")
        metric = metric.strip().lower().replace("-", "_")
        each_group, metric = metric.startswith(EACH), metric.removeprefix(EACH)
        if metric not in (PER_LABEL if colon else METRICS):
            names = ", ".join([*METRICS, *(f"{one}:LABEL" for one in PER_LABEL)])
            raise UsageError(f"--{kind} takes METRIC=VALUE, not {quote(text)}; the metrics are {names}")
        try:
            bound = float(number)
        except ValueError:
            bound = math.nan
        low, high, wanted = _range_of(metric)
        if not low <= bound <= high:
            raise UsageError(f"--{kind} {metric} takes {wanted}, not {quote(number)}")
        return cls(kind, metric, label if colon else None, bound, each_group)

    def verdicts(self, report: Record) -> list[Verdict]:
        """One verdict, or one for each model and group that the gate applies to."""
        if "models" in report:
            return [verdict.about(one["model"]) for one in report["models"] for verdict in self.verdicts(one)]
        self._check_applies(report)
        if not self.each_group:
            return [self.judge(report)]
        return [self.judge(group).about(f"{report['by']} {quote(group['value'])}") for group in report["groups"]]

    def _check_applies(self, report: Record) -> None:
        if report.get("numeric") and self.metric not in report:
            raise UsageError(f"{self.metric} does not apply to numeric predictions; use {', '.join(NUMERIC)}")
        if self.metric in NUMERIC and not report.get("numeric"):
            raise UsageError(f"{self.metric} is for numeric predictions; pass --numeric to take labels as numbers")
        if self.each_group and "groups" not in report:
            raise UsageError(f"--{self.kind} {EACH}{self.metric} needs --by FIELD")

    def judge(self, report: Record) -> Verdict:
        name, value = self.metric, report.get(self.metric)
        if self.label is not None:
            row = LabelSet([row["label"] for row in report["labels"]]).find(self.label)
            name, value = f"{name}:{self.label}", None if row is None else report["labels"][row].get(self.metric)
        failure = None
        if value is None:
            failure = f"{name} cannot be measured on these rows, so --{self.kind} is not met"
            if self.metric in Areas._fields:
                failure += " (it needs rows with and without the label, and scores: -m MODEL, or --score LABEL)"
        elif self.kind == "min" and value < self.bound:
            failure = f"{name} is {value}, under --min {self.bound:g}"
        elif self.kind == "max" and value > self.bound:
            failure = f"{name} is {value}, over --max {self.bound:g}"
        return Verdict(f"--{self.kind} {name}={self.bound:g}", failure)


def _range_of(metric: str) -> tuple[float, float, str]:
    """The lowest and highest bound that makes sense, and those in words."""
    if metric in (*COUNTS, "support"):
        return 0, math.inf, "a count"
    if metric == "spearman":
        return -1, 1, "a correlation from -1 to 1"
    if metric in NUMERIC:
        return 0, math.inf, "an error of 0 or more"
    return 0, 1, "a fraction from 0 to 1, such as 0.9"
