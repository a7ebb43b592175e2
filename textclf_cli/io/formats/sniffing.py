"""Tells a file's format from its name and its first lines."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from textclf_cli.io.formats.json_layouts import has_preamble, may_be_one_table

Format = Literal["csv", "tsv", "json", "jsonl", "fasttext", "lines"]

SAMPLE_LINES = 200
SAMPLE_SIZE = 1 << 20
USUAL_FIELDS = {"text", "label"}
LABEL_WORD = r"(?<!\S)__label__(\S+)"
SEPARATOR_LINE = r'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n?|\n)'  # a first line that tells Excel the delimiter
_JSON_START = r'\s*(\[\s*([{\[\]]|"[^\r\n]*"\s*[,\]]|\Z)|\{\s*["}])'


def format_suffix(name: str) -> str:
    """The suffix that names a file's format: csv for both rows.CSV and rows.csv.gz."""
    return os.path.splitext(re.sub(r"\.(gz|bz2|xz|zst)$", "", name.lower()))[1][1:]


def first_lines(text: str, count: int = SAMPLE_LINES) -> list[str]:
    return io.StringIO(text[:SAMPLE_SIZE], newline="").readlines()[:count]


def ends_lines_with_cr(text: str) -> bool:
    """Whether lines end in CR alone. It goes by the first line, so a stray CR in a later text ends nothing."""
    return bool(re.match(r"[^\r\n]*+\r++[^\n]", text)) and "\n__label__" not in text


def guess_format(sample: str, name: str = "") -> Format:
    """The format of a file that starts with `sample`. Its content counts for more than its name."""
    lines = [line.strip() for line in first_lines(sample) if line.strip()]
    objects = sum(line[0] == "{" and line[-1] == "}" for line in lines)
    suffix = format_suffix(name)
    if may_be_one_table(sample):
        return "json"
    if objects * 2 >= len(lines) and not re.match(r"\s*\[\s*\{", sample):
        return "jsonl"
    if has_preamble(sample, named_json=suffix == "json"):
        return "json"  # whose reader says what is wrong
    if re.match(_JSON_START, sample):
        # The first line of JSONL may be damaged, but it does not end where pretty-printers break lines.
        return "json" if lines[0][0] == "[" or (len(lines) > 1 and lines[0][-1] in "{[,") else "jsonl"
    if suffix in ("csv", "tsv"):
        return "csv" if suffix == "csv" else "tsv"
    if lines[0].startswith(("__label__", '"__label__')):  # even if most lines are the rest of a text
        return "fasttext"
    if sum(bool(re.search(LABEL_WORD, line)) for line in lines) * 2 >= len(lines):
        return "fasttext"
    if re.match(SEPARATOR_LINE, sample) or usual_fields(lines[:1]):
        return "csv"
    if delimiters := likeliest_delimiters(sample, surely_a_table=False):
        return "tsv" if delimiters == ["\t"] else "csv"
    if suffix == "json":
        return "json"
    return "jsonl" if objects or suffix in ("jsonl", "ndjson") else "lines"


def usual_fields(cells: Iterable[str]) -> set[str]:
    """Which of "text" and "label" are among these cells, in any case."""
    return USUAL_FIELDS & {cell.strip().casefold() for cell in cells}


class _Fit(NamedTuple):
    """How well a delimiter splits a sample. The greater fits better."""

    names_fields: bool
    even_fraction: float  # of the rows, those with the commonest number of cells
    is_tab: bool  # a text seldom holds one


def likeliest_delimiters(sample: str, surely_a_table: bool, quoting: int = csv.QUOTE_MINIMAL) -> list[str]:
    """The delimiter that best splits the sample into columns: none if it is no table, and several in a tie."""
    csv.field_size_limit(max(csv.field_size_limit(), SAMPLE_SIZE))
    fits = {}
    for delimiter in ",;\t|":
        reader = csv.reader(first_lines(sample), delimiter=delimiter, quoting=quoting)  # type: ignore[arg-type]
        rows = [row for row in reader if "".join(row).strip()]
        split = [row for row in rows if len(row) > 1]
        # In prose a space follows a comma, and a word such as "text" may come before one.
        tight = [row for row in split if delimiter == "\t" or not row[1].startswith(" ")]
        names_fields = any(len(usual_fields(row)) == 2 for row in split[:20]) or any(map(usual_fields, tight[:1]))
        only_names = bool(rows) and len(rows[0]) > 2 and all(cell.strip().isidentifier() for cell in rows[0])
        counted = split if surely_a_table or names_fields or only_names else tight
        even = max(Counter(map(len, counted)).values(), default=0)
        enough = even >= 2 or (surely_a_table and even and len(rows[0]) > 1)
        if names_fields or (enough and even * 2 >= len(rows)):
            fits[delimiter] = _Fit(names_fields, even / len(rows), delimiter == "\t")
    return [delimiter for delimiter, fit in fits.items() if fit == max(fits.values())]
