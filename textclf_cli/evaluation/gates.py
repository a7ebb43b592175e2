"""Bounds on a report's figures, for CI."""

import math
from typing import NamedTuple

from textclf_cli.data.labels import LabelSet
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.decoding import Record

FRACTIONS = (
    "accuracy",
    "macro_f1",
    "micro_f1",
    "ece",
    "coverage",
    "answered_precision",
    "out_of_scope_refused",
    "in_scope_accuracy",
    "in_training",
)
COUNTS = ("rows", "out_of_scope", "abstained", "rejected", "unlabelled", "text_truncated")
PER_LABEL = ("precision", "recall", "f1", "support")


class Verdict(NamedTuple):
    name: str
    failure: str | None


class Gate(NamedTuple):
    kind: str  # "min" or "max"
    metric: str
    label: str | None
    bound: float

    @classmethod
    def parse(cls, kind: str, text: str) -> "Gate":
        name, _, number = text.rpartition("=")
        metric, colon, label = name.partition(":")
        metric = metric.strip().lower().replace("-", "_")
        if metric not in (PER_LABEL if colon else FRACTIONS + COUNTS):
            names = ", ".join([*FRACTIONS, *COUNTS, *(f"{one}:LABEL" for one in PER_LABEL)])
            raise UsageError(f"--{kind} takes METRIC=VALUE, not {quote(text)}; the metrics are {names}")
        try:
            bound = float(number)
        except ValueError:
            bound = math.nan
        counted = metric in (*COUNTS, "support")
        if not 0 <= bound <= (math.inf if counted else 1):
            wanted = "a count" if counted else "a fraction from 0 to 1, such as 0.9"
            raise UsageError(f"--{kind} {metric} takes {wanted}, not {quote(number)}")
        return cls(kind, metric, label if colon else None, bound)

    def judge(self, report: Record) -> Verdict:
        name, value = self.metric, report.get(self.metric)
        if self.label is not None:
            row = LabelSet([row["label"] for row in report["labels"]]).find(self.label)
            name, value = f"{name}:{self.label}", None if row is None else report["labels"][row][self.metric]
        failure = None
        if value is None:
            failure = f"{name} cannot be measured on these rows, so --{self.kind} is not met"
        elif value < self.bound if self.kind == "min" else value > self.bound:
            failure = f"{name} is {value}, {'under' if self.kind == 'min' else 'over'} --{self.kind} {self.bound:g}"
        return Verdict(f"--{self.kind} {name}={self.bound:g}", failure)
