"""Bounds on a report's figures, for CI."""

import math
from typing import NamedTuple

from textclf_cli.errors import UsageError, quote
from textclf_cli.records.decoding import Record

FRACTIONS = ("accuracy", "macro_f1", "micro_f1", "ece", "coverage", "answered_precision")
COUNTS = ("rows", "abstained", "rejected", "unlabelled")


class Gate(NamedTuple):
    kind: str  # "min" or "max"
    metric: str
    bound: float

    @classmethod
    def parse(cls, kind: str, text: str) -> "Gate":
        metric, _, number = text.rpartition("=")
        metric = metric.strip().lower().replace("-", "_")
        if metric not in FRACTIONS + COUNTS:
            names = ", ".join(FRACTIONS + COUNTS)
            raise UsageError(f"--{kind} takes METRIC=VALUE, not {quote(text)}; the metrics are {names}")
        try:
            bound = float(number)
        except ValueError:
            bound = math.nan
        if not 0 <= bound <= (1 if metric in FRACTIONS else math.inf):
            wanted = "a fraction from 0 to 1, such as 0.9" if metric in FRACTIONS else "a count"
            raise UsageError(f"--{kind} {metric} takes {wanted}, not {quote(number)}")
        return cls(kind, metric, bound)

    def failure(self, report: Record) -> str | None:
        value = report[self.metric]
        if value is None:
            return f"{self.metric} cannot be measured on these rows, so --{self.kind} is not met"
        if value < self.bound if self.kind == "min" else value > self.bound:
            return f"{self.metric} is {value}, {'under' if self.kind == 'min' else 'over'} --{self.kind} {self.bound:g}"
        return None
