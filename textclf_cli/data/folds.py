"""Divides labelled rows into folds, for cross-validation."""

import numpy as np

from textclf_cli.core.arrays import Rows
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.data.strata import strata


def stratified_group_folds(data: LabelledRows, parts: int) -> Rows:
    """Assigns each row to a part, stratified by label and keeping each source whole."""
    firsts = np.flatnonzero(np.diff(data.source_numbers, prepend=-1))
    part_of_source = np.empty(len(firsts), np.int64)
    part_of_source[np.argsort(strata(data.labels)[firsts], kind="stable")] = np.arange(len(firsts)) % parts
    return part_of_source[data.source_numbers]
