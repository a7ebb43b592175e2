"""Tells each input's format by its first bytes and its name, and reads it in batches.

JSONL goes straight to its fast path. The readers of all other formats are imported only when one is met.
"""

import codecs
import os
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Literal

from textclf_cli.core.runtime import Notify
from textclf_cli.core.threads import jobs_here
from textclf_cli.errors import DataError
from textclf_cli.io.batch import Batch, FastSchema, jsonl_batches
from textclf_cli.io.blocks import STDIN, check_readable, class_names, is_folder, read_chunks, source_name
from textclf_cli.io.decoding import FAILURE_MARK
from textclf_cli.io.formats.json_layouts import is_object_of_lists, may_be_one_table
from textclf_cli.io.formats.sniffing import SAMPLE_SIZE, Format, format_suffix
from textclf_cli.io.read_ahead import read_ahead

if TYPE_CHECKING:
    from textclf_cli.io.formats.options import ReadOptions

BinaryFormat = Literal["parquet", "arrow", "workbook"]

MAGIC_SIZE = 8
_MAGIC_NUMBERS: dict[BinaryFormat, tuple[bytes, ...]] = {
    "parquet": (b"PAR1\x15",),  # a text may start with PAR1, but not go on with a Thrift field
    "arrow": (b"ARROW1\0\0", b"\xff\xff\xff\xff"),
    "workbook": (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
}
_FORMAT_OF_SUFFIX = {"parquet": "Parquet", "arrow": "Arrow", "feather": "Arrow", "xlsx": "xlsx", "ods": "ods"}


def check_inputs(paths: Sequence[str]) -> None:
    """Raises if any path is missing, or is a folder with no subfolders to be its classes."""
    check_readable([path for path in paths if not (is_folder(path) and class_names(path))])


def read_files(
    paths: Sequence[str], schema: FastSchema, notify: Notify, options: "ReadOptions | None" = None
) -> Iterator[Batch]:
    """Reads the files in order. `options` are those of `convert`; without them, messages give its line."""
    for path, chunks in zip(paths, read_ahead(paths, read_chunks, jobs_here()), strict=True):
        start = b"" if is_folder(path) else read_start(chunks)
        chunks = chain([start], chunks)
        binary = binary_format(start, path)
        if binary in ("parquet", "arrow"):
            from textclf_cli.io.tables.arrow_input import read_table_file

            if options:
                options.check_none_for(source_name(path), binary.title())
            yield from read_table_file(binary, path, chunks, list(schema.slots))
        elif options is None and not is_folder(path) and not binary and is_plainly_jsonl(start, path):
            yield from jsonl_batches(chunks, source_name(path), schema)
        else:
            from textclf_cli.io.other_inputs import OtherInput

            yield from OtherInput(path, start, schema, notify, options).batches(chunks, is_workbook=bool(binary))


def format_of_file(path: str) -> Format | BinaryFormat:
    """The format in which `read_files` would read a regular file."""
    chunks = read_chunks(path)
    start = read_start(chunks)
    if binary := binary_format(start, path):
        return binary
    if is_plainly_jsonl(start, path):
        return "jsonl"
    from textclf_cli.io.other_inputs import text_format

    return text_format(chain([start], chunks), path)


def typed_table_format(path: str) -> BinaryFormat | None:
    """Tells whether a regular file is Parquet or Arrow. A pipe cannot be looked at twice, so it gives None."""
    if path == STDIN or not os.path.isfile(path):
        return None
    format = binary_format(read_start(read_chunks(path)), path)
    return None if format == "workbook" else format


def read_start(chunks: Iterator[bytes]) -> bytes:
    """Takes chunks until they hold the first line that is not blank. From a slow pipe it waits for no more."""
    start = b""
    for chunk in chunks:
        start += chunk
        content = start.lstrip()
        if b"\n" in content or b"\r" in content or len(start) >= SAMPLE_SIZE:
            break
    return start


def binary_format(start: bytes, path: str) -> BinaryFormat | None:
    """The format of a file that is not text. One with such a name that is empty or cut off very early is refused."""
    for format, magic_numbers in _MAGIC_NUMBERS.items():
        if start.startswith(magic_numbers):
            return format
    named = _FORMAT_OF_SUFFIX.get(format_suffix(path))
    if named == "Parquet" and start.startswith((b"PAR1", b"PARE")):  # as an encrypted one starts
        return "parquet"
    if named and not is_folder(path) and (len(start) < MAGIC_SIZE or b"\0" in start[:64]):
        raise DataError(f"{path}: the {named} file is damaged or cut off (it does not start as one); make it again")
    return None


def is_plainly_jsonl(start: bytes, path: str) -> bool:
    """Whether the first line settles it. A single object may instead hold a whole table.

    A record of tokens and labels looks just like a list for each column, so that takes a name that ends in .json.
    """
    first, _, rest = start.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")
    first = first.rstrip()
    if not first or first.startswith(FAILURE_MARK):
        return True
    if not (first.startswith(b"{") and first.endswith(b"}")) or b"}\r{" in first:
        return False
    if rest.strip():
        return True
    line = first.decode(errors="replace")
    return not may_be_one_table(line) or (format_suffix(path) != "json" and is_object_of_lists(line))
