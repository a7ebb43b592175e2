"""`split`: divides records into parts or folds, with near-duplicates and groups kept on one side."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.label_options import LabelOptions
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.data.labels import LabelCase
from textclf_cli.data.shingle_store import ShingleStore
from textclf_cli.data.sources import AUGMENTED
from textclf_cli.data.splitting import SplitRows, by_hash, read_rows, stratified
from textclf_cli.data.strata import quantile_groups
from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.io.batch import Batch
from textclf_cli.io.filtering import with_fields
from textclf_cli.io.ownership import FieldSet, OwnedFields
from textclf_cli.io.reading import RecordSource, scan
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import RecordWriter

DEFAULT_PARTS = {"train": 0.8, "test": 0.2}
NO_PART = -1  # of a rejected row


@dataclass(frozen=True)
class SplitOptions(LabelOptions):
    """The options of the command. None asks for the default."""

    parts: Mapping[str, float] | None = None  # by name, as fractions or as percentages
    folds: int | None = None
    group: str | None = None
    by_hash: bool = False
    text: list[str] | None = None
    numeric: bool = False
    label_case: LabelCase | None = None
    into: str | None = None
    overwrite: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.parts is not None and self.folds is not None:
            raise UsageError("give --parts or --folds, not both")
        if self.folds is not None and self.folds < 2:
            raise UsageError("--folds needs 2 or more")
        if self.parts is not None:
            sizes = self.parts.values()
            adds_up = abs(sum(sizes) - 1) < 0.011 or abs(sum(sizes) - 100) < 1.1
            if len(sizes) < 2 or min(sizes) <= 0 or not adds_up:
                raise UsageError("--parts needs two or more shares that add up to 1, or to 100")

    @property
    def names(self) -> list[str] | list[int]:
        """The value of `split` for each part."""
        return list(range(1, self.folds + 1)) if self.folds else list(self.parts or DEFAULT_PARTS)

    def file_names(self, suffix: str) -> list[str]:
        """The file of each part under `--output-dir`."""
        prefix = "fold" if self.folds else ""
        return [f"{prefix}{name}.{suffix}" for name in self.names]

    @property
    def fractions(self) -> list[float]:
        if self.folds:
            return [1 / self.folds] * self.folds
        sizes = (self.parts or DEFAULT_PARTS).values()
        return [size / sum(sizes) for size in sizes]


def parse_parts(specs: Sequence[str]) -> dict[str, float]:
    """Reads the value of `--parts`, such as `train=0.8,test=0.2`."""
    parts: dict[str, float] = {}
    for spec in ",".join(specs).split(","):
        name, _, size = (piece.strip() for piece in spec.partition("="))
        try:
            value = float(size.removesuffix("%"))
        except ValueError:
            value = math.nan
        if not value > 0 or name in parts or not name.replace("-", "").replace("_", "").isalnum():
            raise UsageError(f"--parts takes distinct names with shares, as in train=0.8,test=0.2, not {quote(spec)}")
        parts[name] = value
    return parts


def split(
    source: RecordSource, output: RecordWriter, options: SplitOptions, rejects: Rejects, runtime: Runtime
) -> None:
    """Writes each record with the name of its part in the field `split`."""
    owned = OwnedFields((FieldSet(("split",)),), options.into, options.overwrite)
    names = options.names
    for batch, parts in _assign_parts(source, options, owned, rejects, runtime):
        output.write(with_fields(batch, owned, [{"split": names[part]} for part in parts]))


def split_apart(
    source: RecordSource, outputs: Sequence[RecordWriter], options: SplitOptions, rejects: Rejects, runtime: Runtime
) -> None:
    """Writes each record unchanged to the output of its part."""
    for batch, parts in _assign_parts(source, options, None, rejects, runtime):
        for number, output in enumerate(outputs):
            output.write(batch.unchanged([row for row, part in enumerate(parts) if part == number]))


def _assign_parts(
    source: RecordSource, options: SplitOptions, owned: OwnedFields | None, rejects: Rejects, runtime: Runtime
) -> Iterator[tuple[Batch, list[int]]]:
    """Reads all the records, and then yields each batch again with the number of each row's part."""
    text_fields = options.text or ["text"]
    reader = LabelReader(options, numeric=options.numeric, other_fields=text_fields)
    needed = [*text_fields, *filter(None, [options.group])]
    schema = reader.schema(needed, [AUGMENTED, *owned.top_level] if owned else [AUGMENTED])
    source = source.rereadable()
    shingles = ShingleStore()

    def read(batch: Batch) -> SplitRows:
        if owned:
            owned.claim(batch)
        return read_rows(batch, text_fields, reader, options.group, options.by_hash, shingles)

    read_parts, faults = [], []
    for batch, good_rows in scan(source.batches(schema), read, rejects):
        read_parts.append(good_rows)
        faults.append(batch.faults)
    if not any(part.labels for part in read_parts):
        raise DataError("there are no rows to split")
    rows = SplitRows.joined(read_parts)
    if options.by_hash:
        parts = by_hash(rows, shingles.finish(), options.fractions, options.seed, runtime.notify)
    else:
        case = options.label_case or "auto"
        labels = reader.settle(rows.labels, runtime.notify)
        if options.numeric:
            labels = quantile_groups(labels)
        rows = rows._replace(labels=labels)
        parts = stratified(rows, shingles.finish(), options.fractions, options.seed, case, runtime.notify)

    start = 0
    for batch, known_faults in zip(source.batches(schema), faults, strict=True):
        batch.faults = known_faults
        good = np.delete(np.arange(batch.size), list(known_faults))
        own = np.full(batch.size, NO_PART)
        own[good] = parts[start : start + len(good)]
        start += len(good)
        yield batch, own.tolist()
